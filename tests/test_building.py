"""Splits, shards, the manifest, and builders of the user's own."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow_datasets as tfds
import xxhash

import shardsmith
from shardsmith.core.tuning import MB
from shardsmith.shards.manifest import Manifest
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, plain, rows, run, shard_bytes

FRACTIONS = {"train": 0.8, "test": 0.2}


def counts(builder):
    return {name: split.num_examples for name, split in builder.info.splits.items()}


def shard_contents(builder):
    """Returns the bytes of the shards in order, without the names, which hold the dataset's."""
    return [content for _, content in sorted(shard_bytes(builder).items())]


def first_note(builder):
    return Manifest.read(builder.data_path).notes[0]


# Splits.


def test_names_of_files_and_folders_give_splits(write, build, source):
    for name in ["train/1.csv", "train/2.csv", "reviews_dev.csv", "TestSet.csv"]:
        write(name, "x\n1\n")
    assert counts(build(source)) == {"train": 2, "validation": 1, "test": 1}


def test_a_split_name_within_a_word_gives_no_split(write, build):
    assert counts(build(write("other/contest.csv", "x\n1\n"))) == {"train": 1}


def test_fractions_are_met_and_lose_no_row(build):
    built = build(pd.DataFrame({"n": range(1000)}), splits=FRACTIONS)
    assert counts(built) == pytest.approx({"train": 800, "test": 200}, abs=2)
    assert sorted(column(built, "n") + column(built, "n", "test")) == list(range(1000))


def test_rows_with_ids_keep_their_split(build):
    few = build(pd.DataFrame({"id": range(300)}), splits=FRACTIONS)
    many = build(pd.DataFrame({"id": range(600, -1, -1)}), splits=FRACTIONS)
    old_test_ids = {id_ for id_ in column(many, "id", "test") if id_ < 300}
    assert old_test_ids == set(column(few, "id", "test"))


def test_groups_never_straddle_splits(build):
    built = build(pd.DataFrame({"user": np.arange(400) % 40}), splits=FRACTIONS, split_by="user")
    assert set(column(built, "user")) & set(column(built, "user", "test")) == set()


@pytest.fixture
def with_split_column(write):
    return write("a.csv", "x,split\n1,train\n2,Test\n3,val\n4,train\n")


def test_a_column_names_the_splits(with_split_column, build):
    built = build(with_split_column, split_by="split")
    by_split = {split: column(built, "x", split) for split in built.info.splits}
    assert by_split == {"train": [1, 4], "validation": [3], "test": [2]}


def test_splits_from_a_column_match_the_reference(with_split_column):
    assert_matches_reference(shardsmith.TableBuilder, with_split_column, split_by="split")


def test_an_unused_split_column_is_noted(with_split_column, build):
    assert "set split_by" in first_note(build(with_split_column))


def test_a_column_of_other_values_cannot_name_splits(with_split_column, refusal):
    assert "line 2, column 'x': '1' is not train" in refusal(with_split_column, split_by="x")


# Shuffling and shards.


@pytest.fixture
def sorted_labels(write):
    return write("a.csv", "label\n" + "a\n" * 5000 + "b\n" * 5000)


def test_shuffling_mixes_sorted_labels(sorted_labels, build):
    first_labels = column(build(sorted_labels, shuffle=True), "label", "train[:200]")
    assert 60 < sum(first_labels) < 140


def test_shuffling_goes_the_same_way_each_time(sorted_labels, build):
    first = build(sorted_labels, shuffle=True, name="first")
    second = build(sorted_labels, shuffle=True, name="second")
    assert shard_contents(first) == shard_contents(second)


THREE_MEGABYTES = pa.table({"text": ["x" * 1000] * 3000})


def test_num_shards_gives_equal_shards(build):
    assert build(THREE_MEGABYTES, num_shards=4).info.splits["train"].shard_lengths == [750] * 4


def test_no_shard_passes_the_size_limit(build):
    shards = shard_contents(build(THREE_MEGABYTES, max_shard_size_mb=1))
    assert max(map(len, shards)) <= MB


def test_a_trial_has_only_so_many_examples(build):
    assert counts(build(THREE_MEGABYTES, max_examples_per_split=5)) == {"train": 5}


def test_more_shards_than_examples_are_refused(refusal):
    assert "Lower num_shards" in refusal(pa.table({"x": [1, 2]}), num_shards=3)


@pytest.mark.parametrize(
    ("file_format", "read"), [("array_record", tfds.data_source), ("parquet", tfds.load)]
)
def test_tfds_reads_the_other_file_formats(build, data_dir, file_format, read):
    expected = [{"n": n, "t": ["a"] * n} for n in range(1, 6)]
    built = build(pa.Table.from_pylist(expected), file_format=file_format, num_shards=2)
    examples = read(built.name, split="train", data_dir=data_dir)
    assert [plain(example) for example in examples] == expected


# The `tune` fixture does not reach into another process.
COMPILE_AND_BUILD = """
import sys
import shardsmith
from shardsmith.core.tuning import tuning
tuning.uncompiled_steps = 0
shardsmith.build(sys.argv[1], name="generic", data_dir=sys.argv[2], shuffle=False)
"""


def test_a_processor_with_no_checksum_instruction_writes_the_same_bytes(
    build, write, tmp_path, tune
):
    tune(uncompiled_steps=0)
    table = write("data.csv", "text\n" + "".join(f"{'x' * size}\n" for size in range(1, 40)))
    generic_processor = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = run("python", "-c", COMPILE_AND_BUILD, table, tmp_path, **generic_processor)
    assert done.returncode == 0, done.stderr
    [shard] = tmp_path.glob("generic/*/*-of-*")
    assert [shard.read_bytes()] == shard_contents(build(table))


# The manifest.


def read_manifest(builder):
    return json.loads(Path(builder.data_dir, "manifest.json").read_text())


def test_the_manifest_states_its_format(write, build):
    assert read_manifest(build(write("a.csv", "x\n1\n")))["format_version"] == 4


def test_the_manifest_has_only_options_that_shape_the_result(write, build):
    built = build(write("a.csv", "x\n1\n"), shuffle=False, workers=1)
    assert read_manifest(built)["options"] == {"shuffle": False}


def test_the_manifest_has_the_checksums_of_shards(write, build):
    built = build(write("a.csv", "x\n1\n"))
    [shard] = read_manifest(built)["splits"]["train"]
    assert shard["checksum"] == xxhash.xxh3_128_hexdigest(shard_bytes(built)[shard["name"]])


def test_the_manifest_lists_the_sources(write, build):
    path = write("a.csv", "x\n1\n")
    [source] = read_manifest(build(path))["sources"]
    assert source["name"] == str(path)
    assert source["size"] == 4


@pytest.mark.parametrize(
    ("name", "content", "note"),
    [
        ("drug_test.csv", "x\n1\n", "Took splits from the names 'drug_test.csv'"),
        ("a.json", '{"x": 1, "y": 2}', "is one object, so one example"),
        ("a.csv", "label\n1\n5\n", "from 0 to 5, of which 2 occur"),
    ],
)
def test_surprises_are_noted(write, build, name, content, note):
    assert note in first_note(build(write(name, content)))


# Builders, their names and their options.


def supervised_pairs(builder):
    return plain(list(builder.as_dataset(split="train", as_supervised=True)))


def test_the_returned_builder_is_ready(build):
    built = build(pa.table({"x": [1], "y": [2]}), supervised_keys=["x", "y"])
    assert supervised_pairs(built) == [[1, 2]]


def test_the_returned_builder_pickles(build):
    built = build(pa.table({"x": [1], "y": [2]}), supervised_keys=["x", "y"])
    assert supervised_pairs(pickle.loads(pickle.dumps(built))) == [[1, 2]]


def test_a_name_that_tfds_has_is_refused_with_a_free_one(write, refusal):
    assert "such as 'my_titanic'" in refusal(write("titanic.csv", "x\n1\n"), name=None)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"shufle": True}, "Did you mean 'shuffle'?"),
        ({"splits": {"train": 0.5}}, "must add up to 1"),
        ({"bad_rows": "drop"}, "'error' or 'skip'"),
        ({"name": "../x"}, "cannot name a dataset"),
        ({"splits": FRACTIONS, "split_by": "y"}, "no such column"),
    ],
)
def test_bad_options_are_refused(write, refusal, options, expected):
    assert expected in refusal(write("a.csv", "x\n1\n"), **options)


@pytest.fixture
def builder_with_transform(write):
    class Reviews(shardsmith.TableBuilder, skip_registration=True):
        SOURCE = write("a.csv", "text,stars\nGood One,5\nmeh,\nBad,1\n")
        OPTIONS = {"shuffle": False}

        def transform(self, frame):
            rated = frame.dropna()
            return rated.assign(text=rated.text.str.lower().str.split(), good=rated.stars > 3)

    return Reviews


def test_a_transform_changes_rows_and_columns(builder_with_transform, data_dir):
    builder = builder_with_transform(data_dir=data_dir)
    builder.download_and_prepare()
    assert rows(builder) == [
        {"text": ["good", "one"], "stars": 5, "good": True},
        {"text": ["bad"], "stars": 1, "good": False},
    ]


def test_a_transform_matches_the_reference(builder_with_transform):
    assert_matches_reference(builder_with_transform)


# Sources.


def test_partition_folders_are_columns(build, source):
    table = pa.table({"x": [1, 2, 3], "place": ["a/b", "c", None], "year": [2020, 2021, 2020]})
    pq.write_to_dataset(table, source, partition_cols=["place", "year"])
    assert sorted(rows(build(source)), key=lambda row: row["x"]) == [
        {"x": 1, "place": "a/b", "place_present": True, "year": 2020},
        {"x": 2, "place": "c", "place_present": True, "year": 2021},
        {"x": 3, "place": "", "place_present": False, "year": 2020},
    ]


def test_an_index_of_labels_is_kept(build):
    frame = pd.DataFrame({"x": [1, 2]}, index=["a", "b"])
    assert column(build(frame), "index") == ["a", "b"]


def test_an_index_of_numbers_is_dropped(build):
    frame = pd.DataFrame({"x": [1, 2]}, index=[5, 9])
    assert rows(build(frame)) == [{"x": 1}, {"x": 2}]


def test_a_list_of_frames_is_one_table(build):
    assert rows(build([pd.DataFrame({"x": [1]})] * 2)) == [{"x": 1}] * 2


def test_a_part_with_no_header_is_refused(write, refusal, source):
    write("part-0.csv", "text,label\na,b\n")
    write("part-1.csv", "c,d\ne,f\n")
    assert "part-1.csv, line 1: it shares no column" in refusal(source)
