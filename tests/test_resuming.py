"""A build resumes only from files that are as it wrote them."""

import gzip
import itertools
import threading

import pytest

from shardsmith.shards import formats
from shardsmith.storage import paths
from tests.helpers import column

TEXTS = [f"row {n} " + "é" * 500 for n in range(40)]
OPTIONS = {"name": "a", "num_shards": 2, "workers": 1, "shuffle": False}


def zero_a_stretch(path):
    """As a power cut does to a page that had not reached the disk."""
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 16] = bytes(16)
    path.write_bytes(content)


def empty(path):
    path.write_bytes(b"")


@pytest.fixture
def table(write):
    return write("a.csv.gz", gzip.compress("\n".join(["text", *TEXTS]).encode(), mtime=0))


@pytest.fixture
def left(table, build, data_dir, monkeypatch):
    """Stops a build between its two shards, and finds the files that it left."""
    write_shard, calls = formats.WRITERS["tfrecord"], itertools.count()

    def stop_at_the_second(*arguments):
        if next(calls):
            raise KeyboardInterrupt
        return write_shard(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(formats.WRITERS, "tfrecord", stop_at_the_second)
        build(table, **OPTIONS)
    return lambda pattern: min(data_dir.rglob(pattern))


@pytest.mark.parametrize("damage", [zero_a_stretch, empty])
@pytest.mark.parametrize("pattern", ["source-*", "run-*", "result-*", "*.tfrecord-*"])
def test_damage_makes_it_start_over(table, left, build, caplog, pattern, damage):
    damage(left(pattern))
    with caplog.at_level("INFO", "shardsmith"):
        assert column(build(table, **OPTIONS), "text") == TEXTS
    assert "Starting over" in caplog.text


def test_a_lost_shard_is_written_again(table, left, build):
    left("*.tfrecord-*").unlink()
    assert column(build(table, **OPTIONS), "text") == TEXTS


def test_a_lost_run_is_named(table, left, build, refusal):
    (run := left("run-*")).unlink()
    assert f"{run} is gone. Build again" in refusal(table, **OPTIONS)
    assert column(build(table, **OPTIONS), "text") == TEXTS


def test_ctrl_c_while_deleting_scratch_waits_for_no_task(table, build, data_dir, monkeypatch):
    write_shard, calls = formats.WRITERS["tfrecord"], itertools.count()
    started, released, ended = (threading.Event() for _ in range(3))

    def hold_the_second(*arguments):
        if not next(calls):
            return write_shard(*arguments)
        started.set()
        released.wait(20)
        ended.set()
        raise KeyboardInterrupt

    def interrupt(_):
        if any(data_dir.rglob("*.tfrecord-*")) and started.wait(20):
            raise KeyboardInterrupt

    monkeypatch.setitem(formats.WRITERS, "tfrecord", hold_the_second)
    monkeypatch.setattr(paths, "remove_files", interrupt)
    with pytest.raises(KeyboardInterrupt):
        build(table, **OPTIONS)
    assert not ended.is_set()
    released.set()
