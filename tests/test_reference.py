"""The fast path, against TFDS's own writer."""

import hashlib
import tempfile
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith.shards.encode import encoder, packing
from shardsmith.shards.shuffle import order
from shardsmith.testing import assert_matches_reference
from tests.helpers import picture, saved, shard_bytes, tuned

SCALARS = {
    pa.bool_(): st.booleans(),
    pa.int8(): st.integers(-128, 127),
    pa.int64(): st.integers(-(2**63), 2**63 - 1),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32),
    pa.float64(): st.floats(),
    pa.string(): st.text(max_size=4) | st.just("é" * 200),
    pa.binary(): st.binary(max_size=4),
}
NAMES = st.sampled_from(["a", "b", "label", "é x"])
TYPES = st.recursive(
    st.sampled_from(list(SCALARS)),
    lambda inner: (
        inner.map(pa.list_) | st.dictionaries(NAMES, inner, min_size=1, max_size=2).map(pa.struct)
    ),
    max_leaves=4,
)


def values_of(type_, gaps):
    if pa.types.is_list(type_):
        values = st.lists(values_of(type_.value_type, gaps), max_size=3)
    elif pa.types.is_struct(type_):
        values = st.fixed_dictionaries({each.name: values_of(each.type, gaps) for each in type_})
    else:
        values = SCALARS[type_]
    return values | st.none() if gaps else values


@st.composite
def random_tables(draw):
    length = draw(st.integers(3, 12))
    columns = {}
    for name, type_ in draw(st.dictionaries(NAMES, TYPES, min_size=1)).items():
        values = st.lists(values_of(type_, draw(st.booleans())), min_size=length, max_size=length)
        columns[name] = pa.array(draw(values), type_)
    return pa.table(columns)


@given(table=random_tables(), shuffle=st.booleans(), shards=st.sampled_from([None, 2, 3]))
def test_random_schemas_match_the_reference(table, shuffle, shards):
    config = tfds.download.DownloadConfig(num_shards=shards)
    with tuned(piece_bytes=100):
        source = {"train": table, "test": table.slice(0, 3)}
        assert_matches_reference(
            shardsmith.TableBuilder, source, shuffle=shuffle, download_config=config
        )


@given(table=random_tables())
def test_serialising_directly_gives_the_bytes_of_unpacking(table):
    encode, batches = encoder.encode, []

    def recording(*arguments):
        batches.append(encoded := encode(*arguments))
        return encoded

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(encoder, "encode", recording):
        shardsmith.build(table, name="a", data_dir=folder)
    (encoded,) = batches
    blocks = packing.unpack(encoded.pack(), encoded.keys)
    unpacked = b"".join(block.data[: block.sizes.sum()].tobytes() for block in blocks)
    assert encoded.serialise().data.tobytes() == unpacked


@given(table=random_tables(), piece_bytes=st.integers(1, 500))
def test_bytes_do_not_depend_on_workers_or_pieces(table, piece_bytes):
    with tempfile.TemporaryDirectory() as folder:
        one = shard_bytes(shardsmith.build(table, name="a", data_dir=folder, workers=1))
        with tuned(piece_bytes=piece_bytes):
            four = shard_bytes(shardsmith.build(table, name="a", data_dir=folder, workers=4))
    assert one == four


@pytest.mark.parametrize("type_", ["int16[2,3]", "float64[?,3]", "float32[?,?]", "list[bool[3]]"])
def test_tensors_match_the_reference(type_):
    table = pa.table({"x": [[[1, 0, 1], [0, 0, 1]], None, [[0, 0, 0], [1, 1, 1]]]})
    assert_matches_reference(shardsmith.TableBuilder, table, features={"x": type_})


@pytest.mark.parametrize("shuffle", [True, False])
def test_many_runs_and_windows_match_the_reference(shuffle, tune):
    tune(piece_bytes=4000)
    tune(slice_bytes=500)
    tune(band_bytes=10_000)
    tune(window_bytes=3000)
    tune(windows_per_read_ahead=3)
    tune(page_cache_bytes=0)
    tune(blocks_per_eviction=2)
    assert_matches_reference(
        shardsmith.TableBuilder,
        pa.table({"n": np.arange(5000)}),
        shuffle=shuffle,
        splits={"train": 0.7, "test": 0.3},
        download_config=tfds.download.DownloadConfig(num_shards=7, max_examples_per_split=3000),
    )


@pytest.mark.parametrize("shuffle", [True, False])
def test_kept_and_converted_images_match_the_reference(write, source, shuffle, tune):
    tune(file_piece_examples=7)
    tune(file_read_bytes=2000)
    for number in range(40):
        image_format = ["jpeg", "tiff", "png", "bmp", "gif"][number % 5]
        write(f"{number % 2}/{number}.{image_format}", saved(picture(number), image_format))
    assert_matches_reference(
        shardsmith.ImageBuilder,
        source,
        shuffle=shuffle,
        splits={"train": 0.6, "test": 0.4},
        download_config=tfds.download.DownloadConfig(num_shards=3),
    )


@pytest.mark.parametrize("first", [0, 999_900, 10**15 - 3])
def test_ranks_are_md5(first):
    high, low = order.ranking("train", 10**16, shuffle=True)(np.arange(first, first + 300))
    digests = [hashlib.md5(f"train{first + at}".encode()).hexdigest() for at in range(300)]
    assert [f"{upper:016x}{lower:016x}" for upper, lower in zip(high, low, strict=True)] == digests


def test_a_difference_is_noticed():
    class Drifting(shardsmith.TableBuilder, skip_registration=True):
        def _generate_examples(self, *arguments):
            return ((key, {"n": 0}) for key, _ in super()._generate_examples(*arguments))

    with pytest.raises(AssertionError, match="example 0 of train"):
        assert_matches_reference(Drifting, pa.table({"n": [1]}))
