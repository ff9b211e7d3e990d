"""Tests the index that a build writes beside each shard."""

import json
import shutil
import struct
from pathlib import Path

import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
import xxhash
from tensorflow_datasets.core.folder_dataset import compute_split_utils

import shardsmith
from shardsmith import DataError

TABLE = pa.table({"text": ["word " * (number % 7) + "." for number in range(50)]})
SHARD = "words-train.tfrecord-00001-of-00002"
INDEX = "train-00001.index"


def build_words(data_dir, **options):
    options = {"num_shards": 2} | options
    return Path(shardsmith.build(TABLE, name="words", data_dir=data_dir, **options).data_dir)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return build_words(tmp_path_factory.mktemp("data"))


@pytest.fixture
def folder(original, data_dir):
    return Path(shutil.copytree(original, data_dir / "words" / "1.0.0"))


def index_names(folder):
    return sorted(path.name for path in folder.glob("*.index"))


def test_an_index_has_the_documented_bytes(original):
    offsets = [0]
    for record in tf.data.TFRecordDataset(str(original / SHARD)):
        offsets.append(offsets[-1] + len(record.numpy()) + 16)
    content = b"SHARDIDX" + struct.pack("<QQ", 1, 25)
    content += b"".join(offset.to_bytes(5, "little") for offset in offsets)
    content += xxhash.xxh3_128_digest((original / SHARD).read_bytes())
    content += struct.pack("<Q", xxhash.xxh3_64_intdigest(content))
    assert (original / INDEX).read_bytes() == content


def test_no_pattern_for_shards_matches_an_index(original):
    template = tfds.builder_from_directory(original).info.splits["train"].filename_template
    patterns = [Path(template.glob_pattern()).name, "*.tfrecord*", "*-of-*", "words-*"]
    assert [pattern for pattern in patterns if (original / INDEX) in original.glob(pattern)] == []


def test_tfds_counts_only_the_shards_in_a_folder(original):
    template = tfds.core.ShardedFileTemplate(data_dir=original)
    files = compute_split_utils._extract_split_files(template)
    assert [file.shard_index for file in files["train"]] == [0, 1]


def test_other_formats_have_no_index(data_dir):
    assert index_names(build_words(data_dir, file_format="parquet")) == []


def test_verify_names_a_damaged_index(folder, data_dir):
    (folder / INDEX).write_bytes(b"\0" * (folder / INDEX).stat().st_size)
    with pytest.raises(DataError, match=f"{INDEX} is damaged"):
        shardsmith.verify("words", data_dir=data_dir)


def test_a_build_restores_a_lost_index(original, folder, data_dir):
    (folder / INDEX).unlink()
    build_words(data_dir)
    assert (folder / INDEX).read_bytes() == (original / INDEX).read_bytes()


def test_a_dataset_from_before_indexes_is_up_to_date(folder, data_dir):
    manifest = json.loads((folder / "manifest.json").read_text()) | {"format_version": 2}
    for shard in manifest["splits"]["train"]:
        (folder / shard.pop("index")["name"]).unlink()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert index_names(build_words(data_dir)) == []


@pytest.mark.parametrize("has_manifest", [True, False])
def test_a_rebuild_removes_its_own_indexes_and_no_others(folder, data_dir, has_manifest):
    (folder / "faiss-00007.index").write_bytes(b"the user's")
    if not has_manifest:
        (folder / "manifest.json").unlink()
    build_words(data_dir, num_shards=1)
    assert index_names(folder) == ["faiss-00007.index", "train-00000.index"]


def test_the_indexes_come_back_with_the_full_dataset_after_a_trial(original, folder, data_dir):
    build_words(data_dir, max_examples_per_split=4)
    build_words(data_dir)
    assert (folder / INDEX).read_bytes() == (original / INDEX).read_bytes()
