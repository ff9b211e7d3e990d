"""YOLO labels, with a YAML file, a list of classes or neither."""

import gzip
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.schema.keypoints import declared_keypoints
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.annotations.yolo.label_lines import parse_labels
from shardsmith.sources.tables.annotations.yolo.settings import YoloSettings
from tests.helpers import REAL_DATA, needs_real_data, picture, saved, shard_bytes
from tests.stored_objects import boxes_and_labels, examples

BOX = "1 0.5 0.25 0.5 0.25\n"
CORNERS = [0.125, 0.25, 0.375, 0.75]
NAMES = "names: [dog, cat]\n"


@pytest.fixture
def image(write):
    """Writes images of 8 by 16 pixels, no two alike."""
    seeds = iter(range(100))

    def image(*names):
        for name in names:
            write(name, saved(picture(next(seeds), 8, 16)))

    return image


@pytest.fixture
def labelled(write, image, source):
    """Writes a dataset of one image with these labels."""

    def labelled(lines=BOX, yaml=NAMES):
        image("images/a.png")
        write("labels/a.txt", lines)
        if yaml:
            write("data.yaml", yaml)
        return source

    return labelled


@pytest.fixture
def two_splits(write, image, source):
    """Two folders whose files have the same names, and whose names tell no split."""
    image("images/one/a.png", "images/two/a.png")
    write("labels/one/a.txt", BOX)
    write("labels/two/a.txt", "0 0.5 0.5 1 1")
    return source


def objects(builder):
    return examples(builder)[0]["objects"]


def classes(builder):
    return builder.info.features["objects"]["label"].names


def test_a_centre_and_a_size_become_corners(labelled, build):
    assert objects(build(labelled()))["bbox"].tolist() == [CORNERS]


def test_a_sound_dataset_gives_no_warning(labelled, build, warned):
    build(labelled())
    assert warned() == ""


@pytest.mark.parametrize(
    ("yaml", "expected"),
    [
        ("nc: 2\nnames:\n- dog\n- cat\ntest:\n", ["dog", "cat"]),
        ("names:\n  1: cat\n  0: dog\n", ["dog", "cat"]),
        ("\ufeffnames: [no, 010, 1.10, null]\r\n", ["no", "010", "1.10", "null"]),
    ],
)
def test_classes_keep_their_names_and_order(labelled, build, yaml, expected):
    assert classes(build(labelled(yaml=yaml + "train: images"))) == expected


def test_the_yaml_file_may_be_the_source(labelled, build):
    assert classes(build(labelled() / "data.yaml")) == ["dog", "cat"]


@pytest.mark.parametrize("name", ["labels/classes.txt", "obj.names"])
def test_a_list_names_the_classes(labelled, write, build, name):
    write(name, "dog\r\ncat\r\n\r\n")
    assert classes(build(labelled(yaml=None))) == ["dog", "cat"]


def test_lists_of_classes_must_agree(labelled, write, refusal):
    write("classes.txt", "dog\ncat")
    write("labels/classes.txt", "cat\ndog")
    assert "the same ids to different classes" in refusal(labelled(yaml=None))


def test_unnamed_classes_keep_their_ids(labelled, build):
    assert objects(build(labelled("3 .5 .5 .1 .1", yaml=None)))["label"].tolist() == [3]


def test_class_names_names_unnamed_classes(labelled, build):
    names = ["dog", "cat", "owl"]
    assert classes(build(labelled(yaml=None), class_names={"objects/label": names})) == names


def test_images_with_no_objects_stay(labelled, image, write, build):
    image("images/b.png", "images/c.png")
    write("labels/b.txt", "")
    assert [len(each["objects"]["label"]) for each in examples(build(labelled()))] == [1, 0, 0]


def test_a_folder_with_no_labels_is_warned_of(labelled, image, build, warned):
    image("more/b.png")
    build(labelled())
    assert "No image in 'more' has a label file" in warned()


@pytest.mark.parametrize(
    "yaml",
    [
        "train: images/one\nval: images/two",
        "train: [../images/one]\nvalid: ./images/two/",
        "path: ../datasets/pets\ntrain: images/one\nval: images/two",
        "train: C:\\pets\\Images\\one\nval: /content/pets/images/two",
        "path: .\nTrain: first.txt\nValidation: second.txt",
    ],
)
def test_the_yaml_file_gives_the_splits(two_splits, write, build, yaml):
    write("first.txt", "./images/one/a.png\n")
    write("second.txt", "D:\\pets\\images\\two\\a.png\r\n")
    write("data.yaml", NAMES + yaml)
    builder = build(two_splits)
    labels = {
        split: examples(builder, split)[0]["objects"]["label"] for split in builder.info.splits
    }
    assert labels == {"train": [1], "validation": [0]}


def test_a_label_files_name_gives_no_split(write, image, source, build):
    image("test_tube.png", "flask.png")
    write("test_tube.txt", BOX)
    write("flask.txt", BOX)
    assert list(build(source).info.splits) == ["train"]


def test_darknets_lists_give_the_splits(write, image, source, build):
    image("obj/a.png", "obj/b.png")
    write("obj/a.txt", BOX)
    write("train.txt", "data/obj/b.png\n")
    write("test.txt", "data/obj/a.png\n")
    assert [each["file_name"] for each in examples(build(source), "test")] == ["obj/a.png"]


def test_an_image_in_two_splits_stays_in_train(labelled, build):
    builder = build(labelled(yaml=NAMES + "val: images\ntrain: images"))
    assert list(builder.info.splits) == ["train"]


def test_an_image_in_no_split_is_left_out(two_splits, write, build):
    write("data.yaml", NAMES + "train: images/one")
    assert [each["file_name"] for each in examples(build(two_splits))] == ["images/one/a.png"]


def test_an_absent_split_takes_no_other_images(labelled, build, warned):
    build(labelled(yaml=NAMES + "train: images\ntest: ../test/images"))
    assert "has '../test/images' for test, but the source has no such" in warned()


def test_no_path_leaves_the_source(labelled, tmp_path, refusal):
    source = labelled(yaml=NAMES + "train: ../outside")
    shutil.copytree(source / "images", tmp_path / "outside")
    assert "lead to none of the source's images" in refusal(source)


def test_a_label_does_not_take_another_splits_image(write, image, source, refusal):
    image("train/images/a.png", "val/images/b.png")
    write("train/labels/a.txt", BOX)
    write("train/labels/b.txt", BOX)
    assert "train/labels/b.txt" in refusal(source)


def test_two_folders_of_labels_raise_a_question(labelled, write, refusal):
    write("guesses/a.txt", "0 0.5 0.5 1 1")
    assert "Set metadata" in refusal(labelled())


def test_metadata_chooses_a_folder_of_labels(labelled, write, build):
    write("guesses/a.txt", "0 0.5 0.5 1 1")
    assert objects(build(labelled(), metadata="guesses"))["label"].tolist() == [0]


def test_captions_are_not_labels(write, image, source, build):
    image("a.png")
    write("a.txt", "2 dogs and 1 cat")
    assert "objects" not in build(source).info.features


def test_a_polygon_gives_its_box_and_mask(labelled, build):
    found = objects(build(labelled("1 .25 .25 .75 .25 .75 .5 .25 .5")))
    expected = np.zeros((1, 8, 16, 1))
    expected[:, 2:4, 4:12] = 1
    assert found["bbox"].tolist() == [[0.25, 0.25, 0.5, 0.75]]
    np.testing.assert_array_equal(found["mask"], expected)


@pytest.mark.parametrize(
    ("points", "values", "visibility"), [(".5 .25 1 0 0 0", 3, 1), (".5 .25 0 0", 2, 2)]
)
def test_a_pose_gives_keypoints(labelled, build, points, values, visibility):
    source = labelled(f"{BOX.strip()} {points}", NAMES + f"kpt_shape: [2, {values}]")
    assert objects(build(source))["keypoints"].tolist() == [[[0.25, 0.5, visibility], [0, 0, 0]]]


def test_flip_idx_is_stored(labelled, build):
    source = labelled("1 .5 .5 1 1 .1 .1 .2 .2", NAMES + "kpt_shape: [2, 2]\nflip_idx: [1, 0]")
    feature = build(source).info.features["objects"].feature["keypoints"]
    assert declared_keypoints(feature).flipped == (1, 0)


def test_polygons_that_fit_poses_are_warned_of(labelled, build, warned):
    build(labelled("1 .5 .5 .2 .2 .45 .42 .55 .58"))
    assert "would also fit poses" in warned()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("cat .5 .5 .1 .1", "must be numbers"),
        ("1 0,5 0,5 0,1 0,1", "must be numbers"),
        ("1.5 .5 .5 .1 .1", "class id"),
        ("1 .5 .5 .1", "four numbers"),
        ("1 .5 .5 .1 .1 .93", "confidence"),
        ("1 8 4 3 2", "pixels"),
        ("1 .5 .5 .1 .1 .5 .5 2 .5 .5 1", "kpt_shape"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(labelled, refusal, line, cause):
    message = refusal(labelled(f"{BOX}\n{line}"))
    assert cause in message.partition("labels/a.txt, line 3: ")[2]


def test_skipping_a_bad_line_skips_its_image(labelled, image, build):
    image("images/b.png")
    builder = build(labelled(BOX + "1 .5"), bad_rows="skip")
    assert [each["file_name"] for each in examples(builder)] == ["images/b.png"]


@pytest.mark.parametrize(
    ("yaml", "cause"),
    [
        ("names: !!python/tuple [dog, cat]", "not plain YAML"),
        ("a: &a [x, x]\nb: &b [*a, *a]\nnames: [*b, *b]", "alias"),
        ("names:\n  0: dog\n  1: cat\n  1: owl", "line 4: this is not plain YAML: this key"),
        (NAMES + "nc: 3", "nc is 3, but names has 2"),
        (NAMES + "kpt_shape: [2]", "kpt_shape must"),
        (NAMES + "kpt_shape: [2, 3]\nflip_idx: [0, 0]", "flip_idx"),
    ],
)
def test_a_bad_yaml_file_is_refused(labelled, refusal, yaml, cause):
    assert cause in refusal(labelled(yaml=yaml + "\ntrain: images"))


def test_gzipped_labels_are_read(write, image, source, build):
    image("a.png")
    write("a.txt.gz", gzip.compress(BOX.encode()))
    assert objects(build(source))["bbox"].tolist() == [CORNERS]


def test_an_archive_cut_into_tasks_gives_the_same_bytes(two_splits, write, tmp_path, tune, build):
    write("data.yaml", NAMES + "train: images/one\nval: images/two")
    whole = list(shard_bytes(build(two_splits)).values())
    tune(small_files_per_task=1)
    archive = shutil.make_archive(tmp_path / "pets", "zip", two_splits)
    assert sorted(shard_bytes(build(archive)).values()) == sorted(whole)


FRACTIONS = st.floats(0, 1)
LINES = st.tuples(
    st.integers(0, 99), st.sampled_from([4, 6, 10]).flatmap(lambda n: st.tuples(*[FRACTIONS] * n))
)


@given(
    st.lists(st.lists(LINES, max_size=3), max_size=3),
    st.sampled_from([" ", "\t", "  "]),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_any_labels_parse_to_their_boxes(files, space, line_end, mark):
    contents, expected = [], []
    for number, lines in enumerate(files):
        texts = [space.join(map(repr, (label, *values))) for label, values in lines]
        contents.append((mark + line_end.join(texts)).encode())
        for label, values in lines:
            xs, ys = values[::2], values[1::2]
            if len(values) == 4:
                xs, ys = ([centre - size / 2, centre + size / 2] for centre, size in (xs, ys))
            box = [min(xs), min(ys), max(xs), max(ys)]
            expected.append({"image": number, "label": label, "box": box})
    names = [SourceFile("a.txt", "a.txt")] * len(files)
    parsed = parse_labels(YoloSettings(), "utf-8", names, contents, 0)
    assert parsed.objects.select(["image", "label", "box"]).to_pylist() == expected


@needs_real_data
def test_real_labels_match_their_files(build):
    root = REAL_DATA / "yolo_colony"
    builder = build(root)
    counts = {}
    for split in builder.info.splits:
        found = boxes_and_labels(builder, split)
        counts[split] = (len(found), sum(len(labels) for _, labels in found.values()))
        for name, (boxes, labels) in found.items():
            text = (root / name.replace("images", "labels")).with_suffix(".txt").read_text()
            label, x, y, width, height = np.array(text.split(), float).reshape(-1, 5).T
            corners = np.stack([y - height / 2, x - width / 2, y + height / 2, x + width / 2], 1)
            np.testing.assert_allclose(boxes, corners.clip(0, 1), atol=1e-6)
            np.testing.assert_array_equal(labels, label)
    assert counts == {"train": (303, 1855), "validation": (274, 5420), "test": (138, 2554)}
