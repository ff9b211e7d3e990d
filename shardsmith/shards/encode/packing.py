"""Packed examples: tf.Example without the keys and framing that every example repeats.

In a table those are often most of the bytes, so examples wait for their shards packed:

    <size of Example.features>  and for each key, in order:  <size> values

Unpacking makes of each key an entry of the map in `Example.features`:

    0a <size> 0a <size> key  12 <size>  <list tag> <size>  values

Numbers stand behind one more `0a <size>`; each string has its own. An example that TFDS's encoder
made has its finished entries after the first size, and is known by having just that many bytes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shardsmith.core.arrays import new_bytes, offsets_of
from shardsmith.core.intrinsics import copy_bytes, prefetch
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.shards.encode.wire import (
    BYTES_LIST,
    FIELD_1,
    FIELD_2,
    field_size,
    get_varint,
    put_field,
    varint_size,
)
from shardsmith.shards.records import Records

_BLOCK_BYTES = 1 << 19  # How much is unpacked at a time: small enough for the processor's cache.
_MOST_FRAMING_BYTES = 5 * 6  # Of an entry: five tags, each with a size below 32 GB.
_ROWS_AHEAD = 16


class Key(NamedTuple):
    name: bytes
    tag: int  # The kind of its list.


def unpack(packed: Records, keys: tuple[Key, ...]) -> Iterator[Records]:
    """Serialised examples, in blocks."""
    names = np.frombuffer(b"".join(key.name for key in keys), np.uint8)
    bounds = offsets_of(np.array([len(key.name) for key in keys], np.int64))
    tags = np.array([key.tag for key in keys], np.int64)
    most_growth = 1 + len(names) + len(keys) * _MOST_FRAMING_BYTES
    step = max(1, _BLOCK_BYTES // (int(packed.sizes.mean()) + most_growth))
    for start in range(0, len(packed), step):
        block = packed[start : start + step]
        out = new_bytes(block.sizes.sum() + len(block) * most_growth)
        offsets = _unpack(out, block.data, block.starts, block.sizes, names, bounds, tags)
        yield Records(out, offsets[:-1], np.diff(offsets))


@kernel(steps=lambda *_: 1 << 60)
def add_sizes(
    full_sizes: np.ndarray, packed_sizes: np.ndarray, name_size: int, tag: int, sizes: np.ndarray
) -> None:
    """Counts a key's values into the sizes of each example's features, unpacked and packed."""
    for row, size in enumerate(sizes):
        full_sizes[row] += field_size(_entry_size(name_size, _list_size(tag, size)))
        packed_sizes[row] += varint_size(size) + size


@subroutine
def _list_size(tag: int, size: int) -> int:
    return field_size(size) if size and tag != BYTES_LIST else size


@subroutine
def _entry_size(name_size: int, list_size: int) -> int:
    return field_size(name_size) + field_size(field_size(list_size))


@kernel(steps=lambda *_: 1 << 60)
def put_framings(
    out: np.ndarray, cursors: np.ndarray, name: np.ndarray, tag: int, sizes: np.ndarray
) -> None:
    """Writes what stands before a key's values in each example."""
    for row, size in enumerate(sizes):
        cursors[row] = _put_framing(out, cursors[row], name, 0, len(name), tag, size)


@subroutine
def _put_framing(
    out: np.ndarray, at: int, names: np.ndarray, start: int, stop: int, tag: int, size: int
) -> int:
    name_size, list_size = stop - start, _list_size(tag, size)
    at = put_field(out, at, FIELD_1, _entry_size(name_size, list_size))
    at = put_field(out, at, FIELD_1, name_size)
    copy_bytes(out, at, names, start, name_size)
    at = put_field(out, at + name_size, FIELD_2, field_size(list_size))
    at = put_field(out, at, tag, list_size)
    return at if list_size == size else put_field(out, at, FIELD_1, size)


@kernel(steps=lambda *_: 1 << 60)
def _unpack(
    out: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
    names: np.ndarray,
    bounds: np.ndarray,
    tags: np.ndarray,
) -> np.ndarray:
    offsets = np.zeros(len(starts) + 1, np.int64)
    for row, start in enumerate(starts):
        prefetch(data, starts[min(row + _ROWS_AHEAD, len(starts) - 1)])  # Shuffling scatters them.
        total, source = get_varint(data, start)
        at = put_field(out, offsets[row], FIELD_1, total)
        offsets[row + 1] = at + total
        if source + total == start + sizes[row]:
            copy_bytes(out, at, data, source, total)
            continue
        for key in range(len(tags)):
            size, source = get_varint(data, source)
            at = _put_framing(out, at, names, bounds[key], bounds[key + 1], tags[key], size)
            copy_bytes(out, at, data, source, size)
            at, source = at + size, source + size
    return offsets
