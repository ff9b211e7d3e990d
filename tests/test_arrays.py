"""NetCDF, HDF5 and `.npz` files, compared with what xarray, h5py and NumPy read."""

import gzip
import io
import re
import zipfile

import h5py
import hypothesis
import hypothesis.extra.numpy as numpy_strategies
import hypothesis.strategies as st
import numpy as np
import pytest
import tensorflow_datasets as tfds
import xarray as xr
from numpy.testing import assert_array_equal

import shardsmith
from shardsmith.sources.arrays import hdf5
from shardsmith.sources.arrays.series import open_series
from shardsmith.storage import paths
from shardsmith.testing import assert_matches_reference
from tests.array_files import KINDS, write_netcdf, write_weather
from tests.helpers import REAL_DATA, needs_real_data, shard_bytes, tuned

CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def stored(builder, split="train"):
    """All the examples as arrays, decoded by TFDS alone and with no graph to trace."""
    plain = tfds.builder_from_directory(builder.data_dir)
    records = tfds.core.file_adapters.TfRecordFileAdapter.make_tf_data(
        [str(path) for path in plain.info.splits[split].filepaths]
    )
    decode = plain.info.features.deserialize_example_np
    examples = [decode(record) for record in records.as_numpy_iterator()]
    return {
        name: np.array([each[name] for each in examples], feature.np_dtype)
        for name, feature in plain.info.features.items()
    }


def texts(values):
    return [value.decode() if isinstance(value, bytes) else value for value in values.tolist()]


def write_hdf5(path, **datasets):
    with h5py.File(path, "w") as file:
        file.update(datasets)
    return path


@pytest.fixture
def weather(source):
    return write_weather(source / "weather.nc")


@pytest.fixture
def read(tmp_path):
    """Reads one feature of a file, without a build."""

    def read(path, name, variables=None, along=None):
        series = open_series(str(path), variables, along, tmp_path / "scratch")
        return series.read(name, 0, series.length)

    return read


@pytest.mark.parametrize("kind", KINDS)
def test_netcdf_matches_xarray(kind, source, build, tune):
    tune(piece_bytes=1000)
    path = write_weather(source / "a.nc", kind)
    examples, expected = stored(build(path)), xr.load_dataset(path)
    for name in ("heat", "rain", "wind"):
        assert_array_equal(examples[name], expected[name].values, strict=True)
    assert texts(examples["time"]) == np.datetime_as_string(expected.time, "s").tolist()


@needs_real_data
@pytest.mark.parametrize("name", ["bcsd_obs_1999.nc", "PLANET_SCOPE_3D.nc"])
def test_real_files_match_xarray(name, build):
    path = REAL_DATA / "netcdf" / name
    examples, expected = stored(build(path)), xr.load_dataset(path)
    for variable in {"pr", "tas", "blue", "green"} & set(expected):
        assert_array_equal(examples[variable], expected[variable].values, strict=True)


@hypothesis.given(
    values=numpy_strategies.arrays(
        st.sampled_from(["i1", "i2", "i4", "f4", "f8"]),
        numpy_strategies.array_shapes(max_dims=4, max_side=4),
    ),
    kind=st.sampled_from([*KINDS, "npz", "fortran", "chunked"]),
    data=st.data(),
)
def test_any_steps_of_any_axis_are_read_as_written(values, kind, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("any")
    path, axes = folder / "a.npz", " ".join("abcd"[: values.ndim])
    if kind in KINDS:
        names = data.draw(st.sampled_from([["v"], ["before", "v"]]))  # A lone record is unpadded.
        unlimited = data.draw(st.sampled_from(["a", None]))
        write_netcdf(path, dict.fromkeys(names, (axes, values, {})), kind, unlimited)
    elif kind == "chunked":
        chunks = [data.draw(st.integers(1, size)) for size in values.shape]
        write_netcdf(path, {"v": (axes, values, {})}, zlib=True, chunksizes=chunks)
    else:
        swapped = values.astype(values.dtype.newbyteorder())
        np.savez(path, v=np.asfortranarray(swapped) if kind == "fortran" else values)
    axis = data.draw(st.integers(0, values.ndim - 1))
    start = data.draw(st.integers(0, values.shape[axis] - 1))
    stop = data.draw(st.integers(start + 1, values.shape[axis]))
    with tuned(piece_bytes=1, array_chunk_bytes=8):
        series = open_series(str(path), ["v"], str(axis), folder / "scratch")
    expected = np.moveaxis(values, axis, 0)[start:stop]
    assert_array_equal(series.read("v", start, stop), expected, strict=True)


def test_the_fast_path_matches_the_reference(weather):
    class StackedMaps(shardsmith.TableBuilder):
        VERSION = tfds.core.Version("1.0.0")

    assert_matches_reference(StackedMaps, weather, variables="maps=heat+rain,rain,wind")


def test_every_loader_gives_the_channels(weather, build, data_dir):
    build(weather, name="maps", variables={"maps": ["rain", "heat"]})
    file = xr.load_dataset(weather)
    expected = np.stack([file.rain, file.heat], axis=-1)
    where = {"split": "train", "data_dir": data_dir}
    batches = {
        "tfds": tfds.load("maps", batch_size=10, download=False, **where),
        "load": shardsmith.load("maps", batch_size=10, shuffle=False, **where),
        "batches": shardsmith.batches("maps", batch_size=10, shuffle=False, **where),
    }
    for name, each in batches.items():
        assert_array_equal(next(iter(each))["maps"], expected, err_msg=name)
    assert_array_equal(shardsmith.data_source("maps", **where)[3]["maps"], expected[3])


def test_a_list_of_one_variable_is_one_channel(weather, build):
    builder = build(weather, variables={"one": ["rain"], "renamed": "rain"})
    assert [builder.info.features[name].shape for name in ("one", "renamed")] == [(3, 5, 1), (3, 5)]


def test_levels_become_channels_beside_a_constant_map(source, read):
    variables = {"t": ("time level y x", [CUBE, -CUBE], {}), "height": ("y x", CUBE[0], {})}
    values = read(write_netcdf(source / "a.nc", variables), "all", ["all=t+height"])
    assert_array_equal(values[1], np.dstack([*-CUBE, CUBE[0]]))


def test_channels_are_aligned_by_the_names_of_their_axes(source, read):
    square = CUBE[:, :, :3]
    variables = {"u": ("time y x", square, {}), "v": ("time x y", square.swapaxes(1, 2), {})}
    values = read(write_netcdf(source / "a.nc", variables), "wind", ["wind=u+v"])
    assert_array_equal(values[..., 1], square)


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"units": "days since 2001-02-29", "calendar": "360_day"}, "2001-02-30T00:00:00"),
        ({"units": "months since 2001-01-01"}, 1),
        ({"units": "days since 2001-01-01", "_FillValue": 1}, None),
    ],
)
def test_unusual_times(attributes, expected, source, read):
    variables = {"time": ("time", [0, 1], attributes), "v": ("time y x", CUBE, {})}
    assert read(write_netcdf(source / "a.nc", variables), "time")[1] == expected


def test_characters_become_text(source, read):
    letters = np.array([b"Oslo", "Köln".encode()], "S6").view("S1").reshape(2, 6)
    variables = {"station": ("station letter", letters, {}), "v": ("station y x", CUBE, {})}
    path = write_netcdf(source / "a.nc", variables, KINDS[0])
    assert read(path, "station", along="station").tolist() == ["Oslo", "Köln"]


def test_hdf5_groups_text_and_labels(source, build):
    path = write_hdf5(source / "a.h5", **{"scans/x": CUBE, "kind": ["dog", "cat"]})
    examples = stored(build(path, features={"kind": "label"}))
    assert_array_equal(examples["scans_x"], CUBE, strict=True)
    assert examples["kind"].tolist() == [1, 0]
    assert examples["step"].tolist() == [0, 1]


def test_each_file_can_be_one_example_of_any_size(source, build, refusal):
    np.savez(source / "1.npz", grid=CUBE[0])
    np.savez_compressed(source / "2.npz", grid=CUBE[1, :2])
    advice = refusal(source, along="none").rpartition("grid=")[2].rstrip(".")
    builder = build(source, along="none", features={"grid": advice})
    last = shardsmith.data_source(builder.name, split="train", data_dir=builder.data_dir_root)[1]
    assert_array_equal(last["grid"], CUBE[1, :2])
    assert last["id"] == b"2"


@pytest.mark.parametrize("name", ["{1}_{0}", "{0}/{1}"])
def test_the_names_of_arrays_give_splits(name, source, build):
    parts = {"train": CUBE, "val": -CUBE[:1]}
    datasets = {name.format(split, "x"): parts[split] for split in parts}
    builder = build(write_hdf5(source / "a.h5", **datasets), along=0)
    assert_array_equal(stored(builder, "validation")["x"], parts["val"])


def test_arrays_that_are_named_in_full_give_no_splits(source, build):
    np.savez(source / "a.npz", x_train=CUBE, x_test=CUBE[:1])
    assert list(build(source, along=0, variables="x_test").info.splits) == ["train"]


def test_windows_run_along_the_axis(weather, build, data_dir):
    build(weather, name="windows", variables="maps=rain+heat", window=4, stride=3)
    file = xr.load_dataset(weather)
    maps = np.stack([file.rain, file.heat], axis=-1)
    windows = shardsmith.data_source("windows", split="train", data_dir=data_dir)
    assert_array_equal([each["maps"] for each in windows], [maps[:4], maps[3:7], maps[6:]])


def test_files_continue_one_another(source, build, warned):
    files = [write_weather(source / f"{day}.nc", first_day=day) for day in (0, 20, 100)]
    expected = np.concatenate([xr.load_dataset(path).heat for path in files])
    assert_array_equal(stored(build(source))["heat"], expected)
    assert not warned()


def test_steps_that_two_files_share_are_a_warning(source, build, warned):
    write_weather(source / "train.nc")
    write_weather(source / "test.nc", first_day=8)
    build(source)
    assert "repeat 2 steps of 'time', such as 2000-03-04T06:00:00" in warned()


def test_files_in_other_units_are_a_warning(source, build, warned):
    for unit in "KC":
        write_netcdf(source / f"{unit}.nc", {"v": ("time y x", CUBE, {"units": unit})})
    build(source)
    assert "'v' is in 'C'" in warned()


def test_files_that_mirror_each_other_are_a_warning(source, build, warned):
    for name, y in {"north": [1, 2, 3], "south": [3, 2, 1]}.items():
        write_netcdf(source / f"{name}.nc", {"y": ("y", y, {}), "v": ("time y x", CUBE, {})})
    build(source)
    assert "'y' runs from 1 to 3" in warned()


def test_files_of_other_variables_are_not_chained(source, refusal):
    for name in "uv":
        write_netcdf(source / f"{name}.nc", {name: ("time y x", CUBE, {})})
    assert "set pairs" in refusal(source)


def test_packed_files_give_the_same_bytes(weather, build, tmp_path):
    (tmp_path / "A.NC.gz").write_bytes(gzip.compress(weather.read_bytes()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(weather, "data/a.nc")
    plain, *packed = (
        list(shard_bytes(build(path)).values())
        for path in (weather, tmp_path / "A.NC.gz", tmp_path / "a.zip")
    )
    assert packed == [plain, plain]


@pytest.mark.parametrize("kind", [KINDS[0], "NETCDF4"])
def test_a_file_in_s3_gives_the_same_bytes(kind, source, build, bucket, tune):
    tune(piece_bytes=1000, held_file_bytes=1)
    path = write_weather(source / "a.nc", kind)
    paths.write_bytes(f"{bucket}/a.nc", path.read_bytes())
    local, remote = (list(shard_bytes(build(at)).values()) for at in (path, f"{bucket}/a.nc"))
    assert remote == local


@pytest.mark.parametrize(("chunk_bytes", "steps"), [(10_000, 6), (100, 1)])
def test_reads_follow_chunks_that_fit_in_memory(chunk_bytes, steps, source, tune, tmp_path):
    tune(piece_bytes=50, array_chunk_bytes=chunk_bytes)
    variables = {"v": ("time y x", np.tile(CUBE, (6, 1, 1)), {})}
    path = write_netcdf(source / "a.nc", variables, zlib=True, chunksizes=(6, 2, 2))
    series = open_series(str(path), None, None, tmp_path / "scratch")
    assert series.piece_steps == steps
    assert series.fields["v"].variables[0].array.chunk_steps(0) == steps


@pytest.mark.parametrize(
    ("variables", "warning"),
    [
        ({"depth": ("y x", CUBE[0], {})}, "lack the axis 'time': 'depth'"),
        ({"w": ("time", [1, 9.969209968386869e36], {})}, "row 2, column 'w': cells hold 9.97e36"),
        ({"n": ("time", [1, 2**60 + 1], {"_FillValue": -1})}, "integers this large are rounded"),
    ],
)
def test_a_loss_is_a_warning(variables, warning, source, build, warned):
    build(write_netcdf(source / "a.nc", {"v": ("time y x", CUBE, {})} | variables))
    assert warning in warned()


def test_arrays_beside_a_table_are_left_out_until_asked_for(weather, write, build, warned):
    folder = write("stations.csv", "name,height\nOslo,23\n").parent
    assert "name" in build(folder).info.features
    assert "weather.nc" in warned()
    assert "rain" in build(folder, along="time").info.features


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": "rian"}, "Did you mean 'rain'?"),
        ({"along": "day"}, "heat[time=10,lat=3,lon=5]"),
        ({"variables": "a=rain+wind"}, "cannot be channels"),
        ({"variables": "rain+heat"}, "as in input=rain+heat"),
        ({"variables": "rain,rain"}, "twice"),
        ({"variables": "time=rain"}, "the coordinate's name"),
        ({"along": 1.5}, "an axis's name or number"),
    ],
)
def test_wrong_options_are_refused(options, message, weather, refusal):
    assert message in refusal(weather, **options)


def test_the_options_are_refused_for_a_table(write, refusal):
    assert "are for NetCDF" in refusal(write("a.csv", "a,b\n1,2\n"), variables="a")


def test_grids_alone_do_not_tell_their_axis(source, refusal):
    np.savez(source / "a.npz", image=CUBE, mask=CUBE[..., 0])
    assert "Set along" in refusal(source)


def test_arrays_of_other_lengths_are_refused(source, refusal):
    np.savez(source / "a.npz", x=CUBE, y=np.arange(3))
    assert "differ in the length" in refusal(source, along=0)


def test_pickled_arrays_are_refused_unless_left_out(source, build, refusal):
    np.savez(source / "a.npz", x=CUBE, settings={"seed": 1})
    assert "'settings' holds pickled objects" in refusal(source, along=0)
    assert_array_equal(stored(build(source, along=0, variables="x"))["x"], CUBE)


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_values_in_other_files_are_refused(way, source, tmp_path, refusal):
    other = str(write_hdf5(tmp_path / "other.h5", x=CUBE))
    with h5py.File(source / "a.h5", "w") as file:
        if way == "link":
            file["deep/x"] = h5py.ExternalLink(other, "x")
        elif way == "storage":
            file.create_dataset("deep/x", (8,), "u1", external=[(other, 0, 8)])
        else:
            layout = h5py.VirtualLayout(CUBE.shape, CUBE.dtype)
            layout[:] = h5py.VirtualSource(other, "x", CUBE.shape)
            file.create_virtual_dataset("deep/x", layout)
    assert "Only a file's own values are read" in refusal(source, along=0)


@pytest.mark.parametrize("kind", [KINDS[0], "NETCDF4", "npz"])
@pytest.mark.parametrize("kept", [2, 40, -9])
def test_a_cut_file_is_named(kind, kept, source, refusal):
    path = source / "cut.npz"
    if kind == "npz":
        np.savez(path, x=CUBE)
    else:
        write_weather(path, kind)
    path.write_bytes(path.read_bytes()[:kept])
    assert re.search(r"cut\.npz: .*cut short", refusal(path, along=0))


def test_a_damaged_chunk_is_named(source, refusal):
    with h5py.File(source / "a.h5", "w") as file:
        dataset = file.create_dataset("x", data=CUBE, compression="gzip", chunks=(1, 3, 4))
        dataset.id.write_direct_chunk((1, 0, 0), b"not deflated")
    assert "a.h5: it is cut short or damaged" in refusal(source, along=0)


@pytest.fixture
def partly_damaged(source):
    """A folder with a sound file, one that is cut short, and one that has a damaged chunk."""
    cut = write_hdf5(source / "a.h5", x=CUBE + 1)
    cut.write_bytes(cut.read_bytes()[:-9])
    write_hdf5(source / "b.h5", x=CUBE)
    with h5py.File(source / "c.h5", "w") as file:
        dataset = file.create_dataset("x", data=CUBE, compression="gzip", chunks=(1, 3, 4))
        dataset.id.write_direct_chunk((1, 0, 0), b"not deflated")
    return source


@pytest.mark.parametrize("options", [{}, {"tile": (3, 4)}], ids=["steps", "tiles"])
def test_damaged_files_are_skipped_whole(options, partly_damaged, build):
    builder = build(partly_damaged, along=0, bad_rows="skip", **options)
    assert_array_equal(stored(builder)["x"], CUBE)


def test_check_lists_every_damaged_file(partly_damaged):
    problems = shardsmith.check(partly_damaged, along=0).problems
    assert [problem.file[-4:] for problem in problems] == ["a.h5", "c.h5"]


def test_skipping_every_file_is_refused(partly_damaged, refusal):
    (partly_damaged / "b.h5").unlink()
    assert "No file is left" in refusal(partly_damaged, along=0, bad_rows="skip")


def test_a_file_that_lacks_a_variable_is_not_skipped_as_damaged(source, refusal):
    write_hdf5(source / "a.h5", x=CUBE)
    write_hdf5(source / "b.h5", y=CUBE)
    assert "no variable 'x'" in refusal(source, variables=["x"], along=0, bad_rows="skip")


def test_a_fault_of_the_storage_is_not_called_damage(weather, monkeypatch):
    class Failing(io.BufferedReader):
        def readinto(self, buffer):
            raise OSError("the connection dropped")

    monkeypatch.setattr(paths, "reading", lambda at: Failing(weather.open("rb", 0)))
    with pytest.raises(OSError, match="the connection dropped"):
        hdf5.list_hdf5(str(weather))
