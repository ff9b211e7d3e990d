"""Moves a batch's boxes or keypoints with its padded images, and converts them, in a graph.

`padding/positions.py` does the same in NumPy.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from shardsmith.core.structure import Place, leaves, rebuilt
from shardsmith.loading.padding.anchors import LARGEST_FRACTION, WIDTHS, Anchor
from shardsmith.loading.padding.box_format import Conversion
from shardsmith.loading.padding.rules import Rule
from shardsmith.loading.tf.image_sizes import count_examples, own_sizes_of


def move_positions(
    batch: tf.Tensor | tf.RaggedTensor, anchor: Anchor, shares: tf.Tensor, image_rule: Rule
) -> tf.Tensor | tf.RaggedTensor:
    """Returns boxes or keypoints as positions on the padded images.

    Args:
        batch: The positions, before they are padded themselves.
        anchor: Says which kind they are.
        shares: Each image's height and width, divided by that of the padded images.
        image_rule: How the images are padded.
    """
    move = _move_boxes if anchor.kind == "boxes" else _move_keypoints

    def moved(positions: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
        shift = 1 - scale if image_rule.pads_left else tf.zeros_like(scale)
        return move(positions, scale, shift, image_rule.may_cut)

    return _changed(batch, anchor, shares, moved)


def convert_positions(
    batch: tf.Tensor | tf.RaggedTensor, conversion: Conversion, sizes: tf.Tensor
) -> tf.Tensor | tf.RaggedTensor:
    """Returns boxes or keypoints in another format, given the size that 1 is in each example."""
    convert = functools.partial(conversion.apply, concatenate=tf.concat)
    return _changed(batch, conversion.anchor, sizes, convert)


def convert_unpadded(element: Any, conversions: Mapping[Place, Conversion], is_batch: bool) -> Any:
    """Applies `box_format` to an example or a ragged batch, where each image keeps its size."""
    tensors = leaves(element)

    def as_batch(tensor: Any) -> Any:
        return tensor if is_batch else tf.expand_dims(tensor, 0)

    def convert(place: Place, tensor: Any) -> dict[str, Any]:
        if conversion := conversions.get(place):
            batch = as_batch(tensor)
            units = tf.ones([count_examples(batch), 2])
            if conversion.in_pixels:
                units = own_sizes_of(as_batch(tensors[conversion.anchor.image]))
            batch = convert_positions(batch, conversion, units)
            tensor = batch if is_batch else batch[0]
        return {"": tensor}

    return rebuilt(element, convert) if conversions else element


def _changed(
    batch: tf.Tensor | tf.RaggedTensor,
    anchor: Anchor,
    scales: tf.Tensor,
    change: Callable[[tf.Tensor, tf.Tensor], tf.Tensor],
) -> tf.Tensor | tf.RaggedTensor:
    """Checks positions, and calls a function with a row for each, and its example's scale."""
    is_ragged = isinstance(batch, tf.RaggedTensor)
    values = batch.flat_values if is_ragged else batch
    width = _width(batch, anchor)
    positions = tf.reshape(values, [-1, width])

    scale = tf.repeat(tf.cast(scales, values.dtype), _count_numbers(batch) // width, axis=0)
    check = tf.Assert(~_are_pixels(positions, anchor.kind), [anchor.wrong_form_message()])
    with tf.control_dependencies([check]):
        changed = change(positions, scale)

    changed = tf.ensure_shape(tf.reshape(changed, tf.shape(values)), values.shape)
    return batch.with_flat_values(changed) if is_ragged else changed


def _move_boxes(boxes: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor, may_cut: bool) -> tf.Tensor:
    moved = boxes * tf.tile(scale, [1, 2]) + tf.tile(shift, [1, 2])
    is_empty = tf.reduce_all(boxes == 0, axis=1)  # A box of zeros stands for no box.
    if may_cut:
        is_empty |= tf.reduce_any((moved[:, :2] >= 1) | (moved[:, 2:] <= 0), axis=1)
        moved = tf.clip_by_value(moved, 0, 1)
    return tf.where(is_empty[:, None], tf.zeros_like(moved), moved)


def _move_keypoints(
    keypoints: tf.Tensor, scale: tf.Tensor, shift: tf.Tensor, may_cut: bool
) -> tf.Tensor:
    points = keypoints[:, :2] * scale + shift
    visibility = keypoints[:, 2:]
    if may_cut:
        is_cut_off = tf.reduce_any((points < 0) | (points > 1), axis=1, keepdims=True)
        visibility = tf.where(is_cut_off, tf.zeros_like(visibility), visibility)
    return tf.concat([points, visibility], axis=1)


def _are_pixels(positions: tf.Tensor, kind: str) -> tf.Tensor:
    if kind == "boxes":
        return tf.reduce_any(positions > LARGEST_FRACTION)
    # A crop may have left some points far outside, so it takes a batch with none in view.
    points, visibility = positions[:, :2], positions[:, 2:]
    is_far = tf.reduce_all(points > LARGEST_FRACTION, 1) & tf.reduce_all(visibility > 0, 1)
    is_in_view = tf.reduce_all((points > 0) & (points < 1), 1)
    return tf.reduce_any(is_far) & ~tf.reduce_any(is_in_view)


def _width(batch: tf.Tensor | tf.RaggedTensor, anchor: Anchor) -> int | tf.Tensor:
    """Returns how many numbers make one position. Lists must agree on that, or be empty."""
    if batch.shape[-1] is not None:
        return batch.shape[-1]
    if isinstance(batch, tf.RaggedTensor) and batch.flat_values.shape.rank == 1:
        lengths = batch.nested_row_lengths()[-1]
    else:
        values = batch.flat_values if isinstance(batch, tf.RaggedTensor) else batch
        lengths = tf.shape(values)[-1:]
    lengths = tf.cast(lengths, tf.int32)
    widths = WIDTHS[anchor.kind]
    width = tf.clip_by_value(tf.reduce_max(lengths), min(widths), max(widths))
    fits = tf.reduce_all((lengths == width) | (lengths == 0))
    with tf.control_dependencies([tf.Assert(fits, [anchor.wrong_form_message()])]):
        return tf.identity(width)


def _count_numbers(batch: tf.Tensor | tf.RaggedTensor) -> tf.Tensor:
    """Returns how many numbers each example of a batch has."""
    if not isinstance(batch, tf.RaggedTensor):
        return tf.fill(tf.shape(batch)[:1], tf.reduce_prod(tf.shape(batch)[1:]))
    starts, *inner_splits = batch.nested_row_splits
    for splits in inner_splits:
        starts = tf.gather(splits, starts)
    numbers_per_value = tf.reduce_prod(tf.shape(batch.flat_values)[1:])
    return tf.cast(starts[1:] - starts[:-1], tf.int32) * numbers_per_value
