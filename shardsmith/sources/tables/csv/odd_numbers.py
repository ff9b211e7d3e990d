"""Searches delimited text for spelled numbers and dates, far more quickly than a parser could."""

import numpy as np

from shardsmith.core.intrinsics import find_byte
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.sources.tables.csv.quotes import QUOTE
from shardsmith.sources.text_files import CR, LF

_ZERO, _NINE, _POINT, _PLUS, _MINUS, _LOWER_E, _UPPER_E = b"09.+-eE"


@kernel(steps=lambda data, *_: len(data) // 2)
def has_odd_number(
    data: np.ndarray, quotes: np.ndarray, delimiter: int, is_searched: np.ndarray
) -> bool:
    """Tells whether a cell in some columns has a digit, and yet may be no plain number.

    Args:
        data: The bytes of some whole rows.
        quotes: The positions of their enclosing quotes.
        delimiter: The byte that separates their cells.
        is_searched: For each column, whether to search it.
    """
    position = column = next_quote = 0
    next_delimiter = next_lf = next_cr = -1  # They are kept, so that no text is searched twice.
    while position < len(data):
        start = position
        if next_quote + 1 < len(quotes) and quotes[next_quote] == position:
            position = quotes[next_quote + 1]
            next_quote += 2
        if next_delimiter < position:
            next_delimiter = find_byte(data, position, delimiter)
        if next_lf < position:
            next_lf = find_byte(data, position, LF)
        if next_cr < position:
            next_cr = find_byte(data, position, CR)
        stop = min(next_delimiter, next_lf, next_cr)
        if column < len(is_searched) and is_searched[column] and _is_odd(data[start:stop]):
            return True
        column = column + 1 if stop == next_delimiter else 0
        position = stop + 1
    return False


@subroutine
def _is_odd(cell: np.ndarray) -> bool:
    """Tells whether a cell has a digit, and also something that no plain number has."""
    has_digit = has_point = has_other = follows_digit = False
    for byte in cell:
        if _ZERO <= byte <= _NINE:
            has_digit = follows_digit = True
            continue
        if byte == _POINT:
            has_other |= has_point
            has_point = True
        elif byte in (_PLUS, _MINUS):
            has_other |= follows_digit
        elif byte != _LOWER_E and byte != _UPPER_E and byte != QUOTE:
            has_other = True
        follows_digit = False
    return has_digit and has_other
