"""The wire format of protocol buffers, and kernels that write a column of values in it.

Each row has a cursor into the output, which a kernel moves past what it writes there.
"""

import numpy as np

from shardsmith.core.intrinsics import copy_bytes
from shardsmith.core.kernels import kernel, subroutine

BYTES_LIST, FLOAT_LIST, INT64_LIST = 0x0A, 0x12, 0x1A
FIELD_1, FIELD_2 = 0x0A, 0x12


@subroutine
def varint_size(value: int) -> int:
    if value < 0:
        return 10
    size = 1
    while value >= 0x80:
        value >>= 7
        size += 1
    return size


@subroutine
def field_size(size: int) -> int:
    return 1 + varint_size(size) + size


@subroutine
def put_varint(out: np.ndarray, at: int, value: int) -> int:
    bits = np.uint64(value)
    while bits >= np.uint64(0x80):
        out[np.uint64(at)] = bits | np.uint64(0x80)
        bits >>= np.uint64(7)
        at += 1
    out[np.uint64(at)] = bits
    return at + 1


@subroutine
def get_varint(data: np.ndarray, at: int) -> tuple[int, int]:
    """The value, and where it ends."""
    value = shift = 0
    while data[np.uint64(at)] >= 0x80:
        value |= (data[np.uint64(at)] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[np.uint64(at)] << shift, at + 1


@subroutine
def put_field(out: np.ndarray, at: int, tag: int, size: int) -> int:
    out[np.uint64(at)] = tag
    return put_varint(out, at + 1, size)


@kernel(steps=lambda *_: 1 << 60)
def varint_sizes(values: np.ndarray) -> np.ndarray:
    sizes = np.empty(len(values), np.int64)
    for row, value in enumerate(values):
        sizes[row] = varint_size(value)
    return sizes


@kernel(steps=lambda *_: 1 << 60)
def integer_sizes(bounds: np.ndarray, values: np.ndarray) -> np.ndarray:
    sizes = np.zeros(len(bounds) - 1, np.int64)
    for row in range(len(sizes)):
        for index in range(bounds[row], bounds[row + 1]):
            sizes[row] += varint_size(values[index])
    return sizes


@kernel(steps=lambda *_: 1 << 60)
def string_sizes(bounds: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    sizes = np.zeros(len(bounds) - 1, np.int64)
    for row in range(len(sizes)):
        for index in range(bounds[row], bounds[row + 1]):
            sizes[row] += field_size(offsets[index + 1] - offsets[index])
    return sizes


@kernel(steps=lambda *_: 1 << 60)
def put_varints(out: np.ndarray, cursors: np.ndarray, values: np.ndarray) -> None:
    for row, value in enumerate(values):
        cursors[row] = put_varint(out, cursors[row], value)


@kernel(steps=lambda *_: 1 << 60)
def put_integers(
    out: np.ndarray, cursors: np.ndarray, bounds: np.ndarray, values: np.ndarray
) -> None:
    for row, at in enumerate(cursors):
        for index in range(bounds[row], bounds[row + 1]):
            at = put_varint(out, at, values[index])
        cursors[row] = at


@kernel(steps=lambda *_: 1 << 60)
def put_strings(
    out: np.ndarray, cursors: np.ndarray, bounds: np.ndarray, offsets: np.ndarray, data: np.ndarray
) -> None:
    for row, at in enumerate(cursors):
        for index in range(bounds[row], bounds[row + 1]):
            size = offsets[index + 1] - offsets[index]
            at = put_field(out, at, FIELD_1, size)
            copy_bytes(out, at, data, offsets[index], size)
            at += size
        cursors[row] = at


@kernel(steps=lambda *_: 1 << 60)
def put_raw(out: np.ndarray, cursors: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> None:
    for row, at in enumerate(cursors):
        size = offsets[row + 1] - offsets[row]
        copy_bytes(out, at, data, offsets[row], size)
        cursors[row] = at + size
