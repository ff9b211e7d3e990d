"""The advice about `scratch_dir` works when it is followed."""

import errno

import pytest

from tests.helpers import column
from tests.sabotage import before_each_task


@pytest.fixture
def table(write):
    return write("a.csv", "x\n1\n2\n")


def fill_the_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def interrupt():
    raise KeyboardInterrupt


def test_another_scratch_dir_gets_past_one_that_is_a_file(table, build, refusal, tmp_path):
    assert "Set scratch_dir" in refusal(table, scratch_dir=table)
    assert column(build(table, scratch_dir=tmp_path / "scratch"), "x") == [1, 2]


def test_a_full_disk_names_the_scratch_dir(table, refusal, tmp_path, monkeypatch):
    before_each_task(monkeypatch, "Encoding", fill_the_disk)
    assert "set scratch_dir to a larger disk" in refusal(table, scratch_dir=tmp_path / "scratch")


@pytest.fixture
def scratch_dir(table, build, tmp_path, monkeypatch):
    """The scratch dir of a build that was stopped before its shards."""
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_each_task(patch, "Writing", interrupt)
        build(table, name="a", scratch_dir=tmp_path / "scratch")
    return tmp_path / "scratch"


def test_scratch_dir_keeps_scratch_out_of_the_data_dir(scratch_dir, data_dir):
    assert [path for path in data_dir.rglob("*") if path.is_file()] == []


def test_a_build_resumes_from_its_scratch_dir(scratch_dir, table, build, caplog):
    with caplog.at_level("INFO", "shardsmith"):
        build(table, name="a", scratch_dir=scratch_dir)
    assert "Resuming" in caplog.text


def test_a_build_leaves_only_the_users_files_in_its_scratch_dir(scratch_dir, table, build):
    (scratch_dir / "mine").touch()
    build(table, name="a", scratch_dir=scratch_dir)
    assert [path.name for path in scratch_dir.iterdir()] == ["mine"]
