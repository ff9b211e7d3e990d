"""Tests that boxes and keypoints stay on objects that are drawn into a mask, or are refused."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from numpy.testing import assert_allclose
from scipy import ndimage

import shardsmith
from shardsmith import DataError, augment
from tests.helpers import picture, plain, saved

GEOMETRIC_STEPS = {
    "flip": augment.Flip(),
    "vertical flip": augment.Flip("vertical"),
    "transpose": augment.Transpose(p=1),
    "turn": augment.Turn((1, 3)),
    "half turn": augment.Turn((0, 2)),
    "random crop": augment.RandomCrop((50, 60)),
    "centre crop": augment.CenterCrop((51, 60)),
    "pad": augment.Pad((101, 150)),
    "resize": augment.Resize((120, 90)),
    "resized crop": augment.ResizedCrop((70, 90)),
    "affine": augment.Affine(rotate=40, zoom=0.2, shift=0.1, shear=10),
    "perspective": augment.Perspective(0.15),
    "elastic": augment.Elastic(0.02),
    "one of": augment.OneOf([augment.RandomCrop(60), augment.ResizedCrop(60)]),
    "inner compose": augment.Compose([augment.Flip(), augment.Affine(shift=0.3)], p=0.7),
}
each_geometric_step = pytest.mark.parametrize("step", GEOMETRIC_STEPS.values(), ids=GEOMETRIC_STEPS)

# Objects that are drawn into a mask.

SIZE = (96, 128)
CORNERS = np.array([[3, 4, 17, 20], [38, 50, 58, 80], [70, 100, 92, 122], [66, 10, 86, 34]])
LABELS = np.array([1, 2, 3, 4])
BATCH_SIZE = 6


def drawn_batch():
    """Returns a batch whose mask has each object's label in its box, and a spot at its keypoint."""
    mask = np.zeros((*SIZE, 2), np.uint8)
    spots = CORNERS[:, :2] + (6, 9)
    for label, (top, left, bottom, right), (y, x) in zip(LABELS, CORNERS, spots, strict=True):
        mask[top:bottom, left:right, 0] = label
        mask[y - 1 : y + 2, x - 1 : x + 2, 1] = label
    example = {
        "mask": mask,
        "objects": {"bbox": np.float32(CORNERS / (*SIZE, *SIZE)), "label": LABELS},
        "points": np.float32(np.column_stack([(spots + 0.5) / SIZE, np.ones(len(spots))])),
    }
    return tf.nest.map_structure(lambda values: np.stack([values] * BATCH_SIZE), example)


@pytest.fixture(scope="module", params=GEOMETRIC_STEPS)
def moved(request):
    """Returns the examples of `drawn_batch` after each geometric step."""
    targets = {"mask": "mask", "objects/bbox": "boxes", "points": "keypoints"}
    batch = augment.Compose([GEOMETRIC_STEPS[request.param]], targets)(drawn_batch(), 0)
    return [
        tf.nest.map_structure(lambda values, row=row: values[row].numpy(), batch)
        for row in range(BATCH_SIZE)
    ]


def drawn_boxes(mask):
    """Returns the corners in cells of each label that a mask shows."""
    return {
        label: np.array([spans[0].start, spans[1].start, spans[0].stop, spans[1].stop])
        for label, spans in enumerate(ndimage.find_objects(mask[..., 0]), start=1)
        if spans
    }


def listed_boxes(example):
    """Returns the corners in cells of each box, by the label beside it."""
    objects = example["objects"]
    corners = objects["bbox"] * np.tile(example["mask"].shape[:2], 2)
    return {label: box for label, box in zip(objects["label"], corners, strict=True) if label}


def test_each_object_in_view_lies_within_the_box_beside_its_label(moved):
    for example in moved:
        boxes = listed_boxes(example)
        for label, drawn in drawn_boxes(example["mask"]).items():
            overhangs = (drawn - boxes[label]) * (-1, -1, 1, 1)
            assert overhangs.max() <= 1


def test_the_box_of_a_whole_object_is_tight(moved):
    for example in moved:
        height, width, _ = example["mask"].shape
        boxes = listed_boxes(example)
        for label, drawn in drawn_boxes(example["mask"]).items():
            if (drawn != (0, 0, height, width)).all():
                assert_allclose(boxes[label], drawn, atol=2)


def test_a_visible_keypoint_lies_on_its_spot(moved):
    for example in moved:
        spots = example["mask"][..., 1]
        for label, (y, x, visibility) in zip(LABELS, example["points"], strict=True):
            if visibility:
                assert spots[int(y * spots.shape[0]), int(x * spots.shape[1])] == label


def test_a_keypoint_is_visible_while_it_is_in_the_picture(moved):
    for example in moved:
        positions = example["points"][:, :2]
        is_in_picture = ((positions >= 0) & (positions <= 1)).all(axis=1)
        assert example["points"][:, 2].tolist() == is_in_picture.tolist()


@pytest.mark.parametrize("step", [augment.MixUp(), augment.CutMix()])
@pytest.mark.parametrize(("name", "kind"), [("objects/bbox", "boxes"), ("points", "keypoints")])
def test_mixing_refuses_what_it_cannot_move(step, name, kind):
    with pytest.raises(DataError, match=f"cannot mix '{name}'"):
        augment.Compose([step], {"mask": "image", name: kind})(drawn_batch(), 0)


def test_cut_mix_pastes_one_rectangle_into_image_and_mask():
    masks = np.arange(8, dtype=np.uint8)[:, None, None, None] * np.ones((8, 6, 10, 1), np.uint8)
    images = masks.repeat(2, axis=1).repeat(2, axis=2)
    compose = augment.Compose([augment.CutMix()], {0: "image", 1: "mask"})
    mixed_images, mixed_masks = compose((images, masks), 0)
    assert_allclose(mixed_images, mixed_masks.numpy().repeat(2, axis=1).repeat(2, axis=2))


# Coordinates that are not fractions.

IMAGE = picture(height=64, width=64)
IN_PIXELS = [
    ("boxes", [[5, 10, 25, 50]]),
    ("boxes", [[0.1, 0.1, 0.5, 0.5], [0, 0, 25, 50]]),
    ("keypoints", [[5, 10]]),
    ("keypoints", [[0, 0], [5, 10]]),
    ("keypoints", [[0, 10, 2]]),
]


def run_on(step, kind, coordinates):
    """Returns boxes or keypoints after a step."""
    compose = augment.Compose([step], {"image": "image", "x": kind})
    return compose({"image": IMAGE, "x": np.float32(coordinates)}, 0)["x"]


@each_geometric_step
@pytest.mark.parametrize(("kind", "coordinates"), IN_PIXELS)
def test_every_geometric_step_refuses_pixels(step, kind, coordinates):
    with pytest.raises(DataError, match=r"'x' has a .* in pixels"):
        run_on(step, kind, coordinates)


@pytest.mark.parametrize(
    ("kind", "coordinates", "is_batched"), [(*IN_PIXELS[0], False), (*IN_PIXELS[2], True)]
)
def test_compiled_steps_refuse_pixels(kind, coordinates, is_batched):
    dataset = tf.data.Dataset.from_tensors({"image": IMAGE, "x": np.float32(coordinates)})
    compose = augment.Compose([augment.Flip()], {"image": "image", "x": kind})
    with pytest.raises(tf.errors.InvalidArgumentError, match="in pixels"):
        list(compose.apply(dataset.batch(1) if is_batched else dataset))


def test_pixels_as_integers_are_refused():
    compose = augment.Compose([augment.Flip()], {"image": "image", "x": "boxes"})
    with pytest.raises(DataError, match="floats from 0 to 1"):
        compose({"image": IMAGE, "x": [[5, 10, 25, 50]]}, 0)


def test_a_box_that_holds_its_size_is_refused():
    with pytest.raises(DataError, match="ends before it starts"):
        run_on(augment.Flip(), "boxes", [[0.5, 0.5, 0.2, 0.2]])


@pytest.mark.parametrize(
    ("kind", "coordinates", "expected"),
    [
        ("boxes", [[-0.02, 0.5, 1.1, 1.03]], [[0, 0, 1, 0.5]]),
        ("boxes", [[0.5, 0.25, 0.5, 0.25]], [[0.5, 0.75, 0.5, 0.75]]),
        ("keypoints", [[1.1, -0.1]], [[1.1, 1.1]]),
        ("keypoints", [[0.5, 0.25], [3, 4]], [[0.5, 0.75], [3, -3]]),
        ("keypoints", [[30, 40, 0]], [[30, -39, 0]]),
        ("keypoints", [[np.nan, np.nan]], [[np.nan, np.nan]]),
    ],
)
def test_fractions_outside_the_picture_still_move(kind, coordinates, expected):
    assert_allclose(run_on(augment.Flip(p=1), kind, coordinates), expected, atol=1e-6)


def test_pixels_pass_through_steps_that_move_nothing():
    assert plain(run_on(augment.Brightness(), "boxes", [[5, 10, 25, 50]])) == [[5, 10, 25, 50]]


def test_targets_with_different_numbers_of_examples_are_refused():
    example = {"points": np.full((1, 5, 2), 0.5), "mask": IMAGE}
    with pytest.raises(DataError, match="1 in 'points' and 64 in 'mask'"):
        augment.Compose([augment.Flip()], {"points": "keypoints", "mask": "mask"})(example, 0)


# What lies beside a box that is dropped. The crop cuts off `CORNER`, and keeps `MIDDLE`.

CORNER = [0, 0, 0.125, 0.125]
MIDDLE = [0.25, 0.25, 0.5, 0.5]
CROP = [augment.CenterCrop(32)]
CROP_RECORD = augment.Compose(CROP, {"image": "image", "objects/bbox": "boxes"})
CROP_LISTS = augment.Compose(CROP, {"image": "image", "boxes": "boxes", "labels": "box_labels"})
LISTS = {"image": IMAGE, "boxes": np.float32([CORNER, MIDDLE]), "labels": np.array([3, 4])}


def test_a_record_within_the_objects_is_dropped_with_the_box():
    objects = {"bbox": LISTS["boxes"], "attributes": {"colour": np.array([3, 4])}}
    result = CROP_RECORD({"image": IMAGE, "objects": objects}, 0)
    assert plain(result["objects"]["attributes"]) == {"colour": [4]}


def test_an_object_with_two_boxes_stays_while_either_does():
    objects = {
        "body": np.float32([CORNER, MIDDLE, CORNER, MIDDLE]),
        "head": np.float32([CORNER, CORNER, MIDDLE, MIDDLE]),
        "label": np.array([3, 4, 5, 6]),
    }
    targets = {"image": "image", "objects/body": "boxes", "objects/head": "boxes"}
    result = augment.Compose(CROP, targets)({"image": IMAGE, "objects": objects}, 0)
    box, none = [0, 0, 0.5, 0.5], [0, 0, 0, 0]
    expected = {"body": [box, none, box], "head": [none, box, box], "label": [4, 5, 6]}
    assert plain(result["objects"]) == expected


def test_flags_of_missing_labels_are_dropped_with_the_box():
    result = CROP_LISTS(LISTS | {"labels_item_present": np.array([False, True])}, 0)
    assert plain(result["labels_item_present"]) == [True]


def test_more_labels_than_boxes_are_refused_in_a_graph():
    specs = {
        "image": tf.TensorSpec(IMAGE.shape, tf.uint8),
        "boxes": tf.TensorSpec([None, 4]),
        "labels": tf.TensorSpec([None], tf.int64),
    }
    crop = tf.function(lambda example: CROP_LISTS(example, 0), [specs], autograph=False)
    with pytest.raises(tf.errors.InvalidArgumentError, match="one entry for each"):
        crop(LISTS | {"labels": np.array([3, 4, 5])})


@pytest.fixture(scope="module")
def cropped_padded_batch():
    """Crops a batch of two boxes and one box, which is padded with -1 and has masks and lengths."""
    lists = {
        "boxes": tf.ragged.constant([[CORNER, MIDDLE], [MIDDLE]], ragged_rank=1),
        "labels": tf.ragged.constant([[3, 4], [5]]),
    }
    examples = tf.data.Dataset.from_tensor_slices({"image": [IMAGE, IMAGE], **lists})
    batches = shardsmith.padded_batch(examples, 2, values=-1, masks=True, lengths=True)
    (batch,) = CROP_LISTS.apply(batches, 0)
    return batch


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("boxes", [[[0, 0, 0.5, 0.5], [-1] * 4]] * 2),
        ("labels", [[4, -1], [5, -1]]),
        ("labels_mask", [[True, False]] * 2),
        ("boxes_mask", [[True, False]] * 2),
        ("boxes_length", [1, 1]),
    ],
)
def test_a_padded_batch_keeps_its_padding_true(cropped_padded_batch, name, expected):
    assert plain(cropped_padded_batch[name]) == expected


def test_labels_that_do_not_follow_their_boxes_are_warned_of_once(warned):
    compose = augment.Compose(CROP, {"image": "image", "boxes": "boxes"})
    compose(LISTS, 0)
    compose(LISTS, 1)
    assert warned().count("add 'labels': 'box_labels' to targets") == 1


@pytest.mark.parametrize(
    ("steps", "example"),
    [
        ([augment.Flip(), augment.Resize(8)], LISTS),
        (CROP, LISTS | {"labels": 3}),
        (CROP, LISTS | {"labels": np.array([0, 1, 0])}),
    ],
)
def test_labels_that_cannot_slip_are_not_warned_of(warned, steps, example):
    augment.Compose(steps, {"image": "image", "boxes": "boxes"})(example, 0)
    assert warned() == ""


def test_a_feature_of_unknown_rank_passes_through():
    def crop(extra):
        return CROP_LISTS(LISTS | {"extra": extra}, 0)["extra"]

    graph = tf.function(crop, input_signature=[tf.TensorSpec(None)], autograph=False)
    assert plain(graph([1.0, 2.0])) == [1, 2]


# Examples of a data source, whose sequences are lists.


@pytest.fixture
def data_source(write, build, source, data_dir):
    """Returns a data source of an image with `CORNER` and `MIDDLE`."""
    write("a.png", saved(IMAGE))
    write(
        "metadata.csv",
        "file,label,xmin,ymin,xmax,ymax\na.png,cat,0,0,8,8\na.png,dog,16,16,32,32\n",
    )
    builder = build(source, file_format="array_record")
    return tfds.data_source(builder.name, split="train", data_dir=data_dir)


def test_an_example_of_a_data_source_is_augmented_and_collated(data_source):
    batch = shardsmith.collate(data_source)([CROP_RECORD(data_source[0], 0)])
    assert plain(batch["objects"]) == {"bbox": [[[0, 0, 0.5, 0.5]]], "label": [[1]]}


def test_an_empty_list_of_boxes_stays_empty():
    result = CROP_RECORD({"image": IMAGE, "objects": {"bbox": [], "label": []}}, 0)
    assert plain(result["objects"]) == {"bbox": [], "label": []}


def test_lists_of_any_length_are_dropped_with_the_box():
    objects = {"bbox": [CORNER, MIDDLE], "words": [[b"a"], [b"b", b"c"]], "source": b"camera"}
    result = CROP_RECORD({"image": IMAGE, "objects": objects}, 0)
    assert result["objects"]["words"] == [[b"b", b"c"]]


def test_a_grid_is_augmented_beside_lists_of_any_length():
    example = {"lists": [[1], [2, 3]], "grid": np.float32(IMAGE)}
    result = augment.Compose([augment.Flip(p=1)], {"grid": "grid"})(example, 0)
    assert_allclose(result["grid"], IMAGE[:, ::-1])


@pytest.mark.parametrize("step", [augment.Pad, augment.CenterCrop, augment.Resize])
@pytest.mark.parametrize("size", [0, 2.5, (1, 2, 3)])
def test_a_bad_size_is_refused_in_the_name_of_its_step(step, size):
    with pytest.raises(DataError, match=f"^{step.__name__} takes a size"):
        step(size)
