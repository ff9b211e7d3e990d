"""The kernels that copy records out of mapped shards, and verify them.

A kernel cannot take thousands of arrays, so it takes a table with their addresses and sizes: one
row for each part of the split. Whoever passes a table must keep those arrays alive.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shardsmith.core.arrays import new_bytes
from shardsmith.core.intrinsics import bytes_at, copy_bytes, prefetch
from shardsmith.core.kernels import kernel
from shardsmith.shards.index import offset_of
from shardsmith.shards.records import Records
from shardsmith.shards.tfrecord import FRAME_BYTES, HEADER_BYTES, is_sound

_COLUMNS = _SKIP, _DATA, _DATA_SIZE, _INDEX, _INDEX_SIZE = range(5)

# A shuffled read waits for memory at every record, unless it asks this many records ahead.
_LOOK_AHEAD = 12


class Frames(NamedTuple):
    """Says where some records lie, with their framing.

    Attributes:
        parts: The part that has each.
        starts: Where each starts in its shard.
        sizes: The size of each. It is 0 if the index points outside the shard.
        size: Their sizes together.
        are_mapped: Whether all their parts are in the table. If not, only `parts` is known.
    """

    parts: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    size: int
    are_mapped: bool


def new_table(skips: Sequence[int]) -> np.ndarray:
    """Returns a table in which no part is mapped, given the records that each part skips."""
    table = np.zeros((len(skips), len(_COLUMNS)), np.int64)
    table[:, _SKIP] = skips
    return table


def enter(table: np.ndarray, part: int, data: np.ndarray, index: np.ndarray) -> None:
    """Puts the bytes of a part's shard and index in a table."""
    table[part, _DATA:] = data.ctypes.data, len(data), index.ctypes.data, len(index)


def locate(table: np.ndarray, bounds: np.ndarray, numbers: np.ndarray) -> Frames:
    """Looks records up in the indexes. Their numbers must be within the bounds of the parts."""
    parts, starts, sizes = np.empty((3, len(numbers)), np.int64)
    size = _locate(table, bounds, numbers, parts, starts, sizes)
    return Frames(parts, starts, sizes, size, are_mapped=size >= 0)


def gather(table: np.ndarray, frames: Frames) -> Records:
    """Copies records into one buffer. It stops before the first that is not sound."""
    out = new_bytes(frames.size)
    starts, sizes = np.empty((2, len(frames.parts)), np.int64)
    count = _gather(table, frames.parts, frames.starts, frames.sizes, out, starts, sizes)
    return Records(out, starts[:count], sizes[:count])


@kernel(steps=lambda table, bounds, numbers, *_: 15 * len(numbers))
def _locate(
    table: np.ndarray,
    bounds: np.ndarray,
    numbers: np.ndarray,
    parts: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
) -> int:
    """Fills the last three arrays, and returns the sum of the sizes, or -1 for an unmapped part."""
    are_mapped = True
    for row, number in enumerate(numbers):
        # A binary search that needs no branch, which the processor would guess wrong.
        part, width = 0, len(table)
        while width > 1:
            half = width // 2
            part += half * (bounds[part + half] <= number)
            width -= half
        parts[row] = part
        are_mapped &= table[part, _INDEX] != 0
    if not are_mapped:
        return -1

    total = 0
    for row, part in enumerate(parts):
        index = bytes_at(table[part, _INDEX], table[part, _INDEX_SIZE])
        record = numbers[row] - bounds[part] + table[part, _SKIP]
        start, stop = offset_of(index, record), offset_of(index, record + 1)
        is_inside = start + FRAME_BYTES <= stop <= table[part, _DATA_SIZE]
        starts[row] = start if is_inside else 0
        sizes[row] = stop - start if is_inside else 0
        total += sizes[row]
    return total


@kernel(steps=lambda table, parts, starts, sizes, out, *_: 25 * len(parts) + len(out) // 3000)
def _gather(
    table: np.ndarray,
    parts: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    out: np.ndarray,
    record_starts: np.ndarray,
    record_sizes: np.ndarray,
) -> int:
    """Fills the last three arrays, and returns how many records come before an unsound one."""
    position = 0
    for row, part in enumerate(parts):
        ahead = min(row + _LOOK_AHEAD, len(parts) - 1)
        later_data = bytes_at(table[parts[ahead], _DATA], table[parts[ahead], _DATA_SIZE])
        prefetch(later_data, starts[ahead])

        data = bytes_at(table[part, _DATA], table[part, _DATA_SIZE])
        copy_bytes(out, position, data, starts[row], sizes[row])
        if not is_sound(out, position, position + sizes[row]):
            return row
        record_starts[row] = position + HEADER_BYTES
        record_sizes[row] = sizes[row] - FRAME_BYTES
        position += sizes[row]
    return len(parts)
