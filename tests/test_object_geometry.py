"""Tests that each object's box, mask and keypoints stay on it, whatever the steps and the loader.

Object n is painted into channel n of its image, with a shade for each keypoint. The pixels of the
result then show where everything must be.
"""

import os

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import ndimage

import shardsmith
from shardsmith import augment
from shardsmith.augment.tiling import join_batch
from shardsmith.schema.keypoints import KeypointLayout, keypoints_feature
from shardsmith.schema.object_masks import object_mask_feature
from tests.test_batch_geometry import store

features = tfds.features

LEFT, RIGHT, CHIN = 90, 170, 250  # The shades around the keypoints.
FEATURES = {
    "image": features.Image(encoding_format="png"),
    "objects": features.Sequence(
        {
            "bbox": features.BBoxFeature(),
            "label": features.ClassLabel(num_classes=3),
            "keypoints": keypoints_feature(KeypointLayout(["left_eye", "right_eye", "chin"])),
            "mask": object_mask_feature(),
        }
    ),
}


def faces(height, width, rectangles):
    """Returns an example with a face in each rectangle: two eyes above a chin."""
    image = np.zeros((height, width, 3), np.uint8)
    objects = {"bbox": [], "label": [], "keypoints": [], "mask": []}
    for label, (top, left, bottom, right) in enumerate(rectangles):
        face = image[top:bottom, left:right, label]
        rows, columns = face.shape
        face[:] = CHIN
        face[: rows // 2] = np.where(np.arange(columns) < columns // 2, LEFT, RIGHT)
        points = np.array([[0.25, 0.25], [0.25, 0.75], [0.75, 0.5]]) * face.shape + (top, left)
        objects["bbox"].append(
            np.float32([top, left, bottom, right]) / np.float32([height, width] * 2)
        )
        objects["label"].append(label)
        objects["keypoints"].append(np.float32(np.insert(points / (height, width), 2, 2, axis=1)))
        objects["mask"].append(np.uint8(image[..., label, None] > 0))
    return {"image": image, "objects": objects}


FACES = [
    faces(80, 96, [(0, 0, 24, 24), (24, 30, 64, 70), (50, 66, 78, 94)]),
    faces(72, 72, []),
    faces(96, 76, [(30, 20, 66, 52)]),
    faces(74, 90, [(20, 28, 56, 60), (2, 64, 28, 90)]),
    faces(80, 72, []),  # In batches of four, it is a batch with no object.
]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return store(tmp_path_factory.mktemp("data"), FEATURES, FACES)


# Each step leaves at least 64 cells a side, so any may follow any other.
STEPS = {
    "flip": lambda: augment.Flip(),
    "flip down": lambda: augment.Flip("vertical"),
    "transpose": lambda: augment.Transpose(),
    "turn": lambda: augment.Turn(),
    "crop": lambda: augment.RandomCrop(64),
    "pad": lambda: augment.Pad((100, 88), p=0.7),
    "letterbox": lambda: augment.Letterbox((80, 72)),
    "resize": lambda: augment.Resize((70, 84)),
    "resized crop": lambda: augment.ResizedCrop(72, area=(0.3, 1)),
    "affine": lambda: augment.Affine(rotate=30, zoom=0.1, shift=0.2),
    "perspective": lambda: augment.Perspective(0.1),
    "elastic": lambda: augment.Elastic(),
    "noise": lambda: augment.Noise(0.004),
    "one of": lambda: augment.OneOf([augment.Flip(p=1), augment.Turn(2), augment.Transpose(p=1)]),
    "inner": lambda: augment.Compose([augment.Flip(p=1), augment.CenterCrop(64)], p=0.5),
}
PADDINGS = [{}, {"left": True}, {"multiples": {"image": 16}}]
CASES = {
    "chain": st.lists(st.sampled_from(list(STEPS)), min_size=1, max_size=4),
    "padding": st.sampled_from(PADDINGS),
    "seed": st.integers(0, 1000),
}


def few(count):
    """Returns settings for this many drawn cases, each of which is slow. `EXAMPLES` adds more."""
    count += int(os.environ.get("EXAMPLES", "0")) // 20
    return settings(max_examples=count, phases=[Phase.generate])


def shades_around(channel, point):
    row, column = (point[:2] * channel.shape).astype(int)
    return channel[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].astype(int)


def faults_of_object(channel, box, mask, keypoints):
    """Yields each way in which an object's labels are not where its pixels are."""
    is_painted = channel > LEFT // 2
    if ((mask != 0) & ~ndimage.binary_dilation(is_painted, iterations=3)).any():
        yield "the mask covers the background"
    top, left, bottom, right = box * (channel.shape * 2)
    cells = np.argwhere(mask) + 0.5
    if (cells < (top - 2, left - 2)).any() or (cells > (bottom + 2, right + 2)).any():
        yield "the object sticks out of its box"
    if keypoints[:, 2].all() and len(cells) < 0.25 * (bottom - top) * (right - left):
        yield "the box is too large"

    (down, across), (chin_down, chin_across) = keypoints[1:, :2] - keypoints[0, :2]
    if across * chin_down - down * chin_across <= 0:
        yield "the left eye is on the right"
    is_shown = [
        all(
            point[2] == 0 or (abs(shades_around(channel, point) - shade) < 30).any()
            for point, shade in zip(keypoints, shades, strict=True)
        )
        for shades in ([LEFT, RIGHT, CHIN], [RIGHT, LEFT, CHIN])
    ]
    if not any(is_shown):
        yield "a keypoint is off its part of the object"


def faults(batches):
    """Returns what is wrong with some padded batches."""
    found = []
    rows = [
        tf.nest.map_structure(lambda values, row=row: np.asarray(values)[row], batch)
        for batch in batches
        for row in range(len(batch["image"]))
    ]
    assert len(rows) == len(FACES)
    for row in rows:
        image, objects = row["image"], row["objects"]
        labels = objects["label"][objects["label_mask"]]
        for label in range(3):
            is_masked = objects["mask"][objects["label"] == label].any(axis=(0, 3))
            is_solid = ndimage.binary_erosion(image[..., label] > LEFT // 2, iterations=3)
            if (is_solid & ~is_masked).any():
                found.append("an object in view is dropped, or its mask misses a part")
        if objects["mask"][~objects["label_mask"]].any():
            found.append("a dropped object has left its mask")
        for index, label in zip(np.flatnonzero(objects["label_mask"]), labels, strict=True):
            box, mask, points = (objects[name][index] for name in ("bbox", "mask", "keypoints"))
            found += faults_of_object(image[..., label], box, mask[..., 0], points)
    return found


def composed(chain, ends_in_mosaic=False):
    # The steps after a mosaic get a batch, so not all of them may follow it.
    ending = [augment.Mosaic(160), augment.Flip()] if ends_in_mosaic else []
    return augment.Compose([*(STEPS[name]() for name in chain), *ending])


@pytest.mark.parametrize("loader", [shardsmith.load, shardsmith.batches])
@few(2)
@given(ends_in_mosaic=st.booleans(), **CASES)
def test_labels_stay_on_their_objects_in_a_loader(
    dataset, loader, chain, ends_in_mosaic, padding, seed
):
    steps = composed(chain, ends_in_mosaic)
    options = {"augment": steps, "seed": seed, "masks": ["objects/label"], **padding}
    assert faults(loader(dataset, batch_size=4, **options)) == []


@few(8)
@given(**CASES)
def test_labels_stay_on_their_objects_in_single_examples(dataset, chain, padding, seed):
    steps = composed(chain).for_features(dataset.info)
    collate = shardsmith.collate(dataset.info.features, masks=["objects/label"], **padding)
    examples = [steps(face, (seed, index)) for index, face in enumerate(FACES)]
    assert faults([collate(examples)]) == []


def test_steps_take_their_targets_from_the_columns_of_a_data_source(dataset):
    source = shardsmith.data_source(dataset, columns=["image", "objects/keypoints"])
    steps = augment.Compose([augment.Flip(p=1)]).for_features(source.features)
    stored = next(face for face in source if len(face["objects"]["keypoints"]))
    mirrored = stored["objects"]["keypoints"][:, [1, 0, 2]] * (1, -1, 1) + (0, 1, 0)
    np.testing.assert_allclose(steps(stored, 0)["objects"]["keypoints"], mirrored, atol=1e-6)


def test_steps_take_the_tuples_of_a_data_source_by_position(dataset):
    source = shardsmith.data_source(
        dataset, columns=["image", "objects/bbox"], as_supervised=("image", "objects")
    )
    steps = augment.Compose([augment.Flip(p=1)], {0: "image", "1/bbox": "boxes"})
    stored = next(face for face in source if len(face[1]["bbox"]))
    mirrored = stored[1]["bbox"][:, [0, 3, 2, 1]] * (1, -1, 1, -1) + (0, 1, 0, 1)
    np.testing.assert_allclose(steps(stored, 0)[1]["bbox"], mirrored, atol=1e-6)


def test_a_keypoint_that_is_out_of_view_moves_to_its_tile_of_a_mosaic():
    batch = {"image": tf.zeros([1, 8, 8, 3]), "points": tf.constant([[[-0.5, 0.25, 0]]])}
    joined = join_batch(batch, {"image": "image", "points": "keypoints"}, (), batched=True)
    expected = [[y, x, 0] for y in (-0.25, 0.25) for x in (0.125, 0.625)]
    assert sorted(joined["points"][0].numpy().tolist()) == expected


def test_a_mosaic_in_batches_keeps_the_shape_of_a_face_that_a_crop_cut(dataset):
    steps = augment.Compose([augment.CenterCrop((64, 16)), augment.Mosaic(160)])
    batch = next(iter(shardsmith.batches(dataset, batch_size=4, augment=steps)))
    left_eye, right_eye, chin = np.moveaxis(batch["objects"]["keypoints"][..., 1], -1, 0)
    np.testing.assert_allclose(chin, (left_eye + right_eye) / 2, atol=1e-5)
