"""Steps of array files, paired with other grids or cut into tiles, against xarray."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import shardsmith
from shardsmith.builders.kinds import AnyBuilder
from shardsmith.testing import assert_matches_reference
from tests.helpers import REAL_DATA, dataset, needs_real_data, saved

PAIRS = {"coarse": "coarse.nc", "fine": "fine.nc"}


def run(side, days=range(3)):
    """Returns a model's run over the unit square. Its values differ in every cell and day."""
    centres, days = (np.arange(side) + 0.5) / side, np.array(days)
    heights = np.add.outer(days * 100, np.arange(side * side)).reshape(-1, side, side)
    axes = ("time", "lat", "lon")
    times = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    return xr.Dataset(
        {"tp": (axes, -heights.astype(np.float32)), "hs": (axes, heights.astype(np.float32))},
        {"time": times, "lat": centres, "lon": centres},
    )


@pytest.fixture
def save(source):
    def save(name, data):
        (source / name).parent.mkdir(exist_ok=True)
        data.to_netcdf(source / name, engine="scipy")

    return save


@pytest.fixture
def runs(save, source):
    """A coarse run, and a fine one that has the same days in another order."""
    save("coarse.nc", run(2))
    save("fine.nc", run(4, [2, 0, 1]))
    return source


def stacked(builder, name, split="train"):
    source = shardsmith.data_source(builder, split=split)
    return np.array([source[index][name] for index in range(len(source))])


def channels(data, *names):
    return np.stack([data[name] for name in names], axis=-1)


def test_steps_pair_by_their_coordinate(build, runs):
    builder = build(runs, pairs=PAIRS, variables=["coarse=tp+hs", "fine=hs"])
    plain = next(dataset(builder).batch(3).as_numpy_iterator())
    np.testing.assert_array_equal(plain["coarse"], channels(run(2), "tp", "hs"), strict=True)
    np.testing.assert_array_equal(plain["fine"], run(4).hs.values, strict=True)
    assert [time[:10] for time in plain["time"]] == [b"2020-01-01", b"2020-01-02", b"2020-01-03"]


@pytest.mark.parametrize(("variables", "order"), [(None, "hs tp"), (["tp", "hs"], "tp hs")])
def test_variables_with_no_name_are_the_channels_of_each(build, runs, variables, order):
    builder = build(runs, pairs=PAIRS, variables=variables)
    np.testing.assert_array_equal(stacked(builder, "fine"), channels(run(4), *order.split()))


def test_tiled_pairs_match_the_reference(runs):
    assert_matches_reference(AnyBuilder, runs, name="waves", pairs=PAIRS, tile=(1, 2))


def test_tiles_of_both_runs_cover_the_same_ground(build, runs):
    builder = build(runs, pairs=PAIRS, variables="hs", tile=(1, 2))
    np.testing.assert_array_equal(stacked(builder, "fine"), run(4).hs.values.reshape(6, 2, 4))


@pytest.mark.parametrize("pattern", ["fine_{id}.nc", "fine_*.nc"])
def test_a_run_may_lie_in_several_files(build, save, source, pattern):
    save("coarse.nc", run(2))
    save("fine_a.nc", run(4, [0, 1]))
    save("fine_b.nc", run(4, [2]))
    builder = build(source, pairs=PAIRS | {"fine": pattern}, variables="hs")
    np.testing.assert_array_equal(stacked(builder, "coarse"), run(2).hs)
    np.testing.assert_array_equal(stacked(builder, "fine"), run(4).hs)


@pytest.mark.parametrize("name", ["{}.nc", "{}_2020.nc", "a/2020-{}.nc", "{}s/2020.nc"])
def test_usual_names_need_no_pairs(build, save, source, name):
    save(name.format("input"), run(2))
    save(name.format("label"), run(2) + 1)
    np.testing.assert_array_equal(stacked(build(source, variables="hs"), "label"), run(2).hs + 1)


def test_folders_of_splits_may_repeat_the_times(build, save, source):
    for split, shift in {"train": 0, "test": 7}.items():
        save(f"{split}/coarse.nc", run(2))
        save(f"{split}/fine.nc", run(4) + shift)
    builder = build(source, pairs=PAIRS, variables="hs")
    np.testing.assert_array_equal(stacked(builder, "fine", "test"), run(4).hs + 7)


def test_one_run_may_serve_every_split(build, save, source):
    save("coarse.nc", run(2))
    save("train/fine.nc", run(4, [0, 1]))
    save("test/fine.nc", run(4, [2]))
    builder = build(source, variables="hs")
    np.testing.assert_array_equal(stacked(builder, "coarse", "test"), run(2, [2]).hs)


def test_one_file_may_hold_both_features(build, runs):
    pairs = {"input": "coarse.nc", "label": "coarse.nc"}
    builder = build(runs, pairs=pairs, variables=["input=hs", "label=tp"])
    np.testing.assert_array_equal(stacked(builder, "label"), run(2).tp)


@pytest.mark.parametrize("name", ["2020-01-0{}.npy", "2020010{}.tif", "2020_01_0{}_00.npy"])
def test_files_are_named_after_their_steps(build, save, write, source, name):
    save("coarse.nc", run(2, [2, 1, 0]))
    for day, grid in enumerate(run(4).hs.values, 1):
        path = write(name.format(day), saved(grid, "tiff"))
        if path.suffix == ".npy":
            np.save(path, grid)
    builder = build(source, pairs=PAIRS | {"fine": "{id}" + name[-4:]}, variables="hs")
    np.testing.assert_array_equal(stacked(builder, "coarse"), run(2).hs)


@pytest.mark.parametrize("name", ["depth.nc", "depth.npy"])
def test_a_map_with_no_steps_serves_every_example(build, runs, save, name):
    depth = run(4).hs.isel(time=1, drop=True)
    save("depth.nc", depth)
    np.save(runs / "depth.npy", depth)
    builder = build(runs, pairs=PAIRS | {"depth": name})
    np.testing.assert_array_equal(stacked(builder, "depth"), [depth] * 3)


def test_steps_with_no_partner_are_named(refusal, runs, save):
    save("fine.nc", run(4, [1, 2, 3]))
    message = refusal(runs, pairs=PAIRS)
    assert "'coarse' has 1 step with no partner: time 2020-01-01" in message
    assert "'fine' has 1 step with no partner: time 2020-01-04" in message


def test_steps_with_no_partner_can_be_skipped(build, runs, save, warned):
    save("fine.nc", run(4, [1, 2, 3]))
    builder = build(runs, pairs=PAIRS, variables="hs", unmatched="skip")
    np.testing.assert_array_equal(stacked(builder, "coarse"), run(2, [1, 2]).hs)
    assert "They were left out" in warned()


@pytest.mark.parametrize(
    ("fine", "message"),
    [
        (run(4, [0, 1, 1, 2]), "twice"),
        (run(4, [5, 6]), "None match"),
        (run(4, [0, 1]).drop_vars("time"), "the same number of steps"),
        (run(4).isel(lat=slice(None, None, -1)), "lat runs in opposite directions"),
        (run(4).transpose("time", "lon", "lat"), "axes in another order"),
    ],
)
def test_runs_that_would_pair_wrongly_are_refused(refusal, runs, save, fine, message):
    save("fine.nc", fine)
    assert message in refusal(runs, pairs=PAIRS, unmatched="skip")


@pytest.mark.parametrize(
    ("fine", "message"),
    [
        (run(4).drop_vars("time"), "paired by position"),
        (run(4).assign_coords(lon=np.arange(4) + 5), "different ground"),
    ],
)
def test_doubtful_pairs_give_a_warning(build, runs, save, warned, fine, message):
    save("fine.nc", fine)
    build(runs, pairs=PAIRS)
    assert message in warned()


def test_sound_pairs_give_no_warning(build, runs, warned):
    build(runs, pairs=PAIRS)
    assert warned() == ""


def test_a_run_that_begins_in_the_south_is_doubted_beside_a_tiff(build, runs, write, warned):
    write("depth.tif", saved(np.ones((4, 4), np.float32), "tiff"))
    build(runs, pairs=PAIRS | {"depth": "depth.tif"})
    assert "southernmost" in warned()


def test_files_that_count_from_one_are_not_shifted(refusal, save, source):
    save("coarse.nc", run(2).drop_vars("time"))
    for number in (1, 2, 3):
        np.save(source / f"{number}.npy", np.ones((4, 4)))
    pairs = PAIRS | {"fine": "{id}.npy"}
    assert "count from 0" in refusal(source, pairs=pairs, unmatched="skip")


def test_a_stack_of_steps_in_an_npy_is_asked_about(refusal, build, runs):
    np.save(runs / "fine.npy", run(4).hs)
    assert "np.savez and set along to 0" in refusal(runs, pairs=PAIRS | {"fine": "fine.npy"})
    np.savez(runs / "fine.npz", run(4).hs)
    builder = build(runs, pairs=PAIRS | {"fine": "fine.npz"}, along=0)
    np.testing.assert_array_equal(stacked(builder, "fine"), run(4).hs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": ["corse=hs"]}, "none of the array files"),
        ({"features": {"fine": "int8"}}, "may not hold"),
        ({"window": 2}, "window"),
    ],
)
def test_options_that_cannot_work_are_refused(refusal, runs, options, message):
    assert message in refusal(runs, pairs=PAIRS, **options)


def test_a_declared_type_does_not_overflow(refusal, runs, save):
    save("fine.nc", run(4) * 1000)
    assert "too large for float16" in refusal(runs, features={"fine": "float16"})


def test_a_lone_file_is_cut_into_tiles(build, save, source):
    save("run.nc", run(4).assign(tide=("time", [0.5, 1.5, 2.5])))
    builder = build(source / "run.nc", tile=(2, 4))
    np.testing.assert_array_equal(stacked(builder, "tp"), run(4).tp.values.reshape(6, 2, 4))
    np.testing.assert_array_equal(stacked(builder, "tide"), np.repeat([0.5, 1.5, 2.5], 2))


@needs_real_data
def test_the_real_climate_grids_lose_only_empty_tiles(build):
    path = REAL_DATA / "netcdf/bcsd_obs_1999.nc"
    builder = build(path, variables="weather=pr+tas", tile=(11, 9), empty_tiles="skip")
    with xr.open_dataset(path) as data:
        tiles = channels(data, "pr", "tas").reshape(12, 3, 11, 9, 9, 2).swapaxes(2, 3)
    expected = tiles[~np.isnan(tiles).all(axis=(3, 4, 5))]
    assert len(expected) < 12 * 27
    np.testing.assert_array_equal(stacked(builder, "weather"), expected, strict=True)


@pytest.mark.parametrize("options", [{"pairs": PAIRS}, {"files": "fine.nc", "tile": 2}])
def test_cells_that_were_never_written_are_a_warning(build, runs, save, warned, options):
    unfinished = run(4)
    unfinished.hs[-1] = 9.969209968386869e36
    save("fine.nc", unfinished)
    build(runs, variables="hs", **options)
    assert "cells hold 9.97e36" in warned()


def test_unwritten_cells_that_nodata_names_are_no_warning(build, runs, save, warned):
    unfinished = run(4)
    unfinished.hs[-1] = 9.969209968386869e36
    save("fine.nc", unfinished)
    builder = build(runs, pairs=PAIRS, variables="hs", nodata=9.969209968386869e36)
    assert np.isnan(stacked(builder, "fine")[-1]).all()
    assert "9.97e36" not in warned()
