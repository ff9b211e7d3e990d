"""Tests `shardsmith.Lookup` and `shardsmith.join`."""

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import shardsmith
from shardsmith import DataError, Lookup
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
