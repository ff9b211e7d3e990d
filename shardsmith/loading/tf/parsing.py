"""Parses a whole batch of records with one op, where TFDS parses each record by itself."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from shardsmith.schema.example_layout import LeafLayout, ListKind, layout_of
from shardsmith.schema.types import Feature, Shape

_DTYPE_OF_LIST = {ListKind.BYTES: tf.string, ListKind.FLOAT: tf.float32, ListKind.INT64: tf.int64}


def batch_parser(features: Feature) -> Callable[[tf.Tensor], dict[str, Any]] | None:
    """Returns a function that turns a batch of records into tensors, nested as the features are.

    Returns None if some feature has to be decoded one example at a time, as images are.
    """
    layout = layout_of(features)
    if not isinstance(layout, dict):
        return None
    specs = {}
    for leaf in tf.nest.flatten(layout):
        if leaf is None or not _is_parsable(leaf):
            return None
        specs.update(_parsing_specs(leaf))

    def parse(records: tf.Tensor) -> dict[str, Any]:
        parsed = tf.io.parse_example(records, specs)
        batch_size = records.shape[0]
        return tf.nest.map_structure(lambda leaf: _restore(leaf, parsed, batch_size), layout)

    return parse


def _is_parsable(leaf: LeafLayout) -> bool:
    """Tells whether the lengths of a leaf's lists are enough to restore a batch of it."""
    if leaf.is_image:
        return False
    if leaf.values.is_ragged:
        return None not in leaf.shape and None in leaf.sequence_lengths
    if leaf.is_raw and None in leaf.shape:
        return False
    return None not in leaf.stored_shape[1:] and 0 not in leaf.stored_shape


def _parsing_specs(leaf: LeafLayout) -> dict[str, tf.io.RaggedFeature | tf.io.FixedLenFeature]:
    """Returns what `tf.io.parse_example` must be told about each of a leaf's keys."""
    stored = leaf.values
    dtype = _DTYPE_OF_LIST[stored.kind]
    if stored.is_ragged:
        lengths_spec = tf.io.RaggedFeature(tf.int64, row_splits_dtype=tf.int64)
        specs = dict.fromkeys(stored.row_length_keys, lengths_spec)
        return {stored.key: tf.io.RaggedFeature(dtype), **specs}
    if None in leaf.stored_shape:
        return {stored.key: tf.io.RaggedFeature(dtype, row_splits_dtype=tf.int64)}
    return {stored.key: tf.io.FixedLenFeature(leaf.stored_shape, dtype)}


def _restore(
    leaf: LeafLayout, parsed: dict[str, Any], batch_size: int | None
) -> tf.Tensor | tf.RaggedTensor:
    """Returns a batch of one leaf, in its own type and shape."""
    values = parsed[leaf.values.key]
    if leaf.values.is_ragged:
        row_splits = _nested_row_splits([parsed[key] for key in leaf.values.row_length_keys])
        rows = _decode_rows(leaf, values.values, leaf.shape)
    elif None in leaf.full_shape:
        items_per_row = math.prod(size or 1 for size in leaf.stored_shape)
        item_splits = values.row_splits
        row_splits = [item_splits // items_per_row if items_per_row > 1 else item_splits]
        rows = _decode_rows(leaf, values.values, leaf.full_shape[1:])
    else:
        examples = _decode_rows(leaf, values, leaf.full_shape)
        return tf.ensure_shape(examples, [batch_size, *leaf.full_shape])
    if batch_size:
        row_splits[0].set_shape([batch_size + 1])
    return tf.RaggedTensor.from_nested_row_splits(rows, row_splits, validate=False)


def _nested_row_splits(row_lengths: list[tf.RaggedTensor]) -> list[tf.Tensor]:
    """Returns the row splits of each sequence, from the stored lengths of the inner ones."""
    inner_splits = [tf.concat([[0], tf.cumsum(lengths.values)], 0) for lengths in row_lengths]
    return [row_lengths[0].row_splits, *inner_splits]


def _decode_rows(leaf: LeafLayout, values: tf.Tensor, row_shape: Shape) -> tf.Tensor:
    """Returns stored values in the leaf's own type, as rows of a given shape."""
    dtype = tf.as_dtype(leaf.dtype)
    if leaf.is_raw:
        # `decode_raw` has no uint64. The cast below gives the same bits that type.
        values = tf.io.decode_raw(values, tf.int64 if dtype == tf.uint64 else dtype)
    if values.shape[1:].as_list() != list(row_shape):
        values = tf.reshape(values, [-1, *row_shape])
    return tf.cast(values, dtype)
