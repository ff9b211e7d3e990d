"""`FillNaN`, against NumPy on what the other steps give."""

import numpy as np
import pytest

import shardsmith
from shardsmith import augment
from shardsmith.augment import Compose, FillNaN

GRID = np.array([[1, np.nan], [3, 4]], np.float32)


def first_batch(loader, builder, steps, **options):
    batches = loader(builder, batch_size=4, augment=Compose(steps), seed=1, **options)
    return next(iter(batches))


@pytest.fixture(scope="module", params=["fixed", "varying"])
def holed(request, tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("holed"), np.random.default_rng(0)
    for index in range(4):
        side = 6 + index * (request.param == "varying")
        values = random.random((side, side, 2), np.float32)
        np.save(folder / f"{index}.npy", np.where(values < 0.3, np.nan, values))
    features = {"grid": "float32[?,?,2]"} if request.param == "varying" else None
    data_dir = tmp_path_factory.mktemp("data")
    return shardsmith.build(folder, name="holed", data_dir=data_dir, features=features)


@pytest.mark.parametrize("loader", [shardsmith.load, shardsmith.batches])
def test_a_loader_fills_what_the_other_steps_leave(holed, loader):
    plain = first_batch(loader, holed, [augment.Flip()])
    filled = first_batch(loader, holed, [augment.Flip(), FillNaN(-1)])
    is_real = np.asarray(plain["grid"]) > 0  # Neither NaN nor padding.
    np.testing.assert_array_equal(filled["grid"], np.nan_to_num(plain["grid"], nan=-1), strict=True)
    np.testing.assert_array_equal(filled["grid_valid"], is_real, strict=True)


def test_as_supervised_keeps_the_mask_with_its_feature(holed):
    inputs, _ = first_batch(shardsmith.batches, holed, [FillNaN()], as_supervised=("grid", "id"))
    assert {"grid", "grid_valid"} <= inputs.keys()


def test_only_chooses_the_targets():
    steps = Compose([FillNaN(only="a")], {"a": "grid", "b": "grid"})
    result = steps({"a": GRID, "b": GRID}, seed=0, batched=False)
    assert result.keys() == {"a", "a_valid", "b"}
    np.testing.assert_array_equal(result["b"], GRID)


def test_the_mask_can_be_left_out():
    result = Compose([FillNaN(mask=False)], {"a": "grid"})({"a": GRID}, seed=0, batched=False)
    assert result.keys() == {"a"}


def test_cells_that_a_step_brings_in_from_beyond_the_edge_are_not_valid():
    steps = Compose([augment.Pad((4, 4)), FillNaN()], {"a": "grid"}, border="fill")
    assert np.sum(steps({"a": GRID}, seed=0, batched=False)["a_valid"]) == 3


@pytest.mark.parametrize(
    "steps",
    [
        [FillNaN(), augment.Flip()],
        [augment.OneOf([FillNaN()])],
        [Compose([FillNaN()], p=0.5)],
        [Compose([FillNaN()]), augment.Flip()],
    ],
)
def test_it_is_refused_anywhere_but_last(steps):
    with pytest.raises(shardsmith.DataError, match="must come last"):
        Compose(steps)


def test_a_target_of_integers_is_refused():
    steps = Compose([FillNaN(only="a")], {"a": "grid"})
    with pytest.raises(shardsmith.DataError, match="no target of floats"):
        steps({"a": np.ones((2, 2), np.int32)}, seed=0, batched=False)
