"""`shardsmith build` and `tfds build`, as people run them."""

import json

import tensorflow_datasets as tfds

from tests.helpers import plain, run


def test_summary_ends_with_a_line_that_loads_the_dataset(write, command, data_dir):
    path = write("My Reviews.csv", "text,stars\n" + "fine,4\n" * 10)
    flags = ["--splits", "train=0.8,test=0.2", "--features", "stars=label", "--no-shuffle"]
    code, output = command("build", path, "--data-dir", data_dir, *flags)
    assert code == 0
    assert "8 examples in 1 shard" in output
    assert "stars  label (1 class)" in output
    assert plain(next(iter(eval(output.splitlines()[-1])))) == {"text": "fine", "stars": 0}


def test_data_error_has_no_traceback(write, data_dir):
    done = run("shardsmith", "build", write("a.csv", "a,b\nx,1\n1\n"), "--data-dir", data_dir)
    assert done.returncode == 1
    assert "a.csv, line 3" in done.stderr
    assert "Traceback" not in done.stderr


def imported_by(*arguments):
    done = run("shardsmith", *arguments, PYTHONPROFILEIMPORTTIME="1")
    assert done.returncode == 0
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_help_imports_nothing_slow():
    assert not imported_by("build", "--help") & {"numpy", "tensorflow_datasets"}


def test_building_does_not_import_tensorflow(write, data_dir):
    modules = imported_by("build", write("a.csv", "x\n1\n"), "--data-dir", data_dir)
    assert "pyarrow" in modules
    assert "tensorflow" not in modules


def test_tfds_build_takes_the_fast_path(write, source, data_dir):
    write("data.csv", "text\na\n\nb\nc\n")
    config = json.dumps({"name": "ordered", "shuffle": False})
    done = run(
        *("tfds", "build", "text_table", "--imports", "shardsmith", "--config", config),
        *("--manual_dir", source, "--data_dir", data_dir),
        *("--max_examples_per_split", 3, "--num_shards", 2),
    )
    assert done.returncode == 0, done.stderr
    assert len(list(data_dir.glob("text_table/ordered/1.0.0/*-of-00002"))) == 2
    assert (data_dir / "text_table/ordered/1.0.0/manifest.json").exists()
    loaded = tfds.load("text_table/ordered", split="train", data_dir=data_dir)
    assert [plain(example["text"]) for example in loaded] == ["a", "", "b"]
