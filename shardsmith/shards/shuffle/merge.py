"""Merges a split's runs into its final order, a window at a time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.core.arrays import offsets_of
from shardsmith.core.tuning import tuning
from shardsmith.shards.encode.packing import Key, unpack
from shardsmith.shards.records import Records
from shardsmith.shards.shuffle.order import Ranking
from shardsmith.shards.shuffle.runs import Marks, Run, Slicing, read_sorted
from shardsmith.shards.writer import Reader

# A band's runs are deleted once its shards are written, which makes room for the next shards.
_MOST_BAND_BITS = 3
# How much is sorted at a time. A small window is quicker, as it stays in the processor's cache
# and the allocator's pool, until there are so many runs that each gives it only a short read.
_SMALL_WINDOW_BYTES, _READ_BYTES = 16 << 20, 32 << 10


class _Window(NamedTuple):
    slices: range
    examples: int
    wanted: slice  # Those at the ends may be a neighbouring shard's.


def slicing_for(size: int) -> Slicing:
    return Slicing(
        bits=min(max(1, (size // tuning.slice_bytes).bit_length()), 20),
        band_bits=min((size // tuning.band_bytes).bit_length(), _MOST_BAND_BITS),
    )


class SortedRuns:
    """The runs of one split. `totals` has the examples and bytes that they hold in each slice."""

    def __init__(
        self, runs: list[Run], totals: np.ndarray, ranking: Ranking, keys: tuple[Key, ...]
    ) -> None:
        self._runs, self._ranking, self._keys = runs, ranking, keys
        self._starts, self._stops = np.array(
            [(run.slices.start, run.slices.stop) for run in runs]
        ).T
        self._count_before, self._size_before = map(offsets_of, totals.T)  # Each slice.
        self._pieces = len({run.first for run in runs})
        self.count, self.size = int(self._count_before[-1]), int(self._size_before[-1])

    def reader(self, start: int, stop: int) -> Reader:
        windows = list(self._windows(start, stop))
        slices = _span(windows)
        overlaps = np.flatnonzero((self._starts < slices.stop) & (self._stops > slices.start))
        runs = [self._runs[at] for at in overlaps]
        return partial(_merged, runs, windows, self._ranking, self._keys)

    def spent_by(self, start: int, stop: int) -> list[Path]:
        needed_until = self._count_before[self._stops]
        spent = np.flatnonzero((start < needed_until) & (needed_until <= stop))
        return [self._runs[at].path for at in spent]

    def _windows(self, start: int, stop: int) -> Iterator[_Window]:
        counts, sizes = self._count_before, self._size_before
        size = min(max(_SMALL_WINDOW_BYTES, _READ_BYTES * self._pieces), tuning.window_bytes)
        end = int(np.searchsorted(counts, stop))
        while start < stop:
            first = int(np.searchsorted(counts, start, side="right")) - 1
            last = int(np.searchsorted(sizes, sizes[first] + size, side="right")) - 1
            last = min(max(last, first + 1), end)
            low, high = int(counts[first]), int(counts[last])
            yield _Window(range(first, last), high - low, slice(start - low, min(stop, high) - low))
            start = high


def _span(windows: list[_Window]) -> range:
    return range(windows[0].slices.start, windows[-1].slices.stop)


def _merged(
    runs: list[Run], windows: list[_Window], ranking: Ranking, keys: tuple[Key, ...]
) -> Iterator[Records]:
    for start in range(0, len(windows), tuning.windows_per_read_ahead):
        group = windows[start : start + tuning.windows_per_read_ahead]
        marks = Marks(runs, _span(group))
        marks.read_ahead(_span(group))
        for slices, count, wanted in group:
            yield from unpack(read_sorted(marks, slices, count, ranking)[wanted], keys)
