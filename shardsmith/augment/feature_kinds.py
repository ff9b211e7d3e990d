"""Tells from a dataset's features which of them the steps must transform, and as what kind.

What a feature declares is certain. Where only its name or its shape says that it lies on the
picture, a wrong guess would move it wrongly or leave it behind, so the user is asked.
"""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from shardsmith import upstream
from shardsmith.augment.kinds import COORDINATES, KINDS, PICTURES
from shardsmith.augment.steps.base import Operation
from shardsmith.augment.steps.displacing import displaces
from shardsmith.augment.steps.filling import has_fill_step
from shardsmith.core.names import is_named_as_labels, positions_named
from shardsmith.core.structure import Place, leaves, name_of
from shardsmith.errors import DataError, list_some
from shardsmith.schema.keypoints import KeypointLayout, declared_keypoints
from shardsmith.schema.labels.multi_hot import stored_classes
from shardsmith.schema.leaf_features import has_usual_format, leaf_features
from shardsmith.schema.types import Feature, Shape, features

_MASK_NAME = re.compile(r"mask|seg|annotation|trimap|(?<![a-z])(gt|truth)(?![a-z])")
_DEPTH_NAME = re.compile(r"depth|disparity")
_TURNING_NAME = re.compile(r"(?<![a-z])([uv][aos]?|dir|direction|flow|wind|velocity)(?![a-z])")
_INPUT_NAMES = ("image", "input")
_MOST_COLUMNS = 4  # A tensor that is no wider is a list of something, and no picture.


class _Guess(NamedTuple):
    """Holds the kind that a feature seems to be, or None if it is of a form that none has."""

    kind: str | None
    is_certain: bool = True


def targets_of(
    dataset: Feature,
    steps: Operation,
    stated: Mapping[Place, str | None] | None = None,
    unused: Collection[Place] = (),
) -> dict[str, str]:
    """Returns the targets that some steps have in a dataset. The main picture comes first.

    Args:
        dataset: Its features.
        steps: The steps.
        stated: The kinds that the user gave elsewhere. None says to leave a feature alone.
        unused: The features that the user will not get, and so is not asked about.

    Raises:
        DataError: If there is no picture, or the kind of a feature is in doubt.
    """
    shapes = {place: tuple(info.shape) for place, info in leaves(dataset.get_tensor_info()).items()}
    guesses = {
        place: guess
        for place, feature, is_listed in leaf_features(dataset)
        if (guess := _guess(place, feature, shapes.get(place, ()), is_listed))
        and (guess.kind != "label" or steps.needs_batch)
        and (guess.is_certain or place not in unused)
    }
    for place, kind in (stated or {}).items():
        guesses.pop(place, None)
        if kind is not None:
            guesses[place] = _Guess(kind)
    # The order of stored features is not fixed, and sizes are measured in the first target.
    places = sorted(guesses, key=lambda place: _precedence(place, guesses[place]))
    pictures = [place for place in places if guesses[place].kind in PICTURES]
    if not pictures:
        raise DataError(
            f"None of {list_some(map(name_of, shapes))} is an image, a mask or a grid, so the "
            "steps have nothing to change. Add one to columns, or name it in targets."
        )
    for place in pictures[1:]:
        if guesses[place].kind != "image" and not _may_overlay(shapes[place], shapes[pictures[0]]):
            guesses[place] = guesses[place]._replace(is_certain=False)

    if displaces(steps):
        at_stake = places
    else:  # Positions stay true, and so do the other pictures unless they are all changed.
        changes_all = steps.moves or steps.needs_batch or has_fill_step(steps)
        at_stake = pictures if changes_all else pictures[:1]
    doubtful = [at for at in at_stake if not guesses[at].is_certain and at not in unused]
    if doubtful:
        raise DataError(_question({place: guesses[place] for place in places}, doubtful))
    certain = {name_of(place): guesses[place].kind for place in places if guesses[place].is_certain}
    return {name: kind for name, kind in certain.items() if kind}


def keypoint_layouts(dataset: Feature) -> dict[str, KeypointLayout]:
    """Returns the layout of each feature that a dataset declares as keypoints, by its name."""
    layouts = {name_of(at): declared_keypoints(each) for at, each, _ in leaf_features(dataset)}
    return {name: layout for name, layout in layouts.items() if layout}


def _guess(place: Place, feature: Feature, shape: Shape, is_listed: bool) -> _Guess | None:
    """Returns what a feature seems to be, or None if it has no place in the picture."""
    name = name_of(place[-1:]).lower()
    if isinstance(feature, features.ClassLabel) or stored_classes(feature):
        return None if is_listed else _Guess("label")
    if declared_keypoints(feature):
        return _Guess("keypoints") if len(shape) <= 3 else _Guess(None, is_certain=False)
    if isinstance(feature, features.BBoxFeature):
        is_usual = has_usual_format(feature) and len(shape) == 2
        return _Guess("boxes") if is_usual else _Guess(None, is_certain=False)
    if isinstance(feature, features.Image):
        return _guess_image(name, feature, shape)
    if isinstance(feature, features.Audio):
        return None
    if isinstance(feature, features.Tensor) and np.dtype(feature.np_dtype).kind in "biuf":
        return _guess_tensor(name, np.dtype(feature.np_dtype), shape, is_listed)
    return None


def _guess_image(name: str, image: Feature, shape: Shape) -> _Guess:
    if len(shape) > 3:
        is_object_mask = upstream.is_mask(image) and len(shape) == 4
        return _Guess("object_masks", is_object_mask)
    if upstream.is_mask(image):
        return _Guess("mask")
    if _TURNING_NAME.search(name):
        return _Guess("image", is_certain=False)
    if _MASK_NAME.search(name) or is_named_as_labels(name):
        return _Guess("mask", is_certain=False)
    return _Guess("grid") if _DEPTH_NAME.search(name) else _Guess("image")


def _guess_tensor(name: str, dtype: np.dtype, shape: Shape, is_listed: bool) -> _Guess | None:
    if shape and (kind := positions_named(name)):
        return _Guess(kind, is_certain=False)
    if is_listed or len(shape) not in (2, 3):
        return None
    if any(side is not None and side <= _MOST_COLUMNS for side in shape[:2]):
        return None
    if _TURNING_NAME.search(name):
        return _Guess("vector" if shape[2:] == (2,) else "grid", is_certain=False)
    has_bands = shape[2:] not in ((), (1,))
    if dtype.kind == "f" or (dtype.kind != "b" and has_bands):
        return _Guess("mask", is_certain=False) if _MASK_NAME.search(name) else _Guess("grid")
    return _Guess("mask")  # Whole numbers may be ids. As a mask, they get no value that is untrue.


def _may_overlay(shape: Shape, picture: Shape) -> bool:
    """Tells whether a raster has a picture's proportions, or varies in size as that does."""
    (height, width), (picture_height, picture_width) = shape[:2], picture[:2]
    if height and width and picture_height and picture_width:
        return height * picture_width == width * picture_height
    return shape[:2] in (picture[:2], (None, None))


def _precedence(place: Place, guess: _Guess) -> tuple[bool, bool, int, str]:
    order = ("image", "grid", *PICTURES, *COORDINATES, *KINDS, None)
    name = name_of(place)
    return name not in _INPUT_NAMES, not guess.is_certain, order.index(guess.kind), name


def _question(guesses: Mapping[Place, _Guess], doubtful: Collection[Place]) -> str:
    likely = {name_of(place): guess.kind for place, guess in guesses.items() if guess.kind}
    return (
        f"The dataset does not say how {list_some(map(name_of, doubtful))} must move with the "
        f"picture. Give the Compose its targets, which may be {likely}. Check each kind: a "
        "'vector' or a 'direction' also turns, and positions must be y, x from 0 to 1. A feature "
        "that you leave out stays where it is."
    )
