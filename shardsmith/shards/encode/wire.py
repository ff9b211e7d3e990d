"""Writes columns of values in the wire format of protocol buffers.

A varint holds seven bits of an integer in each byte, lowest first. A field is a tag, the size of
its content as a varint, and that content.

The kernels write one column for many rows. Each row has a cursor into the output, which a kernel
moves past what it writes there. Row `i` has the values from `bounds[i]` up to `bounds[i + 1]`.

Arrays are indexed by `np.uint64`, which spares compiled code its test for a negative index.
"""

import numpy as np

from shardsmith.core.intrinsics import copy_bytes
from shardsmith.core.kernels import kernel, subroutine

_BITS_PER_BYTE = 7
_VALUE_BITS = 0x7F
_CONTINUES = 0x80  # Set in every byte of a varint but the last.
_UNSHIFTED_BITS = 2 ** (64 - _BITS_PER_BYTE) - 1  # Clears the sign that a right shift copies in.
_NEGATIVE_VARINT_BYTES = 10
_LENGTH_DELIMITED = 2  # The wire type of a field that has a size.


def field_tag(number: int) -> int:
    """Returns the byte that opens the field with this number."""
    return number << 3 | _LENGTH_DELIMITED


FIELD_1 = field_tag(1)
FIELD_2 = field_tag(2)


@subroutine
def varint_size(value: int) -> int:
    """Returns how many bytes a varint takes."""
    if value < 0:
        return _NEGATIVE_VARINT_BYTES
    size = 1
    while value >= _CONTINUES:
        value >>= _BITS_PER_BYTE
        size += 1
    return size


@subroutine
def field_size(content_size: int) -> int:
    """Returns how many bytes a field takes, with its tag and size."""
    return 1 + varint_size(content_size) + content_size


@subroutine
def put_varint(out: np.ndarray, position: int, value: int) -> int:
    """Writes a varint, and returns the position after it."""
    while value >= _CONTINUES or value < 0:
        out[np.uint64(position)] = (value & _VALUE_BITS) | _CONTINUES
        value = (value >> _BITS_PER_BYTE) & _UNSHIFTED_BITS
        position += 1
    out[np.uint64(position)] = value
    return position + 1


@subroutine
def get_varint(data: np.ndarray, position: int) -> tuple[int, int]:
    """Reads a varint, and returns its value and the position after it."""
    value = np.int64(0)
    shift = 0
    byte = np.int64(data[np.uint64(position)])
    while byte >= _CONTINUES:
        value |= (byte & _VALUE_BITS) << shift
        shift += _BITS_PER_BYTE
        position += 1
        byte = np.int64(data[np.uint64(position)])
    return int(value | (byte << shift)), position + 1


@subroutine
def put_field_header(out: np.ndarray, position: int, tag: int, content_size: int) -> int:
    """Writes a field's tag and size, and returns the position of its content."""
    out[np.uint64(position)] = tag
    return put_varint(out, position + 1, content_size)


def _value_count(bounds: np.ndarray) -> int:
    return int(bounds[-1] - bounds[0])


@kernel(steps=lambda values: len(values))
def varint_sizes(values: np.ndarray) -> np.ndarray:
    """Returns the size of each value as a varint."""
    sizes = np.empty(len(values), np.int64)
    for row, value in enumerate(values):
        sizes[row] = varint_size(value)
    return sizes


@kernel(steps=lambda bounds, _: len(bounds) + _value_count(bounds) // 2)
def integer_sizes(bounds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns how many bytes `put_integers` writes for each row."""
    sizes = np.empty(len(bounds) - 1, np.int64)
    for row in range(len(sizes)):
        size = 0
        for index in range(bounds[row], bounds[row + 1]):
            size += varint_size(values[index])
        sizes[row] = size
    return sizes


@kernel(steps=lambda bounds, _: len(bounds) + _value_count(bounds))
def string_sizes(bounds: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Returns how many bytes `put_strings` writes for each row."""
    sizes = np.empty(len(bounds) - 1, np.int64)
    for row in range(len(sizes)):
        size = 0
        for index in range(bounds[row], bounds[row + 1]):
            size += field_size(offsets[index + 1] - offsets[index])
        sizes[row] = size
    return sizes


@kernel(steps=lambda _, cursors, *__: 2 * len(cursors))
def put_varints(out: np.ndarray, cursors: np.ndarray, values: np.ndarray) -> None:
    """Writes one varint for each row."""
    for row, value in enumerate(values):
        cursors[row] = put_varint(out, cursors[row], value)


@kernel(steps=lambda _, cursors, bounds, __: len(cursors) + 3 * _value_count(bounds) // 2)
def put_integers(
    out: np.ndarray, cursors: np.ndarray, bounds: np.ndarray, values: np.ndarray
) -> None:
    """Writes each row's integers as varints."""
    for row, position in enumerate(cursors):
        for index in range(bounds[row], bounds[row + 1]):
            position = put_varint(out, position, values[index])
        cursors[row] = position


@kernel(steps=lambda _, cursors, bounds, *__: len(cursors) + 3 * _value_count(bounds))
def put_strings(
    out: np.ndarray, cursors: np.ndarray, bounds: np.ndarray, offsets: np.ndarray, data: np.ndarray
) -> None:
    """Writes each row's strings as fields. `offsets` says where each string starts in `data`."""
    for row, position in enumerate(cursors):
        for index in range(bounds[row], bounds[row + 1]):
            size = offsets[index + 1] - offsets[index]
            position = put_field_header(out, position, FIELD_1, size)
            copy_bytes(out, position, data, offsets[index], size)
            position += size
        cursors[row] = position


@kernel(steps=lambda _, cursors, *__: len(cursors))
def put_raw(out: np.ndarray, cursors: np.ndarray, bounds: np.ndarray, data: np.ndarray) -> None:
    """Writes each row's bytes as they are."""
    for row, position in enumerate(cursors):
        size = bounds[row + 1] - bounds[row]
        copy_bytes(out, position, data, bounds[row], size)
        cursors[row] = position + size
