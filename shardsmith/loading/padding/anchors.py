"""Works out which image boxes, keypoints and objects' masks lie on, so that they follow it.

Positions go from 0 to 1 across their image. Once the image is padded or cut, they must be measured
across the result instead.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, TypeAlias

import tensorflow_datasets as tfds

from shardsmith.core.structure import Place, leaves, name_of, places_named
from shardsmith.errors import DataError
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.features.roles import Role, declared_roles
from shardsmith.loading.padding.rules import Padding

WIDTHS = {"boxes": (4,), "keypoints": (2, 3)}  # How many numbers make one position.
LARGEST_FRACTION = 2  # A position with a larger number is taken to be in pixels.
KINDS = {Role.BOXES: "boxes", Role.KEYPOINTS: "keypoints", Role.OBJECT_MASKS: "object_masks"}


@dataclasses.dataclass(frozen=True)
class Anchor:
    """Ties a feature of boxes, keypoints or objects' masks to the image that it lies on.

    Attributes:
        name: The feature's name, for errors.
        kind: "boxes", "keypoints" or "object_masks".
        image: The place of the image.
    """

    name: str
    kind: str
    image: Place

    def wrong_form_message(self) -> str:
        """Returns the error for values that are not positions of this kind."""
        form = "ymin, xmin, ymax, xmax" if self.kind == "boxes" else "y, x and maybe visibility"
        return (
            f"As {self.kind}, {self.name!r} must hold floats from 0 to 1, with a last axis of "
            f"{form}. Convert them, or set {self.kind}={{{self.name!r}: None}} to leave them alone."
        )

    def wrong_size_message(self) -> str:
        """Returns the error for masks that do not cover their image."""
        return (
            f"A mask of {self.name!r} does not have the size of {name_of(self.image)!r}. Resize "
            f"them together, or set object_masks={{{self.name!r}: None}} to pad the masks by "
            "themselves."
        )


# What is known of each feature of positions. None says that it must be left alone.
Anchors: TypeAlias = dict[Place, Anchor | None]


def declared_anchors(features: tfds.features.FeatureConnector) -> Anchors:
    """Ties a dataset's boxes, keypoints and objects' masks to its image, if it has only one."""
    roles = declared_roles(features)
    images = [place for place, role in roles.items() if role in (Role.IMAGE, Role.FRAMES)]
    if not images:  # An image of 16 bits, or of many bands, is stored as a tensor.
        infos = leaves(features.get_tensor_info())
        grids = [place for place, role in roles.items() if role is Role.GRID]
        images = [place for place in grids if len(infos[place].shape) == 3]
    if len(images) != 1 or roles[images[0]] is Role.FRAMES:
        return {}
    kinds = {place: KINDS[role] for place, role in roles.items() if role in KINDS}
    return {place: Anchor(name_of(place), kind, images[0]) for place, kind in kinds.items()}


def given_anchors(padding: Padding, features: Mapping[Place, Leaf]) -> Anchors:
    """Returns what the options `boxes`, `keypoints` and `object_masks` say.

    Raises:
        DataError: If a feature cannot be what they say.
    """
    anchors: Anchors = {}
    for kind in KINDS.values():
        setting = getattr(padding, kind)
        if not isinstance(setting, Mapping | None):
            raise DataError(f"{kind} must map features to images, as in {{{kind!r}: 'image'}}.")
        for name, image_name in (setting or {}).items():
            place = _one_place(name, features, kind)
            if image_name is None:
                anchors[place] = None
                continue
            anchor = Anchor(name_of(place), kind, _one_place(image_name, features, kind))
            _check_forms(anchor, features[place], features[anchor.image])
            anchors[place] = anchor
    return anchors


def _one_place(name: Any, features: Mapping[Place, Leaf], option: str) -> Place:
    first, *others = places_named(name, features, option)
    if others:
        raise DataError(f"{option}: {name!r} is a record. Name a feature, as {name_of(first)!r}.")
    return first


def _check_forms(anchor: Anchor, positions: Leaf, image: Leaf) -> None:
    if anchor.kind in WIDTHS:
        widths = (*WIDTHS[anchor.kind], None)  # A list's length is checked as it is read.
        if positions.dtype.kind != "f" or not positions.shape or positions.shape[-1] not in widths:
            raise DataError(anchor.wrong_form_message())
    if len(image.shape) not in (2, 3):
        raise DataError(
            f"{anchor.kind}: {name_of(anchor.image)!r} has the shape {image.shape}. Name an image "
            "or a grid, whose first two axes are its height and its width."
        )
