"""Examples pass through scratch files, in a form of their own, and come out whole and in order."""

import functools
import hashlib
import itertools
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith.builders.checking import dry_run
from shardsmith.core.tasks import Workspace
from shardsmith.options import Options
from shardsmith.shards import formats
from shardsmith.shards.encode import encoder
from shardsmith.shards.records import Records
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.shards.shuffle import order, partition, runs
from shardsmith.shards.shuffle.sorted_piles import SortedPiles
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, picture, saved, shard_bytes, tuned
from tests.sabotage import before_each_task

BYTES_FEATURES = tfds.features.FeaturesDict({"x": tfds.features.Tensor(shape=(), dtype=np.str_)})
IMAGE_FEATURES = {"x": tfds.features.Image()}

EDGE_HALVES = st.sampled_from([0, 1, 2**32 - 1, 2**32, 2**63, 2**64 - 1])
HALVES = EDGE_HALVES | st.integers(0, 2**64 - 1)
RANKS = st.lists(st.tuples(HALVES, HALVES), min_size=1, max_size=40, unique=True)


def csv_of(name, numbers):
    return f"{name}\n" + "".join(f"{number}\n" for number in numbers)


def run_files(data_dir):
    return list(data_dir.rglob("run-*"))


def scratch_bytes(data_dir):
    return sum(run.stat().st_size for run in run_files(data_dir))


def values_of(blocks):
    """Returns the bytes that each serialised example has as its feature `x`."""
    values = []
    for block in blocks:
        for start, size in zip(block.starts, block.sizes, strict=True):
            example = tf.train.Example.FromString(block.data[start : start + size].tobytes())
            values.append(example.features.feature["x"].bytes_list.value[0])
    return values


# Order.


def test_ranks_that_share_their_top_bits_keep_the_order_of_md5(build, tune):
    tune(piece_bytes=100_000)
    count = 300_000
    digests = [hashlib.md5(f"train{n}".encode()).digest() for n in range(count)]
    ties = count - len({digest[:4] for digest in digests})
    assert ties > 5

    builder = build(pa.table({"n": np.arange(count)}), shuffle=True, num_shards=3)
    shards = [str(path) for path in builder.info.splits["train"].filepaths]
    (batch,) = tf.data.TFRecordDataset(shards).batch(count)
    positions = tf.io.parse_example(batch, {"n": tf.io.FixedLenFeature((), tf.int64)})["n"]
    assert positions.numpy().tolist() == sorted(range(count), key=lambda n: digests[n])


@given(ranks=RANKS, rows_per_run=st.integers(1, 9), pile_bytes=st.sampled_from([200, 10**6]))
def test_any_ranks_come_back_sorted(both_kernel_modes, ranks, rows_per_run, pile_bytes):
    def ranking(positions):
        return np.array(ranks, np.uint64)[positions].T.copy()

    values = [str(position).encode() * position for position in range(len(ranks))]
    encoded = encoder.encode(pa.array({"x": value} for value in values), BYTES_FEATURES)
    high, _ = ranking(np.arange(len(ranks)))
    with tempfile.TemporaryDirectory() as folder, tuned(pile_bytes=pile_bytes):
        partitions = partitioned(Path(folder), high, encoded.pack(), rows_per_run)
        sort = functools.partial(order.order_by_rank, ranking=ranking)
        blocks = list(SortedPiles(partitions, 0, encoded.keys, sort).reader(0, len(ranks))())
    expected = [value for _, value in sorted(zip(ranks, values, strict=True))]
    assert values_of(blocks) == expected


# Piles.


def partitioned(folder, ranks, records, rows_per_run):
    """Deals records into runs by one bit, and refines those."""
    workspace = Workspace(ThreadRunner(1), folder)
    first_runs = []
    for start in range(0, len(ranks), rows_per_run):
        rows = np.arange(len(ranks))[start : start + rows_per_run]
        ranked = runs.RankedRecords(ranks[rows], rows, records[rows])
        first_runs.append(runs.write_run(workspace.new_path("run"), ranked, range(1)))
    return partition.refine(partition.Partition(first_runs, range(1)), workspace)


@pytest.fixture
def piles_of(tmp_path, tune):
    """Partitions records of 100 bytes by the ranks given, and reads each pile."""
    tune(pile_bytes=5000, fan_out_bits=2)

    def piles_of(ranks):
        count = len(ranks)
        records = Records(np.zeros(100, np.uint8), np.zeros(count, int), np.full(count, 100))
        partitions = partitioned(tmp_path, ranks, records, rows_per_run=30)
        return [pile.read() for each in partitions for pile in each.piles]

    return piles_of


def hashes(count):
    return np.random.default_rng(0).integers(0, 2**64, count, np.uint64)


def test_every_pile_fits_in_memory(piles_of):
    assert max(len(pile.records.data) for pile in piles_of(hashes(2000))) <= 5000


def test_the_records_of_a_key_share_a_pile_in_source_order(piles_of):
    keys = np.random.default_rng(0).zipf(2, 1000) % 50  # Some keys have more than a pile holds.
    piles = piles_of(hashes(50)[keys])
    groups = [
        pile.positions[pile.ranks == rank].tolist() for pile in piles for rank in set(pile.ranks)
    ]
    assert sorted(groups) == sorted(np.flatnonzero(keys == key).tolist() for key in set(keys))


def test_the_runs_of_earlier_levels_are_deleted(piles_of, tmp_path):
    piles = piles_of(hashes(2000))
    assert scratch_bytes(tmp_path) == sum(len(pile.records.data) for pile in piles)


@pytest.mark.parametrize("shuffle", [True, False])
def test_long_rows_after_short_ones_are_read_a_few_at_a_time(
    write, build, tune, monkeypatch, shuffle
):
    tune(piece_bytes=20_000, pile_bytes=50_000)
    read_ranges = runs.read_ranges
    sizes = []

    def measure(files, starts, stops):
        sizes.append((stops - starts).sum())
        return read_ranges(files, starts, stops)

    monkeypatch.setattr(runs, "read_ranges", measure)
    build(write("a.csv", csv_of("x", ["a" * 20] * 10_000 + ["b" * 5000] * 100)), shuffle=shuffle)
    assert max(sizes) < 60_000


# Packing.


def test_sizes_on_either_side_of_a_longer_varint_survive(both_kernel_modes):
    lengths = [*range(100, 132), *range(16_350, 16_390), 2**21]
    table = pa.table({"x": ["a" * length for length in lengths]})
    assert_matches_reference(shardsmith.TableBuilder, table)


@pytest.mark.parametrize("given_by_path", ["a", "b"])
def test_pieces_from_both_encoders_share_a_shard(write, source, given_by_path):
    """An image's path goes through TFDS's encoder, and its bytes through shardsmith's."""
    cells = {"a": saved(picture(0)), "b": saved(picture(1))}
    cells[given_by_path] = str(write("image.png", cells[given_by_path]))
    for name, cell in cells.items():
        pq.write_table(pa.table({"x": [cell]}), source / f"{name}.parquet")
    pattern = f"{source}/*.parquet"
    assert_matches_reference(shardsmith.TableBuilder, pattern, features=IMAGE_FEATURES)


def test_both_encoders_give_a_duplicate_one_digest(write, source):
    image = saved(picture())
    pq.write_table(pa.table({"x": [image]}), source / "train.parquet")
    pq.write_table(pa.table({"x": [str(write("a.png", image))]}), source / "test.parquet")
    result = dry_run(f"{source}/*.parquet", Options(features=IMAGE_FEATURES))
    assert "identical" in result.warnings[0]


# Deleting scratch.


class StoppedBuild(NamedTuple):
    source: Path
    options: dict
    most_scratch_bytes: int


@pytest.fixture(params=[True, False], ids=["shuffled", "in source order"])
def nearly_done(request, write, build, data_dir, monkeypatch, tune):
    """A build of many runs and levels, stopped after seven of its ten shards."""
    tune(piece_bytes=400, pile_bytes=1000, fan_out_bits=2)
    source = write("a.csv", csv_of("x", range(1000, 2000)))
    options = {"name": "a", "shuffle": request.param, "num_shards": 10, "workers": 1}
    write_shard = formats.WRITERS["tfrecord"]
    shard_numbers = itertools.count(1)
    measures = []

    def stop_at_the_eighth(*arguments):
        number = next(shard_numbers)
        if number == 1:
            measures.append(scratch_bytes(data_dir))
        if number >= 8:
            raise KeyboardInterrupt
        return write_shard(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(formats.WRITERS, "tfrecord", stop_at_the_eighth)
        build(source, **options)
    return StoppedBuild(source, options, most_scratch_bytes=measures[0])


def test_scratch_goes_as_shards_come(nearly_done, data_dir):
    assert 0 < scratch_bytes(data_dir) < nearly_done.most_scratch_bytes / 2


def test_a_build_resumes_from_the_scratch_that_is_left(nearly_done, build, tmp_path, monkeypatch):
    source, options, _ = nearly_done
    with monkeypatch.context() as patch:
        patch.delattr(runs, "_deal")  # Without it, no run can be written again.
        resumed = build(source, **options)
    uninterrupted = build(source, **options, data_dir=tmp_path / "other")
    assert shard_bytes(resumed) == shard_bytes(uninterrupted)


# The content of scratch.


@pytest.fixture
def interrupted_source(write, build, monkeypatch):
    """A table of 400 numbers, whose build was stopped as it started on its shard."""

    def interrupt(*_):
        raise KeyboardInterrupt

    source = write("a.csv", csv_of("a_long_name", range(400)))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(formats.WRITERS, "tfrecord", interrupt)
        build(source, name="a")
    return source


def test_scratch_does_not_repeat_the_keys(interrupted_source, data_dir):
    (run,) = run_files(data_dir)
    assert run.stat().st_size < 400 * 16


def test_a_resumed_build_puts_the_keys_back(interrupted_source, build):
    assert column(build(interrupted_source, name="a"), "a_long_name") == list(range(400))


@pytest.mark.parametrize("kept_share", [0, 0.5])
def test_scratch_that_goes_blank_during_a_build_is_refused(
    write, build, data_dir, monkeypatch, both_kernel_modes, kept_share
):
    write_shard = formats.WRITERS["tfrecord"]

    def blank_and_write(*arguments):
        (run,) = run_files(data_dir)
        content = run.read_bytes()
        kept = content[: int(kept_share * len(content))]
        run.write_bytes(kept.ljust(len(content), b"\0"))
        return write_shard(*arguments)

    monkeypatch.setitem(formats.WRITERS, "tfrecord", blank_and_write)
    with pytest.raises(OSError, match=r"damaged\. Build again"):
        build(write("a.csv", csv_of("x", range(400))))


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("place", [0, 9, 10, 11, 12, 2000, -1])
def test_a_run_that_is_damaged_during_a_build_is_named(
    write, build, data_dir, monkeypatch, shuffle, place
):
    @functools.cache  # A task that is tried again must not undo it.
    def damage():
        (run,) = run_files(data_dir)
        content = bytearray(run.read_bytes())
        content[place] ^= 0xFF
        run.write_bytes(content)

    before_each_task(monkeypatch, "Writing", damage)
    with pytest.raises(OSError, match=r"run-\d+-train is damaged\. Build again"):
        build(write("a.csv", csv_of("x", range(400))), shuffle=shuffle)


@pytest.mark.parametrize(("format_change", "resumes"), [(0, True), (1, False)])
def test_only_scratch_of_the_same_format_is_resumed(
    interrupted_source, build, monkeypatch, caplog, format_change, resumes
):
    monkeypatch.setattr(runs, "FORMAT", runs.FORMAT + format_change)
    with caplog.at_level("INFO", "shardsmith"):
        build(interrupted_source, name="a")
    assert ("Resuming" in caplog.text) == resumes
