"""Kernels that write protocol buffers: one feature of many examples at a time.

Each feature is an entry of the map in `Example.features`:

    0a <size> 0a <size> key  12 <size>  <list tag> <size>  values

Numbers are packed behind one more `0a <size>`; each string has its own.
"""

import numpy as np

from shardsmith.arrays import inlined, kernel
from shardsmith.machine import copy_bytes, prefetch

BYTES_LIST, FLOAT_LIST, INT64_LIST = 0x0A, 0x12, 0x1A
_FIELD_1, _FIELD_2 = 0x0A, 0x12
_ROWS_AHEAD = 16


@kernel
def _varint_size(value: int) -> int:
    if value < 0:
        return 10
    size = 1
    while value >= 0x80:
        value >>= 7
        size += 1
    return size


@kernel
def _field_size(size: int) -> int:
    return 1 + _varint_size(size) + size


@inlined
def _put_varint(out: np.ndarray, at: int, value: int) -> int:
    bits = np.uint64(value)
    while bits >= np.uint64(0x80):
        out[at] = bits | np.uint64(0x80)
        bits >>= np.uint64(7)
        at += 1
    out[at] = bits
    return at + 1


@inlined
def _put_field(out: np.ndarray, at: int, tag: int, size: int) -> int:
    out[at] = tag
    return _put_varint(out, at + 1, size)


@inlined
def _cursor(out: np.ndarray, cursors: np.ndarray, row: int) -> int:
    """Where a row goes on. Shuffling scatters rows, so this sends for a later one's bytes too."""
    later = cursors[min(row + _ROWS_AHEAD, len(cursors) - 1)]
    prefetch(out, later)
    prefetch(out, later + 64)
    return cursors[row]


@kernel
def _list_size(tag: int, size: int) -> int:
    return _field_size(size) if size and tag != BYTES_LIST else size


@kernel
def integer_sizes(bounds: np.ndarray, values: np.ndarray) -> np.ndarray:
    sizes = np.zeros(len(bounds) - 1, np.int64)
    for row in range(len(sizes)):
        for index in range(bounds[row], bounds[row + 1]):
            sizes[row] += _varint_size(values[index])
    return sizes


@kernel
def string_sizes(bounds: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    sizes = np.zeros(len(bounds) - 1, np.int64)
    for row in range(len(sizes)):
        for index in range(bounds[row], bounds[row + 1]):
            sizes[row] += _field_size(offsets[index + 1] - offsets[index])
    return sizes


@kernel
def add_entry_sizes(totals: np.ndarray, key_size: int, tag: int, sizes: np.ndarray) -> None:
    for row, size in enumerate(sizes):
        feature = _field_size(_list_size(tag, size))
        totals[row] += _field_size(_field_size(key_size) + _field_size(feature))


@kernel
def example_sizes(totals: np.ndarray) -> np.ndarray:
    sizes = np.empty_like(totals)
    for row, total in enumerate(totals):
        sizes[row] = _field_size(total)
    return sizes


@kernel
def begin_examples(out: np.ndarray, cursors: np.ndarray, totals: np.ndarray) -> None:
    for row, total in enumerate(totals):
        cursors[row] = _put_field(out, _cursor(out, cursors, row), _FIELD_1, total)


@kernel
def begin_entries(
    out: np.ndarray, cursors: np.ndarray, key: np.ndarray, tag: int, sizes: np.ndarray
) -> None:
    for row, size in enumerate(sizes):
        list_size = _list_size(tag, size)
        feature = _field_size(list_size)
        at = _cursor(out, cursors, row)
        at = _put_field(out, at, _FIELD_1, _field_size(len(key)) + _field_size(feature))
        at = _put_field(out, at, _FIELD_1, len(key))
        for index in range(len(key)):
            out[at + index] = key[index]
        at = _put_field(out, at + len(key), _FIELD_2, feature)
        at = _put_field(out, at, tag, list_size)
        cursors[row] = at if list_size == size else _put_field(out, at, _FIELD_1, size)


@kernel
def put_integers(
    out: np.ndarray, cursors: np.ndarray, bounds: np.ndarray, values: np.ndarray
) -> None:
    for row in range(len(cursors)):
        at = _cursor(out, cursors, row)
        for index in range(bounds[row], bounds[row + 1]):
            at = _put_varint(out, at, values[index])
        cursors[row] = at


@kernel
def put_strings(
    out: np.ndarray, cursors: np.ndarray, bounds: np.ndarray, offsets: np.ndarray, data: np.ndarray
) -> None:
    for row in range(len(cursors)):
        at = _cursor(out, cursors, row)
        for index in range(bounds[row], bounds[row + 1]):
            size = offsets[index + 1] - offsets[index]
            at = _put_field(out, at, _FIELD_1, size)
            copy_bytes(out, at, data, offsets[index], size)
            at += size
        cursors[row] = at


@kernel
def put_raw(out: np.ndarray, cursors: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    for row in range(len(cursors)):
        size = offsets[row + 1] - offsets[row]
        copy_bytes(out, _cursor(out, cursors, row), data, offsets[row], size)
        cursors[row] += size
