"""Passes over the Huffman codes of a baseline JPEG, counting coefficients and computing none.

A table is a row of steps, one for each value of the next few bits. A step holds, from its lowest
byte up, how many bits to pass over, how many coefficients they stand for, and its code's length.
"""

import numpy as np

from shardsmith.core.intrinsics import load_big_endian_word
from shardsmith.core.kernels import subroutine

OVERRUN_BYTES = 2048  # How far past its data `holds_units` may read: more than one MCU can take.

_DC, _AC, _CHAINED = 0, 4, 8  # Four rows each. A chained step is several AC steps in one.
_MOST_CHAINED = 16  # Coefficients. Chains are not used where a block could end within one.
_SHORT_BITS = 11
# After the steps come the longer codes, each as its last 16-bit value above its step. Then comes
# the definition that the row was made from, since most files have the same as the one before.
_LONG = 1 << _SHORT_BITS
_DEFINITION = _LONG + 256 + 1
_NO_CODE, _END_OF_BLOCK = 65, 192  # As coefficients. A full block ends at exactly 64.


def new_tables() -> np.ndarray:
    return np.zeros((12, _DEFINITION + 17 + 256), np.int32)


@subroutine
def define(body: np.ndarray, tables: np.ndarray) -> int:
    """Takes a DHT segment. Returns a bit for each row that it defines, or -1."""
    at = defined = 0
    while at < len(body):
        stop = at + 17
        for count in body[at + 1 : stop]:
            stop += count
        if body[at] & 0xEC or not 17 < stop - at <= 17 + 256 or stop > len(body):
            return -1
        row, is_new = (_AC if body[at] >> 4 else _DC) + (body[at] & 3), False
        for index in range(stop - at):
            is_new |= tables[row, _DEFINITION + index] != body[at + index]
            tables[row, _DEFINITION + index] = body[at + index]
        if is_new and not _fill(tables[row], body[at:stop]):
            tables[row, _DEFINITION] = -1
            return -1
        if is_new and row >= _AC:
            _chain(tables[row], tables[row - _AC + _CHAINED])
        at, defined = stop, defined | 1 << row
    return defined


@subroutine
def _fill(table: np.ndarray, definition: np.ndarray) -> bool:
    is_ac, at, code, long = definition[0] >> 4, 17, 0, _LONG
    for prefix in range(_LONG):
        table[prefix] = 0
    for length in range(1, 17):
        for symbol in definition[at : at + definition[length]]:
            zeros, size, following = symbol >> 4, symbol & 15, code + (1 << 16 - length)
            if following >= 1 << 16 or (not is_ac and symbol > 11):
                return False
            ends_block = is_ac and size == 0 and zeros < 15
            step = length + size + 256 * (_END_OF_BLOCK if ends_block else zeros + 1)
            if length > _SHORT_BITS:
                table[long], long = (following - 1) << 16 | step, long + 1
            else:
                for prefix in range(code >> 16 - _SHORT_BITS, following >> 16 - _SHORT_BITS):
                    table[prefix] = length << 16 | step
            code = following
        at += definition[length]
    table[long] = 0xFFFF << 16 | 256 * _NO_CODE
    return True


@subroutine
def _chain(single: np.ndarray, chained: np.ndarray) -> None:
    for at in range(_DEFINITION):
        step = single[at] + 0
        while at < _LONG and 0 < step & 0xFFFF < 256 * _MOST_CHAINED:
            following = single[at << (step & 63) & _LONG - 1]
            if not following or (step & 63) + (following >> 16) > _SHORT_BITS:
                break
            step += following & 0xFFFF
        chained[at] = step


@subroutine
def holds_units(
    data: np.ndarray, size: int, count: int, selectors: np.ndarray, tables: np.ndarray
) -> bool:
    """Whether `count` MCUs end in the last of `size` bytes. A selector names a block's tables."""
    window, held, loaded = load_big_endian_word(data, 0), 56, 7  # Bits held, and bytes loaded.
    for _ in range(count):
        for selector in selectors:
            coefficients = 0
            for row, limit in (
                (np.uint64(_DC + (selector >> 4)), 1),
                (np.uint64(_CHAINED + (selector & 15)), 64 - _MOST_CHAINED),
                (np.uint64(_AC + (selector & 15)), 64),
            ):
                while coefficients < limit:
                    step = tables[row, window >> np.uint64(64 - _SHORT_BITS)]
                    if not step:
                        at = _LONG
                        while tables[row, at] >> 16 & 0xFFFF < np.int64(window >> np.uint64(48)):
                            at += 1
                        step = tables[row, at]
                    # Topped up while the step is looked up, so that neither waits for the other.
                    window |= load_big_endian_word(data, loaded) >> np.uint64(held)
                    window <<= np.uint64(step & 63)
                    held, loaded = (held | 56) - (step & 63), loaded + (63 - held >> 3)
                    coefficients += step >> 8 & 255
            if 64 < coefficients < _END_OF_BLOCK:
                return False
        if 8 * loaded - held > 8 * size:
            return False
    return 8 * loaded - held > 8 * (size - 1)
