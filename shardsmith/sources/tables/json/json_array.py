"""Rewrites one big JSON array as a run of objects that can be cut into pieces."""

import dataclasses
import enum
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shardsmith.core.kernels import kernel
from shardsmith.errors import DataError, Problem
from shardsmith.sources.text_files import Span, count_lines, write_copy
from shardsmith.storage.paths import Location

# Parsers skip a tab as white space, and unlike a line break it leaves line numbers as they were.
SEPARATOR = b"\t"
MARK = b"\x1f"  # It stands where a row is cut. JSON may not hold it.

_TAB, _SPACE, _QUOTE, _BACKSLASH, _COMMA = b'\t "\\,'
_MARK = ord(MARK)
_OPEN_LIST, _CLOSE_LIST, _OPEN_OBJECT, _CLOSE_OBJECT = b"[]{}"
_CONTROL_BYTE = 1  # In a string it is as invalid as a tab, and it is no separator.
_BLOCK_BYTES = 4 << 20


class Cut(enum.Enum):
    """Lists the bytes that `MARK` may replace, each with its depth."""

    NOTHING = (0, -1)
    MEMBERS = (ord(":"), 1)  # Between the keys and the values of an object.
    CELLS = (ord(","), 2)  # Between the values of rows that are lists.


class _State(NamedTuple):
    """Carries what is open at the end of one block of the array into the next."""

    depth: int
    in_string: bool
    is_escaped: bool
    is_closed: bool


def unwrap(span: Span, copy: Location) -> Span:
    """Writes a copy with no outer brackets, and with `SEPARATOR` between rows and nowhere else."""
    unwrapped = write_copy(span.file, copy, unwrapped_blocks(span, Cut.NOTHING, _BLOCK_BYTES))
    return dataclasses.replace(unwrapped, first_line=span.first_line)


def unwrapped_blocks(span: Span, cut: Cut, block_bytes: int) -> Iterator[bytes]:
    """Yields the bytes of the copy, and checks that the text is one whole array or object."""
    state = _State(depth=0, in_string=False, is_escaped=False, is_closed=False)
    while len(span):
        original = span.read(block_bytes)
        block = original.copy()
        size, state = _unwrap_block(block, state, *cut.value)
        span = span.after(size, count_lines(original[:size]))
        if size < len(block):
            reason = "more follows the array. Write one array of objects, or one object a line."
            raise DataError(Problem(span.file, reason, line=span.first_line))
        yield block.tobytes()
    if not state.is_closed:
        reason = "the array never closes. Is the file cut short, or a quote left open?"
        raise DataError(Problem(span.file, reason, line=span.first_line))


@kernel(steps=lambda block, *_: len(block) // 2)
def _unwrap_block(
    block: np.ndarray, state: _State, cut_byte: int, cut_depth: int
) -> tuple[int, _State]:
    """Rewrites a block in place, and stops at any text that follows the array.

    Returns:
        How many bytes were rewritten, and the state after them.
    """
    depth, in_string, is_escaped, is_closed = state
    for position, byte in enumerate(block):
        if in_string:
            if byte < _SPACE and byte in (_TAB, _MARK):  # The first test is the quicker.
                block[position] = _CONTROL_BYTE
            in_string = is_escaped or byte != _QUOTE
            is_escaped = byte == _BACKSLASH and not is_escaped
        elif byte == _TAB:
            block[position] = _SPACE
        elif is_closed and byte > _SPACE:
            return position, _State(depth, in_string, is_escaped, is_closed)
        elif byte == _QUOTE:
            in_string = True
        elif byte in (_OPEN_LIST, _OPEN_OBJECT):
            depth += 1
            if depth == 1:
                block[position] = _SPACE
        elif byte in (_CLOSE_LIST, _CLOSE_OBJECT):
            depth -= 1
            if depth == 0:
                block[position] = _SPACE
                is_closed = True
        elif byte == _COMMA and depth == 1:
            block[position] = _TAB
        elif byte == cut_byte and depth == cut_depth:
            block[position] = _MARK
    return len(block), _State(depth, in_string, is_escaped, is_closed)
