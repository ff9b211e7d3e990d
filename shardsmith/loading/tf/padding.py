"""Pads batches of ragged tensors into dense ones, inside a TensorFlow graph."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.core.filling import round_up
from shardsmith.core.structure import Place, leaves, rebuilt
from shardsmith.core.tf_mapping import mapped
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.features.roles import Role
from shardsmith.loading.padding.anchors import Anchor, Anchors
from shardsmith.loading.padding.plan import plan_padding
from shardsmith.loading.padding.rules import Choice, Padding, Rule, Sizes, by_suffix
from shardsmith.loading.tf.batching import Batching
from shardsmith.loading.tf.image_sizes import (
    count_examples,
    fixed_size_of,
    own_sizes_of,
    padded_size_of,
    to_ragged,
)
from shardsmith.loading.tf.object_masks import fit_masks
from shardsmith.loading.tf.positions import convert_positions, move_positions

_LONGEST = -1  # As a size for `to_tensor`: as long as the longest row.


def padded_batch(
    dataset: tf.data.Dataset,
    batch_size: int,
    *,
    shapes: Mapping[Any, Sizes] | None = None,
    multiples: int | Mapping[Any, Sizes] | None = None,
    values: Any = None,
    truncate: Choice = False,
    left: Choice = False,
    masks: Choice = False,
    lengths: Choice = False,
    boxes: Mapping[Any, Any] | None = None,
    keypoints: Mapping[Any, Any] | None = None,
    object_masks: Mapping[Any, Any] | None = None,
    box_format: str | None = None,
    buckets: Sequence[int] | None = None,
    bucket_by: str | int | None = None,
    drop_remainder: bool = False,
) -> tf.data.Dataset:
    """Makes dense batches of examples whose features differ in shape, ragged ones included.

    Features go by name, as in "tokens" or "objects/bbox", or by position in a tuple. `truncate`,
    `left`, `masks` and `lengths` take True for every padded feature, or a list of features.

    Args:
        dataset: The examples, each a tensor, or dicts and tuples of tensors.
        batch_size: The number of examples in a batch.
        shapes: Maps features to a size for each axis: a number, or None for the batch's longest.
        multiples: Rounds sizes up to a multiple. One number is for every axis whose size is not
            fixed. A mapping gives features a number for each axis.
        values: What to pad with: one value, or a mapping from features to values. By default,
            numbers are padded with 0 and text with "".
        truncate: Cuts what is longer than its shape, on the side that is padded.
        left: Pads at the start instead of the end.
        masks: Adds `<name>_mask`, which is true where there is data.
        lengths: Adds `<name>_length`, and `<name>_length_1` and so on for inner axes.
        boxes: Maps features of boxes to the images that they lie on, so that they move as those
            are padded. None in place of an image leaves a feature alone.
        keypoints: The same for features of keypoints.
        object_masks: The same for lists with a mask for each object, which get their image's size.
        box_format: The form to give those boxes: "xyxy", "xywh" or "cxcywh", or with y first
            "yxyx", "yxhw" or "cycxhw". These count pixels of the padded images, and with "rel_"
            before them they are fractions. Keypoints get the same order and units.
        buckets: Rising lengths. A batch has only examples from between two of them.
        bucket_by: The feature whose length picks the bucket, if several vary.
        drop_remainder: Leaves out batches that are not full.

    Returns:
        A dataset of batches, which have the structure of the examples.

    Raises:
        DataError: If an option does not fit a feature.
    """
    padding = Padding(
        shapes=shapes,
        multiples=multiples,
        values=values,
        truncate=truncate,
        left=left,
        masks=masks,
        lengths=lengths,
        boxes=boxes,
        keypoints=keypoints,
        object_masks=object_masks,
        box_format=box_format,
    )
    batches = Batching(batch_size, drop_remainder, buckets, bucket_by).batch_examples(dataset)
    return mapped(batches, partial(pad, padding=padding))


def pad(
    batch: Any,
    padding: Padding,
    roles: Mapping[Place, Role] | None = None,
    anchors: Anchors | None = None,
) -> Any:
    """Pads the features of one batch that need it, and moves what lies on its images.

    Args:
        batch: Dense and ragged tensors.
        padding: The user's options.
        roles: The role of each feature that the user will get, if a dataset declares them.
        anchors: The images of boxes and keypoints, as far as they are known without the options.
    """
    tensors = leaves(batch)
    features = {
        place: _describe(tensor)
        for place, tensor in tensors.items()
        if isinstance(tensor, tf.Tensor | tf.RaggedTensor)
    }
    if roles is None:
        roles = {
            place: Role.GRID if len(leaf.shape) == 3 else Role.OTHER
            for place, leaf in features.items()
        }
    plan = plan_padding(padding, features, roles, anchors or {})

    def image_sizes(anchor: Anchor) -> tuple[tf.Tensor, tf.Tensor]:
        own = own_sizes_of(tensors[anchor.image])
        return own, padded_size_of(own, plan.rules.get(anchor.image))

    def pad_if_needed(place: Place, tensor: Any) -> dict[str, Any]:
        rule = plan.rules.get(place)
        if anchor := plan.anchors.get(place):
            own, padded = image_sizes(anchor)
            tensor = move_positions(tensor, anchor, own / padded, plan.rules[anchor.image])
        if conversion := plan.conversions.get(place):
            units = image_sizes(conversion.anchor)[1] if conversion.in_pixels else tf.ones(2)
            tensor = convert_positions(
                tensor, conversion, tf.tile([units], [count_examples(tensor), 1])
            )
        if rule is None:
            return {"": tensor}
        if anchor := plan.masks.get(place):
            image_rule = plan.rules.get(anchor.image)
            left = image_rule is not None and image_rule.pads_left
            tensor = fit_masks(to_ragged(tensor, 3), anchor, rule, left, *image_sizes(anchor))
            size = fixed_size_of(features[anchor.image], image_rule)
            rule = replace(rule, leaf=rule.leaf._replace(shape=(None, *size, tensor.shape[-1])))
        return _pad_feature(tensor, rule)

    return rebuilt(batch, pad_if_needed)


def _describe(batch: tf.Tensor | tf.RaggedTensor) -> Leaf:
    ragged_axes = batch.ragged_rank if isinstance(batch, tf.RaggedTensor) else 0
    return Leaf(tuple(batch.shape[1:]), np.dtype(batch.dtype.as_numpy_dtype), ragged_axes)


def _pad_feature(batch: tf.Tensor | tf.RaggedTensor, rule: Rule) -> dict[str, tf.Tensor]:
    """Pads one feature of a batch. To pad on the left, it mirrors, pads, and mirrors back."""
    batch_size = batch.shape[0]
    ragged = to_ragged(batch, rule.rank)
    if rule.pads_left:
        ragged = _mirror(ragged)
    if rule.truncates and any(rule.sizes):
        ragged = ragged[(slice(None), *map(slice, rule.sizes))]
    sizes = _batch_sizes(ragged, rule)

    def to_dense(
        rows: Any, pad_value: Any, axis_count: int, inner_shape: Sequence[int | None] = ()
    ) -> tf.Tensor:
        """Pads the first `axis_count` axes after the batch's, and undoes the mirroring."""
        dense = rows
        if axis_count > 0:
            shape = [_LONGEST, *sizes[:axis_count], *[_LONGEST] * len(inner_shape)]
            shape_tensor = tf.stack([tf.cast(size, tf.int64) for size in shape])
            dense = rows.to_tensor(tf.constant(pad_value, rows.dtype), shape=shape_tensor)
        if rule.pads_left:
            dense = tf.reverse(dense, list(range(axis_count + 1)))
        dense.set_shape([batch_size, *rule.sizes[:axis_count], *inner_shape])
        return dense

    with tf.control_dependencies(_length_checks(ragged, rule)):
        padded = to_dense(ragged, rule.value, rule.rank, rule.leaf.shape[rule.rank :])
    mask = None
    if rule.adds_mask:
        is_data = tf.ones(tf.shape(ragged.flat_values)[:1], tf.bool)
        mask = to_dense(ragged.with_flat_values(is_data), False, rule.rank)
    lengths = []
    if rule.adds_lengths:
        lengths = [to_dense(ragged.row_lengths(axis + 1), 0, axis) for axis in range(rule.rank)]
    return by_suffix(padded, mask, lengths)


def _mirror(batch: tf.RaggedTensor) -> tf.RaggedTensor:
    """Reverses the batch's axis and every ragged one."""
    row_splits = [splits[-1] - splits[::-1] for splits in batch.nested_row_splits]
    return tf.RaggedTensor.from_nested_row_splits(
        batch.flat_values[::-1], row_splits, validate=False
    )


def _batch_sizes(batch: tf.RaggedTensor, rule: Rule) -> list[int | tf.Tensor]:
    """Returns the size of each padded axis in this batch."""
    sizes = []
    for axis, (size, multiple) in enumerate(zip(rule.sizes, rule.multiples, strict=True)):
        if size is not None:
            sizes.append(size)
        elif multiple > 1:
            sizes.append(round_up(_longest_row(batch, axis), multiple))
        else:
            sizes.append(_LONGEST)
    return sizes


def _length_checks(batch: tf.RaggedTensor, rule: Rule) -> list[tf.Operation]:
    """Returns ops that fail on a row that is too long, which `to_tensor` would cut in silence."""
    if rule.truncates:
        return []
    return [
        tf.Assert(_longest_row(batch, axis) <= size, [rule.too_long_message(axis)])
        for axis, size in enumerate(rule.sizes)
        if size is not None
    ]


def _longest_row(batch: tf.RaggedTensor, axis: int) -> tf.Tensor:
    splits = batch.nested_row_splits[axis]
    return tf.maximum(tf.reduce_max(splits[1:] - splits[:-1]), 0)
