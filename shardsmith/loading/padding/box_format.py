"""Gives boxes and keypoints the form that a model wants. NumPy and TensorFlow share this."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from shardsmith.core.structure import Place, name_of
from shardsmith.errors import DataError, short_repr
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.features.roles import Role
from shardsmith.loading.padding.anchors import KINDS, Anchor, Anchors

_ORDERS = ("xyxy", "yxyx", "xywh", "yxhw", "cxcywh", "cycxhw")
_FRACTIONS = "rel_"  # As in the names of TFDS's and Keras's formats.


@dataclasses.dataclass(frozen=True)
class Conversion:
    """Says how one feature of boxes or keypoints is converted.

    Attributes:
        anchor: The feature, and its image. Fractions need no image.
        order: What the four numbers of a box are, such as "xywh".
        in_pixels: Whether they count pixels, and not fractions of the image.
    """

    anchor: Anchor
    order: str
    in_pixels: bool

    def apply(
        self, positions: Any, sizes: Any, concatenate: Callable[[list[Any], int], Any]
    ) -> Any:
        """Converts rows of positions from their stored form.

        Args:
            positions: A row for each box or keypoint.
            sizes: For each row, the height and width that 1 stands for.
            concatenate: NumPy's function of that name, or TensorFlow's.
        """
        step = -1 if self.order.removeprefix("c").startswith("x") else 1
        first = (positions[:, :2] * sizes)[:, ::step]
        if self.anchor.kind == "keypoints":
            return concatenate([first, positions[:, 2:]], 1)
        last = (positions[:, 2:] * sizes)[:, ::step]
        place = (first + last) / 2 if self.order.startswith("c") else first
        return concatenate([place, last - first if "w" in self.order else last], 1)


def plan_conversions(
    box_format: Any, leaves: Mapping[Place, Leaf], roles: Mapping[Place, Role], anchors: Anchors
) -> dict[Place, Conversion]:
    """Returns a conversion for each feature of boxes or keypoints that the user will get.

    Raises:
        DataError: If there is no such format, or it is not known how to apply it.
    """
    if box_format is None:
        return {}
    order = str(box_format).removeprefix(_FRACTIONS)
    if order not in _ORDERS:
        raise DataError(
            f"box_format cannot be {short_repr(box_format)}. For pixels, choose from "
            f"{', '.join(_ORDERS)}. For fractions from 0 to 1, put {_FRACTIONS} before one."
        )
    in_pixels = order == box_format
    conversions = {}
    for place in leaves:
        if place in anchors:
            anchor = anchors[place]
        else:
            anchor = _without_image(place, roles.get(place), order if in_pixels else None)
        if anchor is not None and anchor.kind != "object_masks":
            conversions[place] = Conversion(anchor, order, in_pixels)
    if not conversions:
        raise DataError(
            "box_format is set, and no feature is known to hold boxes or keypoints. Name them "
            "and their image, as in boxes={'objects/bbox': 'image'}, or leave box_format out."
        )
    return conversions


def _without_image(place: Place, role: Role | None, order_in_pixels: str | None) -> Anchor | None:
    """Returns an anchor for positions whose image is unknown, and None for any other feature."""
    name = name_of(place)
    if role is Role.OTHER_BOXES:
        raise DataError(
            f"box_format converts ymin, xmin, ymax, xmax from 0 to 1, and {name!r} is not "
            f"declared so. If it is so, set boxes={{{name!r}: IMAGE}}. To leave it alone, set "
            f"boxes={{{name!r}: None}}."
        )
    if role not in (Role.BOXES, Role.KEYPOINTS):
        return None
    if order_in_pixels:
        raise DataError(
            f"box_format={order_in_pixels!r} counts pixels, so it needs the image of {name!r}. "
            f"Read that image too, and if there are several set {KINDS[role]}={{{name!r}: "
            f"IMAGE}}. For fractions, set box_format={_FRACTIONS + order_in_pixels!r}."
        )
    return Anchor(name, KINDS[role], image=())
