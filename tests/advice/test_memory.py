"""A build that is refused memory says so, and its advice works when it is followed."""

import errno
import os
import threading

import numpy as np
import pyarrow as pa
import pytest

import shardsmith
from tests.helpers import column
from tests.sabotage import before_each_task

PETABYTE = 1 << 50


def refuse_a_mapping():
    raise OSError(errno.ENOMEM, os.strerror(errno.ENOMEM))


FAULTS = {
    "NumPy": lambda: np.empty(PETABYTE, np.uint8),
    "Arrow": lambda: pa.allocate_buffer(PETABYTE),
    "system": refuse_a_mapping,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_build_explains_refused_memory(write, refusal, monkeypatch, fault):
    before_each_task(monkeypatch, "Encoding", FAULTS[fault])
    assert "more memory" in refusal(write("a.csv", "x\n1\n"))


def test_a_check_explains_refused_memory(write, monkeypatch):
    before_each_task(monkeypatch, "Checking", FAULTS["Arrow"])
    with pytest.raises(shardsmith.DataError, match="more memory"):
        shardsmith.check(write("a.csv", "x\n1\n"))


def test_one_worker_gets_past_a_lack_of_threads(write, build, refusal, monkeypatch):
    start = threading.Thread.start

    def start_only_the_first_worker(thread):
        if thread.name == "shardsmith_1":
            raise RuntimeError("can't start new thread")
        start(thread)

    table = write("a.csv", "x\n" + "1\n" * 50)
    monkeypatch.setattr(threading.Thread, "start", start_only_the_first_worker)
    assert "set workers=1" in refusal(table, workers=2, num_shards=50)
    assert column(build(table, workers=1, num_shards=50), "x") == [1] * 50
