"""Masks get the right class ids and names, and examples may lack their labels."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

from shardsmith import DataError
from shardsmith.cli.flag_values import parse_mapping
from shardsmith.options import Options
from shardsmith.schema.labels.mask_classes import mask_class_names
from shardsmith.sources.media.image_files.mask_facts import inspect_mask
from tests.helpers import dataset, picture, saved

IDS = (np.arange(24).reshape(4, 6) % 3).astype(np.uint8)
GREYS = np.array([0, 128, 255], np.uint8)[IDS]
PHOTO = saved(picture())
NAMES = {"mask": ["sky", "road", "café"]}


def examples(builder, split="train"):
    return list(dataset(builder, split).as_numpy_iterator())


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(np.ravel(colours).tolist())
    return saved(image)


@pytest.fixture
def masked(write, source):
    def masked(*masks, suffix="png"):
        for number, mask in enumerate(masks):
            write(f"images/{number}.png", PHOTO)
            write(f"masks/{number}.{suffix}", mask if isinstance(mask, bytes) else saved(mask))
        return source

    return masked


@pytest.mark.parametrize(
    ("mask", "options"),
    [
        (GREYS, {"mask_values": "0,128,255"}),
        (GREYS, {"mask_colors": ["black", "#808080", "white"]}),
        (255 - GREYS, {"mask_values": [255, 127, 0]}),
        (np.dstack([GREYS] * 3), {"mask_values": [0, 128, 255]}),
        (IDS.astype(np.uint16) * 1000, {"mask_values": [0, 1000, 2000]}),
        (saved(IDS.astype(np.float32) - 1, "tiff"), {"mask_values": [-1, 0, 1]}),
        (
            with_palette(2 - IDS, np.eye(3, dtype=int) * 255),
            {"mask_colors": ["blue", "lime", "red"]},
        ),
    ],
    ids=["values", "grey colours", "falling", "grey as RGB", "16 bits", "floats", "palette"],
)
def test_listed_values_and_colours_become_ids(masked, build, mask, options):
    (example,) = examples(build(masked(mask), **options))
    np.testing.assert_array_equal(example["mask"], IDS[..., None], strict=True)


@given(arrays(np.uint8, st.tuples(st.integers(1, 5), st.integers(1, 5))))
def test_every_value_of_a_mask_is_found(mask):
    assert inspect_mask(saved(mask)).values == tuple(np.unique(mask))


def test_summary_lists_the_values(masked, command, data_dir):
    _, output = command("build", masked(GREYS), "--data-dir", data_dir)
    assert "has the values 0, 128, 255" in output


def test_unlisted_value_names_its_file(masked, refusal):
    message = refusal(masked(GREYS, GREYS + (IDS == 1)), mask_values=[0, 128, 255])
    assert "masks/1.png: it has values that are not in mask_values: 129" in message


def test_unlisted_grey_is_refused(masked, refusal):
    assert "'#808080'" in refusal(masked(GREYS), mask_colors=["black", "white"])


def test_colours_that_do_not_apply_are_warned_of(masked, build, warned):
    build(masked(IDS), mask_colors=["black", "red", "blue"])
    assert "keeps its stored values" in warned()


def test_values_with_no_mask_are_refused(write, source, refusal):
    write("1.png", PHOTO)
    assert "mask_values is for masks" in refusal(source, mask_values=[0, 255])


@pytest.mark.parametrize("setting", ["0,x", [0, 0], [0.5], []])
def test_bad_values_are_refused(setting):
    with pytest.raises(DataError, match="mask_values"):
        Options(mask_values=setting)


def test_names_reach_plain_tfds_beside_a_table(masked, write, build):
    write("labels.csv", "id,weather\n0,rain\n")
    built = build(masked(IDS), class_names=NAMES)
    mask = tfds.builder_from_directory(built.data_dir).info.features["mask"]
    assert mask_class_names(mask) == NAMES["mask"]


def test_mask_in_a_table_gets_names(source, build):
    declared = json.dumps({"info": {"features": {"mask": {"_type": "Image"}}}})
    cells = {"mask": [{"bytes": saved(GREYS), "path": "a.png"}]}
    pq.write_table(pa.table(cells, metadata={"huggingface": declared}), source / "a.parquet")
    built = build(source, class_names=NAMES, mask_values=[0, 128, 255])
    assert mask_class_names(built.info.features["mask"]) == NAMES["mask"]


def test_names_for_other_values_ask_for_them(masked, refusal):
    assert "set mask_values to 0,128,255" in refusal(masked(GREYS), class_names=NAMES)


def test_id_with_no_name_is_warned_of(masked, build, warned):
    build(masked(IDS, IDS * 7), class_names=NAMES)
    assert "masks/1.png: class_names has no name for the ids 7, 14" in warned()


@pytest.mark.parametrize(
    "names",
    [
        "001.bmp 001.png 002.bmp 002.png",
        "image/scan_1.png image/scan_2.png label/truth_1.png label/truth_2.png",
        "images/21_training.png images/22_training.png manual/21_manual1.png manual/22_manual1.png",
    ],
)
def test_missed_pairs_are_asked_about(write, source, refusal, build, names):
    for name in names.split():
        write(name, saved(IDS, name[-3:]))
    pairs = parse_mapping(re.search(r"'(image=.*?)'", refusal(source))[1])
    assert build(source, pairs=pairs).info.splits["train"].num_examples == 2


@pytest.fixture
def contest(write, source):
    """Two splits with the same ids, of which only one has masks."""
    write("data/train/images/1.png", PHOTO)
    write("data/train/masks/1.png", saved(IDS))
    write("data/test/images/1.png", saved(picture(1, 8, 10)))
    write("README.md", "A contest.")
    return source


def test_split_with_no_masks_is_advised_on(contest, refusal):
    assert "set unmatched to keep" in refusal(contest)


def test_flag_tells_which_masks_are_present(contest, build):
    built = build(contest, unmatched="keep")
    flags = {split: examples(built, split)[0]["mask_present"] for split in built.info.splits}
    assert flags == {"train": True, "test": False}


@pytest.mark.parametrize(
    ("options", "size"), [({}, (8, 10)), ({"max_side": 5}, (4, 5)), ({"tile": 2}, (2, 2))]
)
def test_absent_mask_is_unlabelled_all_over(contest, build, options, size):
    example = examples(build(contest, unmatched="keep", **options), "test")[0]
    np.testing.assert_array_equal(example["mask"], np.full((*size, 1), 255, np.uint8), strict=True)


def test_absent_grid_is_nan(write, source, build):
    for name in ("input_1", "input_2"):
        write(f"{name}.csv", "1.5,2\n3,4\n")
    write("label_1.csv", "1.5,2,3,4\n" * 4)
    label = examples(build(source, unmatched="keep"))[1]["label"]
    np.testing.assert_array_equal(label, np.full((4, 4), np.nan, np.float32), strict=True)


def test_split_with_no_boxes_is_flagged(write, source, build):
    write("train/a.png", PHOTO)
    write("test/b.png", saved(picture(1)))
    write("train.csv", "file,xmin,ymin,xmax,ymax\na.png,1,1,3,3\n")
    assert not examples(build(source, unmatched="keep"), "test")[0]["objects_present"]


def test_lone_folder_of_a_test_split_is_no_class(write, source, build):
    for seed, folder in enumerate(["train/cat", "train/dog", "test/unknown"]):
        write(f"{folder}/1.png", saved(picture(seed)))
    assert build(source).info.features["label"].names == ["cat", "dog"]
