"""Sums up numbers that arrive batch by batch, in constant memory."""

import collections
import math
from typing import NamedTuple

import numpy as np

_BINS = 48  # A histogram has at most about this many.
_COUNTED_AT_ONCE = 1 << 18  # Counting takes eight bytes for each pixel of a mask.
_NARROWEST_BIN = 2.0**-100
_NARROWEST_RELATIVE_BIN = 2.0**-40  # Of the largest magnitude, so that bin indices stay exact.


class Summary(NamedTuple):
    """Holds four figures, each as an array with an entry for each channel."""

    minimum: np.ndarray
    maximum: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray


class Moments:
    """Tracks the range, the mean and the deviation of each channel.

    Batches are merged about the running mean, which keeps large values from cancelling.
    """

    def __init__(self) -> None:
        self._count = 0
        self._minimum = np.empty(0)
        self._maximum = np.empty(0)
        self._mean = np.zeros(1)
        self._squared_deviations = np.zeros(1)

    def add(self, values: np.ndarray) -> None:
        """Adds [count, channels] finite numbers, of which there must be some."""
        channels = np.ascontiguousarray(values.T)
        minimum = channels.min(axis=1)
        maximum = channels.max(axis=1)
        self._minimum = np.minimum(self._minimum, minimum) if self._count else minimum
        self._maximum = np.maximum(self._maximum, maximum) if self._count else maximum

        shift = channels.mean(axis=1, dtype=float) - self._mean
        batch_share = len(values) / (self._count + len(values))
        within_batch = channels.var(axis=1, dtype=float) * len(values)
        between_batches = shift**2 * self._count * batch_share
        self._squared_deviations = self._squared_deviations + (within_batch + between_batches)
        self._mean = self._mean + shift * batch_share
        self._count += len(values)

    def summary(self) -> Summary | None:
        """Returns the figures, or None if there were no numbers."""
        if not self._count:
            return None
        deviation = np.sqrt(self._squared_deviations / self._count)
        return Summary(self._minimum, self._maximum, self._mean, deviation)


class Histogram:
    """Counts numbers in bins, without knowing their range beforehand.

    Bins are a power of two wide, so that when the range grows they merge exactly.
    """

    def __init__(self) -> None:
        self._counts: collections.Counter[int] = collections.Counter()  # By the bin's index.
        self._width = _NARROWEST_BIN
        self._low = math.inf
        self._high = -math.inf

    def add(self, values: np.ndarray) -> None:
        """Adds finite numbers, of which there must be some."""
        self._low = min(self._low, float(values.min()))
        self._high = max(self._high, float(values.max()))
        self._widen_bins(self._needed_width(are_integers=values.dtype.kind != "f"))
        if values.dtype == np.uint8:  # Pixels are many, and need not become floats.
            indices = values // np.uint8(self._width)
        else:
            indices = np.floor(values / np.float64(self._width))
        self._counts.update(count_integers(indices))

    def bins(self) -> dict[float, int]:
        """Returns the count of each bin, by its start. Empty bins between others are included."""
        if not self._counts:
            return {}
        indices = range(min(self._counts), max(self._counts) + 1)
        return {index * self._width: self._counts[index] for index in indices}

    def _needed_width(self, are_integers: bool) -> float:
        """Returns the least power of two that is wide enough for the range so far."""
        width = max(
            self._width,
            self._high / _BINS - self._low / _BINS,  # The range itself could overflow.
            max(-self._low, self._high) * _NARROWEST_RELATIVE_BIN,
        )
        if are_integers:
            width = max(width, 1)
        return 2.0 ** math.ceil(math.log2(width))

    def _widen_bins(self, width: float) -> None:
        merged: collections.Counter[int] = collections.Counter()
        for index, count in self._counts.items():
            merged[math.floor(index * self._width / width)] += count
        self._counts = merged
        self._width = width


def count_integers(values: np.ndarray) -> dict[int, int]:
    """Returns how often each value occurs. They must be whole numbers in a modest range."""
    if not values.size:
        return {}
    lowest = int(values.min())
    counts = np.zeros(int(values.max()) - lowest + 1, np.int64)
    flat = values.ravel()
    for start in range(0, len(flat), _COUNTED_AT_ONCE):
        some = flat[start : start + _COUNTED_AT_ONCE].astype(np.int64)
        counts += np.bincount(some - lowest, minlength=len(counts))
    return {lowest + offset: int(counts[offset]) for offset in np.flatnonzero(counts).tolist()}
