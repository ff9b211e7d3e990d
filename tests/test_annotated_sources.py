"""Sources that lie at the edge of annotations: damaged, partial, or mixed with other labels."""

import json

import numpy as np
import pytest

from tests.helpers import column, picture, saved

BOX = "0 0.5 0.5 0.25 0.25\n"
XML = (
    "<annotation><object><name>cat</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>4</xmax>"
    "<ymax>4</ymax></bndbox></object></annotation>"
)
HEADER = "file,xmin,ymin,xmax,ymax\n"
CSV = HEADER + "a.png,1,1,4,4\n" + "b.png,1,1,4,4\n" * 200
JSONL = "".join(
    json.dumps({"file": name, "xmin": 1, "ymin": 1, "xmax": 4, "ymax": 4}) + "\n"
    for name in ["a.png", *["b.png"] * 200]
)
RESULTS = json.dumps([{"image_id": id_, "category_id": 1, "score": 0.5} for id_ in (1, 2)])


@pytest.fixture
def images(write, source):
    def images(*names):
        for seed, name in enumerate(names):
            write(name, saved(picture(seed, 8, 16)))
        return source

    return images


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("boxes.csv", CSV + "a.png,abc,1,4,4\n"),
        ("boxes.csv", CSV + '"a.png",1,1\n'),
        ("boxes.csv", CSV.replace("a.png,1,1,4,4", "a.png,1,1,4,4,4")),
        ("boxes.csv", (CSV + "a.png,1\n").replace("\na.png", "\n/other/machine/a.png")),
        ("boxes.jsonl", JSONL + '{"file": "a.png", "xmin": 1, "ym\n'),
        ("boxes.jsonl", JSONL + '{"file": "a.png", "xmin": "abc"}\n'),
    ],
    ids=["word", "short", "only row", "moved", "cut json", "word in json"],
)
def test_an_unreadable_box_takes_its_image_out(images, write, build, name, text):
    write(name, text)
    built = build(images("a.png", "b.png"), bad_rows="skip", features={"xmin": "int64"})
    assert column(built, "file_name") == ["b.png"]


def test_an_unreadable_box_spares_a_namesake_in_another_split(images, write, build):
    write("train/boxes.csv", CSV + "a.png,1\n")
    write("test/boxes.csv", HEADER + "a.png,1,1,4,4\n")
    built = build(images("train/a.png", "train/b.png", "test/a.png"), bad_rows="skip")
    assert column(built, "file_name", "test") == ["test/a.png"]


def test_an_unreadable_box_of_no_image_is_a_warning(images, write, build, warned):
    write("boxes.csv", CSV + "1,4,4\n")
    build(images("a.png", "b.png"), bad_rows="skip")
    assert "pass for background" in warned()


@pytest.fixture
def voc_with_a_mask(images, write):
    write("Annotations/a.xml", XML)
    write("Annotations/b.xml", XML)
    write("SegmentationClass/a.png", saved(np.zeros((8, 16), np.uint8)))
    return images("JPEGImages/a.png", "JPEGImages/b.png")


def test_voc_with_some_masks_names_the_way_to_its_boxes(voc_with_a_mask, refusal, build):
    *_, metadata, _, photos, _ = refusal(voc_with_a_mask).split("'")
    assert "objects" in build(voc_with_a_mask, metadata=metadata, images=photos).info.features


def test_voc_built_as_pairs_warns_of_its_boxes(voc_with_a_mask, build, warned):
    build(voc_with_a_mask, unmatched="skip")
    assert "annotated objects instead" in warned()


@pytest.mark.parametrize("folder", ["images", "labels"])
def test_yolo_labels_in_pixels_are_named_so(images, write, build, warned, folder):
    write(f"{folder}/a.txt", "0 8 4 3 2\n")
    build(images("images/a.png"))
    assert "YOLO labels in pixels" in warned()


def test_results_with_a_row_for_each_image_are_joined(images, write, build):
    write("found.json", RESULTS)
    assert column(build(images("1.png", "2.png")), "score") == [0.5, 0.5]


def test_results_with_no_images_are_a_table(write, build):
    assert column(build(write("found.json", RESULTS)), "image_id") == [1, 2]


@pytest.mark.parametrize("bad_rows", ["error", "skip"])
def test_an_unreadable_sidecar_costs_no_image(images, write, build, bad_rows):
    write("a.txt", "a cat")
    write("b.txt", b"caf\xe9")
    built = build(images("a.png", "b.png"), bad_rows=bad_rows)
    assert column(built, "file_name") == ["a.png", "b.png"]


def test_an_unreadable_sidecar_is_named(images, write, build, warned):
    write("a.txt", b"caf\xe9")
    build(images("a.png"))
    assert "The first is a.txt" in warned()


@pytest.mark.parametrize(("suffix", "text"), [("txt", BOX), ("xml", XML)], ids=["yolo", "voc"])
def test_class_folders_label_annotated_images(images, write, build, suffix, text):
    write(f"day/a.{suffix}", text)
    write(f"night/b.{suffix}", text)
    assert column(build(images("day/a.png", "night/b.png")), "label") == [0, 1]


def test_yolo_labels_alone_ask_for_their_images(images, write, refusal, build):
    labels = write("labels/a.txt", BOX).parent
    metadata = refusal(labels).rpartition("--metadata ")[2]
    assert "objects" in build(images("images/a.png") / "images", metadata=metadata).info.features
