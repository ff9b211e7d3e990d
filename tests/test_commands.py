"""Tests `shardsmith build` and `tfds build` as people run them, and the command's help."""

import json
import re

import pytest
import tensorflow_datasets as tfds

from shardsmith.cli.main import main
from shardsmith.options import FIELDS
from tests.helpers import plain, run

COMMANDS = ["build", "check", "init", "list", "show", "verify"]
ONE_OR_TWO_SENTENCES = re.compile(r"[A-Z]((?!\. ).)+\.( [A-Z`]((?!\. ).)+\.)?")


@pytest.fixture
def summary(write, command, data_dir):
    """Returns what `shardsmith build` prints for ten reviews."""
    path = write("My Reviews.csv", "text,stars\n" + "fine,4\n" * 10)
    flags = ["--splits", "train=0.8,test=0.2", "--features", "stars=label", "--no-shuffle"]
    code, output = command("build", path, "--data-dir", data_dir, *flags)
    assert code == 0, output
    return output


def test_summary_gives_the_size_of_a_split(summary):
    assert "8 examples in 1 shard" in summary


def test_summary_gives_the_type_of_a_feature(summary):
    assert "stars  label (1 class)" in summary


def test_summary_ends_with_a_line_that_loads_the_dataset(summary):
    dataset = eval(summary.splitlines()[-1], {"tfds": tfds})
    assert plain(next(iter(dataset))) == {"text": "fine", "stars": 0}


def test_data_error_has_no_traceback(write, data_dir):
    process = run("shardsmith", "build", write("a.csv", "a,b\nx,1\n1\n"), "--data-dir", data_dir)
    assert process.returncode == 1
    assert "a.csv, line 3" in process.stderr
    assert "Traceback" not in process.stderr


@pytest.mark.parametrize("name", FIELDS)
def test_option_is_described_in_one_or_two_sentences(name):
    assert ONE_OR_TWO_SENTENCES.fullmatch(FIELDS[name].metadata["help"])


@pytest.mark.parametrize("name", COMMANDS)
def test_help_describes_every_argument_in_one_or_two_sentences(name, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")  # So that no description is wrapped.
    with pytest.raises(SystemExit):
        main([name, "--help"])
    # The description of a long flag is on the next line.
    text = re.sub(r"\n {3,}", "  ", capsys.readouterr().out)
    entries = [line.strip() for line in text.splitlines() if line.startswith("  ")]
    assert entries
    for entry in entries:
        description = entry.partition("  ")[2].strip()
        assert ONE_OR_TWO_SENTENCES.fullmatch(description), entry


def modules_imported_by(*arguments):
    process = run("shardsmith", *arguments, PYTHONPROFILEIMPORTTIME="1")
    assert process.returncode == 0, process.stderr
    return {line.split("|")[-1].strip() for line in process.stderr.splitlines()}


@pytest.mark.parametrize("arguments", [["--help"], ["build", "--help"]], ids=" ".join)
def test_help_imports_neither_numpy_nor_tfds(arguments):
    modules = modules_imported_by(*arguments)
    assert "argparse" in modules
    assert "numpy" not in modules
    assert "tensorflow_datasets" not in modules


def test_building_does_not_import_tensorflow(write, data_dir):
    modules = modules_imported_by("build", write("a.csv", "x\n1\n"), "--data-dir", data_dir)
    assert "pyarrow" in modules
    assert "tensorflow" not in modules


def test_tfds_build_takes_the_fast_path(write, source, data_dir):
    write("data.csv", "text\na\n\nb\nc\n")
    config = json.dumps({"name": "ordered", "shuffle": False})
    process = run(
        *("tfds", "build", "text_table", "--imports", "shardsmith", "--config", config),
        *("--manual_dir", source, "--data_dir", data_dir),
        *("--max_examples_per_split", 3, "--num_shards", 2),
    )
    assert process.returncode == 0, process.stderr
    folder = data_dir / "text_table/ordered/1.0.0"
    assert len(list(folder.glob("*-of-00002"))) == 2
    assert (folder / "manifest.json").exists()
    loaded = tfds.load("text_table/ordered", split="train", data_dir=data_dir)
    assert [plain(example["text"]) for example in loaded] == ["a", "", "b"]
