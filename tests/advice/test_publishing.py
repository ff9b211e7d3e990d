"""The advice of errors and warnings about a dataset's name and folder works when it is followed."""

import errno
import os
import string
from hashlib import sha256
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds
from tensorflow_datasets.core.download import checksums, downloader

import shardsmith
from tests.helpers import column


def store_with_tfds(data_dir, version="1.0.0", **settings):
    features = tfds.features.FeaturesDict({"x": np.int64})
    splits = {"train": [(0, {"x": 7})]}
    tfds.dataset_builders.store_as_tfds_dataset(
        "a", version, features, splits, data_dir=data_dir, **settings
    )


def put(path, text="x\n1\n"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


# What is in the way of the dataset "a". One that returns a path gives the source too.
OBSTACLES = {
    "another program's dataset": store_with_tfds,
    "a later version": lambda data_dir: store_with_tfds(data_dir, "2.0.0"),
    "a config": lambda data_dir: store_with_tfds(data_dir, config="small"),
    "the source": lambda data_dir: put(data_dir / "a/1.0.0/a.csv"),
    "a file of the same name": lambda data_dir: put(data_dir / "a/1.0.0/features.json") and None,
    "a file for a folder": lambda data_dir: put(data_dir / "a/1.0.0") and None,
}


@pytest.mark.parametrize("obstacle", OBSTACLES.values(), ids=OBSTACLES)
def test_another_name_gets_past(obstacle, write, build, refusal, data_dir):
    table = obstacle(data_dir) or write("a.csv", "x\n1\n")
    assert "another name" in refusal(table, name="a")
    assert column(build(table, name="b"), "x") == [1]


@pytest.mark.parametrize(
    ("bad_name", "advice", "name"),
    [
        (None, "Set name", "a"),
        ("mnist", "such as 'my_mnist'", "my_mnist"),
        ("My Data", "as in 'my_data'", "my_data"),
    ],
)
def test_the_advised_name_builds(build, refusal, bad_name, advice, name):
    frame = pd.DataFrame({"x": [1]})
    assert advice in refusal(frame, name=bad_name)
    assert column(build(frame, name=name), "x") == [1]


def test_another_data_dir_holds_another_copy_from_the_catalog(write, source, command, data_dir):
    write("data.csv", "x\n1\n")
    arguments = ["build", "text_table", "--manual-dir", source, "--data-dir", data_dir]
    assert "Set data_dir" in command(*arguments, "--name", "mine")[1]
    assert "Built text_table" in command(*arguments)[1]


def test_a_full_build_gives_a_trial_of_no_examples_some(write, build):
    table = write("a.csv", "x\n1\n")
    with pytest.raises(shardsmith.DataError, match="without max_examples_per_split"):
        shardsmith.load(build(table, name="a", max_examples_per_split=0), "train")
    assert column(build(table, name="a"), "x") == [1]


def test_a_name_keeps_both_datasets(write, build, warned):
    first, second = write("a/data.csv", "x\n1\n"), write("b/data.csv", "x\n2\n")
    build(first, name=None)
    build(second, name=None)
    assert "set name" in warned()
    kept = [build(first, name="first"), build(second, name="second")]
    assert [column(builder, "x") for builder in kept] == [[1], [2]]


def test_class_names_brings_back_the_earlier_ids(write, build, warned):
    build(write("a.csv", "label\nrain\nsun\n"), name="a")
    table = write("a.csv", "label\nrain\nsun\nfog\n")
    build(table, name="a")
    assert warned().endswith("the new ones: 'rain', 'sun', 'fog'.")
    built = build(table, name="a", class_names={"label": ["rain", "sun", "fog"]})
    assert column(built, "label") == [0, 1, 2]
    assert warned() == ""


def test_a_copied_file_brings_back_many_earlier_ids(write, build, warned):
    names = [f"kind {letter}" for letter in string.ascii_lowercase]
    build(write("a.csv", "\n".join(["label", *names[1:]])), name="a")
    table = write("a.csv", "\n".join(["label", *names]))
    build(table, name="a")
    advised = Path(warned().rpartition(" of ")[2].removesuffix("."))
    class_names = {"label": str(write("classes.txt", advised.read_bytes()))}
    assert column(build(table, name="a", class_names=class_names), "label") == [25, *range(25)]


def test_another_data_dir_gets_past_a_full_disk(write, build, refusal, tmp_path, monkeypatch):
    def fill_the_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    table = write("a.csv", "x\n1\n")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_the_disk)
        assert "set data_dir" in refusal(table)
    assert column(build(table, data_dir=tmp_path / "other"), "x") == [1]


def test_the_right_data_dir_finds_the_dataset(write, build, data_dir, tmp_path):
    build(write("a.csv", "x\n1\n"), name="a")
    with pytest.raises(shardsmith.DataError, match="set data_dir"):
        shardsmith.load("a", data_dir=tmp_path / "other")
    assert len(shardsmith.load("a", data_dir=data_dir)) == 1


def test_a_file_in_manual_dir_stands_in_for_a_download(write, source, data_dir, monkeypatch):
    content = b"x\n1\n"
    url = "http://127.0.0.1:1/a.csv"
    pinned = checksums.UrlInfo(len(content), sha256(content).hexdigest(), "a.csv")

    class Downloading(shardsmith.TableBuilder, skip_registration=True):
        URLS = {"a.csv": url}
        url_infos = {url: pinned}

    def fail(*_, **__):
        raise tfds.download.DownloadError("It is offline.")

    monkeypatch.setattr(downloader._Downloader, "download", fail)
    builder = Downloading(data_dir=data_dir)
    config = tfds.download.DownloadConfig(manual_dir=source)
    with pytest.raises(shardsmith.DataError, match="put the file in manual_dir"):
        builder.download_and_prepare(download_config=config)
    write("a.csv", content)
    builder.download_and_prepare(download_config=config)
    assert column(builder, "x") == [1]


def test_array_record_shards_honour_a_slice(write, build, warned):
    table = write("a.csv", "x\n" + "1\n" * 10)
    build(table, file_format="parquet")
    assert "Set file_format to array_record" in warned()
    built = build(table, file_format="array_record")
    assert len(built.as_data_source(split="train[90%:]")) == 1


def test_overwriting_brings_a_reused_dataset_up_to_date(write, data_dir, warned):
    shardsmith.TableBuilder(write("a.csv", "x\n1\n"), data_dir=data_dir).download_and_prepare()
    builder = shardsmith.TableBuilder(write("a.csv", "x\n2\n"), data_dir=data_dir)
    builder.download_and_prepare()
    assert "GenerateMode.REUSE_CACHE_IF_EXISTS" in warned()
    mode = tfds.download.GenerateMode.REUSE_CACHE_IF_EXISTS
    builder.download_and_prepare(download_config=tfds.download.DownloadConfig(download_mode=mode))
    assert column(builder, "x") == [2]


def test_a_link_to_the_folder_above_is_kept(write, build, warned, data_dir, tmp_path):
    (tmp_path / "disk").mkdir()
    data_dir.mkdir()
    (data_dir / "a").symlink_to(tmp_path / "disk")
    for value in (1, 2):
        build(write("a.csv", f"x\n{value}\n"), name="a")
    assert (tmp_path / "disk/1.0.0/manifest.json").exists()
    assert warned() == ""


def test_another_data_dir_gets_past_a_source_in_the_way(build, refusal, data_dir, tmp_path):
    table = put(data_dir / "a/1.0.0/a.csv")
    assert "another name or data_dir" in refusal(table, name="a")
    assert column(build(table, name="a", data_dir=tmp_path / "other"), "x") == [1]
