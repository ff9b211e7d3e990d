"""Tests each step against NumPy, SciPy or `tf.image`, and the targets against each other."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import shardsmith
from shardsmith import DataError, augment
from tests.helpers import picture, plain, saved

GRID = np.random.default_rng(0).random((12, 16)).astype(np.float32)
IMAGE = picture(height=12, width=16)
FLOAT_IMAGE = IMAGE / np.float32(255)


def augmented(steps, values, kind="grid", seed=0, **settings):
    """Returns one target, named "x", after a step or a list of steps."""
    if not isinstance(steps, list):
        steps = [steps]
    compose = augment.Compose(steps, {"x": kind}, **settings)
    return compose({"x": values}, seed)["x"].numpy()


# Geometric steps.


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (augment.Flip(p=1), GRID[:, ::-1]),
        (augment.Flip("vertical", p=1), GRID[::-1]),
        (augment.Flip(p=0), GRID),
        (augment.Affine(rotate=30, p=0), GRID),
        (augment.Transpose(p=1), GRID.T),
        (augment.Turn(0), GRID),
        (augment.Turn(1), np.rot90(GRID, 1)),
        (augment.Turn(2), np.rot90(GRID, 2)),
        (augment.Turn(3), np.rot90(GRID, 3)),
        (augment.CenterCrop((6, 7)), GRID[3:9, 4:11]),
        (augment.Pad(15), np.pad(GRID, [(1, 2), (0, 0)], constant_values=np.nan)),
    ],
)
def test_exact_steps_match_numpy(step, expected):
    assert_array_equal(augmented(step, GRID), expected, strict=True)


def test_a_pad_does_not_bring_back_what_a_crop_cut_off():
    result = augmented([augment.CenterCrop(8), augment.Pad(10)], GRID)
    assert_array_equal(result, np.pad(GRID[2:10, 4:12], 1, constant_values=np.nan), strict=True)


def test_random_crop_reaches_every_window():
    size = (11, 14)
    windows = np.lib.stride_tricks.sliding_window_view(GRID, size).reshape(-1, *size)
    crops = augmented(augment.RandomCrop(size), np.stack([GRID[..., None]] * 60))
    assert {crop.tobytes() for crop in crops} == {window.tobytes() for window in windows}


def test_resize_matches_tensorflow():
    result = augmented(augment.Resize((20, 9)), IMAGE, "image")
    assert_allclose(result, tf.image.resize(IMAGE, (20, 9)), atol=0.7)


def scipy_affine(matrix, mode):
    """Returns `GRID` transformed about its centre."""
    centre = (np.array(GRID.shape) - 1) / 2
    return ndimage.affine_transform(GRID, matrix, centre - matrix @ centre, order=1, mode=mode)


@pytest.mark.parametrize(("border", "scipy_mode"), [("reflect", "reflect"), ("edge", "nearest")])
class TestAffineMatchesScipy:
    def test_rotate(self, border, scipy_mode):
        result = augmented(augment.Affine(rotate=(20, 20)), GRID, border=border)
        expected = ndimage.rotate(GRID, 20, reshape=False, order=1, mode=scipy_mode)
        assert_allclose(result, expected, atol=2e-3)

    def test_shift(self, border, scipy_mode):
        result = augmented(augment.Affine(shift=(0.1, 0.1)), GRID, border=border)
        expected = ndimage.shift(GRID, (1.2, 1.6), order=1, mode=scipy_mode)
        assert_allclose(result, expected, atol=2e-3)

    def test_zoom(self, border, scipy_mode):
        result = augmented(augment.Affine(zoom=(0.8, 0.8)), GRID, border=border)
        assert_allclose(result, scipy_affine(np.eye(2) / 0.8, scipy_mode), atol=2e-3)

    def test_shear(self, border, scipy_mode):
        result = augmented(augment.Affine(shear=(45, 45)), GRID, border=border)
        assert_allclose(result, scipy_affine(np.array([[1, 0], [1, 1]]), scipy_mode), atol=2e-3)


RANDOM_WARPS = [augment.Elastic(), augment.Perspective(), augment.ResizedCrop(8)]


@pytest.mark.parametrize("step", RANDOM_WARPS)
def test_random_warps_sample_as_scipy_does(step):
    # Warping the cells' own coordinates shows where each cell came from.
    coordinates = np.indices(GRID.shape, np.float32).transpose(1, 2, 0)
    sources = augmented(step, coordinates, border="edge").transpose(2, 0, 1)
    expected = ndimage.map_coordinates(GRID, sources, order=1, mode="nearest")
    assert_allclose(augmented(step, GRID, border="edge"), expected, atol=2e-3)


@pytest.mark.parametrize("step", RANDOM_WARPS)
def test_random_warps_differ_by_seed(step):
    assert not np.array_equal(augmented(step, GRID, seed=0), augmented(step, GRID, seed=1))


def line_in_perspective():
    """Returns evenly spaced points of a line, as `Perspective` leaves them."""
    line = np.linspace([0, 0.1], [1, 0.8], 9, dtype=np.float32)
    compose = augment.Compose([augment.Perspective(0.2)], {0: "grid", 1: "keypoints"})
    _, points = compose((GRID, line), 0)
    return points.numpy()


def test_perspective_keeps_lines_straight():
    points = line_in_perspective()
    assert np.linalg.matrix_rank(points - points[0], tol=1e-4) == 1


def test_perspective_foreshortens():
    distances = np.linalg.norm(np.diff(line_in_perspective(), axis=0), axis=1)
    assert np.ptp(distances) > 1e-3


def test_neighbouring_steps_resample_once():
    there_and_back = [augment.Affine(rotate=(30, 30)), augment.Affine(rotate=(-30, -30))]
    assert_array_equal(augmented(there_and_back, GRID), GRID)


def test_a_fill_shows_beyond_the_edge():
    assert augmented(augment.Affine(shift=(0.5, 0.5)), GRID, fill={"x": 9}).max() == 9


# Gaps and masks.

HALF_NAN = np.where(np.arange(16) < 8, np.nan, np.full((12, 16), 3, np.float32))


def test_resampling_does_not_spread_nan():
    doubled = HALF_NAN.repeat(2, axis=0).repeat(2, axis=1)
    assert_array_equal(augmented(augment.Resize((24, 32)), HALF_NAN), doubled)


def test_blur_passes_over_nan():
    assert_allclose(augmented(augment.Blur(1.0), HALF_NAN), HALF_NAN, rtol=1e-5)


@pytest.mark.parametrize("ids", [[0, 128, 255], [128, 255]])
def test_masks_get_no_new_values(ids):
    mask = np.array(ids, np.uint8)[IMAGE[..., 0] % len(ids)]
    steps = [augment.Affine(rotate=40), augment.Resize(50), augment.Elastic()]
    assert set(augmented(steps, mask, "mask").flat) == set(ids)


# Steps that change values.


def scipy_blur(values):
    return ndimage.gaussian_filter(values, 1.0, mode="constant", radius=3, axes=(0, 1))


GREY_IMAGE = tf.image.rgb_to_grayscale(FLOAT_IMAGE).numpy()
VALUE_STEPS = [
    (augment.Brightness((1.3, 1.3)), FLOAT_IMAGE * 1.3),
    (augment.Contrast((1.5, 1.5)), tf.image.adjust_contrast(FLOAT_IMAGE, 1.5)),
    (augment.Saturation((0.25, 0.25)), 0.25 * FLOAT_IMAGE + 0.75 * GREY_IMAGE),
    (augment.Hue((0.2, 0.2)), tf.image.adjust_hue(FLOAT_IMAGE, 0.2)),
    (augment.Gamma((2, 2)), tf.image.adjust_gamma(FLOAT_IMAGE, 2)),
    (augment.Blur(1.0), scipy_blur(FLOAT_IMAGE) / scipy_blur(np.ones_like(FLOAT_IMAGE))),
]


@pytest.mark.parametrize(("step", "expected"), VALUE_STEPS)
def test_value_steps_match_their_references(step, expected):
    assert_allclose(augmented(step, FLOAT_IMAGE, "image"), expected, atol=2e-4)


@pytest.mark.parametrize(("step", "expected"), VALUE_STEPS)
def test_value_steps_round_and_clip_uint8(step, expected):
    assert_allclose(augmented(step, IMAGE, "image"), np.clip(expected, 0, 1) * 255, atol=0.55)


def test_normalize_gives_floats_with_a_mean_for_each_channel():
    mean = [0.1, 0.2, 0.3]
    result = augmented(augment.Normalize(mean, 0.5), IMAGE, "image")
    assert_allclose(result, (FLOAT_IMAGE - mean) / 0.5, atol=1e-6)


def test_scale_multiplies_a_grid():
    assert_allclose(augmented(augment.Scale(3, 3), GRID), GRID * 3)


@given(seed=st.integers(0, 99))
def test_grids_share_one_offset(seed):
    compose = augment.Compose([augment.Offset(1, 5)], {"input": "grid", "label": "grid"})
    result = compose({"input": GRID, "label": GRID**2}, seed)
    assert_allclose(result["label"] - result["input"], GRID**2 - GRID, atol=1e-6)
    assert 1 <= np.mean(result["input"] - GRID) <= 5


def test_noise_is_gaussian():
    noise = augmented(augment.Noise(2.0), np.zeros((200, 200), np.float32))
    assert noise.mean() == pytest.approx(0, abs=0.03)
    assert noise.std() == pytest.approx(2, abs=0.03)
    assert np.mean(abs(noise) < 2) == pytest.approx(0.683, abs=0.03)


def test_erase_covers_a_rectangle_of_the_given_area():
    is_erased = augmented(augment.Erase(0.2, p=1), np.ones((100, 100), np.float32)) == 0
    (enclosing_rectangle,) = ndimage.find_objects(is_erased.astype(int))
    assert is_erased[enclosing_rectangle].all()
    assert is_erased.mean() == pytest.approx(0.2, abs=0.015)


def test_a_users_own_step_sees_images_from_0_to_1():
    class Invert(augment.Step):
        def transform(self, values, draw):
            return 1 - values

    assert_array_equal(augmented(Invert(), IMAGE, "image"), 255 - IMAGE)


# Targets that move together.

GEOMETRIC_STEPS = [
    augment.Flip(),
    augment.Flip("vertical"),
    augment.Turn(),
    augment.Transpose(),
    augment.Affine(rotate=40, zoom=0.1, shift=0.03, shear=10),
    augment.Perspective(0.05),
    augment.Elastic(),
]
SIZING_STEPS = [
    augment.RandomCrop(70),
    augment.CenterCrop(70),
    augment.ResizedCrop(90, area=(0.8, 1)),
    augment.Pad(110),
    augment.Resize(90),
]
some_geometric_steps = st.lists(st.sampled_from(GEOMETRIC_STEPS), max_size=3)


def centre_of_mass(values):
    """Returns the centre of mass, in cells from the top left corner of the raster."""
    return np.add(ndimage.center_of_mass(values.numpy()), 0.5)


@given(
    steps=some_geometric_steps,
    sizing=st.sampled_from(SIZING_STEPS),
    sizes_first=st.booleans(),
    seed=st.integers(0, 99),
)
def test_a_marked_spot_is_at_one_place_in_every_target(steps, sizing, sizes_first, seed):
    mask = np.zeros((80, 96), np.uint8)
    mask[33:38, 52:57] = 255
    example = {
        "image": np.dstack([mask] * 3),
        "mask": mask,
        "boxes": np.array([[33 / 80, 52 / 96, 38 / 80, 57 / 96]], np.float32),
        "keypoints": np.array([[35.5 / 80, 54.5 / 96]], np.float32),
    }
    steps = [sizing, *steps] if sizes_first else [*steps, sizing]

    result = augment.Compose(steps, {kind: kind for kind in example})(example, seed)

    size = np.array(result["mask"].shape)
    keypoint = result["keypoints"][0].numpy() * size
    box_centre = result["boxes"].numpy().reshape(2, 2).mean(axis=0) * size
    assert_allclose(centre_of_mass(result["mask"]), keypoint, atol=0.6)
    assert_allclose(centre_of_mass(result["image"][..., 0]), keypoint, atol=0.6)
    assert_allclose(box_centre, keypoint, atol=0.6)


@pytest.mark.parametrize(
    ("shape", "turn", "orientations"),
    [((5, 5, 3), augment.Turn(), 8), ((4, 6, 1), augment.Turn((1, 3)), 4)],
)
def test_flips_and_turns_of_a_batch_move_cells_as_they_move_points(shape, turn, orientations):
    batch_size = 64
    height, width, channels = shape
    cells = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    centres = (np.argwhere(np.ones((height, width))) + 0.5) / (height, width)
    batches = tf.data.Dataset.from_tensors((cells, centres)).repeat(batch_size).batch(batch_size)
    compose = augment.Compose([augment.Flip(), turn], {0: "grid", 1: "keypoints"})

    ((grids, keypoints),) = compose.apply(batches, seed=0).as_numpy_iterator()

    for grid, points in zip(grids, keypoints, strict=True):
        rows, columns = (points * grid.shape[:2]).astype(int).T
        assert_array_equal(grid[rows, columns], cells.reshape(-1, channels))
    assert len({grid.tobytes() for grid in grids}) == orientations


@given(steps=some_geometric_steps, seed=st.integers(0, 99))
def test_resolutions_stay_aligned(steps, seed):
    def slope(size):
        y, x = (np.indices((size, size), np.float32) + 0.5) / size
        return y + 2 * x

    steps = [*steps, augment.RandomCrop(8), augment.CenterCrop(2)]
    compose = augment.Compose(steps, {"coarse": "grid", "fine": "grid"})
    result = compose({"coarse": slope(10), "fine": slope(160)}, seed)
    block_means = result["fine"].numpy().reshape(2, 16, 2, 16).mean(axis=(1, 3))
    assert_allclose(result["coarse"], block_means, atol=0.02)


TURNS_OF_30_DEGREES = [  # A step, and where it leaves an arrow that points 30 degrees from up.
    (augment.Flip(p=1), 330),
    (augment.Turn(1), 300),
    (augment.Transpose(p=1), 240),
    (augment.Affine(rotate=(40, 40)), 350),
]


@pytest.mark.parametrize(("step", "degrees"), TURNS_OF_30_DEGREES)
def test_directions_turn_with_the_picture(step, degrees):
    result = augmented(step, np.full((9, 9), 30, np.float32), "direction")
    assert result[4, 4] == pytest.approx(degrees, abs=1e-3)


@pytest.mark.parametrize(("step", "degrees"), TURNS_OF_30_DEGREES)
def test_vectors_turn_with_the_picture_and_keep_their_length(step, degrees):
    def arrow(degrees):
        return 5 * np.sin(np.radians(degrees)), 5 * np.cos(np.radians(degrees))

    right, up = arrow(30)
    example = {"u": np.full((9, 9), right, np.float32), "v": np.full((9, 9), up, np.float32)}
    result = augment.Compose([step], {("u", "v"): "vector"})(example, 0)
    assert_allclose([result["u"][4, 4], result["v"][4, 4]], arrow(degrees), atol=1e-3)


# Boxes that leave the picture. The crop cuts off the first of these.

BOXES = [[0, 0, 0.1, 0.1], [0.5, 0.5, 1, 1]]
CROP_BOXES = augment.Compose(
    [augment.CenterCrop((6, 8))], {"image": "image", "objects/bbox": "boxes"}
)
BOXED_EXAMPLE = {
    "image": IMAGE,
    "id": 7,
    "objects": {"bbox": tf.constant(BOXES), "label": tf.constant([3, 4])},
}


def test_a_label_is_dropped_with_its_box():
    objects = CROP_BOXES(BOXED_EXAMPLE, 0)["objects"]
    assert plain(objects) == {"bbox": [[0.5, 0.5, 1, 1]], "label": [4]}


def test_a_dropped_label_becomes_padding_in_a_padded_batch():
    batches = tf.data.Dataset.from_tensors(BOXED_EXAMPLE).repeat(2).batch(2)
    (batch,) = CROP_BOXES.apply(batches, 0)
    assert plain(batch["objects"]["label"]) == [[4, 0], [4, 0]]


def test_a_label_is_dropped_with_its_box_in_a_ragged_batch():
    objects = {
        "bbox": tf.ragged.constant([BOXES, []], ragged_rank=1),
        "label": tf.ragged.constant([["a", "b"], []]),
    }
    batch = CROP_BOXES({"image": np.stack([IMAGE, IMAGE]), "objects": objects}, 0)
    assert plain(batch["objects"]["label"]) == [["b"], []]


# Datasets and seeds.


def augmented_pairs(**settings):
    """Returns a dataset of 100 pairs of an image and a mask that were the same before the steps."""
    image = picture(height=12, width=12, channels=1)
    pairs = tf.data.Dataset.from_tensors((image, image)).repeat(100)
    steps = [augment.Flip(), augment.Turn(), augment.RandomCrop(8)]
    return augment.Compose(steps, {0: "image", 1: "mask"}).apply(pairs, seed=3, **settings)


def one_pass(dataset):
    return plain(list(dataset))


def test_a_parallel_map_keeps_pairs_together():
    dataset = augmented_pairs()
    images, masks = zip(*one_pass(dataset), *one_pass(dataset), strict=True)
    assert images == masks


def test_each_pass_has_new_draws():
    dataset = augmented_pairs()
    assert one_pass(dataset) != one_pass(dataset)


def test_a_seed_gives_the_same_passes_in_every_run():
    first_run = augmented_pairs()
    first_passes = [one_pass(first_run), one_pass(first_run)]
    second_run = augmented_pairs()
    assert [one_pass(second_run), one_pass(second_run)] == first_passes


def test_a_numbered_epoch_has_the_same_draws_in_each_pass():
    dataset = augmented_pairs(epoch=5)
    assert one_pass(dataset) == one_pass(dataset)


def test_numbered_epochs_differ():
    assert one_pass(augmented_pairs(epoch=5)) != one_pass(augmented_pairs(epoch=6))


def test_compiled_steps_give_what_eager_ones_do():
    steps = [
        augment.Flip(),
        augment.OneOf([augment.RandomCrop(8), augment.ResizedCrop(8)]),
        augment.Affine(rotate=20),
        augment.Perspective(),
        augment.Elastic(),
        augment.Hue(),
        augment.Blur(),
        augment.Noise(),
        augment.Erase(),
    ]
    compose = augment.Compose(steps, {"x": "image"})
    batch = {"x": tf.constant([FLOAT_IMAGE] * 4)}
    compiled = tf.function(compose)(batch, seed=(1, 2))
    eager = compose(batch, seed=(1, 2))
    assert_allclose(compiled["x"], eager["x"], atol=5e-3)


def test_one_of_follows_its_weights_and_its_probability():
    count = 4000
    step = augment.OneOf([augment.Offset(1, 1), augment.Offset(2, 2)], weights=[3, 1], p=0.8)
    offsets = augmented(step, np.zeros((count, 1, 1, 1), np.float32))
    shares = np.bincount(offsets.astype(int).flat) / count
    assert_allclose(shares, [0.2, 0.6, 0.2], atol=0.025)


# Mixing.

MIXING_STEPS = [augment.MixUp(1.0, classes=2), augment.CutMix(1.0, classes=2)]


def mixed_batch(step):
    """Mixes a batch in which black images of class 0 alternate with white ones of class 1."""
    labels = np.arange(400) % 2
    images = np.zeros((400, 8, 8, 1), np.float32)
    images[labels == 1] = 1
    compose = augment.Compose([step], {"image": "image", "label": "label"})
    return compose({"image": images, "label": labels}, 0)


@pytest.mark.parametrize("step", MIXING_STEPS)
def test_mixed_labels_are_true_to_the_pixels(step):
    batch = mixed_batch(step)
    whiteness = np.mean(batch["image"], axis=(1, 2, 3))
    assert_allclose(whiteness, batch["label"][:, 1], atol=1e-5)


@pytest.mark.parametrize("step", MIXING_STEPS)
def test_mixed_shares_are_uniform_for_an_alpha_of_1(step):
    partner_shares = mixed_batch(step)["label"][::2, 1]
    assert np.mean(partner_shares) == pytest.approx(0.5, abs=0.05)
    assert np.std(partner_shares) == pytest.approx(12**-0.5, abs=0.05)


def test_load_augments_images_of_any_size_then_mixes(write, build, source):
    for number in range(4):
        write(f"class_{number % 2}/{number}.png", saved(picture(number, 10 + number, 20)))
    steps = [augment.Turn(), augment.ResizedCrop(8), augment.MixUp(classes=2)]
    compose = augment.Compose(steps, {"image": "image", "label": "label"})
    ((images, labels),) = shardsmith.load(
        build(source), batch_size=4, augment=compose, as_supervised=("image", "label")
    )
    assert images.shape == (4, 8, 8, 3)
    assert labels.shape == (4, 2)


# Refusals.


@pytest.mark.parametrize(
    ("step", "targets", "message"),
    [
        (augment.Flip(), {"imag": "image"}, "no feature 'imag'"),
        (augment.Flip(), {"image": "picture"}, "'picture' is no kind"),
        (augment.Flip(), {"text": "mask"}, "Target 'text' is string"),
        (augment.Flip(), {"image": "image", "small": "boxes"}, "Target 'small'"),
        (augment.RandomCrop(7), {"image": "image", "small": "grid"}, "cannot align 'small'"),
        (augment.RandomCrop(99), {"image": "image"}, "larger than 'image'"),
        (augment.Noise(only="x"), {"image": "image"}, "'x' is no target"),
        (augment.MixUp(), {"image": "image"}, "Batch them first"),
    ],
)
def test_steps_that_do_not_suit_the_targets_are_refused(step, targets, message):
    example = {"image": IMAGE, "small": GRID[:6, :8], "text": "a"}
    with pytest.raises(DataError, match=message):
        augment.Compose([step], targets).apply(tf.data.Dataset.from_tensors(example))


def test_a_fill_that_names_no_target_is_refused():
    with pytest.raises(DataError, match="fill maps targets to values"):
        augmented(augment.Flip(), GRID, fill=0)


def test_an_inner_compose_with_its_own_border_is_refused():
    with pytest.raises(DataError, match="cannot differ in border"):
        augmented(augment.Compose([augment.Flip()], border="edge"), GRID)


def test_classes_without_a_label_are_refused():
    with pytest.raises(DataError, match="has classes but no label"):
        augmented(augment.MixUp(classes=3), np.stack([IMAGE, IMAGE]), "image")
