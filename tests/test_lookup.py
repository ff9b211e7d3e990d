"""Tests `shardsmith.Lookup` and `shardsmith.join`."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import shardsmith
from shardsmith import DataError, Lookup
from shardsmith.loading.tf import key_index
from tests.helpers import picture, plain, saved


def test_lookup_takes_one_key():
    assert plain(Lookup({"a": 5, "b": 6}, default=-1)("b")) == 6


def test_lookup_takes_ragged_keys():
    assert plain(Lookup({"a": 5, "b": 6}, default=-1)([["a"], []])) == [[5], []]


def test_unknown_key_in_a_batch_gives_the_default():
    lookup = Lookup({"a": 5, "b": 6}, default=-1)
    assert plain(lookup(tf.constant([["a", "?"]]))) == [[5, -1]]


def test_unknown_key_is_named_if_there_is_no_default():
    values = tf.data.Dataset.from_tensors(["a", "prod_9"]).map(Lookup({"a": 1}))
    with pytest.raises(tf.errors.InvalidArgumentError, match="prod_9"):
        list(values)


@pytest.fixture
def price_list():
    return Lookup({1: {"name": "x", "price": 0.1}, 2**40: {"name": "y", "price": 2.0}})


def test_narrow_integers_look_up_wide_keys(price_list):
    assert plain(price_list(tf.constant([1], tf.int32))["name"]) == ["x"]


def test_short_decimals_are_float32(price_list):
    assert price_list(1)["price"].dtype == tf.float32


def test_duplicate_keys_are_refused():
    with pytest.raises(DataError, match="'id' has keys twice: 7"):
        Lookup.from_frame(pd.DataFrame({"id": [7, 7], "x": [1, 2]}), "id")


def test_keys_of_mixed_types_are_refused():
    with pytest.raises(DataError, match="'key' has missing values, or mixes"):
        Lookup({"a": 1, 2: 2})


def test_default_of_another_type_is_refused():
    with pytest.raises(DataError, match="default of 'value'"):
        Lookup({"a": "x"}, default=-1)


def test_join_refuses_keys_of_another_type():
    dataset = tf.data.Dataset.from_tensors({"n": np.int64(1)})
    with pytest.raises(DataError, match="'n' is int64, and the keys are text"):
        shardsmith.join(dataset, pd.DataFrame({"n": ["1"], "x": [1]}), "n")


def test_join_refuses_a_path_in_place_of_a_table():
    with pytest.raises(DataError, match="must be a pandas DataFrame"):
        shardsmith.join(tf.data.Dataset.from_tensors({"x": 1}), "a.csv", "x")


@pytest.fixture
def products(write, build, source):
    """Returns a dataset of two images, a shoe (class 1) and then a hat (class 0)."""
    write("prod_001.png", saved(picture()))
    write("prod_002.png", saved(picture()))
    write("categories.csv", "product_id,category\nprod_001,shoe\nprod_002,hat\n")
    return build(source)


def test_stored_lookup_gives_the_class_ids_of_the_dataset(products):
    (batch,) = shardsmith.load(products, batch_size=2)
    assert plain(batch["category"]) == [1, 0]
    assert plain(Lookup.from_dataset(products)(batch["product_id"])) == [1, 0]


def test_join_replaces_a_feature_by_the_number_in_a_file_name(products):
    batches = shardsmith.load(products, batch_size=2)
    frame = pd.DataFrame({"number": [2, 1], "category": [20, 10]})
    (batch,) = shardsmith.join(batches, frame, "file_name", key="number", id_pattern=r"_(\d+)")
    assert plain(batch["category"]) == [10, 20]


@pytest.mark.parametrize("size", [1, 2, 500])
@pytest.mark.parametrize("make_key", [int, str])
def test_lookup_agrees_with_a_dict(size, make_key):
    numbers = np.random.default_rng(size).permutation(np.arange(-600, 600)).tolist()
    keys = [make_key(number) for number in numbers]
    mapping = {key: position for position, key in enumerate(keys[:size])}
    found = Lookup(mapping, default=-1)(tf.constant(keys))
    assert plain(found) == [mapping.get(key, -1) for key in keys]


def test_keys_whose_hashes_collide_are_told_apart(monkeypatch):
    monkeypatch.setattr(key_index, "_CODE_COUNT", 6)
    lookup = Lookup(dict(zip("abcde", range(5), strict=True)), default=-1)
    assert plain(lookup(list("abcdefgh"))) == [0, 1, 2, 3, 4, -1, -1, -1]


def test_lookup_works_under_a_snapshot(tmp_path):
    values = tf.data.Dataset.from_tensor_slices(["b", "a"]).map(Lookup({"a": 5, "b": 6}))
    assert plain(list(values.snapshot(str(tmp_path)))) == [6, 5]


def test_loaded_and_joined_dataset_works_under_a_snapshot(products, tmp_path):
    prices = pd.DataFrame({"product_id": ["prod_002", "prod_001"], "price": [2, 1]})
    joined = shardsmith.join(shardsmith.load(products, batch_size=2), prices, "product_id")
    (batch,) = joined.snapshot(str(tmp_path / "snapshot"))
    assert plain(batch["price"]) == [1, 2]


def saved_and_loaded(function, folder):
    module = tf.Module()
    module.serve = tf.function(function, input_signature=[tf.TensorSpec([None], tf.string)])
    tf.saved_model.save(module, str(folder))
    return tf.saved_model.load(str(folder))


def test_lookup_works_in_a_saved_model(tmp_path):
    lookup = Lookup({"a": 5, "b": 6}, default=-1)
    model = saved_and_loaded(lambda keys: lookup(keys), tmp_path)
    assert plain(model.serve(["b", "?"])) == [6, -1]


def test_join_works_in_a_saved_model(tmp_path):
    prices = pd.DataFrame({"id": ["a", "b"], "price": [1, 2]})

    def price_of(keys):
        joined = shardsmith.join(tf.data.Dataset.from_tensors({"id": keys}), prices, "id")
        return joined.get_single_element()["price"]

    assert plain(saved_and_loaded(price_of, tmp_path).serve(["b", "a"])) == [2, 1]
