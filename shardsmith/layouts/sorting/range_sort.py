"""Sorts a table that need not fit in memory.

A sample of the rows gives bounds, by which tasks deal all the rows into piles. A pile that is still
too large is dealt again. Ranges, unlike hashes, also divide a single series that is too large.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Protocol, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.layouts.sorting.blocks import Block, join_tables, write_blocks
from shardsmith.shards.shuffle.partition import choose_bits
from shardsmith.storage import paths

Summary = TypeVar("Summary")

_SAMPLES_PER_PILE = 32
_BLOCKS_PER_PIECE = 8  # Sorted rows are kept in small blocks, since neighbours read each other's.
_COPIES = 4  # Rows are read, joined, sorted and written.


class Sortable(Protocol):
    """Stands for some rows of the table, which a task can read."""

    @property
    def rows(self) -> int:
        """How many they are."""

    @property
    def size(self) -> int:
        """About how many bytes they take."""

    def read(self) -> pa.Table:
        """Reads them."""


_Pile: TypeAlias = Sequence[Sortable]


def sort_rows(
    parts: _Pile,
    by: Sequence[str],
    summarise: Callable[[pa.Table], Summary],
    workspace: Workspace,
) -> list[tuple[Block, Summary]]:
    """Returns blocks of the rows in order, each with its summary. No two rows may tie in `by`."""
    piles = [parts]
    dealt_files: set[str] = set()
    while large := [pile for pile in piles if _is_too_large(pile)]:
        smaller = _deal_piles(large, by, workspace)
        piles = [
            each for pile in piles for each in (next(smaller) if _is_too_large(pile) else [pile])
        ]
        dealt_files |= {part.file for pile in piles for part in pile if isinstance(part, Block)}
    tasks = [
        _task(partial(_sort_pile, pile, by, summarise, workspace.new_path("sorted")), pile)
        for pile in piles
    ]
    blocks = list(itertools.chain.from_iterable(workspace.run("Sorting", tasks)))
    paths.remove_files(dealt_files)
    return blocks


def _size(pile: _Pile) -> int:
    return sum(part.size for part in pile)


def _is_too_large(pile: _Pile) -> bool:
    return _size(pile) > tuning.pile_bytes // 2 and sum(part.rows for part in pile) > 1


def _task(call: Callable[[], Summary], pile: _Pile) -> Task[Summary]:
    return Task(call, _size(pile), memory=_COPIES * _size(pile))


def _deal_piles(
    piles: list[_Pile], by: Sequence[str], workspace: Workspace
) -> Iterator[list[_Pile]]:
    """Yields, for each pile, the smaller ones that it was dealt into."""
    shares = [_share_among_tasks(pile) for pile in piles]
    counts = [max(2, 1 << len(choose_bits(_size(pile), workspace.scratch))) for pile in piles]
    sampling = [
        _task(partial(_sample, share, by, _SAMPLES_PER_PILE * count // len(own)), share)
        for own, count in zip(shares, counts, strict=True)
        for share in own
    ]
    samples = iter(list(workspace.run("Sampling", sampling)))  # The runner must get to its end.

    dealing = []
    for own, count in zip(shares, counts, strict=True):
        bounds = _choose_bounds(join_tables([next(samples) for _ in own]), by, count)
        for share in own:
            dealing.append(_task(partial(_deal, share, bounds, workspace.new_path("dealt")), share))
    dealt = iter(list(workspace.run("Grouping", dealing)))

    for own in shares:
        by_pile = zip(*(next(dealt) for _ in own), strict=True)
        filled: list[_Pile] = [[block for block in pile if block.rows] for pile in by_pile]
        yield [pile for pile in filled if pile]


def _share_among_tasks(pile: _Pile) -> list[_Pile]:
    groups = group_by_size([part.size for part in pile], tuning.pile_bytes // 4, len(pile))
    return [pile[items] for items, _ in groups]


def _read(pile: _Pile) -> pa.Table:
    return join_tables([part.read() for part in pile])


def _sample(pile: _Pile, by: Sequence[str], count: int) -> pa.Table:
    """Returns the sort columns of a few rows. Even steps might keep time with the table's keys."""
    table = _read(pile).select(by)
    count = min(max(2, count), len(table))
    return table.take(np.random.default_rng(0).choice(len(table), count, replace=False))


def _choose_bounds(sample: pa.Table, by: Sequence[str], pile_count: int) -> pa.Table:
    """Returns the first row of each pile but the first."""
    places = np.unique(np.arange(1, pile_count) * len(sample) // pile_count)
    return sample.take(sorted_order(sample.select(by))[places[places > 0]])


def _deal(pile: _Pile, bounds: pa.Table, path: Path) -> list[Block]:
    """Writes a block for each of the piles that the bounds divide."""
    table = _read(pile)
    # The bounds are sorted along with the rows, and where they land is where to cut.
    order = sorted_order(join_tables([bounds, table.select(bounds.column_names)]))
    is_bound = order < len(bounds)
    cuts = np.flatnonzero(is_bound) - np.arange(len(bounds))
    table = table.take(order[~is_bound] - len(bounds))
    edges = itertools.pairwise([0, *cuts.tolist(), len(table)])
    return write_blocks((table[start:stop] for start, stop in edges), path)


def _sort_pile(
    pile: _Pile, by: Sequence[str], summarise: Callable[[pa.Table], Summary], path: Path
) -> list[tuple[Block, Summary]]:
    table = _read(pile)
    table = table.take(sorted_order(table.select(by)))
    rows = max(1, len(table) * tuning.piece_bytes // (_BLOCKS_PER_PIECE * table.nbytes))
    tables = [table[start : start + rows] for start in range(0, len(table), rows)]
    return list(zip(write_blocks(tables, path), map(summarise, tables), strict=True))


def sorted_order(table: pa.Table) -> np.ndarray:
    """Returns the positions of the rows once they are sorted by all the columns. It is stable."""
    columns = [_as_numbers(arrays.single_array(column)) for column in table.columns]
    return np.lexsort(columns[::-1])


def _as_numbers(values: pa.Array) -> np.ndarray:
    """Returns numbers that sort as the values do. A text that repeats is compared only once."""
    if not arrays.is_text(values.type) and not arrays.is_bytes(values.type):
        return arrays.to_numpy(values)
    distinct = values.dictionary_encode()
    return arrays.to_numpy(pc.rank(distinct.dictionary).take(distinct.indices))
