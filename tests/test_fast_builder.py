"""A generator's builder gives what TFDS's own writer does, once its base class is changed."""

import io
import pickle

import numpy as np
import pytest
import tensorflow_datasets as tfds
from hypothesis import given, settings
from hypothesis import strategies as st

import shardsmith
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, picture, saved, shard_bytes

F = tfds.features
Config = tfds.download.DownloadConfig
OVERWRITE = Config(download_mode=tfds.GenerateMode.REUSE_CACHE_IF_EXISTS)
NUMBER = {"n": np.int64}


def builder_of(features, examples, **info):
    """Returns a class with one split. `examples` is a list, or a function that yields."""

    class Yielded(shardsmith.FastBuilder, skip_registration=True):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            connector = F.FeaturesDict(features) if isinstance(features, dict) else features
            return tfds.core.DatasetInfo(builder=self, features=connector, **info)

        def _split_generators(self, dl_manager):
            return {tfds.Split.TRAIN: self._generate_examples()}

        def _generate_examples(self):
            return examples() if callable(examples) else examples

    return Yielded


def numbered(keys):
    return [(key, {"n": number}) for number, key in enumerate(keys)]


@pytest.fixture
def prepare(data_dir):
    def prepare(builder_class, download_config=None, **arguments):
        builder = builder_class(data_dir=data_dir, **arguments)
        builder.download_and_prepare(download_config=download_config)
        return builder

    return prepare


CONNECTORS = {
    "text": (F.Text(), ["é\0", b"\xff", "", np.str_("a")]),
    "int8": (np.int8, [-128, np.int8(3), np.int64(4), True, "7", np.array(1, np.int8)]),
    "uint64": (np.uint64, [2**64 - 1, 0]),
    "float16": (np.float16, [0.1, 1]),
    "float": (np.float32, [0.1, 3, None, float("inf"), np.float64(0.2)]),
    "bool": (np.bool_, [True, 0, np.False_]),
    "label": (F.ClassLabel(names=["a", "b"]), ["b", 0, -1, b"a", np.int64(1)]),
    "matrix": (F.Tensor(shape=(None, 2), dtype=np.int32), [[[1, 2]], np.ones((0, 2), np.int32)]),
    "words": (F.Tensor(shape=(None,), dtype=np.str_), [["a", "b"], []]),
    "raw": (F.Tensor(shape=(None, None), dtype=np.float64, encoding="bytes"), [[[0.1]], [[1, 2]]]),
    "zlib": (F.Tensor(shape=(2,), dtype=np.uint8, encoding="zlib"), [[1, 2]]),
    "image": (F.Image(), [picture(), saved(picture(1))]),
    "audio": (F.Audio(), [np.arange(5)]),
    "box": (F.BBoxFeature(), [F.BBox(0.1, 0.2, 0.3, 0.4)]),
    "pair": (F.Translation(["de", "en"]), [{"de": "ja", "en": "yes"}]),
    "some": (F.TranslationVariableLanguages(["de", "en"]), [{"de": ["ja", "jo"], "en": "yes"}]),
    "nested": (F.Sequence(F.Sequence(np.float32)), [[[0.5], []], [], np.ones((2, 2), np.float32)]),
    "fixed": (F.Sequence(np.int64, length=2), [(1, 2), [3, np.int64(4)]]),
    "objects": (
        F.Sequence({"tags": F.Sequence(F.Text()), "at": F.Tensor(shape=(2,), dtype=np.int64)}),
        [[{"tags": ["a"], "at": [1, 2]}], {"tags": [[], ["b"]], "at": [[1, 2], [3, 4]]}, []],
    ),
    "grids": (
        F.Sequence(F.Tensor(shape=(None, None), dtype=np.uint8, encoding="zlib")),
        [[[[1]], [[1, 2]]], []],
    ),
    "steps": (F.Dataset({"reward": np.float32}), [[{"reward": 1.0}, {"reward": 2.0}], []]),
}
ONLY_FOR_TFDS = {
    "optional": (F.Tensor(shape=(), dtype=np.int64, optional=True), [None, 1]),
    "varying": (F.Sequence(F.Tensor(shape=(None,), dtype=np.int64)), [[[1], [2]], [[1, 2]]]),
}


@pytest.mark.parametrize("table", [CONNECTORS, CONNECTORS | ONLY_FOR_TFDS], ids=["fast", "slow"])
def test_every_connector_matches_tfds(table):
    features = {name: feature for name, (feature, _) in table.items()}
    examples = [
        (row, {name: values[row % len(values)] for name, (_, values) in table.items()})
        for row in range(6)
    ]
    assert_matches_reference(builder_of(features, examples))


def test_features_need_not_be_a_plain_dict():
    assert_matches_reference(builder_of(F.Sequence(NUMBER), [(0, {"n": [1, 2]}), (1, [])]))


@settings(max_examples=6)
@given(st.lists(st.integers() | st.text("é/x", min_size=1), min_size=1, unique=True))
def test_any_keys_give_the_order_of_tfds(keys):
    odd_keys = [b"\xff", "a\\b", True, np.array([0.5]).astype(str)]
    assert_matches_reference(builder_of(NUMBER, numbered(keys + odd_keys)))


@pytest.mark.parametrize(
    ("keys", "is_ordered"),
    [
        (range(60), False),
        (range(60), True),
        ([(number * 37) % 60 - 9 for number in range(60)], True),
        ("zebra", True),
    ],
)
def test_a_split_beyond_memory_matches_tfds(keys, is_ordered, tune):
    tune(piece_bytes=300, pile_bytes=400, fan_out_bits=2)
    builder_class = builder_of(NUMBER, numbered(keys), disable_shuffling=is_ordered)
    assert_matches_reference(builder_class, download_config=Config(num_shards=3))


def test_a_generator_may_reuse_its_buffers_and_close_its_files():
    def examples():
        example = {"array": np.zeros(2, np.int64), "list": []}
        for number in range(3):
            example["array"] += 1
            example["list"].append(number)
            with io.BytesIO(saved(picture(number))) as example["image"]:
                yield number, example

    array = F.Tensor(shape=(2,), dtype=np.int64)
    features = {"array": array, "list": F.Sequence(np.int64), "image": F.Image()}
    assert_matches_reference(builder_of(features, examples))


@pytest.mark.parametrize(("repeat", "is_ordered"), [("7", False), (7, True)])
def test_a_repeated_key_is_named(repeat, is_ordered, prepare, tune):
    tune(piece_bytes=64)
    builder_class = builder_of(NUMBER, numbered([1, 7, 8, repeat]), disable_shuffling=is_ordered)
    with pytest.raises(shardsmith.DataError, match=r"examples 2 and 4 have the same key, '?7"):
        prepare(builder_class)


def test_ignored_duplicates_match_tfds_and_are_counted(warned):
    builder_class = builder_of(NUMBER, numbered([1, 2, "1"]))
    assert_matches_reference(builder_class, download_config=Config(ignore_duplicates=True))
    assert "left 1 example out" in warned()


@pytest.mark.parametrize(
    ("feature", "value", "change"),
    [
        (np.int64, 1.5, "1.5 to 1"),
        (np.bool_, 2, "2 to True"),
        (np.bool_, None, "None to False"),
        (np.float64, 0.1, "0.1 to 0.10000000149"),
        (F.Sequence(np.float16), [1.0, 1e6], "1000000.0 to inf"),
        (F.Tensor(shape=(1,), dtype=np.int32, encoding="bytes"), [2.5], "2.5 to 2"),
        (F.ClassLabel(num_classes=3), 1.5, "1.5 to 1"),
        (F.Audio(), np.array([0.5]), "0.5 to 0"),
        (F.Tensor(shape=(), dtype=np.int64, optional=True), 1.5, "1.5 to 1"),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_value_that_tfds_would_change_is_a_warning(feature, value, change, prepare, warned):
    prepare(builder_of({"x": feature}, [(0, {"x": value})]))
    assert f"'x' changed as they were stored, such as {change}" in warned()


def test_sound_values_give_no_warning(prepare, warned):
    features = {"a": np.float32, "b": np.float64, "c": np.int64}
    prepare(builder_of(features, [(0, {"a": np.float64(0.1), "b": 0.5, "c": 2.0})]))
    assert warned() == ""


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        (("k", {"o": [{"n": "x"}]}), "example 1, key 'k': In 'o': In 'n': invalid literal"),
        (("k", {}), "It lacks 'o'"),
        (("k", {"o": [], "p": 1}), "It has 'p'"),
        (("k", {"o": [{"n": 2**63}]}), "too large"),
        ((1.5, {"o": []}), "Invalid key type"),
        ({"o": []}, "Yield a key and an example"),
    ],
)
def test_a_bad_example_is_named(pair, message, prepare):
    with pytest.raises(shardsmith.DataError, match=message):
        prepare(builder_of({"o": F.Sequence(NUMBER)}, [pair]))


def test_an_empty_split_is_refused(prepare):
    with pytest.raises(shardsmith.DataError, match="'train' has no examples"):
        prepare(builder_of(NUMBER, []))


def test_a_generator_that_raises_leaves_the_old_dataset(prepare):
    def failing():
        yield 0, {"n": 0}
        raise ZeroDivisionError

    old = prepare(builder_of(NUMBER, numbered("ab")))
    before = shard_bytes(old)
    with pytest.raises(ZeroDivisionError):
        prepare(builder_of(NUMBER, failing), OVERWRITE)
    assert shard_bytes(old) == before


def test_changed_code_is_a_warning_when_the_dataset_is_reused(prepare, warned):
    prepare(builder_of(NUMBER, lambda: numbered("ab")))
    prepare(builder_of(NUMBER, lambda: numbered("abc")))
    assert "_generate_examples changed" in warned()


def test_a_trial_gives_way_to_the_full_dataset(prepare):
    builder_class = builder_of(NUMBER, numbered("abc"))
    assert len(column(prepare(builder_class, Config(max_examples_per_split=1)), "n")) == 1
    assert len(column(prepare(builder_class), "n")) == 3


class Legacy(shardsmith.FastBuilder, skip_registration=True):
    VERSION = tfds.core.Version("1.0.0")
    BUILDER_CONFIGS = (tfds.core.BuilderConfig(name="one"), tfds.core.BuilderConfig(name="two"))

    def _info(self):
        features = F.FeaturesDict({"label": F.ClassLabel()})
        return tfds.core.DatasetInfo(
            builder=self, features=features, metadata=tfds.core.MetadataDict()
        )

    def _split_generators(self, dl_manager):
        self.info.features["label"].names = ["one", "two"]
        return [tfds.core.SplitGenerator(name, {"split": name}) for name in ("train", "test")]

    def _generate_examples(self, split):
        yield 0, {"label": self.builder_config.name}
        self.info.metadata[split] = "done"


def test_configs_late_labels_and_legacy_splits_match_tfds():
    assert_matches_reference(Legacy, config="two")


def test_metadata_is_stored(prepare):
    stored = tfds.builder_from_directory(prepare(Legacy).data_dir)
    assert dict(stored.info.metadata) == {"train": "done", "test": "done"}


def test_a_rebuilt_dataset_verifies_and_loads(prepare, data_dir):
    prepare(Legacy, config="two")
    builder = prepare(Legacy, OVERWRITE, config="two")
    shardsmith.verify(builder)
    batch = next(
        iter(shardsmith.batches("legacy/two", split="test", batch_size=1, data_dir=data_dir))
    )
    assert batch["label"].tolist() == [1]
    assert len(list(builder.as_dataset(split="train"))) == 1


def test_a_builder_pickles_after_a_build(prepare):
    builder = prepare(Legacy)
    assert pickle.loads(pickle.dumps(builder)).data_dir == builder.data_dir


def test_the_file_format_is_kept(prepare):
    builder = prepare(Legacy, file_format="array_record")
    assert list(builder.as_data_source(split="train")) == [{"label": 0}]


def test_an_overridden_writer_is_used_with_a_warning(prepare, warned):
    class OwnWriter(Legacy, skip_registration=True):
        def _example_writer(self):
            return super()._example_writer()

    shardsmith.verify(prepare(OwnWriter))
    assert "overrides _example_writer" in warned()


def test_a_beam_transform_is_written_beside_a_generator(prepare):
    import apache_beam as beam

    class Mixed(builder_of(NUMBER, numbered("ab")), skip_registration=True):
        def _split_generators(self, dl_manager):
            return {"test": beam.Create(numbered("abc")), "train": self._generate_examples()}

    builder = prepare(Mixed, Config(beam_runner="FnApiRunner"))
    shardsmith.verify(builder)
    assert sorted(column(builder, "n", "test")) == [0, 1, 2]
    assert sorted(column(builder, "n")) == [0, 1]


class LocalFiles:
    """Stands in for a download manager, and answers every request with one path."""

    downloaded_size = 0

    def __init__(self, path):
        self.download = self.download_and_extract = lambda _: path


@pytest.mark.parametrize(
    ("name", "file", "content"),
    [
        ("iris", "iris.data", "5.1,3.5,1.4,0.2,Iris-setosa\n6.3,3.3,6.0,2.5,Iris-virginica\n"),
        ("tiny_shakespeare", "input.txt", "To be made up.\n" * 20),
        (
            "trec",
            "labels.txt",
            "DESC:manner How is it made ?\nNUM:date When was it ?\nHUM:ind Who is it ?\n",
        ),
    ],
    ids=["iris", "tiny_shakespeare", "trec"],
)
def test_builders_of_tfds_match_themselves(name, file, content, write):
    path = write(file, content)
    files = {"iris": path.parent, "trec": {"train": path, "test": path}}.get(name, path)

    class Fast(tfds.builder_cls(name), shardsmith.FastBuilder, skip_registration=True):
        def _make_download_manager(self, **_):
            return LocalFiles(files)

    Fast.__module__ = tfds.builder_cls(name).__module__  # Its description lies beside that.
    assert_matches_reference(Fast)
