"""Versions lie side by side, and every way of opening a dataset finds the one that is named."""

import pickle
import shutil

import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith.builders.config import Config
from shardsmith.cli.main import main
from tests.helpers import column, shard_bytes

OLD, NEW = "x,label\n1,sun\n", "x,label\n2,fog\n3,sun\n"
ROWS_BY_NAME = {"a:1.9.0": [1], "a:1.10.0": [2, 3], "a:1.9.*": [1], "a": [2, 3]}


@pytest.fixture(scope="module")
def two_versions(tmp_path_factory):
    """A data dir with versions of "a" that would sort the other way as text."""
    folder = tmp_path_factory.mktemp("versions")
    table, root = folder / "a.csv", folder / "data"
    table.write_text(OLD)
    shardsmith.build(table, data_dir=root, version="1.9.0", shuffle=False)
    table.write_text(NEW)
    main(["build", str(table), "--data-dir", str(root), "--version", "1.10.0", "--no-shuffle"])
    return root


@pytest.fixture
def build_a(write, build):
    return lambda text, **options: build(write("a.csv", text), name="a", **options)


def by_tfds(name, data_dir):
    rows = tfds.load(name, split="train", data_dir=data_dir, download=False)
    return [row["x"] for row in rows.as_numpy_iterator()]


def by_load(name, data_dir):
    return [int(row["x"]) for row in shardsmith.load(name, "train", data_dir=data_dir)]


def by_batches(name, data_dir):
    batches = shardsmith.batches(name, split="train", batch_size=9, data_dir=data_dir)
    return sorted(x for batch in batches for x in batch["x"])


def by_data_source(name, data_dir):
    return [row["x"] for row in shardsmith.data_source(name, split="train", data_dir=data_dir)]


# Opening.


@pytest.mark.parametrize("read", [by_tfds, by_load, by_batches, by_data_source])
@pytest.mark.parametrize("name", ["a:1.9.0", "a"])
def test_a_loader_opens_the_named_version_or_else_the_newest(two_versions, read, name):
    assert read(name, two_versions) == ROWS_BY_NAME[name]


@pytest.mark.parametrize(("name", "count"), [("a:1.9.0", "1 example "), ("a", "2 examples")])
def test_show_opens_the_named_version(two_versions, command, name, count):
    assert count in command("show", name, "--data-dir", two_versions)[1]


@pytest.mark.parametrize("name", ROWS_BY_NAME)
def test_verify_checks_the_named_version(two_versions, command, data_dir, name):
    shutil.copytree(two_versions, data_dir)
    next(data_dir.glob("a/1.9.0/*-of-00001")).write_bytes(b"")
    is_whole = command("verify", name, "--data-dir", data_dir)[0] == 0
    assert is_whole == (ROWS_BY_NAME[name] == [2, 3])


@pytest.mark.parametrize("open_dataset", [shardsmith.verify, shardsmith.statistics])
def test_a_version_that_is_not_built_is_told_of_those_that_are(two_versions, open_dataset):
    with pytest.raises(shardsmith.DataError, match=r"a:1\.9\.0, a:1\.10\.0"):
        open_dataset("a:3.0.0", data_dir=two_versions)


def test_list_shows_every_version(two_versions, command):
    lines = command("list", "--data-dir", two_versions)[1].splitlines()
    assert [line.split() for line in lines[-2:]] == [
        ["a:1.9.0", "train", "1"],
        ["a:1.10.0", "train", "2"],
    ]


def test_versions_lie_side_by_side_on_s3(build_a, bucket):
    build_a(OLD, data_dir=bucket)
    new = build_a(NEW, data_dir=bucket, version="2.0.0")
    assert new.info.features["label"].names == ["sun", "fog"]
    assert by_data_source("a:1.0.0", bucket) == [1]
    assert by_data_source("a", bucket) == [2, 3]
    assert build_a(NEW, data_dir=bucket).version == "2.0.0"


# Choosing the version to build.


def test_a_new_version_leaves_the_old_one_as_it_was(build_a):
    old = build_a(OLD)
    before = shard_bytes(old)
    build_a(NEW, version="2.0.0")
    assert shard_bytes(old) == before


def test_a_recipe_keeps_the_version(write, command, tmp_path, data_dir):
    command("init", write("a.csv", OLD), "--version", "0.1.0", "-o", tmp_path / "a.toml")
    assert shardsmith.build(tmp_path / "a.toml", data_dir=data_dir).version == "0.1.0"


@pytest.mark.parametrize("version", [2, 2.0, "2", "v2.0.0", "2024.01.31", "", "1.*.*"])
def test_a_version_must_be_three_numbers(write, refusal, version):
    assert 'as in "2.0.0"' in refusal(write("a.csv", OLD), version=version)


def test_a_version_within_the_name_is_told_where_it_goes(write, refusal):
    assert "name to a and version to 2.0.0" in refusal(write("a.csv", OLD), name="a:2.0.0")


def test_no_version_means_the_newest_with_a_warning(build_a, data_dir, warned):
    build_a(OLD)
    build_a(OLD, version="2.0.0")
    build_a(NEW)
    assert by_data_source("a:2.0.0", data_dir) == [2, 3]
    assert "replaced 2.0.0, the newest" in warned()


def test_naming_the_version_outdates_nothing(build_a, source, command, data_dir):
    build_a(OLD, version="2.0.0", shuffle=True)
    assert "is up to date" in command("build", source / "a.csv", "--data-dir", data_dir)[1]


def test_a_build_below_the_newest_says_how_to_load_it(build_a, warned):
    build_a(NEW, version="2.0.0")
    build_a(OLD, version="1.0.0")
    assert "write 'a:1.0.0'" in warned()


def test_the_summary_loads_the_version_that_was_built(build_a, source, command, data_dir):
    build_a(OLD)
    output = command("build", source / "a.csv", "--data-dir", data_dir, "--version", "2.0.0")[1]
    assert 'tfds.load("a:2.0.0"' in output


# Builder classes.


class Plain(shardsmith.TableBuilder, skip_registration=True):
    pass


class AtTwo(shardsmith.TableBuilder, skip_registration=True):
    VERSION = tfds.core.Version("2.0.0")


class WithOption(shardsmith.TableBuilder, skip_registration=True):
    OPTIONS = {"version": "4.0.0"}


@pytest.mark.parametrize(
    ("builder_class", "requested", "expected"),
    [
        (Plain, None, "1.10.0"),
        (Plain, "0.1.0", "0.1.0"),
        (AtTwo, None, "2.0.0"),
        (AtTwo, "2.*.*", "2.0.0"),
        (AtTwo, tfds.core.Version("3.0.0"), "3.0.0"),
        (WithOption, None, "4.0.0"),
        (WithOption, "5.0.0", "5.0.0"),
    ],
)
def test_the_version_of_a_builder(two_versions, builder_class, requested, expected):
    builder = builder_class(name="a", data_dir=two_versions, version=requested)
    assert pickle.loads(pickle.dumps(builder)).version == expected


def test_a_class_makes_no_version_below_its_own(data_dir):
    with pytest.raises(shardsmith.DataError, match=r"Set version to 2\.0\.0 or a higher"):
        AtTwo(name="a", data_dir=data_dir, version="1.0.0")


def test_a_config_takes_a_version_as_those_of_tfds_do(write, data_dir):
    builder = Plain(write("a.csv", OLD), name="a", data_dir=data_dir, config=Config("c", "3.0.0"))
    builder.download_and_prepare()
    assert column(builder, "x") == [1]
    assert builder.data_dir == str(data_dir / "a/c/3.0.0")
