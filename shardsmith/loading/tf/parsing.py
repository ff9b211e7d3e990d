"""Parses a whole batch of records with one op, where TFDS parses each record by itself."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.loading.structure import Place, leaves, name_of, rebuilt

_PLAIN = (
    tfds.features.Tensor,
    tfds.features.Scalar,
    tfds.features.ClassLabel,
    tfds.features.BBoxFeature,
    tfds.features.Text,
)


@dataclasses.dataclass(frozen=True)
class _Field:
    """How TFDS stores a plain feature."""

    key: str
    outer: tuple[int | None, ...]  # The lengths of the sequences around it.
    shape: tuple[int | None, ...]
    dtype: tf.DType
    is_bytes: bool

    @property
    def is_parsable(self) -> bool:
        if len(self.outer) > 1:
            return None not in self.shape and None in self.outer
        stored = self._stored_shape
        return (
            None not in stored[1:]
            and 0 not in stored
            and not (self.is_bytes and None in self.shape)
        )

    def specs(self) -> dict[str, Any]:
        numbers = tf.float32 if self.dtype.is_floating else tf.int64
        dtype = tf.string if self.is_bytes or self.dtype == tf.string else numbers
        if len(self.outer) > 1:
            lengths = dict.fromkeys(
                self._length_keys, tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int64)
            )
            return {f"{self.key}/ragged_flat_values": tf.io.RaggedFeature(dtype), **lengths}
        if None in self._stored_shape:
            return {self.key: tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)}
        return {self.key: tf.io.FixedLenFeature(self._stored_shape, dtype)}

    def value(self, parsed: dict[str, Any], count: int | None) -> Any:
        whole = (*self.outer, *self.shape)
        if len(self.outer) > 1:
            lengths = [parsed[key] for key in self._length_keys]
            inner = [tf.concat([[0], tf.cumsum(each.values)], 0) for each in lengths]
            splits = [lengths[0].row_splits, *inner]
            flat = self._decoded(parsed[f"{self.key}/ragged_flat_values"].values, self.shape)
        elif None in whole:
            width = math.prod(size or 1 for size in self._stored_shape)
            bounds = parsed[self.key].row_splits
            splits = [bounds // width if width > 1 else bounds]
            flat = self._decoded(parsed[self.key].values, whole[1:])
        else:
            return tf.ensure_shape(self._decoded(parsed[self.key], whole), [count, *whole])
        splits[0].set_shape([count and count + 1])
        return tf.RaggedTensor.from_nested_row_splits(flat, splits, validate=False)

    @property
    def _stored_shape(self) -> tuple[int | None, ...]:
        return self.outer if self.is_bytes else (*self.outer, *self.shape)

    @property
    def _length_keys(self) -> list[str]:
        return [f"{self.key}/ragged_row_lengths_{depth}" for depth in range(len(self.outer) - 1)]

    def _decoded(self, values: tf.Tensor, shape: tuple[int | None, ...]) -> tf.Tensor:
        if self.is_bytes:
            values = tf.io.decode_raw(values, tf.int64 if self.dtype == tf.uint64 else self.dtype)
        if values.shape[1:].as_list() != [*shape]:
            values = tf.reshape(values, [-1, *shape])
        return tf.cast(values, self.dtype)


def batch_parser(features: Any) -> Callable[[tf.Tensor], Any] | None:
    """None if a feature needs decoding one example at a time, as images do."""
    structure = _fields(features, (), ())
    fields = leaves(structure).values()
    if not isinstance(structure, dict) or not all(each and each.is_parsable for each in fields):
        return None
    specs = {key: spec for field in fields for key, spec in field.specs().items()}

    def parse(records: tf.Tensor) -> Any:
        parsed = tf.io.parse_example(records, specs)
        return rebuilt(structure, lambda _, field: {"": field.value(parsed, records.shape[0])})

    return parse


def _fields(feature: Any, place: Place, outer: tuple[int | None, ...]) -> Any:
    if type(feature) is tfds.features.FeaturesDict:
        return {name: _fields(part, (*place, name), outer) for name, part in feature.items()}
    if type(feature) is tfds.features.Sequence:
        return _fields(feature.feature, place, (*outer, upstream.sequence_length(feature)))
    if type(feature) not in _PLAIN or upstream.is_optional(feature):
        return None
    if (encoding := upstream.tensor_encoding(feature)) == "zlib":
        return None
    return _Field(
        name_of(place), outer, tuple(feature.shape), feature.tf_dtype, encoding == "bytes"
    )
