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
from shardsmith.errors import UnreadableFile
from shardsmith.options import Options
from shardsmith.sources.media.grid_files.reading import read_grid
from shardsmith.testing import assert_matches_reference
from tests.helpers import by, dataset

GRID = np.array([[1.5, np.nan, -3], [4, 5.25, 6e-8], [0.1, 8, 9]], np.float32)


def as_text(grid, **settings):
    defaults = {"header": False, "index": False, "na_rep": "nan"}
    return pd.DataFrame(grid).to_csv(**defaults | settings)


def as_npy(grid):
    stream = io.BytesIO()
    np.save(stream, grid)
    return stream.getvalue()


def read(name, content, dtype=np.float32):
    """Reads a grid from a file of this name and content."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_grid(str(path), np.dtype(dtype), Options()).values


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", as_text(GRID, na_rep="")),
        ("a.csv", as_text(GRID, header=True, index=True)),
        ("a.csv", as_text(GRID, header=["a", "b", "c"])),
        ("a.txt", "  " + as_text(GRID, sep=" ").replace(" ", "   ")),
        ("a.asc", "NCOLS 3\nnrows 3\nNODATA_value -1\n" + as_text(GRID, sep=" ", na_rep="-1")),
        ("a.npy", as_npy(GRID)),
    ],
)
def test_each_format_gives_the_same_grid(both_kernel_modes, name, content):
    np.testing.assert_array_equal(read(name, content), GRID, strict=True)


@given(
    grid=arrays.arrays(np.float32, arrays.array_shapes(min_dims=2, max_dims=2, min_side=2)),
    separator=st.sampled_from(",;\t "),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
)
def test_random_grids_read_as_written(both_kernel_modes, grid, separator, end):
    content = as_text(grid, sep=separator, lineterminator=end)
    np.testing.assert_array_equal(read("a.csv", content), grid)


@given(st.lists(st.from_regex(r"-?[0-9]{1,9}\.[0-9]{0,9}", fullmatch=True), min_size=1))
def test_decimals_are_rounded_as_python_rounds_them(both_kernel_modes, decimals):
    values = read("a.csv", ",".join(["2.5", *decimals]), np.float64)
    assert values[0, 1:].tobytes() == np.array([*map(float, decimals)]).tobytes()


def test_quotes_spaces_and_empty_rows_are_passed_over(both_kernel_modes):
    content = 'place,x,y\r\n\r\n"a, b","1.5", 2\r\n,,\r\nc,-3,"4"'
    assert read("a.csv", content).tolist() == [[1.5, 2], [-3, 4]]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_short_row_is_named_by_its_line(both_kernel_modes, end):
    with pytest.raises(UnreadableFile, match="line 4 has 2 cells, and the lines before it 3"):
        read("a.csv", end.join(["5,6,7", "", "5,6,7", "5,6", "5,6,7"]))


def test_a_word_in_the_corner_heads_labels():
    assert read("a.csv", "y/x,10,20,30\n5,1,2,4\n6,3,9,2\n").tolist() == [[1, 2, 4], [3, 9, 2]]


def test_a_word_in_the_corner_of_plain_data_is_refused():
    with pytest.raises(UnreadableFile, match="line 1, cell 1: 'about 1' is not a number"):
        read("a.csv", "about 1,2,4,9\n5,1,2,4\n6,3,9,2\n1,1,2,2\n")


LABEL = np.where(np.eye(160), np.nan, 0.5).astype(np.float32)


@pytest.fixture
def pairs(write, source):
    """A folder of small inputs and large labels, with a table about them."""
    for id_ in (1, 2):
        write(f"input_{id_}.csv", as_text(LABEL[:10, :10] + id_))
        write(f"label_{id_:03}.csv", as_text(LABEL))
    write("metadata.csv", "id,wind\n2,20\n1,10\n")
    return source


def test_members_differ_in_shape_and_keep_nan(build, pairs):
    example = by("id", build(pairs))[2]
    np.testing.assert_array_equal(example["input"], LABEL[:10, :10] + 2, strict=True)
    np.testing.assert_array_equal(example["label"], LABEL, strict=True)
    assert example["wind"] == 20


def test_pairs_match_the_reference(pairs):
    assert_matches_reference(shardsmith.PairBuilder, pairs)


@pytest.fixture
def faulty_pairs(write, source):
    """A folder of pairs, of which only 3 and 4 are sound."""
    for id_ in (1, 2, 3, 4):
        write(f"x/{id_}.csv", as_text(GRID))
        write(f"y/{id_}.csv", as_text(GRID))
    write("x/0.csv", as_text(GRID))
    write("y/9.csv", as_text(GRID))
    write("x/1.csv", as_text(GRID[:2]))
    write("y/2.csv", "1,2\n3,oops\n")
    return source


def test_all_faults_are_named_in_one_error(refusal, faulty_pairs):
    message = refusal(faulty_pairs)
    assert "2 files with no partner" in message
    assert "x/1.csv: it is 2x3, and 'x' is 3x3" in message
    assert "y/2.csv: line 2, cell 2: 'oops' is not a number" in message


def test_faulty_pairs_can_be_skipped(build, faulty_pairs):
    built = build(faulty_pairs, unmatched="skip", bad_rows="skip")
    assert list(by("id", built)) == ["3", "4"]


def test_tiles_align_across_resolutions(write, build, source):
    coarse = np.arange(20.0).reshape(4, 5)
    write("lr_a.npy", as_npy(coarse))
    write("hr_a.npy", as_npy(coarse.repeat(3, 0).repeat(3, 1)))
    tiles = list(dataset(build(source, tile=2)).as_numpy_iterator())
    padded = np.pad(coarse, [(0, 0), (0, 1)], constant_values=np.nan)
    assert len(tiles) == 6
    for tile in tiles:
        top = 2 * tile["tile_row"]
        left = 2 * tile["tile_column"]
        np.testing.assert_array_equal(tile["lr"], padded[top : top + 2, left : left + 2])
        np.testing.assert_array_equal(tile["hr"], tile["lr"].repeat(3, 0).repeat(3, 1))


NO_DATA_OPTIONS = {"pairs": {"a": "a_{id}.csv"}, "nodata": 999}


def test_no_data_becomes_nan_of_the_declared_type(write, build, source):
    write("a_1.csv", "0.1,999\n2.5,3\n")
    built = build(source, features={"a": "float64"}, **NO_DATA_OPTIONS)
    np.testing.assert_array_equal(by("id", built)["1"]["a"], [[0.1, np.nan], [2.5, 3]])


def test_a_value_that_does_not_fit_the_type_is_refused(write, refusal, source):
    write("a_1.csv", "0.1,999\n2.5,3\n")
    assert "does not fit int32" in refusal(source, features={"a": "int32"}, **NO_DATA_OPTIONS)
