"""Tests that `load` never reads a damaged or a replaced dataset in silence."""

import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow.python.data.experimental.ops.distribute import _AutoShardDataset

import shardsmith
from shardsmith import DataError
from shardsmith.loading.records import stored_files
from tests.helpers import plain

WAYS_TO_READ = {
    "examples": {},
    "batches": {"batch_size": 256},
    "full batches": {"batch_size": 256, "drop_remainder": True},
    "a slice": {"batch_size": 512, "split": "train[:990]"},
    "buckets": {"batch_size": 256, "buckets": [1], "bucket_by": "t"},
    "buckets on a host": {
        "batch_size": 16,
        "buckets": [1],
        "bucket_by": "t",
        "drop_remainder": True,
        "input_context": tf.distribute.InputContext(2, 0),
    },
}


@pytest.fixture(scope="module")
def thousand(tmp_path_factory):
    """Returns the folder of a dataset of 1,000 examples in five shards."""
    table = pa.table({"t": [[7] * (n % 4) for n in range(1000)]})
    builder = shardsmith.build(
        table,
        name="thousand",
        data_dir=tmp_path_factory.mktemp("data"),
        num_shards=5,
    )
    return Path(builder.data_dir)


@pytest.fixture
def folder(thousand, data_dir):
    return Path(shutil.copytree(thousand, data_dir / "thousand" / "1.0.0"))


def second_shard(folder):
    (shard,) = folder.glob("*-00001-of-*")
    return shard


def test_emptied_shard_is_named_before_anything_is_read(folder, data_dir):
    second_shard(folder).write_bytes(b"")
    with pytest.raises(DataError, match="00001-of-00005 has 0 bytes"):
        shardsmith.load("thousand", batch_size=256, data_dir=data_dir)


def test_missing_shard_is_named_before_anything_is_read(folder, data_dir):
    second_shard(folder).unlink()
    with pytest.raises(DataError, match="00001-of-00005 is missing"):
        shardsmith.load("thousand", batch_size=256, data_dir=data_dir)


@pytest.mark.parametrize("way", WAYS_TO_READ)
def test_shard_emptied_after_loading_fails_the_epoch(folder, data_dir, way):
    options = WAYS_TO_READ[way]
    batches = shardsmith.load("thousand", data_dir=data_dir, **options)
    second_shard(folder).write_bytes(b"")
    with pytest.raises(tf.errors.FailedPreconditionError, match="expected to contain"):
        list(batches)


def test_records_are_counted_without_a_manifest(folder, data_dir):
    (folder / "manifest.json").unlink()
    second_shard(folder).write_bytes(b"")
    with pytest.raises(tf.errors.FailedPreconditionError, match="expected to contain 200 "):
        list(shardsmith.load("thousand", batch_size=256, data_dir=data_dir))


def test_surplus_records_fail_the_epoch(folder, data_dir):
    batches = shardsmith.load("thousand", batch_size=600, columns=["t"], data_dir=data_dir)
    second_shard(folder).write_bytes(second_shard(folder).read_bytes() * 2)
    with pytest.raises(tf.errors.FailedPreconditionError, match="expected to contain 200 "):
        list(batches)


def test_only_shard_is_counted_too(build):
    builder = build(pa.table({"n": [1, 2]}))
    batches = shardsmith.load(builder, batch_size=4)
    (shard,) = Path(builder.data_dir).glob("*-of-*")
    shard.write_bytes(shard.read_bytes()[: shard.stat().st_size // 2])
    with pytest.raises(tf.errors.FailedPreconditionError, match="expected to contain 2 "):
        list(batches)


def test_workers_that_tensorflow_gives_a_share_of_the_shards_read_each_example_once(build):
    builder = build(pa.table({"n": range(40)}), num_shards=4)
    batches = shardsmith.load(builder, batch_size=4, shuffle=True)
    shares = [_AutoShardDataset(batches, 2, worker) for worker in range(2)]
    numbers = [n for share in shares for batch in share for n in plain(batch["n"])]
    assert sorted(numbers) == list(range(40))


def test_damaged_manifest_is_no_bar_to_sound_shards(folder, data_dir):
    (folder / "manifest.json").write_text("")
    assert len(list(shardsmith.load("thousand", batch_size=256, data_dir=data_dir))) == 4


def test_datasets_of_several_folders_load_as_one(build, tmp_path):
    parts = [
        build(pa.table({"n": numbers}), name="part", data_dir=tmp_path / str(len(numbers)))
        for numbers in ([1], [2, 3])
    ]
    joined = tfds.builder_from_directories([part.data_dir for part in parts])
    (batch,) = shardsmith.load(joined, batch_size=3)
    assert sorted(plain(batch["n"])) == [1, 2, 3]


# A dataset that is built again.


@pytest.fixture
def weather(write, build):
    """Builds one dataset from some labels, again at each call."""

    def weather(*labels, **options):
        path = write("weather.csv", "\n".join(["label", *labels]))
        return build(path, name="weather", features={"label": "label"}, **options)

    return weather


@pytest.fixture(params=["small manifest", "large manifest"])
def any_manifest(request, monkeypatch):
    if request.param == "large manifest":
        monkeypatch.setattr(stored_files, "_SMALL_MANIFEST_BYTES", 0)


def labels_in(dataset):
    return [label for element in dataset for label in np.ravel(element["label"]).tolist()]


@pytest.mark.parametrize(("num_shards", "batch_size"), [(1, None), (1, 4), (2, 4)])
def test_open_reader_refuses_a_build_with_another_class(
    weather, any_manifest, num_shards, batch_size
):
    builder = weather("rain", "sun", "sun", num_shards=num_shards)
    dataset = shardsmith.load(builder, batch_size=batch_size)
    assert labels_in(dataset) == [0, 1, 1]
    weather("rain", "sun", "fog", num_shards=num_shards)
    with pytest.raises(tf.errors.InvalidArgumentError, match="built again while it was being read"):
        next(iter(dataset))


def test_open_reader_refuses_other_examples_of_the_same_classes(weather):
    dataset = shardsmith.load(weather("fog", "sun"), batch_size=2)
    weather("sun", "fog")
    with pytest.raises(tf.errors.InvalidArgumentError, match="built again while it was being read"):
        list(dataset)


def test_open_reader_outlasts_a_build_that_gives_the_same_shards(weather, any_manifest):
    dataset = shardsmith.load(weather("rain", "sun"), batch_size=2)
    weather("rain", "sun", "")  # The source gains a last line break.
    assert labels_in(dataset) == [0, 1]


@pytest.mark.parametrize("later_labels", [("fog", "sun"), ("rain", "sun", "sun")])
def test_builder_of_an_earlier_build_is_refused(weather, later_labels):
    earlier = weather("rain", "sun")
    weather(*later_labels)
    with pytest.raises(DataError, match="built again after this builder was made"):
        shardsmith.load(earlier)


def test_checkpoint_resumes_an_epoch(folder, data_dir, tmp_path):
    iterator = iter(shardsmith.load("thousand", batch_size=300, columns=["t"], data_dir=data_dir))
    next(iterator)
    checkpoint = tf.train.Checkpoint(iterator=iterator)
    saved_path = checkpoint.save(tmp_path / "checkpoint")
    rest = plain(list(iterator))
    checkpoint.restore(saved_path)
    assert plain(list(iterator)) == rest
