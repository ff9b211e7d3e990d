"""Tests padding, in TensorFlow and in NumPy, against plain Python."""

import collections
import math
from typing import Any, NamedTuple

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith import DataError, padded_batch
from tests.helpers import plain


def dataset_of(rows, spec):
    """Returns a dataset in which each row is the feature `x` of an example."""

    def to_tensor(row):
        if isinstance(spec, tf.TensorSpec):
            return tf.constant(row, spec.dtype)
        return tf.ragged.constant(row, spec.dtype, ragged_rank=spec.ragged_rank)

    return tf.data.Dataset.from_generator(
        lambda: ({"x": to_tensor(row)} for row in rows), output_signature={"x": spec}
    )


def dataset_of_lists(rows, depth=1, dtype=tf.int32):
    spec_class = tf.RaggedTensorSpec if depth > 1 else tf.TensorSpec
    return dataset_of(rows, spec_class([None] * depth, dtype))


def collate_for(feature, **options):
    return shardsmith.collate(tfds.features.FeaturesDict({"x": feature}), **options)


def only_batch(dataset):
    (batch,) = dataset
    return plain(batch)


class Case(NamedTuple):
    """Holds a batch of nested lists, and how to pad it."""

    rows: list
    dtype: tf.DType
    shape: list[int | None]
    multiple: int
    value: Any
    left: bool

    def options(self):
        return {
            "shapes": {"x": self.shape},
            "multiples": self.multiple,
            "values": self.value,
            "left": self.left,
            "truncate": True,
            "masks": True,
            "lengths": True,
        }


# For each type: its items, and a value to pad it with.
ITEM_TYPES = [
    (tf.int64, st.integers(0, 9), -1),
    (tf.uint8, st.integers(0, 9), 255),
    (tf.float64, st.just(0.1), 7),
    (tf.string, st.text("ab", max_size=2), "-"),
]


@st.composite
def cases(draw):
    dtype, items, value = draw(st.sampled_from(ITEM_TYPES))
    depth = draw(st.integers(1, 3))
    for _ in range(depth):
        items = st.lists(items, max_size=3)
    return Case(
        rows=draw(st.lists(items, min_size=1, max_size=3)),
        dtype=dtype,
        shape=draw(st.lists(st.none() | st.integers(1, 4), min_size=depth, max_size=depth)),
        multiple=draw(st.integers(1, 3)),
        value=value,
        left=draw(st.booleans()),
    )


def truncate(items, shape, left):
    """Cuts nested lists to a shape, on the side that is padded."""
    if not shape:
        return items
    size = shape[0]
    if size is not None:
        items = items[-size:] if left else items[:size]
    return [truncate(item, shape[1:], left) for item in items]


def batch_sizes(rows, shape, multiple):
    """Returns each axis's size: the one in `shape`, or else the longest, rounded up."""
    sizes = []
    lists = rows
    for size in shape:
        longest = max(map(len, lists), default=0)
        sizes.append(size or math.ceil(longest / multiple) * multiple)
        lists = [item for items in lists for item in items]
    return sizes


def pad_lists(items, sizes, convert, filler, left):
    """Pads nested lists with `filler`, and converts what lies below the padded axes."""
    if not sizes:
        return convert(items)
    data = [pad_lists(item, sizes[1:], convert, filler, left) for item in items]
    padding = [np.full(sizes[1:], filler, object).tolist()] * (sizes[0] - len(items))
    return padding + data if left else data + padding


def padded_in_python(case):
    rows = [truncate(row, case.shape, case.left) for row in case.rows]
    sizes = batch_sizes(rows, case.shape, case.multiple)

    def pad_rows(sizes, convert, filler):
        return [pad_lists(row, sizes, convert, filler, case.left) for row in rows]

    batch = {
        "x": pad_rows(sizes, lambda item: item, case.value),
        "x_mask": pad_rows(sizes, lambda _: True, False),
        "x_length": pad_rows([], len, 0),
    }
    for axis in range(1, len(sizes)):
        batch[f"x_length_{axis}"] = pad_rows(sizes[:axis], len, 0)
    return batch


@given(case=cases())
def test_padded_batch_agrees_with_python(case):
    dataset = dataset_of_lists(case.rows, len(case.shape), case.dtype)
    assert only_batch(padded_batch(dataset, 3, **case.options())) == padded_in_python(case)


@given(case=cases())
def test_collate_agrees_with_python(case):
    feature = tfds.features.Text() if case.dtype == tf.string else case.dtype.as_numpy_dtype
    for _ in case.shape:
        feature = tfds.features.Sequence(feature)
    collate = collate_for(feature, **case.options())
    assert plain(collate([{"x": row} for row in case.rows])) == padded_in_python(case)


def test_nested_sequences_get_one_pad_value():
    dataset = dataset_of_lists([[[1], [2, 3]], [[4]]], depth=2)
    batch = only_batch(padded_batch(dataset, 2, values={"x": -1}))
    assert batch == {"x": [[[1, -1], [2, 3]], [[4, -1], [-1, -1]]]}


def test_padded_batch_refuses_an_example_longer_than_its_shape():
    batches = padded_batch(dataset_of_lists([[1, 2, 3]]), 2, shapes={"x": 2})
    with pytest.raises(tf.errors.InvalidArgumentError, match="Feature x is longer"):
        list(batches)


def test_collate_refuses_an_example_longer_than_its_shape():
    collate = collate_for(tfds.features.Sequence(np.int32), shapes={"x": 2})
    with pytest.raises(DataError, match="Feature x is longer"):
        collate([{"x": [1, 2, 3]}])


def test_truncate_cuts_an_example_longer_than_its_shape():
    batches = padded_batch(dataset_of_lists([[1, 2, 3]]), 2, shapes={"x": 2}, truncate=True)
    assert only_batch(batches) == {"x": [[1, 2]]}


IMAGES = [np.ones((1, 3, 3), np.uint8), np.ones((2, 1, 3), np.uint8)]
IMAGE_SPEC = tf.TensorSpec([None, None, 3], tf.uint8)
IMAGE_MASKS = [[[1, 1, 1], [0, 0, 0]], [[1, 0, 0], [1, 0, 0]]]
PADDED_IMAGES = {"x": np.stack([IMAGE_MASKS] * 3, axis=-1).tolist(), "x_mask": IMAGE_MASKS}


def test_padded_batch_pads_the_height_and_width_of_images():
    assert only_batch(padded_batch(dataset_of(IMAGES, IMAGE_SPEC), 2, masks=True)) == PADDED_IMAGES


def test_collate_pads_the_height_and_width_of_images():
    collate = collate_for(tfds.features.Image(), masks=True)
    assert plain(collate([{"x": image} for image in IMAGES])) == PADDED_IMAGES


def test_collate_repeats_the_channel_of_a_grey_image():
    collate = collate_for(tfds.features.Image())
    grey = np.array([[[1], [2]]], np.uint8)
    assert plain(collate([{"x": grey}])) == {"x": [[[[1, 1, 1], [2, 2, 2]]]]}


def test_collate_refuses_an_image_with_other_channels():
    collate = collate_for(tfds.features.Image())
    with pytest.raises(DataError, match="does not fit"):
        collate([{"x": np.ones((1, 1, 2), np.uint8)}])


def test_padded_images_keep_a_static_number_of_channels():
    batches = padded_batch(dataset_of(IMAGES, IMAGE_SPEC), 2, masks=True)
    assert batches.element_spec["x"].shape.as_list() == [None, None, None, 3]


Pair = collections.namedtuple("Pair", "inputs target")


@pytest.fixture
def padded_pairs():
    """Returns one batch of two named tuples, each of a nested dict and a bare tensor."""

    def make_pair(n):
        return Pair({"a": {"b": tf.range(n)}, "fixed": tf.fill([2], n), "n": n}, tf.range(n))

    pairs = tf.data.Dataset.range(1, 3).map(make_pair)
    return padded_batch(pairs, 2, shapes={"a": 3, "fixed": [3]}, masks=[1], drop_remainder=True)


def test_shapes_reach_records_and_fixed_features_within_a_tuple(padded_pairs):
    inputs, _ = only_batch(padded_pairs)
    assert inputs == {
        "a": {"b": [[0, 0, 0], [0, 1, 0]]},
        "fixed": [[1, 1, 0], [2, 2, 0]],
        "n": [1, 2],
    }


def test_tensor_in_a_tuple_becomes_a_dict_with_its_mask(padded_pairs):
    _, target = only_batch(padded_pairs)
    assert target == {"value": [[0, 0], [0, 1]], "value_mask": [[True, False], [True, True]]}


def test_given_shape_is_static(padded_pairs):
    assert padded_pairs.element_spec.inputs["a"]["b"].shape == (2, 3)


def test_buckets_part_short_examples_from_long_ones():
    dataset = dataset_of_lists([[1] * size for size in (1, 9, 2, 8, 3)])
    batches = padded_batch(dataset, 2, buckets=[3], lengths=True)
    assert [plain(batch["x_length"]) for batch in batches] == [[1, 2], [9, 8], [3]]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"shapes": {"xx": 3}}, "no feature 'xx'. Did you mean 'x'"),
        ({"shapes": {"x": [1, 2, 3]}}, "does not fit feature 'x'"),
        ({"values": {"x": -1}}, "pad value of 'x', -1, does not fit"),
        ({"values": 0.5}, "pad value of 'x', 0.5, does not fit"),
        ({"values": {"x": "a"}}, "pad value of 'x'"),
        ({"buckets": [4, 2]}, "rising lengths"),
    ],
)
def test_bad_option_is_refused_before_anything_is_read(options, expected):
    with pytest.raises(DataError, match=expected):
        padded_batch(dataset_of_lists([], depth=2, dtype=tf.uint8), 2, **options)


@pytest.mark.parametrize(
    ("masks", "expected"),
    [
        ({"x": False}, ["x"]),
        ({"x": True}, ["x", "x_mask"]),
        (np.True_, ["x", "x_mask"]),
        (np.array(["x", "x"]), ["x", "x_mask"]),
    ],
)
def test_choice_of_features_may_take_other_forms(masks, expected):
    assert sorted(padded_batch(dataset_of_lists([]), 2, masks=masks).element_spec) == expected


def test_false_for_a_feature_does_not_truncate_it():
    collate = collate_for(tfds.features.Sequence(np.int32), shapes={"x": 2}, truncate={"x": False})
    with pytest.raises(DataError, match="Feature x is longer"):
        collate([{"x": [1, 2, 3]}])


@pytest.mark.parametrize(
    "feature",
    [
        tfds.features.Sequence(tfds.features.ClassLabel(num_classes=3)),
        tfds.features.Image(shape=(None, None, 1), use_colormap=True),
    ],
)
def test_collate_warns_of_classes_padded_with_0(feature, warned):
    collate_for(feature)
    assert "'x' is padded with 0" in warned()


def test_padded_batch_knows_labels_by_their_name(warned):
    padded_batch(tf.data.Dataset.range(3).map(lambda n: {"ner_tags": tf.range(n)}), 2)
    assert "'ner_tags' is padded with 0" in warned()
