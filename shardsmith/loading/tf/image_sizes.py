"""Measures the images of a batch, before and after they are padded, inside a TensorFlow graph."""

import tensorflow as tf

from shardsmith.core.filling import round_up
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.padding.rules import Rule


def count_examples(batch: tf.Tensor | tf.RaggedTensor) -> tf.Tensor:
    """Returns the size of a batch."""
    return batch.nrows(tf.int32) if isinstance(batch, tf.RaggedTensor) else tf.shape(batch)[0]


def own_sizes_of(images: tf.Tensor | tf.RaggedTensor) -> tf.Tensor:
    """Returns each image's height and width."""
    if isinstance(images, tf.Tensor):
        return tf.tile([tf.shape(images, tf.int64)[1:3]], [count_examples(images), 1])
    rows = to_ragged(images, 2)
    widths = tf.reduce_max(rows.row_lengths(axis=2), axis=1)
    return tf.maximum(tf.stack([rows.row_lengths(), widths], axis=1), 0)


def padded_size_of(own_sizes: tf.Tensor, rule: Rule | None) -> tf.Tensor:
    """Returns the height and width that images of these sizes are padded to."""
    size = tf.unstack(tf.reduce_max(own_sizes, axis=0))
    if rule is not None:
        for axis in range(min(rule.rank, 2)):
            size[axis] = rule.sizes[axis] or round_up(size[axis], rule.multiples[axis])
    return tf.stack([tf.cast(each, tf.int64) for each in size])


def fixed_size_of(image: Leaf, rule: Rule | None) -> tuple[int | None, ...]:
    """Returns the padded images' height and width, as far as every batch has the same."""
    sizes = rule.sizes if rule else ()
    return (*sizes, *image.shape[len(sizes) :])[:2]


def to_ragged(batch: tf.Tensor | tf.RaggedTensor, ragged_rank: int) -> tf.RaggedTensor:
    """Returns a batch in which every axis that is to be padded is ragged."""
    if not isinstance(batch, tf.RaggedTensor):
        return tf.RaggedTensor.from_tensor(batch, ragged_rank=ragged_rank)
    missing_axes = ragged_rank - batch.ragged_rank
    if missing_axes > 0:
        inner = tf.RaggedTensor.from_tensor(
            batch.flat_values, ragged_rank=missing_axes, row_splits_dtype=batch.row_splits.dtype
        )
        batch = batch.with_flat_values(inner)
    return batch.with_row_splits_dtype(tf.int64)
