"""Moves keypoints with a warp, and swaps left and right where it mirrors."""

from collections.abc import Sequence

import tensorflow as tf

from shardsmith.augment.tensors import dimensions, per_example
from shardsmith.augment.warping.warp import Points, Warp, Window


def warp_keypoints(keypoints: tf.Tensor, warp: Warp, flipped: Sequence[int] = ()) -> tf.Tensor:
    """Moves keypoints.

    Args:
        keypoints: [batch, count, 2 or 3], or [batch, objects, count, 2 or 3]. A third column is
            visibility. It becomes 0 for a point that leaves a crop or the picture.
        warp: The steps to follow.
        flipped: For each of the first keypoints, the one that it becomes in a mirror.
    """
    if flipped:
        keypoints = tf.where(
            per_example(warp.mirrors(), keypoints), _swapped(keypoints, flipped), keypoints
        )
    listed = as_one_list(keypoints)
    points = Points(listed[..., :1], listed[..., 1:2])
    visibility = listed[..., 2:]
    for link in warp.links_from_input():
        if isinstance(link, Window):
            visibility *= tf.cast(points.are_in_view(), visibility.dtype)
        else:
            points = link.forward(points)
    return tf.reshape(tf.concat([points.y, points.x, visibility], axis=2), dimensions(keypoints))


def _swapped(keypoints: tf.Tensor, flipped: Sequence[int]) -> tf.Tensor:
    count = dimensions(keypoints)[-2]
    order = tf.concat([flipped, tf.range(count + len(flipped))[len(flipped) :]], axis=0)[:count]
    # Only a list that is all padding can be shorter than `flipped`.
    swapped = tf.gather(keypoints, tf.minimum(order, count - 1), axis=-2)
    return tf.ensure_shape(swapped, keypoints.shape)


def as_one_list(keypoints: tf.Tensor) -> tf.Tensor:
    """Returns [batch, count, 2 or 3], in which the keypoints of all objects follow each other."""
    if keypoints.shape.rank == 3:
        return keypoints
    batch_size, objects, count, columns = dimensions(keypoints)
    return tf.reshape(keypoints, [batch_size, objects * count, columns])
