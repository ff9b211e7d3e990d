"""Gathers the cells from which the spellings of a file's columns are found.

A large file should give what a small one gives, and yet a clean one should not be parsed once more
for that. So its first rows are parsed, and a later piece only if a quick search finds an odd number
in a column that was plain or empty at first.
"""

import dataclasses
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.arrays import TEXT
from shardsmith.core.tasks import Runner, Task
from shardsmith.schema.cells import Cell, classify
from shardsmith.sources.tables.csv.odd_numbers import has_odd_number
from shardsmith.sources.tables.csv.pieces import DelimitedPiece
from shardsmith.sources.text_files import count_lines

Result = TypeVar("Result")

_TELLING_CELLS = 3  # With this many cells of a kind, the first rows speak for a column.
_LATE_CELLS = 10_000  # About this many are added to a column from the later rows.
_MAX_CELL_LENGTH = 100  # Its start is enough to tell that a longer cell is prose.


class ColumnSamples:
    """Holds some cells of each column: those of the first rows, and any that were added later."""

    def __init__(
        self, pieces: Sequence[DelimitedPiece], names: Collection[str], size: int, run: Runner
    ) -> None:
        """Reads the named columns of the rows within the first `size` bytes of a file."""
        first_rows, self._later_pieces = _split(pieces, size)
        self._run = run
        self.columns = {name: pa.array([], TEXT) for name in names}
        if first_rows.size:
            batch = first_rows.read()
            self.columns = {name: batch.columns[name].values for name in names}

    def add_later_cells(self, kind: Cell, names: Collection[str]) -> None:
        """Searches the later rows of the columns that have had hardly any cells of some kind."""
        if not self._later_pieces:
            return
        watched = [n for n in names if (classify(self.columns[n]) == kind).sum() < _TELLING_CELLS]
        if not watched:
            return
        added = dict.fromkeys(watched, 0)
        search = partial(_find_cells, kind, watched)
        for found in map_pieces(search, self._later_pieces, self._run):
            for name, texts in found.items():
                if added[name] < _LATE_CELLS:
                    added[name] += len(texts)
                    self.columns[name] = pa.concat_arrays([self.columns[name], texts])


def map_pieces(
    read: Callable[[DelimitedPiece], Result], pieces: Sequence[DelimitedPiece], run: Runner
) -> Iterator[Result]:
    """Runs a task for each piece, and yields the results in order."""
    tasks = [Task(partial(read, piece), piece.size, is_io_bound=True) for piece in pieces]
    return run("Finding types", tasks)


def _split(
    pieces: Sequence[DelimitedPiece], size: int
) -> tuple[DelimitedPiece, list[DelimitedPiece]]:
    """Returns the whole rows within the first bytes of a file, and pieces for all the others."""
    first = pieces[0]
    whole = dataclasses.replace(first.span, stop=first.file_stop)
    if len(whole) <= size:
        return dataclasses.replace(first, span=whole), []
    head = whole.read(size)
    stops = first.dialect.rows(head, first.dialect.enclosing_quotes(head)).stops
    size = int(stops[-2]) if len(stops) > 1 else 0  # The last row may be cut short.
    rest = whole.after(size, count_lines(head[:size]))
    divided, *later = (piece for piece in pieces if piece.span.stop > rest.start)
    first_rows = dataclasses.replace(first, span=dataclasses.replace(whole, stop=rest.start))
    remainder = dataclasses.replace(first, span=dataclasses.replace(rest, stop=divided.span.stop))
    return first_rows, [remainder, *later]


def _find_cells(kind: Cell, names: Sequence[str], piece: DelimitedPiece) -> dict[str, pa.Array]:
    """Returns, for each column that has a cell of some kind, its values from that cell on."""
    if kind == Cell.TEXT:
        data = piece.span.read()
        quotes = piece.dialect.enclosing_quotes(data)
        is_searched = np.isin(piece.header.names, names)
        if not has_odd_number(data, quotes, ord(piece.dialect.delimiter), is_searched):
            return {}
    columns = piece.read().columns
    found = {}
    for name in names:
        texts = columns[name].values
        kinds = classify(texts)
        is_wanted = np.logical_or.accumulate(kinds == kind) & (kinds > Cell.GAP)
        if is_wanted.any():
            texts = texts.take(np.flatnonzero(is_wanted)[:_LATE_CELLS])
            found[name] = pc.utf8_slice_codeunits(texts, 0, _MAX_CELL_LENGTH)
    return found
