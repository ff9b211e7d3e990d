"""Moves boxes with a warp: each becomes the smallest box around its outline's new place."""

import itertools
from typing import NamedTuple

import tensorflow as tf

from shardsmith.augment.tensors import float32
from shardsmith.augment.warping.warp import Points, Warp, Window

# Corners alone would miss a side that a warp bends outward. These are shares of a box's sides.
_STOPS = (0.0, 0.25, 0.5, 0.75, 1.0)
_OUTLINE = [(y, x) for y, x in itertools.product(_STOPS, _STOPS) if y in (0, 1) or x in (0, 1)]


class WarpedBoxes(NamedTuple):
    """Holds boxes that are clipped to the picture, and the share of each that is still in view."""

    boxes: tf.Tensor
    visibility: tf.Tensor


def warp_boxes(boxes: tf.Tensor, warp: Warp) -> WarpedBoxes:
    """Moves [batch, count, 4] boxes, and clips them at every crop and at the picture's edge."""
    visibility = tf.ones_like(boxes[..., 0])
    outlines = _outlines(boxes)
    for link in warp.links_from_input():
        if isinstance(link, Window):
            unclipped = _enclosing_boxes(outlines)
            boxes = tf.clip_by_value(unclipped, 0, 1)
            visibility *= _share_in_view(boxes, unclipped)
            outlines = outlines.clipped()
        else:
            outlines = link.forward(outlines)
    return WarpedBoxes(boxes, visibility)


def _outlines(boxes: tf.Tensor) -> Points:
    """Returns points along the sides of each box, as [batch, count, points]."""
    down, across = tf.unstack(tf.constant(_OUTLINE), axis=1)
    top, left, bottom, right = tf.split(boxes, 4, axis=2)
    return Points(top + (bottom - top) * down, left + (right - left) * across)


def _enclosing_boxes(outlines: Points) -> tf.Tensor:
    top = tf.reduce_min(outlines.y, axis=2)
    left = tf.reduce_min(outlines.x, axis=2)
    bottom = tf.reduce_max(outlines.y, axis=2)
    right = tf.reduce_max(outlines.x, axis=2)
    return tf.stack([top, left, bottom, right], axis=2)


def _share_in_view(clipped: tf.Tensor, unclipped: tf.Tensor) -> tf.Tensor:
    """Returns the share of each box's area that clipping left."""
    clipped_sides = clipped[..., 2:] - clipped[..., :2]
    whole_sides = unclipped[..., 2:] - unclipped[..., :2]
    # A side of no length is in view wholly or not at all.
    starts_in_view = float32(clipped[..., :2] == unclipped[..., :2])
    shares = tf.where(whole_sides > 0, clipped_sides / whole_sides, starts_in_view)
    return tf.reduce_prod(shares, axis=2)
