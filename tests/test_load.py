"""Tests `shardsmith.load` against `tfds.load`."""

import math
import pickle
import tempfile

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given, settings

import shardsmith
from shardsmith import DataError
from tests.helpers import picture, plain
from tests.test_reference import random_tables

features = tfds.features


def unbatch(batch):
    """Turns a dict of lists, which may be nested, into a list of dicts."""
    if not isinstance(batch, dict):
        return batch
    columns = [unbatch(column) for column in batch.values()]
    return [dict(zip(batch, row, strict=True)) for row in zip(*columns, strict=True)]


def examples_in(batches):
    return [example for batch in batches for example in unbatch(plain(batch))]


def loaded_by_tfds(builder, split="train"):
    return plain(list(builder.as_dataset(split=split)))


@given(table=random_tables())
@settings(max_examples=25)
def test_any_table_loads_as_in_tfds(table):
    with tempfile.TemporaryDirectory() as folder:
        builder = shardsmith.build(table, name="a", data_dir=folder, num_shards=2)
        batches = shardsmith.load(builder, batch_size=2, ragged=True)
        assert examples_in(batches) == loaded_by_tfds(builder)


# For each kind of feature: its connector, and a function that gives its value in example n.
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


@pytest.fixture(scope="module", params=KINDS)
def stock_dataset(request, tmp_path_factory):
    """Returns a dataset of five examples of one kind of feature, which TFDS itself built."""
    feature, make_value = KINDS[request.param]
    return tfds.dataset_builders.store_as_tfds_dataset(
        name="stock",
        version="1.0.0",
        data_dir=tmp_path_factory.mktemp("data"),
        features=features.FeaturesDict({"x": feature}),
        split_datasets={"train": [(n, {"x": make_value(n)}) for n in range(5)]},
    )


def test_stock_dataset_loads_as_single_examples(stock_dataset):
    assert plain(list(shardsmith.load(stock_dataset))) == loaded_by_tfds(stock_dataset)


def test_stock_dataset_loads_as_ragged_batches(stock_dataset):
    batches = shardsmith.load(stock_dataset, batch_size=2, ragged=True)
    assert examples_in(batches) == loaded_by_tfds(stock_dataset)


def test_stock_dataset_loads_as_padded_batches(stock_dataset):
    assert len(examples_in(shardsmith.load(stock_dataset, batch_size=2))) == 5


@pytest.fixture(scope="module")
def numbers(tmp_path_factory):
    """Returns a dataset in which example `n` has a list `t` of length n % 5."""
    table = pa.table({"n": range(900), "t": [[7] * (n % 5) for n in range(900)]})
    folder = tmp_path_factory.mktemp("data")
    source = {"train": table, "test": table.slice(0, 20)}
    return shardsmith.build(
        source, name="numbers", data_dir=folder, num_shards=18, supervised_keys=["t", "n"]
    )


def ids(batches):
    return [n for batch in batches for n in plain(batch["n"])]


def ids_in_tfds(builder, split):
    return [plain(example["n"]) for example in builder.as_dataset(split=split)]


SPLITS = ["train", "train[7:401]+test[-50%:]", "all", "test[:1]", "train[75:]"]


@pytest.mark.parametrize("split", SPLITS)
def test_order_is_that_of_tfds(numbers, split):
    batches = shardsmith.load("numbers", split, batch_size=64, data_dir=numbers.data_dir_root)
    assert ids(batches) == ids_in_tfds(numbers, split)


@pytest.mark.parametrize("split", SPLITS)
def test_number_of_batches_is_known(numbers, split):
    batches = shardsmith.load(numbers, split, batch_size=64)
    assert len(batches) == math.ceil(len(ids_in_tfds(numbers, split)) / 64)


@pytest.mark.parametrize("split", ["train", "train[7:55]"])
def test_large_records_keep_their_order(data_dir, split):
    table = pa.table({"n": range(60), "filler": ["x" * 70_000] * 60})
    builder = shardsmith.build(table, name="large", data_dir=data_dir, num_shards=3)
    assert ids(shardsmith.load(builder, split, batch_size=8)) == ids_in_tfds(builder, split)


def two_shuffled_epochs(builder):
    batches = shardsmith.load(builder, batch_size=64, shuffle=True, seed=1)
    return [ids(batches), ids(batches)]


def test_seed_gives_the_same_epochs_each_time(numbers):
    assert two_shuffled_epochs(numbers) == two_shuffled_epochs(numbers)


def test_each_epoch_has_a_new_order(numbers):
    first, second = two_shuffled_epochs(numbers)
    assert first != second


def test_shuffled_epoch_has_every_example_once(numbers):
    _, second = two_shuffled_epochs(numbers)
    assert sorted(second) == list(range(900))


def load_on_seven_hosts(builder, **options):
    contexts = [tf.distribute.InputContext(7, host) for host in range(7)]
    return [shardsmith.load(builder, input_context=context, **options) for context in contexts]


def test_hosts_share_the_examples(numbers):
    shares = load_on_seven_hosts(numbers, batch_size=9)
    assert sorted(n for share in shares for n in ids(share)) == list(range(900))


def test_drop_remainder_gives_hosts_equally_many_batches(numbers):
    # Uneven shares would have 128 or 129 examples, and 129 would fill a third batch.
    shares = load_on_seven_hosts(numbers, batch_size=43, drop_remainder=True)
    assert [len(share) for share in shares] == [2] * 7


def test_drop_remainder_makes_the_batch_size_static(numbers):
    batches = shardsmith.load(numbers, batch_size=43, drop_remainder=True)
    assert batches.element_spec["t"].shape.as_list() == [43, None]


def test_columns_picks_the_features(numbers):
    assert list(shardsmith.load(numbers, batch_size=2, columns=["n"]).element_spec) == ["n"]


def first_batch(builder, **options):
    return next(iter(shardsmith.load(builder, batch_size=9, **options)))


def test_supervised_input_comes_with_its_mask(numbers):
    inputs, target = first_batch(numbers, as_supervised=True, masks=True)
    assert plain(tf.math.count_nonzero(inputs["t_mask"], axis=1)) == plain(target % 5)
    assert plain(inputs["t"]) == plain(first_batch(numbers)["t"])


def test_supervised_keys_can_be_given_at_loading(numbers):
    batch = first_batch(numbers)
    assert plain(first_batch(numbers, as_supervised=("n", "t"))) == plain([batch["n"], batch["t"]])


def test_batch_has_lengths_from_one_bucket(numbers):
    batches = shardsmith.load(numbers, batch_size=50, buckets=[0, 2])
    lengths = {frozenset(plain(batch["n"] % 5)) for batch in batches}
    assert lengths == {frozenset([0]), frozenset([1, 2]), frozenset([3, 4])}


def test_buckets_lose_no_example(numbers):
    batches = shardsmith.load(numbers, batch_size=50, buckets=[0, 2])
    assert sorted(ids(batches)) == list(range(900))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"columns": ["tt"]}, "no feature 'tt'"),
        ({"as_supervised": ("t", "y")}, "no feature 'y'"),
        ({"split": "dev"}, "has 'train', 'test'"),
        ({"split": ["train", "test"]}, "reads one split"),
        ({"mask": True}, "Did you mean 'masks'"),
        ({"values": {"t": 0.5}}, "pad value of 't'"),
        ({"augment": abs}, "takes an augment.Compose"),
    ],
)
def test_bad_option_is_refused_before_anything_is_read(numbers, options, expected):
    with pytest.raises(DataError, match=expected):
        shardsmith.load(numbers, batch_size=2, **options)


def test_dataset_that_is_not_built_is_refused(data_dir):
    with pytest.raises(DataError, match="No dataset 'absent' is built"):
        shardsmith.load("absent", data_dir=data_dir)


def test_pickled_collate_pads_an_array_record_as_load_would(build, data_dir):
    table = pa.Table.from_pylist(
        [
            {"t": "a", "s": [[1], [], [2, 3]], "f": [0.5]},
            {"t": "", "s": [], "f": []},
            {"t": "b", "s": [[4]], "f": []},
        ]
    )
    options = {"values": -1, "masks": True}
    (expected,) = shardsmith.load(build(table), batch_size=3, **options)
    name = build(table, file_format="array_record").name
    source = tfds.data_source(name, split="train", data_dir=data_dir)
    collate = pickle.loads(pickle.dumps(shardsmith.collate(source, **options)))
    assert plain(collate(list(source))) == plain(expected)


def test_collate_refuses_examples_in_place_of_a_source():
    with pytest.raises(DataError, match="one split's data source"):
        shardsmith.collate([{"x": 1}])


# Options as NumPy arrays.


def test_buckets_may_be_an_array(numbers):
    batches = shardsmith.load(numbers, batch_size=50, buckets=np.array([0, 2]))
    assert sorted(ids(batches)) == list(range(900))


def test_empty_columns_leave_the_choice_to_as_supervised(numbers):
    batches = shardsmith.load(numbers, batch_size=2, columns=[], as_supervised=("t", "n"))
    assert len(batches.element_spec) == 2


def test_columns_may_be_an_array(numbers):
    batches = shardsmith.load(numbers, columns=np.array(["n", "t"]), as_supervised=True)
    assert len(batches.element_spec) == 2


# Hosts with buckets.


def steps_of_hosts(builder, host_count, **options):
    contexts = [tf.distribute.InputContext(host_count, host) for host in range(host_count)]
    return [
        sum(1 for _ in shardsmith.load(builder, input_context=each, drop_remainder=True, **options))
        for each in contexts
    ]


@pytest.mark.parametrize("declared", ["list[int64]", "float64[?]"])  # The second is decoded singly.
def test_hosts_with_buckets_take_equally_many_steps(build, declared):
    table = pa.table({"t": [[7] * length for length in (1, 1, 1, 1, 1, 9, 9, 9)]})
    builder = build(table, features={"t": declared})
    assert steps_of_hosts(builder, 2, batch_size=2, buckets=[5]) == [1, 1]


def test_hosts_with_buckets_give_up_few_batches(numbers):
    # 300 examples fill at most 42 batches of 7, and three buckets can each hold back 6.
    assert steps_of_hosts(numbers, 3, batch_size=7, buckets=[0, 2], shuffle=True) == [41] * 3


def test_one_host_with_buckets_gets_every_full_batch(numbers):
    assert steps_of_hosts(numbers, 1, batch_size=60, buckets=[0, 2]) == [15]


# Shuffling what is stored in the source's order.

SORTED = pa.table({"label": ["a"] * 30 + ["b"] * 30})


def test_sorted_dataset_that_outgrows_the_default_buffer_is_warned_of(build, warned):
    shardsmith.load(build(pa.table({"n": np.arange(20_001)})), shuffle=True)
    assert "mixes only 20,000 examples at a time" in warned()


@pytest.mark.parametrize(
    ("split", "buffer"), [("train", 9), ("train[:50%]", 9), ("train+test", 9), ("test", 20_000)]
)
def test_default_buffer_follows_the_records_that_are_read(
    write, build, source, warned, monkeypatch, split, buffer
):
    monkeypatch.setattr("shardsmith.loading.tf.records._SHUFFLE_BYTES", 1_000_000)
    write("train.csv", "text\n" + "".join(f"{'x' * 100_000} {row}\n" for row in range(30)))
    write("test.csv", "text\n" + "".join(f"row {row}\n" for row in range(20_001)))
    shardsmith.load(build(source), split, shuffle=True)
    assert f"mixes only {buffer:,} examples at a time" in warned()


def test_sorted_dataset_shared_among_hosts_is_warned_of(build, warned):
    shardsmith.load(build(SORTED), shuffle=True, input_context=tf.distribute.InputContext(2, 0))
    assert "each host shuffles only its own stretch" in warned()


@pytest.mark.parametrize(
    ("is_stored_shuffled", "options"),
    [(True, {"shuffle": True, "shuffle_buffer": 5}), (False, {"shuffle": True}), (False, {})],
)
def test_order_that_is_as_asked_has_no_warning(build, warned, is_stored_shuffled, options):
    shardsmith.load(build(SORTED, shuffle=is_stored_shuffled), **options)
    assert warned() == ""


# Labels that are padded.


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    table = pa.table({"kinds": [["x", "y"], [], ["z"]], "tokens": [[1], [], [2, 3]]})
    folder = tmp_path_factory.mktemp("data")
    return shardsmith.build(table, name="a", data_dir=folder, features={"kinds": "list[label]"})


def test_labels_padded_with_class_0_are_warned_of(tagged, warned):
    shardsmith.load(tagged, batch_size=3)
    assert "'kinds' is padded with 0" in warned()


@pytest.mark.parametrize(
    "options",
    [
        {"masks": True},
        {"lengths": ["kinds"]},
        {"values": -1},
        {"values": {"kinds": 0}},
        {"ragged": True},
        {"columns": ["tokens"]},
    ],
)
def test_padding_that_cannot_pass_for_a_class_has_no_warning(tagged, warned, options):
    shardsmith.load(tagged, batch_size=3, **options)
    assert warned() == ""
