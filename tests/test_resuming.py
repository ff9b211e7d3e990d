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
PATIENCE_SECONDS = 20

# The names of the files that an interrupted build leaves.
UNPACKED_SOURCE = "source-*"
RUN = "run-*"
JOURNAL_ENTRY = "result-*"
SHARD = "*.tfrecord-*"


def zero_a_stretch(path):
    """Does what a power cut does to a page that had not reached the disk."""
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 16] = bytes(16)
    path.write_bytes(content)


def make_empty(path):
    path.write_bytes(b"")


@pytest.fixture
def table(write):
    """A compressed table, of which a build keeps an unpacked copy."""
    return write("a.csv.gz", gzip.compress("\n".join(["text", *TEXTS]).encode(), mtime=0))


@pytest.fixture
def leftover(table, build, data_dir, monkeypatch):
    """Stops a build between its two shards. The function returned finds a file that it left."""
    write_shard = formats.WRITERS["tfrecord"]
    shard_numbers = itertools.count(1)

    def stop_at_the_second(*arguments):
        if next(shard_numbers) > 1:
            raise KeyboardInterrupt
        return write_shard(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(formats.WRITERS, "tfrecord", stop_at_the_second)
        build(table, **OPTIONS)
    return lambda pattern: min(data_dir.rglob(pattern))


def test_sound_files_are_resumed_from(table, leftover, build, caplog):
    with caplog.at_level("INFO", "shardsmith"):
        builder = build(table, **OPTIONS)
    assert "Resuming" in caplog.text
    assert column(builder, "text") == TEXTS


@pytest.mark.parametrize("damage", [zero_a_stretch, make_empty])
@pytest.mark.parametrize("pattern", [UNPACKED_SOURCE, RUN, JOURNAL_ENTRY, SHARD])
def test_damage_makes_a_build_start_over(table, leftover, build, caplog, pattern, damage):
    damage(leftover(pattern))
    with caplog.at_level("INFO", "shardsmith"):
        builder = build(table, **OPTIONS)
    assert "Starting over" in caplog.text
    assert column(builder, "text") == TEXTS


def test_a_lost_shard_is_written_again(table, leftover, build):
    leftover(SHARD).unlink()
    assert column(build(table, **OPTIONS), "text") == TEXTS


def test_a_lost_run_is_named(table, leftover, refusal):
    run = leftover(RUN)
    run.unlink()
    assert f"{run} is gone. Build again" in refusal(table, **OPTIONS)


def test_building_again_after_a_lost_run_works(table, leftover, build, refusal):
    leftover(RUN).unlink()
    refusal(table, **OPTIONS)
    assert column(build(table, **OPTIONS), "text") == TEXTS


def test_ctrl_c_while_deleting_scratch_waits_for_no_task(table, build, data_dir, monkeypatch):
    write_shard = formats.WRITERS["tfrecord"]
    shard_numbers = itertools.count(1)
    task_started = threading.Event()
    task_released = threading.Event()
    task_ended = threading.Event()

    def hold_the_second(*arguments):
        if next(shard_numbers) == 1:
            return write_shard(*arguments)
        task_started.set()
        task_released.wait(PATIENCE_SECONDS)
        task_ended.set()
        raise KeyboardInterrupt

    def interrupt_after_the_first_shard(_):
        if any(data_dir.rglob(SHARD)) and task_started.wait(PATIENCE_SECONDS):
            raise KeyboardInterrupt

    monkeypatch.setitem(formats.WRITERS, "tfrecord", hold_the_second)
    monkeypatch.setattr(paths, "remove_files", interrupt_after_the_first_shard)
    with pytest.raises(KeyboardInterrupt):
        build(table, **OPTIONS)
    assert not task_ended.is_set()
    task_released.set()
