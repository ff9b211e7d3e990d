"""Tests that each object's mask and keypoints load with its image, and tests `box_format`."""

import numpy as np
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith import DataError
from shardsmith.schema.keypoints import KeypointLayout, keypoints_feature
from shardsmith.schema.object_masks import object_mask_feature
from tests.helpers import saved
from tests.test_batch_geometry import store

features = tfds.features

FEATURES = {
    "image": features.Image(),
    "objects": features.Sequence(
        {
            "bbox": features.BBoxFeature(),
            "keypoints": keypoints_feature(KeypointLayout(["corner"])),
            "mask": object_mask_feature(),
        }
    ),
}
# The size of each image, and its rectangles. The tallest and widest has none.
SCENES = [
    ((10, 20), [(1, 2, 5, 9), (4, 11, 10, 20)]),
    ((18, 24), []),
    ((16, 12), [(3, 1, 12, 7)]),
]


def scene(size, rectangles):
    """Returns an example in which object n fills channel n, and has a point in its first pixel."""
    image = np.zeros((*size, 3), np.uint8)
    objects = []
    for number, (top, left, bottom, right) in enumerate(rectangles):
        image[top:bottom, left:right, number] = 1
        box = np.float32([top, left, bottom, right]) / np.float32(size * 2)
        point = np.float32([[(top + 0.5) / size[0], (left + 0.5) / size[1], 2]])
        objects.append({"bbox": box, "keypoints": point, "mask": saved(image[..., number])})
    return {"image": saved(image), "objects": objects}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return store(tmp_path_factory.mktemp("data"), FEATURES, [scene(*each) for each in SCENES])


def by_load(builder, **options):
    (batch,) = shardsmith.load(builder, batch_size=3, **options).as_numpy_iterator()
    return batch


def by_batches(builder, **options):
    (batch,) = shardsmith.batches(builder, batch_size=3, workers=0, **options)
    return batch


def by_collate(builder, **options):
    source = shardsmith.data_source(builder)
    return shardsmith.collate(source, **options)(list(source))


def by_padded_batch(builder, **options):
    anchors = {"boxes": {"objects/bbox": "image"}, "keypoints": {"objects/keypoints": "image"}}
    anchors["object_masks"] = {"objects/mask": "image"}
    examples = builder.as_dataset(split="train")
    (batch,) = shardsmith.padded_batch(examples, 3, **anchors, **options).as_numpy_iterator()
    return batch


def painted(batch):
    """Returns the masks that the images' channels show, for two objects an image."""
    return np.moveaxis(batch["image"], -1, 1)[:, :2, ..., None]


CUT_AT_THE_START = {"shapes": {"image": (12, 16)}, "truncate": ["image"], "left": ["image"]}
PADDINGS = [
    (by_load, {}),
    (by_load, CUT_AT_THE_START),
    (by_padded_batch, {"multiples": {"image": (16, 16)}}),
    (by_collate, {"left": ["image"]}),
    (by_batches, {}),
    (by_batches, CUT_AT_THE_START),
    (by_batches, {"shapes": {"image": (8, None)}, "truncate": True}),
    (by_batches, {"shapes": {"image": (20, 30), "objects": 2}, "transform": lambda each, _: each}),
]


@pytest.mark.parametrize(("route", "options"), PADDINGS)
def test_masks_are_padded_and_cut_as_their_images_are(scenes, route, options):
    batch = route(scenes, **options)
    np.testing.assert_array_equal(batch["objects"]["mask"], painted(batch))


@pytest.mark.parametrize("route", [by_load, by_batches])
def test_masks_keep_the_places_of_their_objects(scenes, route):
    batch = route(scenes, left=True, truncate=True, shapes={"objects": 1})
    np.testing.assert_array_equal(batch["objects"]["mask"][0, 0], painted(batch)[0, 1])


def test_a_batch_with_no_objects_has_masks_of_its_images_size(scenes):
    (batch,) = shardsmith.batches(scenes, "train[1:2]", batch_size=1, shapes={"objects": 4})
    assert batch["objects"]["mask"].shape == (1, 4, 18, 24, 1)


def test_a_graph_gives_a_batch_with_no_objects_masks_of_its_images_size(scenes):
    batches = shardsmith.load(scenes, batch_size=1, shapes={"image": (20, 30), "objects": 4})
    assert [batch["objects"]["mask"].shape for batch in batches] == [(1, 4, 20, 30, 1)] * 3


def test_hosts_pad_masks_to_one_shape(scenes):
    hosts = [shardsmith.batches(scenes, batch_size=1, host=(rank, 3)) for rank in range(3)]
    assert {batch["objects"]["mask"].shape for (batch,) in hosts} == {(1, 2, 18, 24, 1)}


def halve_masks(example, _):
    return example | {"objects": {"mask": example["objects"]["mask"][:, ::2, ::2]}}


def test_masks_of_another_size_than_their_image_are_refused(scenes):
    with pytest.raises(DataError, match=r"object_masks=\{'objects/mask': None\}"):
        by_batches(scenes, transform=halve_masks)


@pytest.mark.parametrize(
    "options",
    [{"shapes": {"objects/mask": (None, None, None)}}, {"object_masks": {"objects/mask": None}}],
)
def test_masks_that_are_parted_from_their_image_are_padded_by_themselves(scenes, options):
    batch = by_batches(scenes, transform=halve_masks, **options)
    assert batch["objects"]["mask"].shape == (3, 2, 8, 10, 1)


@pytest.fixture(scope="module")
def undeclared(tmp_path_factory):
    """Stores the scenes as another program would, with nothing that ties masks to the image."""
    fields = dict(FEATURES["objects"].feature.items())
    fields["mask"] = features.Image(shape=(None, None, 1), use_colormap=True)
    plain = FEATURES | {"objects": features.Sequence(fields)}
    return store(tmp_path_factory.mktemp("data"), plain, [scene(*each) for each in SCENES])


@pytest.mark.parametrize("route", [by_load, by_batches])
def test_masks_that_declare_nothing_are_padded_and_marked_on_all_their_axes(undeclared, route):
    batch = route(undeclared, masks=True, boxes={"objects/bbox": "image"})
    assert batch["objects"]["mask_mask"].shape == (3, 2, 16, 20)


@pytest.mark.parametrize("options", [{}, {"transform": lambda each, _: each}])
def test_masks_that_declare_nothing_follow_the_image_that_is_named(undeclared, options):
    batch = by_batches(undeclared, object_masks={"objects/mask": "image"}, **options)
    np.testing.assert_array_equal(batch["objects"]["mask"], painted(batch))


def test_a_feature_that_is_no_list_of_masks_is_refused_as_one(scenes):
    with pytest.raises(DataError, match="Name a list of masks"):
        by_batches(scenes, object_masks={"objects/bbox": "image"})


def test_boxes_beside_masks_with_no_image_are_warned_of(scenes, warned):
    by_batches(scenes, columns=["objects"])
    assert "If it lies on an image, add that to columns" in warned()


# The last scene's box and point, in a batch whose images are 18 by 24.
FORMS = {
    "xyxy": ([1, 3, 7, 12], [1.5, 3.5, 2]),
    "yxyx": ([3, 1, 12, 7], [3.5, 1.5, 2]),
    "xywh": ([1, 3, 6, 9], [1.5, 3.5, 2]),
    "yxhw": ([3, 1, 9, 6], [3.5, 1.5, 2]),
    "cxcywh": ([4, 7.5, 6, 9], [1.5, 3.5, 2]),
    "cycxhw": ([7.5, 4, 9, 6], [3.5, 1.5, 2]),
    "rel_cxcywh": ([4 / 24, 7.5 / 18, 6 / 24, 9 / 18], [1.5 / 24, 3.5 / 18, 2]),
    None: ([3 / 18, 1 / 24, 12 / 18, 7 / 24], [3.5 / 18, 1.5 / 24, 2]),
}


def first_object(objects, *row):
    return np.concatenate([objects["bbox"][*row, 0], objects["keypoints"][*row, 0][0]])


@pytest.mark.parametrize(
    ("route", "form"),
    [*((by_batches, form) for form in FORMS), (by_collate, "xywh"), (by_load, "cxcywh")],
)
def test_boxes_and_keypoints_come_in_the_form_that_is_asked_for(scenes, route, form):
    batch = route(scenes, box_format=form)
    np.testing.assert_allclose(first_object(batch["objects"], 2), np.concatenate(FORMS[form]), 1e-5)


@pytest.mark.parametrize(("options", "row"), [({}, ()), ({"batch_size": 3, "ragged": True}, (2,))])
def test_pixels_are_the_images_own_where_nothing_is_padded(scenes, options, row):
    *_, last = shardsmith.load(scenes, box_format="xyxy", **options)
    np.testing.assert_allclose(
        first_object(last["objects"], *row), [1, 3, 7, 12, 1.5, 3.5, 2], 1e-5
    )


def test_the_pad_value_of_boxes_is_not_converted(scenes):
    batch = by_batches(scenes, box_format="xywh", values={"objects/bbox": -1})
    assert (batch["objects"]["bbox"][1] == -1).all()


def test_fractions_need_no_image(scenes):
    batch = by_batches(scenes, columns=["objects/bbox"], box_format="rel_xyxy")
    np.testing.assert_allclose(batch["objects"]["bbox"][0, 0], [0.1, 0.1, 0.45, 0.5], 1e-5)


def channels_first(example, _):
    return example | {"image": example["image"].transpose(2, 0, 1)}


@pytest.mark.parametrize(
    ("options", "mend"),
    [
        ({"box_format": "coco"}, "choose from xyxy"),
        ({"box_format": "xyxy", "columns": ["objects/bbox"]}, "set box_format='rel_xyxy'"),
        ({"box_format": "xyxy", "columns": ["image"]}, "leave box_format out"),
        ({"box_format": "xyxy", "transform": channels_first}, "Change the layout after batching"),
    ],
)
def test_a_box_format_that_cannot_be_applied_is_refused(scenes, options, mend):
    with pytest.raises(DataError, match=mend):
        by_batches(scenes, **options)
