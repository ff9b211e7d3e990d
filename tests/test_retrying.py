"""A fault that passes is retried, and one that lasts leaves the build to be resumed."""

import errno
import itertools
import threading

import pytest
import tensorflow_datasets as tfds

from shardsmith.builders import draft, pipeline
from shardsmith.core.retrying import retry
from shardsmith.shards import formats
from tests.helpers import column

NUMBERS = list(range(100))
RUNNERS = {"threads": None, "beam": "runner=FnApiRunner"}


@pytest.fixture(params=RUNNERS)
def build_two_shards(request, write, build, tune):
    tune(beam_stage_bytes=1)
    table = write("a.csv", "\n".join(map(str, ["x", *NUMBERS])))
    beam_options = RUNNERS[request.param]
    return lambda: build(table, name="a", num_shards=2, workers=1, beam_options=beam_options)


@pytest.fixture
def spoil(monkeypatch):
    """Makes some writes of a shard fail, by their numbers. Returns a list that counts them all."""
    write_shard = formats.WRITERS["tfrecord"]

    def spoil(numbers, error=None):
        writes = []

        def write_or_fail(*arguments):
            writes.append(arguments)
            if len(writes) in numbers:
                raise error
            return write_shard(*arguments)

        monkeypatch.setitem(formats.WRITERS, "tfrecord", write_or_fail)
        return writes

    return spoil


def test_a_passing_fault_is_retried(build_two_shards, spoil):
    spoil([1, 2], OSError(errno.EIO, "a fault"))
    assert column(build_two_shards(), "x") == NUMBERS


def test_a_lasting_fault_costs_only_the_task_that_met_it(build_two_shards, spoil):
    spoil(range(2, 100), ConnectionResetError("the server is gone"))
    with pytest.raises(OSError, match=r"the server is gone\n.* The same command resumes"):
        build_two_shards()
    writes = spoil([])
    assert column(build_two_shards(), "x") == NUMBERS
    assert len(writes) == 1


@pytest.mark.parametrize(
    ("module", "step"), [(draft, "_write_metadata"), (pipeline, "log_stored_warnings")]
)
def test_a_fault_between_tasks_costs_no_task(write, build, spoil, monkeypatch, module, step):
    do_step, fail_once = getattr(module, step), failing_once(OSError(errno.ESTALE, "a fault"))
    monkeypatch.setattr(module, step, lambda *arguments: fail_once() and do_step(*arguments))
    writes = spoil([])
    assert column(build(write("a.csv", "x\n1\n2\n")), "x") == [1, 2]
    assert len(writes) == 1


def failing_once(error):
    errors = iter([error])

    def call():
        for error in errors:
            raise error
        return "done"

    return call


@pytest.mark.parametrize(
    "error", [OSError("AWS Error"), OSError(errno.ESTALE, "stale"), TimeoutError()], ids=repr
)
def test_faults_of_disks_and_networks_may_pass(error):
    assert retry(failing_once(error)) == "done"


@pytest.mark.parametrize(
    "error",
    [FileNotFoundError(), PermissionError(), OSError(errno.ENOSPC, "full"), ValueError()],
    ids=repr,
)
def test_other_errors_are_raised_at_once(error):
    with pytest.raises(type(error)) as raised:
        retry(failing_once(error))
    assert raised.value is error


def test_a_task_that_is_called_off_is_not_tried_again():
    called_off = threading.Event()
    called_off.set()
    with pytest.raises(OSError, match="a fault"):
        retry(failing_once(OSError("a fault")), called_off)


def test_a_connector_that_meets_a_fault_does_not_blame_its_row(write, build):
    calls = itertools.count()

    class Flaky(tfds.features.Text):
        def encode_example(self, text):
            if next(calls) == 1:
                raise OSError(errno.EIO, "a fault")
            return super().encode_example(text)

    builder = build(write("a.csv", "x\na\nb\n"), features={"x": Flaky()})
    assert [row["x"] for row in builder.as_dataset(split="train")] == [b"a", b"b"]
