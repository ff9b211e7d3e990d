"""Follows the advice in each of augmentation's errors and warnings."""

import numpy as np
import pytest
import tensorflow as tf

from shardsmith import DataError, augment
from tests.helpers import picture

IMAGE = picture(height=8, width=8)
GRID = np.zeros((6, 8, 5), np.float32)
BATCH = {"x": np.stack([IMAGE, IMAGE])}
BOX = np.float32([[1, 2, 4, 6]])


def run(data, steps, targets, batched=None, **settings):
    augment.Compose(steps(), targets, **settings)(data, 0, batched=batched)


def case(data, steps, **targets):
    """Returns the arguments of `run`. `steps` is a function, since making a step may be refused."""
    return {"data": data, "steps": steps, "targets": targets}


def flip():
    return [augment.Flip()]


# The advice, what it is given for, and the change that follows it.
ADVICE = [
    ("Set batched", case({"x": GRID}, flip, x="grid"), {"batched": False}),
    (
        "Give a batch axis to all of them",
        case({"x": GRID, "y": GRID[None]}, flip, y="grid", x="grid"),
        {"data": {"x": GRID[None], "y": GRID[None]}},
    ),
    (
        "Divide ymin and ymax",
        case({"x": IMAGE, "y": BOX}, flip, x="image", y="boxes"),
        {"data": {"x": IMAGE, "y": BOX / 8}},
    ),
    (
        "Give each box as ymin, xmin, ymax, xmax",
        case({"x": IMAGE, "y": [[0.5, 0.5, 0.25, 0.25]]}, flip, x="image", y="boxes"),
        {"data": {"x": IMAGE, "y": [[0.5, 0.5, 0.75, 0.75]]}},
    ),
    (
        "Make it multi-hot",
        case(
            BATCH | {"y": tf.ragged.constant([[0, 2], [1]])},
            lambda: [augment.MixUp()],
            x="image",
            y="label",
        ),
        {"data": BATCH | {"y": [[1, 0, 1], [0, 1, 0]]}},
    ),
    (
        "give it a visibility of 0",
        case({"x": IMAGE, "y": [[3.0, 4.0]]}, flip, x="image", y="keypoints"),
        {"data": {"x": IMAGE, "y": [[3.0, 4.0, 0.0]]}},
    ),
    (
        "Set classes",
        case(BATCH | {"y": [0, 2]}, lambda: [augment.MixUp()], x="image", y="label"),
        {"steps": lambda: [augment.MixUp(classes=3)]},
    ),
    (
        "make it float",
        case(BATCH | {"y": [[0, 2], [5, 1]]}, lambda: [augment.MixUp()], x="image", y="label"),
        {"data": BATCH | {"y": [[0.0, 2.0], [5.0, 1.0]]}},
    ),
    (
        "Set only",
        case({"x": IMAGE / 2}, lambda: [augment.Offset(0, 1)], x="image"),
        {"steps": lambda: [augment.Offset(0, 1, only="x")]},
    ),
    (
        "set only to the targets that fit",
        case(
            {"x": IMAGE, "y": GRID[..., 0]},
            lambda: [augment.Normalize([1, 2, 3])],
            x="grid",
            y="grid",
        ),
        {"steps": lambda: [augment.Normalize([1, 2, 3], only="x")]},
    ),
    (
        "never varies, give 1",
        case({"x": IMAGE}, lambda: [augment.Normalize(0, [2, 0, 2])], x="grid"),
        {"steps": lambda: [augment.Normalize(0, [2, 1, 2])]},
    ),
    (
        "Pad or Resize first",
        case({"x": IMAGE}, lambda: [augment.RandomCrop(9)], x="image"),
        {"steps": lambda: [augment.Pad(9), augment.RandomCrop(9)]},
    ),
    (
        "crop to a square first",
        case({"x": np.stack([GRID, GRID])}, lambda: [augment.Turn()], x="grid"),
        {"steps": lambda: [augment.CenterCrop(6), augment.Turn()]},
    ),
    (
        "give 0.999",
        case({"x": IMAGE, "y": BOX / 8}, flip, x="image", y="boxes") | {"min_visibility": 1},
        {"min_visibility": 0.999},
    ),
    (
        "has no values, give 0 and 1",
        case({"x": IMAGE}, lambda: [augment.Normalize([1, None, 1], [2, None, 2])], x="grid"),
        {"steps": lambda: [augment.Normalize([1, 0, 1], [2, 1, 2])]},
    ),
    (
        "Augment before batching",
        case({"x": tf.ragged.stack([IMAGE, IMAGE[:4]])}, flip, x="image"),
        {"data": {"x": IMAGE[:4]}},
    ),
    (
        "Batch them first",
        case({"x": IMAGE}, lambda: [augment.MixUp()], x="image"),
        {"data": BATCH},
    ),
    (
        "Add one to targets",
        case(BATCH | {"y": [0, 2]}, lambda: [augment.MixUp(classes=3)], x="image"),
        {"targets": {"x": "image", "y": "label"}},
    ),
    (
        "Make it float",
        case({"x": IMAGE}, lambda: [augment.Offset(0, 1)], x="grid"),
        {"data": {"x": IMAGE / 1}},
    ),
    (
        "needs RGB.* Set only",
        case({"x": IMAGE, "y": IMAGE[..., :1]}, lambda: [augment.Hue()], x="image", y="image"),
        {"steps": lambda: [augment.Hue(only="x")]},
    ),
    (
        "whole in both resolutions",
        case(
            {"x": IMAGE, "y": IMAGE[:4, :4]}, lambda: [augment.RandomCrop(5)], x="image", y="mask"
        ),
        {"steps": lambda: [augment.RandomCrop(6)]},
    ),
    (
        "Put labels in a record with theirs",
        case(
            {"x": IMAGE, "a": BOX / 8, "b": BOX / 8, "c": [1]},
            flip,
            x="image",
            a="boxes",
            b="boxes",
            c="box_labels",
        ),
        {
            "data": {"x": IMAGE, "a": {"box": BOX / 8, "c": [1]}, "b": BOX / 8},
            "targets": {"x": "image", "a/box": "boxes", "b": "boxes"},
        },
    ),
    (
        "Keep it out of their record",
        case(
            {"x": IMAGE, "a": {"box": BOX / 8, "c": [1, 2]}}, flip, x="image", **{"a/box": "boxes"}
        ),
        {"data": {"x": IMAGE, "a": {"box": BOX / 8}, "c": [1, 2]}},
    ),
]


@pytest.mark.parametrize(("advice", "arguments", "change"), ADVICE, ids=[row[0] for row in ADVICE])
def test_the_advice_of_an_error_works(advice, arguments, change):
    with pytest.raises(DataError, match=advice):
        run(**arguments)
    run(**arguments | change)


LISTS = {"x": IMAGE, "boxes": BOX / 8, "labels": [3]}
CROP_LISTS = case(LISTS, lambda: [augment.CenterCrop(4)], x="image", boxes="boxes")
WARNINGS = [
    (
        "add 'x_mask': 'mask'",
        case({"x": IMAGE, "x_mask": IMAGE[..., 0] > 99}, flip, x="image"),
        {"targets": {"x": "image", "x_mask": "mask"}},
    ),
    (
        "add 'labels': 'box_labels'",
        CROP_LISTS,
        {"targets": {"x": "image", "boxes": "boxes", "labels": "box_labels"}},
    ),
    (
        "add 'labels': 'label'",
        CROP_LISTS,
        {"targets": {"x": "image", "boxes": "boxes", "labels": "label"}},
    ),
    (
        "name it in targets",
        case(BATCH | {"label": [0.0, 1.0]}, lambda: [augment.MixUp()], x="image"),
        {"targets": {"x": "image", "label": "label"}},
    ),
    (
        "Divide mean and deviation by 255",
        case({"x": IMAGE}, lambda: [augment.Normalize(120, 60)], x="image"),
        {"steps": lambda: [augment.Normalize(120 / 255, 60 / 255)]},
    ),
    (
        "put a plain Normalize() before it",
        case({"x": IMAGE}, lambda: [augment.Normalize(0.5, p=0.5)], x="image"),
        {"steps": lambda: [augment.Normalize(), augment.Normalize(0.5, p=0.5)]},
    ),
]
each_warning = pytest.mark.parametrize(
    ("advice", "arguments", "change"), WARNINGS, ids=[row[0] for row in WARNINGS]
)


@each_warning
def test_a_warning_gives_its_advice(warned, advice, arguments, change):
    run(**arguments)
    assert advice in warned()


@each_warning
def test_the_advice_of_a_warning_ends_it(warned, advice, arguments, change):
    run(**arguments | change)
    assert warned() == ""
