"""Groups and windows of a table's rows, compared with pandas and with plain Python."""

import itertools
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given, settings
from hypothesis import strategies as st

import shardsmith
from shardsmith.builders.kinds import TableBuilder
from shardsmith.layouts.sequences import giants, planning
from shardsmith.testing import assert_matches_reference
from tests.helpers import REAL_DATA, needs_real_data, plain, rows, shard_bytes, tuned

VISITS = "user,day,page\nb,10,x\na,2,y\nb,9,z\na,2,w\na,1,v\n"
SMALL_SIZES = {"piece_bytes": 3000, "pile_bytes": 8000, "fan_out_bits": 1}


def examples(builder, split="train"):
    """Reads a split with TFDS's NumPy decoder, which is quicker to start than a graph."""
    files = [str(path) for path in builder.info.splits[split].filepaths]
    records = tf.data.TFRecordDataset(files).as_numpy_iterator()
    return [plain(builder.info.features.deserialize_example_np(record)) for record in records]


def values(builder, name, split="train"):
    return [example[name] for example in examples(builder, split)]


def series(count, length):
    """Interleaved series, in which `n` numbers the rows of each from 1000 times its key."""
    key, time = np.tile(np.arange(count), length), np.repeat(np.arange(length), count)
    return pd.DataFrame({"key": key, "time": time, "n": 1000 * key + time})


def test_a_group_is_one_example_in_plain_tfds(write, build):
    built = build(write("a.csv", VISITS), group_by="user", order_by="day")
    assert rows(built) == [
        {"user": "a", "day": [1, 2, 2], "page": ["v", "y", "w"]},
        {"user": "b", "day": [9, 10], "page": ["z", "x"]},
    ]


@settings(max_examples=8, derandomize=True, deadline=None)
@given(
    st.integers(0, 1000),
    st.integers(1, 6),
    st.none() | st.tuples(st.integers(1, 9), st.integers(1, 11)),
)
def test_examples_match_plain_python_however_work_is_cut(tmp_path_factory, seed, keys, cut):
    random = np.random.default_rng(seed)
    table = {
        "shop": random.choice(["é", "b", "a"], 200, p=[0.8, 0.1, 0.1]).tolist(),
        "item": random.integers(-1, keys - 1, 200).tolist(),
        "time": random.integers(-20, 20, 200).tolist(),
        "n": list(range(200)),
    }
    expected = []
    in_order = sorted(zip(*table.values(), strict=True))
    for key, group in itertools.groupby(in_order, lambda row: row[:2]):
        numbers = [row[3] for row in group]
        window, stride = cut or (len(numbers), 1)
        starts = range(0, len(numbers) - window + 1, stride)
        expected += [(*key, numbers[start : start + window]) for start in starts]

    options = {"group_by": ["shop", "item"], "order_by": "time", "shuffle": False}
    options |= {"window": cut[0], "stride": cut[1]} if cut else {}
    with tuned(**SMALL_SIZES):
        folder = tmp_path_factory.mktemp("groups")
        built = shardsmith.build(pa.table(table), name="cut", data_dir=folder, **options)
    assert [(each["shop"], each["item"], each["n"]) for each in examples(built)] == expected


@pytest.mark.parametrize("count", [1, 30])
def test_bytes_do_not_depend_on_sizes_or_workers(build, tmp_path, count):
    options = {"name": "same", "group_by": "key", "order_by": "time", "window": 4, "stride": 3}
    options |= {"splits": {"train": 0.6, "test": 0.4}, "shuffle": True}
    table = series(count, 300 // count).sample(frac=1, random_state=0)
    whole = shard_bytes(build(table, **options, workers=1))
    with tuned(**SMALL_SIZES):
        assert shard_bytes(build(table, **options, data_dir=tmp_path / "b", workers=3)) == whole


@pytest.mark.parametrize("options", [{}, {"window": 2, "stride": 1}], ids=["groups", "windows"])
def test_columns_of_every_kind_match_the_reference(write, options):
    lines = [
        {"key": n % 2, "x": n / 3 if n else None, "tags": ["a", "b"][: n % 3], "at": {"y": n}}
        | {"label": "uv"[n % 2], "topics": ["p", "q"][n % 2 :]}
        for n in range(7)
    ]
    source = write("a.jsonl", "\n".join(map(json.dumps, lines)))
    features = {"topics": "multi_hot", "label": "label"}
    assert_matches_reference(TableBuilder, source, group_by="key", features=features, **options)


def test_missing_values_get_a_flag_for_each_step(write, build):
    built = build(write("a.csv", "key,x\na,1\na,\na,3\n"), group_by="key")
    assert values(built, "x_item_present") == [[True, False, True]]


def test_every_loader_gives_windows_their_fixed_shape(build, data_dir):
    build(series(2, 6), name="steps", group_by="key", window=3)
    where = {"split": "train", "data_dir": data_dir}
    stock = tfds.load("steps", download=False, **where)
    assert stock.element_spec["n"].shape == [3]
    expected = [[0, 1, 2], [3, 4, 5], [1000, 1001, 1002], [1003, 1004, 1005]]
    for loader in (shardsmith.batches, shardsmith.load):
        batch = next(iter(loader("steps", batch_size=4, shuffle=False, **where)))
        assert plain(batch["n"]) == expected
    assert plain(shardsmith.data_source("steps", **where)[2]["n"]) == expected[2]


@pytest.mark.parametrize(
    "in_order",
    [
        ["-3", "2.5", "10"],
        ["31/12/2019", "01/02/2020", "13/02/2020"],
        ["2020-01-01T12:00:00+05:00", "2020-01-01T08:00:00Z", "2020-01-01T08:00:00.5Z"],
        ["1500-01-01", "2020-01-01T00:00:00.00000001", "2020-01-01T00:00:00.0000001"],
        ["day2", "day10", "night1"],
    ],
    ids=["numbers", "day first", "zones", "nanoseconds", "numbered text"],
)
def test_an_order_compares_by_its_type(write, build, in_order):
    text = "at,n\n" + "".join(f"{in_order[n]},{n}\n" for n in (2, 0, 1))
    assert values(build(write("a.csv", text), order_by="at", window=3), "n") == [[0, 1, 2]]


def test_a_label_is_ordered_as_its_classes(write, build):
    source = write("a.csv", "month,n\nFeb,2\nJan,1\n")
    built = build(source, order_by="month", window=2, class_names={"month": ["Jan", "Feb"]})
    assert values(built, "n") == [[1, 2]]


def test_keys_compare_by_type_across_files(write, build, source):
    write("a.csv", "key,n\n1,1\n10,2\n")
    write("b.jsonl", '{"key": 1.0, "n": 3}\n{"key": 2, "n": 4}\n')
    assert values(build(source, group_by="KEY"), "n") == [[1, 3], [4], [2]]


def test_columns_may_leave_out_the_key_and_the_order(build, source):
    series(2, 2)[::-1].to_parquet(source / "a.parquet", index=False)
    built = build(source, group_by="key", order_by="time", columns=["n"])
    assert examples(built) == [{"n": [0, 1]}, {"n": [1000, 1001]}]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_windows_do_not_cross_files(write, build, source, suffix):
    for name, numbers in {"a": (1, 2, 3), "b": (4, 5, 6)}.items():
        lines = ["n", *numbers] if suffix == "csv" else [json.dumps({"n": n}) for n in numbers]
        write(f"{name}.{suffix}", "\n".join(map(str, lines)) + "\n")
    assert values(build(source, window=2, stride=1), "n") == [[1, 2], [2, 3], [4, 5], [5, 6]]


def test_a_file_of_many_pieces_is_one_series(write, build, tune):
    tune(piece_bytes=100)
    source = write("a.csv", "n\n" + "".join(f"{n}\n" for n in range(100)))
    assert values(build(source, window=100), "n") == [list(range(100))]


def test_fractions_divide_groups_as_split_by_divides_rows(build):
    table, splits = series(20, 4), {"train": 0.5, "test": 0.5}
    windows = build(table, group_by="key", window=2, stride=1, splits=splits)
    single = build(table, split_by="key", splits=splits)
    assert set(values(windows, "key", "test")) == set(values(single, "key", "test"))


def test_fractions_divide_whole_files(write, build, source):
    for file in range(4):
        write(f"part{file}.csv", f"n,m\n{file},1\n{file},2\n{file},3\n")
    built = build(source, window=2, stride=1, splits={"train": 0.5, "test": 0.5})
    train, test = ({n for n, _ in values(built, "n", split)} for split in ("train", "test"))
    assert sorted([*train, *test]) == [0, 1, 2, 3]


def test_a_lone_series_is_cut_in_order(build):
    splits = {"test": 0.2, "train": 0.5, "validation": 0.3}
    built = build(series(1, 10), window=2, stride=1, splits=splits)
    assert {split: values(built, "n", split) for split in splits} == {
        "train": [[0, 1], [1, 2], [2, 3], [3, 4]],
        "validation": [[5, 6], [6, 7]],
        "test": [[8, 9]],
    }


def test_too_few_groups_are_cut_in_order_with_a_note():
    splits = {"train": 0.8, "test": 0.2}
    result = shardsmith.check(series(2, 10), group_by="key", window=2, splits=splits)
    assert result.splits == {"train": 8, "test": 2}
    assert "cut in order into parts for 'train', 'test'" in " ".join(result.notes)


def test_windows_do_not_cross_the_splits_of_a_column(build):
    table = series(1, 6).assign(part=["train"] * 3 + ["test"] * 3)
    built = build(table, window=2, stride=1, split_by="part")
    assert values(built, "n", "test") == [[3, 4], [4, 5]]


def test_a_trial_counts_examples(build):
    built = build(series(3, 4), group_by="key", max_examples_per_split=2)
    assert values(built, "n") == [[0, 1, 2, 3], [1000, 1001, 1002, 1003]]


def test_a_recipe_from_init_builds_the_same_windows(write, build, command, tmp_path):
    source = write("a.csv", VISITS)
    flags = ["--group-by", "user", "--order-by", "day", "--window", 2]
    command("init", source, *flags, "--output", tmp_path / "r.toml")
    assert values(build(tmp_path / "r.toml"), "day") == [[1, 2], [9, 10]]


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ([1, 2, 3, 5, 6, 7], "'time' has a gap within 2 windows, as at time=3."),
        ([1, 2, 3, 4, 4, 5], "'time' repeats within 2 windows, as at time=4."),
        (["2020-01-01", "2020-01-02", "2020-01-04"], "has a gap within 1 window"),
    ],
)
def test_uneven_steps_get_a_warning(times, words):
    result = shardsmith.check(pa.table({"time": times}), order_by="time", window=3, stride=1)
    assert words in " ".join(result.warnings)


@pytest.mark.parametrize(
    "times",
    [["2021-01-01", "2021-02-01", "2021-03-01"], [0.1, 0.2, 0.3], [1, 2, 3, 50, 51, 52]],
    ids=["months", "decimals", "between windows"],
)
def test_even_steps_get_no_warning(times):
    assert shardsmith.check(pa.table({"time": times}), order_by="time", window=3).warnings == []


def test_short_groups_are_counted_once(tune):
    tune(**SMALL_SIZES)
    table = pa.table({"key": ["a"] * 90 + ["b"] * 120 + ["c"], "n": range(211)})
    result = shardsmith.check(table, group_by="key", window=100)
    assert "2 groups with fewer rows than the window of 100, as at key='a'" in result.warnings[0]
    assert "Left out 20 rows after the last whole window" in " ".join(result.notes)


def test_a_row_with_no_key_can_be_skipped(write, build):
    built = build(write("a.csv", "key,n\na,1\n,2\na,3\n"), group_by="key", bad_rows="skip")
    assert values(built, "n") == [[1, 3]]


def test_windows_may_cut_a_giant_group(build, monkeypatch):
    monkeypatch.setattr(giants, "MAX_EXAMPLE_BYTES", 2000)
    assert build(series(1, 200), group_by="key", window=10).info.splits["train"].num_examples == 20


def test_a_group_that_fills_the_table_is_refused_before_sorting(refusal, monkeypatch):
    monkeypatch.setattr(giants, "MAX_EXAMPLE_BYTES", 2000)
    monkeypatch.delattr(planning, "sort_rows")
    assert "The group key=0 is too large" in refusal(series(1, 200), group_by="key")


def test_a_giant_among_small_groups_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(giants, "MAX_EXAMPLE_BYTES", 2000)
    table = pa.table({"key": [*range(900), *[900] * 200], "n": range(1100)})
    assert "The group key=900 is too large" in refusal(table, group_by="key")


def test_windows_run_along_the_steps_of_an_array(build, source):
    heights = np.arange(24, dtype=np.float32).reshape(4, 2, 3)
    np.savez(source / "a.npz", height=heights)
    built = build(source / "a.npz", along=0, window=3, stride=1)
    assert [np.squeeze(each["height"]).tolist() for each in rows(built)] == [
        heights[:3].tolist(),
        heights[1:].tolist(),
    ]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"group_by": "usr"}, "'user'"),
        ({"order_by": "day"}, "Set group_by or window too"),
        ({"stride": 2}, "Set window too"),
        ({"window": "2s"}, "window counts rows"),
        ({"window": 0}, "whole number from 1 up"),
        ({"window": 6}, "Shorten the window"),
        ({"group_by": "user", "order_by": "user"}, "cannot order them"),
        ({"group_by": "user", "splits": {"train": 0.999, "test": 0.001}}, "no group falls to it"),
    ],
)
def test_options_that_cannot_work_are_refused(write, refusal, options, words):
    assert words in refusal(write("a.csv", VISITS), **options)


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ([1, None], "row 2"),
        (["2020-01-01", "2020-01-02", "soon", "2020-01-03"], "'soon' cannot be put in order"),
        (["1/2/2020", "1/3/2020"], "looks like a date"),
        ([[1], [2]], "need single numbers"),
    ],
)
def test_values_that_have_no_order_are_refused(refusal, times, words):
    assert words in refusal(pa.table({"time": times}), order_by="time", window=2)


@needs_real_data
def test_real_weather_matches_pandas(build):
    path = REAL_DATA / "weather/weather.csv"
    built = build(path, group_by="location", order_by="date", window=30)
    frame = pd.read_csv(path)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(float), "float32"))
    expected = [
        days[start : start + 30].to_dict("list") | {"location": city}
        for city, days in frame.sort_values("date").groupby("location")
        for start in range(0, len(days) - 29, 30)
    ]
    assert examples(built) == expected
