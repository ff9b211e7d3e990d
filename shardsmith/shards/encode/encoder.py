"""Encodes a batch of examples to the bytes that TFDS would make of them one by one."""

import abc
import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Origin
from shardsmith.core.retrying import passing_cause
from shardsmith.schema import types
from shardsmith.schema.example_layout import layout_of
from shardsmith.schema.types import Feature, features
from shardsmith.shards.encode import packing, wire
from shardsmith.shards.encode.entries import entries_of
from shardsmith.shards.encode.packing import ExampleKey
from shardsmith.shards.records import Records
from shardsmith.upstream import example_proto

MAX_EXAMPLE_BYTES = 2**31 - 1  # No reader of protocol buffers parses more.


class Encoded(abc.ABC):
    """Examples that have been measured. Their bytes are written only on demand.

    Attributes:
        keys: What `packing.unpack` needs to restore the packed examples.
        sizes: The size of each example, once it is serialised.
    """

    def __init__(
        self, keys: tuple[ExampleKey, ...], full_sizes: np.ndarray, packed_sizes: np.ndarray
    ) -> None:
        """Takes the size of each example's features, in full and packed."""
        prefix_sizes = wire.varint_sizes(full_sizes)
        self.keys = keys
        self.sizes = 1 + prefix_sizes + full_sizes
        self._full_sizes = full_sizes
        self._packed_sizes = prefix_sizes + packed_sizes

    def serialise(self) -> Records:
        """Returns the examples end to end, as tf.Example."""
        offsets = arrays.offsets_of(self.sizes)
        starts = offsets[:-1]
        out = arrays.new_bytes(offsets[-1])
        out[starts] = wire.FIELD_1
        cursors = starts + 1
        wire.put_varints(out, cursors, self._full_sizes)
        self._put_features(out, cursors, is_packed=False)
        return Records(out, starts, self.sizes)

    def pack(self) -> Records:
        """Returns the examples end to end, without their keys and framing."""
        offsets = arrays.offsets_of(self._packed_sizes)
        starts = offsets[:-1]
        out = arrays.new_bytes(offsets[-1])
        cursors = starts.copy()
        wire.put_varints(out, cursors, self._full_sizes)
        self._put_features(out, cursors, is_packed=True)
        return Records(out, starts, self._packed_sizes)

    @abc.abstractmethod
    def _put_features(self, out: np.ndarray, cursors: np.ndarray, is_packed: bool) -> None:
        """Writes each example's features at its cursor."""


class Unencodable(Exception):
    """Says that the example in this row of a batch cannot be stored."""

    def __init__(self, row: int, reason: str) -> None:
        super().__init__(row, reason)
        self.row = row
        self.reason = reason


def encode(examples: pa.StructArray, feature: Feature) -> Encoded:
    """Encodes examples that have no missing values, a column at a time where that is possible.

    Raises:
        Unencodable: An example is too large, or TFDS refused it. `blaming` tells the user.
    """
    encoder = _EncodedByColumn if _is_columnar(feature, examples.type) else _encode_by_row
    return _within_limit(encoder(examples, feature))


def serialise_features(example: Any, feature: Feature) -> bytes:
    """Returns the features of one example as TFDS's own encoder makes them, with sorted keys."""
    return example_proto(feature, example).features.SerializeToString(deterministic=True)


def from_serialised(serialised: list[bytes]) -> Encoded:
    """Joins results of `serialise_features` into a batch, or raises `Unencodable`."""
    return _within_limit(_EncodedByRow(serialised))


def _within_limit(encoded: Encoded) -> Encoded:
    if encoded.sizes.max(initial=0) > MAX_EXAMPLE_BYTES:
        row = int(np.argmax(encoded.sizes > MAX_EXAMPLE_BYTES))
        raise Unencodable(
            row,
            f"the example takes {encoded.sizes[row]:,} bytes, but a tf.Example must be under "
            "2 GiB. Cut it into smaller examples.",
        )
    return encoded


@contextlib.contextmanager
def blaming(origin: Origin) -> Iterator[None]:
    """Turns `Unencodable` into a `DataError` that names the example's file and line."""
    try:
        yield
    except Unencodable as error:
        raise origin.error(error.row, error.reason) from None


def python_examples(examples: pa.StructArray, feature: Feature) -> Iterator[dict[str, Any]]:
    """Yields the examples in the form that TFDS's own encoder takes."""
    return (_python_value(example, feature) for example in examples.to_pylist())


def _python_value(value: Any, feature: Feature) -> Any:
    """Returns a value with the nested lists of its tensors made into arrays."""
    if types.is_record(feature):
        return {name: _python_value(value[name], field) for name, field in feature.items()}
    if types.is_sequence(feature):
        return [_python_value(item, feature.feature) for item in value]
    if types.is_raw_audio(feature) and isinstance(value, bytes):
        return np.array(value, object)  # `Audio` passes an array on, and forgets to encode it.
    if types.is_tensor(feature) and feature.shape:
        array = np.array(value, feature.np_dtype)
        # An empty list does not show the axes within it.
        hidden_sizes = [size or 0 for size in feature.shape[array.ndim :]]
        return array.reshape([*array.shape, *hidden_sizes])
    return value


def _is_columnar(feature: Feature, arrow_type: pa.DataType) -> bool:
    """Tells whether a column holds just what is stored, so that TFDS need not convert it."""
    if types.is_record(feature):
        return all(_is_columnar(feature[field.name], field.type) for field in arrow_type)
    if types.is_sequence(feature):
        return _is_columnar(feature.feature, arrow_type.value_type)
    if type(feature) is features.Image or types.is_raw_audio(feature):
        return arrays.is_bytes(arrow_type)
    if types.is_tensor(feature):
        return layout_of(feature) is not None
    return types.is_label(feature)


class _EncodedByColumn(Encoded):
    """Examples that kernels encode, one key at a time."""

    def __init__(self, examples: pa.StructArray, feature: Feature) -> None:
        self._entries = sorted(entries_of(examples, feature), key=lambda entry: entry.key.name)
        full_sizes = np.zeros(len(examples), np.int64)
        packed_sizes = np.zeros(len(examples), np.int64)
        for entry in self._entries:
            name, tag = entry.key
            packing.add_entry_sizes(full_sizes, packed_sizes, len(name), tag, entry.sizes)
        super().__init__(tuple(entry.key for entry in self._entries), full_sizes, packed_sizes)

    def _put_features(self, out: np.ndarray, cursors: np.ndarray, is_packed: bool) -> None:
        for entry in self._entries:
            if is_packed:
                wire.put_varints(out, cursors, entry.sizes)
            else:
                name = np.frombuffer(entry.key.name, np.uint8)
                packing.put_framings(out, cursors, name, entry.key.tag, entry.sizes)
            entry.put_values(out, cursors)


def _encode_by_row(examples: pa.StructArray, feature: Feature) -> Encoded:
    """Has TFDS encode examples one by one. This is slow, but knows every feature."""
    serialised = []
    for row, example in enumerate(python_examples(examples, feature)):
        try:
            serialised.append(serialise_features(example, feature))
        except Exception as error:
            if fault := passing_cause(error):  # TFDS wraps what a connector raises.
                raise fault from None
            raise Unencodable(row, " ".join(str(error).split())) from error
    return _EncodedByRow(serialised)


class _EncodedByRow(Encoded):
    """Examples that TFDS has encoded."""

    def __init__(self, serialised: list[bytes]) -> None:
        self._offsets, self._data = arrays.string_buffers(pa.array(serialised, arrays.BYTES))
        sizes = np.diff(self._offsets)
        super().__init__(keys=(), full_sizes=sizes, packed_sizes=sizes)

    def _put_features(self, out: np.ndarray, cursors: np.ndarray, is_packed: bool) -> None:
        wire.put_raw(out, cursors, self._offsets, self._data)
