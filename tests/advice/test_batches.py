"""Follows the advice in each error and warning of loading, and sees that it works."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

import shardsmith
from shardsmith import DataError, Lookup, augment
from tests.helpers import picture, plain, saved

REFUSALS = (DataError, tf.errors.InvalidArgumentError)
TABLE = pa.table(
    {
        "n": range(8),
        "t": [[7] * (n % 3) for n in range(8)],
        "u": [[7] * n for n in range(8)],
        "label": list("aaaabbbb"),
    }
)
HOSTED = {"input_context": tf.distribute.InputContext(2, 0), "drop_remainder": True}


@pytest.fixture(scope="module")
def lists(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    return shardsmith.build(TABLE, name="lists", data_dir=folder, shuffle=False)


def read(builder, **options):
    return list(shardsmith.load(builder, **{"batch_size": 2} | options))


@pytest.mark.parametrize(
    ("options", "advice", "mend"),
    [
        ({"shapes": {"t": 1}}, "Give it a larger shape", {"shapes": {"t": 2}}),
        ({"shapes": {"t": 1}}, "set truncate", {"truncate": True}),
        ({"shapes": 4}, "as in {'tokens': 128}", {"shapes": {"t": 128}}),
        ({"shapes": {"t": 0}}, "a size above 0, or None", {"shapes": {"t": [None]}}),
        ({"buckets": [1]}, "Set bucket_by to .* 't'", {"bucket_by": "t"}),
        ({"buckets": [4, 1], "bucket_by": "t"}, r"as in \[16, 64\]", {"buckets": [16, 64]}),
        ({"masks": True, "batch_size": None}, "need a batch_size", {"batch_size": 2}),
        ({"as_supervised": True}, "Give them here", {"as_supervised": ("t", "label")}),
        ({"as_supervised": "t"}, r"\('t', 'label'\)", {"as_supervised": ("t", "label")}),
        ({"split": ["train", "train"]}, "add them", {"split": "train+train"}),
        ({"split": "dev"}, "can be sliced", {"split": "train[:10%]"}),
        (
            {"buckets": [1], "bucket_by": "t", "batch_size": 4, **HOSTED},
            "smaller batch_size",
            {"batch_size": 2},
        ),
        (
            {"buckets": [1, 2, 3], "bucket_by": "t", **HOSTED},
            "fewer buckets",
            {"buckets": [1]},
        ),
    ],
)
def test_option_of_load(lists, options, advice, mend):
    with pytest.raises(REFUSALS, match=advice):
        read(lists, **options)
    assert read(lists, **options | mend)


def test_other_file_format_is_read_with_collate(build, data_dir):
    builder = build(TABLE, file_format="array_record")
    with pytest.raises(DataError, match=r"Use tfds\.data_source with shardsmith\.collate"):
        read(builder)
    source = tfds.data_source(builder.name, split="train", data_dir=data_dir)
    assert plain(shardsmith.collate(source)([source[0], source[1]])["n"]) == [0, 1]


def test_other_file_format_is_built_as_tfrecord(build):
    with pytest.raises(DataError, match="build it as tfrecord"):
        read(build(TABLE, name="lists", file_format="parquet"))
    assert len(read(build(TABLE, name="lists", file_format="tfrecord"))) == 4


def test_feature_of_unknown_rank_is_given_a_shape():
    examples = tf.data.Dataset.from_generator(
        lambda: [[1]], output_signature=tf.TensorSpec(None, tf.int32)
    )
    with pytest.raises(DataError, match=r"use tf\.ensure_shape"):
        shardsmith.padded_batch(examples, 1)
    shaped = examples.map(lambda x: tf.ensure_shape(x, [None]))
    assert plain(list(shardsmith.padded_batch(shaped, 1))) == [[[1]]]


# Damaged and replaced datasets.


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_damaged_dataset_is_built_again(build, damage):
    builder = build(TABLE, name="lists")
    damage(next(Path(builder.data_dir).glob("*-of-*")))
    with pytest.raises(DataError, match="build lists again"):
        read(builder)
    assert len(read(build(TABLE, name="lists"))) == 4


def test_replaced_dataset_is_loaded_again_by_its_name(build, data_dir):
    builder = build(TABLE, name="lists")
    batches = shardsmith.load(builder, batch_size=2)
    build(TABLE.slice(0, 6), name="lists")
    with pytest.raises(tf.errors.InvalidArgumentError, match="Call load again"):
        list(batches)
    with pytest.raises(DataError, match="Pass the dataset's name"):
        read(builder)
    assert len(read("lists", data_dir=data_dir)) == 3


# Warnings.


def test_larger_buffer_mixes_a_sorted_dataset(lists, warned):
    read(lists, shuffle=True, shuffle_buffer=2)
    assert "set shuffle_buffer=8." in warned()
    read(lists, shuffle=True, shuffle_buffer=8)
    assert warned() == ""


@pytest.fixture
def detections(write, build, source):
    write("a.png", saved(picture(0, 4, 4)))
    write("b.png", saved(picture(1, 8, 8)))
    write("boxes.csv", "file,label,xmin,ymin,xmax,ymax\na.png,u,0,0,2,2\nb.png,v,0,0,4,4\n")
    return build(source)


@pytest.mark.parametrize("mend", [{"masks": ["objects/label"]}, {"values": {"objects/label": -1}}])
def test_padded_labels_are_marked(detections, warned, mend):
    read(detections)
    ((option, value),) = mend.items()
    assert f"{option}={value!r}" in warned()
    read(detections, **mend)
    assert warned() == ""


@pytest.mark.parametrize("image", ["image", None])
def test_loose_boxes_are_given_an_image_or_none(detections, warned, image):
    examples = detections.as_dataset(split="train")
    shardsmith.padded_batch(examples, 2, masks=True)
    assert f"boxes={{'objects/bbox': {image!r}}}" in warned()
    list(shardsmith.padded_batch(examples, 2, masks=True, boxes={"objects/bbox": image}))
    assert warned() == ""


def test_boxes_in_pixels_are_left_alone():
    examples = tf.data.Dataset.from_tensors((picture(), np.float32([[5, 10, 25, 50]])))
    with pytest.raises(tf.errors.InvalidArgumentError, match="None} to leave them alone"):
        list(shardsmith.padded_batch(examples, 1, shapes={0: 8}, boxes={1: 0}))
    ((_, boxes),) = shardsmith.padded_batch(examples, 1, shapes={0: 8}, boxes={"1": None})
    assert plain(boxes) == [[[5, 10, 25, 50]]]


@pytest.mark.parametrize(
    ("targets", "options", "advice"),
    [
        ({"objects/bbox": "boxes"}, {}, "add 'objects/bbox': 'boxes' to targets"),
        ({}, {"boxes": {"objects/bbox": None}}, "set boxes={'objects/bbox': None}"),
    ],
)
def test_boxes_left_behind_are_added_or_excused(detections, warned, targets, options, advice):
    def flip(more_targets):
        return augment.Compose([augment.Flip()], {"image": "image"} | more_targets)

    shardsmith.load(detections, augment=flip({}))
    assert advice in warned()
    read(detections, batch_size=None, augment=flip(targets), **options)
    assert warned() == ""


def test_cut_boxes_are_cropped_with_augment(detections, warned):
    read(detections, masks=True, shapes={"image": [4, 4]}, truncate=True)
    assert "crop with augment instead" in warned()
    crop = augment.Compose([augment.CenterCrop(4)], {"image": "image", "objects/bbox": "boxes"})
    read(detections, masks=True, augment=crop)
    assert warned() == ""


@pytest.fixture
def scenes(write, build, source):
    for side in (4, 8):
        write(f"images/{side}.png", saved(picture(0, side, side)))
        write(f"masks/{side}.png", saved(np.ones((side, side), np.uint8)))
    return build(source)


@pytest.mark.parametrize("sides", [(4, 4), (4, 8)])
def test_size_is_set_outside_the_steps_that_may_be_skipped(write, build, source, sides):
    for number, side in enumerate(sides):
        write(f"{number}.png", saved(picture(number, side, side)))
    builder, targets = build(source), {"image": "image"}
    resize, mix = augment.Resize(6), augment.MixUp()
    with pytest.raises(DataError, match="p=1"):
        read(builder, augment=augment.Compose([resize, mix], targets, p=0.5))
    assert read(builder, augment=augment.Compose([resize, augment.Compose([mix], p=0.5)], targets))


def test_masks_that_are_resized_with_their_images_are_not_warned_of(scenes, warned):
    targets = {"image": "image", "mask": "mask"}
    read(scenes, augment=augment.Compose([augment.Flip()], targets))
    assert "'mask' is padded with 0" in warned()
    read(scenes, augment=augment.Compose([augment.Resize(6)], targets))
    assert warned() == ""


def test_rasters_are_all_padded_on_the_left(scenes, warned):
    read(scenes, masks=True, left=["image"])
    assert "name them all in left" in warned()
    read(scenes, masks=True, left=["image", "mask"])
    assert warned() == ""


def test_mask_left_behind_is_left_out_of_columns(scenes, warned):
    flip = augment.Compose([augment.Flip()], {"image": "image"})
    shardsmith.load(scenes, augment=flip)
    assert "leave it out of columns" in warned()
    read(scenes, augment=flip, columns=["image"])
    assert warned() == ""


# Lookups.


def test_unknown_key_is_given_a_default():
    with pytest.raises(tf.errors.InvalidArgumentError, match="give a default"):
        Lookup({"a": 1})("b")
    assert plain(Lookup({"a": 1}, default=0)("b")) == 0


def test_pattern_is_left_out_for_integer_keys():
    examples = tf.data.Dataset.from_tensors({"n": np.int64(1)})
    table = pd.DataFrame({"n": [1], "x": [5]})
    with pytest.raises(DataError, match="Leave it out"):
        shardsmith.join(examples, table, "n", id_pattern=r"(\d+)")
    assert plain(list(shardsmith.join(examples, table, "n"))) == [{"n": 1, "x": 5}]


def test_stored_lookup_needs_a_table_and_its_key(write, build, source):
    write("prod_1.png", saved(picture()))
    with pytest.raises(DataError, match="Build it with a table of labels"):
        Lookup.from_dataset(build(source))
    write("labels.csv", "product_id,label\nprod_1,shoe\n")
    builder = build(source)
    with pytest.raises(DataError, match=r"lookups for 'product_id'\. Set key"):
        Lookup.from_dataset(builder, key="id")
    assert plain(Lookup.from_dataset(builder, key="product_id")("prod_1")) == 0
