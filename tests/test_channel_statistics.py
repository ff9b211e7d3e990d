"""Tests the figures for each channel against NumPy, and where they are shown and used."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shardsmith
from shardsmith import DataError, augment
from tests.helpers import picture, saved, tuned

GRIDS = np.random.default_rng(0).normal([2, 10, 300], [1, 2, 30], (5, 6, 4, 3)).astype(np.float32)
GRIDS[0, :, :, 1] = np.nan
GRIDS[1, :2, :, 2] = np.nan
CELLS = GRIDS.reshape(-1, 3).astype(float)


def build_grids(folder, grids, **options):
    """Builds the dataset "a", whose feature "input" has these grids."""
    (folder / "source").mkdir()
    for number, grid in enumerate(grids):
        np.save(folder / f"source/input_{number}.npy", grid)
        np.save(folder / f"source/label_{number}.npy", np.zeros((6, 4), np.float32))
    return shardsmith.build(folder / "source", name="a", data_dir=folder / "data", **options)


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    return build_grids(tmp_path_factory.mktemp("grids"), GRIDS)


@pytest.fixture(scope="module")
def statistics(builder):
    with tuned(statistics_batch_rows=1):
        return shardsmith.statistics(builder)


REFERENCES = {
    "minimum": np.nanmin,
    "maximum": np.nanmax,
    "mean": np.nanmean,
    "deviation": np.nanstd,
}


@pytest.mark.parametrize("figure", REFERENCES)
def test_each_channel_leaves_out_only_its_own_nan(statistics, figure):
    expected = REFERENCES[figure](CELLS, axis=0)
    assert_allclose(getattr(statistics["input"].channels, figure), expected)


@pytest.mark.parametrize("figure", REFERENCES)
def test_the_main_figures_cover_all_channels(statistics, figure):
    assert getattr(statistics["input"], figure) == pytest.approx(REFERENCES[figure](CELLS))


def test_each_channel_counts_its_gaps(statistics):
    assert statistics["input"].channels.missing == [0, 24, 8]


def test_each_channel_counts_its_values(statistics):
    assert statistics["input"].channels.count == [120, 96, 112]


def test_a_grid_with_two_axes_has_no_channels(statistics):
    assert statistics["label"].channels is None


@pytest.mark.parametrize("declared", ["float32[?,?,3]", "float32[?,?,?]"])
def test_grids_of_any_size_have_channels(tmp_path, declared):
    grids = [GRIDS[2], GRIDS[3, :2]]
    builder = build_grids(tmp_path, grids, features={"input": declared})
    expected = np.vstack(grids).mean(axis=(0, 1), dtype=float)
    assert_allclose(shardsmith.statistics(builder)["input"].channels.mean, expected)


def test_grids_that_differ_in_their_channels_have_no_figures_for_them(tmp_path):
    grids = [GRIDS[2], GRIDS[3, :, :, :2]]
    builder = build_grids(tmp_path, grids, features={"input": "float32[?,?,?]"})
    assert shardsmith.statistics(builder)["input"].channels is None


def test_a_channel_without_values_has_no_mean(tmp_path):
    builder = build_grids(tmp_path, GRIDS[:1])
    assert shardsmith.statistics(builder)["input"].channels.mean[1] is None


def test_an_image_has_channels_too(write, build, source):
    write("a.png", saved(picture()))
    channels = shardsmith.statistics(build(source))["image"].channels
    assert_allclose(channels.mean, picture().mean(axis=(0, 1)))


@pytest.mark.parametrize(("figure", "expected"), [("mean", 0), ("deviation", 1)])
def test_normalize_takes_the_figures(statistics, figure, expected):
    channels = statistics["input"].channels
    compose = augment.Compose([augment.Normalize(channels.mean, channels.deviation)], {0: "grid"})
    (normalized,) = compose((GRIDS,), 0)
    assert_allclose(REFERENCES[figure](normalized, axis=(0, 1, 2)), expected, atol=1e-4)


def test_normalize_takes_grids_whose_channels_are_not_declared(tmp_path):
    builder = build_grids(tmp_path, GRIDS[2:3], features={"input": "float32[?,?,?]"})
    compose = augment.Compose([augment.Normalize([2, 10, 300])], {"input": "grid"})
    (example,) = shardsmith.load(builder, augment=compose)
    assert_allclose(example["input"], GRIDS[2] - [2, 10, 300], atol=1e-4)


def test_normalize_refuses_a_channel_without_a_mean():
    with pytest.raises(DataError, match="a channel that has no values"):
        augment.Normalize([2, None], [1, 1])


def test_normalize_warns_of_a_mean_in_the_stored_range_of_an_image(warned):
    augment.Compose([augment.Normalize(120, 60)], {0: "image"})((picture(),), 0)
    assert "Divide mean and deviation by 255" in warned()


@pytest.mark.parametrize(("kind", "dtype"), [("grid", np.uint8), ("image", np.float32)])
def test_normalize_takes_a_large_mean_for_what_it_does_not_scale(warned, kind, dtype):
    augment.Compose([augment.Normalize(120, 60)], {0: kind})((picture().astype(dtype),), 0)
    assert warned() == ""


def test_normalize_takes_a_mean_in_any_shape():
    mean = np.reshape([1.0, 2.0, 3.0], (3, 1, 1))
    (result,) = augment.Compose([augment.Normalize(mean)], {0: "grid"})((np.zeros((3, 2, 3)),), 0)
    assert_allclose(result, -np.broadcast_to([1, 2, 3], (3, 2, 3)))


def test_an_image_that_normalize_skips_goes_from_0_to_1():
    (image,) = augment.Compose([augment.Normalize(0.5, p=0)], {0: "image"})((picture(),), 0)
    assert_allclose(image, picture() / 255, atol=1e-6)


def test_the_report_has_the_channels(builder, command, tmp_path):
    command("show", "a", "--data-dir", builder.data_dir_root, "--html", tmp_path / "a.html")
    assert f"<td>{np.nanmean(CELLS[:, 2]):.4g}</td>" in (tmp_path / "a.html").read_text()
