"""Grids and their pairing, against NumPy and pandas."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import shardsmith
from shardsmith.options import Options
from shardsmith.sources.media.grid_files.reading import read_grid
from shardsmith.sources.media.image_files.decoding import UnreadableFile
from shardsmith.testing import assert_matches_reference
from tests.helpers import by, dataset

GRID = np.array([[1.5, np.nan, -3], [4, 5.25, 6e-8], [0.1, 8, 9]], np.float32)


def text(grid, **settings):
    return pd.DataFrame(grid).to_csv(
        **{"header": False, "index": False, "na_rep": "nan"} | settings
    )


def npy(grid):
    np.save(stream := io.BytesIO(), grid)
    return stream.getvalue()


def read(name, content):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_grid(f"{folder}/{name}", np.dtype(np.float32), Options()).values


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", text(GRID, na_rep="")),
        ("a.csv", text(GRID, header=True, index=True)),
        ("a.csv", text(GRID, header=["a", "b", "c"])),
        ("a.txt", "  " + text(GRID, sep=" ").replace(" ", "   ")),
        ("a.asc", "NCOLS 3\nnrows 3\nNODATA_value -1\n" + text(GRID, sep=" ", na_rep="-1")),
        ("a.npy", npy(GRID)),
    ],
)
def test_formats(name, content):
    np.testing.assert_array_equal(read(name, content), GRID, strict=True)


@given(
    grid=arrays.arrays(np.float32, arrays.array_shapes(min_dims=2, max_dims=2, min_side=2)),
    separator=st.sampled_from(",;\t "),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_random_grids_read_as_written(grid, separator, end):
    np.testing.assert_array_equal(
        read("a.csv", text(grid, sep=separator, lineterminator=end)), grid
    )


def test_a_word_in_the_corner_heads_only_labels():
    assert read("a.csv", "y/x,10,20,30\n5,1,2,4\n6,3,9,2\n").tolist() == [[1, 2, 4], [3, 9, 2]]
    with pytest.raises(UnreadableFile, match="line 1, cell 1: 'about 1' is not a number"):
        read("a.csv", "about 1,2,4,9\n5,1,2,4\n6,3,9,2\n1,1,2,2\n")


def test_members_differ_in_shape_and_keep_nan(write, build, source):
    label = np.where(np.eye(160), np.nan, 0.5).astype(np.float32)
    for id_ in (1, 2):
        write(f"input_{id_}.csv", text(label[:10, :10] + id_))
        write(f"label_{id_:03}.csv", text(label))
    write("metadata.csv", "id,wind\n2,20\n1,10\n")
    found = by("id", build(source))
    np.testing.assert_array_equal(found[2]["input"], label[:10, :10] + 2, strict=True)
    np.testing.assert_array_equal(found[2]["label"], label, strict=True)
    assert found[2]["wind"] == 20
    assert_matches_reference(shardsmith.PairBuilder, source)


def test_all_faults_in_one_error(write, build, refusal, source):
    for id_ in range(5):
        write(f"x/{id_}.csv", text(GRID[:2] if id_ == 1 else GRID))
        write(f"y/{id_ or 9}.csv", "1,2\n3,oops\n" if id_ == 2 else text(GRID))
    message = refusal(source)
    assert "2 files with no partner" in message
    assert "x/1.csv: it is 2x3, and 'x' is 3x3" in message
    assert "y/2.csv: line 2, cell 2: 'oops' is not a number" in message
    assert list(by("id", build(source, unmatched="skip", bad_rows="skip"))) == ["3", "4"]


def test_tiles_align_across_resolutions(write, build, source):
    coarse = np.arange(20.0).reshape(4, 5)
    write("lr_a.npy", npy(coarse))
    write("hr_a.npy", npy(coarse.repeat(3, 0).repeat(3, 1)))
    tiles = list(dataset(build(source, tile=2)).as_numpy_iterator())
    padded = np.pad(coarse, [(0, 0), (0, 1)], constant_values=np.nan)
    assert len(tiles) == 6
    for tile in tiles:
        top, left = 2 * tile["tile_row"], 2 * tile["tile_column"]
        np.testing.assert_array_equal(tile["lr"], padded[top : top + 2, left : left + 2])
        np.testing.assert_array_equal(tile["hr"], tile["lr"].repeat(3, 0).repeat(3, 1))


def test_types_and_no_data(write, build, refusal, source):
    write("a_1.csv", "0.1,999\n2.5,3\n")
    options = {"pairs": {"a": "a_{id}.csv"}, "nodata": 999}
    found = by("id", build(source, features={"a": "float64"}, **options))["1"]["a"]
    np.testing.assert_array_equal(found, [[0.1, np.nan], [2.5, 3]])
    assert "does not fit int32" in refusal(source, features={"a": "int32"}, **options)
