"""Writes and reads runs: files of packed examples, grouped by rank, from which shards are merged.

The range of ranks is divided into equal slices. A run holds

    marks: the number of bytes before each slice that it spans, and after the last
    for each example: a head, <size> and its bytes

so any range of slices is one read, and no file is ever held open. A head has the top 32 bits of
the example's rank, and its row in the run. A large build waits for its disk, which is why the rest
of a rank is left out: the few examples that tie are ranked again.
"""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.core.arrays import new_bytes, offsets_of
from shardsmith.core.intrinsics import copy_bytes, load_word, prefetch, store_word
from shardsmith.core.kernels import kernel
from shardsmith.shards.encode.encoder import Encoded
from shardsmith.shards.encode.wire import get_varint, put_varint, varint_size
from shardsmith.shards.records import Records
from shardsmith.shards.shuffle.order import Ranking, sorted_ranks
from shardsmith.storage import page_cache, paths
from shardsmith.storage.bulk_reads import read_ranges

FORMAT = 2  # Of runs, packing and the journal. A build resumes only from its own.

_MARK_BYTES = 8
_HEAD_BYTES = 8
_RANK_MASK = np.uint64(0xFFFFFFFF << 32)
_ROW_MASK = np.uint64(0xFFFFFFFF)
_PREFETCH_ROWS = 16
_PREFETCH_BYTES = 1024


@dataclasses.dataclass(frozen=True)
class Run:
    """One file of examples that come from one piece of a source.

    Attributes:
        path: The file.
        first: The position in its split of the example in row 0.
        slices: The slices in which it may hold examples.
    """

    path: Path
    first: int
    slices: range

    def overlaps(self, slices: range) -> bool:
        return self.slices.start < slices.stop and slices.start < self.slices.stop


@dataclasses.dataclass(frozen=True)
class Slicing:
    """How a split's ranks are divided: into `2**bits` slices, which form `2**band_bits` bands."""

    bits: int
    band_bits: int

    def bands(self, slices: range) -> Iterator[range]:
        """Cuts a range of slices wherever a band ends."""
        width = 1 << (self.bits - self.band_bits)
        for start in range(slices.start - slices.start % width, slices.stop, width):
            yield range(max(start, slices.start), min(start + width, slices.stop))


class WrittenRuns(NamedTuple):
    """Runs, and for each slice that they span, its number of examples and of serialised bytes."""

    runs: list[Run]
    totals: np.ndarray


def write_runs(
    path: Path, examples: Encoded, first: int, ranking: Ranking, slicing: Slicing
) -> WrittenRuns:
    """Writes examples as a run for each band.

    Args:
        path: What the runs' paths start with.
        examples: Consecutive examples of one split.
        first: The position in the split of the first of them.
        ranking: The split's ranking.
        slicing: The split's slicing.
    """
    packed = examples.pack()
    ranks, _ = ranking(np.arange(first, first + len(packed)))
    row_slices = (ranks >> np.uint64(64 - slicing.bits)).view(np.int64)
    slices = range(int(row_slices.min()), int(row_slices.max()) + 1)
    row_slices -= slices.start

    totals, marks = _measure_slices(row_slices, len(slices), examples.sizes, packed.sizes)
    data = new_bytes(marks[-1])
    _deal_rows(data, marks.copy(), row_slices, ranks, packed.data, packed.starts, packed.sizes)

    runs = []
    for band in slicing.bands(slices):
        run = Run(path.parent / f"{path.name}-{band.start}", first, band)
        band_marks = marks[band.start - slices.start : band.stop - slices.start + 1]
        with paths.writing(run.path) as stream:
            stream.write((band_marks - band_marks[0]).data)
            stream.write(data[band_marks[0] : band_marks[-1]].data)
        runs.append(run)
    return WrittenRuns(runs, totals)


class Marks:
    """Knows where some neighbouring slices lie in each of the runs that overlap them.

    Attributes:
        files: The path of each of those runs.
        firsts: The `first` of each.
    """

    def __init__(self, runs: Sequence[Run], slices: range) -> None:
        runs = [run for run in runs if run.overlaps(slices)]
        self.files = np.array([os.fspath(run.path) for run in runs], object)
        self.firsts = np.array([run.first for run in runs])
        run_starts = np.array([run.slices.start for run in runs])
        run_stops = np.array([run.slices.stop for run in runs])
        self._data_starts = (run_stops + 1 - run_starts) * _MARK_BYTES

        # Only the marks of the overlap are read. Those of all runs are kept end to end.
        self._overlap_starts = np.maximum(run_starts, slices.start)
        self._overlap_stops = np.minimum(run_stops, slices.stop)
        mark_starts = self._overlap_starts - run_starts
        mark_stops = self._overlap_stops + 1 - run_starts
        self._marks = read_ranges(
            self.files.tolist(), mark_starts * _MARK_BYTES, mark_stops * _MARK_BYTES
        ).view(np.int64)
        self._marks_before_run = offsets_of(mark_stops - mark_starts)[:-1]

    def offsets(self, slice_number: int) -> np.ndarray:
        """Returns the offset in each file at which a slice starts."""
        nearest = np.clip(slice_number, self._overlap_starts, self._overlap_stops)
        indices = self._marks_before_run + nearest - self._overlap_starts
        return self._data_starts + self._marks[indices]

    def read_ahead(self, slices: range) -> None:
        """Asks the disk for these slices of all the runs at once. Read in turn, each would wait."""
        starts = self.offsets(slices.start).tolist()
        stops = self.offsets(slices.stop).tolist()
        for file, start, stop in zip(self.files, starts, stops, strict=True):
            page_cache.read_ahead(file, start, stop)


def read_sorted(marks: Marks, slices: range, count: int, ranking: Ranking) -> Records:
    """Returns the `count` packed examples that the runs hold in some slices, in order of rank."""
    starts = marks.offsets(slices.start)
    stops = marks.offsets(slices.stop)
    used_runs = np.flatnonzero(starts < stops)
    data = read_ranges(marks.files[used_runs].tolist(), starts[used_runs], stops[used_runs])
    heads, record_starts, record_sizes = _find_records(data, count)
    if len(heads) != count:
        raise OSError(f"Scratch files such as {marks.files[0]} are damaged. Build again.")

    order, ties = _sort_by_top_bits(heads)
    # An example that ties is ranked in full, from its run's first position and its own row.
    tied_records = order[ties]
    run_ends = np.cumsum((stops - starts)[used_runs])
    tied_runs = used_runs[np.searchsorted(run_ends, record_starts[tied_records])]
    tied_rows = (heads[tied_records] & _ROW_MASK).view(np.int64)
    high, low = ranking(marks.firsts[tied_runs] + tied_rows)
    order[ties] = tied_records[np.lexsort((low, high))]
    return Records(data, record_starts, record_sizes)[order]


def _sort_by_top_bits(heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices that sort heads, and the places among them that tie with a neighbour."""
    keys = sorted_ranks((heads & _RANK_MASK) | np.arange(len(heads), dtype=np.uint64))
    ties_with_next = np.flatnonzero((keys[1:] ^ keys[:-1]) <= _ROW_MASK)
    return (keys & _ROW_MASK).view(np.int64), np.union1d(ties_with_next, ties_with_next + 1)


@kernel(steps=lambda row_slices, slice_count, *_: 2 * len(row_slices) + slice_count)
def _measure_slices(
    row_slices: np.ndarray, slice_count: int, sizes: np.ndarray, packed_sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each slice's number of examples and of serialised bytes, and the marks."""
    totals = np.zeros((slice_count, 2), np.int64)
    marks = np.zeros(slice_count + 1, np.int64)
    for row, slice_number in enumerate(row_slices):
        totals[slice_number, 0] += 1
        totals[slice_number, 1] += sizes[row]
        marks[slice_number + 1] += _HEAD_BYTES + varint_size(packed_sizes[row]) + packed_sizes[row]
    for slice_number in range(slice_count):
        marks[slice_number + 1] += marks[slice_number]
    return totals, marks


@kernel(steps=lambda out, cursors, row_slices, *_: 8 * len(row_slices) + len(out) // 8000)
def _deal_rows(
    out: np.ndarray,
    cursors: np.ndarray,
    row_slices: np.ndarray,
    ranks: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Writes each example at the cursor of its slice, and moves that cursor on."""
    last_row = len(row_slices) - 1
    for row, slice_number in enumerate(row_slices):
        prefetch(out, cursors[row_slices[min(row + _PREFETCH_ROWS, last_row)]])
        store_word(out, cursors[slice_number], (ranks[row] & _RANK_MASK) | np.uint64(row))
        offset = put_varint(out, cursors[slice_number] + _HEAD_BYTES, sizes[row])
        copy_bytes(out, offset, data, starts[row], sizes[row])
        cursors[slice_number] = offset + sizes[row]


@kernel(steps=lambda data, count: 4 * count)
def _find_records(data: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the head, start and size of up to `count` examples, or of none if bytes are left."""
    heads = np.empty(count, np.uint64)
    starts = np.empty(count, np.int64)
    sizes = np.empty(count, np.int64)
    offset = 0
    row = 0
    while row < count and 0 <= offset < len(data) - _HEAD_BYTES:
        prefetch(data, offset + _PREFETCH_BYTES)
        heads[row] = load_word(data, offset)
        sizes[row], starts[row] = get_varint(data, offset + _HEAD_BYTES)
        offset = starts[row] + sizes[row]
        row += 1
    sound_rows = row if offset == len(data) else 0
    return heads[:sound_rows], starts[:sound_rows], sizes[:sound_rows]
