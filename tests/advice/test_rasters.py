"""The advice in each error and warning about images, masks and grids works when it is followed."""

import numpy as np
import pytest

from tests.helpers import picture, saved
from tests.raster_files import netpbm, npy, numbers, png, tiff

IDS = np.array([[0, 1, 2, 3, 1, 0]] * 4, np.uint8)
COLOURS = np.array([[0, 0, 0], [0, 0, 255], [0, 255, 0], [255, 0, 0]], np.uint8)
BANDS = tiff(numbers("i2", 4, 6, 5))
INFRARED = tiff(picture(channels=4), photometric="rgb", extrasamples=[0])
PHOTO = saved(picture())
TEXT_GRID = {"pairs": {"grid": "{id}.csv"}}


def typed(**features):
    return {"features": features}


def with_mask(name, content):
    return {"images/a.png": PHOTO, f"masks/{name}": content}


# Each has the files, the first options, the advice, and the changes that follow it.
ERRORS = {
    "frames": (
        {"a.tif": tiff(IDS, (IDS, {}))},
        {},
        "make it a type of number in features, such as float32",
        typed(image="float32"),
    ),
    "unlike types": (
        {"a.tif": tiff(IDS), "b.tif": tiff(IDS + 1), "c.tif": tiff(IDS / 2)},
        {},
        "set features to image=float64",
        typed(image="float64"),
    ),
    "unlike bands": (
        {"a.tif": BANDS, "b.tif": BANDS, "c.png": PHOTO},
        {},
        "set unmatched to skip",
        {"unmatched": "skip"},
    ),
    "channels of data": (
        {"a.tif": BANDS},
        {"channels": 3},
        "Leave channels out",
        {"channels": None},
    ),
    "format of data": (
        {"a.tif": BANDS},
        {"image_format": "png"},
        "Leave image_format out",
        {"image_format": None},
    ),
    "format of 16 bits": (
        {"a.png": png(IDS, 16)},
        {"image_format": "jpeg"},
        "Leave image_format out",
        {"image_format": None},
    ),
    "long side": (
        {"a.png": saved(np.zeros((1, 65_501), np.uint8))},
        {"image_format": "jpeg"},
        "Set image_format to png",
        {"image_format": "png"},
    ),
    "huge resize": ({"a.png": PHOTO}, {"resize": 13_039}, "Set resize to a smaller", {"resize": 9}),
    "huge tile": ({"a.npy": npy(IDS)}, {"tile": 13_039}, "Set tile to a smaller", {"tile": 9}),
    "jpeg mask": (
        with_mask("a.jpeg", saved(IDS, "jpeg")),
        {},
        "make it an image in features",
        typed(mask="image"),
    ),
    "photo as mask": (
        with_mask("a.png", saved(picture(height=20, width=30))),
        {},
        "make it an image in features",
        typed(mask="image"),
    ),
    "colours beside ids": (
        with_mask("a.png", saved(COLOURS[IDS]))
        | {"images/b.png": PHOTO, "masks/b.png": saved(IDS)},
        {},
        "Set mask_colors to the colour of each class",
        {"mask_colors": ["black", "blue", "lime", "red"]},
    ),
    "unlisted colour": (
        with_mask("a.png", saved(COLOURS[IDS])),
        {"mask_colors": ["black", "blue", "lime"]},
        "not in mask_colors: '#ff0000'",
        {"mask_colors": ["black", "blue", "lime", "#ff0000"]},
    ),
    "no colour": (
        with_mask("a.png", saved(COLOURS[IDS * 0])),
        {"mask_colors": ["000000"]},
        "Write colours as #ff0000",
        {"mask_colors": ["#000000"]},
    ),
    "file as text": (
        {"a.npy": npy(IDS)},
        typed(grid="text"),
        "a type of number",
        typed(grid="uint8"),
    ),
    "sizes": (
        {"a.npy": npy(IDS), "b.npy": npy(IDS[:2])},
        {},
        "set features to grid=float32[?,?]",
        typed(grid="float32[?,?]"),
    ),
    "declared rank": (
        {"a.tif": BANDS},
        typed(image="float32[?,?]"),
        "set features to image=float32[?,?,?]",
        typed(image="float32[?,?,?]"),
    ),
    "counting row": (
        {"a.csv": "0,1,2\n5,6,7\n"},
        TEXT_GRID,
        "Set grid_header",
        {"grid_header": True},
    ),
    "word in a header": (
        {"a.csv": "7,b,9\n5,6,7\n"},
        TEXT_GRID,
        "set grid_header or grid_index",
        {"grid_header": True},
    ),
    "word in an index": (
        {"a.csv": "7,8,9\nb,6,7\n"},
        TEXT_GRID,
        "set grid_header or grid_index",
        {"grid_index": True},
    ),
    "fraction": (
        {"a.csv": "0.5,2\n"},
        TEXT_GRID | typed(grid="int32"),
        "Make it float64 in features",
        typed(grid="float64"),
    ),
    "overflow": ({"a.csv": "1e99,2\n"}, TEXT_GRID, "Make it float64", typed(grid="float64")),
    "overflowing gap": ({"a.csv": "1e99,2\n"}, TEXT_GRID, "or set nodata", {"nodata": 1e99}),
    "gap in integers": (
        {"a.csv": "-1,2\n"},
        TEXT_GRID | typed(grid="int32") | {"nodata": -1},
        "Make it float64 in features",
        typed(grid="float64"),
    ),
    "huge integer": (
        {"a.csv": f"{2**53 + 1},2\n"},
        TEXT_GRID | typed(grid="int64"),
        "make it float64 in features",
        typed(grid="float64"),
    ),
    "encoding": (
        {"a.csv": "Höhe\n5,6,7\n".encode("cp1252")},
        TEXT_GRID,
        "Set encoding",
        {"encoding": "cp1252"},
    ),
}

WARNINGS = {
    "alpha kept": ({"a.png": saved(picture(channels=4))}, {}, "Set channels to 4", {"channels": 4}),
    "alpha dropped": ({"a.png": saved(picture(channels=4))}, {}, "or to 3", {"channels": 3}),
    "spare band": (
        {"a.png": PHOTO, "b.png": saved(picture(1)), "c.tif": INFRARED},
        {},
        "Set channels to 3",
        {"channels": 3},
    ),
    "spare band of a mask": (
        with_mask("a.tif", INFRARED),
        {},
        "set features to mask=float32",
        typed(mask="float32"),
    ),
    "gaps in a picture": (
        {"a.tif": tiff(IDS, nodata=0)},
        {},
        "set features to image=float32",
        typed(image="float32"),
    ),
    "gaps in a mask": (
        with_mask("a.tif", tiff(IDS, nodata=0)),
        {},
        "set features to mask=float32",
        typed(mask="float32"),
    ),
    "gaps in integers": (
        {"a.asc": "ncols 2\nnrows 1\n-9999 1\n"},
        typed(grid="int32"),
        "set features to grid=float32",
        typed(grid="float32"),
    ),
    "nodata for a picture": (
        {"a.pgm": netpbm(IDS, 65535)},
        {"nodata": 0},
        "set features to image=float32",
        typed(image="float32"),
    ),
    "white is zero": (
        with_mask("a.tif", tiff(IDS > 0, photometric="miniswhite")),
        {},
        "set features to mask=uint8",
        typed(mask="uint8"),
    ),
    "huge integers in bands": (
        {"a.tif": tiff(np.array([[2**53 + 1, -1]]), nodata=-1)},
        {},
        "set features to image=int64",
        typed(image="int64"),
    ),
    "transparent value": (
        {"a.png": png(IDS, 8, [(b"tRNS", bytes(2))])},
        typed(image="float32"),
        "set nodata to it",
        {"nodata": 0},
    ),
    "transparent grid": (
        {"a.png": png(np.dstack([IDS, IDS]), 8)},
        typed(image="float32"),
        "make it an image in features, and set channels to 4",
        typed(image="image") | {"channels": 4},
    ),
    "resized grid": (
        {"a.tif": BANDS},
        typed(image="float32") | {"resize": 2},
        "make it an image in features",
        typed(image="image"),
    ),
    "large integer": (
        {"a.npy": npy(np.array([[2**24 + 1]]))},
        {},
        "set features to grid=int64",
        typed(grid="int64"),
    ),
    "fractions kept": ({"a.npy": npy(IDS / 10)}, {}, "grid=float64", typed(grid="float64")),
    "fractions rounded": ({"a.npy": npy(IDS / 10)}, {}, "grid=float32", typed(grid="float32")),
    "type of a column of ids": (
        {"1.png": saved(IDS), "m.csv": "image,label\n1,a\n"},
        typed(image="int32"),
        "add a shape, as in image=int32[?,?]",
        typed(image="int32[?,?]"),
    ),
    "no data in a title": (
        {"a.csv": "north: 9\nnull: -1\n5 6 7 8\n-1 2 3 4\n"},
        TEXT_GRID,
        "set nodata to that value",
        {"nodata": -1},
    ),
}


@pytest.mark.parametrize("name", ERRORS)
def test_following_an_error_builds(write, build, refusal, source, name):
    files, options, advice, changes = ERRORS[name]
    for file_name, content in files.items():
        write(file_name, content)
    assert advice in refusal(source, **options)
    assert build(source, **options | changes).info.splits["train"].num_examples > 0


@pytest.mark.parametrize("name", WARNINGS)
def test_following_a_warning_ends_it(write, build, warned, source, name):
    files, options, advice, changes = WARNINGS[name]
    for file_name, content in files.items():
        write(file_name, content)
    build(source, **options)
    assert advice in warned()
    build(source, **options | changes)
    assert advice not in warned()
