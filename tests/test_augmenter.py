"""Augmenting columns gives each example what `Compose` gives it, whatever its batch."""

import dataclasses
import functools

import numpy as np
import pytest
import tensorflow_datasets as tfds

from shardsmith import augment
from shardsmith.core.structure import leaves
from shardsmith.loading.augmenting import Augmenter
from shardsmith.loading.examples import to_columns, to_examples
from shardsmith.loading.padding_rules import describe_features

F = tfds.features
SEED = 7
COUNT = 12
POSITIONS = 2**33 + 5 * np.arange(COUNT)


def tensor(*shape, dtype=np.float32):
    return F.Tensor(shape=shape, dtype=dtype, encoding="bytes")


class Fog(augment.Step):
    def transform(self, values, draw):
        return values + (1 - values) * draw.uniform(0, 0.5, shape=(1, 1, 1))


@dataclasses.dataclass
class Job:
    """Some steps, with examples that suit them."""

    steps: augment.Compose
    features: dict
    make_example: object

    @functools.cached_property
    def leaves(self):
        return describe_features(F.FeaturesDict(self.features))

    @functools.cached_property
    def augmenter(self):
        return Augmenter(self.steps, F.FeaturesDict(self.features), self.leaves, SEED)

    @functools.cached_property
    def examples(self):
        return [self.make_example(np.random.default_rng(row)) for row in range(COUNT)]

    @functools.cached_property
    def results(self):
        return self.run(range(COUNT))

    def columns(self, *batches):
        """Returns what the augmenter takes for some batches of rows, partners included."""
        runs = [np.arange(rows[0] - self.augmenter.partners, rows[-1] + 1) for rows in batches]
        rows = np.concatenate(runs) % COUNT
        columns = to_columns([self.examples[row] for row in rows], self.leaves)
        return columns, POSITIONS[rows], np.cumsum([0, *map(len, runs)])

    def run(self, *batches):
        return to_examples(self.augmenter(*self.columns(*batches)), self.augmenter.leaves)


def grid_pair(rng):
    grids = rng.random((2, 7, 7), np.float32)
    return {"input": grids[0], "label": grids[1], "name": b"%d" % rng.integers(1000)}


def photo(rng):
    height, width, count = *rng.integers(6, 14, 2), rng.integers(5)
    corners = np.sort(rng.random((count, 2, 2), np.float32), axis=1)
    return {
        "image": rng.integers(0, 256, (height, width, 3), np.uint8),
        "mask": rng.integers(0, 5, (height, width, 1), np.uint8),
        "objects": {"bbox": corners.reshape(-1, 4), "label": rng.integers(0, 9, count)},
        "scores": rng.random(count, np.float32),
        "points": np.float32(np.column_stack([rng.random((3, 2)), np.ones(3)])),
    }


def terrain(rng):
    heights = rng.random((12, 16))
    heights[rng.random(heights.shape) < 0.2] = np.nan
    return {
        "heights": heights,
        "bands": rng.integers(0, 2**16, (6, 8, 5), np.uint16),
        "is_wet": rng.random((12, 16)) < 0.5,
    }


def weather(rng):
    u, v = rng.normal(size=(2, 5, 7)).astype(np.float32)
    corners = np.sort(rng.random((2, 2, 2), np.float32), axis=1)
    return {"u": u, "v": v, "storms": corners.reshape(2, 4)}


def product(rng):
    return {
        "image": rng.random((*rng.integers(6, 10, 2), 3), np.float32),
        "label": rng.integers(4),
        "id": rng.integers(1000),
    }


PHOTO_FEATURES = {
    "image": F.Image(),
    "mask": F.Image(shape=(None, None, 1)),
    "objects": F.Sequence({"bbox": F.BBoxFeature(), "label": F.ClassLabel(num_classes=9)}),
    "scores": tensor(None),
    "points": tensor(3, 3),
}
PRODUCT_FEATURES = {
    "image": tensor(None, None, 3),
    "label": F.ClassLabel(num_classes=4),
    "id": np.int64,
}
JOBS = {
    "grids": Job(
        augment.Compose(
            [augment.Flip(), augment.Turn(), augment.Offset(1, 5, p=0.4)],
            {"input": "grid", "label": "grid"},
        ),
        {"input": tensor(7, 7), "label": tensor(7, 7), "name": F.Text()},
        grid_pair,
    ),
    "photos": Job(
        augment.Compose(
            [
                augment.Turn(),
                augment.Affine(rotate=20, shift=0.3),
                augment.Compose([Fog(), augment.RandomCrop(6)], p=0.6),
            ],
            {
                "image": "image",
                "mask": "mask",
                "objects/bbox": "boxes",
                "scores": "box_labels",
                "points": "keypoints",
            },
            fill={"mask": 255},
            min_visibility=0.4,
        ),
        PHOTO_FEATURES,
        photo,
    ),
    "terrain": Job(
        augment.Compose(
            [
                augment.OneOf([augment.RandomCrop(8), augment.ResizedCrop(8)]),
                augment.Perspective(0.2),
                augment.Pad(10),
                augment.OneOf([augment.Noise(only="heights"), augment.Contrast()], p=0.8),
            ],
            {"heights": "grid", "bands": "image", "is_wet": "mask"},
        ),
        {
            "heights": tensor(12, 16, dtype=np.float64),
            "bands": tensor(6, 8, 5, dtype=np.uint16),
            "is_wet": tensor(12, 16, dtype=np.bool_),
        },
        terrain,
    ),
    "weather": Job(
        augment.Compose(
            [augment.Transpose(), augment.Affine(rotate=30, shift=0.4)],
            {("u", "v"): "vector", "storms": "boxes"},
        ),
        {"u": tensor(5, 7), "v": tensor(5, 7), "storms": tensor(2, 4)},
        weather,
    ),
    "mixing": Job(
        augment.Compose(
            [
                augment.CenterCrop(6),
                augment.OneOf([augment.MixUp(1, classes=4), augment.CutMix(classes=4)]),
                augment.Normalize(0.5, 2),
            ],
            {"image": "image", "label": "label"},
        ),
        PRODUCT_FEATURES,
        product,
    ),
}
every_job = pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)


def bits(examples):
    """Returns examples in a form that compares equal only if every bit does."""
    arrays = [{at: np.asarray(value) for at, value in leaves(each).items()} for each in examples]
    return [{at: (a.shape, a.dtype, a.tobytes()) for at, a in each.items()} for each in arrays]


def assert_close(example, expected):
    """Allows for a position that is rounded to the next 1/1024 of a cell."""
    for place, value in leaves(example).items():
        wanted = np.asarray(leaves(expected)[place])
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(value, wanted, atol=4e-3, strict=True, err_msg=str(place))
        elif place[0] in ("image", "bands"):
            tolerance = np.iinfo(wanted.dtype).max / 255
            np.testing.assert_allclose(np.int64(value), np.int64(wanted), atol=tolerance)
        else:
            np.testing.assert_array_equal(value, wanted, err_msg=str(place))


@pytest.mark.parametrize("name", ["grids", "photos", "terrain", "weather"])
def test_an_example_gets_what_compose_gives_for_its_position(name):
    job = JOBS[name]
    for example, position, result in zip(job.examples, POSITIONS, job.results, strict=True):
        assert_close(result, job.steps(example, (SEED, position), batched=False))


@every_job
@pytest.mark.parametrize("size", [1, 5])
def test_the_batch_size_changes_no_bit(job, size):
    batches = [range(start, min(start + size, COUNT)) for start in range(0, COUNT, size)]
    assert bits([each for rows in batches for each in job.run(rows)]) == bits(job.results)


@every_job
def test_a_chunk_gives_each_of_its_batches(job):
    assert bits(job.run(range(8, 11), range(2))) == bits(job.results[8:11] + job.results[:2])
