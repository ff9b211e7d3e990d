"""Files are matched with the rows of their tables, or labelled by their paths."""

import io
import itertools
import tarfile
import zipfile

import numpy as np
import pandas as pd
import pytest

import shardsmith
from shardsmith.shards.manifest import Manifest
from shardsmith.testing import assert_matches_reference
from tests.helpers import by, column, picture, rows, saved

PNG = saved(picture(height=10, width=20))


@pytest.fixture
def images(write):
    """Writes an image, 10 pixels high and 20 wide, under each name."""
    return lambda *names: [write(name, PNG) for name in names]


def values(builder, name, split="train"):
    """Returns a feature's values, by file name."""
    return {row["file_name"]: row[name] for row in rows(builder, split)}


@pytest.fixture
def unmatched_on_both_sides(images, write, source):
    images("001.bmp", "sub/010.JPG", "003.png")
    write("any name.csv", "id,x\n1,a\n10,b\n7,c\n")
    return source


def test_unmatched_files_and_rows_are_named(refusal, unmatched_on_both_sides):
    message = refusal(unmatched_on_both_sides)
    assert "1 file with no row:\n  003.png" in message
    assert "line 4, column 'id': no file has the id 7" in message


def test_unmatched_files_and_rows_can_be_skipped(build, unmatched_on_both_sides):
    built = build(unmatched_on_both_sides, unmatched="skip")
    assert values(built, "x") == {"001.bmp": "a", "sub/010.JPG": "b"}
    assert Manifest.read(built.data_path).skipped_count == 2


def test_a_file_with_no_row_can_be_kept(build, unmatched_on_both_sides):
    built = build(unmatched_on_both_sides, unmatched="keep")
    assert values(built, "x_present") == {"001.bmp": True, "003.png": False, "sub/010.JPG": True}


def test_no_match_at_all_shows_both_sides(images, write, refusal, source):
    images("cat.png")
    write("metadata.csv", "id,x\ndog,1\n")
    message = refusal(source, unmatched="skip")
    assert "'cat.png'" in message
    assert "'dog'" in message


def test_a_file_that_is_no_table_can_be_passed_over(images, write, build, refusal, source):
    images("cat.png")
    write("settings.json", '{\n  "size": 20\n}')
    assert "set metadata to a table that does, or to ''" in refusal(source)
    assert column(build(source, metadata=""), "file_name") == ["cat.png"]


def test_digits_in_folders_play_no_part(images, write, build, source):
    images("2024_run_3/cam2_17_data.bmp", "2024_run_3/cam2_3_data.bmp")
    write("2024_run_3/metadata.csv", "idx,x\n3,30\n17,170\n")
    built = build(source / "2024_run_3")
    assert values(built, "x") == {"cam2_17_data.bmp": 170, "cam2_3_data.bmp": 30}


@pytest.mark.parametrize(
    ("table", "feature"),
    [
        ("file,x\nA.PNG,1\nb,2\n", "x"),
        ("a.png,1\nb.png,2\n", "column_2"),
        ("x,path\n1,.\\a.png\n2,./b.png\n", "x"),
    ],
)
def test_any_spelling_of_a_file_name_matches(images, write, build, source, table, feature):
    images("a.png", "b.png")
    write("labels.csv", table)
    assert values(build(source), feature) == {"a.png": 1, "b.png": 2}


def test_id_pattern_lets_files_share_a_row_of_a_frame(images, build, source):
    images("s1_p7.png", "s2_p7.png")
    frame = pd.DataFrame({"product": [7], "price": [2.5]})
    assert column(build(source, metadata=frame, id_pattern=r"p(\d+)\."), "price") == [2.5, 2.5]


def test_duplicate_ids_are_refused_on_both_sides(images, write, refusal, source):
    images("1.png", "01.png", "2.png")
    write("metadata.csv", "id,x\n001,a\n2,b\n2,c\n")
    message = refusal(source)
    assert "matches 2 files" in message
    assert "set group_as" in message


def test_a_table_for_each_split_gives_the_splits(images, write, build, source):
    images("images/a.png", "images/b.png")
    write("train.csv", "image,label\na,cat\n")
    write("test.csv", "image,label\nb,dog\n")
    built = build(source)
    assert values(built, "label") == {"images/a.png": 0}
    assert values(built, "label", "test") == {"images/b.png": 1}


def test_chained_lookup_becomes_a_label(images, write, build, source):
    images("a.png", "b.png")
    write("metadata.csv", "file,product\na.png,p2\nb.png,p1\n")
    write("products.csv", "product,kind\np1,shoe\np2,hat\np3,bag\n")
    built = build(source)
    assert built.info.features["kind"].names == ["bag", "hat", "shoe"]
    assert values(built, "kind") == {"a.png": 1, "b.png": 2}
    assert_matches_reference(shardsmith.ImageBuilder, source)


def test_folders_give_classes_and_splits(images, build, source):
    images("train/cat/1.png", "train/dog/1.png", "val/dog/2.png")
    built = build(source)
    assert built.info.features["label"].names == ["cat", "dog"]
    assert column(built, "label") == [0, 1]
    assert column(built, "label", "validation") == [1]


BOXES = "file,kind,xmin,xmax,ymin,ymax\na.png,u,2,10,1,5\na.png,v,0,20,0,10\n"


def test_corners_become_boxes_with_labels(images, write, build, source):
    images("a.png")
    write("boxes.csv", BOXES)
    objects = by("file_name", build(source))["a.png"]["objects"]
    np.testing.assert_allclose(objects["bbox"], [[0.1, 0.1, 0.5, 0.5], [0, 0, 1, 1]])
    assert objects["kind"].tolist() == [0, 1]
    assert_matches_reference(shardsmith.ImageBuilder, source)


def test_a_box_outside_its_image_is_refused(images, write, refusal, source):
    images("a.png")
    write("boxes.csv", BOXES + "a.png,u,2,99,1,5\n")
    assert "line 4, column 'xmax': 99 is outside the image" in refusal(source)


def test_a_box_may_be_a_corner_and_a_size(images, write, build, source):
    images("a.png")
    write("boxes.csv", "file,x,y,w,h\na.png,2,1,8,4\n")
    (example,) = rows(build(source, box_columns=["x", "y", "w", "h"]))
    np.testing.assert_allclose(example["objects"]["bbox"], [[0.1, 0.1, 0.5, 0.5]])


def test_boxes_of_an_image_of_another_size_are_refused(images, write, refusal, source):
    images("a.png")
    write("boxes.csv", "file,width,height,x1,y1,x2,y2\na.png,40,10,2,1,10,5\n")
    assert "column 'width': the upright image is not 40 pixels" in refusal(source)


def test_boxes_are_not_cut_into_tiles(images, write, refusal, source):
    images("a.png")
    write("boxes.csv", BOXES)
    assert "cannot be cut into tiles" in refusal(source, tile=5)


def packed(name, members):
    """Returns the bytes of a zip or a tar, whichever the name calls for."""
    stream = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(stream, "w") as archive:
            for member, content in members.items():
                archive.writestr(member, content)
    else:
        with tarfile.open(fileobj=stream, mode="w:gz") as archive:
            for member, content in members.items():
                entry = tarfile.TarInfo(member)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return stream.getvalue()


ARCHIVED = {"photos/1.png": PNG, "photos/m.csv": b"id,x\n1,5\n", "__MACOSX/._1.png": b"?"}
each_archive = pytest.mark.parametrize("name", ["photos.zip", "photos.tar.gz"])


@each_archive
def test_an_archive_builds_under_its_name(write, build, name):
    built = build(write(name, packed(name, ARCHIVED)), name=None)
    assert built.name == "photos"
    assert values(built, "x") == {"1.png": 5}


@each_archive
def test_a_path_out_of_an_archive_is_refused(write, refusal, name):
    assert "leaves the archive" in refusal(write(name, packed(name, {"../1.png": PNG})))


@each_archive
def test_a_cut_archive_is_refused(write, refusal, name):
    assert "cannot be unpacked" in refusal(write(name, packed(name, ARCHIVED)[:90]))


def test_a_path_out_of_the_source_is_refused(images, write, refusal, source):
    images("secret.png", "set/a.png")
    write("set/metadata.csv", "file,x\na.png,1\n../secret.png,2\n")
    assert "leaves the source folder" in refusal(source / "set", unmatched="skip")


def test_a_link_out_of_the_source_needs_follow_links(images, build, refusal, source):
    images("secret.png", "set/a.png")
    (source / "set/b.png").symlink_to(source / "secret.png")
    assert "Links lead out" in refusal(source / "set")
    assert len(rows(build(source / "set", follow_links=True))) == 2


def test_doubled_folders_and_one_with_no_classes(images, build, refusal, source):
    for split, label in itertools.product(["train", "test"], ["sea", "wood"]):
        images(f"seg_{split}/seg_{split}/{label}/1.png")
    images("seg_pred/seg_pred/1.png")
    assert "seg_pred/seg_pred/1.png: it lies beside the class folders" in refusal(source)
    assert build(source, unmatched="skip").info.features["label"].names == ["sea", "wood"]


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        (["train/bus", "train/train", "test/bus"], ["bus", "train"]),
        (["mask", "no_mask"], ["mask", "no_mask"]),
    ],
)
def test_classes_with_misleading_names(images, build, source, folders, classes):
    images(*(f"{folder}/1.jpg" for folder in folders))
    assert build(source).info.features["label"].names == classes


def test_label_pattern_finds_labels_in_names(images, build, source):
    images("cat.0.png", "dog.0.png")
    built = build(source, label_pattern=r"^(\w+)\.")
    assert values(built, "label") == {"cat.0.png": 0, "dog.0.png": 1}


def test_a_name_that_label_pattern_misses_is_refused(images, refusal, source):
    images("cat.0.png", "dog.0.png")
    assert "dog.0.png: label_pattern finds no class" in refusal(source, label_pattern="(cat)")


@pytest.mark.parametrize("folders", [["cat", "dog"], ["images", "masks"]])
def test_groups_stay_together_with_no_table(write, build, source, folders):
    for folder, product, side in itertools.product(folders, range(12), "ab"):
        write(f"{folder}/{product}_{side}.png", saved(picture()[..., 0]))
    built = build(source, id_pattern=r"^(\d+)_", splits={"train": 0.5, "test": 0.5})
    train, test = ({*column(built, "group", split)} for split in ("train", "test"))
    assert train & test == set()
    assert len(train | test) == 12


def test_the_form_of_a_contest_gives_no_labels(images, write, build, refusal, source):
    images("train/0.png", "test/0.png", "test/1.png", "test/2.png")
    write("train.csv", "id,x\n0,5\n")
    write("sample_submission.csv", "id,x\n0,9\n1,9\n2,9\n")
    assert "set unmatched to keep" in refusal(source)
    built = build(source, unmatched="keep")
    assert column(built, "x") == [5]
    assert column(built, "x_present", "test") == [False] * 3


def test_archives_within_an_archive_are_refused(write, refusal):
    members = {"train.zip": packed("a.zip", {"1.png": PNG}), "train.csv": b"id,x\n1,5\n"}
    assert "holds further archives" in refusal(write("a.zip", packed("a.zip", members)))
