"""Tests sources together with the options that were made for others."""

import sys

import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

from tests.helpers import picture, saved, stored_rows

GRIDS = np.arange(36, dtype=np.float32).reshape(6, 2, 3)
GRIDS[0, 0, 0] = np.nan


@pytest.fixture
def months(source):
    for month, steps in enumerate((slice(0, 3), slice(3, 6))):
        variables = {
            "height": (("time", "lat", "lon"), GRIDS[steps]),
        }
        xr.Dataset(variables).to_netcdf(source / f"month_{month}.nc", engine="scipy")
    return source


def values(builder, name):
    return np.array([row[name] for row in stored_rows(builder)], np.float32)


def test_a_hook_computes_with_the_arrays_of_a_file(build, months):
    built = build(months, transform=lambda frame: frame.assign(height=frame.height * 2))
    np.testing.assert_array_equal(values(built, "height"), GRIDS * 2)


@pytest.mark.parametrize("shapes", [[(2, 3), (2, 3)], [(1, 3), (2, 3)], [(2,), (2,)], [(0,), (2,)]])
def test_a_hook_that_changes_nothing_keeps_a_generator_s_tensors(build, shapes):
    rows = [{"signal": np.ones(shape, np.uint8)} for shape in shapes] + [{"signal": None}]
    hooked = build(rows, transform=lambda frame: frame)
    assert repr(hooked.info.features) == repr(build(rows).info.features)


def test_a_hook_that_changes_nothing_keeps_the_types_of_a_file(build, source):
    np.savez(source / "run.npz", grid=GRIDS, level=np.arange(6, dtype=np.uint8))
    hooked = build(source, transform=lambda frame: frame)
    assert repr(hooked.info.features) == repr(build(source).info.features)


def test_a_hook_s_arrays_of_several_ranks_are_refused(refusal):
    def add_arrays(frame):
        return frame.assign(signal=[np.ones((1,) * rank) for rank in frame["rank"]])

    assert "differ in their number of axes" in refusal(
        [{"rank": 1}, {"rank": 2}], transform=add_arrays
    )


def test_a_window_longer_than_each_file_advises_joining_them(refusal, months):
    assert "frame.assign(series=0)" in refusal(months, window=6)


def test_windows_cross_files_that_share_a_key(build, months):
    built = build(months, window=6, group_by="series", transform=lambda f: f.assign(series=0))
    np.testing.assert_array_equal(values(built, "height"), [GRIDS])


def test_a_missing_extra_is_not_blamed_on_the_file(refusal, source, monkeypatch):
    run = xr.Dataset({"height": (("time", "lat", "lon"), GRIDS)})
    run.to_netcdf(source / "run.nc", engine="scipy", encoding={"height": {"_FillValue": -9}})
    monkeypatch.setitem(sys.modules, "xarray", None)
    assert "extra `netcdf`" in refusal(source)


def test_a_split_between_dots_is_not_doubted(build, write, source, warned):
    for name in ("wnut17train.conll", "emerging.dev.conll"):
        write(name, f"{name}\tO\n")
    build(source)
    assert "may mean something else" not in warned()


def test_lists_of_image_files_are_warned_of(build, warned):
    build(pa.table({"views": [[{"bytes": saved(picture()), "path": "a.png"}]]}))
    assert "'views' holds lists of files" in warned()


def test_metadata_keyed_by_file_advises_records(refusal, write):
    folder = write("a.png", saved(picture())).parent
    write("b.png", saved(picture(1)))
    write("labels.json", '{"a.png": "cat", "b.png": "dog"}')
    assert "set records to '*'" in refusal(folder, metadata="labels.json")


@pytest.mark.parametrize("pattern", ["eng.{}", "{}.txt"])
def test_the_names_of_conll_s_shared_tasks_are_splits(build, write, source, pattern):
    words = {"train": "train", "validation": "testa", "test": "testb"}
    for word in words.values():
        write(pattern.format(word), f"{word} O\n")
    built = build(source, text_unit="conll")
    tokens = {split: stored_rows(built, split)[0]["tokens"] for split in built.info.splits}
    assert tokens == {split: [word] for split, word in words.items()}
