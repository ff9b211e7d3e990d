"""Examples pass through scratch files, in a form of their own, and come out whole and in order."""

import hashlib
import itertools
import os
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith.builders.checking import check
from shardsmith.options import Options
from shardsmith.shards import formats
from shardsmith.shards.encode import encoder, packing
from shardsmith.shards.shuffle import runs
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, picture, saved, shard_bytes

BYTES = tfds.features.FeaturesDict({"x": tfds.features.Tensor(shape=(), dtype=np.str_)})


def unpacked(packed, keys):
    return [
        tf.train.Example.FromString(block.data[start : start + size].tobytes())
        for block in packing.unpack(packed, keys)
        for start, size in zip(block.starts, block.sizes, strict=True)
    ]


def test_ranks_that_share_their_top_bits_keep_the_order_of_md5(build, tune):
    tune(piece_bytes=100_000)
    digests = [hashlib.md5(f"train{n}".encode()).digest() for n in range(300_000)]
    assert len({digest[:4] for digest in digests}) < len(digests) - 5
    built = build(pa.table({"n": np.arange(len(digests))}), shuffle=True, num_shards=3)
    records = tf.data.TFRecordDataset([*map(str, built.info.splits["train"].filepaths)])
    (batch,) = records.batch(len(digests))
    found = tf.io.parse_example(batch, {"n": tf.io.FixedLenFeature((), tf.int64)})["n"]
    assert found.numpy().tolist() == sorted(range(len(digests)), key=digests.__getitem__)


HALVES = st.sampled_from([0, 1, 2**32 - 1, 2**32, 2**63, 2**64 - 1]) | st.integers(0, 2**64 - 1)


@given(st.lists(st.tuples(HALVES, HALVES), min_size=1, max_size=40, unique=True), st.integers(1, 9))
def test_any_ranks_come_back_sorted(ranks, rows_a_run):
    def ranking(positions):
        return tuple(np.array(ranks, np.uint64)[positions].T.copy())

    values = [b"%d" % position * position for position in range(len(ranks))]
    written = []
    with tempfile.TemporaryDirectory() as folder:
        for first in range(0, len(ranks), rows_a_run):
            encoded = encoder.encode(pa.array({"x": x} for x in values[first:][:rows_a_run]), BYTES)
            path = Path(folder, str(first))
            written += runs.write_runs(path, encoded, first, ranking, runs.Slicing(3, 1))[0]
        packed = runs.read_sorted(runs.Marks(written, range(8)), range(8), len(ranks), ranking)
    found = [x.features.feature["x"].bytes_list.value[0] for x in unpacked(packed, encoded.keys)]
    assert found == [value for _, value in sorted(zip(ranks, values, strict=True))]


def test_sizes_on_either_side_of_a_longer_varint():
    lengths = [*range(100, 132), *range(16_350, 16_390), 2**21]
    assert_matches_reference(shardsmith.TableBuilder, pa.table({"x": ["a" * n for n in lengths]}))


@pytest.mark.parametrize("by_path", ["a", "b"])
def test_pieces_from_both_encoders_share_a_shard(write, source, by_path):
    for seed, name in enumerate("ab"):
        image = saved(picture(seed))
        value = str(write(f"{name}.png", image)) if name == by_path else image
        pq.write_table(pa.table({"x": [value]}), source / f"{name}.parquet")
    features = {"x": tfds.features.Image()}
    assert_matches_reference(shardsmith.TableBuilder, f"{source}/*.parquet", features=features)


def test_both_encoders_give_a_duplicate_one_digest(write, source):
    image = saved(picture())
    for name, value in {"train": image, "test": str(write("a.png", image))}.items():
        pq.write_table(pa.table({"x": [value]}), source / f"{name}.parquet")
    found = check(f"{source}/*.parquet", Options(features={"x": tfds.features.Image()}))
    assert "identical" in found.warnings[0]


@pytest.mark.parametrize("shuffle", [True, False])
def test_scratch_goes_as_shards_come_and_what_is_left_resumes(
    write, build, data_dir, monkeypatch, shuffle, tune
):
    tune(piece_bytes=400)
    tune(slice_bytes=500)
    tune(band_bytes=1000)
    source = write("a.csv", "x\n" + "".join(f"{n}\n" for n in range(1000, 2000)))
    options = {"name": "a", "shuffle": shuffle, "num_shards": 10, "workers": 1}
    write_shard, calls, scratch = formats.WRITERS["tfrecord"], itertools.count(1), []

    def stop_at_the_eighth(*arguments):
        if not scratch:
            scratch.extend(run.stat().st_size for run in Path(data_dir).rglob("run-*"))
        if next(calls) >= 8:
            raise KeyboardInterrupt
        return write_shard(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(formats.WRITERS, "tfrecord", stop_at_the_eighth)
        build(source, **options)
    assert 0 < sum(run.stat().st_size for run in Path(data_dir).rglob("run-*")) < sum(scratch) / 2
    with monkeypatch.context() as patch:
        patch.delattr("shardsmith.builders.external_sort.write_runs")
        resumed = shard_bytes(build(source, **options))
    assert resumed == shard_bytes(build(source, **options, data_dir=Path(data_dir, "whole")))


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="The system takes no hints")
@pytest.mark.parametrize("is_large", [True, False])
def test_the_kernel_is_told_what_comes_next(build, monkeypatch, is_large, tune):
    advised, read_ahead, values = set(), [], [f"<{n}>" for n in range(500)]

    def advise(descriptor, start, size, advice):
        advised.add((Path(f"/proc/self/fd/{descriptor}").readlink().name[:4], advice))
        if advice == os.POSIX_FADV_WILLNEED:
            read_ahead.append(os.pread(descriptor, size, start))

    monkeypatch.setattr(os, "posix_fadvise", advise)
    tune(piece_bytes=1000)
    tune(slice_bytes=500)
    tune(page_cache_bytes=0 if is_large else 1 << 30)
    build(pa.table({"x": values}), shuffle=True, num_shards=1)
    assert [b"".join(read_ahead).count(value.encode()) for value in values] == [1] * len(values)
    assert (("run-", os.POSIX_FADV_DONTNEED) in advised) == is_large


@pytest.fixture
def interrupted(write, build, data_dir, monkeypatch):
    """Stops a build as it starts on its shard. Returns its source, and its one run."""

    def interrupt(*_):
        raise KeyboardInterrupt

    source = write("a.csv", "a_long_name\n" + "".join(f"{n}\n" for n in range(400)))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setitem(formats.WRITERS, "tfrecord", interrupt)
        build(source, name="a")
    (run,) = Path(data_dir).rglob("run-*")
    return source, run


def test_scratch_does_not_repeat_the_keys(interrupted, build):
    source, run = interrupted
    assert run.stat().st_size < 400 * 16
    assert column(build(source, name="a"), "a_long_name") == [*range(400)]


@pytest.mark.parametrize("kept", [0, 0.5])
def test_scratch_that_goes_blank_during_a_build_is_refused(
    write, build, data_dir, monkeypatch, kept
):
    write_shard = formats.WRITERS["tfrecord"]

    def blank_and_write(*arguments):
        (run,) = Path(data_dir).rglob("run-*")
        content = run.read_bytes()
        run.write_bytes(content[: int(kept * len(content))].ljust(len(content), b"\0"))
        return write_shard(*arguments)

    monkeypatch.setitem(formats.WRITERS, "tfrecord", blank_and_write)
    with pytest.raises(OSError, match=r"damaged\. Build again"):
        build(write("a.csv", "x\n" + "".join(f"{n}\n" for n in range(400))))


def test_scratch_of_another_format_is_not_resumed(interrupted, command, data_dir, monkeypatch):
    monkeypatch.setattr(runs, "FORMAT", runs.FORMAT + 1)
    code, output = command("build", interrupted[0], "--name", "a", "--data-dir", data_dir)
    assert (code, "Resuming" in output) == (0, False)
