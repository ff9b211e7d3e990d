"""Decides all that padding does to a batch, and warns where the result could be misread."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from shardsmith.core.findings import log_warning
from shardsmith.core.names import is_named_as_labels
from shardsmith.core.structure import Place, name_of
from shardsmith.errors import DataError, list_some
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.features.roles import RASTERS, Role, suspected_positions
from shardsmith.loading.padding.anchors import KINDS, Anchor, Anchors, given_anchors
from shardsmith.loading.padding.box_format import Conversion, plan_conversions
from shardsmith.loading.padding.rules import Padding, Rule


class PaddingPlan(NamedTuple):
    """Holds all that padding does.

    Attributes:
        rules: A rule for each feature that has an axis to pad.
        anchors: An anchor for each feature of boxes or keypoints that moves with its image.
        masks: An anchor for each list of masks that takes its image's size. Its rule has one axis.
        conversions: What `box_format` does to each feature of boxes or keypoints.
        values: The pad value of every feature, for the rows that fill up a batch.
    """

    rules: dict[Place, Rule]
    anchors: dict[Place, Anchor]
    masks: dict[Place, Anchor]
    conversions: dict[Place, Conversion]
    values: dict[Place, Any]


def plan_padding(
    padding: Padding,
    leaves: Mapping[Place, Leaf],
    roles: Mapping[Place, Role],
    known: Anchors,
    *,
    spare_labels: bool = False,
) -> PaddingPlan:
    """Returns the plan for batches of these features.

    Args:
        padding: The user's options.
        leaves: The features of one example.
        roles: The role of each feature that the user will get. No other is warned of.
        known: The anchors that are known without the options, which override them.
        spare_labels: Whether labels and masks are padded with a value that is no class, unless
            the user chose one.

    Raises:
        DataError: If an option does not fit a feature.
    """
    rules = padding.rules(leaves)
    roles = {place: role for place, role in roles.items() if place in leaves}
    for place, role in roles.items():
        if spare_labels and role in (Role.LABEL, Role.MASK):
            rules[place] = _with_spare_value(rules[place])
    values = {place: rule.value for place, rule in rules.items()}
    rules = {place: rule for place, rule in rules.items() if rule.rank > 0}
    anchors = _anchors_among(leaves, padding, known)
    conversions = plan_conversions(padding.box_format, leaves, roles, anchors)
    masks = _masks_that_follow(padding, leaves, rules, anchors)
    for place in masks:
        rule = rules[place]
        rules[place] = dataclasses.replace(rule, sizes=rule.sizes[:1], multiples=rule.multiples[:1])
    moving = {
        place: anchor
        for place, anchor in anchors.items()
        if anchor and anchor.kind != "object_masks" and anchor.image in rules
    }

    images = [
        rules[place]
        for place, role in roles.items()
        if place not in masks and _is_resized_raster(role, rules.get(place))
    ]
    if images:
        _warn_of_opposite_sides(images)
        for place, role in roles.items():
            if place not in anchors:
                _warn_of_loose_positions(place, leaves[place], role, images)
    for place, anchor in moving.items():
        if place in roles and anchor.kind == "boxes" and rules[anchor.image].may_cut:
            log_warning(
                f"truncate cuts {name_of(anchor.image)!r}, so a box of {anchor.name!r} that lies "
                "wholly outside what is left becomes 0, 0, 0, 0 and keeps its label. To drop such "
                "boxes with their labels, crop with augment instead."
            )
    _warn_of_padding_with_a_class(roles, rules)
    return PaddingPlan(rules, moving, masks, conversions, values)


def plan_unpadded(
    padding: Padding, leaves: Mapping[Place, Leaf], roles: Mapping[Place, Role], known: Anchors
) -> dict[Place, Conversion]:
    """Returns what `box_format` does to examples that are not padded."""
    if padding.box_format is None:
        return {}
    anchors = _anchors_among(leaves, padding, known)
    return plan_conversions(padding.box_format, leaves, roles, anchors)


def _anchors_among(leaves: Mapping[Place, Leaf], padding: Padding, known: Anchors) -> Anchors:
    """Returns the known anchors whose features are all there, and those that the options give."""
    anchors: Anchors = {
        place: anchor
        for place, anchor in known.items()
        if anchor and place in leaves and anchor.image in leaves
    }
    return anchors | given_anchors(padding, leaves)


def _masks_that_follow(
    padding: Padding, leaves: Mapping[Place, Leaf], rules: Mapping[Place, Rule], anchors: Anchors
) -> dict[Place, Anchor]:
    """Returns the lists of masks that take their image's size, since nothing gives them another.

    By themselves they would come out too small whenever the largest image has no objects.
    """
    sized_by_user = padding.places_with_inner_sizes(leaves)
    masks = {}
    for place, anchor in anchors.items():
        if anchor is None or anchor.kind != "object_masks" or place in sized_by_user:
            continue
        shape, image_shape = leaves[place].shape, leaves[anchor.image].shape
        has_channels_last = len(shape) == 4 and None not in (shape[-1], image_shape[-1])
        if place in rules and has_channels_last and shape[1:3] in ((None, None), image_shape[:2]):
            masks[place] = anchor
        elif place in given_anchors(padding, leaves):
            raise DataError(
                f"object_masks: {anchor.name!r} has the shape {shape}, and its image has "
                f"{image_shape}. Name a list of masks of the image's size, with channels last."
            )
    return masks


def _with_spare_value(rule: Rule) -> Rule:
    dtype = rule.leaf.dtype
    if rule.has_given_value or dtype.kind not in "iu":
        return rule
    return dataclasses.replace(rule, value=dtype.type(_spare_value(dtype)), has_given_value=True)


def _spare_value(dtype: np.dtype) -> int:
    """Returns the integer of a type that is least likely to be a class."""
    return -1 if dtype.kind == "i" else np.iinfo(dtype).max


def _is_resized_raster(role: Role, rule: Rule | None) -> bool:
    """Tells whether a feature is an image, a mask or a grid whose size padding may change."""
    if rule is None or not (rule.may_pad or rule.may_cut):
        return False
    if role is Role.GRID:  # A matrix with one padded axis is more likely a list of vectors.
        return rule.rank >= 2 or len(rule.leaf.shape) == 3
    return role in (*RASTERS, Role.FRAMES, Role.OBJECT_MASKS)


def _warn_of_opposite_sides(images: list[Rule]) -> None:
    if len({image.pads_left for image in images}) > 1:
        log_warning(
            f"left pads only some of {list_some(image.name for image in images)} at the start, so "
            "they do not line up. If they show the same scene, name them all in left."
        )


def _warn_of_loose_positions(place: Place, leaf: Leaf, role: Role, images: list[Rule]) -> None:
    """Warns of a feature that may lie on a padded image, and is not known to move with it."""
    name = name_of(place)
    kind = suspected_positions(place, leaf, role)
    image_names = [image.name for image in images if image.name != name]
    # Whole numbers are pixels, which stay true while the image's first corner stays put.
    stays_true = leaf.dtype.kind != "f" and not any(image.pads_left for image in images)
    if kind is None or not image_names or stays_true:
        return
    if role in KINDS and all(len(image.leaf.shape) == 4 for image in images):
        mend = "If it lies on an image, add that to columns."
    else:
        mend = (
            f"If it holds {kind} from 0 to 1, with y first, name their image, as in "
            f"{kind}={{{name!r}: {image_names[0]!r}}}."
        )
    log_warning(
        f"Padding changes the size of {list_some(image_names)}, and leaves {name!r} as it is. "
        f"{mend} If not, set {kind}={{{name!r}: None}}."
    )


def _warn_of_padding_with_a_class(roles: Mapping[Place, Role], rules: Mapping[Place, Rule]) -> None:
    """Warns of class ids that are padded with 0, where nothing tells that from class 0."""
    marked = [place for place, rule in rules.items() if rule.adds_mask or rule.adds_lengths]
    has_marked_raster = any(roles.get(place) in RASTERS for place in marked)
    for place, role in roles.items():
        rule = rules.get(place)
        if rule is None or not rule.may_pad or rule.has_given_value:
            continue
        holds_classes = role in (Role.LABEL, Role.MASK) or is_named_as_labels(rule.name)
        is_marked = any(_share_a_list(place, other) for other in marked)
        is_marked |= role in RASTERS and has_marked_raster
        if holds_classes and rule.leaf.dtype.kind in "iu" and not is_marked:
            spare_value = _spare_value(rule.leaf.dtype)
            log_warning(
                f"{rule.name!r} is padded with 0, and nothing tells that from class 0. "
                f"Set masks=[{rule.name!r}], or values={{{rule.name!r}: {spare_value}}}."
            )


def _share_a_list(place: Place, other: Place) -> bool:
    """Tells whether two features are one, or fields of one record, so that a mask serves both."""
    record = place[:-1]
    is_in_record = bool(record) and isinstance(record[-1], str)
    return place == other or (is_in_record and record == other[:-1])
