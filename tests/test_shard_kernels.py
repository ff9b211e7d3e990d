"""The kernels that order and frame examples agree with other libraries, compiled or not."""

import hashlib

import google_crc32c
import numpy as np
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

from shardsmith.core.intrinsics import find_byte
from shardsmith.core.kernels import kernel
from shardsmith.shards import crc32c, formats
from shardsmith.shards.records import Records
from shardsmith.shards.shuffle import order

pytestmark = pytest.mark.usefixtures("both_kernel_modes")

DATA = np.random.default_rng(0).integers(0, 256, 70_000, np.uint8)
# They overlap, lie out of order, and end at every place within a word.
RECORDS = Records(DATA, starts=np.arange(20)[::-1].copy(), sizes=np.array([*range(19), 69_000]))
CONTENTS = [
    DATA[start : start + size].tobytes()
    for start, size in zip(RECORDS.starts, RECORDS.sizes, strict=True)
]


def test_a_tfrecord_shard_has_tensorflows_bytes(tmp_path):
    with tf.io.TFRecordWriter(str(tmp_path / "expected")) as writer:
        for content in CONTENTS:
            writer.write(content)
    formats.WRITERS["tfrecord"](str(tmp_path / "shard"), [RECORDS])
    assert (tmp_path / "shard").read_bytes() == (tmp_path / "expected").read_bytes()


def test_a_parquet_shard_has_a_row_for_each_record(tmp_path):
    formats.WRITERS["parquet"](str(tmp_path / "shard"), [RECORDS])
    assert pq.read_table(tmp_path / "shard")["data"].to_pylist() == CONTENTS


def test_the_checksum_for_processors_without_the_instruction_is_crc32c():
    by_table = kernel(steps=lambda *_: 1)(crc32c.crc32c_by_table)
    stops = range(3, 30)
    expected = [google_crc32c.value(DATA[3:stop].tobytes()) for stop in stops]
    assert [by_table(DATA, 3, stop) for stop in stops] == expected


@pytest.mark.parametrize("split", ["train", "s" * 32])
@pytest.mark.parametrize(
    "positions",
    [[], [7, 7, 3, 10**18], range(300), range(999_900, 1_000_200)],
    ids=["none", "scattered", "from zero", "gaining a digit"],
)
def test_a_rank_is_the_md5_of_the_split_and_the_position(split, positions):
    ranks = order.ranking(split)(np.array(positions, np.int64))
    digests = [f"{high:016x}{low:016x}" for high, low in zip(*ranks, strict=True)]
    assert digests == [hashlib.md5(f"{split}{n}".encode()).hexdigest() for n in positions]


@pytest.mark.parametrize(
    "ranks",
    [[5], [2**64 - 1, 0], [3, 3, 1, 2**63], DATA[:8000].view(np.uint64).tolist()],
    ids=["one", "extremes", "bunched", "even"],
)
def test_ranks_are_sorted(ranks):
    high = np.array(ranks, np.uint64)
    indices = order.order_by_rank(high, np.arange(len(high)), lambda rows: (high[rows], rows))
    assert high[indices].tolist() == sorted(ranks)


@kernel(steps=lambda *_: 1)
def find_dot(data, start):
    return find_byte(data, start, ord("."))


@pytest.mark.parametrize(("start", "expected"), [(0, 1), (1, 1), (2, 3), (4, 6), (6, 6)])
def test_finding_a_byte_gives_its_next_position_or_the_end(start, expected):
    assert find_dot(np.frombuffer(b"a.b.cd", np.uint8), start) == expected
