"""Flattens the nested columns of a batch into the entries of tf.Example, one for each key."""

import abc
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.arrays import read_only, to_numpy
from shardsmith.schema.example_layout import Layout, LeafLayout, ListKind, StoredList, layout_of
from shardsmith.schema.types import Feature, Shape
from shardsmith.shards.encode import wire
from shardsmith.shards.encode.packing import ExampleKey


class ExampleEntry(abc.ABC):
    """One key of tf.Example, with its values in every example of a batch.

    Attributes:
        key: Its name, and the kind of its list.
        sizes: How many bytes its values take in each example.
    """

    def __init__(self, name: str, kind: ListKind, sizes: np.ndarray) -> None:
        self.key = ExampleKey(name.encode(), wire.field_tag(kind))
        self.sizes = sizes

    @abc.abstractmethod
    def put_values(self, out: np.ndarray, cursors: np.ndarray) -> None:
        """Writes each example's values at its cursor."""


class _BytesEntry(ExampleEntry):
    """Strings. In each kind of entry, example `i` has `values[bounds[i] : bounds[i + 1]]`."""

    def __init__(self, name: str, bounds: np.ndarray, values: pa.Array) -> None:
        self._bounds = read_only(bounds)
        self._offsets, self._data = arrays.string_buffers(values)
        super().__init__(name, ListKind.BYTES, wire.string_sizes(self._bounds, self._offsets))

    def put_values(self, out: np.ndarray, cursors: np.ndarray) -> None:
        wire.put_strings(out, cursors, self._bounds, self._offsets, self._data)


class _FloatEntry(ExampleEntry):
    """Floats, of four bytes each."""

    def __init__(self, name: str, bounds: np.ndarray, values: pa.Array) -> None:
        floats = to_numpy(values).astype("<f4", copy=False)
        self._byte_bounds = read_only(bounds * floats.itemsize)
        self._data = read_only(floats.view(np.uint8))
        super().__init__(name, ListKind.FLOAT, np.diff(self._byte_bounds))

    def put_values(self, out: np.ndarray, cursors: np.ndarray) -> None:
        wire.put_raw(out, cursors, self._byte_bounds, self._data)


class _IntegerEntry(ExampleEntry):
    """Integers or truth values, as varints."""

    def __init__(self, name: str, bounds: np.ndarray, values: pa.Array) -> None:
        self._bounds = read_only(bounds)
        self._integers = read_only(to_numpy(values).astype(np.int64, copy=False))
        super().__init__(name, ListKind.INT64, wire.integer_sizes(self._bounds, self._integers))

    def put_values(self, out: np.ndarray, cursors: np.ndarray) -> None:
        wire.put_integers(out, cursors, self._bounds, self._integers)


class _FlatTensors(NamedTuple):
    """A column of tensors, without its nesting.

    Attributes:
        elements: The elements of all the tensors, end to end.
        offsets: Where each tensor starts among the elements.
        axis_sizes: For each axis, the size of each tensor along it.
    """

    elements: pa.Array
    offsets: np.ndarray
    axis_sizes: list[np.ndarray]


def entries_of(examples: pa.StructArray, feature: Feature) -> Iterator[ExampleEntry]:
    """Yields the entries of a batch, all of whose features must have a known layout."""
    return _entries(examples, layout_of(feature), sequence_offsets=[])


def _entries(
    values: pa.Array, layout: Layout, sequence_offsets: list[np.ndarray]
) -> Iterator[ExampleEntry]:
    """Yields a column's entries, given the offsets of each sequence that has been opened."""
    if isinstance(layout, LeafLayout) and len(sequence_offsets) == len(layout.sequence_lengths):
        yield from _leaf_entries(values, layout, sequence_offsets)
    elif isinstance(layout, dict) and pa.types.is_struct(values.type):
        for name, field in arrays.fields_of(values).items():
            yield from _entries(field, layout[name], sequence_offsets)
    else:
        offsets, items = arrays.unnest(values)
        yield from _entries(items, layout, [*sequence_offsets, offsets])


def _leaf_entries(
    values: pa.Array, layout: LeafLayout, sequence_offsets: list[np.ndarray]
) -> Iterator[ExampleEntry]:
    """Yields the entries of a column of tensors, labels, texts or images."""
    is_encoded = layout.is_raw and arrays.is_bytes(values.type)
    if is_encoded or (not layout.shape and not layout.is_raw):
        yield from _list_entries(layout.values, values, None, sequence_offsets)
        return
    tensors = _flatten_tensors(values, layout.shape)
    if layout.is_raw:
        elements = to_numpy(tensors.elements)
        strings = arrays.binary_array(tensors.offsets * elements.itemsize, elements.view(np.uint8))
        yield from _list_entries(layout.values, strings, None, sequence_offsets)
    else:
        yield from _list_entries(layout.values, tensors.elements, tensors.offsets, sequence_offsets)
    if layout.shapes is not None:
        shapes = pa.array(np.stack(tensors.axis_sizes, axis=1).ravel())
        shape_offsets = np.arange(len(values) + 1) * len(layout.shape)
        yield from _list_entries(layout.shapes, shapes, shape_offsets, sequence_offsets)


def _flatten_tensors(tensors: pa.Array, shape: Shape) -> _FlatTensors:
    """Opens the nested lists of tensors, one axis at a time."""
    items = tensors
    offsets = np.arange(len(tensors) + 1)
    axis_sizes = []
    for size in shape:
        list_counts = np.diff(offsets)
        if pa.types.is_fixed_size_list(items.type) and not items.null_count:
            offsets, items = offsets * items.type.list_size, items.flatten()
        else:
            list_offsets, items = arrays.unnest(items)
            offsets = list_offsets[offsets]
        if size is None:
            axis_sizes.append(np.diff(offsets) // np.maximum(list_counts, 1))
        else:
            axis_sizes.append(np.full(len(tensors), size))
    return _FlatTensors(items, offsets, axis_sizes)


def _list_entries(
    stored: StoredList,
    items: pa.Array,
    offsets: np.ndarray | None,
    sequence_offsets: list[np.ndarray],
) -> Iterator[ExampleEntry]:
    """Yields the entry of a list, and those of its row lengths.

    Args:
        stored: The list's keys and kind.
        items: What the list holds, for all examples.
        offsets: Where each value of the feature starts among the items, or None if each is one.
        sequence_offsets: The offsets of each sequence around those values, outermost first.
    """
    if sequence_offsets:
        bounds = sequence_offsets[0]
        for key, row_offsets in zip(stored.row_length_keys, sequence_offsets[1:], strict=True):
            yield _IntegerEntry(key, bounds, pa.array(np.diff(row_offsets)))
            bounds = row_offsets[bounds]
        if offsets is not None:
            bounds = offsets[bounds]
    elif offsets is not None:
        bounds = offsets
    else:
        bounds = np.arange(len(items) + 1)
    yield _new_entry(stored.key, stored.kind, bounds, items)


def _new_entry(key: str, kind: ListKind, bounds: np.ndarray, values: pa.Array) -> ExampleEntry:
    if kind is ListKind.BYTES:
        return _BytesEntry(key, bounds, values)
    if kind is ListKind.FLOAT:
        return _FloatEntry(key, bounds, values)
    return _IntegerEntry(key, bounds, values)
