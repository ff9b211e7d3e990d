"""Turns the masks of an example's objects into one raster with a channel for each, and back."""

import tensorflow as tf

from shardsmith.augment.tensors import dimensions, require


def masks_as_channels(
    name: str, masks: tf.Tensor, picture_name: str, picture: tf.Tensor
) -> tf.Tensor:
    """Returns masks as [batch, height, width, count].

    Args:
        name: The name of the masks.
        masks: [batch, count, height, width], with or without a last axis of 1. If there are no
            objects, the height and the width may be anything.
        picture_name: The name of the raster that they lie on.
        picture: That raster, whose size they must have.
    """
    batch_size, count, *sides = dimensions(masks)
    _, height, width, _ = dimensions(picture)
    fits = tf.reduce_all(tf.stack(sides) == [height, width, 1][: len(sides)])
    require(fits | tf.equal(count, 0), wrong_size_message(name, picture_name))
    return tf.transpose(tf.reshape(masks, [batch_size, count, height, width]), [0, 2, 3, 1])


def channels_as_masks(raster: tf.Tensor, picture: tf.Tensor, rank: int) -> tf.Tensor:
    """Undoes `masks_as_channels`, for a batch that had this rank."""
    raster = tf.ensure_shape(raster, [*picture.shape[:3], None])
    masks = tf.transpose(raster, [0, 3, 1, 2])
    return masks if rank == masks.shape.rank else masks[..., None]


def wrong_size_message(name: str, picture_name: str) -> str:
    """Returns the error for masks that do not fit their picture."""
    return (
        f"The masks of {name!r} must each have one channel, and the size of {picture_name!r}. "
        "Resize them to it, or put the image that they lie on first in targets."
    )
