"""`shardsmith.load` against `tfds.load`, and lookups against dicts."""

import pickle
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given, settings

import shardsmith
from shardsmith import DataError, Lookup
from tests.helpers import picture, plain, saved
from tests.test_reference import random_tables

features = tfds.features


def one_by_one(batches):
    def split(batch):
        if not isinstance(batch, dict):
            return batch
        return [
            dict(zip(batch, row, strict=True))
            for row in zip(*map(split, batch.values()), strict=True)
        ]

    return [example for batch in batches for example in split(plain(batch))]


def assert_same_as_tfds(builder, split="train"):
    expected = plain(list(builder.as_dataset(split=split)))
    assert one_by_one(shardsmith.load(builder, split, batch_size=2, ragged=True)) == expected


@given(table=random_tables())
@settings(max_examples=25)
def test_random_schemas(table):
    with tempfile.TemporaryDirectory() as folder:
        assert_same_as_tfds(shardsmith.build(table, name="a", data_dir=folder, num_shards=2))


KINDS = {
    "label": (features.ClassLabel(names=["a", "b"]), lambda n: n % 2),
    "box": (
        features.Sequence(features.BBoxFeature()),
        lambda n: [features.BBox(0.0, 0.0, 0.5, 1.0)] * n,
    ),
    "fixed list": (features.Sequence(np.float16, length=2), lambda n: [n, 0.5]),
    "inner shape": (
        features.Tensor(shape=(None, 2), dtype=np.int8),
        lambda n: np.ones((n, 2), np.int8),
    ),
    "later axis": (
        features.Tensor(shape=(2, None), dtype=np.int8),
        lambda n: np.ones((2, n + 1), np.int8),
    ),
    "zlib": (
        features.Tensor(shape=(None, None), dtype=np.int8, encoding="zlib"),
        lambda n: np.ones((n + 1, 2), np.int8),
    ),
    "optional": (features.Scalar(np.int64, optional=True), lambda n: n or None),
    "image": (features.Image(), lambda n: picture(n, n + 1)),
    "images": (features.Sequence(features.Image(shape=(4, 6, 3))), lambda n: [picture(n)] * n),
    "audio": (features.Audio(), lambda n: np.arange(n + 1)),
    "translation": (features.Translation(["de", "en"]), lambda n: {"de": "a" * n, "en": "b"}),
}


@pytest.mark.parametrize("kind", KINDS)
def test_datasets_that_tfds_built(data_dir, kind):
    feature, value = KINDS[kind]
    builder = tfds.dataset_builders.store_as_tfds_dataset(
        name="stock",
        version="1.0.0",
        data_dir=data_dir,
        features=features.FeaturesDict({"x": feature}),
        split_datasets={"train": [(n, {"x": value(n)}) for n in range(5)]},
    )
    assert_same_as_tfds(builder)
    assert plain(list(shardsmith.load(builder))) == plain(list(builder.as_dataset(split="train")))
    assert len(one_by_one(shardsmith.load(builder, batch_size=2))) == 5


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    table = pa.table({"n": range(900), "t": [[7] * (n % 5) for n in range(900)]})
    folder = tmp_path_factory.mktemp("data")
    source = {"train": table, "test": table.slice(0, 20)}
    return shardsmith.build(
        source, name="numbers", data_dir=folder, num_shards=18, supervised_keys=["t", "n"]
    )


def ids(batches):
    return [n for batch in batches for n in plain(batch["n"])]


@pytest.mark.parametrize(
    "split", ["train", "train[7:401]+test[-50%:]", "all", "test[:1]", "train[75:]"]
)
def test_order_and_cardinality(numbers, split):
    batches = shardsmith.load("numbers", split, batch_size=64, data_dir=numbers.data_dir_root)
    expected = [plain(each["n"]) for each in numbers.as_dataset(split=split)]
    assert (ids(batches), len(batches)) == (expected, -(-len(expected) // 64))


def test_large_records_keep_their_order(data_dir):
    table = pa.table({"n": range(60), "filler": ["x" * 70_000] * 60})
    builder = shardsmith.build(table, name="large", data_dir=data_dir, num_shards=3)
    for split in ["train", "train[7:55]"]:
        expected = [plain(each["n"]) for each in builder.as_dataset(split=split)]
        assert ids(shardsmith.load(builder, split, batch_size=8)) == expected


def test_shuffling_is_seeded_and_changes_each_epoch(numbers):
    one, other = (shardsmith.load(numbers, batch_size=64, shuffle=True, seed=1) for _ in range(2))
    first, second = ids(one), ids(one)
    assert [first, second] == [ids(other), ids(other)]
    assert first != second
    assert sorted(second) == list(range(900))


def test_hosts_share_the_examples(numbers):
    contexts = [tf.distribute.InputContext(7, host) for host in range(7)]
    shares = [ids(shardsmith.load(numbers, batch_size=9, input_context=each)) for each in contexts]
    assert sorted(n for share in shares for n in share) == list(range(900))
    even = [
        shardsmith.load(numbers, batch_size=43, input_context=each, drop_remainder=True)
        for each in contexts
    ]
    assert {len(each) for each in even} == {2}
    assert even[0].element_spec["t"].shape.as_list() == [43, None]


def test_columns_and_supervised_keys(numbers):
    assert [*shardsmith.load(numbers, batch_size=2, columns=["n"]).element_spec] == ["n"]
    inputs, target = next(
        iter(shardsmith.load(numbers, batch_size=9, as_supervised=True, masks=True))
    )
    assert plain(tf.math.count_nonzero(inputs["t_mask"], 1)) == plain(target % 5)
    swapped = shardsmith.load(numbers, batch_size=9, as_supervised=("n", "t"))
    assert plain(next(iter(swapped))) == plain([target, inputs["t"]])


def test_buckets(numbers):
    batches = list(shardsmith.load(numbers, batch_size=50, buckets=[0, 2]))
    assert {frozenset(plain(batch["n"] % 5)) for batch in batches} == {
        *map(frozenset, [[0], [1, 2], [3, 4]])
    }
    assert sorted(ids(batches)) == list(range(900))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"columns": ["tt"]}, "no feature 'tt'"),
        ({"as_supervised": ("t", "y")}, "no feature 'y'"),
        ({"split": "dev"}, "has 'train', 'test'"),
        ({"mask": True}, "Did you mean 'masks'"),
        ({"values": {"t": 0.5}}, "pad value of 't'"),
    ],
)
def test_refused_when_defined(numbers, options, expected):
    with pytest.raises(DataError, match=expected):
        shardsmith.load(numbers, batch_size=2, **options)


def test_a_dataset_that_is_not_built(data_dir):
    with pytest.raises(DataError, match="No dataset 'absent' is built"):
        shardsmith.load("absent", data_dir=data_dir)


def test_array_record_with_collate(build, data_dir):
    rows = [
        {"t": "a", "s": [[1], [], [2, 3]], "f": [0.5]},
        {"t": "", "s": [], "f": []},
        {"t": "b", "s": [[4]], "f": []},
    ]
    options = {"values": -1, "masks": True}
    (expected,) = shardsmith.load(build(pa.Table.from_pylist(rows)), batch_size=3, **options)
    name = build(pa.Table.from_pylist(rows), file_format="array_record").name
    source = tfds.data_source(name, split="train", data_dir=data_dir)
    collate = pickle.loads(pickle.dumps(shardsmith.collate(source, **options)))
    assert plain(collate(list(source))) == plain(expected)


def test_lookup_takes_any_shape():
    lookup = Lookup({"a": 5, "b": 6}, default=-1)
    assert plain([lookup("b"), lookup(tf.constant([["a", "?"]])), lookup([["a"], []])]) == [
        6,
        [[5, -1]],
        [[5], []],
    ]
    several = Lookup({1: {"name": "x", "price": 0.1}, 2**40: {"name": "y", "price": 2.0}})
    found = several(tf.constant([1], tf.int32))
    assert (plain(found["name"]), found["price"].dtype) == (["x"], tf.float32)


def test_unknown_key_is_named():
    keys = tf.data.Dataset.from_tensors(["a", "prod_9"]).map(Lookup({"a": 1}))
    with pytest.raises(tf.errors.InvalidArgumentError, match="prod_9"):
        list(keys)


def test_bad_lookups():
    with pytest.raises(DataError, match="'id' has keys twice: 7"):
        Lookup.from_frame(pd.DataFrame({"id": [7, 7], "x": [1, 2]}), "id")
    with pytest.raises(DataError, match="'key' has missing values, or mixes"):
        Lookup({"a": 1, 2: 2})
    with pytest.raises(DataError, match="default of 'value'"):
        Lookup({"a": "x"}, default=-1)
    with pytest.raises(DataError, match="'n' is int64, and the keys are text"):
        shardsmith.join(
            tf.data.Dataset.from_tensors({"n": np.int64(1)}),
            pd.DataFrame({"n": ["1"], "x": [1]}),
            "n",
        )


def test_stored_lookup_and_new_labels(write, build, source):
    for name in ("prod_001.png", "prod_002.png"):
        write(name, saved(picture()))
    write("categories.csv", "product_id,category\nprod_001,shoe\nprod_002,hat\n")
    batches = shardsmith.load(built := build(source), batch_size=2)
    (batch,) = batches
    assert (
        plain(Lookup.from_dataset(built)(batch["product_id"])) == plain(batch["category"]) == [1, 0]
    )
    frame = pd.DataFrame({"number": [2, 1], "category": [20, 10]})
    (joined,) = shardsmith.join(batches, frame, "file_name", key="number", id_pattern=r"_(\d+)")
    assert plain(joined["category"]) == [10, 20]


def test_mistaken_arguments_are_named(write, build):
    built = build(write("a.csv", "x\n1\n"))
    calls = {
        "reads one split": lambda: shardsmith.load(built, ["train", "test"]),
        "takes an augment.Compose": lambda: shardsmith.load(built, augment=abs),
        "must be a pandas DataFrame": lambda: shardsmith.join(shardsmith.load(built), "a.csv", "x"),
        "one split's data source": lambda: shardsmith.collate([{"x": 1}]),
    }
    for message, call in calls.items():
        with pytest.raises(shardsmith.DataError, match=message):
            call()
