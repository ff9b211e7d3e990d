"""Padding in TensorFlow and in NumPy, against plain Python."""

import collections

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith import DataError, padded_batch
from tests.helpers import plain


def examples(rows, spec):
    def tensor(row):
        if isinstance(spec, tf.TensorSpec):
            return tf.constant(row, spec.dtype)
        return tf.ragged.constant(row, spec.dtype, ragged_rank=spec.ragged_rank)

    return tf.data.Dataset.from_generator(
        lambda: ({"x": tensor(row)} for row in rows), output_signature={"x": spec}
    )


def nested(rows, depth=2, dtype=tf.int32):
    shape = [None] * depth
    return examples(
        rows, tf.RaggedTensorSpec(shape, dtype) if depth > 1 else tf.TensorSpec(shape, dtype)
    )


def only(dataset):
    (batch,) = dataset
    return plain(batch)


def reference(rows, shape, multiple, value, left):
    def cut(items, sizes):
        if not sizes:
            return items
        kept = items[-(sizes[0] or len(items)) :] if left else items[: sizes[0]]
        return [cut(item, sizes[1:]) for item in kept]

    rows = [cut(row, shape) for row in rows]
    sizes, level = [], rows
    for size in shape:
        sizes.append(size or -(-max(map(len, level), default=0) // multiple) * multiple)
        level = [item for items in level for item in items]

    def fill(items, sizes, leaf, filler):
        if not sizes:
            return leaf(items)
        found = [fill(item, sizes[1:], leaf, filler) for item in items]
        spare = [np.full(sizes[1:], filler, object).tolist()] * (sizes[0] - len(items))
        return spare + found if left else found + spare

    result = {"x": [fill(row, sizes, lambda item: item, value) for row in rows]}
    result["x_mask"] = [fill(row, sizes, lambda _: True, False) for row in rows]
    for axis in range(len(shape)):
        result[f"x_length_{axis}".removesuffix("_0")] = [
            fill(row, sizes[:axis], len, 0) for row in rows
        ]
    return result


@given(data=st.data(), depth=st.integers(1, 3), multiple=st.integers(1, 3), left=st.booleans())
def test_random_sequences(data, depth, multiple, left):
    dtype, items, value = data.draw(
        st.sampled_from(
            [
                (tf.int64, st.integers(0, 9), -1),
                (tf.uint8, st.integers(0, 9), 255),
                (tf.float64, st.just(0.1), 7),
                (tf.string, st.text("ab", max_size=2), "-"),
            ]
        )
    )
    feature = tfds.features.Text() if dtype == tf.string else dtype.as_numpy_dtype
    for _ in range(depth):
        items, feature = st.lists(items, max_size=3), tfds.features.Sequence(feature)
    rows = data.draw(st.lists(items, min_size=1, max_size=3))
    shape = data.draw(st.lists(st.none() | st.integers(1, 4), min_size=depth, max_size=depth))
    options = {"shapes": {"x": shape}, "multiples": multiple, "values": value, "left": left}
    options |= {"truncate": True, "masks": True, "lengths": True}
    expected = reference(rows, shape, multiple, value, left)
    assert only(padded_batch(nested(rows, depth, dtype), 3, **options)) == expected
    collate = shardsmith.collate(tfds.features.FeaturesDict({"x": feature}), **options)
    assert plain(collate([{"x": row} for row in rows])) == expected


def test_nested_sequences_get_one_pad_value():
    found = only(padded_batch(nested([[[1], [2, 3]], [[4]]]), 2, values={"x": -1}))
    assert found == {"x": [[[1, -1], [2, 3]], [[4, -1], [-1, -1]]]}


def test_too_long_is_an_error_unless_cut():
    dataset = nested([[1, 2, 3]], depth=1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="Feature x is longer"):
        only(padded_batch(dataset, 2, shapes={"x": 2}))
    assert only(padded_batch(dataset, 2, shapes={"x": 2}, truncate=True)) == {"x": [[1, 2]]}
    collate = shardsmith.collate(
        tfds.features.FeaturesDict({"x": tfds.features.Sequence(np.int32)}), shapes={"x": 2}
    )
    with pytest.raises(DataError, match="Feature x is longer"):
        collate([{"x": [1, 2, 3]}])


def test_images_of_different_sizes():
    images = [np.ones((1, 3, 3), np.uint8), np.ones((2, 1, 3), np.uint8)]
    batches = padded_batch(
        examples(images, tf.TensorSpec([None, None, 3], tf.uint8)), 2, masks=True
    )
    assert batches.element_spec["x"].shape.as_list() == [None, None, None, 3]
    mask = [[[1, 1, 1], [0, 0, 0]], [[1, 0, 0], [1, 0, 0]]]
    expected = {"x": np.stack([mask] * 3, -1).tolist(), "x_mask": mask}
    assert only(batches) == expected
    features = tfds.features.FeaturesDict({"x": tfds.features.Image()})
    assert plain(shardsmith.collate(features, masks=True)([{"x": x} for x in images])) == expected


def test_tuples_records_and_static_shapes():
    pair = collections.namedtuple("pair", "inputs target")
    dataset = tf.data.Dataset.range(1, 3).map(
        lambda n: pair({"a": {"b": tf.range(n)}, "fixed": tf.fill([2], n), "n": n}, tf.range(n))
    )
    batches = padded_batch(
        dataset, 2, shapes={"a": 3, "fixed": [3]}, masks=[1], drop_remainder=True
    )
    assert batches.element_spec.inputs["a"]["b"].shape == (2, 3)
    assert only(batches) == [
        {"a": {"b": [[0, 0, 0], [0, 1, 0]]}, "fixed": [[1, 1, 0], [2, 2, 0]], "n": [1, 2]},
        {"value": [[0, 0], [0, 1]], "value_mask": [[True, False], [True, True]]},
    ]


def test_buckets():
    dataset = nested([[1] * size for size in (1, 9, 2, 8, 3)], depth=1)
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
def test_refused_when_defined(options, expected):
    with pytest.raises(DataError, match=expected):
        padded_batch(nested([], dtype=tf.uint8), 2, **options)
