"""`Letterbox` keeps a picture's shape, and a picture that shrinks is averaged, in both loaders."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from shardsmith import DataError, augment
from shardsmith.loading.batching.augmenter import Augmenter
from shardsmith.loading.examples import to_columns, to_examples
from shardsmith.loading.features.leaves import describe_features

RNG = np.random.default_rng(0)
NOISE = RNG.integers(1, 256, (24, 48, 3), np.uint8)
WHOLE = np.float32([[0, 0, 1, 1]])


def run(step, values, kind="image", **settings):
    return augment.Compose([step], {"x": kind}, **settings)({"x": values}, seed=0)["x"].numpy()


def area_resize(values, size):
    return tf.image.resize(values, size, "area").numpy()


@pytest.mark.parametrize(
    ("options", "rows", "columns"),
    [
        ({"size": (41, 48)}, (8, 32), (0, 48)),
        ({"size": (36, 100)}, (0, 36), (14, 86)),
        ({"size": 72, "top_left": True}, (0, 36), (0, 72)),
        ({"size": 60, "enlarge": False}, (18, 42), (6, 54)),
    ],
)
class TestLetterbox:
    @pytest.fixture
    def result(self, options):
        steps = augment.Compose([augment.Letterbox(**options)], {"x": "image", "box": "boxes"})
        return steps({"x": NOISE, "box": WHOLE}, seed=0)

    def test_the_picture_is_pillows_resized_and_pasted(self, result, rows, columns):
        expected = np.zeros_like(result["x"])
        size = (columns[1] - columns[0], rows[1] - rows[0])
        expected[slice(*rows), slice(*columns)] = Image.fromarray(NOISE).resize(
            size, Image.BILINEAR
        )
        assert_allclose(result["x"], expected, atol=1)

    def test_a_box_stays_on_the_picture(self, result, rows, columns):
        corners = result["box"].numpy().reshape(2, 2) * result["x"].shape[:2]
        assert_allclose(corners.T, [rows, columns], atol=1e-3)


def test_letterbox_fills_whatever_the_border_is():
    result = run(augment.Letterbox(48), NOISE, border="reflect", fill={"x": 114})
    assert_array_equal(result[:12], 114)


def test_letterbox_keeps_a_row_of_a_very_thin_picture():
    result = run(augment.Letterbox(8), np.full((1, 40, 1), 9, np.uint8))
    assert_array_equal(result[:, 0, 0], [0, 0, 0, 9, 0, 0, 0, 0])


@pytest.mark.parametrize("size", [(6, 12), (7, 11), (24, 5)])
def test_shrinking_takes_the_mean_of_each_area(size):
    assert_allclose(run(augment.Resize(size), NOISE), area_resize(NOISE, size), atol=0.7)


def test_mild_shrinking_is_averaged_on_request():
    result = run(augment.Resize((17, 31)), NOISE, antialias=True)
    assert_allclose(result, area_resize(NOISE, (17, 31)), atol=0.7)


def test_antialiasing_can_be_turned_off():
    result = run(augment.Resize((7, 11)), NOISE, antialias=False)
    assert_allclose(result, tf.image.resize(NOISE, (7, 11)), atol=0.7)


def test_stripes_turn_grey_under_a_zoom_with_a_rotation():
    stripes = np.tile(np.float32([0, 1]), (48, 24))[..., None]
    result = run(augment.Affine(rotate=(30, 30), zoom=(0.25, 0.25)), stripes)
    assert_allclose(result[22:26, 22:26], 0.5, atol=0.01)


def test_a_mask_is_never_averaged():
    assert_array_equal(run(augment.Resize((8, 16)), NOISE, "mask"), NOISE[1::3, 1::3])


def test_gaps_take_no_part_in_a_mean():
    grid = np.float32([[np.nan, 2, 4, 1, np.nan, 1]])
    assert_allclose(run(augment.Resize((1, 2)), grid, "grid"), [[3, np.nan]])


def test_antialias_takes_no_other_value():
    with pytest.raises(DataError, match="antialias is True, False or None"):
        augment.Compose([], antialias="area")


def scene(height, width):
    grid = RNG.random((height, width, 1), np.float32)
    grid[grid < 0.2] = np.nan
    return {
        "image": RNG.integers(0, 256, (height, width, 3), np.uint8),
        "depth": RNG.integers(0, 256, (height, width, 1), np.uint16),
        "grid": grid,
    }


@pytest.fixture(scope="module")
def both_ways():
    """Examples that shrink much, little and not at all, from the kernels and from the graph."""
    examples = [scene(31, 45), scene(13, 9), scene(6, 7), scene(50, 20)]
    steps = augment.Compose(
        [augment.Letterbox(9), augment.Affine(rotate=20)],
        {"image": "image", "depth": "image", "grid": "grid"},
    )
    features = tfds.features.FeaturesDict(
        {
            name: tfds.features.Tensor(
                shape=(None, None, values.shape[2]), dtype=values.dtype, encoding="bytes"
            )
            for name, values in examples[0].items()
        }
    )
    leaves = describe_features(features)
    augmenter = Augmenter(steps, features, leaves, 0)
    columns = augmenter(to_columns(examples, leaves), np.arange(len(examples)))
    expected = [steps(example, seed=(0, row)) for row, example in enumerate(examples)]
    return to_examples(columns, augmenter.leaves), expected


@pytest.mark.parametrize(("name", "tolerance"), [("image", 1), ("depth", 1), ("grid", 0.01)])
def test_the_kernels_shrink_as_the_graph_does(both_ways, name, tolerance):
    results, expected = ([example[name] for example in examples] for examples in both_ways)
    assert_allclose(np.float32(results), np.float32(expected), atol=tolerance)


def test_a_graph_that_is_compiled_for_any_size_gives_what_a_call_does():
    steps = augment.Compose([augment.Letterbox(160)], {"x": "image"})
    spec = {"x": tf.TensorSpec([None, None, 3], tf.uint8)}
    graph = tf.function(lambda example: steps(example, 0), input_signature=[spec], autograph=False)
    examples = [{"x": NOISE}, {"x": np.tile(NOISE, (15, 2, 1))}]
    results = [np.int64(graph(example)["x"]) for example in examples]
    assert_allclose(results, [steps(example, 0)["x"] for example in examples], atol=1)
