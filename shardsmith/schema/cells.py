"""Tells what the text of a cell spells: a number, a truth value, a gap, or only text."""

import enum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.arrays import string_buffers
from shardsmith.core.kernels import kernel, subroutine


class Cell(enum.IntEnum):
    """The kinds of cell. Callers rely on their order: all above `GAP` hold a value."""

    BLANK = 0
    GAP = 1  # NA and its kin: missing among numbers, text among text.
    BOOL = 2
    INTEGER = 3
    UNSIGNED = 4  # From 2**63 up to 2**64.
    DECIMAL = 5
    CODE = 6  # Digits that a number would not give back: 007, +4930123456, or past 64 bits.
    TEXT = 7


_GAP_WORDS = ["na", "n/a", "nan", "-nan", "null", "none", "<na>", "n.a.", "\\n", "-", "--", "?"]
_SPREADSHEET_ERRORS = [
    "#n/a",
    "#div/0!",
    "#value!",
    "#ref!",
    "#name?",
    "#num!",
    "#null!",
    "#error!",
    "#spill!",
    "#calc!",
]
_INFINITIES = ["inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"]
_KIND_OF_WORD = {
    **dict.fromkeys(_GAP_WORDS + _SPREADSHEET_ERRORS, Cell.GAP),
    **dict.fromkeys(["true", "false"], Cell.BOOL),
    **dict.fromkeys(_INFINITIES, Cell.DECIMAL),
}

# The same words as arrays, which kernels can read.
_LONGEST_WORD = max(len(word) for word in _KIND_OF_WORD)
_WORD_KINDS = np.array(list(_KIND_OF_WORD.values()), np.uint8)
_WORD_LENGTHS = np.array([len(word) for word in _KIND_OF_WORD])
_WORD_BYTES = np.array(
    [list(word.encode().ljust(_LONGEST_WORD)) for word in _KIND_OF_WORD], np.uint8
)

# The limits of the integer types, as digits with no sign.
_INT64_MAX = np.frombuffer(b"%d" % (2**63 - 1), np.uint8)
_INT64_MIN = np.frombuffer(b"%d" % 2**63, np.uint8)
_UINT64_MAX = np.frombuffer(b"%d" % (2**64 - 1), np.uint8)
_SAFE_DIGITS = len(_INT64_MAX) - 1  # Any integer this long fits int64.
_MAX_DIGITS_AFTER_PLUS = 6  # With more, it is taken for a telephone number.
_MAX_EXPONENT = 324  # No float64 is written with a larger one.
_MAX_NUMBER_BYTES = 32  # Of an ordinary number, for estimating work.

_SPACE, _TAB = b" \t"
_PLUS, _MINUS, _POINT = b"+-."
_ZERO, _NINE = b"09"
_UPPER_A, _UPPER_Z = b"AZ"
_LOWER_E, _UPPER_E = b"eE"
_TO_LOWER_CASE = ord("a") - ord("A")


def classify(cells: pa.Array) -> np.ndarray:
    """Returns the `Cell` kind of each text. A null is blank."""
    if cells.null_count:
        cells = cells.fill_null("")
    return _classify(*string_buffers(cells))


def among(kinds: np.ndarray, *accepted: Cell) -> np.ndarray:
    """Returns a mask of the cells that are of one of the accepted kinds."""
    is_accepted = np.zeros(len(Cell), bool)
    is_accepted[list(accepted)] = True
    return is_accepted[kinds]


def parse(cells: pa.Array, where: np.ndarray, type_: pa.DataType) -> pa.Array:
    """Parses the cells that `where` marks, which must spell that type. The rest become null."""
    if not where.all():
        cells = pc.if_else(where, cells, pa.scalar(None, cells.type))
    try:
        return cells.cast(type_)
    except pa.ArrowInvalid:  # Arrow takes no outer spaces, no plus sign, and no unsigned -0.
        trimmed = pc.ascii_trim(cells, " \t")
        return pc.replace_substring_regex(trimmed, r"^\+|^-(0+)$", r"\1").cast(type_)


def plain_spellings(cells: pa.Array) -> pa.Array:
    """Gives each number one spelling, so that 17.0, +17 and 1.7e1 are 17. Other cells stay."""
    kinds = classify(cells)
    if (kinds == Cell.DECIMAL).any():  # A float would round a long whole number.
        cells = pc.replace_substring_regex(cells, r"^(-?[1-9]\d*)\.0*$", r"\1")
        kinds = classify(cells)
    is_decimal = kinds == Cell.DECIMAL
    if is_decimal.any():
        numbers = parse(cells, is_decimal, pa.float64())
        is_whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**63))
        whole = pc.if_else(is_whole, numbers, None).cast(pa.int64(), safe=False)
        cells = pc.coalesce(whole.cast(cells.type), numbers.cast(cells.type), cells)
    is_integer = kinds == Cell.INTEGER
    if is_integer.any():
        cells = pc.coalesce(parse(cells, is_integer, pa.int64()).cast(cells.type), cells)
    return cells


def _classify_steps(offsets: np.ndarray, _: np.ndarray) -> int:
    """Estimates the work on some cells. Long ones are text, which shows in their first bytes."""
    count = len(offsets) - 1
    bytes_read = min(int(offsets[-1] - offsets[0]), count * _MAX_NUMBER_BYTES)
    return 4 * count + bytes_read // 8


@kernel(steps=_classify_steps)
def _classify(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    """Returns the kind of each string, ignoring the spaces and tabs around it."""
    kinds = np.empty(len(offsets) - 1, np.uint8)
    for index in range(len(kinds)):
        start = offsets[index]
        stop = offsets[index + 1]
        while start < stop and _is_space(data[start]):
            start += 1
        while start < stop and _is_space(data[stop - 1]):
            stop -= 1
        kind = Cell.BLANK.value
        if start < stop:
            kind = _number_kind(data, start, stop)
            if kind == Cell.TEXT.value and stop - start <= _LONGEST_WORD:
                kind = _word_kind(data, start, stop)
        kinds[index] = kind
    return kinds


@subroutine
def _is_space(byte: int) -> bool:
    return byte == _SPACE or byte == _TAB  # Numba would loop over a tuple.


@subroutine
def _is_sign(byte: int) -> bool:
    return byte == _PLUS or byte == _MINUS  # Numba would loop over a tuple.


@subroutine
def _is_digit(byte: int) -> bool:
    return _ZERO <= byte <= _NINE


@subroutine
def _number_kind(data: np.ndarray, start: int, stop: int) -> int:
    """Returns the kind of number that some bytes spell, or `TEXT` if they spell none."""
    sign = data[start]
    first_digit = start + 1 if _is_sign(sign) else start
    position = first_digit
    while position < stop and _is_digit(data[position]):
        position += 1
    digit_count = position - first_digit
    has_leading_zero = digit_count > 1 and data[first_digit] == _ZERO
    if position == stop and digit_count > 0:
        if has_leading_zero or (sign == _PLUS and digit_count > _MAX_DIGITS_AFTER_PLUS):
            return Cell.CODE.value
        if digit_count <= _SAFE_DIGITS:
            return Cell.INTEGER.value
        return _long_integer_kind(data[first_digit:stop], sign == _MINUS)

    if position < stop and data[position] == _POINT:
        position += 1
        while position < stop and _is_digit(data[position]):
            position += 1
            digit_count += 1
    if digit_count == 0:
        return Cell.TEXT.value
    if position < stop and not _is_exponent(data, position, stop):
        return Cell.TEXT.value
    return Cell.CODE.value if has_leading_zero else Cell.DECIMAL.value


@subroutine
def _is_exponent(data: np.ndarray, start: int, stop: int) -> bool:
    """Tells whether some bytes are an exponent that a float could have, such as e-12."""
    if data[start] != _LOWER_E and data[start] != _UPPER_E:
        return False
    first_digit = start + 1
    if first_digit < stop and _is_sign(data[first_digit]):
        first_digit += 1
    exponent = np.int64(0)
    position = first_digit
    while position < stop and _is_digit(data[position]) and exponent <= _MAX_EXPONENT:
        exponent = exponent * 10 + np.int64(data[position]) - _ZERO
        position += 1
    return first_digit < stop and position == stop and bool(exponent <= _MAX_EXPONENT)


@subroutine
def _long_integer_kind(digits: np.ndarray, is_negative: bool) -> int:
    """Returns the kind of an integer that may be too large for 64 bits."""
    if _is_at_most(digits, _INT64_MIN if is_negative else _INT64_MAX):
        return Cell.INTEGER.value
    if not is_negative and _is_at_most(digits, _UINT64_MAX):
        return Cell.UNSIGNED.value
    return Cell.CODE.value


@subroutine
def _is_at_most(digits: np.ndarray, limit: np.ndarray) -> bool:
    """Compares two numbers by their digits, neither of which may start with a zero."""
    if len(digits) != len(limit):
        return len(digits) < len(limit)
    for place in range(len(limit)):
        if digits[place] != limit[place]:
            return digits[place] < limit[place]
    return True


@subroutine
def _word_kind(data: np.ndarray, start: int, stop: int) -> int:
    """Returns the kind of the word that some bytes spell in any letter case, or else `TEXT`."""
    length = stop - start
    for word in range(len(_WORD_KINDS)):
        if _WORD_LENGTHS[word] != length:
            continue
        matched = 0
        while matched < length and _lower_case(data[start + matched]) == _WORD_BYTES[word, matched]:
            matched += 1
        if matched == length:
            return _WORD_KINDS[word]
    return Cell.TEXT.value


@subroutine
def _lower_case(byte: int) -> int:
    return byte + _TO_LOWER_CASE if _UPPER_A <= byte <= _UPPER_Z else byte
