"""Tells what each feature stands for, as far as padding and augmentation must respect it.

A role comes from what a dataset declares. A name only raises a suspicion, which leads to a warning
and never changes a value.
"""

import enum

import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.core.names import positions_named
from shardsmith.core.structure import Place, name_of
from shardsmith.loading.features.leaves import Leaf
from shardsmith.schema.keypoints import declared_keypoints
from shardsmith.schema.leaf_features import has_usual_format, leaf_features
from shardsmith.schema.object_masks import is_object_mask


class Role(enum.Enum):
    """Lists what a feature can stand for."""

    IMAGE = enum.auto()
    MASK = enum.auto()  # An image of class ids.
    GRID = enum.auto()  # A tensor of two or three axes, which may be a picture of something.
    FRAMES = enum.auto()  # A list of images.
    OBJECT_MASKS = enum.auto()  # A list of masks, each of the size of the example's image.
    BOXES = enum.auto()  # Each is ymin, xmin, ymax and xmax, from 0 to 1.
    OTHER_BOXES = enum.auto()  # They are in pixels, in another order, or of no stated format.
    KEYPOINTS = enum.auto()  # Each is y and x from 0 to 1, and visibility.
    LABEL = enum.auto()
    OTHER = enum.auto()


RASTERS = (Role.IMAGE, Role.MASK, Role.GRID)


def declared_roles(features: tfds.features.FeatureConnector) -> dict[Place, Role]:
    """Returns the role of each of a dataset's features."""
    return {place: _role_of(leaf, is_listed) for place, leaf, is_listed in leaf_features(features)}


def suspected_positions(place: Place, leaf: Leaf, role: Role) -> str | None:
    """Returns "boxes" or "keypoints" for a feature that is declared or named as such."""
    if role in (Role.BOXES, Role.OTHER_BOXES):
        return "boxes"
    if role is Role.KEYPOINTS:
        return "keypoints"
    if role not in (Role.GRID, Role.OTHER) or not leaf.shape or leaf.dtype.kind not in "iuf":
        return None
    return positions_named(name_of(place[-1:]))


def _role_of(feature: tfds.features.FeatureConnector, is_in_list: bool) -> Role:
    if isinstance(feature, tfds.features.ClassLabel):
        return Role.LABEL
    if isinstance(feature, tfds.features.BBoxFeature):
        return Role.BOXES if has_usual_format(feature) else Role.OTHER_BOXES
    if isinstance(feature, tfds.features.Image):
        if is_in_list:
            return Role.OBJECT_MASKS if is_object_mask(feature) else Role.FRAMES
        return Role.MASK if upstream.is_mask(feature) else Role.IMAGE
    if declared_keypoints(feature) is not None:
        return Role.KEYPOINTS
    if isinstance(feature, tfds.features.Audio):
        return Role.OTHER
    if isinstance(feature, tfds.features.Tensor) and not is_in_list:
        return Role.GRID if len(feature.shape) in (2, 3) else Role.OTHER
    return Role.OTHER
