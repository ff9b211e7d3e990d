"""Tests the threads of `shardsmith.batches`: their memory, their errors, and how they end."""

import contextlib
import gc
import itertools
import os
import shutil
import sys
import threading
import types
from pathlib import Path

import pyarrow as pa
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith import DataError
from shardsmith.core.tuning import KB
from shardsmith.loading.batching.batch_maker import BatchMaker
from tests.helpers import picture, run, saved

COUNT = 600


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    table = pa.table({"id": range(COUNT), "text": [f"<{n:03}>" for n in range(COUNT)]})
    data_dir = tmp_path_factory.mktemp("data")
    return shardsmith.build(table, name="numbers", data_dir=data_dir, shuffle=False, num_shards=2)


@pytest.fixture
def made_steps(monkeypatch):
    """Lists the number of steps in each chunk that is begun."""
    counts = []
    make = BatchMaker.make

    def counting_make(maker, reader, steps):
        counts.append(len(steps.bounds) - 1)
        return make(maker, reader, steps)

    monkeypatch.setattr(BatchMaker, "make", counting_make)
    return counts


def ids_in(batches):
    return [number for batch in batches for number in batch["id"].tolist()]


def left_open(builder):
    """Returns the reader's threads, and the files of a dataset that are open or mapped."""
    held = [thread.name for thread in threading.enumerate() if thread.name.startswith("shardsmith")]
    paths = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    paths += Path("/proc/self/maps").read_text().splitlines()
    return held + [path for path in paths if str(builder.data_dir) in path]


@pytest.mark.parametrize("workers", [0, 1, 5])
def test_batches_come_in_order(numbers, tune, workers):
    tune(chunk_bytes=5 * KB)
    assert ids_in(shardsmith.batches(numbers, batch_size=7, workers=workers)) == list(range(COUNT))


def test_chunks_start_with_one_step_and_grow(numbers, made_steps):
    list(shardsmith.batches(numbers, batch_size=5, workers=0))
    assert made_steps == [1, 4, 16, 64, 35]


def test_prefetching_counts_decoded_bytes(build, write, source, tune, made_steps):
    for n in range(4):  # Each file has about 100 bytes, and decodes to 30,000.
        write(f"blank/{n}.png", saved(picture(n, 100, 100) * 0))
    batches = shardsmith.batches(build(source), batch_size=1, epochs=None, workers=8)
    tune(chunk_bytes=100 * KB, prefetch_bytes=200 * KB)
    for taken, _ in enumerate(itertools.islice(batches, 60), start=1):
        assert (sum(made_steps) - taken) * 30_000 <= 300 * KB


def test_prefetching_counts_what_is_read_and_not_decoded(tune, build, made_steps):
    builder = build(pa.table({"id": [1, 2], "text": ["a" * 40_000, "b" * 40_000]}))
    tune(chunk_bytes=100 * KB)
    list(shardsmith.batches(builder, batch_size=1, epochs=20, columns=["id"]))
    assert max(made_steps) == 2


def test_prefetching_counts_padding(tune, build, made_steps):
    builder = build(pa.table({"tokens": [[1], [2, 3]]}))
    tune(chunk_bytes=100 * KB)
    list(shardsmith.batches(builder, batch_size=1, epochs=20, shapes={"tokens": 5000}))
    assert max(made_steps) == 2


# Errors.


@pytest.fixture
def damaged(numbers, tmp_path):
    """A copy of the numbers in which example 450, the second shard's record 150, is damaged."""
    folder = shutil.copytree(numbers.data_dir, tmp_path / "numbers/1.0.0")
    shard = folder / "numbers-train.tfrecord-00001-of-00002"
    shard.write_bytes(shard.read_bytes().replace(b"<450>", b"<?50>"))
    return tfds.builder_from_directory(folder)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_damaged_record_comes_after_the_batches_before_it(damaged, workers):
    batches = shardsmith.batches(damaged, batch_size=4, workers=workers)
    ids = []
    with pytest.raises(DataError, match=r"ecord 15[01] of .*-00001-of-00002"):
        for batch in batches:
            ids += batch["id"].tolist()
    assert ids == list(range(448))


def test_a_record_that_cannot_be_decoded_is_named(tmp_path):
    images = [saved(picture(n)) for n in range(9)]
    images[6] = images[6][:40]
    builder = tfds.dataset_builders.store_as_tfds_dataset(
        name="cut",
        version="1.0.0",
        data_dir=tmp_path,
        features=tfds.features.FeaturesDict({"image": tfds.features.Image()}),
        split_datasets={"train": [(n, {"image": image}) for n, image in enumerate(images)]},
        disable_shuffling=True,
    )
    with pytest.raises(DataError, match=r"record 6 of .*cut-train.*'image'"):
        list(shardsmith.batches(builder, batch_size=2, shuffle=True))


# Leaving a loop.


def endless(builder):
    return shardsmith.batches(builder, batch_size=4, shuffle=True, epochs=None, workers=2)


def test_a_loop_holds_threads_and_files(numbers):
    with contextlib.closing(iter(endless(numbers))) as iterator:
        next(iterator)
        assert len(left_open(numbers)) > 2


def test_nothing_is_open_before_the_loop(numbers):
    batches = shardsmith.batches(numbers, batch_size=4, transform=lambda example, _: example)
    assert left_open(numbers) == [], batches


def test_a_finished_loop_leaves_nothing_open(numbers):
    batches = shardsmith.batches(numbers, batch_size=4)
    list(batches)
    assert left_open(numbers) == []


def test_break_leaves_nothing_open(numbers):
    batches = endless(numbers)
    for _ in batches:
        if batches.position > 100:
            break
    assert left_open(numbers) == []


def test_an_error_in_the_loop_leaves_nothing_open(numbers):
    with pytest.raises(KeyError):
        for batch in endless(numbers):
            batch["no such feature"]
    assert left_open(numbers) == []


def test_a_damaged_record_leaves_nothing_open(damaged):
    with pytest.raises(DataError) as raised:
        list(endless(damaged))
    assert left_open(damaged) == [], raised


def test_an_iterator_dropped_in_a_cycle_leaves_nothing_open(numbers):
    cycle = [iter(endless(numbers))]
    cycle.append(cycle)
    next(cycle[0])
    del cycle
    gc.collect()
    assert left_open(numbers) == []


def test_a_dropped_dataset_iterator_leaves_nothing_open(numbers):
    dataset = endless(numbers).as_dataset()
    next(iter(dataset))
    assert left_open(numbers) == []


def test_two_loops_at_once_do_not_disturb_each_other(numbers):
    batches = shardsmith.batches(numbers, batch_size=50)
    outer = [(batch, next(iter(batches)))[0] for batch in batches]
    assert ids_in(outer) == list(range(COUNT))


def test_several_workers_of_a_data_loader_are_refused(numbers, monkeypatch):
    worker = types.SimpleNamespace(id=0, num_workers=2)
    torch_data = types.SimpleNamespace(get_worker_info=lambda: worker)
    monkeypatch.setitem(sys.modules, "torch.utils.data", torch_data)
    with pytest.raises(DataError, match="num_workers=0"):
        iter(endless(numbers))


# One program meets a fork, Ctrl-C and its own exit, each with an iterator under way.
PROGRAM = """
import os, signal, sys, threading
import shardsmith

options = {"data_dir": sys.argv[1], "batch_size": 4, "shuffle": True}
batches = shardsmith.batches("numbers", epochs=2, **options)
expected = [batch["id"].tolist() for batch in batches]
iterator = iter(batches)
next(iterator)
if os.fork() == 0:
    signal.alarm(60)
    if [batch["id"].tolist() for batch in batches] == expected:
        print("a child reads them all")
    try:
        list(iterator)
    except shardsmith.DataError:
        print("a child is refused the parent's iterator")
    sys.exit()
if os.wait()[1] == 0 and [batch["id"].tolist() for batch in iterator] == expected[1:]:
    print("the parent goes on")

is_looping = False
def interrupt(example, rng):
    global is_looping
    if is_looping and example["id"] == 7:
        is_looping = False
        os.kill(os.getpid(), signal.SIGINT)
    return example

signal.signal(signal.SIGINT, signal.default_int_handler)
batches = shardsmith.batches("numbers", epochs=None, transform=interrupt, **options)
try:
    is_looping = True
    for batch in batches:
        pass
except KeyboardInterrupt:
    if threading.active_count() == 1:
        print("Ctrl-C ends the threads")

shardsmith.data_source("numbers", data_dir=sys.argv[1])[0]
if "tensorflow" not in sys.modules:
    print("TensorFlow is not imported")
iterator = iter(batches)
next(iterator)
"""


@pytest.fixture(scope="module")
def program(numbers):
    return run("python", "-u", "-c", PROGRAM, numbers.data_dir_root)


@pytest.mark.parametrize(
    "outcome",
    [
        "a child reads them all",
        "a child is refused the parent's iterator",
        "the parent goes on",
        "Ctrl-C ends the threads",
        "TensorFlow is not imported",
    ],
)
def test_in_a_program(program, outcome):
    assert outcome in program.stdout.splitlines(), program.stderr


def test_a_program_exits_with_an_iterator_under_way(program):
    assert program.returncode == 0, program.stderr
    assert "Exception" not in program.stderr
