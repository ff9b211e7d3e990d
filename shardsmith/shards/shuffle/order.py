"""The order of examples. Each has a 128-bit rank, and a split is sorted by rank.

TFDS ranks an example by the MD5 of its split's name and its key. Here the key is the example's
position in its split, so the order does not depend on how the sources were cut up.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from shardsmith.core.kernels import kernel, subroutine

_SINES = np.array([int(abs(math.sin(step + 1)) * 2**32) for step in range(64)], np.uint32)
_SHIFTS = np.array([[7, 12, 17, 22], [5, 9, 14, 20], [4, 11, 16, 23], [6, 10, 15, 21]], np.uint32)
_WORDS = np.array(
    [
        (start + stride * step) % 16
        for start, stride in [(0, 1), (1, 5), (5, 3), (0, 7)]
        for step in range(16)
    ]
)
_START = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476], np.uint32)
_LANES = 256

# From positions in a split to the high and low halves of their ranks.
Ranking = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def ranking(split: str, count: int, shuffle: bool) -> Ranking:
    return partial(_shuffled_ranks, split) if shuffle else partial(_source_ranks, count)


def _shuffled_ranks(split: str, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _md5_of_positions(np.frombuffer(split.encode(), np.uint8), positions)


def _source_ranks(count: int, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranks that keep source order, spread as evenly as hashes are."""
    high = positions.astype(np.uint64) * np.uint64((2**64 - 1) // count)
    return high, np.zeros_like(high)


@kernel(steps=lambda *_: 1 << 60)
def _md5_of_positions(salt: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Hashes many one-block messages side by side, in loops that the compiler vectorises."""
    halves = np.empty((2, len(positions)), np.uint64)
    blocks = np.zeros((16, _LANES), np.uint32)
    state = np.empty((4, _LANES), np.uint32)
    message = np.zeros(64, np.uint8)
    words = message.view(np.uint32)
    for at, byte in enumerate(salt):
        message[at] = byte
    for start in range(0, len(positions), _LANES):
        lanes = min(_LANES, len(positions) - start)
        for lane in range(lanes):
            position = positions[start + lane]
            if lane and position == positions[start + lane - 1] + 1 and position % 10:
                message[words[14] // 8 - 1] += 1  # The last digit.
            else:
                _spell(message, len(salt), position)
            for word in range(16):
                blocks[word, lane] = words[word]
        _compress(blocks, state)
        for half in range(2):
            for lane in range(lanes):
                upper = _big_endian(state[2 * half, lane] + _START[2 * half])
                lower = _big_endian(state[2 * half + 1, lane] + _START[2 * half + 1])
                halves[half, start + lane] = upper << np.uint64(32) | lower
    return halves[0], halves[1]


@subroutine
def _spell(message: np.ndarray, at: int, position: int) -> None:
    """Writes a position's digits, then MD5's end mark and the length in bits."""
    message[at:] = 0
    stop, rest = at + 1, position // 10
    while rest:
        stop, rest = stop + 1, rest // 10
    for digit in range(stop - 1, at - 1, -1):
        message[digit] = ord("0") + position % 10
        position //= 10
    message[stop], message[56], message[57] = 0x80, stop * 8 & 0xFF, stop * 8 >> 8


@subroutine
def _compress(blocks: np.ndarray, state: np.ndarray) -> None:
    for row in range(4):
        for lane in range(_LANES):
            state[row, lane] = _START[row]
    for step in range(64):
        a, b, c, d = (
            state[-step % 4],
            state[(1 - step) % 4],
            state[(2 - step) % 4],
            state[(3 - step) % 4],
        )
        words, sine, shift = blocks[_WORDS[step]], _SINES[step], _SHIFTS[step // 16, step % 4]
        back = np.uint32(32 - shift)
        for lane in range(_LANES):
            if step < 16:
                mixed = b[lane] & c[lane] | ~b[lane] & d[lane]
            elif step < 32:
                mixed = d[lane] & b[lane] | ~d[lane] & c[lane]
            elif step < 48:
                mixed = b[lane] ^ c[lane] ^ d[lane]
            else:
                mixed = c[lane] ^ (b[lane] | ~d[lane])
            total = np.uint32(a[lane] + mixed + sine + words[lane])
            a[lane] = b[lane] + (np.uint32(total << shift) | np.uint32(total >> back))


@subroutine
def _big_endian(word: int) -> np.uint64:
    low = np.int64(word)
    return np.uint64(
        (low & 0xFF) << 24 | (low & 0xFF00) << 8 | low >> 8 & 0xFF00 | low >> 24 & 0xFF
    )


@kernel(steps=lambda *_: 1 << 60)
def sorted_ranks(ranks: np.ndarray) -> np.ndarray:
    """A sort for evenly spread numbers: deal them into bins, then tidy within each."""
    least = ranks.min()
    width = (ranks.max() - least) // np.uint64(len(ranks))
    shift = np.uint64(0)
    while shift < 63 and width >> shift:
        shift += np.uint64(1)
    starts = np.zeros(len(ranks) + 2, np.uint32)
    for rank in ranks:
        starts[((rank - least) >> shift) + np.uint64(1)] += 1
    for index in range(1, len(starts)):
        starts[index] += starts[index - 1]
    out = np.empty_like(ranks)
    for rank in ranks:
        bin_ = (rank - least) >> shift
        out[starts[bin_]] = rank
        starts[bin_] += 1
    for at, rank in enumerate(out):
        while at and out[at - 1] > rank:
            out[at] = out[at - 1]
            at -= 1
        out[at] = rank
    return out
