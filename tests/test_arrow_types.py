"""Every Arrow type comes back exact, by every route, or is refused with its column named."""

import functools
import os
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shardsmith
from shardsmith.testing import assert_matches_reference
from tests import arrow_samples
from tests.arrow_samples import CONTAINERS, SCALARS, SCALARS_IN_MEMORY
from tests.helpers import column, rows, tuned

ROUTES = ["parquet", "frame", "table"]
SEEDS = range(int(os.environ.get("EXAMPLES", 40)) // 40 or 1)
ROW_COUNT = 24
SLICED_OFF = 3  # So that no array starts where its buffers do.


def by_route(table, route, folder):
    if route == "parquet":
        pq.write_table(table, folder / "a.parquet", row_group_size=10)
        return folder / "a.parquet"
    if route == "frame":
        names = table.column_names
        return pd.DataFrame({name: pd.arrays.ArrowExtensionArray(table[name]) for name in names})
    return table


def random_columns(route, seed):
    """Returns a sample of each type alone, and one within one or two random containers."""
    generator = random.Random(f"{route} {seed}")
    in_memory = route != "parquet"
    containers = CONTAINERS + ([arrow_samples.list_views] if in_memory else [])
    makers = SCALARS | (SCALARS_IN_MEMORY if in_memory else {})
    for name, make in list(makers.items()):
        for container in generator.choices(containers, k=generator.randint(1, 2)):
            make = container(make)
        makers[f"nested_{name}"] = make
    return {name: make(generator, SLICED_OFF + ROW_COUNT) for name, make in makers.items()}


def table_of(samples):
    return pa.table({name: sample.array for name, sample in samples.items()}).slice(SLICED_OFF)


@pytest.fixture(scope="module")
def round_trip(tmp_path_factory):
    """Builds all the columns at once. Returns the samples, the features and the loaded rows."""

    @functools.cache
    def round_trip(route, seed):
        folder = tmp_path_factory.mktemp("types")
        samples = random_columns(route, seed)
        table = table_of(samples)
        with tuned(piece_bytes=table.nbytes // 2):
            source = by_route(table, route, folder)
            built = shardsmith.build(source, name="types", data_dir=folder / "data", shuffle=False)
        return samples, built.info.features, rows(built)

    return round_trip


def without_flags(value):
    if not isinstance(value, dict):
        return value
    return {name: without_flags(part) for name, part in value.items() if "_present" not in name}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("route", ROUTES)
def test_every_value_comes_back_exact(round_trip, route, seed):
    samples, _, loaded = round_trip(route, seed)
    for name, sample in samples.items():
        values = [without_flags(row[name]) for row in loaded]
        assert values == sample.loaded[SLICED_OFF:], sample.array.type


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("route", ROUTES)
def test_every_missing_value_is_flagged(round_trip, route, seed):
    samples, _, loaded = round_trip(route, seed)
    for name, sample in samples.items():
        expected = [value is not None for value in sample.array[SLICED_OFF:].to_pylist()]
        assert [row.get(f"{name}_present", True) for row in loaded] == expected, name


@pytest.mark.parametrize("route", ROUTES)
def test_numbers_keep_their_types(round_trip, route):
    _, features, _ = round_trip(route, 0)
    names = [name for name in SCALARS if name.startswith(("int", "uint", "float32", "float64"))]
    assert [np.dtype(features[name].np_dtype).name for name in names] == names


def test_every_type_matches_the_reference():
    samples = {name: make(random.Random(0), ROW_COUNT) for name, make in SCALARS.items()}
    assert_matches_reference(shardsmith.TableBuilder, table_of(samples))


UNSTORABLE = {
    "duration": pa.array([1], pa.duration("ms")),
    "list of durations": pa.array([[1]], pa.list_(pa.duration("s"))),
    "endless time": pa.array([2**63 - 1], pa.timestamp("us")),
    "endless date": pa.array([2**31 - 1], pa.date32()),
    "period": pa.array(pd.period_range("2024-01", periods=1, freq="M")),
    "pandas interval": pa.array(pd.interval_range(0, 1)),
    "fields of one name": pa.StructArray.from_arrays([[1], [2]], ["a", "a"]),
}
UNSTORABLE_IN_MEMORY = {
    "interval": pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
    "sparse union": pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])]),
    "dense union": pa.UnionArray.from_dense(
        pa.array([0], pa.int8()), pa.array([0], pa.int32()), [pa.array([1])]
    ),
}
REFUSALS = [(route, kind) for route in ROUTES for kind in UNSTORABLE]
REFUSALS += [(route, kind) for route in ROUTES[1:] for kind in UNSTORABLE_IN_MEMORY]


@pytest.mark.parametrize(("route", "kind"), REFUSALS)
def test_any_other_type_is_refused_by_its_column(source, refusal, route, kind):
    table = pa.table({"n": [1], "odd": (UNSTORABLE | UNSTORABLE_IN_MEMORY)[kind]})
    assert "column 'odd'" in refusal(by_route(table, route, source))


def test_periods_are_refused_before_pandas_has_registered_them(refusal):
    field = pa.field("odd", pa.int64(), metadata={"ARROW:extension:name": "pandas.period"})
    assert "pandas.period" in refusal(pa.table([[648]], schema=pa.schema([field])))


def test_fixed_size_list_keeps_its_length(build):
    table = pa.table({"x": pa.array([[1, 2, 3]], pa.list_(pa.int8(), 3))})
    assert build(table).info.features.shape["x"] == (3,)


def test_missing_list_of_fixed_size_is_filled(build):
    table = pa.table({"x": pa.array([[1, 2], None], pa.list_(pa.int8(), 2))})
    assert column(build(table), "x") == [[1, 2], [0, 0]]


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("permutation", [(0, 1, 2), (2, 0, 1)])
def test_tensors_keep_their_shape(source, build, route, permutation):
    stored = np.arange(48, dtype=np.int16).reshape(2, 2, 3, 4)
    type_ = pa.fixed_shape_tensor(pa.int16(), [2, 3, 4], permutation=permutation)
    storage = pa.FixedSizeListArray.from_arrays(stored.ravel(), 24)
    table = pa.table({"x": pa.ExtensionArray.from_storage(type_, storage)})
    expected = [tensor.transpose(permutation).tolist() for tensor in stored]
    assert column(build(by_route(table, route, source)), "x") == expected
