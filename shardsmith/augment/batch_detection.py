"""Tells from their shapes whether features are one example or a batch."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.augment.kinds import PICTURES
from shardsmith.errors import DataError

_EXAMPLE_RANKS = {"image": 3, "vector": 3, "boxes": 2}
_MOST_CHANNELS = 4  # A longer last axis may well be a width.


def looks_batched(
    targets: Mapping[str, tf.Tensor], kinds: Mapping[str, str], features: Iterable[Any]
) -> bool:
    """Tells whether targets are a batch, or raises `DataError` if their shapes leave it open.

    Only masks, grids and directions of rank 3 can leave it open: they are [batch, height, width]
    or [height, width, channels].

    Args:
        targets: The values of each target, by its name.
        kinds: The kind of each target.
        features: The values of all features, be they targets or not.
    """
    # These go first, as masks and keypoints have another axis if each object has its own.
    for name, kind in kinds.items():
        if kind in _EXAMPLE_RANKS:
            return targets[name].shape.rank > _EXAMPLE_RANKS[kind]

    open_shapes = []
    for name, kind in kinds.items():
        shape = targets[name].shape
        if kind == "keypoints":
            return shape.rank > 2
        if kind in PICTURES:
            if shape.rank != 3:
                return shape.rank > 3
            open_shapes.append(shape.as_list())

    if any(_is_scalar(feature) for feature in features):
        return False
    if all(_has_open_batch_size(shape) for shape in open_shapes):
        return True
    if all(_ends_in_channels(shape) for shape in open_shapes):
        return False
    if all(_is_stack_of_squares(shape) for shape in open_shapes):
        return True
    first_name = next(iter(kinds))
    raise DataError(
        f"{first_name!r} could be a batch, or one grid with channels. Set batched to say which."
    )


def _is_scalar(feature: Any) -> bool:
    if tf.is_tensor(feature):
        return feature.shape.rank == 0
    # NumPy gives no shape to a list whose items differ in length.
    return not isinstance(feature, list) and np.shape(feature) == ()


def _has_open_batch_size(shape: list[int | None]) -> bool:
    return shape[0] is None and shape[1] is not None


def _ends_in_channels(shape: list[int | None]) -> bool:
    channels = shape[-1]
    return channels is not None and channels <= _MOST_CHANNELS


def _is_stack_of_squares(shape: list[int | None]) -> bool:
    count, height, width = shape
    return bool(width) and height == width and count != height
