"""Encodes a batch of examples, a column at a time, to what TFDS would make of them one by one."""

import abc
import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.arrays import read_only, to_numpy
from shardsmith.core.batch import Origin
from shardsmith.schema import types
from shardsmith.schema.types import Feature, features
from shardsmith.shards.encode import packing, wire
from shardsmith.shards.encode.packing import Key
from shardsmith.shards.records import Records
from shardsmith.upstream import example_proto, tensor_encoding


class Encoded(abc.ABC):
    """Examples that have been measured. Their bytes are written only on demand."""

    def __init__(
        self, keys: tuple[Key, ...], full_sizes: np.ndarray, packed_sizes: np.ndarray
    ) -> None:
        """The sizes are those of each example's features, in the two forms."""
        self.keys, self._full_sizes = keys, full_sizes
        prefixes = wire.varint_sizes(full_sizes)
        self.sizes = 1 + prefixes + full_sizes  # Once they are serialised.
        self._packed_sizes = prefixes + packed_sizes

    def serialise(self) -> Records:
        """The examples end to end, as tf.Example."""
        offsets = arrays.offsets_of(self.sizes)
        out, cursors = arrays.new_bytes(offsets[-1]), offsets[:-1] + 1
        out[offsets[:-1]] = wire.FIELD_1
        wire.put_varints(out, cursors, self._full_sizes)
        self._put_features(out, cursors, is_packed=False)
        return Records(out, offsets[:-1], self.sizes)

    def pack(self) -> Records:
        """The examples end to end, for `packing.unpack` with `keys`."""
        offsets = arrays.offsets_of(self._packed_sizes)
        out, cursors = arrays.new_bytes(offsets[-1]), offsets[:-1].copy()
        wire.put_varints(out, cursors, self._full_sizes)
        self._put_features(out, cursors, is_packed=True)
        return Records(out, offsets[:-1], self._packed_sizes)

    @abc.abstractmethod
    def _put_features(self, out: np.ndarray, cursors: np.ndarray, is_packed: bool) -> None: ...


class Unencodable(Exception):
    """TFDS's own encoder refused an example."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row, self.reason = row, reason


@contextlib.contextmanager
def blaming(origin: Origin) -> Iterator[None]:
    try:
        yield
    except Unencodable as error:
        raise origin.error(error.row, error.reason) from None


def encode(examples: pa.StructArray, feature: Feature) -> Encoded:
    if _is_columnar(feature, examples.type):
        return _Columns(examples, feature)
    return _Rows(examples, feature)


def python_examples(examples: pa.StructArray, feature: Feature) -> Iterator[dict[str, Any]]:
    """The examples as TFDS's own encoder takes them."""
    return (_python_value(example, feature) for example in examples.to_pylist())


def _python_value(value: Any, feature: Feature) -> Any:
    if types.is_record(feature):
        return {name: _python_value(value[name], field) for name, field in feature.items()}
    if types.is_sequence(feature):
        return [_python_value(item, feature.feature) for item in value]
    if types.is_tensor(feature) and feature.shape:
        array = np.array(value, feature.np_dtype)
        return array.reshape([*array.shape, *(size or 0 for size in feature.shape[array.ndim :])])
    return value


def _is_columnar(feature: Feature, type_: pa.DataType) -> bool:
    if types.is_record(feature):
        return all(_is_columnar(feature[field.name], field.type) for field in type_)
    if types.is_sequence(feature):
        return _is_columnar(feature.feature, type_.value_type)
    if type(feature) is features.Image:
        return arrays.is_bytes(type_)
    return types.is_label(feature) or (
        types.is_tensor(feature) and tensor_encoding(feature) != "zlib"
    )


class _Rows(Encoded):
    """The slow way, for features that only TFDS knows how to encode."""

    def __init__(self, examples: pa.StructArray, feature: Feature) -> None:
        records = []
        for row, example in enumerate(python_examples(examples, feature)):
            try:
                encoded = example_proto(feature, example).features
                records.append(encoded.SerializeToString(deterministic=True))
            except Exception as error:
                raise Unencodable(row, " ".join(str(error).split())) from error
        self._offsets, self._data = arrays.string_buffers(pa.array(records, arrays.BYTES))
        sizes = np.diff(self._offsets)
        super().__init__((), sizes, sizes)

    def _put_features(self, out: np.ndarray, cursors: np.ndarray, is_packed: bool) -> None:
        wire.put_raw(out, cursors, self._offsets, self._data)


@dataclasses.dataclass
class _Entry:
    """One key of tf.Example. Example `i` has `values[bounds[i] : bounds[i + 1]]`."""

    key: str
    bounds: np.ndarray
    values: pa.Array

    def __post_init__(self) -> None:
        bounds, type_ = read_only(self.bounds), self.values.type
        self._buffers: tuple[np.ndarray, ...]
        self._put: Callable[..., None]
        if arrays.is_text(type_) or arrays.is_bytes(type_):
            self.tag, self._put = wire.BYTES_LIST, wire.put_strings
            self._buffers = bounds, *arrays.string_buffers(self.values)
            self.sizes = wire.string_sizes(*self._buffers[:2])
        elif pa.types.is_floating(type_):
            self.tag, self._put = wire.FLOAT_LIST, wire.put_raw
            floats = to_numpy(self.values).astype("<f4", copy=False)
            self._buffers = read_only(bounds * 4), read_only(floats.view(np.uint8))
            self.sizes = np.diff(bounds) * 4
        else:
            self.tag, self._put = wire.INT64_LIST, wire.put_integers
            self._buffers = bounds, read_only(to_numpy(self.values).astype(np.int64, copy=False))
            self.sizes = wire.integer_sizes(*self._buffers)

    def write(self, out: np.ndarray, cursors: np.ndarray, is_packed: bool) -> None:
        if is_packed:
            wire.put_varints(out, cursors, self.sizes)
        else:
            name = np.frombuffer(self.key.encode(), np.uint8)
            packing.put_framings(out, cursors, name, self.tag, self.sizes)
        self._put(out, cursors, *self._buffers)


class _Columns(Encoded):
    def __init__(self, examples: pa.StructArray, feature: Feature) -> None:
        entries = _entries("", feature, examples, [np.arange(len(examples) + 1)])
        self._entries = sorted(entries, key=lambda entry: entry.key)
        keys = tuple(Key(entry.key.encode(), entry.tag) for entry in self._entries)
        full_sizes, packed_sizes = np.zeros((2, len(examples)), np.int64)
        for key, entry in zip(keys, self._entries, strict=True):
            packing.add_sizes(full_sizes, packed_sizes, len(key.name), key.tag, entry.sizes)
        super().__init__(keys, full_sizes, packed_sizes)

    def _put_features(self, out: np.ndarray, cursors: np.ndarray, is_packed: bool) -> None:
        for entry in self._entries:
            entry.write(out, cursors, is_packed)


def _entries(
    key: str, feature: Feature, values: pa.Array, levels: list[np.ndarray]
) -> Iterator[_Entry]:
    """`levels` has the offsets of the examples, and then of each sequence around `values`."""
    if types.is_record(feature):
        for name, field in arrays.fields_of(values).items():
            yield from _entries(f"{key}/{name}" if key else name, feature[name], field, levels)
    elif types.is_sequence(feature):
        offsets, items = arrays.unnest(values)
        yield from _entries(key, feature.feature, items, [*levels, offsets])
    else:
        for suffix, bounds, flat in _flatten(feature, values):
            yield from _ragged(key + suffix, levels, bounds, flat)


def _flatten(
    feature: Feature, values: pa.Array
) -> Iterator[tuple[str, np.ndarray | None, pa.Array]]:
    """What is stored for a leaf: key suffix, offsets if each value has several, flat values."""
    if not types.is_tensor(feature):
        yield "", None, values
        return
    bounds, shape = np.arange(len(values) + 1), []
    for size in feature.shape:
        offsets, values = arrays.unnest(values)
        lists, bounds = np.diff(bounds), offsets[bounds]
        shape.append(
            np.diff(bounds) // np.maximum(lists, 1) if size is None else np.full(len(lists), size)
        )
    if tensor_encoding(feature) == "none":
        yield "", bounds if shape else None, values
        return
    flat = to_numpy(values)
    blobs = arrays.binary_array(bounds * flat.itemsize, flat.view(np.uint8))
    if feature.shape.count(None) < 2:
        yield "", None, blobs
    else:
        yield "/value", None, blobs
        yield "/shape", np.arange(len(bounds)) * len(shape), pa.array(np.stack(shape, 1).ravel())


def _ragged(
    key: str, levels: list[np.ndarray], offsets: np.ndarray | None, flat: pa.Array
) -> Iterator[_Entry]:
    """A sequence is its flat values. Nested ones add the row lengths of each inner level."""
    bounds = levels[1] if len(levels) > 1 else levels[0]
    for depth, level in enumerate(levels[2:]):
        yield _Entry(f"{key}/ragged_row_lengths_{depth}", bounds, pa.array(np.diff(level)))
        bounds = level[bounds]
    key = f"{key}/ragged_flat_values" if len(levels) > 2 else key
    yield _Entry(key, bounds if offsets is None else offsets[bounds], flat)
