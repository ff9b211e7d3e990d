"""Each step against NumPy, SciPy, Pillow or `tf.image`, and the targets against each other."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import shardsmith
from shardsmith import DataError, augment
from tests.helpers import picture, plain, saved

close = np.testing.assert_allclose
equal = np.testing.assert_array_equal
GRID = np.random.default_rng(0).random((12, 16)).astype(np.float32)
IMAGE = picture(height=12, width=16)


def applied(steps, values, kind="grid", seed=0, **settings):
    steps = steps if isinstance(steps, list) else [steps]
    return augment.Compose(steps, {"x": kind}, **settings)({"x": values}, seed)["x"].numpy()


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (augment.Flip(p=1), GRID[:, ::-1]),
        (augment.Flip("vertical", p=1), GRID[::-1]),
        (augment.Flip(p=0), GRID),
        (augment.Affine(rotate=30, p=0), GRID),
        (augment.Transpose(p=1), GRID.T),
        *((augment.Turn(quarters), np.rot90(GRID, quarters)) for quarters in range(4)),
        (augment.CenterCrop((6, 7)), GRID[3:9, 4:11]),
        (augment.Pad(15), np.pad(GRID, [(1, 2), (0, 0)], constant_values=np.nan)),
        (
            [augment.CenterCrop(8), augment.Pad(10)],
            np.pad(GRID[2:10, 4:12], 1, constant_values=np.nan),
        ),
    ],
)
def test_exact_steps(step, expected):
    equal(applied(step, GRID), expected, strict=True)


@pytest.mark.parametrize("shape", [(5, 5, 3), (4, 6, 1)])
def test_flips_and_turns_of_a_batch_move_cells_as_they_move_points(shape):
    height, width, _ = shape
    cells = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    centres = (np.argwhere(np.ones(shape[:2])) + 0.5) / (height, width)
    turn = augment.Turn() if height == width else augment.Turn((1, 3))
    compose = augment.Compose([augment.Flip(), turn], {0: "grid", 1: "keypoints"})
    examples = tf.data.Dataset.from_tensors((cells, centres)).repeat(64)
    grids, points = next(compose.apply(examples.batch(64), seed=0).as_numpy_iterator())
    rows, columns = (points * grids.shape[1:3]).astype(int).transpose(2, 0, 1)
    equal(grids[np.arange(64)[:, None], rows, columns], [cells.reshape(height * width, -1)] * 64)
    assert len({grid.tobytes() for grid in grids}) == 2 * len(turn.quarters)


def test_random_crop_reaches_every_window():
    windows = np.lib.stride_tricks.sliding_window_view(GRID, (11, 14)).reshape(-1, 11, 14)
    crops = applied(augment.RandomCrop((11, 14)), np.stack([GRID[..., None]] * 60))[..., 0]
    assert {crop.tobytes() for crop in crops} == {window.tobytes() for window in windows}


def test_resize():
    close(
        applied(augment.Resize((20, 9)), IMAGE, "image"), tf.image.resize(IMAGE, (20, 9)), atol=0.7
    )


@pytest.mark.parametrize(("border", "mode"), [("reflect", "reflect"), ("edge", "nearest")])
def test_affine(border, mode):
    def found(**amounts):
        step = augment.Affine(**{name: (value, value) for name, value in amounts.items()})
        return applied(step, GRID, border=border)

    def about_the_centre(matrix):
        centre = (np.array(GRID.shape) - 1) / 2
        return ndimage.affine_transform(GRID, matrix, centre - matrix @ centre, order=1, mode=mode)

    close(found(rotate=20), ndimage.rotate(GRID, 20, reshape=False, order=1, mode=mode), atol=2e-3)
    close(found(shift=0.1), ndimage.shift(GRID, (1.2, 1.6), order=1, mode=mode), atol=2e-3)
    close(found(zoom=0.8), about_the_centre(np.eye(2) / 0.8), atol=2e-3)
    close(found(shear=45), about_the_centre(np.array([[1, 0], [1, 1]])), atol=2e-3)


def sources_of(step):
    """Where each cell came from, read off by warping the cells' own coordinates."""
    return applied(step, np.indices(GRID.shape, np.float32).transpose(1, 2, 0), border="edge")


@pytest.mark.parametrize("step", [augment.Elastic(), augment.Perspective(), augment.ResizedCrop(8)])
def test_other_warps_sample_as_scipy_does(step):
    expected = ndimage.map_coordinates(
        GRID, sources_of(step).transpose(2, 0, 1), order=1, mode="nearest"
    )
    close(applied(step, GRID, border="edge"), expected, atol=2e-3)
    assert not np.array_equal(applied(step, GRID), applied(step, GRID, seed=1))


def test_perspective_keeps_lines_straight():
    line = np.linspace([0, 0.1], [1, 0.8], 9, dtype=np.float32)
    compose = augment.Compose([augment.Perspective(0.2)], {0: "grid", 1: "keypoints"})
    moved = compose((GRID, line), 0)[1].numpy()
    assert np.linalg.matrix_rank(moved - moved[0], tol=1e-4) == 1
    assert np.ptp(np.linalg.norm(np.diff(moved, axis=0), axis=1)) > 1e-3


def test_neighbouring_steps_resample_once():
    there, back = augment.Affine(rotate=(30, 30)), augment.Affine(rotate=(-30, -30))
    equal(applied([there, back], GRID), GRID)


def test_nan_neither_spreads_nor_blurs():
    land = np.where(np.arange(16) < 8, np.nan, np.full((12, 16), 3, np.float32))
    equal(applied(augment.Resize((24, 32)), land), land.repeat(2, 0).repeat(2, 1))
    close(applied(augment.Blur(1.0), land), land, rtol=1e-5)


def test_masks_get_no_new_values():
    mask = np.array([0, 128, 255], np.uint8)[IMAGE[..., 0] % 3]
    steps = [augment.Affine(rotate=40), augment.Resize(50), augment.Elastic()]
    assert set(applied(steps, mask, "mask").flat) == {0, 128, 255}
    assert set(applied(steps, np.maximum(mask, 128), "mask").flat) == {128, 255}


FLOATS = IMAGE / np.float32(255)
GREY = tf.image.rgb_to_grayscale(FLOATS).numpy()


def blurred(values):
    return ndimage.gaussian_filter(values, 1.0, mode="constant", radius=3, axes=(0, 1))


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (augment.Brightness((1.3, 1.3)), FLOATS * 1.3),
        (augment.Contrast((1.5, 1.5)), tf.image.adjust_contrast(FLOATS, 1.5)),
        (augment.Saturation((0.25, 0.25)), 0.25 * FLOATS + 0.75 * GREY),
        (augment.Hue((0.2, 0.2)), tf.image.adjust_hue(FLOATS, 0.2)),
        (augment.Gamma((2, 2)), tf.image.adjust_gamma(FLOATS, 2)),
        (augment.Blur(1.0), blurred(FLOATS) / blurred(np.ones_like(FLOATS))),
    ],
)
def test_value_steps(step, expected):
    close(applied(step, FLOATS, "image"), expected, atol=2e-4)
    close(applied(step, IMAGE, "image"), np.clip(expected, 0, 1) * 255, atol=0.55)


def test_normalize_noise_erase_and_scale():
    close(
        applied(augment.Normalize([0.1, 0.2, 0.3], 0.5), IMAGE, "image"),
        (FLOATS - [0.1, 0.2, 0.3]) / 0.5,
        atol=1e-6,
    )
    close(applied(augment.Scale(3, 3), GRID), GRID * 3)
    noise = applied(augment.Noise(2.0), np.zeros((200, 200), np.float32))
    close([noise.mean(), noise.std(), np.mean(abs(noise) < 2)], [0, 2, 0.683], atol=0.03)
    erased = applied(augment.Erase(0.2, p=1), np.ones((100, 100), np.float32)) == 0
    assert erased[ndimage.find_objects(erased.astype(int))[0]].all()
    close(erased.mean(), 0.2, atol=0.015)


GEOMETRY = st.lists(
    st.sampled_from(
        [
            augment.Flip(),
            augment.Flip("vertical"),
            augment.Turn(),
            augment.Transpose(),
            augment.Affine(rotate=40, zoom=0.1, shift=0.03, shear=10),
            augment.Perspective(0.05),
            augment.Elastic(),
        ]
    ),
    max_size=3,
)
SIZING = [
    augment.RandomCrop(70),
    augment.CenterCrop(70),
    augment.ResizedCrop(90, area=(0.8, 1)),
    augment.Pad(110),
    augment.Resize(90),
]


@given(
    steps=GEOMETRY, sizing=st.sampled_from(SIZING), is_first=st.booleans(), seed=st.integers(0, 99)
)
def test_a_marked_point_stays_together(steps, sizing, is_first, seed):
    mask = np.zeros((80, 96), np.uint8)
    mask[33:38, 52:57] = 255
    example = {
        "image": np.dstack([mask] * 3),
        "mask": mask,
        "boxes": np.array([[33 / 80, 52 / 96, 38 / 80, 57 / 96]], np.float32),
        "keypoints": np.array([[35.5 / 80, 54.5 / 96]], np.float32),
    }
    steps = [sizing, *steps] if is_first else [*steps, sizing]
    found = augment.Compose(steps, {name: name for name in example})(example, seed)
    size = np.array(found["mask"].shape)
    point = found["keypoints"][0].numpy() * size
    for values in (found["mask"], found["image"][..., 0]):
        close(np.add(ndimage.center_of_mass(values.numpy()), 0.5), point, atol=0.6)
    close(found["boxes"].numpy().reshape(2, 2).mean(0) * size, point, atol=0.6)


@given(steps=GEOMETRY, seed=st.integers(0, 99))
def test_resolutions_stay_aligned_and_share_an_offset(steps, seed):
    def slope(size):
        y, x = (np.indices((size, size), np.float32) + 0.5) / size
        return y + 2 * x

    targets = {"input": "grid", "label": "grid"}
    steps = [*steps, augment.RandomCrop(8), augment.CenterCrop(2)]
    example = {"input": slope(10), "label": slope(160)}
    found = augment.Compose(steps, targets)(example, seed)
    close(found["input"], found["label"].numpy().reshape(2, 16, 2, 16).mean((1, 3)), atol=0.02)
    shifted = augment.Compose([augment.Offset(1, 5)], targets)(
        {"input": GRID, "label": GRID**2}, seed
    )
    close(shifted["label"] - shifted["input"], GRID**2 - GRID, atol=1e-6)
    assert 1 <= np.mean(shifted["input"] - GRID) <= 5


@pytest.mark.parametrize(
    ("step", "degrees"),
    [
        (augment.Flip(p=1), 330),
        (augment.Turn(1), 300),
        (augment.Transpose(p=1), 240),
        (augment.Affine(rotate=(40, 40)), 350),
    ],
)
def test_directions_and_vectors_turn(step, degrees):
    def arrow(angle):
        return 5 * np.array([np.sin(np.radians(angle)), np.cos(np.radians(angle))], np.float32)

    ones = np.ones((9, 9), np.float32)
    example = {"waves": ones * 30, "u": ones * arrow(30)[0], "v": ones * arrow(30)[1]}
    found = augment.Compose([step], {"waves": "direction", ("u", "v"): "vector"})(example, 0)
    close([found[name][4, 4] for name in example], [degrees, *arrow(degrees)], atol=1e-3)


def test_labels_follow_their_boxes():
    boxes = [[0, 0, 0.1, 0.1], [0.5, 0.5, 1, 1]]
    compose = augment.Compose(
        [augment.CenterCrop((6, 8))], {"image": "image", "objects/bbox": "boxes"}
    )
    example = {
        "image": IMAGE,
        "id": 7,
        "objects": {"bbox": tf.constant(boxes), "label": tf.constant([3, 4])},
    }
    assert plain(compose(example, 0)["objects"]) == {"bbox": [[0.5, 0.5, 1, 1]], "label": [4]}
    examples = tf.data.Dataset.from_tensors(example).repeat(2)
    (padded,) = compose.apply(examples.batch(2), 0)
    assert plain(padded["objects"]["label"]) == [[4, 0]] * 2
    ragged = {
        "bbox": tf.ragged.constant([boxes, []], ragged_rank=1),
        "label": tf.ragged.constant([["a", "b"], []]),
    }
    assert plain(
        compose({"image": np.stack([IMAGE] * 2), "objects": ragged}, 0)["objects"]["label"]
    ) == [
        ["b"],
        [],
    ]


def test_parallel_map_is_paired_seeded_and_new_each_epoch():
    image = picture(height=12, width=12, channels=1)
    steps = [augment.Flip(), augment.Turn(), augment.RandomCrop(8)]
    compose = augment.Compose(steps, {0: "image", 1: "mask"})
    pairs = tf.data.Dataset.from_tensors((image, image)).repeat(100)
    one, other = compose.apply(pairs, seed=3), compose.apply(pairs, seed=3)
    first, second = plain(list(one)), plain(list(one))
    assert all(image == mask for image, mask in first + second)
    assert first != second
    assert [first, second] == [plain(list(other)), plain(list(other))]
    fixed = compose.apply(pairs, seed=3, epoch=5)
    assert plain(list(fixed)) == plain(list(fixed)) != plain(list(compose.apply(pairs, 3, epoch=6)))


def test_compiled_equals_eager():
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
    batch = {"x": tf.constant([FLOATS] * 4)}
    close(tf.function(compose)(batch, (1, 2))["x"], compose(batch, (1, 2))["x"], atol=5e-3)


def test_one_of_and_probability():
    step = augment.OneOf([augment.Offset(1, 1), augment.Offset(2, 2)], weights=[3, 1], p=0.8)
    found = applied(step, np.zeros((4000, 1, 1, 1), np.float32))
    close(np.bincount(found.astype(int).flat) / 4000, [0.2, 0.6, 0.2], atol=0.025)


@pytest.mark.parametrize("step", [augment.MixUp(1.0, classes=2), augment.CutMix(classes=2)])
def test_mixing_keeps_labels_true(step):
    labels = np.arange(400) % 2
    batch = {
        "x": np.ones((400, 8, 8, 1), np.float32) * labels[:, None, None, None].astype("f4"),
        "y": labels,
    }
    found = augment.Compose([step], {"x": "image", "y": "label"})(batch, 0)
    close(np.mean(found["x"], (1, 2, 3)), found["y"][:, 1], atol=1e-5)
    close([np.mean(found["y"][::2, 1]), np.std(found["y"][::2, 1])], [0.5, 12**-0.5], atol=0.05)


def test_own_step():
    class Invert(augment.Step):
        def transform(self, values, draw):
            return 1 - values

    equal(applied(Invert(), IMAGE, "image"), 255 - IMAGE)


def test_load_augments_images_of_any_size_then_mixes(write, build, source):
    for number in range(4):
        write(f"class_{number % 2}/{number}.png", saved(picture(number, 10 + number, 20)))
    steps = [augment.Turn(), augment.ResizedCrop(8), augment.MixUp(classes=2)]
    compose = augment.Compose(steps, {"image": "image", "label": "label"})
    ((images, labels),) = shardsmith.load(
        build(source), batch_size=4, augment=compose, as_supervised=("image", "label")
    )
    assert (images.shape, labels.shape) == ((4, 8, 8, 3), (4, 2))


@pytest.mark.parametrize(
    ("step", "targets", "expected"),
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
def test_refusals(step, targets, expected):
    example = {"image": IMAGE, "small": GRID[:6, :8], "text": "a"}
    with pytest.raises(DataError, match=expected):
        augment.Compose([step], targets).apply(tf.data.Dataset.from_tensors(example))


def test_no_setting_is_ignored():
    assert applied(augment.Affine(shift=(0.5, 0.5)), GRID, fill={"x": 9}).max() == 9
    with pytest.raises(DataError, match="fill maps targets to values"):
        applied(augment.Flip(), GRID, fill=0)
    with pytest.raises(DataError, match="cannot differ in border"):
        applied(augment.Compose([augment.Flip()], border="edge"), GRID)
    with pytest.raises(DataError, match="has classes but no label"):
        applied(augment.MixUp(classes=3), np.stack([IMAGE, IMAGE]), "image")
