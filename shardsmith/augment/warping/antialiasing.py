"""Decides which examples shrink so much that each new cell must be the mean of an area."""

import math

import tensorflow as tf

from shardsmith.augment.tensors import Size, float32
from shardsmith.augment.warping.warp import Matrix, Points, Warp
from shardsmith.errors import DataError, short_repr

_BILINEAR_REACH = 2.0  # Up to this factor, interpolation reads every cell.
_ROUNDING = 1.001  # A factor that is right at the threshold must not cross it by a rounding.


def threshold(antialias: bool | None) -> float:
    """Returns the factor of shrinking above which the `antialias` of a `Compose` averages cells."""
    if antialias is None:
        return _BILINEAR_REACH
    if antialias not in (True, False):
        raise DataError(f"antialias is True, False or None, not {short_repr(antialias)}.")
    return 1.0 if antialias else math.inf


def cell_spans(warp: Warp, old_size: Size, size: Size) -> tf.Tensor:
    """Returns [batch, 2]: how many old cells a new one covers, down and across.

    It is measured in the middle of the picture. It is never less than 1, and is just 1 for the
    examples that stay within the warp's threshold.
    """
    # The ends of a line that runs down through the middle, and of one that runs across.
    ends = Points(tf.constant([[[0, 1, 0.5, 0.5]]]), tf.constant([[[0.5, 0.5, 0, 1]]]))
    for link in warp.links_from_output():
        if isinstance(link, Matrix):
            ends = link.backward(ends)
    old_cells = tf.concat([ends.y, ends.x], axis=1) * float32(tf.stack(old_size))[:, None]
    steps = (old_cells[..., 1::2] - old_cells[..., ::2]) / float32(tf.stack(size))
    spans = tf.sqrt(tf.reduce_sum(steps * steps, axis=2))
    is_averaged = tf.reduce_max(spans, axis=1, keepdims=True) > warp.antialias_above * _ROUNDING
    return tf.where(is_averaged, tf.clip_by_value(spans, 1, float32(tf.stack(old_size))), 1.0)
