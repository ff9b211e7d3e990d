"""Refuses boxes and keypoints that are plainly not in the form that geometric steps move."""

import tensorflow as tf

from shardsmith.augment.tensors import require
from shardsmith.augment.warping.keypoints import as_one_list

# A corner may lie outside its picture, but not by more than the whole picture.
_LOWEST_FRACTION = -1.0
_HIGHEST_FRACTION = 2.0
_ROUNDING = 1e-3  # A side of no length may come out this much below zero.


def check_boxes(name: str, boxes: tf.Tensor) -> None:
    """Refuses [batch, count, 4] boxes that are in pixels, or that are not two corners."""
    require(
        ~tf.reduce_any(_is_far_outside(boxes) & ~is_padding(boxes)),
        f"Target {name!r} has a box far outside its picture, as if it were in pixels. Boxes go "
        "from 0 to 1. Divide ymin and ymax by the height, and xmin and xmax by the width.",
    )
    require(
        ~tf.reduce_any(boxes[..., 2:] < boxes[..., :2] - _ROUNDING),
        f"Target {name!r} has a box that ends before it starts, as if it held a height and a "
        "width. Give each box as ymin, xmin, ymax, xmax.",
    )


def check_keypoints(name: str, keypoints: tf.Tensor) -> None:
    """Refuses a batch of keypoints that are in pixels."""
    keypoints = as_one_list(keypoints)
    points = keypoints[..., :2]
    if keypoints.shape[-1] == 3:
        is_in_pixels = _is_far_outside(points) & (keypoints[..., 2] > 0)
    else:
        # An earlier crop may have left points far outside, and no visibility says so. It takes
        # an example with a point far past both edges, and with none in view.
        is_far_past = tf.reduce_all(points > _HIGHEST_FRACTION, axis=-1)
        is_in_view = tf.reduce_all((points > 0) & (points < 1), axis=-1)
        is_in_pixels = tf.reduce_any(is_far_past, axis=1) & ~tf.reduce_any(is_in_view, axis=1)
    require(
        ~tf.reduce_any(is_in_pixels),
        f"Target {name!r} has a keypoint far outside its picture, as if it were in pixels. "
        "Keypoints go from 0 to 1. Divide y by the height and x by the width. If the point is "
        "truly out of view, give it a visibility of 0 in a third column.",
    )


def is_padding(boxes: tf.Tensor) -> tf.Tensor:
    """Marks the boxes that are one filler four times over: 0, or a number that is no fraction."""
    first = boxes[..., 0]
    is_one_number = tf.reduce_all(boxes == first[..., None], axis=-1)
    return is_one_number & ((first <= 0) | (first > 1))


def _is_far_outside(coordinates: tf.Tensor) -> tf.Tensor:
    is_far = (coordinates < _LOWEST_FRACTION) | (coordinates > _HIGHEST_FRACTION)
    return tf.reduce_any(is_far, axis=-1)
