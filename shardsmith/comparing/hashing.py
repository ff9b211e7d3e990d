"""Hashes the flat lists that records hold, to 64 bits. No hash here is ever stored."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.intrinsics import WORD_BYTES, load_word
from shardsmith.core.kernels import kernel
from shardsmith.core.splitmix import scramble
from shardsmith.shards.records import Records


def hash_strings(strings: Records) -> np.ndarray:
    """Returns a hash of each string of bytes."""
    starts, sizes = (
        np.require(each, np.int64, ["C", "W"]) for each in (strings.starts, strings.sizes)
    )
    return _hash_ranges(arrays.read_only(strings.data), starts, sizes)


def hash_as_text(values: np.ndarray | list[str]) -> np.ndarray:
    """Returns for each name or integer the hash that its text would have."""
    offsets, data = arrays.string_buffers(pa.array(values).cast(arrays.TEXT))
    return hash_strings(Records(data, offsets[:-1], np.diff(offsets)))


def hash_lists(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Returns a hash of each list of numbers, given where the lists begin and the last ends."""
    offsets = bounds * values.itemsize
    data = np.ascontiguousarray(values).view(np.uint8)
    return hash_strings(Records(data, offsets[:-1], np.diff(offsets)))


def hash_sets(hashes: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Joins the hashes between each two bounds, whatever their order. No hashes give 0."""
    totals = np.zeros(len(hashes) + 1, np.uint64)
    np.cumsum(hashes, out=totals[1:])
    return np.diff(totals[bounds])


def combine(columns: Iterable[np.ndarray], count: int) -> np.ndarray:
    """Returns one hash for each of `count` rows, given columns of hashes or small numbers."""
    combined = np.zeros(count, np.uint64)
    for column in columns:
        combined = scramble(combined + column.astype(np.uint64, copy=False))
    return combined


@kernel(steps=lambda data, starts, sizes: 6 * len(sizes) + int(sizes.sum()) // 2)
def _hash_ranges(data: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(sizes), np.uint64)
    for row, size in enumerate(sizes):
        state = scramble(np.uint64(size))
        stop = starts[row] + size
        words_end = stop - size % WORD_BYTES
        for at in range(starts[row], words_end, WORD_BYTES):
            state = scramble(state ^ load_word(data, at))
        rest = np.uint64(0)
        for at in range(words_end, stop):
            rest = rest << np.uint64(8) | np.uint64(data[at])
        hashes[row] = scramble(state ^ rest)
    return hashes
