"""Gives keys and positions the points that decide their splits, in the draw that a seed picks.

A change here would move users' rows between splits.
"""

import numpy as np
import pyarrow as pa
import xxhash

from shardsmith.core import arrays
from shardsmith.core.kernels import kernel
from shardsmith.core.splitmix import GOLDEN_RATIO, mix

_SHUFFLED_BITS = 6


def points_of_keys(keys: pa.Array, seed: int = 0) -> np.ndarray:
    """Returns a random point for each key, which is text or bytes."""
    hashes = hash_strings(*arrays.string_buffers(keys))
    return scatter(hashes, seed) if seed else hashes


def points_of_positions(first: int, count: int, seed: int) -> np.ndarray:
    """Returns points that fill the line so evenly that splits get their exact share."""
    positions = np.arange(first, first + count, dtype=np.uint64)
    if not seed:
        return positions * GOLDEN_RATIO
    # An offset alone would only shift the same pattern. Swapping the halves of blocks at random
    # breaks the pattern, and keeps the points even.
    shuffled = positions + (_salt(seed) << np.uint64(_SHUFFLED_BITS))
    for bit in map(np.uint64, range(_SHUFFLED_BITS)):
        blocks = (positions >> bit | np.uint64(1)) << bit
        shuffled ^= scatter(blocks, seed) & np.uint64(1) << bit
    return shuffled * GOLDEN_RATIO


def scatter(numbers: np.ndarray, seed: int) -> np.ndarray:
    """Maps 64-bit numbers one to one onto ones that look random, with SplitMix64's finish."""
    return mix(numbers + _salt(seed))


def _salt(seed: int) -> np.uint64:
    return np.uint64(xxhash.xxh3_64_intdigest(str(seed).encode()))


@kernel(steps=lambda offsets, data: 3 * len(offsets) + int(offsets[-1] - offsets[0]))
def hash_strings(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Hashes strings with FNV-1a, and then SplitMix64's finish."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        state = np.uint64(0xCBF29CE484222325)
        for position in range(offsets[row], offsets[row + 1]):
            state = (state ^ data[position]) * np.uint64(0x100000001B3)
        hashes[row] = mix(state)
    return hashes
