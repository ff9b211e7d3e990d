"""Tests what `shardsmith.batches` gives: on one host and several, resumed, and transformed."""

import itertools
import pickle
import tempfile
import traceback

import numpy as np
import pyarrow as pa
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from hypothesis import given, settings
from hypothesis import strategies as st

import shardsmith
from shardsmith import DataError, augment
from shardsmith.core.structure import leaves
from shardsmith.loading.batching import augmenter_choice
from tests.helpers import picture, plain, tuned
from tests.test_load import unbatch
from tests.test_reference import random_tables
from tests.test_released import DATA_DIR, TFRECORD_SPLITS

features = tfds.features
COUNT = 53
IN_STORED_ORDER = tfds.ReadConfig(interleave_cycle_length=1)


def tokens_of(number):
    return list(range(number, number + number * 7 % 11))


def build_rows(data_dir, name, ids):
    table = pa.table(
        {
            "id": ids,
            "tokens": [tokens_of(n) for n in ids],
            "lines": [[[n] * (line + n % 2) for line in range(n % 4)] for n in ids],
            "text": [f"row {n}" for n in ids],
            "label": ["ab"[n % 3 == 0] for n in ids],
        }
    )
    return shardsmith.build(table, name=name, data_dir=data_dir, shuffle=False, num_shards=3)


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    return build_rows(tmp_path_factory.mktemp("data"), "rows", list(range(COUNT)))


@pytest.fixture(scope="module")
def other_rows(rows):
    return build_rows(rows.data_dir_root, "other_rows", list(range(100, 120)))


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Images of several sizes with boxes, which TFDS itself built."""

    def scene(n):
        boxes = [
            features.BBox(0.1 * i, 0.2 * i, 0.1 * i + 0.2, 0.2 * i + 0.2) for i in range(n % 4)
        ]
        objects = [{"bbox": box, "label": n % 3} for box in boxes]
        return {"image": picture(n, 8 + n % 5, 8 + n % 7), "objects": objects, "label": n % 3}

    label = features.ClassLabel(num_classes=3)
    objects = features.Sequence({"bbox": features.BBoxFeature(), "label": label})
    return tfds.dataset_builders.store_as_tfds_dataset(
        name="scenes",
        version="1.0.0",
        data_dir=tmp_path_factory.mktemp("data"),
        features=features.FeaturesDict(
            {"image": features.Image(), "objects": objects, "label": label}
        ),
        split_datasets={"train": [(n, scene(n)) for n in range(29)]},
    )


def ids_in(batches):
    return [number for batch in batches for number in batch["id"].tolist()]


def without_padding(example):
    """Cuts each list of an example back to the lengths that lie beside it."""

    def cut(value, lengths):
        if not lengths:
            return value
        return [cut(value[i], [each[i] for each in lengths[1:]]) for i in range(lengths[0])]

    result = {}
    for name, value in example.items():
        if isinstance(value, dict):
            result[name] = without_padding(value)
        elif "_length" not in name:
            lengths = sorted(key for key in example if key.startswith(f"{name}_length"))
            result[name] = cut(value, [example[key] for key in lengths])
    return result


def examples_read(builder, split="train", **options):
    batches = shardsmith.batches(builder, split, batch_size=3, lengths=True, **options)
    return [without_padding(example) for batch in batches for example in unbatch(plain(batch))]


def examples_of_tfds(builder, split="train"):
    return plain(list(builder.as_dataset(split=split, read_config=IN_STORED_ORDER)))


def global_batches(dataset, hosts=1, size=24, **options):
    """Returns each step's arrays, joined over the hosts. Unequal padded sizes cannot be joined."""
    each_host = [
        shardsmith.batches(dataset, batch_size=size // hosts, host=(rank, hosts), **options)
        for rank in range(hosts)
    ]
    steps = [list(map(leaves, step)) for step in zip(*each_host, strict=True)]
    return [
        {place: np.concatenate([part[place] for part in step]).tolist() for place in step[0]}
        for step in steps
    ]


def add_noise(example, rng):
    return example | {"noise": rng.random()}


# What it gives.


@given(table=random_tables())
@settings(max_examples=15)
def test_any_table_reads_as_in_tfds(table):
    with tempfile.TemporaryDirectory() as folder:
        builder = shardsmith.build(table, name="a", data_dir=folder, num_shards=2)
        expected = examples_of_tfds(builder)
        assert examples_read(builder) == expected
        assert examples_read(builder, transform=lambda example, _: example) == expected


@pytest.mark.parametrize(("name", "split", "count"), TFRECORD_SPLITS)
def test_a_released_dataset_reads_as_in_tfds(name, split, count):
    builder = tfds.builder(name, data_dir=DATA_DIR)
    assert examples_read(builder, split) == examples_of_tfds(builder, split)


def test_a_dataset_of_stock_tfds_reads_as_in_tfds(scenes):
    unmoved = {"objects/bbox": None}
    assert examples_read(scenes, boxes=unmoved) == examples_of_tfds(scenes)


def test_a_slice_reads_as_in_tfds(rows):
    split = "train[40:]+train[:10%]"
    assert examples_read(rows, split) == examples_of_tfds(rows, split)


def test_a_mix_keeps_each_example_whole(rows, other_rows):
    mixed = examples_read({rows: 1, other_rows: 1}, shuffle=True)
    by_id = {each["id"]: each for each in examples_of_tfds(rows) + examples_of_tfds(other_rows)}
    assert mixed == [by_id[example["id"]] for example in mixed]


def test_a_mix_takes_its_datasets_in_turn(rows, other_rows):
    batch = next(iter(shardsmith.batches({rows: 1, other_rows: 1}, batch_size=8)))
    assert (batch["id"] >= 100).reshape(4, 2).sum(axis=1).tolist() == [1, 1, 1, 1]


@given(size=st.integers(1, 70), seed=st.integers(0, 9), chunk_bytes=st.integers(1, 50_000))
@settings(max_examples=15)
def test_each_example_comes_once_an_epoch(rows, size, seed, chunk_bytes):
    with tuned(chunk_bytes=chunk_bytes):
        ids = ids_in(shardsmith.batches(rows, batch_size=size, shuffle=True, seed=seed, epochs=3))
    assert np.sort(np.reshape(ids, (3, COUNT))).tolist() == [list(range(COUNT))] * 3


@pytest.mark.parametrize(
    ("last", "sizes"), [("short", [20, 20, 13]), ("drop", [20, 20]), ("pad", [20, 20, 20])]
)
def test_last_decides_the_sizes(rows, last, sizes):
    batches = shardsmith.batches(rows, batch_size=20, last=last)
    assert [len(batch["id"]) for batch in batches] == sizes
    assert len(batches) == len(sizes)


def test_example_mask_marks_the_real_examples(rows):
    *_, batch = shardsmith.batches(rows, batch_size=20, last="pad")
    assert batch["example_mask"].tolist() == [True] * 13 + [False] * 7


def test_labels_are_padded_with_no_class(scenes):
    batch = next(iter(shardsmith.batches(scenes, batch_size=29)))
    assert (batch["objects"]["label"] >= 0).sum() == sum(n % 4 for n in range(29))


def test_as_supervised_gives_tuples(rows):
    texts, ids = next(iter(shardsmith.batches(rows, batch_size=2, as_supervised=("text", "id"))))
    assert plain([texts, ids]) == [["row 0", "row 1"], [0, 1]]


def test_arrays_suit_torch_from_numpy(rows):
    batches = shardsmith.batches(rows, batch_size=5, masks=True, left=True, last="pad")
    assert all(array.flags.carray for batch in batches for array in batch.values())


def test_writing_to_a_batch_changes_no_other(rows):
    batches = shardsmith.batches(rows, batch_size=5, epochs=2)
    seen = []
    for batch in batches:
        seen += batch["id"].tolist()
        batch["id"][:] = -1
    assert seen == list(range(COUNT)) * 2


# Hosts and resuming.

ORDERS = {
    "plain": {},
    "padded last": {"last": "pad", "masks": True, "left": True},
    "cut": {"shapes": {"lines": [2, None]}, "truncate": True, "multiples": 2},
    "buckets": {"buckets": [3, 7], "bucket_by": "tokens"},
    "balanced": {"balance": "label", "where": lambda frame: frame.id > 4, "last": "drop"},
    "transformed": {"transform": add_noise, "shapes": {"tokens": 10, "lines": [3, 3]}},
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("hosts", [2, 3, 8])
def test_global_batches_do_not_depend_on_hosts(rows, hosts, order):
    options = {"shuffle": True, "epochs": 2, **ORDERS[order]}
    assert global_batches(rows, hosts, **options) == global_batches(rows, **options)


def test_hosts_share_a_mix(rows, other_rows):
    mix = {rows: 2, other_rows: 1}
    assert global_batches(mix, 3, shuffle=True) == global_batches(mix, shuffle=True)


def test_hosts_share_a_short_batch_evenly(rows):
    hosts = [shardsmith.batches(rows, batch_size=8, host=(rank, 3)) for rank in range(3)]
    assert [list(batches)[-1]["id"].tolist() for batches in hosts] == [[48, 49], [50, 51], [52]]


@pytest.mark.parametrize("order", ORDERS)
def test_resuming_after_any_step_gives_the_rest(rows, order):
    options = {"shuffle": True, "epochs": 2, **ORDERS[order]}
    whole = global_batches(rows, **options)
    batches = shardsmith.batches(rows, batch_size=12, host=(1, 2), **options)
    for step, _ in enumerate(batches, start=1):
        assert global_batches(rows, start=batches.position, **options) == whole[step:]


def test_resuming_may_change_the_batch_size(rows):
    whole = ids_in(shardsmith.batches(rows, batch_size=4, shuffle=True, epochs=2))
    rest = shardsmith.batches(rows, batch_size=7, shuffle=True, epochs=2, start=12)
    assert ids_in(rest) == whole[12:]


AUGMENTATIONS = {
    "boxes": lambda: augment.Compose(
        [augment.Flip(), augment.RandomCrop(6)],
        {"image": "image", "objects/bbox": "boxes"},
    ),
    "mixing": lambda: augment.Compose(
        [augment.Resize(6), augment.MixUp(classes=3)], {"image": "image", "label": "label"}
    ),
}


def share_one_augmenter(monkeypatch):
    """Saves tracing the steps anew for each host. They are told nothing of hosts or of `start`."""
    make, made = augmenter_choice.augmenter_for, []

    def make_once(*arguments):
        made[:] = made or [make(*arguments)]
        return made[0]

    monkeypatch.setattr(augmenter_choice, "augmenter_for", make_once)


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_augmented_batches_do_not_depend_on_hosts_or_stops(scenes, name, monkeypatch):
    share_one_augmenter(monkeypatch)
    columns = ["image", "label", *["objects"] * (name == "boxes")]
    options = {"augment": AUGMENTATIONS[name](), "shuffle": True, "epochs": 2, "columns": columns}
    whole = global_batches(scenes, **options)
    assert whole != global_batches(scenes, **options | {"augment": None})
    for hosts, steps_taken in [(2, 0), (3, 1), (8, 2)]:
        rest = global_batches(scenes, hosts, start=24 * steps_taken, **options)
        assert rest == whole[steps_taken:]


def test_position_counts_only_what_was_received(rows):
    batches = shardsmith.batches(rows, batch_size=2, host=(0, 3), start=5, epochs=None)
    positions = [batches.position] + [batches.position for _ in itertools.islice(batches, 3)]
    assert positions == [5, 11, 17, 23]


# The object.


def test_a_pickled_copy_gives_the_same_batches(rows):
    batches = shardsmith.batches(
        rows, batch_size=9, shuffle=True, where=lambda frame: frame.id > 9, transform=add_noise
    )
    assert plain(list(pickle.loads(pickle.dumps(batches)))) == plain(list(batches))


def test_a_pickled_copy_needs_no_builder(scenes):
    copy = pickle.loads(pickle.dumps(shardsmith.batches(scenes, batch_size=9)))
    assert copy.info.splits["train"].num_examples == 29


def test_endless_batches_have_no_length(rows):
    with pytest.raises(TypeError, match="epochs=None"):
        len(shardsmith.batches(rows, batch_size=9, epochs=None))


def test_endless_batches_are_true(rows):
    assert shardsmith.batches(rows, batch_size=2, epochs=None)


def test_epoch_size_follows_the_filter(rows):
    batches = shardsmith.batches(rows, batch_size=2, epochs=2, where=lambda frame: frame.id < 9)
    assert batches.epoch_size == 9


def test_repr_names_the_shuffle(rows):
    assert "shuffled together" in repr(shardsmith.batches(rows, batch_size=9, shuffle=True))


def test_repeating_a_shuffled_order_warns_once(rows, warned):
    batches = shardsmith.batches(rows, batch_size=30, shuffle=True)
    assert ids_in(batches) == ids_in(batches) == ids_in(batches)
    assert warned().count("set epochs") == 1


def test_a_look_at_the_first_batch_is_no_repeat(rows, warned):
    batches = shardsmith.batches(rows, batch_size=9, shuffle=True)
    next(iter(batches))
    list(batches)
    assert warned() == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shufle": True}, "Did you mean 'shuffle'"),
        ({"mask": True}, "Did you mean 'masks'"),
        ({"drop_remainder": True}, "last='drop'"),
        ({"drop_last": True}, "last='drop'"),
        ({"split": "train[5:4]+train[:9]"}, "ends before it starts"),
        ({"columns": ["id"], "as_supervised": ("id", "label")}, "'label'. Add that to columns"),
        ({"columns": ["text"], "buckets": [4]}, "Text counts as one value"),
        ({"workers": -1}, "workers must be"),
        ({"host": (2, 2)}, "host must be"),
        ({"name": {}}, "takes a dataset's name"),
        ({"name": ["rows"]}, "takes a dataset's name"),
        ({"transform": "upper"}, "transform takes a function"),
        ({"transform": lambda example, rng: None}, "use where"),
        ({"transform": lambda example, rng: {"x": None}}, "gave None as 'x' for record 0"),
        ({"transform": add_noise, "as_supervised": ("nois", "id")}, "Did you mean 'noise'"),
    ],
)
def test_a_wrong_option_is_refused(rows, options, message):
    with pytest.raises(DataError, match=message):
        shardsmith.batches(**{"name": rows, "batch_size": 2} | options)


# Transforms.


def test_a_transform_may_change_keys_and_shapes(rows):
    def doubled(example, rng):
        return {"twice": np.repeat(example["tokens"], 2), "half": example["id"] / 2}

    batches = shardsmith.batches(
        rows, "train[7:9]", batch_size=2, transform=doubled, as_supervised=("twice", "half")
    )
    twice = [[7, 7, 8, 8, 9, 9, 10, 10, 11, 11], [8, 8] + [0] * 8]
    assert plain(list(batches)) == [[twice, [3.5, 4]]]


@pytest.mark.parametrize("take", [lambda ids: ids[:2], lambda ids: ids.astype(np.int32)])
def test_labels_that_a_transform_renames_are_padded_with_no_class(scenes, take):
    def renamed(example, rng):
        labels = example["objects"]["label"]
        return {"y": take(labels), "ones": np.ones_like(labels), "count": len(labels)}

    (batch,) = shardsmith.batches(scenes, batch_size=29, transform=renamed)
    is_empty = batch["count"] == 0
    assert set(batch["y"][is_empty].flat) == {-1}
    assert set(batch["ones"][is_empty].flat) == {0}


BOX_CHANGES = {
    "renamed": lambda image, boxes: {"pixels": image, "objects": {"bbox": boxes}},
    "channels first": lambda image, boxes: {"image": image.T, "objects": {"bbox": boxes}},
    "x first": lambda image, boxes: {"image": image, "objects": {"bbox": boxes[:, [1, 0, 3, 2]]}},
}


def read_with_boxes(scenes, change, **options):
    def transform(example, rng):
        return change(example["image"], example["objects"]["bbox"])

    return list(shardsmith.batches(scenes, batch_size=29, transform=transform, **options))


@pytest.mark.parametrize("name", BOX_CHANGES)
def test_a_transform_that_may_part_boxes_from_their_image_warns(scenes, warned, name):
    read_with_boxes(scenes, BOX_CHANGES[name])
    assert "padding may part the boxes" in warned()


def test_boxes_move_with_a_renamed_image_once_it_is_named(scenes, warned):
    (batch,) = read_with_boxes(scenes, BOX_CHANGES["renamed"], boxes={"objects/bbox": "pixels"})
    (expected,) = shardsmith.batches(scenes, batch_size=29)
    assert np.array_equal(batch["objects"]["bbox"], expected["objects"]["bbox"])
    assert warned() == ""


def test_a_transform_of_pixel_values_gives_no_warning(scenes, warned):
    read_with_boxes(scenes, lambda image, boxes: {"image": image / 255, "objects": {"bbox": boxes}})
    assert warned() == ""


def test_a_finished_run_with_a_transform_resumes_to_nothing(rows):
    options = {"transform": lambda example, rng: {"x": example["tokens"]}, "shapes": {"x": 10}}
    assert list(shardsmith.batches(rows, batch_size=9, start=COUNT, **options)) == []


def test_every_position_and_seed_has_its_own_draws(rows):
    options = {"batch_size": 9, "epochs": 2, "transform": add_noise}
    batches = [*shardsmith.batches(rows, **options), *shardsmith.batches(rows, seed=1, **options)]
    draws = np.concatenate([batch["noise"] for batch in batches])
    assert len(set(draws)) == 4 * COUNT


def test_a_size_that_varies_only_later_is_padded(rows):
    def late(example, rng):
        return {"x": np.ones(1 + (example["id"] > 50))}

    batches = shardsmith.batches(rows, batch_size=40, transform=late)
    assert [batch["x"].shape for batch in batches] == [(40, 1), (13, 2)]


def test_shapes_frees_a_fixed_axis_that_a_transform_changes_late():
    builder = tfds.builder("released_grids", data_dir=DATA_DIR)
    calls = itertools.count()

    def cut_late(example, rng):
        return {"label": example["label"][: 4 if next(calls) < 20 else 1]}

    options = {"batch_size": 1, "epochs": 9, "transform": cut_late, "workers": 0}
    with pytest.raises(DataError, match="give None for that axis in shapes"):
        list(shardsmith.batches(builder, **options))
    calls = itertools.count()
    *_, batch = shardsmith.batches(builder, shapes={"label": [None]}, **options)
    assert batch["label"].shape == (1, 1, 4)


def test_a_transform_with_free_sizes_warns_on_several_hosts(rows, warned):
    shardsmith.batches(rows, batch_size=2, host=(0, 2), transform=add_noise)
    assert "set shapes" in warned()


@pytest.fixture
def transform_error(rows):
    def fail_on_forty(example, rng):
        return {"share": 1 / (int(example["id"]) - 40)}

    with pytest.raises(ZeroDivisionError) as raised:
        list(shardsmith.batches(rows, batch_size=4, transform=fail_on_forty))
    return "".join(traceback.format_exception(raised.value))


def test_a_transform_error_keeps_its_traceback(transform_error):
    assert "in fail_on_forty" in transform_error


def test_a_transform_error_names_the_record(transform_error):
    assert "rows-train.tfrecord-00002-of-00003" in transform_error


# As a tf.data.Dataset.


@pytest.mark.parametrize("order", ORDERS)
def test_as_dataset_gives_the_same_batches(rows, order):
    batches = shardsmith.batches(rows, batch_size=9, shuffle=True, lengths=True, **ORDERS[order])
    assert plain(list(batches.as_dataset())) == plain(list(batches))


def test_as_dataset_has_exact_specs(rows):
    batches = shardsmith.batches(
        rows,
        batch_size=9,
        as_supervised=("lines", "text"),
        shapes={"lines": [4, None]},
        masks=True,
        last="pad",
    )
    inputs = {
        "lines": tf.TensorSpec([9, 4, None], tf.int64),
        "lines_mask": tf.TensorSpec([9, 4, None], tf.bool),
    }
    expected = (inputs, tf.TensorSpec([9], tf.string), tf.TensorSpec([9], tf.bool))
    assert batches.as_dataset().element_spec == expected


@pytest.mark.parametrize(("epochs", "length"), [(2, 12), (None, tf.data.INFINITE_CARDINALITY)])
def test_as_dataset_knows_its_length(rows, epochs, length):
    dataset = shardsmith.batches(rows, batch_size=9, epochs=epochs).as_dataset()
    assert dataset.cardinality() == length


def test_each_pass_of_as_dataset_goes_on_to_new_epochs(rows):
    dataset = shardsmith.batches(rows, batch_size=9, shuffle=True, epochs=2).as_dataset()
    passes = ids_in(dataset.as_numpy_iterator()) + ids_in(dataset.as_numpy_iterator())
    assert passes == ids_in(shardsmith.batches(rows, batch_size=9, shuffle=True, epochs=4))
