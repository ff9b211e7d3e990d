"""Augmenting columns gives each example what `Compose` gives it, whatever its batch."""

import concurrent.futures
import dataclasses
import functools
import os
import pickle

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith import DataError, augment
from shardsmith.augment.draws import Draw
from shardsmith.core.structure import leaves
from shardsmith.loading.batching.augmenter import Augmenter
from shardsmith.loading.examples import to_columns, to_examples
from shardsmith.loading.features.leaves import describe_features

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


def test_threads_share_an_augmenter():
    job = JOBS["photos"]
    expected = bits(job.results)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: bits(job.run(range(COUNT))), range(8)))
    assert results == [expected] * 8


def test_many_examples_get_the_draws_of_their_positions():
    job = JOBS["grids"]
    results = job.run(*[range(COUNT)] * 11)
    assert bits(results) == bits(job.results) * 11


def test_a_pickled_augmenter_gives_the_same():
    job = JOBS["grids"]
    copy = pickle.loads(pickle.dumps(job.augmenter))
    assert bits(to_examples(copy(*job.columns(range(COUNT))), copy.leaves)) == bits(job.results)


def test_grids_are_numpys_flips_and_turns_with_one_offset():
    job = JOBS["grids"]
    offsets = []
    for example, result in zip(job.examples, job.results, strict=True):
        old, new = (np.stack([each["input"], each["label"]], axis=2) for each in (example, result))
        views = [np.rot90(each, turns) for each in (old, old[:, ::-1]) for turns in range(4)]
        (offset,) = [(new - view).mean() for view in views if np.ptp(new - view) < 1e-5]
        offsets.append(int(offset > 0))
    assert set(offsets) == {0, 1}


def test_mixing_blends_with_the_example_before():
    mix = augment.MixUp(2, classes=COUNT, p=0.7)
    steps = augment.Compose([mix], {"grid": "grid", "label": "label"})
    rows = iter(range(COUNT))
    job = Job(
        steps,
        {"grid": tensor(2, 3), "label": np.int64},
        lambda rng: {"grid": rng.random((2, 3), np.float32), "label": next(rows)},
    )
    grids = np.stack([example["grid"] for example in job.examples])
    labels = np.stack([result["label"] for result in job.results])
    is_mixed = labels.max(axis=1, keepdims=True) < 1
    assert 0 < is_mixed.sum() < COUNT
    partners = np.roll(np.eye(COUNT), 1, axis=0)
    np.testing.assert_array_equal(labels > 0, np.eye(COUNT) + is_mixed * partners)
    np.testing.assert_allclose(
        [result["grid"] for result in job.results], np.tensordot(labels, grids, 1), atol=1e-6
    )


def test_mixing_gives_what_compose_gives_a_batch_with_the_same_keys(monkeypatch):
    job = JOBS["mixing"]
    keys = [Draw.seeded(tf.constant([SEED, at], tf.int64), 1).keys for at in POSITIONS]
    crop = augment.Compose([augment.CenterCrop(6)], {"image": "image"})
    cropped = [crop(example, 0, batched=False) for example in job.examples]
    results = tf.nest.map_structure(lambda *rows: np.stack(rows), *job.results)
    monkeypatch.setattr(Draw, "seeded", lambda *_: Draw(tf.concat(keys, axis=0)))
    expected = job.steps(tf.nest.map_structure(lambda *rows: tf.stack(rows), *cropped), 0)
    assert_close(results, expected)


def test_the_photos_lose_some_boxes():
    job = JOBS["photos"]
    before, after = ([len(each["scores"]) for each in rows] for rows in (job.examples, job.results))
    assert 0 < sum(after) < sum(before)


@pytest.mark.parametrize(
    ("name", "place", "shape", "dtype"),
    [
        ("grids", ("input",), (7, 7), np.float32),
        ("terrain", ("bands",), (5, 5, 5), np.uint16),
        ("weather", ("u",), (None, None), np.float32),
        ("weather", ("storms",), (None, 4), np.float32),
        ("mixing", ("image",), (6, 6, 3), np.float32),
        ("mixing", ("label",), (4,), np.float32),
    ],
)
def test_leaves_describe_the_results(name, place, shape, dtype):
    assert JOBS[name].augmenter.leaves[place][:2] == (shape, dtype)


@pytest.mark.parametrize("name", ["photos", "weather"])
def test_measuring_gives_the_new_sizes_of_rasters_and_the_old_counts_of_objects(name):
    job = JOBS[name]
    columns, positions, _ = job.columns(range(COUNT))
    measured = job.augmenter.measure(job.augmenter.sizes_of(columns), positions)
    expected = {
        place: [
            list(leaves(each)[place].shape)
            for each in (job.results if place[0] in ("image", "mask", "u", "v") else job.examples)
        ]
        for place, leaf in job.augmenter.leaves.items()
        if None in leaf.shape
    }
    assert {place: sizes.tolist() for place, sizes in measured.items()} == expected


@every_job
def test_results_are_writable(job):
    results = job.augmenter(*job.columns(range(3)))
    assert [place for place, column in results.items() if not column.values.flags.writeable] == []


@every_job
def test_no_examples_give_empty_columns(job):
    columns, positions, _ = job.columns(range(1))
    none = {place: column.rows(0, 0) for place, column in columns.items()}
    lengths = {place: len(column) for place, column in job.augmenter(none, positions[:0]).items()}
    assert lengths == dict.fromkeys(job.leaves, 0)


def test_columns_may_start_within_their_values():
    job = JOBS["photos"]
    columns, positions, _ = job.columns(range(COUNT))
    later = job.augmenter({at: each.rows(4, 9) for at, each in columns.items()}, positions[4:9])
    assert bits(to_examples(later, job.augmenter.leaves)) == bits(job.results[4:9])


def test_a_step_that_skips_examples_leaves_its_input_alone():
    steps = augment.Compose([Fog(p=0.5)], {"input": "grid"})
    job = Job(steps, JOBS["grids"].features, grid_pair)
    columns, positions, _ = job.columns(range(COUNT))
    before = columns["input",].values.copy()
    job.augmenter(columns, positions)
    np.testing.assert_array_equal(columns["input",].values, before)


def test_new_sizes_and_counts_trace_nothing(monkeypatch):
    job = JOBS["photos"]
    expected = bits(job.results[2:5])
    monkeypatch.setattr(Fog, "transform", None)
    monkeypatch.setattr(augment.Affine, "move", None)
    assert bits(job.run(range(2, 5))) == expected


@pytest.mark.parametrize("name", ["grids", "photos", "terrain"])
def test_kernels_agree_uncompiled(name, tune):
    job = JOBS[name]
    expected = bits(job.results[:4])
    tune(uncompiled_steps=float("inf"))
    assert bits(job.run(range(4))) == expected


# Refusals and warnings.


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("photos", {"scores": np.ones(9, np.float32)}, "'scores' goes with the boxes"),
        ("photos", {"image": np.ones((0, 4, 3), np.uint8)}, "has no cells in 'image'"),
        ("photos", {"image": np.ones((4, 4, 3), np.uint8)}, r"RandomCrop\(6, 6\) is larger"),
        ("photos", {"points": np.full((3, 3), 40, np.float32)}, "'points' has a keypoint far"),
        ("weather", {"storms": np.float32([[9, 9, 20, 20]] * 2)}, "as if it were in pixels"),
        ("mixing", {"label": 4}, "has more than 4 classes"),
    ],
)
def test_an_example_that_does_not_suit_the_steps_is_refused(name, spoil, message):
    job = JOBS[name]
    columns = to_columns([example | spoil for example in job.examples], job.leaves)
    with pytest.raises(DataError, match=message):
        job.augmenter(columns, POSITIONS)


def test_an_image_with_uneven_rows_is_refused():
    job = JOBS["mixing"]
    columns, positions, _ = job.columns(range(1))
    image = columns["image",]
    image.offsets[1][1] -= 1
    with pytest.raises(DataError, match="rows differ in length"):
        job.augmenter(columns, positions)


def test_mixing_different_sizes_is_refused():
    job = Job(augment.Compose([augment.CutMix()], {"image": "image"}), PRODUCT_FEATURES, product)
    with pytest.raises(DataError, match="First resize or crop every example to one size"):
        job.run(range(COUNT))


def test_a_forked_process_is_refused(monkeypatch):
    job = JOBS["grids"]
    arguments = job.columns(range(2))
    monkeypatch.setattr(os, "getpid", lambda: -1)
    with pytest.raises(DataError, match="start workers with spawn"):
        job.augmenter(*arguments)


def test_a_list_of_steps_is_refused():
    with pytest.raises(DataError, match=r"takes an augment\.Compose"):
        Job([augment.Flip()], PRODUCT_FEATURES, product).run(range(1))


def test_geometry_that_is_left_behind_is_warned_of(warned):
    Job(augment.Compose([augment.Flip()], {"image": "image"}), PHOTO_FEATURES, photo).columns([0])
    assert "augment moves 'image', and leaves 'objects/bbox' where it was" in warned()


def test_tensorflow_takes_gpu_memory_only_as_it_needs_it(monkeypatch):
    growing = {}
    monkeypatch.setattr(tf.config, "get_visible_devices", lambda kind: [f"{kind}:0"])
    monkeypatch.setattr(tf.config.experimental, "set_memory_growth", growing.__setitem__)
    Job(augment.Compose([], {"image": "image"}), PRODUCT_FEATURES, product).run(range(1))
    assert growing == {"GPU:0": True}
