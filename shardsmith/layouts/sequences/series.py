"""Finds where series start and end in sorted rows, though one may fill many blocks."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.layouts.sequences.keyed_rows import KEY, columns_in
from shardsmith.layouts.sorting.blocks import Block, read_blocks


def differs_from_previous(columns: Sequence[pa.Array]) -> np.ndarray:
    """Tells of each row but the first whether any column differs from the row before."""
    changes = [arrays.to_numpy(pc.not_equal(column[1:], column[:-1])) for column in columns]
    return np.logical_or.reduce(changes)


def series_starts(table: pa.Table) -> np.ndarray:
    """Returns the first row of each series in a sorted table."""
    return np.flatnonzero(np.append(True, differs_from_previous(columns_in(table, KEY))))


class BlockEnds(NamedTuple):
    """Tells of the series at the two ends of a block, which its neighbours may share."""

    first_key: list[Any]
    last_key: list[Any]
    last_start: int
    first_stop: int
    series_count: int

    @classmethod
    def of(cls, table: pa.Table) -> Self:
        """Sums up a block's sorted rows."""
        starts = series_starts(table)
        keys = columns_in(table, KEY)
        first, last = ([column[row].as_py() for column in keys] for row in (0, -1))
        first_stop = starts[1] if len(starts) > 1 else len(table)
        return cls(first, last, int(starts[-1]), int(first_stop), len(starts))


@dataclasses.dataclass(frozen=True)
class SortedRows:
    """Some neighbouring blocks of a split's sorted rows, which are numbered through the split."""

    blocks: Sequence[Block]
    offsets: np.ndarray  # The first row of each block, and the end of the last.

    def covering(self, start: int, stop: int) -> "SortedRows":
        """Returns the blocks that hold these rows."""
        first = int(np.searchsorted(self.offsets, start, side="right")) - 1
        end = int(np.searchsorted(self.offsets, stop))
        return SortedRows(self.blocks[first:end], self.offsets[first : end + 1])

    def read(self, start: int, stop: int) -> pa.Table:
        """Reads these rows."""
        needed = self.covering(start, stop)
        return read_blocks(needed.blocks).slice(start - needed.offsets[0], stop - start)

    @property
    def row_bytes(self) -> float:
        """The mean size of a row."""
        return sum(block.size for block in self.blocks) / int(self.offsets[-1] - self.offsets[0])


class SeriesIndex:
    """Knows the whole extent of the series at the ends of each block.

    Attributes:
        rows: All the sorted rows of a split.
        count: How many series they have.
        first_starts: For each block, where its first series starts.
        last_stops: For each block, where its last series stops.
        first_numbers: For each block, how many series come before its first.
    """

    def __init__(self, summarised: Sequence[tuple[Block, BlockEnds]]) -> None:
        blocks, ends = zip(*summarised, strict=True)
        offsets = arrays.offsets_of(np.array([block.rows for block in blocks]))
        self.rows = SortedRows(blocks, offsets)
        self.count = 0
        self.first_starts: list[int] = []
        self.first_numbers: list[int] = []
        self.last_stops: list[int] = offsets[1:].tolist()

        goes_on = [n > 0 and ends[n - 1].last_key == end.first_key for n, end in enumerate(ends)]
        open_start = 0  # Of the last series so far.
        for n, end in enumerate(ends):
            self.first_starts.append(open_start if goes_on[n] else int(offsets[n]))
            self.first_numbers.append(self.count - goes_on[n])
            self.count += end.series_count - goes_on[n]
            is_one_series = end.series_count == 1
            open_start = self.first_starts[n] if is_one_series else int(offsets[n]) + end.last_start
        for n in reversed(range(1, len(ends))):
            if goes_on[n]:
                is_one_series = ends[n].series_count == 1
                first_stop = int(offsets[n]) + ends[n].first_stop
                self.last_stops[n - 1] = self.last_stops[n] if is_one_series else first_stop
