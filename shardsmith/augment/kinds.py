"""Lists the kinds of target, and the shape and type that each must have."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from shardsmith.errors import DataError, suggestion

PICTURES = ("image", "mask", "grid", "vector", "direction")  # A target of these is one raster.
RASTERS = (*PICTURES, "object_masks")  # The kinds that are made of cells.
MASKS = ("mask", "object_masks")  # Their cells are ids, which are never blended.
COORDINATES = ("boxes", "keypoints")  # The kinds that list positions.
KINDS = (*RASTERS, "boxes", "box_labels", "keypoints", "label")

_FORMS = {
    "image": "[height, width, channels] of uint8, uint16 or floats",
    "mask": "[height, width], with or without channels",
    "grid": "[height, width] of numbers, with or without channels",
    "vector": "[height, width, 2] of floats",
    "direction": "[height, width] of floats",
    "object_masks": "[count, height, width], with or without a last axis of 1",
    "boxes": "[count, 4] of floats from 0 to 1",
    "keypoints": "[count, 2 or 3] or [objects, count, 2 or 3] of floats, with y and x from 0 to 1",
}


def feature_names(target: Any) -> tuple[Any, ...]:
    """Returns the features that a key of `targets` names: one, or the two parts of a vector."""
    return target if isinstance(target, tuple) else (target,)


def check_kinds(targets: Mapping[Any, str]) -> None:
    """Refuses an unknown kind, and targets that have no raster to measure sizes in."""
    for name, kind in targets.items():
        if kind not in KINDS:
            raise DataError(f"Target {name!r}: {kind!r} is no kind. {suggestion(kind, KINDS)}")
    if not any(kind in PICTURES for kind in targets.values()):
        raise DataError("targets needs an image, a mask or a grid, as in {'image': 'image'}.")


def check_form(name: str, kind: str, values: tf.Tensor | tf.RaggedTensor, is_batched: bool) -> None:
    """Refuses a raster, boxes or keypoints whose shape or type does not suit the kind."""
    example_shape = values.shape[1:] if is_batched else values.shape
    if kind in PICTURES and not isinstance(values, tf.Tensor):
        raise DataError(
            f"Target {name!r} is ragged, so its examples may differ in size. Augment before "
            "batching, or first resize or crop every example to one size, in a Compose with p=1."
        )
    if not _suits_type(kind, values.dtype) or not _suits_shape(kind, example_shape.as_list()):
        raise DataError(
            f"Target {name!r} is {values.dtype.name} of shape {values.shape}. "
            f"As {kind}, each example must be {_FORMS[kind]}."
        )


def _suits_type(kind: str, dtype: tf.DType) -> bool:
    if kind == "image":
        return dtype.is_floating or dtype in (tf.uint8, tf.uint16)
    if kind in MASKS:
        return dtype != tf.string
    if kind == "grid":
        return dtype.is_floating or dtype.is_integer
    return dtype.is_floating


def _suits_shape(kind: str, shape: list[int | None]) -> bool:
    rank = len(shape)
    if kind == "boxes":
        return rank == 2 and shape[-1] == 4
    if kind == "keypoints":
        return rank in (2, 3) and shape[-1] in (2, 3)
    if kind == "object_masks":
        return rank == 3 or (rank == 4 and shape[-1] in (1, None))
    if kind == "vector":
        return rank == 3 and shape[-1] == 2
    if kind == "direction":
        return rank == 2 or (rank == 3 and shape[-1] == 1)
    return rank in (2, 3)
