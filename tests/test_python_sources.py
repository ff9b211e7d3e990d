"""Builds from generators, dicts of columns, Arrow streams and the datasets of other libraries."""

import collections
import sqlite3
import traceback
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import shardsmith
from shardsmith.builders.kinds import AnyBuilder
from shardsmith.sources.tables.python.snapshots import snapshot
from shardsmith.sources.tables.python.values import ValueConverter
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, picture, rows, saved, shard_bytes

ROWS = [{"n": n, "text": f"row {n}", "items": [n] * (n % 3)} for n in range(20)]
TABLE = pa.Table.from_pylist(ROWS)
Row = collections.namedtuple("Row", list(ROWS[0]))


def arrays():
    for n in range(1, 5):
        yield {
            "fixed": np.full((2, 3), n, np.uint8),
            "steps": np.full((n, 2), n / 3),
            "free": np.full((n, n + 1, 2), n, np.float32),
            "several": [np.arange(n, dtype=np.int32)] * 2,
        }


SOURCES = {
    "list": lambda: ROWS,
    "iterator": lambda: iter(ROWS),
    "function": lambda: lambda: iter(ROWS),
    "named tuples": lambda: [Row(**row) for row in ROWS],
    "series": lambda: map(pd.Series, ROWS),
    "columns": TABLE.to_pydict,
    "batches": lambda: TABLE.to_batches(3),
    "reader": lambda: TABLE.to_reader(7),
    "frames": lambda: [pd.DataFrame(ROWS[:9]), pd.DataFrame(ROWS[9:])],
    "mixed": lambda: [*ROWS[:4], TABLE[4:9], *ROWS[9:]],
    "polars": lambda: pytest.importorskip("polars").DataFrame(ROWS),
    "lazy polars": lambda: pytest.importorskip("polars").LazyFrame(ROWS),
    "duckdb": lambda: pytest.importorskip("duckdb").from_arrow(TABLE),
    "hugging face": lambda: pytest.importorskip("datasets").Dataset.from_list(ROWS),
    "streamed": lambda: SOURCES["hugging face"]().to_iterable_dataset(),
}


@pytest.fixture(scope="module")
def bytes_of_table(tmp_path_factory):
    return shard_bytes(shardsmith.build(TABLE, name="same", data_dir=tmp_path_factory.mktemp("t")))


@pytest.mark.parametrize("kind", SOURCES)
def test_a_source_gives_the_bytes_of_its_table(kind, build, tune, bytes_of_table):
    tune(piece_bytes=3000)
    assert shard_bytes(build(SOURCES[kind](), name="same", shuffle=True)) == bytes_of_table


def test_a_cursor_gives_its_rows(build):
    cursor = sqlite3.connect(":memory:").execute("select 1 as a, 'x' as b")
    assert rows(build(cursor)) == [{"a": 1, "b": "x"}]


def test_arrays_match_the_reference():
    assert_matches_reference(AnyBuilder, arrays, name="arrays")


def test_arrays_keep_their_types_and_the_sizes_that_all_share(tune):
    tune(piece_bytes=1)
    assert shardsmith.check(arrays).features == {
        "fixed": "uint8[2,3]",
        "steps": "float64[?,2]",
        "free": "float32[?,?,2]",
        "several": "list[list[int32]]",
    }


def test_arrays_open_in_every_loader(build, data_dir):
    builder, last = build(arrays, name="arrays"), list(arrays())[-1]
    settings = {"split": "train", "data_dir": data_dir}
    batching = {"batch_size": 4, "shuffle": False, **settings}
    for name, value in last.items():
        np.testing.assert_array_equal(column(builder, name)[-1], value)
    for example, index in [
        (next(iter(shardsmith.load("arrays", **batching))), 3),
        (next(iter(shardsmith.batches("arrays", **batching))), 3),
        (shardsmith.data_source("arrays", **settings)[3], ...),
    ]:
        for name, value in last.items():
            np.testing.assert_array_equal(np.asarray(example[name])[index], value)


def test_splits_may_differ_in_a_size(build):
    builder = build({"train": {"x": np.ones((2, 3, 2))}, "test": {"x": np.ones((1, 4, 2))}})
    assert builder.info.features["x"].shape == (None, 2)


@pytest.mark.parametrize("as_batch", [False, True])
def test_a_buffer_that_is_filled_again_is_copied(build, as_batch):
    def refill():
        row = {"x": np.zeros(1, np.int64)}
        for n in range(3):
            row["x"][0] = n
            yield pa.record_batch(row) if as_batch else row

    assert np.ravel(column(build(refill), "x")).tolist() == [0, 1, 2]


@pytest.mark.parametrize("piece_bytes", [1, 10_000])
def test_types_may_widen_late(build, tune, piece_bytes):
    tune(piece_bytes=piece_bytes)
    builder = build([{"x": 1}, {"x": 2, "y": None}, {"x": 2.5, "y": "late"}])
    assert [(row["x"], row["y"]) for row in rows(builder)] == [(1, ""), (2, ""), (2.5, "late")]


@pytest.mark.parametrize("piece_bytes", [1, 10_000])
@pytest.mark.parametrize("odd", ["three", True, [3]])
def test_a_value_of_another_kind_is_named(refusal, tune, piece_bytes, odd):
    tune(piece_bytes=piece_bytes)
    assert "row 3" in refusal([{"x": 1.5}, {"x": 2.5}, {"x": odd}])


def test_mixed_values_may_be_declared_as_text(build):
    assert column(build([{"x": 1}, {"x": "b"}], features={"x": "text"}), "x") == ["1", "b"]


def test_numpy_dates_become_text(build):
    assert column(build([{"day": np.datetime64("2020-01-31")}]), "day") == ["2020-01-31"]


def test_a_missing_array_is_flagged(build):
    values = [None, np.ones((1, 2), np.uint8), np.ones((2, 1), np.uint8)]
    builder = build({"x": value} for value in values)
    assert column(builder, "x_present") == [False, True, True]
    assert column(builder, "x")[1:] == [[[1, 1]], [[1], [1]]]


def test_a_column_that_is_left_out_may_hold_anything(build):
    assert rows(build([{"x": 1, "y": object()}], columns=["x"])) == [{"x": 1}]


def test_pillow_images_keep_their_pixels(build):
    builder = build({"image": Image.fromarray(picture(seed))} for seed in range(2))
    assert column(builder, "image") == [picture(0).tolist(), picture(1).tolist()]


def test_an_untouched_jpeg_keeps_its_bytes(build, write):
    path = write("a.jpg", saved(picture(), "jpeg"))
    with Image.open(path) as image:
        builder = build([{"image": image}])
    assert path.read_bytes() in b"".join(shard_bytes(builder).values())


def test_hugging_face_features_are_kept(build, write):
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        label=datasets.ClassLabel(names=["pos", "neg"]), image=datasets.Image()
    )
    files = [str(write(f"{seed}.png", saved(picture(seed)))) for seed in range(2)]
    data = datasets.Dataset.from_dict({"label": [0, 1], "image": files}, features)
    builder = build(
        datasets.DatasetDict(train=data.select([1]), test=data.to_iterable_dataset().take(1))
    )
    assert builder.info.features["label"].names == ["pos", "neg"]
    assert rows(builder) == [{"label": 1, "image": picture(1).tolist()}]
    assert rows(builder, "test") == [{"label": 0, "image": picture(0).tolist()}]


@pytest.mark.parametrize("error", [KeyError("mine"), ConnectionError("mine")])
def test_a_generator_that_raises_leaves_the_old_dataset(build, tune, error):
    def failing():
        yield from ROWS
        raise error

    builder = build(ROWS[:2], name="kept")
    before = shard_bytes(builder)
    tune(piece_bytes=1000)
    with pytest.raises(type(error)) as raised:
        build(failing(), name="kept")
    assert raised.value is error
    assert traceback.extract_tb(error.__traceback__)[-1].name == "failing"
    assert shard_bytes(builder) == before


def test_only_changed_rows_are_built_again(build):
    def stamp(source):
        return Path(build(source, name="again").data_dir, "manifest.json").stat().st_mtime_ns

    first = stamp(iter(ROWS))
    assert stamp(iter(ROWS)) == first
    assert stamp(iter([*ROWS[:-1], ROWS[-1] | {"n": 0}])) != first


def test_a_spent_generator_is_explained(refusal):
    generator = (row for row in ROWS)
    shardsmith.check(generator)
    assert "only once" in refusal(generator)


def test_a_trial_reads_only_the_rows_that_it_needs(build):
    numbers = iter(range(1000))
    build(({"n": n} for n in numbers), max_examples_per_split=3)
    assert next(numbers) == 3


@pytest.mark.parametrize(
    ("source", "splits"),
    [
        ({"train": ROWS[:2], "test": ROWS[:2]}, {"train": 2, "test": 2}),
        ({"one": iter(ROWS), "two": TABLE}, {"one": 20, "two": 20}),
        ({"text": ["a b", "c"], "kind": ["x", "y"]}, {"train": 2}),
        ({"train": [1, 2, 3], "test": pd.Series([3, 4, 5])}, {"train": 3}),
    ],
)
def test_splits_are_told_from_columns(source, splits):
    assert shardsmith.check(source).splits == splits


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ({"one": ROWS, "two": ROWS}, "splits or columns"),
        ({"one": ["absent.csv"]}, "No file matches"),
        ({"a": [1, 2], "b": [1]}, "differ in length"),
        (enumerate(ROWS), "without its key"),
        (lambda: {"train": ROWS, "test": ROWS}, "may hold splits"),
        ([], "empty list"),
        (lambda: None, "returned None"),
        ([{"x": {1, 2}}], "sorted"),
        ([{"x": np.ones(2)}, {"x": np.ones((2, 2))}], "number of axes"),
    ],
)
def test_an_unclear_source_is_refused(refusal, source, words):
    assert words in refusal(source)


@pytest.mark.parametrize(
    "metadata",
    [
        {"a.png": 7, "b.png": 9},
        {"a": {"label": 7}, "b": {"label": 9}},
        {"file": ["a.png", "b.png"], "label": [7, 9]},
    ],
)
def test_a_dict_serves_as_metadata(build, write, source, metadata):
    for seed, name in enumerate("ab"):
        write(f"{name}.png", saved(picture(seed)))
    builder = build(source, metadata=metadata, features={"label": "int32"})
    assert column(builder, "label") == [7, 9]


def test_a_dict_serves_as_a_lookup(build, write, source):
    write("a.png", saved(picture()))
    builder = build(
        source, metadata={"a": {"shop": "s2"}}, lookups={"shop": {"s1": 1.5, "s2": 2.5}}
    )
    assert column(builder, "shop_value") == [2.5]


def _columns(values):
    nested = st.one_of(st.just(st.lists(values, max_size=3)), st.just(values))
    records = nested.map(lambda part: st.fixed_dictionaries({"a": st.none() | part}))
    return (nested | records).flatmap(lambda part: st.lists(st.none() | part, max_size=5))


_SCALARS = [st.integers(0, 2**64 - 1), st.floats(allow_nan=False), st.binary(), st.booleans()]


@given(st.sampled_from(_SCALARS).flatmap(_columns))
def test_values_survive_conversion(values):
    assert ValueConverter().convert(snapshot(values)[0], ("x",)).to_pylist() == values


PIXELS = np.ones((2, 3), np.uint8)


@pytest.mark.parametrize("value", [[PIXELS], {"pixels": PIXELS}])
def test_nested_arrays_that_a_hook_gets_as_lists_are_a_warning(value, build, warned):
    build([{"x": value}], transform=lambda frame: frame)
    assert "'x' has arrays within lists or dicts" in warned()


def test_arrays_in_a_column_of_their_own_pass_a_hook_with_no_warning(build, warned):
    builder = build([{"x": PIXELS}], transform=lambda frame: frame)
    assert builder.info.features["x"].np_dtype == np.uint8
    assert "arrays within" not in warned()
