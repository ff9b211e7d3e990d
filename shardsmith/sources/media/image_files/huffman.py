"""Passes over the Huffman codes of a baseline JPEG, counting coefficients and computing none.

A table is a row of steps, one for each value of the next few bits. A step holds, from its lowest
byte up, how many bits to pass over, how many coefficients they stand for, and its code's length.
"""

import numpy as np

from shardsmith.core.intrinsics import load_big_endian_word
from shardsmith.core.kernels import subroutine

OVERRUN_BYTES = 2048  # How far past its data `holds_units` may read: more than one MCU can take.
TABLES_OF_A_KIND = 4

# The first row of each kind of table. A chained step is several AC steps in one.
_DC_ROWS = 0
_AC_ROWS = TABLES_OF_A_KIND
_CHAINED_ROWS = 2 * TABLES_OF_A_KIND

_MAX_CODE_BITS = 16
_SHORT_BITS = 11  # Codes up to this length are found with one look-up.
_MAX_SYMBOLS = 256
_MAX_DC_SYMBOL = 11
_HEAD_BYTES = 1 + _MAX_CODE_BITS  # A definition's kind and id, and its count of each code length.

# The columns of a row. After the steps come the longer codes, each as its last 16-bit value above
# its step. Then comes the definition that the row was made from, since most files have the same as
# the one before.
_LONG_CODES = 1 << _SHORT_BITS
_DEFINITION = _LONG_CODES + _MAX_SYMBOLS + 1

# Numbers of coefficients.
_FULL_BLOCK = 64
_MAX_CHAINED = 16  # Chains are not used where a block could end within one.
_NO_CODE = 65  # This takes any block past its end, but never as far as `_END_OF_BLOCK`.
_END_OF_BLOCK = 192


def new_tables() -> np.ndarray:
    """Returns the rows for every table that a file can define, all empty."""
    return np.zeros((3 * TABLES_OF_A_KIND, _DEFINITION + _HEAD_BYTES + _MAX_SYMBOLS), np.int32)


@subroutine
def define(body: np.ndarray, tables: np.ndarray) -> int:
    """Reads a DHT segment. Returns a bit for each row that it defines, or -1 if it is bad."""
    start = defined = 0
    while start < len(body):
        symbol_count = 0
        for count in body[start + 1 : start + _HEAD_BYTES]:
            symbol_count += count
        stop = start + _HEAD_BYTES + symbol_count
        kind = body[start] >> 4  # 0 for DC, and 1 for AC.
        table_id = body[start] & 15
        if kind > 1 or table_id >= TABLES_OF_A_KIND:
            return -1
        if not 0 < symbol_count <= _MAX_SYMBOLS or stop > len(body):
            return -1

        row = (_AC_ROWS if kind else _DC_ROWS) + table_id
        if _store_definition(tables[row], body[start:stop]):
            if not _fill(tables[row], body[start:stop]):
                tables[row, _DEFINITION] = -1  # No later file may reuse the half-filled row.
                return -1
            if kind:
                _chain(tables[row], tables[_CHAINED_ROWS + table_id])
        defined |= 1 << row
        start = stop
    return defined


@subroutine
def is_defined(selector: int, defined: int) -> bool:
    """Tells whether the DC and AC tables that a selector names are among the bits of `define`."""
    dc_id = selector >> 4
    ac_id = selector & 15
    if max(dc_id, ac_id) >= TABLES_OF_A_KIND:
        return False
    needed = (1 << (_DC_ROWS + dc_id)) | (1 << (_AC_ROWS + ac_id))
    return defined & needed == needed


@subroutine
def _store_definition(table: np.ndarray, definition: np.ndarray) -> bool:
    """Keeps a definition in its row, and tells whether the row had another."""
    is_new = False
    for index in range(len(definition)):
        is_new |= table[_DEFINITION + index] != definition[index]
        table[_DEFINITION + index] = definition[index]
    return is_new


@subroutine
def _fill(table: np.ndarray, definition: np.ndarray) -> bool:
    """Fills a row with the steps of a definition, and tells whether that definition is valid."""
    is_ac = definition[0] >> 4
    for prefix in range(_LONG_CODES):
        table[prefix] = 0
    first_symbol = _HEAD_BYTES
    long_column = _LONG_CODES
    code = 0  # With zeros after it, to make 16 bits.
    unseen_bits = _MAX_CODE_BITS - _SHORT_BITS
    for length in range(1, _MAX_CODE_BITS + 1):
        for symbol in definition[first_symbol : first_symbol + definition[length]]:
            next_code = code + (1 << (_MAX_CODE_BITS - length))
            if next_code >= 1 << _MAX_CODE_BITS or (not is_ac and symbol > _MAX_DC_SYMBOL):
                return False
            zeros = symbol >> 4
            value_bits = symbol & 15
            ends_block = is_ac and value_bits == 0 and zeros < 15
            step = _new_step(length + value_bits, _END_OF_BLOCK if ends_block else zeros + 1)
            if length > _SHORT_BITS:
                table[long_column] = (next_code - 1) << 16 | step
                long_column += 1
            else:
                for prefix in range(code >> unseen_bits, next_code >> unseen_bits):
                    table[prefix] = length << 16 | step
            code = next_code
        first_symbol += definition[length]
    table[long_column] = 0xFFFF << 16 | _new_step(0, _NO_CODE)
    return True


@subroutine
def _chain(single: np.ndarray, chained: np.ndarray) -> None:
    """Copies a row of AC steps, and adds to each the steps that its prefix also shows."""
    for column in range(_LONG_CODES, _DEFINITION):
        chained[column] = single[column]
    for prefix in range(_LONG_CODES):
        step = int(np.int64(single[prefix]))
        while step and _coefficients(step) < _MAX_CHAINED:
            following = single[(prefix << _bits(step)) & (_LONG_CODES - 1)]
            if not following or _bits(step) + _high_half(following) > _SHORT_BITS:
                break
            step += following & 0xFFFF
        chained[prefix] = step


@subroutine
def holds_units(
    data: np.ndarray, size: int, count: int, selectors: np.ndarray, tables: np.ndarray
) -> bool:
    """Tells whether `count` MCUs end in the last of `size` bytes.

    Args:
        selectors: For each block of an MCU, the id of its DC table above that of its AC table.
    """
    window = load_big_endian_word(data, 0)  # The next bits, from the highest down.
    held_bits = 56
    loaded_bytes = 7
    for _ in range(count):
        for selector in selectors:
            coefficients = 0
            for row, limit in (
                (np.uint64(_DC_ROWS + (selector >> 4)), 1),
                (np.uint64(_CHAINED_ROWS + (selector & 15)), _FULL_BLOCK - _MAX_CHAINED),
                (np.uint64(_AC_ROWS + (selector & 15)), _FULL_BLOCK),
            ):
                while coefficients < limit:
                    step = tables[row, window >> np.uint64(64 - _SHORT_BITS)]
                    if not step:  # The code is a long one.
                        code = np.int64(window >> np.uint64(64 - _MAX_CODE_BITS))
                        column = _LONG_CODES
                        while _high_half(tables[row, column]) < code:
                            column += 1
                        step = tables[row, column]
                    # The window is topped up to 56 bits or more, by whole bytes, while the step
                    # is looked up, so that neither waits for the other.
                    window |= load_big_endian_word(data, loaded_bytes) >> np.uint64(held_bits)
                    window <<= np.uint64(_bits(step))
                    loaded_bytes += (63 - held_bits) >> 3
                    held_bits = (held_bits | 56) - _bits(step)
                    coefficients += _coefficients(step)
            if _FULL_BLOCK < coefficients < _END_OF_BLOCK:
                return False
        if 8 * loaded_bytes - held_bits > 8 * size:
            return False
    return 8 * loaded_bytes - held_bits > 8 * (size - 1)


@subroutine
def _new_step(bits: int, coefficients: int) -> int:
    return coefficients << 8 | bits


@subroutine
def _bits(step: int) -> int:
    return step & 63  # A processor's shift applies this mask for nothing.


@subroutine
def _coefficients(step: int) -> int:
    return (step >> 8) & 255


@subroutine
def _high_half(step: int) -> int:
    """Returns the length of a short code, or the last 16-bit value of a long one."""
    return (step >> 16) & 0xFFFF
