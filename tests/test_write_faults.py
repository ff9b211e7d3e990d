"""A build that outgrows its disk, its memory or `tf.Example` says so in plain words."""

import contextlib
import errno
import resource

import numpy as np
import pytest
import tensorflow_datasets as tfds

from shardsmith.core import arrays
from shardsmith.shards import formats
from shardsmith.shards.encode import encoder
from shardsmith.shards.records import Records


@contextlib.contextmanager
def files_limited_to(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("file_format", formats.WRITERS)
@pytest.mark.parametrize("count", [20, 300], ids=["at the end", "halfway"])
def test_a_shard_with_no_room_raises_the_systems_error(tmp_path, file_format, count):
    noise = np.random.default_rng(0).integers(0, 256, count * 100_000, np.uint8)
    records = Records(noise, np.arange(count) * 100_000, np.full(count, 100_000))
    with files_limited_to(1_990_000), pytest.raises(OSError, match="too large") as raised:
        formats.WRITERS[file_format](str(tmp_path / "shard"), [records])
    assert raised.value.errno == errno.EFBIG


def test_an_example_of_2_gib_is_refused():
    untouched = np.zeros(2**31, np.uint8)  # It takes no memory.
    values = arrays.binary_array(np.array([0, 5, 2**31]), untouched)
    feature = tfds.features.FeaturesDict({"x": np.str_})
    with pytest.raises(encoder.Unencodable, match="under 2 GiB"):
        encoder.encode(arrays.struct_array({"x": values}), feature)


def test_the_line_of_too_large_an_example_is_named(write, refusal, monkeypatch):
    monkeypatch.setattr(encoder, "MAX_EXAMPLE_BYTES", 100)
    table = write("a.csv", f"x,y\na,b\n{'a' * 50},{'b' * 50}\n")
    assert "line 3: the example takes" in refusal(table)
