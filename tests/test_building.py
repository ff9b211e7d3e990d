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
from shardsmith.shards.manifest import Manifest
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, plain, rows, run, shard_bytes

FRACTIONS = {"train": 0.8, "test": 0.2}


def counts(builder):
    return {name: split.num_examples for name, split in builder.info.splits.items()}


def test_splits_from_file_and_folder_names(write, build, source):
    for name in ["train/1.csv", "train/2.csv", "reviews_dev.csv", "TestSet.csv"]:
        write(name, "x\n1\n")
    assert counts(build(source)) == {"train": 2, "validation": 1, "test": 1}
    assert counts(build(write("other/contest.csv", "x\n1\n"))) == {"train": 1}


def test_fractions_are_met(build):
    built = build(pd.DataFrame({"n": range(1000)}), splits=FRACTIONS)
    assert counts(built) == pytest.approx({"train": 800, "test": 200}, abs=2)
    assert sorted(column(built, "n") + column(built, "n", "test")) == list(range(1000))


def test_rows_with_ids_keep_their_split(build):
    few = build(pd.DataFrame({"id": range(300)}), splits=FRACTIONS)
    many = build(pd.DataFrame({"id": range(600, -1, -1)}), splits=FRACTIONS)
    assert {id_ for id_ in column(many, "id", "test") if id_ < 300} == {*column(few, "id", "test")}


def test_groups_never_straddle_splits(build):
    built = build(pd.DataFrame({"user": np.arange(400) % 40}), splits=FRACTIONS, split_by="user")
    assert not set(column(built, "user")) & set(column(built, "user", "test"))


def test_shuffle_mixes_sorted_labels_the_same_way_each_time(write, build):
    path = write("a.csv", "label\n" + "a\n" * 5000 + "b\n" * 5000)
    first = build(path, shuffle=True, name="same")
    before = shard_bytes(first)
    assert 60 < sum(column(first, "label", "train[:200]")) < 140
    assert shard_bytes(build(path, shuffle=True, name="same")) == before


def test_shard_switches(build, refusal):
    table = pa.table({"text": ["x" * 1000] * 3000})
    assert build(table, num_shards=4).info.splits["train"].shard_lengths == [750] * 4
    assert max(map(len, shard_bytes(build(table, max_shard_size_mb=1)).values())) <= 1 << 20
    assert counts(build(table, max_examples_per_split=5)) == {"train": 5}
    assert "Lower num_shards" in refusal(table.slice(0, 2), num_shards=3)


@pytest.mark.parametrize("file_format", ["array_record", "parquet"])
def test_file_formats(build, data_dir, file_format):
    expected = [{"n": n, "t": ["a"] * n} for n in range(1, 6)]
    name = build(pa.Table.from_pylist(expected), file_format=file_format, num_shards=2).name
    read = tfds.data_source if file_format == "array_record" else tfds.load
    assert [plain(each) for each in read(name, split="train", data_dir=data_dir)] == expected


def test_manifest(write, build):
    path = write("a.csv", "x\n1\n")
    folder = Path(build(path, workers=1).data_dir)
    manifest = json.loads((folder / "manifest.json").read_text())
    [shard], [origin] = manifest["splits"]["train"], manifest["sources"]
    assert (manifest["format_version"], manifest["options"]) == (1, {"shuffle": False})
    assert shard["checksum"] == xxhash.xxh3_128_hexdigest((folder / shard["name"]).read_bytes())
    assert (origin["name"], origin["size"]) == (str(path), 4)


def test_returned_builder_is_ready_and_pickles(build):
    built = build(pa.table({"x": [1], "y": [2]}), supervised_keys=["x", "y"])
    for builder in (built, pickle.loads(pickle.dumps(built))):
        assert plain(list(builder.as_dataset(split="train", as_supervised=True))) == [[1, 2]]


def test_shadowed_name_gets_a_free_one(write, refusal):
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
def test_bad_options(write, refusal, options, expected):
    assert expected in refusal(write("a.csv", "x\n1\n"), **options)


def test_subclass_with_a_transform(write, data_dir):
    class Reviews(shardsmith.TableBuilder, skip_registration=True):
        SOURCE = write("a.csv", "text,stars\nGood One,5\nmeh,\nBad,1\n")
        OPTIONS = {"shuffle": False}

        def transform(self, frame):
            rated = frame.dropna()
            return rated.assign(text=rated.text.str.lower().str.split(), good=rated.stars > 3)

    builder = Reviews(data_dir=data_dir)
    builder.download_and_prepare()
    assert rows(builder) == [
        {"text": ["good", "one"], "stars": 5, "good": True},
        {"text": ["bad"], "stars": 1, "good": False},
    ]
    assert_matches_reference(Reviews)


def test_a_processor_with_no_checksum_instruction_writes_the_same_bytes(build, write, tmp_path):
    table = write("data.csv", "text\n" + "".join(f"{'x' * size}\n" for size in range(1, 40)))
    arguments = ["build", table, "--name", "plain", "--data-dir", tmp_path, "--no-shuffle"]
    done = run("shardsmith", *arguments, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path))
    assert done.returncode == 0, done.stderr
    (shard,) = tmp_path.glob("plain/*/*-of-*")
    assert [shard.read_bytes()] == list(shard_bytes(build(table)).values())


def test_a_column_names_the_splits(write, build, refusal):
    path = write("a.csv", "x,split\n1,train\n2,Test\n3,val\n4,train\n")
    built = build(path, split_by="split")
    found = {split: column(built, "x", split) for split in built.info.splits}
    assert found == {"train": [1, 4], "validation": [3], "test": [2]}
    assert_matches_reference(shardsmith.TableBuilder, path, split_by="split")
    assert "set split_by" in Manifest.read(build(path).data_path).notes[0]
    assert "line 2, column 'x': '1' is not train" in refusal(path, split_by="x")


def test_partition_folders_are_columns(build, source):
    table = pa.table({"x": [1, 2, 3], "place": ["a/b", "c", None], "year": [2020, 2021, 2020]})
    pq.write_to_dataset(table, source, partition_cols=["place", "year"])
    found = {row["x"]: (row["place"], row["year"]) for row in rows(build(source))}
    assert found == {1: ("a/b", 2020), 2: ("c", 2021), 3: ("", 2020)}


def test_an_index_of_labels_is_kept(build):
    frame = pd.DataFrame({"x": [1, 2]}, index=["a", "b"])
    assert column(build(frame), "index") == ["a", "b"]
    assert rows(build(frame.set_axis([5, 9]))) == [{"x": 1}, {"x": 2}]


def test_a_list_of_frames_is_refused(refusal):
    assert "pd.concat" in refusal([pd.DataFrame({"x": [1]})] * 2)


def test_a_part_with_no_header(write, refusal, source):
    write("part-0.csv", "text,label\na,b\n")
    write("part-1.csv", "c,d\ne,f\n")
    assert "part-1.csv, line 1: it shares no column" in refusal(source)


@pytest.mark.parametrize(
    ("name", "content", "note"),
    [
        ("drug_test.csv", "x\n1\n", "Took splits from the names 'drug_test.csv'"),
        ("a.json", '{"data": [{"x": 1}, {"x": 2}]}', "is one object, so one example"),
        ("a.csv", "label\n1\n5\n", "from 0 to 5, of which 2 occur"),
    ],
)
def test_surprises_are_noted(write, build, name, content, note):
    assert note in Manifest.read(build(write(name, content)).data_path).notes[0]
