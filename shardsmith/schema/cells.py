"""What the text of a cell spells: a number, a truth value, a gap, or only text."""

import enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.arrays import string_buffers
from shardsmith.core.kernels import kernel, subroutine


class Cell(enum.IntEnum):
    BLANK = 0
    GAP = 1  # NA and its kin: missing among numbers, text among text.
    BOOL = 2
    INTEGER = 3
    UNSIGNED = 4  # From 2**63 up to 2**64.
    DECIMAL = 5
    CODE = 6  # Digits that a number would not give back: 007, +4930123456, or past 64 bits.
    TEXT = 7


_WORDS = {
    Cell.GAP: [
        *("na", "n/a", "nan", "-nan", "null", "none", "<na>", "n.a.", "\\n", "-", "--", "?"),
        *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
        *("#error!", "#spill!", "#calc!"),
    ],
    Cell.BOOL: ["true", "false"],
    Cell.DECIMAL: ["inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"],
}
_WORD_KINDS = np.array([kind for kind, words in _WORDS.items() for _ in words], np.uint8)
_WORD_LENGTHS = np.array([len(word) for words in _WORDS.values() for word in words])
_LONGEST_WORD = int(_WORD_LENGTHS.max())
_WORD_BYTES = np.array(
    [list(word.encode().ljust(_LONGEST_WORD)) for words in _WORDS.values() for word in words],
    np.uint8,
)
_INT64_MAX, _INT64_MIN, _UINT64_MAX = (
    np.frombuffer(str(limit).encode(), np.uint8) for limit in (2**63 - 1, 2**63, 2**64 - 1)
)
_SPACE, _TAB, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _A, _Z, _E, _UPPER_E = b" \t+-.09AZeE"


def classify(cells: pa.Array) -> np.ndarray:
    """The `Cell` kind of each text. A null is blank."""
    return _classify(*string_buffers(cells.fill_null("") if cells.null_count else cells))


def among(kinds: np.ndarray, *wanted: Cell) -> np.ndarray:
    return np.isin(np.arange(len(Cell)), wanted)[kinds]


def parse(cells: pa.Array, where: np.ndarray, type_: pa.DataType) -> pa.Array:
    """The values of the cells that `where` marks, which must spell that type; null elsewhere."""
    if not where.all():
        cells = pc.if_else(where, cells, pa.scalar(None, cells.type))
    try:
        return cells.cast(type_)
    except pa.ArrowInvalid:
        tidy = pc.replace_substring_regex(pc.ascii_trim(cells, " \t"), r"^\+|^-(0+)$", r"\1")
        return tidy.cast(type_)


@kernel(steps=lambda *_: 1 << 60)
def _classify(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    kinds = np.empty(len(offsets) - 1, np.uint8)
    for index in range(len(kinds)):
        start, stop = offsets[index], offsets[index + 1]
        while start < stop and (data[start] == _SPACE or data[start] == _TAB):
            start += 1
        while start < stop and (data[stop - 1] == _SPACE or data[stop - 1] == _TAB):
            stop -= 1
        kind = Cell.BLANK.value
        if start < stop:
            kind = _number_kind(data, start, stop)
            if kind == Cell.TEXT.value and stop - start <= _LONGEST_WORD:
                kind = _word_kind(data, start, stop)
        kinds[index] = kind
    return kinds


@subroutine
def _number_kind(data: np.ndarray, start: int, stop: int) -> int:
    sign = data[start]
    first = at = start + (sign in (_PLUS, _MINUS))
    while at < stop and _ZERO <= data[at] <= _NINE:
        at += 1
    digits = at - first
    is_padded = digits > 1 and data[first] == _ZERO
    if at == stop and digits:
        if is_padded or (sign == _PLUS and digits > 6):
            return Cell.CODE.value
        if digits < 19 or _at_most(data[first:stop], _INT64_MIN if sign == _MINUS else _INT64_MAX):
            return Cell.INTEGER.value
        is_unsigned = sign != _MINUS and _at_most(data[first:stop], _UINT64_MAX)
        return Cell.UNSIGNED.value if is_unsigned else Cell.CODE.value
    if at < stop and data[at] == _POINT:
        at += 1
        while at < stop and _ZERO <= data[at] <= _NINE:
            at, digits = at + 1, digits + 1
    exponent = 0
    if at + 1 < stop and (data[at] == _E or data[at] == _UPPER_E):
        at += 1 + (at + 2 < stop and (data[at + 1] == _PLUS or data[at + 1] == _MINUS))
        while at < stop and _ZERO <= data[at] <= _NINE and exponent < 1000:
            at, exponent = at + 1, exponent * 10 + data[at] - _ZERO
    if at < stop or not digits or exponent > 324:
        return Cell.TEXT.value
    return Cell.CODE.value if is_padded else Cell.DECIMAL.value


@subroutine
def _at_most(digits: np.ndarray, limit: np.ndarray) -> bool:
    if len(digits) != len(limit):
        return len(digits) < len(limit)
    for at in range(len(limit)):
        if digits[at] != limit[at]:
            return digits[at] < limit[at]
    return True


@subroutine
def _word_kind(data: np.ndarray, start: int, stop: int) -> int:
    for word in range(len(_WORD_KINDS)):
        if _WORD_LENGTHS[word] == stop - start:
            for at in range(stop - start):
                byte = data[start + at]
                if byte + 32 * (_A <= byte <= _Z) != _WORD_BYTES[word, at]:
                    break
            else:
                return _WORD_KINDS[word]
    return Cell.TEXT.value
