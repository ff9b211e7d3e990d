"""Makes a 64-bit digest of each value of a column, to tell which values are the same.

Datasets keep these digests for their appends, so they must not change.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.intrinsics import WORD_BYTES, load_word
from shardsmith.core.kernels import kernel


def even_out(texts: pa.Array) -> pa.Array:
    """Returns texts in lower case, with one space between words and none around them."""
    lower = pc.replace_substring(pc.utf8_lower(pc.utf8_upper(texts)), "ß", "ss")
    words = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lower))
    # An accent may be saved as part of its letter, or after it.
    return pc.utf8_normalize(pc.binary_join(words, pa.scalar(" ", texts.type)), "NFD")


def digest_strings(strings: pa.Array) -> np.ndarray:
    """Digests texts or bytes."""
    return _digest_spans(*arrays.string_buffers(strings))


def digest_runs(offsets: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Digests the numbers between each offset and the next."""
    data = np.ascontiguousarray(numbers).view(np.uint8)
    return _digest_spans(arrays.read_only(offsets * numbers.itemsize), arrays.read_only(data))


def combine(columns: Iterable[np.ndarray], count: int) -> np.ndarray:
    """Returns one digest for each of `count` rows, given those of its columns."""
    digests = list(columns)
    if len(digests) < 2:
        return digests[0] if digests else np.zeros(count, np.uint64)
    return digest_runs(np.arange(count + 1) * len(digests), np.stack(digests, axis=1).ravel())


@kernel(steps=lambda offsets, data: 8 * len(offsets) + int(offsets[-1] - offsets[0]) // 4)
def _digest_spans(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Hashes a word at a time. The hash that chooses splits takes bytes, and is far slower."""
    digests = np.empty(len(offsets) - 1, np.uint64)
    odd, half = np.uint64(0xBF58476D1CE4E5B9), np.uint64(32)
    for row in range(len(digests)):
        start, stop = offsets[row], offsets[row + 1]
        state = np.uint64(stop - start + 1) * np.uint64(0x9E3779B97F4A7C15)
        last_word = np.uint64(0)
        if stop - start < WORD_BYTES:
            for position in range(start, stop):
                last_word = last_word << np.uint64(8) | np.uint64(data[position])
        else:
            last_word = load_word(data, stop - WORD_BYTES)
        for position in range(start, stop - WORD_BYTES, WORD_BYTES):
            word = load_word(data, position) * odd
            state = (state ^ word ^ word >> half) * odd
            state ^= state >> half
        state = (state ^ last_word) * odd
        state = (state ^ state >> half) * np.uint64(0x94D049BB133111EB)
        digests[row] = state ^ state >> half
    return digests
