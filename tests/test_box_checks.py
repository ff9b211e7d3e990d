"""Boxes are read in their format, checked against their image, and turned with it."""

import json

import numpy as np
import pytest
from PIL import ExifTags, Image

import shardsmith
from tests.helpers import picture, saved

CORNERS = "file,x1,y1,x2,y2\n"
PARTLY_AND_WHOLLY_OUTSIDE = CORNERS + "a.png,2,1,10,5\na.png,10,5,30,8\na.png,25,1,30,5\n"


@pytest.fixture
def table(write, source):
    """Writes a table beside a.png, which is 10 pixels high and 20 wide unless told otherwise."""

    def table(text, height=10, width=20):
        write("a.png", saved(picture(height=height, width=width)))
        write("boxes.csv", text)
        return source

    return table


def only_example(built):
    (example,) = shardsmith.data_source(built, split="train")
    return example


def assert_boxes(built, expected):
    np.testing.assert_allclose(only_example(built)["objects"]["bbox"], expected, atol=1e-6)


def test_named_centres_are_read_as_centres(table, build):
    columns = ["x_center", "y_center", "width", "height"]
    source = table(f"file,{','.join(columns)}\na.png,.5,.5,.2,.2\n")
    assert_boxes(build(source, box_columns=columns), [[0.4, 0.4, 0.6, 0.6]])


def test_centres_are_found_where_an_image_has_several_rows(table, build):
    source = table("file,cx,cy,w,h\na.png,10,5,4,2\na.png,10,5,20,10\n")
    assert_boxes(build(source), [[0.4, 0.4, 0.6, 0.6], [0, 0, 1, 1]])


@pytest.mark.parametrize(
    ("box_format", "numbers"), [("xyxy", "2,1,10,5"), ("xywh", "2,1,8,4"), ("cxcywh", "6,3,8,4")]
)
def test_box_format_says_what_columns_hold(table, build, box_format, numbers):
    source = table(f"file,p,q,r,s\na.png,{numbers}\n")
    built = build(source, box_columns=list("pqrs"), box_format=box_format)
    assert_boxes(built, [[0.1, 0.1, 0.5, 0.5]])


def test_rounded_pixels_build(table, build):
    source = table("file,x,y,w,h\na.png,0,38.8,20,601.2\n", height=640)
    assert_boxes(build(source, box_format="xywh"), [[38.8 / 640, 0, 1, 1]])


def test_rounded_fractions_build(table, build):
    assert_boxes(build(table(CORNERS + "a.png,-1e-17,.1,1.0000001,.5\n")), [[0.1, 0, 0.5, 1]])


def test_a_whole_pixel_is_no_rounding(table, refusal):
    assert "641 is outside" in refusal(table(CORNERS + "a.png,0,0,5,641\n", height=640))


def test_skipping_a_bad_box_skips_its_image(table, write, build):
    write("b.png", saved(picture(height=10, width=20)))
    built = build(table(PARTLY_AND_WHOLLY_OUTSIDE + "b.png,0,0,20,10\n"), bad_rows="skip")
    assert_boxes(built, [[0, 0, 1, 1]])


def test_clipping_keeps_what_is_inside(table, build, warned):
    built = build(table(PARTLY_AND_WHOLLY_OUTSIDE), outside_boxes="clip")
    assert_boxes(built, [[0.1, 0.1, 0.5, 0.5], [0.5, 0.5, 0.8, 1]])
    assert "Clipped 1 box" in warned()


def test_dropping_keeps_the_image(table, build, warned):
    built = build(table(PARTLY_AND_WHOLLY_OUTSIDE), outside_boxes="drop")
    assert_boxes(built, [[0.1, 0.1, 0.5, 0.5]])
    assert "Dropped 2 boxes" in warned()


def test_clipping_does_not_excuse_swapped_corners(table, refusal):
    source = table(CORNERS + "a.png,10,1,2,5\n")
    assert "past the opposite corner" in refusal(source, outside_boxes="clip")


def test_several_rows_are_refused_though_unmatched_files_are_kept(table, write, refusal):
    write("b.png", saved(picture()))
    source = table("file,n\na.png,1\na.png,2\nb.png,3\n")
    assert "2 duplicate ids" in refusal(source, unmatched="keep")


def test_box_options_need_boxes(table, refusal):
    assert "outside_boxes is for boxes" in refusal(table("file,n\na.png,1\n"), outside_boxes="clip")


def test_options_name_a_table_column_by_its_path(table, build):
    source = table("file,x1,y1,x2,y2,label,n\na.png,2,1,10,5,cat,1\n")
    options = {"class_names": {"objects/label": ["dog", "cat"]}, "columns": ["objects/label"]}
    objects = only_example(build(source, **options))["objects"]
    assert set(objects) == {"bbox", "label"}
    assert objects["label"].tolist() == [1]


def turned(orientation, file_format="png"):
    """Returns a file whose stored pixels are white within the corners 2, 1, 10, 4."""
    pixels = np.zeros((10, 20, 3), np.uint8)
    pixels[1:4, 2:10] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return saved(pixels, file_format, exif=exif)


@pytest.mark.parametrize(
    ("orientation", "file_format"), [*((each, "png") for each in range(2, 9)), (6, "tiff")]
)
def test_a_box_on_stored_pixels_turns_with_them(write, build, source, orientation, file_format):
    write(f"a.{file_format}", turned(orientation, file_format))
    write("boxes.csv", CORNERS + f"a.{file_format},2,1,10,4\n")
    example = only_example(build(source, exif_frame="stored"))
    white = np.argwhere(example["image"][..., 0] > 127)
    corners = np.array([white.min(axis=0), white.max(axis=0) + 1]) / example["image"].shape[:2]
    np.testing.assert_allclose(example["objects"]["bbox"], [corners.ravel()], atol=1e-6)


@pytest.mark.parametrize(("exif_frame", "warns"), [(None, True), ("upright", False)])
def test_a_turned_jpeg_warns_until_its_frame_is_said(
    write, build, source, warned, exif_frame, warns
):
    write("a.jpg", turned(6, "jpeg"))
    write("boxes.csv", CORNERS + "a.jpg,2,1,10,4\n")
    build(source, exif_frame=exif_frame)
    assert ("EXIF turns 1 image: 'a.jpg'" in warned()) == warns


def test_a_size_of_the_stored_pixels_names_the_mend(write, refusal, build, source):
    write("a.jpg", turned(6, "jpeg"))
    content = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 20, "height": 10}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 1, "bbox": [2, 1, 8, 3]}],
        "categories": [{"id": 1, "name": "cat"}],
    }
    write("pets.json", json.dumps(content))
    assert "set exif_frame to stored" in refusal(source)
    assert_boxes(build(source, exif_frame="stored"), [[0.1, 0.6, 0.5, 0.9]])
