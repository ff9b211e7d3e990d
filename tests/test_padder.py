"""Tests the padding of whole columns, and their conversion to examples, against plain Python."""

import itertools

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st

from shardsmith import DataError
from shardsmith.loading.examples import describe_examples, to_columns, to_examples
from shardsmith.loading.features.leaves import Leaf, describe_features
from shardsmith.loading.features.roles import declared_roles
from shardsmith.loading.features.selection import Selection
from shardsmith.loading.padding.anchors import declared_anchors
from shardsmith.loading.padding.padder import Padder
from shardsmith.loading.padding.rules import Padding
from tests.helpers import plain
from tests.test_padding import batch_sizes, cases, padded_in_python

features = tfds.features
TOKENS = features.Sequence(np.int32)
LABEL = features.ClassLabel(num_classes=3)


def padder_for(connectors, **options):
    record = features.FeaturesDict(connectors)
    roles, anchors = declared_roles(record), declared_anchors(record)
    return Padder(describe_features(record), Padding(**options), roles, anchors, spare_labels=True)


def pad(connectors, examples, at_least=None, rows=None, **options):
    padder = padder_for(connectors, **options)
    columns = to_columns(examples, padder.leaves)
    return padder.pad_each(columns, [0, len(examples)], at_least, rows)[0]


def padder_and_columns(case):
    is_text = case.dtype == tf.string
    depth = len(case.shape)
    dtype = np.dtype(object if is_text else case.dtype.as_numpy_dtype)
    leaves = {("x",): Leaf((None,) * depth, dtype, depth)}

    def typed(item):
        return [typed(each) for each in item] if isinstance(item, list) else dtype.type(item)

    columns = to_columns([{"x": typed(row)} for row in case.rows], leaves)
    return Padder(leaves, Padding(**case.options()), {}, {}, spare_labels=True), columns


@given(case=cases(), data=st.data())
def test_batches_of_a_chunk_agree_with_python(case, data):
    case = case._replace(rows=case.rows * 2 + case.rows[:1])
    bounds = sorted(data.draw(st.lists(st.integers(0, len(case.rows)), min_size=2, max_size=5)))
    expected = []
    for start, stop in itertools.pairwise(bounds):
        rows = case.rows[start:stop]
        # A free axis is as long as its longest list, also if that list is cut off.
        sizes = batch_sizes(rows, [None] * len(case.shape), case.multiple)
        shape = [fixed or size for fixed, size in zip(case.shape, sizes, strict=True)]
        expected.append(padded_in_python(case._replace(rows=rows, shape=shape)))
    padder, columns = padder_and_columns(case)
    assert plain(padder.pad_each(columns, bounds)) == expected


@given(case=cases())
def test_examples_come_back_from_columns(case):
    padder, columns = padder_and_columns(case)
    later = {place: column.rows(1, len(case.rows)) for place, column in columns.items()}
    assert plain(to_examples(later, padder.leaves)) == [{"x": row} for row in case.rows[1:]]


@pytest.mark.parametrize("left", [False, True])
def test_grids_are_padded_as_numpy_pads_them(both_kernel_modes, left):
    random = np.random.default_rng(0)
    grids = [random.random((height, width, 2), np.float32) for height, width in [(2, 5), (4, 1)]]
    grid = features.Tensor(shape=(None, None, 2), dtype=np.float32, encoding="bytes")
    batch = pad({"x": grid}, [{"x": each} for each in grids], left=left, values=0.5)
    for padded, own in zip(batch["x"], grids, strict=True):
        gaps = [(size - own_size, 0) for size, own_size in zip((4, 5, 2), own.shape, strict=True)]
        expected = np.pad(own, gaps if left else np.flip(gaps, 1), constant_values=0.5)
        assert padded.tobytes() == expected.tobytes()


def test_images_of_a_list_keep_their_own_sizes():
    leaves = {("x",): Leaf((None, None, None), np.dtype(np.int64))}
    examples = [{"x": [np.ones((1, 2), int), np.ones((2, 1), int)]}, {"x": np.ones((2, 1, 1), int)}]
    assert plain(to_examples(to_columns(examples, leaves), leaves)) == plain(examples)


def test_free_axis_is_at_least_as_long_as_asked():
    batch = pad({"x": TOKENS}, [{"x": np.int32([1])}], {("x",): [3]}, multiples=2)
    assert plain(batch) == {"x": [[1, 0, 0, 0]]}


def test_batch_of_no_rows_has_the_shapes_of_the_others():
    batch = pad({"x": TOKENS, "label": LABEL}, [], {("x",): [3]}, masks=True)
    shapes = {name: array.shape for name, array in batch.items()}
    assert shapes == {"x": (0, 3), "x_mask": (0, 3), "label": (0,)}


TAGGED = {"tags": features.Sequence(LABEL), "label": LABEL, "text": features.Text()}


def test_spare_rows_have_no_class_and_no_data():
    example = {"tags": [2], "label": 1, "text": b"a"}
    assert plain(pad(TAGGED, [example], rows=2, lengths=True)) == {
        "tags": [[2], [-1]],
        "tags_length": [1, 0],
        "label": [1, -1],
        "text": ["a", ""],
        "example_mask": [True, False],
    }


def test_spare_labels_need_no_warning(warned):
    padder_for(TAGGED)
    assert warned() == ""


def test_given_value_beats_the_spare_label():
    example = {"tags": [2], "label": 1, "text": b"a"}
    batch = pad(TAGGED, [example], rows=2, values={"label": -100})
    assert plain(batch["label"]) == [1, -100]


def test_unsigned_mask_is_padded_with_its_largest_value():
    mask = features.Image(shape=(None, None, 1), use_colormap=True)
    batch = pad({"x": mask}, [{"x": np.ones((1, 1, 1), np.uint8)}], shapes={"x": [1, 2]})
    assert plain(batch["x"]) == [[[[1], [255]]]]


@pytest.mark.parametrize(
    ("connectors", "expected"),
    [
        ({"example_mask": LABEL}, "has that name already"),
        ({"example": TOKENS}, "has that name already"),
        ({"x": TOKENS, "x_mask": LABEL}, "x_mask exists already"),
    ],
)
def test_name_that_is_taken_is_refused(connectors, expected):
    with pytest.raises(DataError, match=expected):
        padder_for(connectors, masks=True).check_names(has_example_mask=True)


def test_example_mask_ends_a_tuple_also_beside_a_feature_named_example():
    connectors = {"example": LABEL, "label": LABEL}
    record = features.FeaturesDict(connectors)
    batch = pad(connectors, [{"example": 2, "label": 1}], rows=2)
    arranged = Selection(record, record, ("example", "label")).arrange(batch)
    assert plain(arranged) == [[2, -1], [1, -1], [True, False]]


def test_boxes_move_with_the_images_of_their_own_batch():
    padder = padder_for({"image": features.Image(), "box": features.BBoxFeature()})
    examples = [
        {"image": np.zeros((side, 2, 3), np.uint8), "box": np.float32([0, 0, 1, 1])}
        for side in (9, 1, 2, 2, 8)
    ]
    batches = padder.pad_each(to_columns(examples, padder.leaves), [1, 3, 3, 5])
    assert [plain(batch["box"][:, 2]) for batch in batches] == [[0.5, 1], [], [0.25, 1]]


def test_leaves_are_inferred_from_examples():
    examples = [{"x": np.ones((size, 2), np.int8), "y": [[0.5], []]} for size in (1, 3)]
    assert describe_examples(examples) == {
        ("x",): Leaf((None, 2), np.dtype(np.int8)),
        ("y",): Leaf((None, None), np.dtype(np.float64), ragged_axes=2),
    }


@pytest.mark.parametrize(
    ("example", "expected"),
    [
        ({"y": np.ones((2, 1, 3), int)}, "Only some examples have"),
        ({"x": np.ones((2, 1), int)}, r"a value of \(2, 1\) does not fit"),
        ({"x": np.ones((2, 1, 4), int)}, r"a value of \(2, 1, 4\) does not fit"),
        ({"x": np.ones((3, 1, 3), int)}, "differs from it on axis 0"),
        ({"x": np.ones((2, 1, 3))}, "a value of float64 does not fit"),
    ],
)
def test_example_that_does_not_fit_its_leaves_is_refused(example, expected):
    with pytest.raises(DataError, match=expected):
        to_columns([example], {("x",): Leaf((2, None, 3), np.dtype(np.int64))})
