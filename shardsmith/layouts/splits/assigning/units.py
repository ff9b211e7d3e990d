"""Gathers rows into units, which go whole to one split, and carries a unit's split to its rows.

A unit is a group of rows or a single row, and is known by a random 64-bit number. Each piece writes
entries that describe its units. The entries are dealt into piles by those numbers, so a pile fits
in memory and has all that is known of its units.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.core.tasks import Task, Workspace
from shardsmith.core.tuning import tuning
from shardsmith.layouts.sorting.blocks import Block, read_blocks, write_blocks
from shardsmith.layouts.splits import draws
from shardsmith.layouts.splits.from_rows import Divider, RowsBySplit
from shardsmith.schema.scan import KeyStyle, ScannedPiece, SplitCounts

Result = TypeVar("Result")

UNIT = "unit"
WEIGHT = "weight"

# Returns a random number for each row, which the rows of a group share, or None if there are none.
GroupReader: TypeAlias = Callable[[Batch], np.ndarray | None]
# Returns entries for a batch, given its rows' units. They are sorted by UNIT, and cover every one.
Describer: TypeAlias = Callable[[Batch, np.ndarray], pa.Table]
Pile: TypeAlias = Sequence[Block]  # It has a block from each piece.

_ROWS, _SPLIT = "rows", "split"
_COPIES = 4  # Entries are read, joined, sorted and summed.


@dataclasses.dataclass(frozen=True)
class AssignedRows(Divider):
    """Reads the split of each row from a scratch file.

    Attributes:
        splits: The names of the splits, which the files number.
        blocks: Where the numbers of each piece lie, by the position of its first row.
    """

    splits: tuple[str, ...]
    blocks: Mapping[int, Block]

    def by_key(self, batch: Batch) -> None:
        return None

    def by_position(self, first: int, count: int) -> RowsBySplit:
        numbers = column(self.blocks[first].read(), _SPLIT) if count else np.empty(0)
        return {name: np.flatnonzero(numbers == n) for n, name in enumerate(self.splits)}

    def for_piece(self, first: int) -> Self:
        return dataclasses.replace(self, blocks={first: self.blocks[first]})


class _DescribedPiece(NamedTuple):
    first_row: int
    entries: list[Block]  # One for each pile.
    first_entries: Block  # For each row, which entry is the first of its unit.


@dataclasses.dataclass(frozen=True)
class Units:
    """The units of some pieces, as piles of entries in scratch files."""

    pieces: Sequence[ScannedPiece]
    described: Sequence[_DescribedPiece]
    workspace: Workspace

    @classmethod
    def gather(
        cls,
        pieces: Sequence[ScannedPiece],
        read_groups: GroupReader,
        describe: Describer,
        seed: int,
        workspace: Workspace,
    ) -> Self:
        """Reads the pieces, none of which may be empty, and writes their entries."""
        *first_rows, total = arrays.offsets_of(np.array([each.rows for each in pieces])).tolist()
        pile_count = -(-total // tuning.rows_assigned_at_once)
        describe_piece = partial(_describe_piece, read_groups, describe, seed, pile_count)
        tasks = [
            Task(partial(describe_piece, piece, first, workspace.new_path("units")), piece.size)
            for piece, first in zip(pieces, first_rows, strict=True)
        ]
        return cls(pieces, list(workspace.run("Dividing", tasks)), workspace)

    @property
    def piles(self) -> list[Pile]:
        """The piles that have any entries."""
        piles = zip(*(piece.entries for piece in self.described), strict=True)
        return [pile for pile in piles if any(block.rows for block in pile)]

    def map_piles(self, function: Callable[[Pile], Result]) -> list[Result]:
        """Calls a function on each pile, in tasks."""
        sizes = [sum(block.size for block in pile) for pile in self.piles]
        tasks = [
            Task(partial(function, pile), size, memory=_COPIES * size)
            for pile, size in zip(self.piles, sizes, strict=True)
        ]
        return list(self.workspace.run("Dividing", tasks))

    def assign(
        self, splits: Sequence[str], numbers: Iterable[np.ndarray]
    ) -> tuple[list[ScannedPiece], AssignedRows]:
        """Returns the pieces with their counts, and their divider.

        Args:
            splits: The names of the splits.
            numbers: For each pile in turn, the number of the split of each of its entries.
        """
        answers = []
        for pile, of_pile in zip(self.piles, numbers, strict=True):
            edges = arrays.offsets_of(np.array([block.rows for block in pile]))
            table = pa.table({_SPLIT: of_pile.astype(np.min_scalar_type(len(splits)))})
            tables = (table[start:stop] for start, stop in itertools.pairwise(edges))
            answers.append(write_blocks(tables, self.workspace.new_path("answers")))
        tasks = [
            Task(
                partial(_assign_rows, piece, own, splits, self.workspace.new_path("assigned")),
                piece.first_entries.size,
            )
            for piece, own in zip(self.described, zip(*answers, strict=True), strict=True)
        ]
        blocks, counts = zip(*self.workspace.run("Dividing", tasks), strict=True)
        pieces = [
            dataclasses.replace(piece, split_counts=own)
            for piece, own in zip(self.pieces, counts, strict=True)
        ]
        first_rows = [piece.first_row for piece in self.described]
        return pieces, AssignedRows(tuple(splits), dict(zip(first_rows, blocks, strict=True)))


def column(table: pa.Table, name: str) -> np.ndarray:
    """Returns a column of a table as one array."""
    return arrays.to_numpy(arrays.single_array(table[name]))


def run_starts(*columns: np.ndarray) -> np.ndarray:
    """Returns the rows that differ from the row before them in any of some columns."""
    is_start = np.arange(len(columns[0])) == 0
    for values in columns:
        is_start[1:] |= values[1:] != values[:-1]
    return np.flatnonzero(is_start)


def _describe_piece(
    read_groups: GroupReader,
    describe: Describer,
    seed: int,
    pile_count: int,
    piece: ScannedPiece,
    first_row: int,
    path: Path,
) -> _DescribedPiece:
    batch = piece.piece.read()
    units = read_groups(batch)
    if units is None:
        units = np.arange(first_row, first_row + batch.length, dtype=np.uint64)
    units = draws.scatter(units, seed)
    entries = describe(batch, units)
    sorted_units = column(entries, UNIT)
    lowest_units = np.array([(n << 64) // pile_count for n in range(pile_count)], np.uint64)
    edges = [*np.searchsorted(sorted_units, lowest_units), len(entries)]
    tables = [entries[start:stop] for start, stop in itertools.pairwise(edges)]
    first_entries = run_starts(sorted_units)[np.unique(units, return_inverse=True)[1]]
    *blocks, last = write_blocks([*tables, pa.table({_ROWS: first_entries})], path)
    return _DescribedPiece(first_row, blocks, last)


def _assign_rows(
    piece: _DescribedPiece, answers: Sequence[Block], splits: Sequence[str], path: Path
) -> tuple[Block, SplitCounts]:
    """Writes the number of each row's split, and counts the rows of each split."""
    numbers = column(read_blocks(answers), _SPLIT)[column(piece.first_entries.read(), _ROWS)]
    (block,) = write_blocks([pa.table({_SPLIT: numbers})], path)
    counts = np.bincount(numbers, minlength=len(splits)).tolist()
    return block, SplitCounts(dict(zip(splits, counts, strict=True)), KeyStyle.PLAIN)
