"""Fits an augmentation's targets to a dataset's features, and finds what they leave behind."""

from collections.abc import Collection, Mapping
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith import augment
from shardsmith.augment import kinds
from shardsmith.augment.feature_kinds import targets_of
from shardsmith.augment.steps.displacing import displaces
from shardsmith.core.findings import log_warning
from shardsmith.core.structure import Place, name_of, places_named
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.features.roles import Role, suspected_positions
from shardsmith.loading.features.selection import select_features
from shardsmith.loading.padding.anchors import Anchor, Anchors, given_anchors
from shardsmith.loading.padding.rules import Padding


def fitted(
    compose: augment.Compose,
    features: tfds.features.FeaturesDict,
    leaves: Mapping[Place, Leaf],
    returned: Collection[Place] | None,
    padding: Padding,
) -> augment.Compose:
    """Returns an augmentation with the targets and the flip pairs that it lacks.

    Args:
        compose: The augmentation.
        features: The features of the dataset.
        leaves: Those that are read.
        returned: Those that the user will get, or None for all that are read.
        padding: The user's options, of which `boxes` and `keypoints` say what lies on a picture.
    """
    if not compose.targets:
        read = select_features(features, list(map(name_of, leaves)))
        given = given_anchors(padding, leaves)
        stated = {place: anchor.kind if anchor else None for place, anchor in given.items()}
        unused = () if returned is None else leaves.keys() - returned
        compose = compose.with_targets(targets_of(read, compose, stated, unused))
    return compose.for_features(features)


def target_anchors(compose: augment.Compose, leaves: Mapping[Place, Leaf]) -> Anchors:
    """Ties the boxes and keypoints among the targets to the first raster, as the steps do."""
    targets = _kinds_by_place(compose, leaves)
    image = _rasters(targets)[0]
    return {
        place: Anchor(name_of(place), kind, image)
        for place, kind in targets.items()
        if kind in kinds.COORDINATES
    }


def rasters_of_one_size(
    compose: augment.Compose, leaves: Mapping[Place, Leaf], batch: Mapping[Place, Any]
) -> list[Place]:
    """Returns the rasters among the targets, if the steps have brought their examples to one size.

    A mask follows its image's size in the graph, so its own shape does not show that.
    """
    rasters = _rasters(_kinds_by_place(compose, leaves))
    has_varied = None in leaves[rasters[0]].shape
    return rasters if has_varied and isinstance(batch[rasters[0]], tf.Tensor) else []


def warn_of_features_left_behind(
    compose: augment.Compose,
    leaves: Mapping[Place, Leaf],
    roles: Mapping[Place, Role],
    given: Anchors,
) -> None:
    """Warns of each feature that seems to lie on a raster which the steps move without it.

    Args:
        compose: The augmentation.
        leaves: The features that are read.
        roles: The role of each feature that the user will get.
        given: What the options `boxes` and `keypoints` say.
    """
    if not displaces(compose):
        return
    targets = _kinds_by_place(compose, leaves)
    rasters = _rasters(targets)
    for place, role in roles.items():
        if place in targets or place not in leaves:
            continue
        if place in given:
            anchor = given[place]
            kind = anchor.kind if anchor is not None and anchor.image in rasters else None
        else:
            kind = _suspected_kind(place, leaves[place], role, leaves[rasters[0]])
        if kind is not None:
            log_warning(_left_behind_warning(name_of(place), kind, name_of(rasters[0])))


def _suspected_kind(place: Place, leaf: Leaf, role: Role, raster: Leaf) -> str | None:
    """Returns the kind of target that a feature seems to be, if it seems to lie on the raster."""
    if kind := suspected_positions(place, leaf, role):
        return kind
    if role is Role.GRID and (len(leaf.shape) == 3 or leaf.shape == raster.shape[:2]):
        return "grid" if leaf.dtype.kind == "f" else "mask"
    return {Role.IMAGE: "image", Role.MASK: "mask", Role.OBJECT_MASKS: "object_masks"}.get(role)


def _left_behind_warning(name: str, kind: str, raster: str) -> str:
    if kind in kinds.COORDINATES:
        otherwise = f"set {kind}={{{name!r}: None}}"
    else:
        otherwise = "leave it out of columns, or augment with Compose.apply"
    return (
        f"augment moves {raster!r}, and leaves {name!r} where it was. If it shows the same scene, "
        f"add {name!r}: {kind!r} to targets. If not, {otherwise}."
    )


def _kinds_by_place(compose: augment.Compose, leaves: Mapping[Place, Leaf]) -> dict[Place, str]:
    kinds.check_kinds(compose.targets)
    by_place = {}
    for key, kind in compose.targets.items():
        for name in kinds.feature_names(key):
            by_place.update(dict.fromkeys(places_named(name, leaves, "targets"), kind))
    # A list of masks is no picture, whichever of the two kinds it was given.
    lists = [at for at, kind in by_place.items() if kind == "mask" and len(leaves[at].shape) == 4]
    return by_place | dict.fromkeys(lists, "object_masks")


def _rasters(targets: Mapping[Place, str]) -> list[Place]:
    return [place for place, kind in targets.items() if kind in kinds.PICTURES]
