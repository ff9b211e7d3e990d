"""Merges a split's runs into its final order, a window of neighbouring slices at a time."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.core.arrays import offsets_of
from shardsmith.core.tuning import KB, MB, tuning
from shardsmith.shards.encode.packing import Key, unpack
from shardsmith.shards.records import Records
from shardsmith.shards.shuffle.order import Ranking
from shardsmith.shards.shuffle.runs import Marks, Run, Slicing, read_sorted
from shardsmith.shards.writer import Reader

_MOST_SLICE_BITS = 20
# A band's runs are deleted once its shards are written, which makes room for the next shards.
_MOST_BAND_BITS = 3
# How much is sorted at a time. A small window is quicker, as it stays in the processor's cache
# and the allocator's pool, until there are so many runs that each gives it only a short read.
_SMALL_WINDOW_BYTES = 16 * MB
_SHORT_READ_BYTES = 32 * KB


class _Window(NamedTuple):
    """Some slices that are sorted together.

    Attributes:
        slices: Which they are.
        examples: How many examples they hold.
        shard_rows: Which of those, once sorted, go to this shard. The rest are a neighbour's.
    """

    slices: range
    examples: int
    shard_rows: slice


def slicing_for(size: int) -> Slicing:
    """Chooses how to divide the ranks of a split of about `size` bytes."""
    bits = max(1, (size // tuning.slice_bytes).bit_length())
    band_bits = (size // tuning.band_bytes).bit_length()
    return Slicing(min(bits, _MOST_SLICE_BITS), min(band_bits, _MOST_BAND_BITS))


class SortedRuns:
    """Presents the runs of one split as `Ordered` examples."""

    def __init__(
        self, runs: list[Run], totals: np.ndarray, ranking: Ranking, keys: tuple[Key, ...]
    ) -> None:
        """`totals` has a row for each slice: its number of examples, and of serialised bytes."""
        self._runs = runs
        self._ranking = ranking
        self._keys = keys
        self._run_starts = np.array([run.slices.start for run in runs])
        self._run_stops = np.array([run.slices.stop for run in runs])
        self._examples_before_slice = offsets_of(totals[:, 0])
        self._bytes_before_slice = offsets_of(totals[:, 1])
        self._piece_count = len({run.first for run in runs})
        self.count = int(self._examples_before_slice[-1])
        self.size = int(self._bytes_before_slice[-1])

    def reader(self, start: int, stop: int) -> Reader:
        windows = list(self._windows(start, stop))
        slices = _slices_of(windows)
        overlaps = (self._run_starts < slices.stop) & (self._run_stops > slices.start)
        runs = [self._runs[index] for index in np.flatnonzero(overlaps)]
        return partial(_merge, runs, windows, self._ranking, self._keys)

    def spent_by(self, start: int, stop: int) -> list[Path]:
        needed_until = self._examples_before_slice[self._run_stops]
        is_spent = (start < needed_until) & (needed_until <= stop)
        return [self._runs[index].path for index in np.flatnonzero(is_spent)]

    def _windows(self, start: int, stop: int) -> Iterator[_Window]:
        """Yields the windows that cover the examples from `start` to `stop` of the final order."""
        examples_before = self._examples_before_slice
        bytes_before = self._bytes_before_slice
        window_bytes = max(_SMALL_WINDOW_BYTES, _SHORT_READ_BYTES * self._piece_count)
        window_bytes = min(window_bytes, tuning.window_bytes)
        end_slice = int(np.searchsorted(examples_before, stop))
        while start < stop:
            first_slice = _slice_at(examples_before, start)
            stop_slice = _slice_at(bytes_before, bytes_before[first_slice] + window_bytes)
            stop_slice = min(max(stop_slice, first_slice + 1), end_slice)
            window_start = int(examples_before[first_slice])
            window_stop = int(examples_before[stop_slice])
            yield _Window(
                slices=range(first_slice, stop_slice),
                examples=window_stop - window_start,
                shard_rows=slice(start - window_start, min(stop, window_stop) - window_start),
            )
            start = window_stop


def _slice_at(totals_before: np.ndarray, position: int) -> int:
    """Returns the slice that holds an example or a byte, given how many lie before each slice."""
    return int(np.searchsorted(totals_before, position, side="right")) - 1


def _slices_of(windows: list[_Window]) -> range:
    return range(windows[0].slices.start, windows[-1].slices.stop)


def _merge(
    runs: list[Run], windows: list[_Window], ranking: Ranking, keys: tuple[Key, ...]
) -> Iterator[Records]:
    """Yields a shard's serialised examples, in order and in blocks."""
    for start in range(0, len(windows), tuning.windows_per_read_ahead):
        group = windows[start : start + tuning.windows_per_read_ahead]
        marks = Marks(runs, _slices_of(group))
        marks.read_ahead(_slices_of(group))
        for window in group:
            packed = read_sorted(marks, window.slices, window.examples, ranking)
            yield from unpack(packed[window.shard_rows], keys)
            del packed  # Its memory serves the next window.
