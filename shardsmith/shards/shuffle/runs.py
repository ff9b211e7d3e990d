"""Runs: files of packed examples, grouped by rank, from which shards are merged.

The range of ranks is divided into equal slices. A run holds

    marks: the number of bytes before each slice that it spans, and after the last
    for each example: its row in the run, the top 32 bits of its rank, <size> and its bytes

so any range of slices is one read, and no file is ever held open. A large build waits for its disk,
which is why the rest of a rank is left out: the few examples that tie are ranked again.
"""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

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
_MARK_BYTES = _HEAD_BYTES = 8
_RANK_MASK, _ROW_MASK = np.uint64(0xFFFFFFFF << 32), np.uint64(0xFFFFFFFF)
_ROWS_AHEAD = 16


@dataclasses.dataclass(frozen=True)
class Run:
    path: Path
    first: int  # The position in its split of the example in row 0.
    slices: range  # Those that may hold examples.


@dataclasses.dataclass(frozen=True)
class Slicing:
    """How a split's ranks are divided: into slices, and those into bands of a power of two."""

    bits: int
    band_bits: int

    def bands(self, slices: range) -> Iterator[range]:
        width = 1 << (self.bits - self.band_bits)
        for start in range(slices.start - slices.start % width, slices.stop, width):
            yield range(max(start, slices.start), min(start + width, slices.stop))


def write_runs(
    path: Path, examples: Encoded, first: int, ranking: Ranking, slicing: Slicing
) -> tuple[list[Run], np.ndarray]:
    """A run for each band. Also the number of examples and of serialised bytes in their slices."""
    packed = examples.pack()
    ranks, _ = ranking(np.arange(first, first + len(packed)))
    places = (ranks >> np.uint64(64 - slicing.bits)).view(np.int64)
    slices = range(int(places.min()), int(places.max()) + 1)
    places -= slices.start
    totals, marks = _measure(places, len(slices), examples.sizes, packed.sizes)
    data = new_bytes(marks[-1])
    _deal(data, marks.copy(), places, ranks, packed.data, packed.starts, packed.sizes)
    runs = [
        Run(path.parent / f"{path.name}-{band.start}", first, band)
        for band in slicing.bands(slices)
    ]
    for run in runs:
        own = marks[run.slices.start - slices.start : run.slices.stop - slices.start + 1]
        with paths.writing(run.path) as stream:
            stream.writelines([(own - own[0]).data, data[own[0] : own[-1]].data])
    return runs, totals


class Marks:
    """Where each of some neighbouring slices lies in each run."""

    def __init__(self, runs: Sequence[Run], slices: range) -> None:
        runs = [r for r in runs if r.slices.start < slices.stop and slices.start < r.slices.stop]
        self.files = np.array([os.fspath(run.path) for run in runs], object)
        described = np.array([(run.first, run.slices.start, run.slices.stop) for run in runs])
        self.firsts, starts, stops = described.T
        self._low, self._high = np.maximum(starts, slices.start), np.minimum(stops, slices.stop)
        wanted = np.array([self._low, self._high + 1]) - starts
        self._marks = read_ranges(self.files.tolist(), *wanted * _MARK_BYTES).view(np.int64)
        self._rows = offsets_of(wanted[1] - wanted[0])[:-1]
        self._data_starts = (stops + 1 - starts) * _MARK_BYTES

    def offsets(self, slice_: int) -> np.ndarray:
        within = np.clip(slice_, self._low, self._high) - self._low
        return self._data_starts + self._marks[self._rows + within]

    def read_ahead(self, slices: range) -> None:
        """Asks for all the runs at once. Read in turn, each would wait for the disk."""
        bounds = self.offsets(slices.start).tolist(), self.offsets(slices.stop).tolist()
        for file, start, stop in zip(self.files, *bounds, strict=True):
            page_cache.read_ahead(file, start, stop)


def read_sorted(marks: Marks, slices: range, count: int, ranking: Ranking) -> Records:
    """The `count` packed examples that the runs hold in some slices, by rank."""
    starts, stops = marks.offsets(slices.start), marks.offsets(slices.stop)
    used = np.flatnonzero(starts < stops)
    data = read_ranges(marks.files[used].tolist(), starts[used], stops[used])
    heads, *bounds = _walk(data, count)
    records = Records(data, *bounds)
    if len(records) != count:
        raise OSError(f"Scratch files such as {marks.files[0]} are damaged. Build again.")
    order, tied = _by_top_bits(heads)
    rivals = order[tied]
    homes = used[np.searchsorted(np.cumsum((stops - starts)[used]), records.starts[rivals])]
    high, low = ranking(marks.firsts[homes] + (heads[rivals] & _ROW_MASK).view(np.int64))
    order[tied] = rivals[np.lexsort((low, high))]
    return records[order]


def _by_top_bits(heads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An argsort, and the places in it that tie with a neighbour."""
    keys = sorted_ranks(heads & _RANK_MASK | np.arange(len(heads), dtype=np.uint64))
    ties = np.flatnonzero((keys[1:] ^ keys[:-1]) <= _ROW_MASK)
    return (keys & _ROW_MASK).view(np.int64), np.union1d(ties, ties + 1)


@kernel(steps=lambda *_: 1 << 60)
def _measure(
    places: np.ndarray, slices: int, sizes: np.ndarray, packed_sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The totals of each slice, and the marks."""
    totals, marks = np.zeros((slices, 2), np.int64), np.zeros(slices + 1, np.int64)
    for row, place in enumerate(places):
        totals[place, 0] += 1
        totals[place, 1] += sizes[row]
        marks[place + 1] += _HEAD_BYTES + varint_size(packed_sizes[row]) + packed_sizes[row]
    for place in range(slices):
        marks[place + 1] += marks[place]
    return totals, marks


@kernel(steps=lambda *_: 1 << 60)
def _deal(
    out: np.ndarray,
    cursors: np.ndarray,
    places: np.ndarray,
    ranks: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
) -> None:
    for row, place in enumerate(places):
        prefetch(out, cursors[places[min(row + _ROWS_AHEAD, len(places) - 1)]])
        store_word(out, cursors[place], ranks[row] & _RANK_MASK | np.uint64(row))
        at = put_varint(out, cursors[place] + _HEAD_BYTES, sizes[row])
        copy_bytes(out, at, data, starts[row], sizes[row])
        cursors[place] = at + sizes[row]


@kernel(steps=lambda *_: 1 << 60)
def _walk(data: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The head, start and size of each example. Of none, unless `count` of them fill `data`."""
    heads = np.empty(count, np.uint64)
    starts, sizes = np.empty(count, np.int64), np.empty(count, np.int64)
    at = row = 0
    while row < count and 0 <= at < len(data) - _HEAD_BYTES:
        prefetch(data, at + 1024)
        heads[row] = load_word(data, at)
        sizes[row], starts[row] = get_varint(data, at + _HEAD_BYTES)
        at, row = starts[row] + sizes[row], row + 1
    found = row if at == len(data) else 0
    return heads[:found], starts[:found], sizes[:found]
