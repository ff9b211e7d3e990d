"""Tests the targets that a dataset's features give, and what happens to those of each object."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from numpy.testing import assert_allclose, assert_array_equal

import shardsmith
from shardsmith import DataError, augment
from shardsmith.schema.keypoints import KeypointLayout, declared_keypoints, keypoints_feature
from tests.helpers import picture, plain
from tests.test_batch_geometry import SCENE_FEATURES, SCENES, store
from tests.test_object_geometry import FACES, FEATURES

features = tfds.features

IMAGE = features.Image()
MASK = features.Image(shape=(None, None, 1), use_colormap=True)
LABEL = features.ClassLabel(num_classes=2)
MIRROR = augment.Flip(p=1)


def tensor(*shape, dtype=np.float32):
    return features.Tensor(shape=shape, dtype=dtype, encoding="bytes")


def fitted(connectors, steps=(MIRROR,), **settings):
    return augment.Compose(steps, **settings).for_features(features.FeaturesDict(connectors))


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    return store(tmp_path_factory.mktemp("data"), FEATURES, FACES[:2])


# Declaring keypoints.


@pytest.mark.parametrize(
    ("names", "flipped"),
    [
        (["nose", "left_eye", "right_eye"], (0, 2, 1)),
        (["LShoulder", "Neck", "RShoulder"], (2, 1, 0)),
        (["Paw front (R)", "paw front (L)", "lefteye", "righteye"], (1, 0, 3, 2)),
        (["left_eye", "right_eye", "left_ear"], None),
        (["lip", "rip"], None),
        (["0", "1"], None),
    ],
)
def test_names_pair_left_and_right(names, flipped):
    assert KeypointLayout(names).flipped == flipped


@pytest.mark.parametrize("flipped", [[1, 0], [1, 2, 0], [0, 0, 2], [0, 1, "2"]])
def test_a_layout_refuses_what_is_no_swap(flipped):
    with pytest.raises(DataError, match="swap in a mirror"):
        KeypointLayout(["a", "b", "c"], flipped)


def test_a_layout_is_stored_with_its_feature():
    layout = KeypointLayout(["é", "b"], [1, 0], [[0, 1]])
    stored = features.FeaturesDict({"pose": keypoints_feature(layout)}).to_json()
    assert declared_keypoints(features.FeatureConnector.from_json(stored)["pose"]) == layout


# Finding the targets.


@pytest.mark.parametrize(
    ("connectors", "targets"),
    [
        (
            FEATURES,
            {
                "image": "image",
                "objects/bbox": "boxes",
                "objects/keypoints": "keypoints",
                "objects/mask": "object_masks",
            },
        ),
        ({"a": MASK, "photo": IMAGE, "label": LABEL}, {"photo": "image", "a": "mask"}),
        ({"image": IMAGE, "camera": tensor(3, 3), "code": tensor(9)}, {"image": "image"}),
        ({"depth": IMAGE, "rgb": IMAGE}, {"rgb": "image", "depth": "grid"}),
        ({"high": tensor(16, 32), "input": tensor(8, 16, 2)}, {"input": "grid", "high": "grid"}),
        ({"x": tensor(8, 8), "ids": tensor(8, 8, dtype=np.uint8)}, {"x": "grid", "ids": "mask"}),
    ],
)
def test_features_give_the_targets_with_the_picture_first(connectors, targets):
    assert list(fitted(connectors).targets.items()) == list(targets.items())


def test_labels_are_targets_of_steps_that_mix():
    steps = fitted({"image": IMAGE, "label": LABEL}, [augment.MixUp(classes=2)])
    assert steps.targets == {"image": "image", "label": "label"}


DOUBTFUL = {
    "landmarks": tensor(None, 2),
    "annotation": IMAGE,
    "wind_u": tensor(None, None),
    "embedding": tensor(77, 768),
    "frames": features.Sequence(IMAGE),
    "head": features.BBoxFeature(),
    "pixels": features.Sequence(features.BBoxFeature(bbox_format="XYWH")),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_a_feature_in_doubt_is_asked_about(name):
    with pytest.raises(DataError, match=f"does not say how '?{name}'? must move"):
        fitted({"image": IMAGE, name: DOUBTFUL[name]})


def test_steps_that_displace_nothing_ask_nothing():
    assert fitted({"image": IMAGE, **DOUBTFUL}, [augment.Hue()]).targets == {"image": "image"}


def test_a_resize_asks_about_a_picture_that_would_keep_its_size():
    with pytest.raises(DataError, match="'annotation': 'mask'"):
        fitted({"image": IMAGE, "annotation": IMAGE}, [augment.Resize(8)])


def test_the_loaders_options_settle_a_doubt(tmp_path):
    scenes = store(tmp_path, SCENE_FEATURES, SCENES[:1])
    steps = augment.Compose([MIRROR])
    (example,) = shardsmith.load(scenes, augment=steps, keypoints={"corners": "image"})
    assert_allclose(example["corners"][:, 1], [0.9, 0.45], atol=1e-6)


def test_given_targets_are_kept():
    assert fitted(FEATURES, targets={"image": "grid"}).targets == {"image": "grid"}


def test_boxes_that_are_found_turn_the_mirrored_border_off():
    assert fitted(FEATURES).border == "fill"


def test_a_call_with_no_targets_says_where_to_get_them():
    with pytest.raises(DataError, match=r"for_features\(builder.info\)"):
        augment.Compose([MIRROR])(FACES[0], 0)


def test_load_finds_targets_among_the_columns(faces):
    steps = augment.Compose([MIRROR])
    first = next(iter(shardsmith.load(faces, columns=["image", "objects/bbox"], augment=steps)))
    assert_allclose(first["objects"]["bbox"][0], [0, 0.75, 0.3, 1], atol=1e-6)


def test_masks_of_objects_that_given_targets_leave_out_are_warned_of(faces, warned):
    shardsmith.load(faces, augment=augment.Compose([MIRROR], {"image": "image"}))
    assert "add 'objects/mask': 'object_masks' to targets" in warned()


# Left and right.

EYES = {"image": picture(height=8, width=8), "eyes": np.float32([[0.5, 0.2], [0.5, 0.7]])}
EYE_TARGETS = {"image": "image", "eyes": "keypoints"}
UNPAIRED = {"image": IMAGE, "eyes": keypoints_feature(KeypointLayout(["a", "b"]))}


@pytest.mark.parametrize(
    ("steps", "flip_pairs", "xs"),
    [
        ([MIRROR], None, [0.8, 0.3]),
        ([MIRROR], [(0, 1)], [0.3, 0.8]),
        ([MIRROR], {"eyes": [(1, 0)]}, [0.3, 0.8]),
        ([MIRROR, MIRROR], [(0, 1)], [0.2, 0.7]),
        ([augment.Flip("vertical", p=1)], [(0, 1)], [0.7, 0.2]),
        ([MIRROR, augment.Flip("vertical", p=1)], [(0, 1)], [0.8, 0.3]),
    ],
)
def test_pairs_swap_in_a_mirror_image(steps, flip_pairs, xs):
    result = augment.Compose(steps, EYE_TARGETS, flip_pairs=flip_pairs)(EYES, 0)
    assert_allclose(result["eyes"][:, 1], xs, atol=1e-6)


def test_pairs_may_be_declared_names():
    result = fitted(UNPAIRED, flip_pairs=[("a", "b")])(EYES, 0)
    assert_allclose(result["eyes"][:, 1], [0.3, 0.8], atol=1e-6)


@pytest.mark.parametrize(("flip_pairs", "is_warned"), [(None, True), ([], False)])
def test_mirroring_declared_keypoints_needs_their_pairs(warned, flip_pairs, is_warned):
    fitted(UNPAIRED, flip_pairs=flip_pairs)(EYES, 0)
    assert ("nothing says which keypoints are left" in warned()) == is_warned


def test_pairs_with_no_mirror_are_warned_of(warned):
    augment.Compose([augment.Turn()], flip_pairs=[(0, 1)])
    assert "flip_pairs has no effect" in warned()


@pytest.mark.parametrize(
    ("flip_pairs", "error"),
    [
        ([1, 0], "two by two"),
        ([(1, 2)], "too few"),
        ([(0, 1), (1, 2)], "in another pair"),
        ([("a", "b")], "no keypoint 'a'"),
        ({"eye": [(0, 1)]}, "no target of keypoints"),
    ],
)
def test_wrong_pairs_are_refused(flip_pairs, error):
    with pytest.raises(DataError, match=error):
        augment.Compose([MIRROR], EYE_TARGETS, flip_pairs=flip_pairs)(EYES, 0)


# The masks and keypoints of objects. The crop cuts off the first object of `FACES[0]`.

OBJECTS = {name: np.array(values) for name, values in FACES[0]["objects"].items()}
CROP = [augment.CenterCrop((32, 60))]
CROPPED_MASKS = OBJECTS["mask"][1:, 24:56, 18:78]
IN_A_RECORD = {"image": "image", "objects/bbox": "boxes", "objects/mask": "mask"}


def test_a_list_of_masks_may_be_named_as_a_mask():
    result = augment.Compose(CROP, IN_A_RECORD)(FACES[0], 0)
    assert_array_equal(result["objects"]["mask"], CROPPED_MASKS)


def test_an_empty_list_of_masks_takes_the_size_of_its_image():
    assert augment.Compose(CROP, IN_A_RECORD)(FACES[1], 0)["objects"]["mask"].shape == (
        0,
        32,
        60,
        1,
    )


def test_lists_beside_the_boxes_are_dropped_with_them():
    example = {"image": FACES[0]["image"], **OBJECTS, "mask": OBJECTS["mask"][..., 0] > 0}
    targets = {"mask": "object_masks", "image": "image", "bbox": "boxes", "keypoints": "keypoints"}
    result = augment.Compose(CROP, targets)(example, 0)
    assert_array_equal(result["mask"], CROPPED_MASKS[..., 0] > 0)
    assert result["keypoints"].shape == (2, 3, 3)


def test_a_padded_batch_keeps_its_count_of_masks():
    batch = {"image": FACES[0]["image"][None], "objects": {n: v[None] for n, v in OBJECTS.items()}}
    masks = fitted(FEATURES, CROP)(batch, 0)["objects"]["mask"]
    assert_array_equal(masks[0], [*CROPPED_MASKS, np.zeros((32, 60, 1))])


def test_a_ragged_batch_keeps_each_examples_masks():
    objects = {n: tf.RaggedTensor.from_row_lengths(v, [0, 3]) for n, v in OBJECTS.items()}
    batch = {"image": np.stack([FACES[0]["image"]] * 2), "objects": objects}
    masks = fitted(FEATURES, CROP)(batch, 0)["objects"]["mask"]
    assert plain(masks) == [[], CROPPED_MASKS.tolist()]


def test_masks_of_another_size_than_their_image_are_refused():
    with pytest.raises(DataError, match="the size of 'image'"):
        fitted(FEATURES)(FACES[0] | {"image": picture(height=96, width=80)}, 0)
