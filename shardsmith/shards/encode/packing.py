"""Packs examples, by leaving out the keys and framing that every tf.Example repeats.

In a table those are often most of the bytes, so examples wait for their shards packed:

    <size of Example.features>  and for each key, in order:  <size> values

Unpacking turns each key into an entry of the map in `Example.features`:

    0a <size> 0a <size> key  12 <size>  <list tag> <size>  values

A list of numbers stands behind one more `0a <size>`, whereas each string has its own.

An example that TFDS's encoder made is not packed: its finished entries follow the first size. It
is recognised by having exactly that many bytes left.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shardsmith.core.arrays import new_bytes, offsets_of
from shardsmith.core.intrinsics import copy_bytes, prefetch
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.schema.example_layout import ListKind
from shardsmith.shards.encode.wire import (
    FIELD_1,
    FIELD_2,
    field_size,
    field_tag,
    get_varint,
    put_field_header,
    varint_size,
)
from shardsmith.shards.records import Records

_BYTES_LIST_TAG = field_tag(ListKind.BYTES)
_BLOCK_BYTES = 1 << 19  # How much is unpacked at a time: small enough for the processor's cache.
_MAX_FRAMING_BYTES = 5 * 6  # An entry has five tags, each with a size below 32 GB.
_PREFETCH_ROWS = 16  # How far ahead rows are fetched, since shuffling scatters them.


class ExampleKey(NamedTuple):
    """One key of tf.Example.

    Attributes:
        name: The key, in UTF-8.
        tag: The tag of the kind of list that it holds.
    """

    name: bytes
    tag: int


def unpack(packed: Records, keys: tuple[ExampleKey, ...]) -> Iterator[Records]:
    """Yields packed examples as serialised tf.Example, a block at a time."""
    names = np.frombuffer(b"".join(key.name for key in keys), np.uint8)
    name_offsets = offsets_of(np.array([len(key.name) for key in keys], np.int64))
    tags = np.array([key.tag for key in keys], np.int64)
    max_growth = 1 + len(names) + len(keys) * _MAX_FRAMING_BYTES
    rows_per_block = max(1, _BLOCK_BYTES // (int(packed.sizes.mean()) + max_growth))
    for start in range(0, len(packed), rows_per_block):
        block = packed[start : start + rows_per_block]
        out = new_bytes(block.sizes.sum() + len(block) * max_growth)
        offsets = _unpack(out, block.data, block.starts, block.sizes, names, name_offsets, tags)
        yield Records(out, offsets[:-1], np.diff(offsets))


@kernel(steps=lambda full_sizes, *_: 3 * len(full_sizes))
def add_entry_sizes(
    full_sizes: np.ndarray,
    packed_sizes: np.ndarray,
    name_size: int,
    tag: int,
    value_sizes: np.ndarray,
) -> None:
    """Adds one key's bytes to the size of each example's features, both unpacked and packed."""
    for row, value_size in enumerate(value_sizes):
        full_sizes[row] += field_size(_entry_size(name_size, _list_size(tag, value_size)))
        packed_sizes[row] += varint_size(value_size) + value_size


@kernel(steps=lambda _, cursors, *__: 10 * len(cursors))
def put_framings(
    out: np.ndarray, cursors: np.ndarray, name: np.ndarray, tag: int, value_sizes: np.ndarray
) -> None:
    """Writes what stands before one key's values in each example."""
    for row, value_size in enumerate(value_sizes):
        cursors[row] = _put_framing(out, cursors[row], name, 0, len(name), tag, value_size)


@subroutine
def _list_size(tag: int, value_size: int) -> int:
    """Returns the size of a list. Its numbers, if it has any, share one field."""
    if value_size == 0 or tag == _BYTES_LIST_TAG:
        return value_size
    return field_size(value_size)


@subroutine
def _entry_size(name_size: int, list_size: int) -> int:
    """Returns the size of a map entry: a key, and a `Feature` around a list."""
    return field_size(name_size) + field_size(field_size(list_size))


@subroutine
def _put_framing(
    out: np.ndarray,
    position: int,
    names: np.ndarray,
    name_start: int,
    name_stop: int,
    tag: int,
    value_size: int,
) -> int:
    """Writes a map entry up to its values, and returns the position of those."""
    name_size = name_stop - name_start
    list_size = _list_size(tag, value_size)
    position = put_field_header(out, position, FIELD_1, _entry_size(name_size, list_size))
    position = put_field_header(out, position, FIELD_1, name_size)
    copy_bytes(out, position, names, name_start, name_size)
    position = put_field_header(out, position + name_size, FIELD_2, field_size(list_size))
    position = put_field_header(out, position, tag, list_size)
    if list_size == value_size:
        return position
    return put_field_header(out, position, FIELD_1, value_size)


def _unpack_steps(
    _out: np.ndarray, _data: np.ndarray, starts: np.ndarray, *rest: np.ndarray
) -> int:
    tags = rest[-1]
    return len(starts) * (4 + 14 * len(tags))


@kernel(steps=_unpack_steps)
def _unpack(
    out: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    names: np.ndarray,
    name_offsets: np.ndarray,
    tags: np.ndarray,
) -> np.ndarray:
    """Unpacks examples into `out`, end to end, and returns their offsets there."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    for row, start in enumerate(starts):
        prefetch(data, starts[min(row + _PREFETCH_ROWS, len(starts) - 1)])
        features_size, source = get_varint(data, start)
        target = put_field_header(out, offsets[row], FIELD_1, features_size)
        offsets[row + 1] = target + features_size
        is_unpacked_already = source + features_size == start + sizes[row]
        if is_unpacked_already:
            copy_bytes(out, target, data, source, features_size)
            continue
        for key in range(len(tags)):
            value_size, source = get_varint(data, source)
            target = _put_framing(
                out, target, names, name_offsets[key], name_offsets[key + 1], tags[key], value_size
            )
            copy_bytes(out, target, data, source, value_size)
            target += value_size
            source += value_size
    return offsets
