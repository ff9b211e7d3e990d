"""`shardsmith.check` and `shardsmith.verify` do from Python what the commands do."""

import json

import pandas as pd
import pytest

import shardsmith


def test_check_passes_a_clean_source(write):
    result = shardsmith.check(write("a.csv", "x\n1\n2\n"))
    assert result.ok
    assert result.splits == {"train": 2}
    assert result.features == {"x": "int64"}


def test_check_lists_problems_without_raising(write):
    result = shardsmith.check(write("a.csv", "x,y\n1,2\n3\n"))
    assert not result.ok
    assert [problem.line for problem in result.problems] == [3]


def test_a_failed_check_is_false(write):
    assert not shardsmith.check(write("a.csv", "x,y\n1,2\n3\n"))


def test_check_takes_options(write):
    assert shardsmith.check(write("a.csv", "x,y\n1,2\n3\n"), bad_rows="skip").ok


def test_check_takes_a_recipe(write):
    write("a.csv", "x,y\n1,2\n")
    recipe = write("r.toml", 'source = "a.csv"\ncolumns = ["y"]\n')
    assert list(shardsmith.check(recipe).features) == ["y"]


def test_check_takes_frames_and_warns_of_leaks():
    frame = pd.DataFrame({"x": [1.5]})
    (warning,) = shardsmith.check({"train": frame, "test": frame}).warnings
    assert warning.startswith("test has 1 row identical to one in train")


def test_check_agrees_with_the_command(write, command):
    table = write("a.csv", "x,y\n1,2\n3\n")
    printed = json.loads(command("check", table, "--json")[1])
    result = shardsmith.check(table)
    assert printed["problems"] == [vars(problem) for problem in result.problems]
    assert printed["features"] == result.features


def test_check_refuses_an_unknown_option(write):
    with pytest.raises(shardsmith.DataError, match="bad_rows"):
        shardsmith.check(write("a.csv", "x\n1\n"), bad_row="skip")


@pytest.fixture
def built(write, build):
    return build(write("a.csv", "x\n1\n2\n"), name="a")


def test_verify_names_a_damaged_shard(built, data_dir):
    shardsmith.verify("a", data_dir=data_dir)
    (shard,) = built.data_path.glob("*-of-*")
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.raises(shardsmith.DataError, match=f"{shard.name} is damaged"):
        shardsmith.verify("a", data_dir=data_dir)


def test_verify_takes_a_builder(built):
    shardsmith.verify(built)
    (built.data_path / "features.json").unlink()
    with pytest.raises(shardsmith.DataError, match=r"features\.json is missing"):
        shardsmith.verify(built)
