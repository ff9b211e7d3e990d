"""Scans JSON text without parsing it, for where its rows lie and whether they pass a limit."""

from typing import NamedTuple

import numpy as np

from shardsmith.core.intrinsics import find_byte
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.sources.tables.json.json_array import SEPARATOR
from shardsmith.sources.text_files import CR, LF

_OPEN, _CLOSE, _SPACE, _QUOTE, _BACKSLASH, _COLON = b'{} "\\:'
_SEPARATOR = ord(SEPARATOR)
_CURLY_BIT = np.uint8(0x20)  # With this bit set, square brackets become curly ones.
_KEY_HASHES = 1 << 17  # Several times the limit on keys, so that few of them share a hash.


@kernel(steps=lambda data, _: len(data) // 16)
def find_rows(data: np.ndarray, from_array: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Finds the text of each row, without the white space around it.

    Args:
        data: The bytes of some whole rows.
        from_array: Whether `SEPARATOR` ends the rows. If not, each is a line.

    Returns:
        Where each row starts, where it stops, and how many line ends come before it.
    """
    starts = []
    stops = []
    lines = []
    position = line = 0
    next_lf = next_cr = -1  # They are kept, so that no text is searched twice.
    while position < len(data):
        if _is_blank(data[position]):
            if _ends_line(data, position):
                line += 1
            position += 1
            continue
        starts.append(position)
        lines.append(line)
        if next_lf < position:
            next_lf = find_byte(data, position, LF)
        if from_array:
            position = find_byte(data, position, _SEPARATOR)
            while next_lf < position:
                line += 1
                next_lf = find_byte(data, next_lf + 1, LF)
        else:
            if next_cr < position:
                next_cr = find_byte(data, position, CR)
            position = min(next_lf, next_cr)
        stop = position
        while _is_blank(data[stop - 1]):
            stop -= 1
        stops.append(stop)
    return np.array(starts, np.int64), np.array(stops, np.int64), np.array(lines, np.int64)


@subroutine
def _is_blank(byte: int) -> bool:
    """Tells whether a byte may stand between rows. Zeros may not: a crash leaves them for rows."""
    return 0 < byte <= _SPACE


@subroutine
def _ends_line(data: np.ndarray, position: int) -> bool:
    """Tells whether a byte is the last of a line end."""
    if data[position] == CR:
        return position + 1 == len(data) or data[position + 1] != LF
    return data[position] == LF


class Shape(NamedTuple):
    """Describes some rows. No number means much past a syntax error.

    Attributes:
        depth: How deep they are nested.
        rows: How many they are.
        keys: How many different keys they have, or a little fewer.
        values: How often a key occurs.
    """

    depth: int
    rows: int
    keys: int
    values: int


@kernel(steps=lambda data: len(data) // 4)
def measure_shape(data: np.ndarray) -> Shape:
    """Returns the shape of some rows."""
    has_hash = np.zeros(_KEY_HASHES, np.bool_)
    position = depth = max_depth = row_count = key_count = value_count = 0
    string_start = string_stop = 0
    while position < len(data):
        byte = data[position]
        if byte == _QUOTE:
            string_start = position + 1
            string_stop = position = _find_closing_quote(data, string_start)
        elif byte == _COLON:
            value_count += 1
            key_hash = 0
            for index in range(string_start, string_stop):
                key_hash = (key_hash * 131 + int(data[index])) & (_KEY_HASHES - 1)
            string_start = string_stop
            if not has_hash[key_hash]:
                has_hash[key_hash] = True
                key_count += 1
        elif byte | _CURLY_BIT == _OPEN:
            depth += 1
            max_depth = max(max_depth, depth)
        elif byte | _CURLY_BIT == _CLOSE:
            depth -= 1
            if depth == 0:
                row_count += 1
        position += 1
    return Shape(max_depth, row_count, key_count, value_count)


@subroutine
def _find_closing_quote(data: np.ndarray, start: int) -> int:
    """Returns where the string whose text begins at `start` ends, or else where the data does."""
    position = find_byte(data, start, _QUOTE)
    while position < len(data):
        backslashes = 0
        while data[position - backslashes - 1] == _BACKSLASH:
            backslashes += 1
        if backslashes % 2 == 0:
            break
        position = find_byte(data, position + 1, _QUOTE)
    return position
