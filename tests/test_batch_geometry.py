"""Tests that boxes and keypoints stay on their objects in a batch, or else are warned of."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import shardsmith
from shardsmith import DataError, augment
from tests.helpers import picture, plain, saved

features = tfds.features


def store(folder, connectors, examples):
    """Returns a dataset that TFDS itself built, with its examples in order."""
    return tfds.dataset_builders.store_as_tfds_dataset(
        name="stock",
        version="1.0.0",
        data_dir=folder,
        features=features.FeaturesDict(connectors),
        split_datasets={"train": list(enumerate(examples))},
        disable_shuffling=True,
    )


def scene(height, width, rectangles):
    """Returns an image in which object n is a rectangle of pixels that are n + 1 in channel n."""
    image = np.zeros((height, width, 3), np.uint8)
    for number, (top, left, bottom, right) in enumerate(rectangles):
        image[top:bottom, left:right, number] = number + 1
    boxes = np.float32(rectangles).reshape(-1, 4) / np.float32([height, width] * 2)
    return {
        "image": image,
        "objects": {"bbox": list(boxes), "label": list(range(len(boxes)))},
        "corners": boxes[:, :2],
    }


SCENE_FEATURES = {
    "image": features.Image(encoding_format="png"),
    "objects": features.Sequence(
        {"bbox": features.BBoxFeature(), "label": features.ClassLabel(num_classes=3)}
    ),
    "corners": features.Tensor(shape=(None, 2), dtype=np.float32),
}
SCENES = [
    scene(10, 20, [(1, 2, 5, 9), (4, 11, 10, 20)]),
    scene(7, 5, []),
    scene(16, 12, [(3, 1, 12, 7)]),
]
QUIET = {"keypoints": {"corners": "image"}, "masks": ["objects"]}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return store(tmp_path_factory.mktemp("data"), SCENE_FEATURES, SCENES)


def by_load(builder, **options):
    (batch,) = shardsmith.load(builder, batch_size=3, **options)
    return batch


def by_collate(builder, **options):
    return shardsmith.collate(builder.info.features, **options)(SCENES)


def by_padded_batch(builder, **options):
    options = {"boxes": {"objects/bbox": "image"}} | options
    (batch,) = shardsmith.padded_batch(builder.as_dataset(split="train"), 3, **options)
    return batch


ROUTES = [by_load, by_collate]  # `padded_batch` runs the same code as `load`.


def painted_boxes(batch):
    """Returns the box around each object's pixels, measured on the padded image."""
    boxes = []
    for image, original in zip(np.asarray(batch["image"]), SCENES, strict=True):
        for number in original["objects"]["label"]:
            ys, xs = np.nonzero(image[..., number] == number + 1)
            box = [ys.min(), xs.min(), ys.max() + 1, xs.max() + 1] if len(ys) else [0] * 4
            boxes.append(np.divide(box, image.shape[:2] * 2))
    return np.array(boxes)


def real_entries(batch, values):
    return np.asarray(values)[np.asarray(batch["objects"]["label_mask"])]


PADDINGS = {
    "to the largest": {},
    "on the left": {"left": True},
    "to a multiple": {"multiples": 7},
    "to a shape": {"shapes": {"image": [32, 24]}, "values": {"objects/bbox": -1}},
}
CUTS = {
    "cut": {"shapes": {"image": [8, 10]}, "truncate": ["image"]},
    "cut on the left": {"shapes": {"image": [8, 10]}, "truncate": ["image"], "left": True},
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("padding", PADDINGS | CUTS)
def test_boxes_stay_on_their_objects(scenes, route, padding):
    batch = route(scenes, **QUIET, **(PADDINGS | CUTS)[padding])
    boxes = real_entries(batch, batch["objects"]["bbox"])
    np.testing.assert_allclose(boxes, painted_boxes(batch), atol=1e-6)


def test_padded_batch_moves_the_boxes_that_it_is_told_of(scenes):
    batch = by_padded_batch(scenes, **QUIET)
    boxes = real_entries(batch, batch["objects"]["bbox"])
    np.testing.assert_allclose(boxes, painted_boxes(batch), atol=1e-6)


@pytest.mark.parametrize("route", ROUTES)
def test_keypoints_stay_on_their_objects(scenes, route):
    batch = route(scenes, **QUIET, left=True)
    corners = real_entries(batch, batch["corners"])
    np.testing.assert_allclose(corners, painted_boxes(batch)[:, :2], atol=1e-6)


@pytest.mark.parametrize("route", ROUTES)
def test_spare_boxes_keep_their_pad_value(scenes, route):
    batch = route(scenes, **QUIET, values={"objects/bbox": -1}, left=True)
    assert plain(batch["objects"]["bbox"][1]) == [[-1] * 4] * 2


@pytest.mark.parametrize("route", ROUTES)
def test_batch_whose_geometry_is_all_known_has_no_warning(scenes, route, warned):
    route(scenes, **QUIET)
    assert warned() == ""


def test_ragged_batch_keeps_the_stored_boxes(scenes):
    boxes = by_load(scenes, ragged=True)["objects"]["bbox"]
    assert plain(boxes[0]) == plain(SCENES[0]["objects"]["bbox"])


@pytest.mark.parametrize("route", ROUTES)
def test_boxes_with_none_for_an_image_are_left_alone(scenes, route):
    boxes = route(scenes, boxes={"objects/bbox": None})["objects"]["bbox"]
    assert plain(boxes[0]) == plain(SCENES[0]["objects"]["bbox"])


def test_augmented_boxes_and_keypoints_stay_on_their_objects(scenes):
    targets = {"image": "image", "objects/bbox": "boxes", "corners": "keypoints"}
    steps = augment.Compose([augment.Transpose(p=1)], targets)
    batch = by_load(scenes, augment=steps, masks=["objects"])
    positions = tf.concat([batch["objects"]["bbox"], batch["corners"]], axis=-1)
    expected = painted_boxes(batch)[:, [0, 1, 2, 3, 0, 1]]
    np.testing.assert_allclose(real_entries(batch, positions), expected, atol=1e-6)


@pytest.fixture
def small_and_large(write, source):
    write("a.png", saved(picture(0, 50, 50)))
    write("b.png", saved(picture(1, 100, 100)))
    write("boxes.csv", "file,xmin,ymin,xmax,ymax\na.png,0,0,50,50\nb.png,0,0,100,100\n")
    return source


HALF_AND_WHOLE = [[[0, 0, 0.5, 0.5]], [[0, 0, 1, 1]]]


def test_full_box_of_a_small_image_covers_only_that_image(build, small_and_large):
    builder = build(small_and_large)
    ((_, objects),) = shardsmith.load(builder, batch_size=2, as_supervised=("image", "objects"))
    assert plain(objects["bbox"]) == HALF_AND_WHOLE


def test_collate_moves_the_boxes_of_a_data_source(build, small_and_large, data_dir):
    name = build(small_and_large, file_format="array_record").name
    examples = tfds.data_source(name, split="train", data_dir=data_dir)
    assert plain(shardsmith.collate(examples)(list(examples))["objects"]["bbox"]) == HALF_AND_WHOLE


# Positions in other forms, each for a 2x4 image that is padded to 4x8.

FLOATS = features.Sequence(np.float32)
FORMS = {
    "one box": (features.BBoxFeature(), "boxes", [0, 0.5, 1, 1], [0, 0.25, 0.5, 0.5]),
    "one box as a list": (FLOATS, "boxes", [0, 0.5, 1, 1], [0, 0.25, 0.5, 0.5]),
    "nested lists": (features.Sequence(FLOATS), "keypoints", [[1, 0.5]], [[0.5, 0.25]]),
    "visibility": (features.Sequence(FLOATS), "keypoints", [[1, 0.5, 2]], [[0.5, 0.25, 2]]),
    "skeletons": (
        features.Tensor(shape=(None, 2, 2), dtype=np.float32),
        "keypoints",
        [[[1, 1], [0, 0.5]]],
        [[[0.5, 0.5], [0, 0.25]]],
    ),
}


def on_an_image(folder, feature, value, image_feature=None, dtype=np.uint8):
    connectors = {"image": image_feature or features.Image(), "x": feature}
    example = {"image": picture(0, 2, 4).astype(dtype), "x": np.float32(value)}
    return store(folder, connectors, [example])


def by_collate_of_lists(builder, **options):
    (example,) = builder.as_dataset(split="train")
    example = {"image": example["image"].numpy(), "x": plain(example["x"])}
    return shardsmith.collate(builder.info.features, **options)([example])


@pytest.mark.parametrize("route", [by_load, by_collate_of_lists])
@pytest.mark.parametrize("form", FORMS)
def test_positions_of_any_form_move(data_dir, route, form):
    feature, kind, value, expected = FORMS[form]
    builder = on_an_image(data_dir, feature, value)
    batch = route(builder, shapes={"image": [4, 8]}, **{kind: {"x": "image"}})
    assert plain(batch["x"]) == [expected]


@pytest.mark.parametrize("route", [by_load, by_collate_of_lists])
def test_keypoint_that_is_cut_off_loses_its_visibility(data_dir, route):
    builder = on_an_image(data_dir, features.Sequence(FLOATS), [[0.5, 0.25, 2], [0.5, 0.75, 2]])
    batch = route(builder, shapes={"image": [2, 2]}, truncate=True, keypoints={"x": "image"})
    assert plain(batch["x"]) == [[[0.5, 0.5, 2], [0.5, 1.5, 0]]]


def test_boxes_move_with_an_image_that_is_stored_as_a_tensor(data_dir):
    deep = features.Tensor(shape=(None, None, 3), dtype=np.uint16, encoding="bytes")
    builder = on_an_image(data_dir, features.BBoxFeature(), [0, 0, 1, 1], deep, np.uint16)
    assert plain(by_load(builder, shapes={"image": [4, 4]})["x"]) == [[0, 0, 0.5, 1]]


@pytest.mark.parametrize("route", [by_load, by_collate_of_lists])
@pytest.mark.parametrize(
    ("kind", "value"),
    [("boxes", [[5, 10, 25, 50]]), ("keypoints", [[5, 10]]), ("boxes", [[0.5, 0.5]])],
)
def test_values_that_are_no_such_positions_are_refused(data_dir, route, kind, value):
    builder = on_an_image(data_dir, features.Sequence(FLOATS), value)
    with pytest.raises((DataError, tf.errors.InvalidArgumentError), match="floats from 0 to 1"):
        route(builder, **{kind: {"x": "image"}})


@pytest.mark.parametrize(
    ("boxes", "expected"),
    [
        (["objects/bbox"], "must map features to images"),
        ({"objects": "image"}, "is a record"),
        ({"corners": "image"}, "last axis of ymin"),
        ({"objects/bbox": "objects/label"}, "Name an image"),
    ],
)
def test_bad_option_is_refused_before_anything_is_read(scenes, boxes, expected):
    with pytest.raises(DataError, match=expected):
        shardsmith.load(scenes, batch_size=2, boxes=boxes)


# Warnings of padding. `collate` gives them when it is made, so it needs no data.


def points(*shape):
    return features.Tensor(shape=shape, dtype=np.float32)


def collate_for(connectors, **options):
    shardsmith.collate(features.FeaturesDict(connectors), **options)


@pytest.mark.parametrize("route", ROUTES)
def test_positions_with_no_known_image_are_warned_of_once(scenes, route, warned):
    route(scenes)
    assert warned().count("keypoints={'corners': 'image'}") == 1


def test_padded_batch_warns_of_boxes_since_it_knows_no_features(scenes, warned):
    by_padded_batch(scenes, boxes=None)
    assert "boxes={'objects/bbox': 'image'}" in warned()


@pytest.mark.parametrize(
    "connectors",
    [
        {"left": features.Image(), "right": features.Image(), "bbox": features.BBoxFeature()},
        {"image": features.Image(), "bbox": features.BBoxFeature(bbox_format="REL_XYXY")},
        {"image": features.Image(), "bbox": FLOATS},
        {"frames": features.Sequence(features.Image()), "bbox": features.BBoxFeature()},
    ],
)
def test_boxes_that_cannot_be_placed_are_warned_of(connectors, warned):
    collate_for(connectors)
    assert "leaves 'bbox' as it is" in warned()


@pytest.mark.parametrize(
    "connectors",
    [
        {"image": features.Image(shape=(8, 8, 3)), "keypoints": points(None, 2)},
        {"image": features.Image(), "embedding": points(128), "camera": points(3, 3)},
        {"vectors": points(None, 16), "weights": points(4)},
    ],
)
def test_padding_that_moves_nothing_has_no_warning(connectors, warned):
    collate_for(connectors)
    assert warned() == ""


def test_cutting_an_image_with_boxes_is_warned_of(warned):
    collate_for(SCENE_FEATURES, **QUIET, **CUTS["cut"])
    assert "becomes 0, 0, 0, 0" in warned()


def test_image_and_mask_padded_on_different_sides_are_warned_of(warned):
    collate_for({"image": features.Image(), "depth": features.Image()}, left=["image"])
    assert "do not line up" in warned()


# Warnings of augmentation.


@pytest.fixture(scope="module")
def annotated(tmp_path_factory):
    """Returns a dataset with an 8x8 image, and a feature of each kind that may lie on it."""
    kinds = {
        "image": (features.Image(shape=(8, 8, 3)), picture(0, 8, 8)),
        "sharp": (features.Image(shape=(16, 16, 3)), picture(0, 16, 16)),
        "parts": (features.Image(shape=(8, 8, 1), use_colormap=True), picture(0, 8, 8, 1)),
        "height": (points(8, 8), np.ones((8, 8), np.float32)),
        "bbox": (features.Sequence(features.BBoxFeature()), [np.float32([0, 0, 0.5, 0.5])]),
        "joints": (points(5, 2), np.ones((5, 2), np.float32)),
        "camera": (points(3, 3), np.ones((3, 3), np.float32)),
        "label": (features.ClassLabel(num_classes=2), 1),
    }
    connectors = {name: feature for name, (feature, _) in kinds.items()}
    example = {name: value for name, (_, value) in kinds.items()}
    return store(tmp_path_factory.mktemp("data"), connectors, [example])


def load_augmented(builder, step, *columns, **options):
    steps = augment.Compose([step], {"image": "image"})
    shardsmith.load(builder, augment=steps, columns=["image", *columns], **options)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("bbox", "boxes"),
        ("joints", "keypoints"),
        ("parts", "mask"),
        ("height", "grid"),
        ("sharp", "image"),
    ],
)
def test_flip_warns_of_what_is_not_among_its_targets(annotated, warned, name, kind):
    load_augmented(annotated, augment.Flip(), name)
    assert f"add {name!r}: {kind!r} to targets" in warned()


def test_step_within_another_is_seen_to_move_the_image(annotated, warned):
    load_augmented(annotated, augment.OneOf([augment.Flip()]), "bbox", batch_size=1)
    assert "leaves 'bbox' where it was" in warned()


def test_flip_says_nothing_of_what_lies_on_no_image(annotated, warned):
    load_augmented(annotated, augment.Flip(), "camera", "label")
    assert warned() == ""


def test_flip_says_nothing_of_boxes_that_are_not_returned(annotated, warned):
    load_augmented(annotated, augment.Flip(), "bbox", "label", as_supervised=("image", "label"))
    assert warned() == ""


@pytest.mark.parametrize("step", [augment.Brightness(0.1), augment.Resize(4)])
def test_step_that_keeps_boxes_true_has_no_warning(annotated, warned, step):
    load_augmented(annotated, step, "bbox")
    assert warned() == ""
