"""Tests that `MixUp` and `CutMix` blend every form of label as they blend the pixels."""

import json

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import shardsmith
from shardsmith import DataError, augment

MULTI_HOT = np.array([[1, 0, 1], [0, 1, 1]])
IMAGES = np.float32([np.zeros((8, 8, 1)), np.ones((8, 8, 1))])
TARGETS = {"image": "image", "label": "label"}
each_mixing_step = pytest.mark.parametrize("step", [augment.MixUp, augment.CutMix])


def mixed(step, labels):
    """Mixes a black image and a white one, which have these labels."""
    return augment.Compose([step], TARGETS)({"image": IMAGES, "label": labels}, 0)


def blended_as_pixels(batch, vectors):
    """Returns the vectors of the black and the white image, in the shares that the pixels show."""
    whiteness = np.mean(batch["image"], axis=(1, 2, 3))
    return np.tensordot(np.column_stack([1 - whiteness, whiteness]), vectors, axes=1)


@each_mixing_step
@pytest.mark.parametrize("classes", [None, 3])
@pytest.mark.parametrize("dtype", [np.int64, np.uint8, bool, np.float32])
def test_multi_hot_labels_keep_their_shape(step, classes, dtype):
    batch = mixed(step(1.0, classes=classes), MULTI_HOT.astype(dtype))
    assert_allclose(batch["label"], blended_as_pixels(batch, MULTI_HOT), atol=1e-5)


@pytest.mark.parametrize(
    ("labels", "classes", "vectors"),
    [
        (np.array([True, False]), None, [1, 0]),
        (np.array([True, False]), 2, [[0, 1], [1, 0]]),
        (np.uint8([200, 3]), 300, np.eye(300)[[200, 3]]),
        (np.array([[2], [0]]), 3, np.eye(3)[[[2], [0]]]),
        (np.array([[2, 1], [0, 1]]), 3, np.eye(3)[[[2, 1], [0, 1]]]),
    ],
)
def test_flags_and_ids_are_blended(labels, classes, vectors):
    batch = mixed(augment.MixUp(1.0, classes=classes), labels)
    assert_allclose(batch["label"], blended_as_pixels(batch, vectors), atol=1e-5)


@pytest.mark.parametrize("classes", [None, 3])
def test_multi_hot_labels_that_are_stored_as_lists_are_blended(write, build, classes):
    rows = [
        {"image": image.tolist(), "label": label.tolist()}
        for image, label in zip(IMAGES, MULTI_HOT, strict=True)
    ]
    source = write("a.jsonl", "\n".join(map(json.dumps, rows)))
    builder = build(source, features={"image": "float32[8,8,1]", "label": "list[int64]"})
    compose = augment.Compose([augment.MixUp(1.0, classes=classes)], TARGETS)
    (batch,) = shardsmith.load(builder, batch_size=2, augment=compose, seed=0)
    assert_allclose(batch["label"], blended_as_pixels(batch, MULTI_HOT), atol=1e-5)


def test_a_label_that_is_built_as_multi_hot_is_blended(write, build):
    rows = [{"image": IMAGES[0].tolist(), "label": ["a", "c"]}]
    rows += [{"image": IMAGES[1].tolist(), "label": ["b", "c"]}]
    source = write("a.jsonl", "\n".join(map(json.dumps, rows)))
    builder = build(source, features={"image": "float32[8,8,1]", "label": "multi_hot"})
    compose = augment.Compose([augment.MixUp(1.0)], TARGETS)
    (batch,) = shardsmith.load(builder, batch_size=2, augment=compose, seed=0)
    assert_allclose(batch["label"], blended_as_pixels(batch, MULTI_HOT), atol=1e-5)


@pytest.mark.parametrize(
    ("labels", "classes", "message"),
    [
        ([[0, 2, 1], [1, 1, 0]], 3, "not a 0 or a 1 for each class"),
        ([[0, 2], [1, 1]], None, "not a 0 or a 1 for each class"),
        (tf.ragged.constant([[0, 2], [1]]), 3, "lists of different lengths"),
        (tf.ragged.constant([[0, 2], [1, 2]]), 3, "not a 0 or a 1 for each class"),
        ([0, 3], 3, "more than 3 classes"),
        (["cat", "dog"], 2, "is text"),
    ],
)
def test_labels_that_cannot_be_blended_are_refused(labels, classes, message):
    with pytest.raises(DataError, match=message):
        mixed(augment.MixUp(classes=classes), labels)


def test_an_example_gets_the_steps_before_and_after_batching_or_neither(write, build):
    # The lists make `load` augment around batching. The last step undoes the first.
    rows = [{"x": [[0.0]], "label": row % 2, "list": [1] * (row % 3)} for row in range(64)]
    source = write("a.jsonl", "\n".join(map(json.dumps, rows)))
    builder = build(source, features={"x": "float32[1,1]", "label": "float32"})
    steps = [augment.Offset(1, 1), augment.MixUp(50.0), augment.Scale(0, 0)]
    compose = augment.Compose(steps, {"x": "grid", "label": "label"}, p=0.5)
    (batch,) = shardsmith.load(builder, batch_size=64, augment=compose, seed=0)
    assert not batch["x"].numpy().any()


def test_a_label_that_is_not_mixed_is_warned_of(warned):
    augment.Compose([augment.MixUp()], {"image": "image"})({"image": IMAGES, "label": [0, 1]}, 0)
    assert "leave 'label' as it is" in warned()


def test_a_label_of_text_passes_through_compiled_steps():
    dataset = tf.data.Dataset.from_tensors({"image": IMAGES[0], "label": "cat"})
    (example,) = augment.Compose([augment.Flip()], TARGETS).apply(dataset)
    assert example["label"] == "cat"
