"""Tiles that overlap, empty tiles, and the splits of a lone grid, against NumPy's windows."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import shardsmith
from tests.helpers import picture, saved

CELLS = np.arange(80, dtype=np.float32).reshape(10, 8)


def examples(builder, split="train"):
    source = shardsmith.data_source(builder, split=split)
    return [source[index] for index in range(len(source))]


def places(builder):
    return [(int(each["tile_row"]), int(each["tile_column"])) for each in examples(builder)]


@pytest.mark.parametrize("piece_bytes", [100, 1 << 20])
def test_overlapping_tiles_cover_the_same_ground(build, source, tune, piece_bytes):
    tune(file_piece_bytes=piece_bytes)
    fine = np.arange(80 * 6, dtype=np.float32).reshape(20, 24)
    np.save(source / "input_1.npy", CELLS)
    np.save(source / "label_1.npy", fine)
    tiles = examples(build(source, tile=4, stride="3x2"))
    inputs = sliding_window_view(CELLS, (4, 4))[::3, ::2].reshape(-1, 4, 4)
    labels = sliding_window_view(fine, (8, 12))[::6, ::6].reshape(-1, 8, 12)
    np.testing.assert_array_equal([tile["input"] for tile in tiles], inputs)
    np.testing.assert_array_equal([tile["label"] for tile in tiles], labels)


@pytest.mark.parametrize(("tile", "stride", "count"), [(4, 4, 3), (5, 2, 4), (2, 5, 2), (12, 1, 1)])
def test_tiles_stop_at_the_first_that_reaches_the_edge(build, source, tile, stride, count):
    np.save(source / "a.npy", CELLS)
    assert len(places(build(source, tile=(tile, 8), stride=(stride, 8)))) == count


@pytest.fixture
def coast(source):
    """Two tiles by two. The top left is empty in both features, and the top right in one."""
    inputs, labels = np.ones((2, 4, 4), np.float32)
    inputs[:2, :2] = labels[:2] = inputs[3, 3] = np.nan
    for name, values in {"input_1": inputs, "label_1": labels}.items():
        np.save(source / f"{name}.npy", values)
        np.save(source / f"{name[:-1]}0.npy", values * np.nan)
    return source


@pytest.mark.parametrize(
    ("setting", "kept"), [("skip", [(0, 1), (1, 0), (1, 1)]), ("skip_any", [(1, 0), (1, 1)])]
)
def test_empty_tiles_are_left_out(build, coast, tune, setting, kept):
    tune(file_piece_bytes=100)
    assert places(build(coast, tile=2, empty_tiles=setting)) == kept


def test_a_note_counts_the_empty_tiles(command, coast, data_dir):
    flags = ["--tile", 2, "--empty-tiles", "skip", "--data-dir", data_dir]
    assert "Left out 5 of 8 tiles" in command("build", coast, *flags)[1]


def test_a_mask_of_background_is_empty(build, write, source):
    mask = np.zeros((4, 6), np.uint8)
    mask[3, 0] = 1
    write("1.png", saved(picture()))
    write("1_mask.png", saved(mask))
    assert places(build(source, tile=3, empty_tiles="skip_any")) == [(1, 0)]


def test_the_splits_of_a_lone_grid_share_no_cell(build, source):
    np.save(source / "a.npy", np.arange(160, dtype=np.float32).reshape(4, 40))
    shares = {"test": 0.2, "train": 0.6, "validation": 0.2}
    builder = build(source, tile=4, stride=1, splits=shares)
    spans = [
        np.array([tile["grid"][0] for tile in examples(builder, split)])
        for split in ("train", "validation", "test")
    ]
    assert [int(b.min() - a.max()) for a, b in itertools.pairwise(spans)] == [1, 1]
    assert list(map(len, spans)) == [19, 6, 6]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stride": 2}, "stride is for tiles"),
        ({"empty_tiles": "skip"}, "empty_tiles is for tiles"),
        ({"tile": 4, "stride": "1s"}, "counts cells"),
        ({"tile": 4, "stride": 2, "split_by": "tile_row"}, "same cells in two splits"),
        ({"tile": 8, "stride": 2, "splits": {"train": 0.5, "test": 0.5}}, "too small"),
    ],
)
def test_options_that_cannot_work_are_refused(refusal, source, options, message):
    np.save(source / "a.npy", CELLS)
    assert message in refusal(source, **options)


def test_a_column_named_as_a_place_of_tiles_is_refused(build, source):
    np.save(source / "a.npy", CELLS)
    (source / "labels.csv").write_text("file,tile_row\na.npy,7\n")
    with pytest.raises(shardsmith.DataError, match="tile adds a feature 'tile_row'"):
        build(source, tile=4)
