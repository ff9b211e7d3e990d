"""Compares the fast path with TFDS's own writer."""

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
from shardsmith.upstream import example_proto
from tests.helpers import picture, run, saved, shard_bytes, tuned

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


def values_of(arrow_type, has_gaps):
    """Returns a strategy for the values of a type, with nulls at any depth if `has_gaps`."""
    if pa.types.is_list(arrow_type):
        values = st.lists(values_of(arrow_type.value_type, has_gaps), max_size=3)
    elif pa.types.is_struct(arrow_type):
        fields = {field.name: values_of(field.type, has_gaps) for field in arrow_type}
        values = st.fixed_dictionaries(fields)
    else:
        values = SCALARS[arrow_type]
    return values | st.none() if has_gaps else values


@st.composite
def random_tables(draw):
    """Draws a small table whose columns are nested lists and records of any scalars."""
    length = draw(st.integers(3, 12))
    columns = {}
    for name, arrow_type in draw(st.dictionaries(NAMES, TYPES, min_size=1)).items():
        values = values_of(arrow_type, has_gaps=draw(st.booleans()))
        column = draw(st.lists(values, min_size=length, max_size=length))
        columns[name] = pa.array(column, arrow_type)
    return pa.table(columns)


def build_afresh(table, **options):
    """Builds in a data dir of its own, so that nothing is reused, and returns the shards' bytes."""
    with tempfile.TemporaryDirectory() as data_dir:
        return shard_bytes(shardsmith.build(table, name="a", data_dir=data_dir, **options))


def encode_whole(table):
    """Returns what the encoder makes of a table, in a build that reads it as one batch."""
    with mock.patch.object(encoder, "encode", wraps=encoder.encode) as encode:
        build_afresh(table)
    encode.assert_called_once()
    return encoder.encode(*encode.call_args.args)


def as_strings(records):
    places = zip(records.starts, records.sizes, strict=True)
    return [records.data[start : start + size].tobytes() for start, size in places]


def pack_and_unpack(encoded):
    examples = []
    for block in packing.unpack(encoded.pack(), encoded.keys):
        examples += as_strings(block)
    return examples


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
    encoded = encode_whole(table)
    assert as_strings(encoded.serialise()) == pack_and_unpack(encoded)


@given(table=random_tables(), piece_bytes=st.integers(1, 500))
def test_bytes_do_not_depend_on_workers_or_pieces(table, piece_bytes):
    from_one_piece = build_afresh(table, workers=1)
    with tuned(piece_bytes=piece_bytes):
        from_many_pieces = build_afresh(table, workers=4)
    assert from_many_pieces == from_one_piece


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (np.int64, [0, 127, 128, 255, 256, 16_383, 16_384, 2**63 - 1, -1, -(2**63)]),
        (np.float32, [0.5, -1.25] * 40),
        (np.str_, ["", "é", "a" * 127, "a" * 128, "a" * 300, "a" * 20_000]),
    ],
)
class TestEncoderKernels:
    """Runs the encoder on lists whose values and sizes take varints of many lengths."""

    @pytest.fixture
    def features(self, dtype):
        items = tfds.features.Tensor(shape=(), dtype=dtype)
        return tfds.features.FeaturesDict({"x": tfds.features.Sequence(items)})

    @pytest.fixture
    def examples(self, values):
        return [{"x": values[:length]} for length in range(len(values) + 1)]

    @pytest.fixture
    def reference(self, features, examples):
        return [example_proto(features, example).SerializeToString() for example in examples]

    def test_serialising_gives_the_bytes_of_tfds(self, features, examples, reference):
        encoded = encoder.encode(pa.array(examples), features)
        assert as_strings(encoded.serialise()) == reference

    def test_unpacking_gives_the_bytes_of_tfds(self, features, examples, reference):
        encoded = encoder.encode(pa.array(examples), features)
        assert pack_and_unpack(encoded) == reference


@pytest.mark.parametrize("spec", ["int16[2,3]", "float64[?,3]", "float32[?,?]", "list[bool[3]]"])
def test_tensors_match_the_reference(spec):
    table = pa.table({"x": [[[1, 0, 1], [0, 0, 1]], None, [[0, 0, 0], [1, 1, 1]]]})
    assert_matches_reference(shardsmith.TableBuilder, table, features={"x": spec})


def test_the_layout_of_examples_needs_no_tensorflow():
    script = "import sys, shardsmith.schema.example_layout; print('tensorflow' in sys.modules)"
    assert run("python", "-c", script).stdout == "False\n"


@pytest.mark.parametrize("shuffle", [True, False])
def test_many_runs_and_levels_match_the_reference(shuffle, tune):
    tune(piece_bytes=4000, pile_bytes=6000, fan_out_bits=2)
    assert_matches_reference(
        shardsmith.TableBuilder,
        pa.table({"n": np.arange(5000)}),
        shuffle=shuffle,
        splits={"train": 0.7, "test": 0.3},
        download_config=tfds.download.DownloadConfig(num_shards=7, max_examples_per_split=3000),
    )


@pytest.mark.parametrize("shuffle", [True, False])
def test_kept_and_converted_images_match_the_reference(write, source, shuffle, tune):
    tune(file_piece_examples=7, file_read_bytes=2000)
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
    high, low = order.ranking("train")(np.arange(first, first + 300))
    digests = [hashlib.md5(f"train{first + offset}".encode()).hexdigest() for offset in range(300)]
    assert [f"{upper:016x}{lower:016x}" for upper, lower in zip(high, low, strict=True)] == digests


def test_a_difference_from_the_reference_is_noticed():
    class Drifting(shardsmith.TableBuilder, skip_registration=True):
        def _generate_examples(self, *arguments):
            return ((key, {"n": 0}) for key, _ in super()._generate_examples(*arguments))

    with pytest.raises(AssertionError, match="example 0 of train"):
        assert_matches_reference(Drifting, pa.table({"n": [1]}))
