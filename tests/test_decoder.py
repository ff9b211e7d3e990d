"""Compares the decoder with TFDS's own parser, which is what `tfds.load` runs."""

import pickle
import tempfile

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import shardsmith
from shardsmith.core.structure import leaves
from shardsmith.loading.columns import FlatColumn
from shardsmith.loading.decoding import image_files
from shardsmith.loading.decoding.decoder import Decoder
from shardsmith.loading.decoding.faults import BadRecord
from shardsmith.loading.records.split import open_split
from tests.helpers import dataset, picture, plain, saved
from tests.record_fuzzing import as_lists, as_records
from tests.test_reference import random_tables

F = tfds.features
DTYPES = [np.bool_, np.int8, np.uint16, np.int32, np.int64, np.uint64]
DTYPES += [np.float16, np.float32, np.float64]
NAMES = st.sampled_from(["a", "b", "é x", "a_long_name_1", "a_long_name_2"])


def tensor(shape, dtype=np.int64, encoding="none", **options):
    return F.Tensor(shape=shape, dtype=dtype, encoding=encoding, **options)


def assert_same(columns, examples):
    """Checks columns against TensorFlow's tensors for each example, in values and dtypes."""
    examples = [leaves(example) for example in examples]
    assert {place: plain(as_lists(column)) for place, column in columns.items()} == {
        place: [plain(example[place]) for example in examples] for place in examples[0]
    }
    assert {place: column.values.dtype for place, column in columns.items()} == {
        place: np.dtype(value.dtype.as_numpy_dtype) for place, value in examples[0].items()
    }


def assert_decodes_as_tfds(features, examples):
    strings = [features.serialize_example(example) for example in examples]
    columns = Decoder(features).decode(as_records(strings))
    assert_same(columns, [features.deserialize_example(string) for string in strings])


def decode(feature, *values):
    """Returns the column of one feature that TFDS has written."""
    features = F.FeaturesDict({"x": feature})
    strings = [features.serialize_example({"x": value}) for value in values]
    return Decoder(features).decode(as_records(strings))["x",]


@st.composite
def random_features(draw, depth=0, levels=3):
    """Draws a feature that TFDS can write and read, within `depth` sequences."""
    kinds = ["list", "raw", "text", "image"] + ["sequence", "sequence", "record"] * (levels > 0)
    kind = draw(st.sampled_from(kinds))
    if kind == "sequence":
        return F.Sequence(draw(random_features(depth + 1, levels - 1)))
    if kind == "record":
        fields = random_features(depth, levels - 1)
        return F.FeaturesDict(draw(st.dictionaries(NAMES, fields, min_size=1, max_size=2)))
    if kind == "text":
        return F.Text()
    if kind == "image":
        dtype = draw(st.sampled_from([np.uint8, np.uint16, np.float32]))
        channels = 1 if dtype == np.float32 else draw(st.sampled_from([1, 3, 4]))
        sizes = draw(st.sampled_from([(2, 3), (None, None), (2, None), (None, 3)]))
        return F.Image(shape=(*sizes, channels), dtype=dtype)
    shapes = [(), (2,), (2, 3)]
    if kind == "raw" or depth == 0:
        shapes += [(None,), (None, 2), (2, None)]
    if kind == "raw" and depth < 2:
        shapes += [(None, None), (None, 2, None)]
    dtypes = DTYPES if kind == "list" or depth == 0 else [np.uint8, np.int32, np.float64]
    encoding = "bytes" if kind == "raw" else "none"
    return tensor(draw(st.sampled_from(shapes)), draw(st.sampled_from(dtypes)), encoding)


def random_value(feature, rng, unknown_size):
    """Makes a value. Its unknown sizes are all one, since TFDS stacks a sequence's tensors."""
    if isinstance(feature, F.FeaturesDict):
        return {name: random_value(field, rng, unknown_size) for name, field in feature.items()}
    if isinstance(feature, F.Sequence):
        return [random_value(feature.feature, rng, unknown_size) for _ in range(rng.integers(3))]
    if isinstance(feature, F.Text):
        return rng.bytes(rng.choice([0, 3, 200])) + b"."
    shape = [size or unknown_size for size in feature.shape]
    dtype = np.dtype(feature.np_dtype)
    if dtype.kind in "fb":
        return np.asarray(rng.integers(-2, 3, shape) / 3).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@st.composite
def random_datasets(draw):
    fields = draw(st.dictionaries(NAMES, random_features(), min_size=1, max_size=3))
    features = F.FeaturesDict(fields)
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    return features, [random_value(features, rng, size) for size in (2, 1, 3)]


def serialised(features, examples):
    return as_records([features.serialize_example(example) for example in examples])


@given(random_datasets())
def test_random_features_are_decoded_as_tfds_decodes_them(drawn):
    assert_decodes_as_tfds(*drawn)


@settings(max_examples=settings().max_examples // 5)
@given(random_tables())
def test_built_tables_are_decoded_as_tfds_loads_them(table):
    with tempfile.TemporaryDirectory() as data_dir:
        builder = shardsmith.build(table, name="a", data_dir=data_dir)
        records = open_split(builder, "train").read(np.arange(len(table)))
        assert_same(Decoder(builder.info.features).decode(records), list(dataset(builder)))


def largest(value, shape):
    """Returns the largest size on each axis of some nested lists."""
    sizes, items = [], [value]
    for size in shape:
        sizes.append(size or max(map(len, items), default=0))
        items = [inner for item in items for inner in item]
    return sizes


@given(random_datasets())
def test_measuring_gives_the_largest_sizes_that_decoding_finds(drawn):
    decoder, records = Decoder(drawn[0]), serialised(*drawn)
    shapes = {place: info.shape for place, info in leaves(drawn[0].get_tensor_info()).items()}
    assert {place: sizes.tolist() for place, sizes in decoder.measure(records).items()} == {
        place: [largest(example, shapes[place]) for example in as_lists(column)]
        for place, column in decoder.decode(records).items()
        if None in shapes[place]
    }


@given(random_datasets())
def test_arrays_are_ready_for_any_framework(drawn):
    records = serialised(*drawn)
    for column in Decoder(drawn[0]).decode(records).values():
        assert column.values.flags.carray  # It is C-contiguous, aligned and writable.
        assert not np.shares_memory(column.values, records.data)


def test_measuring_decodes_no_pixels(monkeypatch):
    features = F.FeaturesDict({"x": F.Image()})
    files = [saved(picture(0, 5, 7), file_format) for file_format in ("png", "jpeg", "bmp")]
    monkeypatch.delattr(image_files, "_decode")
    monkeypatch.delattr(image_files, "decode_into")
    sizes = Decoder(features).measure(serialised(features, [{"x": file} for file in files]))
    assert sizes["x",].tolist() == [[5, 7, 3]] * 3


class TestWhatTfdsCannotStack:
    def test_images_of_several_sizes_in_a_sequence(self):
        images = [picture(0, 2, 3), picture(1, 4, 1)]
        assert as_lists(decode(F.Sequence(F.Image()), images, [])) == [plain(images), []]

    def test_tensors_of_several_shapes_in_a_sequence(self):
        grids = [np.ones((2, 1), np.int64), np.ones((3, 0), np.int64), np.ones((1, 3), np.int64)]
        column = decode(F.Sequence(tensor((None, None), encoding="bytes")), grids)
        assert as_lists(column) == [plain(grids)]


@pytest.mark.parametrize(
    ("feature", "values"),
    [
        (F.Sequence(np.int32, length=2), [[1, 2], [3, 4]]),
        (F.Sequence(tensor((None,)), length=2), [[[1], [2]], [[3, 4], [5, 6]]]),
        (F.Sequence(tensor((None,), encoding="bytes"), length=2), [[[1], [2]], [[3, 4], [5, 6]]]),
        (F.Sequence(F.Sequence(F.Sequence(np.int32), length=2)), [[[[1], []]], []]),
        (F.Sequence(F.Sequence(F.Sequence(np.int32)), length=1), [[[[1], []]], [[]]]),
        (F.Sequence({"box": F.BBoxFeature()}), [[{"box": F.BBox(0.0, 0.5, 1.0, 1.0)}], []]),
        (F.ClassLabel(names=["no", "yes"]), ["yes", -1]),
        (tensor((2,), np.str_), [["a", ""], ["b", "é"]]),
        (tensor((None, 2), np.float64, "zlib"), [np.ones((3, 2)), np.zeros((1, 2))]),
        (tensor((None, None), np.float64, "zlib"), [np.ones((3, 2)), np.zeros((1, 4))]),
        (F.Sequence(F.Sequence(tensor((2,), encoding="zlib"))), [[[[1, 2]], []], [[[3, 4]]]]),
        (tensor((), np.int32, optional=True), [None, 3, None]),
        (tensor((2,), np.float32, optional=True), [[1, 2], None, None, [3, 4]]),
        (F.Text(optional=True), ["a", None]),
        (F.Audio(), [np.array([1, -2]), np.array([3])]),
        (F.Translation(["de", "en"]), [{"de": "Hund", "en": "dog"}]),
        (F.TranslationVariableLanguages(["de", "en"]), [{"de": ["a", "b"], "en": "c"}]),
        (F.Video((None, 4, 6, 3)), [[picture(0), picture(1)], [picture(2)]]),
        (F.LabeledImage(labels=256), [picture(channels=1)]),
    ],
    ids=lambda value: "" if isinstance(value, list) else " ".join(repr(value).split()),
)
def test_other_connectors_are_decoded_as_tfds_decodes_them(feature, values):
    examples = [{"x": value, "n": number} for number, value in enumerate(values)]
    assert_decodes_as_tfds(F.FeaturesDict({"x": feature, "n": np.int64}), examples)


def test_a_nested_dataset_is_decoded_as_a_sequence():
    features = F.FeaturesDict({"steps": F.Dataset({"reward": np.float32})})
    episodes = [{"steps": [{"reward": 1}, {"reward": 2}]}, {"steps": []}]
    columns = Decoder(features).decode(serialised(features, episodes))
    assert as_lists(columns["steps", "reward"]) == [[1, 2], []]


class Doubled(F.Tensor):
    def decode_example(self, value):
        return value * 2


class DoubledInNumpy(Doubled):
    def decode_example_np(self, value):
        return {1: 2, 2: 4}[value]


class TestConnectorsOfOnesOwn:
    def test_its_numpy_decoder_is_used(self):
        feature = F.Sequence(DoubledInNumpy(shape=(), dtype=np.int64))
        assert as_lists(decode(feature, [1, 2], [], [2])) == [[2, 4], [], [4]]

    def test_its_failure_names_the_record(self):
        with pytest.raises(BadRecord, match=r"'x' could not be decoded by TFDS \(KeyE") as raised:
            decode(F.Sequence(DoubledInNumpy(shape=(), dtype=np.int64)), [1, 2], [], [3])
        assert raised.value.row == 2

    @pytest.mark.parametrize(
        "feature",
        [
            Doubled(shape=(), dtype=np.int64),
            F.Audio(file_format="wav", lazy_decode=True, dtype=np.int16),
        ],
        ids=["subclass", "audio"],
    )
    def test_one_that_needs_tensorflow_is_refused(self, feature):
        with pytest.raises(shardsmith.DataError, match=r"'x'.*needs TensorFlow.*`columns`"):
            Decoder(F.FeaturesDict({"x": feature}))

    def test_a_step_of_tensorflows_on_the_whole_example_is_refused(self):
        class Relabelled(F.FeaturesDict):
            def decode_example(self, example, decoders=None):
                return {"n": super().decode_example(example)["n"] + 1}

        with pytest.raises(shardsmith.DataError, match="Relabelled"):
            Decoder(Relabelled({"n": np.int64}))

    def test_it_can_be_left_out(self):
        features = F.FeaturesDict({"x": Doubled(shape=(), dtype=np.int64), "n": np.int64})
        columns = Decoder(features, [("n",)]).decode(serialised(features, [{"x": 1, "n": 5}]))
        assert {place: as_lists(column) for place, column in columns.items()} == {("n",): [5]}


def record(lists):
    """Returns a tf.Example with these lists, of the kinds that their first values have."""
    example = tf.train.Example()
    for key, values in lists.items():
        kind = {int: "int64_list", float: "float_list", bytes: "bytes_list"}[type(values[0])]
        getattr(example.features.feature[key], kind).value.extend(values)
    return example.SerializeToString()


def ragged(values, lengths):
    return {"x/ragged_flat_values": values, "x/ragged_row_lengths_0": lengths}


def raw(data, shape):
    return {"x/value": [data], "x/shape": shape}


NESTED = F.Sequence(F.Sequence(np.int64))
GRID = tensor((None, None), np.uint8, "bytes")
PNG, JPEG = saved(picture()), saved(picture(0, 32, 32), "jpeg")
VAST_PNG = PNG[:16] + (60_000).to_bytes(4, "big") * 2 + PNG[24:]


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize(
    ("feature", "good", "bad", "fault"),
    [
        (np.int64, {"x": [1]}, {"y": [1]}, "is missing"),
        (np.int64, {"x": [1]}, {"x": [1, 2]}, "has 2 values"),
        (np.int64, {"x": [1]}, {"x": [1.0]}, "is not a list of integers"),
        (tensor((None, 2)), {"x": [1, 2]}, {"x": [1, 2, 3]}, "has 3 values"),
        (NESTED, ragged([1], [1]), ragged([1, 2], [1]), "do not add up"),
        (NESTED, ragged([1], [1]), ragged([1], [2, -1]), "row length of -1"),
        (NESTED, ragged([1], [1]), ragged([1], [2**63 - 1] * 2 + [3]), "row length of 92"),
        (F.Sequence(NESTED.feature, 1), ragged([1], [1]), ragged([1], [1, 0]), "has 2 values"),
        (F.Sequence(F.Sequence(np.int64, 1)), ragged([1], [1]), ragged([1, 2], [2]), "length of 2"),
        (tensor((), np.int16, "bytes"), {"x": [b"ab"]}, {"x": [b"abc"]}, "has 3 bytes"),
        (tensor((), np.int16, "bytes"), {"x": [b"ab"]}, {"x": [b"abcd"]}, "has 2 values"),
        (GRID, raw(b"ab", [1, 2]), raw(b"ab", [2]), "2 sizes"),
        (GRID, raw(b"ab", [1, 2]), raw(b"ab", [2, 2]), r"shape \(2, 2\)"),
        (GRID, raw(b"ab", [1, 2]), raw(b"ab", [-1, -2]), r"shape \(-1, -2\)"),
        (GRID, raw(b"ab", [1, 2]), raw(b"", [2**32, 2**32]), r"shape \(4294967296"),
        (GRID, raw(b"ab", [1, 2]), raw(b"", [2**40, 0]), "rows with no values"),
        (F.Image(), {"x": [PNG]}, {"x": [b"text"]}, "no JPEG, PNG"),
        (F.Image(), {"x": [PNG]}, {"x": [PNG[:-40]]}, "cannot be read"),
        (F.Image(), {"x": [PNG]}, {"x": [JPEG[:-99]]}, "cannot be read"),
        (F.Image(), {"x": [PNG]}, {"x": [VAST_PNG]}, "cannot hold 60,000 by 60,000"),
        (F.Image(shape=(32, 32, 3)), {"x": [JPEG]}, {"x": [PNG]}, r"shape is \(4, 6, 3\)"),
        (F.Image(shape=(64, 16, 3)), {"x": [saved(picture(0, 64, 16))]}, {"x": [JPEG]}, "32, 32"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_record_that_does_not_fit_is_named_with_its_feature(feature, good, bad, fault):
    records = as_records([record(good), record(good), record(bad), record(good)])
    with pytest.raises(BadRecord, match=f"'x' .*{fault}") as raised:
        Decoder(F.FeaturesDict({"x": feature})).decode(records)
    assert raised.value.row == 2


@pytest.mark.parametrize("feature", [F.Sequence(np.str_), NESTED, F.Sequence(F.Image())], ids=str)
def test_a_missing_sequence_is_empty_as_in_tfds(feature):
    features = F.FeaturesDict({"x": feature})
    assert_same(Decoder(features).decode(as_records([b""])), [features.deserialize_example(b"")])


def test_sizes_that_tfds_does_not_store_are_refused():
    with pytest.raises(shardsmith.DataError, match=r"'x'.*stores no sizes"):
        Decoder(F.FeaturesDict({"x": F.Sequence(tensor((None,)))}))


def test_records_outside_their_buffer_are_refused():
    records = as_records([record({"x": [1]})])
    records.sizes[0] += 1
    with pytest.raises(ValueError, match="outside their buffer"):
        Decoder(F.FeaturesDict({"x": np.int64})).decode(records)


def test_many_features_are_each_found():
    lists = {f"feature_{number}": [number] for number in range(1500)}
    features = F.FeaturesDict(dict.fromkeys(list(lists)[::2], np.int64))
    columns = Decoder(features).decode(as_records([record(lists)]))
    assert [column.values[0] for column in columns.values()] == list(range(0, 1500, 2))


def test_a_decoder_can_be_pickled():
    decoder = pickle.loads(pickle.dumps(Decoder(F.FeaturesDict({"x": F.Audio()}))))
    assert as_lists(decoder.decode(as_records([record({"x": [1, 2]})]))["x",]) == [[1, 2]]


def test_a_bad_record_can_be_pickled():
    assert pickle.loads(pickle.dumps(BadRecord("reason", 7))).row == 7


class TestPixels:
    RGBA = Image.fromarray(picture(0, 19, 21, 4))
    RGB = RGBA.convert("RGB")
    FILES = {
        "jpeg 4:4:4": saved(RGB, "jpeg", subsampling=0),
        "jpeg 4:2:0": saved(RGB, "jpeg", subsampling=2),
        "progressive jpeg": saved(RGB, "jpeg", progressive=True),
        "grey jpeg": saved(RGB.convert("L"), "jpeg"),
        "padded jpeg": JPEG[:-2] + b"some padding" + JPEG[-2:],
        "keyed png": saved(RGB, transparency=RGB.getpixel((0, 0))),
        "keyed grey png": saved(RGB.convert("L"), transparency=9),
        "palette png": saved(RGB.convert("P"), transparency=0),
        "grey png": saved(RGBA.convert("LA")),
        "rgb png": saved(RGB),
        "rgba png": saved(RGBA),
        "16-bit png": tf.io.encode_png(picture().astype(np.uint16) * 251).numpy(),
    }

    def assert_decodes_as_tfds(self, file, shape, dtype=np.uint8):
        features = F.FeaturesDict({"x": F.Image(shape=shape, dtype=dtype)})
        assert_decodes_as_tfds(features, [{"x": file}])

    @pytest.mark.parametrize("name", FILES)
    def test_they_are_tensorflows_for_any_channels_and_depth(self, name):
        for channels in [None, 1, 3] if "jpeg" in name else [None, 1, 3, 4]:
            for dtype in (np.uint8, np.uint16):
                self.assert_decodes_as_tfds(self.FILES[name], (None, None, channels), dtype)

    def test_cmyk(self):
        cmyk = Image.frombytes("CMYK", self.RGBA.size, self.RGBA.tobytes())
        self.assert_decodes_as_tfds(saved(cmyk, "jpeg"), (None, None, 3))

    def test_bmp(self):
        self.assert_decodes_as_tfds(saved(self.RGB, "bmp"), (None, None, 3))

    def test_bmp_with_its_rows_from_the_top_down(self):
        file = saved(self.RGB, "bmp")
        height = (-19).to_bytes(4, "little", signed=True)
        self.assert_decodes_as_tfds(file[:22] + height + file[26:], (None, None, 3))

    def test_gif(self):
        file = saved(self.RGB, "gif", save_all=True, append_images=[self.RGB.rotate(90)])
        self.assert_decodes_as_tfds(file, (None, None, None, 3))

    def test_lost_pixels_are_warned_of(self, warned):
        decode(F.Image(), JPEG[:-99] + JPEG[-2:])
        assert "lost some of its pixels" in warned()


class TestColumns:
    EXAMPLES = [[[1], [2, 3]], [], [[], [4]], [[5, 6, 7]]]

    @pytest.fixture(params=["nested", "long", "fixed"])
    def column(self, request):
        if request.param == "fixed":
            return FlatColumn(np.arange(8).reshape(4, 2)).rows(1, 4)
        if request.param == "long":
            return FlatColumn(
                np.arange(2000), (np.array([0, 1, 2, 2, 4]), np.arange(5) * 500)
            ).rows(1, 4)
        return decode(NESTED, *self.EXAMPLES).rows(1, 4)

    @pytest.mark.parametrize("rows", [[2, 0, 2, 1], []])
    def test_taking_rows(self, column, rows):
        assert as_lists(column.take(np.array(rows))) == [as_lists(column)[row] for row in rows]

    def test_concatenating(self, column):
        joined = FlatColumn.concatenate([column.rows(2, 3), column.rows(0, 0), column])
        assert as_lists(joined) == as_lists(column)[2:] + as_lists(column)
