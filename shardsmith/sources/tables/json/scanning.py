"""Scans JSON text without parsing it, for where its rows lie and how deep they are nested."""

import numpy as np

from shardsmith.core.intrinsics import find_byte
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.sources.tables.json.json_array import SEPARATOR
from shardsmith.sources.text_files import CR, LF, MAX_DEPTH

_OPEN, _CLOSE, _SPACE = b"{} "
_SEPARATOR = ord(SEPARATOR)
_CURLY_BIT = np.uint8(0x20)  # With this bit set, square brackets become curly ones.
_DEPTH_BLOCK_BYTES = 128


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
        if data[position] <= _SPACE:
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
        while data[stop - 1] <= _SPACE:
            stop -= 1
        stops.append(stop)
    return np.array(starts, np.int64), np.array(stops, np.int64), np.array(lines, np.int64)


@subroutine
def _ends_line(data: np.ndarray, position: int) -> bool:
    """Tells whether a byte is the last of a line end."""
    if data[position] == CR:
        return position + 1 == len(data) or data[position + 1] != LF
    return data[position] == LF


@kernel(steps=lambda data: len(data) // 12)
def may_be_deep(data: np.ndarray) -> bool:
    """Tells whether brackets nest deeper than `MAX_DEPTH`.

    Brackets within strings count too, so a yes is only a reason to parse with care.
    """
    whole_blocks = len(data) // _DEPTH_BLOCK_BYTES
    curly = np.empty(_DEPTH_BLOCK_BYTES, np.uint8)
    matches = np.empty(_DEPTH_BLOCK_BYTES, np.bool_)
    depth = 0
    for start in range(0, whole_blocks * _DEPTH_BLOCK_BYTES, _DEPTH_BLOCK_BYTES):
        block = data[start : start + _DEPTH_BLOCK_BYTES]
        # Counting a block's brackets is far quicker than following them, and is usually enough.
        np.bitwise_or(block, _CURLY_BIT, curly)
        opened = np.equal(curly, np.uint8(_OPEN), matches).sum()
        closed = np.equal(curly, np.uint8(_CLOSE), matches).sum()
        if depth + opened > MAX_DEPTH and _passes_max_depth(block, depth):
            return True
        depth = max(0, depth + int(opened) - int(closed))
    return _passes_max_depth(data[whole_blocks * _DEPTH_BLOCK_BYTES :], depth)


@subroutine
def _passes_max_depth(block: np.ndarray, depth: int) -> bool:
    """Follows the brackets of a block one by one, from the depth at its start."""
    for byte in block:
        if byte | _CURLY_BIT == _OPEN:
            depth += 1
            if depth > MAX_DEPTH:
                return True
        elif byte | _CURLY_BIT == _CLOSE:
            depth -= 1
    return False
