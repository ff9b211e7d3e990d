"""Takes the MD5 of many short messages, each a salt followed by a number in decimal.

`hashlib` serves a small build. The compiled form is MD5 as RFC 1321 gives it, for messages of one
block. It hashes many side by side, each in a lane, in loops that the compiler vectorises.
"""

import hashlib
import math

import numpy as np

from shardsmith.core.intrinsics import compiled_form_of
from shardsmith.core.kernels import kernel, subroutine

_LANES = 256
_BLOCK_BYTES = 64
_BLOCK_WORDS = 16
_LENGTH_OFFSET = 56  # Where a block has its message's length in bits.
_LENGTH_WORD = _LENGTH_OFFSET // 4
_END_MARK = 0x80

# The algorithm has four rounds of 16 steps. Each step takes a sine, a shift and a block's word.
_STEPS = 64
_INITIAL_STATE = np.array([0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476], np.uint32)
_SINES = np.array([int(abs(math.sin(step + 1)) * 2**32) for step in range(_STEPS)], np.uint32)
_SHIFTS = np.array([[7, 12, 17, 22], [5, 9, 14, 20], [4, 11, 16, 23], [6, 10, 15, 21]], np.uint32)
_WORD_ORDER = np.concatenate(
    [
        (start + stride * np.arange(_BLOCK_WORDS)) % _BLOCK_WORDS
        for start, stride in [(0, 1), (1, 5), (5, 3), (0, 7)]
    ]
)


@kernel(steps=lambda salt, numbers: len(numbers))
def md5_of_numbers(salt: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the high and the low 64 bits of the digest of the salt and each number.

    The salt may have up to 36 bytes, so that any message fits one block.
    """
    halves = _digest_halves(salt, numbers)
    return halves[0], halves[1]


def _digest_halves(salt: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Returns a row of the digests' high halves, and a row of their low halves."""
    prefix = salt.tobytes()
    digests = b"".join(
        hashlib.md5(b"%b%d" % (prefix, number), usedforsecurity=False).digest()
        for number in numbers.tolist()
    )
    return np.frombuffer(digests, ">u8").reshape(-1, 2).T.astype(np.uint64, order="C")


@compiled_form_of(_digest_halves, inline=False)
def _digest_halves_in_lanes(salt: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    halves = np.empty((2, len(numbers)), np.uint64)
    blocks = np.zeros((_BLOCK_WORDS, _LANES), np.uint32)
    state = np.empty((4, _LANES), np.uint32)
    message = np.zeros(_BLOCK_BYTES, np.uint8)
    words = message.view(np.uint32)
    for offset, byte in enumerate(salt):
        message[offset] = byte

    for start in range(0, len(numbers), _LANES):
        lanes = min(_LANES, len(numbers) - start)
        for lane in range(lanes):
            number = numbers[start + lane]
            follows_the_last = lane > 0 and number == numbers[start + lane - 1] + 1
            if follows_the_last and number % 10 != 0:  # Only the last digit differs.
                message[words[_LENGTH_WORD] // 8 - 1] += 1
            else:
                _write_number(message, len(salt), number)
            for word in range(_BLOCK_WORDS):
                blocks[word, lane] = words[word]
        _compress(blocks, state)
        for half in range(2):
            for lane in range(lanes):
                upper = _swap_bytes(state[2 * half, lane] + _INITIAL_STATE[2 * half])
                lower = _swap_bytes(state[2 * half + 1, lane] + _INITIAL_STATE[2 * half + 1])
                halves[half, start + lane] = (upper << np.uint64(32)) | lower
    return halves


@subroutine
def _write_number(message: np.ndarray, start: int, number: int) -> None:
    """Ends a message with a number's digits, MD5's end mark, and the length in bits."""
    message[start:] = 0
    stop = start + 1
    rest = number // 10
    while rest:
        stop += 1
        rest //= 10
    for offset in range(stop - 1, start - 1, -1):
        message[offset] = ord("0") + number % 10
        number //= 10
    bits = stop * 8
    message[stop] = _END_MARK
    message[_LENGTH_OFFSET] = bits & 0xFF
    message[_LENGTH_OFFSET + 1] = bits >> 8


@subroutine
def _compress(blocks: np.ndarray, state: np.ndarray) -> None:
    """Runs the 64 steps on each lane's block. The words `a` to `d` are named as in the RFC."""
    for row in range(4):
        for lane in range(_LANES):
            state[row, lane] = _INITIAL_STATE[row]
    for step in range(_STEPS):
        a = state[-step % 4]
        b = state[(1 - step) % 4]
        c = state[(2 - step) % 4]
        d = state[(3 - step) % 4]
        words = blocks[_WORD_ORDER[step]]
        sine = _SINES[step]
        left_shift = _SHIFTS[step // 16, step % 4]
        right_shift = np.uint32(32 - left_shift)
        for lane in range(_LANES):
            if step < 16:
                mixed = (b[lane] & c[lane]) | (~b[lane] & d[lane])
            elif step < 32:
                mixed = (d[lane] & b[lane]) | (~d[lane] & c[lane])
            elif step < 48:
                mixed = b[lane] ^ c[lane] ^ d[lane]
            else:
                mixed = c[lane] ^ (b[lane] | ~d[lane])
            total = np.uint32(a[lane] + mixed + sine + words[lane])
            a[lane] = b[lane] + (np.uint32(total << left_shift) | np.uint32(total >> right_shift))


@subroutine
def _swap_bytes(word: int) -> np.uint64:
    """Returns the four low bytes of a word in the opposite order."""
    bits = np.int64(word)
    upper = ((bits & 0xFF) << 24) | ((bits & 0xFF00) << 8)
    lower = ((bits >> 8) & 0xFF00) | ((bits >> 24) & 0xFF)
    return np.uint64(upper | lower)
