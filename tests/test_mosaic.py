"""`Mosaic` shows four examples with all their objects, in both loaders and on any hosts.

Each object is a rectangle whose pixels have a shade of their own, which is also its label.
"""

import copy
import dataclasses

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from numpy.testing import assert_allclose, assert_array_equal

import shardsmith
from shardsmith import DataError, augment
from shardsmith.loading.batching.hosts import Host
from shardsmith.schema.keypoints import KeypointLayout, keypoints_feature
from shardsmith.schema.object_masks import object_mask_feature
from tests.test_batch_geometry import store

features = tfds.features

SIDE = 64
MASK = object_mask_feature()
FEATURES = {
    "id": np.int64,
    "image": features.Image(shape=(None, None, 1), encoding_format="png"),
    "regions": MASK,
    "objects": features.Sequence(
        {
            "bbox": features.BBoxFeature(),
            "shade": np.int64,
            "name": features.Text(),
            "keypoints": keypoints_feature(KeypointLayout(["middle"])),
            "mask": MASK,
        }
    ),
}


def painted(number, height, width, boxes):
    image = np.zeros((height, width, 1), np.uint8)
    objects = []
    for index, box in enumerate(np.float32(boxes)):
        shade = 101 + 20 * number + 10 * index
        top, left, bottom, right = (box * (height, width, height, width)).astype(int)
        image[top:bottom, left:right] = shade
        middle = np.float32([[*(box[:2] + box[2:]) / 2, 2]])
        mask = np.uint8(image == shade)
        objects.append(
            {"bbox": box, "shade": shade, "name": str(shade), "keypoints": middle, "mask": mask}
        )
    return {"id": number, "image": image, "regions": image, "objects": objects}


EXAMPLES = [
    painted(0, 32, 48, [(0, 0, 0.5, 0.375), (0.5, 0.625, 1, 1)]),
    painted(1, 40, 40, []),
    painted(2, 80, 48, [(0.25, 0.25, 0.75, 1)]),
    painted(3, 24, 32, [(0.5, 0, 1, 0.5)]),
    painted(4, 48, 48, [(0, 0.5, 0.375, 1), (0.625, 0, 1, 0.5)]),
    painted(5, 32, 32, []),
    painted(6, 16, 24, []),  # In batches of six, it is alone, and no tile has an object.
]
STEPS = augment.Compose([augment.Mosaic(SIDE, zoom=(1, 1.3), p=0.8), augment.Flip()])
PADDING = {"values": {"objects/shade": -1}}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return store(tmp_path_factory.mktemp("data"), FEATURES, EXAMPLES)


def rows_of(batches):
    return [
        tf.nest.map_structure(lambda values, row=row: np.asarray(values)[row], batch)
        for batch in batches
        for row in range(len(batch["id"]))
    ]


@pytest.fixture(scope="module")
def whole(dataset):
    return shardsmith.batches(dataset, batch_size=6, augment=STEPS, seed=1, **PADDING)


@pytest.fixture(scope="module", params=["batches", "load"])
def rows(request, dataset):
    if request.param == "batches":
        return rows_of(request.getfixturevalue("whole"))
    return rows_of(shardsmith.load(dataset, batch_size=6, augment=STEPS, seed=1, **PADDING))


@pytest.fixture
def objects(rows):
    """Each object that is left, with the cells in which the mask of regions has its shade."""
    return [
        {name: values[index] for name, values in row["objects"].items()}
        | {"cells": row["regions"] == shade, "image": row["image"]}
        for row in rows
        for index, shade in enumerate(row["objects"]["shade"])
        if shade >= 0
    ]


def test_an_example_keeps_its_own_other_features(rows):
    assert [row["id"] for row in rows] == list(range(len(EXAMPLES)))


def test_objects_come_from_the_three_examples_before(rows):
    shown = [(row["id"], shade) for row in rows for shade in row["objects"]["shade"] if shade >= 0]
    assert {(own - (shade - 101) // 20) % 6 for own, shade in shown} == {0, 1, 2, 3}


def test_every_object_in_view_is_listed(rows):
    unlisted = [set(row["regions"].ravel()) - {0, *row["objects"]["shade"]} for row in rows]
    assert set().union(*unlisted) == set()


def test_boxes_are_around_their_objects(objects):
    shown = [each for each in objects if each["cells"].any()]
    cells = [np.argwhere(each["cells"][..., 0]) for each in shown]
    expected = [[*each.min(axis=0), *each.max(axis=0) + 1] for each in cells]
    assert_allclose([each["bbox"] * SIDE for each in shown], expected, atol=1.3)


def test_masks_cover_their_objects(objects):
    assert_array_equal([each["mask"] for each in objects], [each["cells"] for each in objects])


def test_keypoints_are_on_their_objects(objects):
    visible = [each for each in objects if each["keypoints"][0, 2]]
    shades = [each["image"][(*np.int64(each["keypoints"][0, :2] * SIDE), 0)] for each in visible]
    assert shades == [each["shade"] for each in visible]


def test_texts_stay_with_their_objects(objects):
    assert [int(each["name"]) for each in objects] == [each["shade"] for each in objects]


def test_two_hosts_give_the_batches_of_one(whole):
    hosts = [copy.copy(whole), copy.copy(whole)]
    for rank, host in enumerate(hosts):  # Making them anew would trace all the steps again.
        host._maker = dataclasses.replace(whole._maker, host=Host(rank, 2, None))
    parts = [part for step in zip(*hosts, strict=True) for part in step]
    np.testing.assert_equal(rows_of(parts), rows_of(whole))


def test_a_host_with_no_examples_pads_a_fixed_count_as_the_others_do(tmp_path):
    boxes = features.Sequence(features.BBoxFeature(), length=1)
    example = {"image": np.zeros((4, 4, 3), np.uint8), "boxes": [np.float32([0, 0, 1, 1])]}
    dataset = store(tmp_path, {"image": features.Image(shape=(4, 4, 3)), "boxes": boxes}, [example])
    steps = augment.Compose([augment.Mosaic()])
    (batch,) = shardsmith.batches(dataset, batch_size=1, host=(1, 2), augment=steps)
    assert batch["boxes"].shape == (0, 4, 4)


SQUARES = np.arange(4 * 4 * 4, dtype=np.float32).reshape(4, 4, 4, 1)
BOXES = np.float32([[[0, 0, 0.5, 1], [0, 0, 0, 0]]] * 4)
PADDED = {
    "image": SQUARES,
    "objects": {
        "bbox": BOXES,
        "label": np.int64([[0, -1], [1, -1], [2, -1], [3, -1]]),
        "label_length": np.int64([1, 1, 1, 1]),
    },
}
TARGETS = {"image": "image", "objects/bbox": "boxes"}


@pytest.fixture(scope="module")
def even():
    return augment.Compose([augment.Mosaic(shift=0)], TARGETS)(PADDED, seed=0)


def test_an_even_mosaic_is_four_halved_pictures(even):
    halves = SQUARES.reshape(4, 2, 2, 2, 2).mean(axis=(2, 4))
    expected = np.block([[halves[1], halves[0]], [halves[3], halves[2]]])
    assert_allclose(even["image"][1, ..., 0], expected)


def test_padding_goes_after_the_objects_of_all_four(even):
    assert_array_equal(even["objects"]["label"][1], [1, 0, 3, 2, -1, -1, -1, -1])


def test_lengths_count_the_objects_of_all_four(even):
    assert_array_equal(even["objects"]["label_length"], 4)


def test_an_example_that_p_skips_keeps_its_picture():
    result = augment.Compose([augment.Mosaic(4, p=0)], TARGETS)(PADDED, seed=0)
    assert_array_equal(result["image"], SQUARES)


def test_an_example_that_p_skips_keeps_only_its_boxes():
    result = augment.Compose([augment.Mosaic(p=0)], TARGETS)(PADDED, seed=0)
    assert_allclose(result["objects"]["bbox"], np.pad(BOXES, [(0, 0), (0, 6), (0, 0)]))


@pytest.mark.parametrize(
    "wrap", [lambda step: augment.OneOf([step]), lambda step: augment.Compose([step], p=0.5)]
)
def test_a_mosaic_for_only_some_examples_needs_its_own_p(wrap):
    with pytest.raises(DataError, match="a p of its own"):
        augment.Compose([wrap(augment.Mosaic(8))])


@pytest.mark.parametrize(
    ("data", "targets", "error"),
    [
        ({"x": SQUARES[0]}, {}, "Batch them first"),
        ({"x": SQUARES, "y": np.arange(4)}, {"y": "label"}, "'y' describes only one"),
        ({"x": tf.ragged.stack([SQUARES[0], SQUARES[1, :2]])}, {}, "Give Mosaic a size"),
    ],
)
def test_what_cannot_be_joined_is_refused(data, targets, error):
    with pytest.raises(DataError, match=error):
        augment.Compose([augment.Mosaic()], {"x": "image"} | targets)(data, seed=0)
