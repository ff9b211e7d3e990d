"""`build` and `check` take a builder's file as their source, and a hook as a keyword."""

import sys

import pytest
import tensorflow_datasets as tfds

import shardsmith
from tests.helpers import column

GENERATOR = """
import numpy as np
import tensorflow_datasets as tfds

class Squares(tfds.core.GeneratorBasedBuilder):
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = [tfds.core.BuilderConfig(name=name) for name in ("few", "several")]

    def _info(self):
        return self.dataset_info_from_configs(features=tfds.features.FeaturesDict({"n": np.int64}))

    def _split_generators(self, dl_manager):
        return {"train": self._generate_examples()}

    def _generate_examples(self):
        for n in range(len(self.builder_config.name)):
            yield n, {"n": n * n}
"""

TABLE = """
import pathlib
import shardsmith

class Doubles(shardsmith.TableBuilder):
    SOURCE = pathlib.Path(__file__).with_name("rows.csv")

    def transform(self, frame):
        return frame.assign(double=frame.n * 2)
"""


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def table(write):
    return write("rows.csv", "n\n1\n2\n")


@pytest.mark.parametrize("file", ["builder.py", "csv.py", "squares_dataset_builder.py"])
def test_a_stock_builder_is_built_from_its_file(file, write, command, data_dir):
    command("build", write(file, GENERATOR), "--data-dir", data_dir)
    loaded = tfds.builder_from_directory(data_dir / "squares/few/1.0.0").as_dataset(split="train")
    assert sorted(int(example["n"]) for example in loaded) == [0, 1, 4]


def test_the_name_chooses_a_config_and_options_apply(write, data_dir):
    file = write("builder.py", GENERATOR)
    builder = shardsmith.build(file, name="squares/several", data_dir=data_dir, num_shards=2)
    assert builder.info.splits["train"].shard_lengths == [4, 3]


def test_the_summary_loads_the_config_that_was_built(write, command, data_dir):
    flags = ["--name", "squares/several", "--data-dir", data_dir]
    assert 'load("squares/several"' in command("build", write("b.py", GENERATOR), *flags)[1]


def test_a_missing_manual_dir_is_explained(write, command, data_dir):
    code = GENERATOR.replace("self._generate_examples()", "dl_manager.manual_dir")
    file = write("b.py", f"{code}    MANUAL_DOWNLOAD_INSTRUCTIONS = 'Fetch them.'")
    assert "set manual_dir" in command("build", file, "--data-dir", data_dir)[1]


def test_a_table_builder_is_built_from_its_file(write, table, data_dir):
    builder = shardsmith.build(write("builder.py", TABLE), data_dir=data_dir, shuffle=False)
    assert column(builder, "double") == [2, 4]


@pytest.mark.parametrize(("code", "line"), [(GENERATOR, "3 examples"), (TABLE, "double")])
def test_a_builder_is_checked(code, line, write, table, command):
    assert line in command("check", write("builder.py", code))[1]


@pytest.mark.parametrize(
    ("code", "flags", "message"),
    [
        ("", [], "defines no builder"),
        (GENERATOR + TABLE, [], "defines 'squares', 'doubles'. Set name"),
        (GENERATOR, ["--name", "squares/all"], "Choose one of 'few', 'several'"),
        (GENERATOR, ["--columns", "n"], "'columns' would have no effect"),
    ],
    ids=["none", "two", "config", "option"],
)
def test_a_doubt_is_refused(code, flags, message, write, command, data_dir):
    assert message in command("build", write("b.py", code), "--data-dir", data_dir, *flags)[1]


def test_a_generator_shows_its_own_traceback(write, command, data_dir):
    file = write("builder.py", GENERATOR.replace("n * n", "open('absent.txt')"))
    with pytest.raises(FileNotFoundError):
        command("build", file, "--data-dir", data_dir)


def test_a_changed_transform_builds_again(build, table):
    build(table, name="hooked", transform=lambda frame: frame + 1)
    assert column(build(table, name="hooked", transform=lambda frame: frame + 2), "n") == [3, 4]


def test_a_dropped_transform_builds_again(build, table):
    build(table, name="hooked", transform=lambda frame: frame + 1)
    assert column(build(table, name="hooked"), "n") == [1, 2]


def test_check_runs_the_transform(table):
    assert shardsmith.check(table, transform=lambda frame: frame[:1]).splits == {"train": 1}


def test_a_transform_must_be_a_function(refusal, table):
    assert "must be a function" in refusal(table, transform="lower")
