"""Rewrites one big JSON array as a run of objects that can be cut into pieces."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from shardsmith.core.kernels import kernel
from shardsmith.errors import DataError, Problem
from shardsmith.sources.text_files import Span, count_lines, write_copy
from shardsmith.storage.paths import Location

# Parsers skip it as white space, and unlike a line break it leaves line numbers as they were.
SEPARATOR = b"\t"
_TAB, _SPACE, _QUOTE, _BACKSLASH, _COMMA, _LIST, _END_LIST, _OBJECT, _END_OBJECT = b'\t "\\,[]{}'
_BLOCK_BYTES = 4 << 20


def is_array(span: Span) -> bool:
    return span.read(1 << 12).tobytes().lstrip().startswith(b"[")


def unwrap(span: Span, copy: Location) -> Span:
    """A copy without the outer brackets, and with `SEPARATOR` between rows and nowhere else."""
    unwrapped = write_copy(span.file, copy, _unwrapped_blocks(span))
    return dataclasses.replace(unwrapped, first_line=span.first_line)


def _unwrapped_blocks(span: Span) -> Iterator[bytes]:
    depth, in_string, escaped, closed = 0, False, False, False
    while len(span):
        original = span.read(_BLOCK_BYTES)
        block = original.copy()
        size, depth, in_string, escaped, closed = _unwrap(block, depth, in_string, escaped, closed)
        span = span.after(size, count_lines(original[:size]))
        if size < len(block):
            reason = "more follows the array. Write one array of objects, or one object a line."
            raise DataError(Problem(span.file, reason, line=span.first_line))
        yield block.tobytes()
    if not closed:
        reason = "the array never closes. Is the file cut short, or a quote left open?"
        raise DataError(Problem(span.file, reason, line=span.first_line))


@kernel(steps=lambda *_: 1 << 60)
def _unwrap(
    block: np.ndarray, depth: int, in_string: bool, escaped: bool, closed: bool
) -> tuple[int, int, bool, bool, bool]:
    for at, byte in enumerate(block):
        if in_string:
            if byte == _TAB:
                block[at] = 1  # As invalid here as the tab was, and not a separator.
            in_string = escaped or byte != _QUOTE
            escaped = byte == _BACKSLASH and not escaped
        elif byte == _TAB:
            block[at] = _SPACE
        elif closed and byte > _SPACE:
            return at, depth, in_string, escaped, closed
        elif byte == _QUOTE:
            in_string = True
        elif byte in (_LIST, _OBJECT):
            depth += 1
            if depth == 1:
                block[at] = _SPACE
        elif byte in (_END_LIST, _END_OBJECT):
            depth -= 1
            if depth == 0:
                block[at], closed = _SPACE, True
        elif byte == _COMMA and depth == 1:
            block[at] = _TAB
    return len(block), depth, in_string, escaped, closed
