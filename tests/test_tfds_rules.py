"""TFDS's guards, hooks and switches work as they do for a builder of its own."""

import numpy as np
import pytest
import tensorflow_datasets as tfds

import shardsmith
from tests.helpers import column

Config = tfds.download.DownloadConfig
OVERWRITE = "reuse_cache_if_exists"


@pytest.fixture
def builder_with(write, data_dir):
    """Returns a builder of the dataset "a", whose class has these members."""
    table = write("a.csv", "x\n1\n2\n")

    def builder_with(version=None, **members):
        class Custom(shardsmith.TableBuilder, skip_registration=True):
            SOURCE = table
            OPTIONS = {"shuffle": False}

        for name, member in members.items():
            setattr(Custom, name, member)
        return Custom(name="a", data_dir=data_dir, version=version)

    return builder_with


@pytest.fixture
def verify(command, data_dir):
    return lambda: command("verify", "a", "--data-dir", data_dir)[1]


# Versions.

AT_VERSION_2 = {
    "VERSION": tfds.core.Version("2.0.0"),
    "SUPPORTED_VERSIONS": [tfds.core.Version("1.0.0")],
}


def test_an_old_version_is_not_built_with_new_code(builder_with):
    with pytest.raises(ValueError, match="too old"):
        builder_with("1.0.0", **AT_VERSION_2).download_and_prepare()


def test_an_old_version_is_not_overwritten(builder_with):
    builder_with().download_and_prepare()
    with pytest.raises(ValueError, match="too old"):
        old = builder_with("1.0.0", **AT_VERSION_2)
        old.download_and_prepare(download_config=Config(download_mode=OVERWRITE))


def test_an_old_version_is_reused_with_no_warning(builder_with, warned):
    builder_with().download_and_prepare()
    old = builder_with("1.0.0", **AT_VERSION_2, transform=lambda self, frame: frame.head(1))
    old.download_and_prepare()
    assert warned() == ""


def test_a_version_that_needs_earlier_code_is_not_built(builder_with):
    builder = builder_with(VERSION=tfds.core.Version("1.0.0", tfds_version_to_prepare="abc"))
    with pytest.raises(AssertionError, match="synced @ abc"):
        builder.download_and_prepare()


def test_a_blocked_version_is_not_reused(builder_with):
    builder_with().download_and_prepare()
    blocked = tfds.core.utils.BlockedVersions(versions={"1.0.0": "It is wrong."})
    with pytest.raises(tfds.core.utils.DatasetVariantBlockedError):
        builder_with(BLOCKED_VERSIONS=blocked).download_and_prepare()


# The hook after a build.


def test_the_post_hook_sees_each_new_dataset_once(builder_with):
    seen = []
    for _ in range(2):
        builder_with(
            _post_download_and_prepare_hook=lambda self: seen.append(column(self, "x"))
        ).download_and_prepare()
    assert seen == [[1, 2]]


def test_the_post_hook_may_rewrite_the_metadata(builder_with, verify):
    def describe(self):
        self.info.as_proto.description = "Two numbers."
        self.info.write_to_directory(self.data_dir)

    builder_with(_post_download_and_prepare_hook=describe).download_and_prepare()
    assert "is whole" in verify()


# Metadata alone.


def update_metadata(builder):
    builder.download_and_prepare(download_config=Config(download_mode="update_dataset_info"))


def test_updating_the_metadata_leaves_the_dataset_whole(builder_with, verify):
    builder_with().download_and_prepare()
    builder = builder_with(HOMEPAGE="https://example.org", LICENSE="CC0")
    update_metadata(builder)
    assert tfds.builder_from_directory(builder.data_dir).info.homepage == "https://example.org"
    assert "is whole" in verify()


def test_updating_the_metadata_hides_no_damage(builder_with, verify, data_dir):
    builder_with().download_and_prepare()
    info = data_dir / "a/1.0.0/dataset_info.json"
    info.write_text(info.read_text().replace('"2"', '"3"'))
    update_metadata(builder_with())
    assert "dataset_info.json is damaged" in verify()


def test_no_examples_gives_the_features_and_no_splits(builder_with, verify):
    builder = builder_with()
    builder.download_and_prepare(download_config=Config(max_examples_per_split=0))
    info = tfds.builder_from_directory(builder.data_dir).info
    assert list(info.features) == ["x"]
    assert list(info.splits) == []
    assert "is whole" in verify()


def test_a_full_build_follows_one_with_no_examples(builder_with):
    builder_with().download_and_prepare(download_config=Config(max_examples_per_split=0))
    builder = builder_with()
    builder.download_and_prepare()
    assert column(builder, "x") == [1, 2]


# What a build cannot heed.


def info_with(**settings):
    return lambda self: tfds.core.DatasetInfo(builder=self, **settings)


FEATURES = tfds.features.FeaturesDict({"x": np.int32})


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"_generate_examples": lambda self: None}, "overrides _generate_examples"),
        ({"_split_generators": lambda self: None}, "overrides _split_generators"),
        ({"_info": info_with(features=FEATURES)}, "Set features in OPTIONS"),
        ({"_info": info_with(disable_shuffling=True), "OPTIONS": {}}, "Set shuffle to False"),
    ],
)
def test_what_a_build_does_not_heed_is_warned_of(builder_with, warned, members, words):
    builder_with(**members).download_and_prepare()
    assert words in warned()


def test_a_least_shard_size_is_warned_of(builder_with, warned):
    builder_with().download_and_prepare(download_config=Config(min_shard_size=1))
    assert "min_shard_size is not used" in warned()


def test_a_description_of_ones_own_draws_no_warning(builder_with, warned):
    builder_with(_info=info_with(description="Numbers.")).download_and_prepare()
    assert warned() == ""


def test_parquet_shards_warn_of_slices(write, build, warned):
    build(write("a.csv", "x\n1\n"), file_format="parquet")
    assert "train[90%:]" in warned()


def test_tfds_does_ignore_a_slice_of_parquet_shards(write, build):
    built = build(write("a.csv", "x\n" + "1\n" * 10), file_format="parquet")
    assert len(list(built.as_data_source(split="train[90%:]"))) == 10
