"""Reads COCO's run lengths, which count pixels down each column, starting with the background.

pycocotools trusts its input: it reads past a string that is cut short, and leaves pixels unset if
the runs are too few. So runs are unpacked here, where they can be checked first.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays

# A packed character holds five bits of a number, the lowest first.
_FIRST_CHARACTER = ord("0")
_BITS = 5
_SIGN = 1 << (_BITS - 1)
_MORE_FOLLOW = 1 << _BITS
_MOST_CHARACTERS = 7  # Enough for any 32 bits.


class Runs(NamedTuple):
    """Holds the run lengths of several masks.

    Attributes:
        offsets: Where each mask's lengths start.
        lengths: All the lengths. One that cannot be read is negative.
    """

    offsets: np.ndarray
    lengths: np.ndarray

    def of_mask(self, row: int) -> np.ndarray:
        """Returns one mask's lengths."""
        return self.lengths[self.offsets[row] : self.offsets[row + 1]]


def plain_runs(lists: pa.Array) -> Runs:
    """Returns run lengths that are lists of numbers. A null has none."""
    offsets, lengths = arrays.unnest(lists)
    return Runs(offsets, arrays.to_numpy(lengths.fill_null(-1)))


def unpacked_runs(strings: pa.Array) -> Runs:
    """Returns run lengths that are packed as text. A null has none."""
    bounds, data = arrays.string_buffers(strings.fill_null(""))
    codes = data[bounds[0] : bounds[-1]] - np.uint8(_FIRST_CHARACTER)
    bounds = bounds - bounds[0]
    ends_number = codes & _MORE_FOLLOW == 0
    ends_number[bounds[bounds > 0] - 1] = True  # No number reaches into the next string.
    stops = np.flatnonzero(ends_number) + 1
    sizes = np.diff(stops, prepend=0)
    starts, last_codes = stops - sizes, codes[stops - 1]

    shifts = _BITS * arrays.positions_in_runs(sizes).clip(max=_MOST_CHARACTERS)
    numbers = np.add.reduceat((codes & (_MORE_FOLLOW - 1)).astype(np.int64) << shifts, starts)
    numbers -= (last_codes & _SIGN).astype(np.int64) * 2 << shifts[stops - 1]
    offsets = np.searchsorted(starts, bounds)
    lengths = _without_differences(numbers, offsets)

    is_garbled = np.logical_or.reduceat(codes >= 2 * _MORE_FOLLOW, starts)
    lengths[is_garbled | (last_codes >= _MORE_FOLLOW) | (sizes > _MOST_CHARACTERS)] = -1
    return Runs(offsets, lengths)


def _without_differences(numbers: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Returns the lengths. From the fourth on, each is stored less the last of its colour."""
    sums = np.zeros(len(numbers) + 2, np.int64)  # Of every other number before a position.
    sums[2::2], sums[3::2] = numbers[::2].cumsum(), numbers[1::2].cumsum()
    counts = np.diff(offsets)
    positions = arrays.positions_in_runs(counts)
    first_of_colour = np.repeat(offsets[:-1], counts) + np.minimum(positions, 2 - positions % 2)
    return sums[2:] - sums[first_of_colour]


def paint(lengths: np.ndarray, height: int, width: int) -> np.ndarray:
    """Returns the pixels of a mask, which are 0 or 1. With no lengths, they are all 0."""
    pixels = np.zeros((height, width), np.uint8)
    ends = lengths[: len(lengths) // 2 * 2].cumsum()
    if len(ends):
        # Turning columns into rows is slow, so only those that the object touches are turned.
        first, stop = ends[0] // height, -(-ends[-1] // height)
        within = np.diff(ends, prepend=first * height, append=stop * height)
        colours = np.arange(len(within)).astype(np.uint8) % 2
        pixels[:, first:stop] = np.repeat(colours, within).reshape(-1, height).T
    return pixels
