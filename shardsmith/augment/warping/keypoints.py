"""Moves keypoints with a warp."""

import tensorflow as tf

from shardsmith.augment.warping.warp import Points, Warp, Window


def warp_keypoints(keypoints: tf.Tensor, warp: Warp) -> tf.Tensor:
    """Moves [batch, count, 2 or 3] keypoints.

    A third column is visibility. It becomes 0 for a point that leaves a crop or the picture.
    """
    points = Points(keypoints[..., :1], keypoints[..., 1:2])
    visibility = keypoints[..., 2:]
    for link in warp.links_from_input():
        if isinstance(link, Window):
            visibility *= tf.cast(points.are_in_view(), visibility.dtype)
        else:
            points = link.forward(points)
    return tf.concat([points.y, points.x, visibility], axis=2)
