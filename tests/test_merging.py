"""Examples pass through scratch files, in a form of their own, and come out whole and in order."""

import hashlib
import itertools
import os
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
from shardsmith.options import Options
from shardsmith.shards import formats
from shardsmith.shards.encode import encoder, packing
from shardsmith.shards.shuffle import order, runs
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, picture, saved, shard_bytes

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


def unpack_values(packed, keys):
    """Returns the bytes that each packed example has as its feature `x`."""
    values = []
    for block in packing.unpack(packed, keys):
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


@given(ranks=RANKS, rows_per_run=st.integers(1, 9))
def test_any_ranks_come_back_sorted(both_kernel_modes, ranks, rows_per_run):
    def ranking(positions):
        high, low = np.array(ranks, np.uint64)[positions].T.copy()
        return order.Ranks(high, low)

    values = [str(position).encode() * position for position in range(len(ranks))]
    slicing = runs.Slicing(bits=3, band_bits=1)
    all_slices = range(2**slicing.bits)
    all_runs = []
    with tempfile.TemporaryDirectory() as folder:
        for first in range(0, len(ranks), rows_per_run):
            examples = pa.array({"x": value} for value in values[first : first + rows_per_run])
            encoded = encoder.encode(examples, BYTES_FEATURES)
            path = Path(folder, str(first))
            all_runs += runs.write_runs(path, encoded, first, ranking, slicing).runs
        marks = runs.Marks(all_runs, all_slices)
        packed = runs.read_sorted(marks, all_slices, len(ranks), ranking)
    expected = [value for _, value in sorted(zip(ranks, values, strict=True))]
    assert unpack_values(packed, encoded.keys) == expected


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
    """A build of many runs and bands, stopped after seven of its ten shards."""
    tune(piece_bytes=400, slice_bytes=500, band_bytes=1000)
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
        patch.delattr(runs.Slicing, "bands")  # Without it, no run can be written again.
        resumed = build(source, **options)
    uninterrupted = build(source, **options, data_dir=tmp_path / "other")
    assert shard_bytes(resumed) == shard_bytes(uninterrupted)


# Hints to the page cache.


class Hint(NamedTuple):
    advice: int
    file_name: str
    content: bytes


@pytest.fixture
def hints(monkeypatch, tune):
    """Collects the hints that builds give, which are made to write many runs and slices."""
    if not hasattr(os, "posix_fadvise"):
        pytest.skip("The system takes no hints")
    tune(piece_bytes=1000, slice_bytes=500)
    collected = []

    def collect(descriptor, start, size, advice):
        file_name = Path(f"/proc/self/fd/{descriptor}").readlink().name
        collected.append(Hint(advice, file_name, os.pread(descriptor, size, start)))

    monkeypatch.setattr(os, "posix_fadvise", collect)
    return collected


@pytest.mark.parametrize("page_cache_bytes", [0, 1 << 30])
def test_every_example_is_read_ahead_once(build, hints, tune, page_cache_bytes):
    tune(page_cache_bytes=page_cache_bytes)
    values = [f"<{n}>" for n in range(500)]
    build(pa.table({"x": values}), shuffle=True, num_shards=1)
    read_ahead = b"".join(hint.content for hint in hints if hint.advice == os.POSIX_FADV_WILLNEED)
    assert {read_ahead.count(value.encode()) for value in values} == {1}


@pytest.mark.parametrize(("page_cache_bytes", "expected"), [(0, True), (1 << 30, False)])
def test_runs_are_evicted_only_if_they_would_fill_the_page_cache(
    build, hints, tune, page_cache_bytes, expected
):
    tune(page_cache_bytes=page_cache_bytes)
    build(pa.table({"x": [f"<{n}>" for n in range(500)]}), shuffle=True, num_shards=1)
    evicted = [hint.file_name for hint in hints if hint.advice == os.POSIX_FADV_DONTNEED]
    assert any(name.startswith("run-") for name in evicted) == expected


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


@pytest.mark.parametrize(("format_change", "resumes"), [(0, True), (1, False)])
def test_only_scratch_of_the_same_format_is_resumed(
    interrupted_source, build, monkeypatch, caplog, format_change, resumes
):
    monkeypatch.setattr(runs, "FORMAT", runs.FORMAT + format_change)
    with caplog.at_level("INFO", "shardsmith"):
        build(interrupted_source, name="a")
    assert ("Resuming" in caplog.text) == resumes
