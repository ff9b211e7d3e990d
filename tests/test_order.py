"""Which examples each step takes: epochs, resuming, mixes, filters, balance and buckets."""

import functools
import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith import DataError
from shardsmith.loading.order import lengths
from shardsmith.loading.order.balance import Balanced
from shardsmith.loading.order.groups import group_by_id
from shardsmith.loading.order.permutation import FullShuffle
from shardsmith.loading.order.plan import plan_steps
from shardsmith.loading.order.streams import Source
from shardsmith.loading.records.split import open_split
from tests.helpers import tuned

COUNT = 60
NUMBERS = np.arange(COUNT)
LENGTHS = NUMBERS * 7 % 11 + 1
LABELS = np.array([0] * 40 + [1] * 12 + [2] * 5 + [-1] * 3)[NUMBERS * 7 % COUNT]
STARS = NUMBERS % 5 + 1
HAS_AGE = NUMBERS % 4 > 0
BUCKETS = [3, 8]


@pytest.fixture(scope="module", autouse=True)
def small_chunks_and_own_cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    sizes = tuned(scan_examples=25, block_bytes=500, window_blocks=6)
    with sizes, pytest.MonkeyPatch.context() as patch:
        patch.setattr(lengths, "cache_folder", lambda: folder)
        yield


@pytest.fixture(scope="module")
def builder(tmp_path_factory):
    examples = [
        {
            "number": number,
            "label": ["cat", "dog", "owl", None][LABELS[number]],
            "stars": str(STARS[number]),
            "text": f"café {number}",
            "score": number / 10,
            "blob": bytes([number * 4]),
            "user": {"age": number if HAS_AGE[number] else None, "is_new": number < 6},
            "tokens": [number] * LENGTHS[number],
        }
        for number in range(COUNT)
    ]
    return shardsmith.build(
        pd.DataFrame(examples),
        name="pets",
        data_dir=tmp_path_factory.mktemp("data"),
        shuffle=False,
        features={
            "label": tfds.features.ClassLabel(names=["cat", "dog", "owl", "yak"]),
            "stars": tfds.features.ClassLabel(names=list("12345")),
            "score": np.float32,
        },
    )


@pytest.fixture(scope="module")
def pets(builder):
    return Source("pets", open_split(builder, "train"), builder.info.features)


class Unread:
    """Stands for records that a plan may count, and has no need to read."""

    is_remote = False

    def __init__(self, count):
        self.count, self.size = count, 100 * count

    def __len__(self):
        return self.count


def counted(count, weight=1, name="some", **features):
    return Source(name, Unread(count), tfds.features.FeaturesDict(features), weight)


def batches_of(plan, field="numbers"):
    steps = plan.steps(0, plan.step_count)
    return [getattr(steps, field)[a:b].tolist() for a, b in itertools.pairwise(steps.bounds)]


def stream(*sources, field="numbers", **options):
    plan = plan_steps(sources, **{"batch_size": 7} | options)
    return getattr(plan.steps(0, plan.step_count), field)


def refusal(*sources, **options):
    with pytest.raises(DataError) as raised:
        stream(*sources, **options)
    return str(raised.value)


counts, sizes, seeds = st.integers(1, 50), st.integers(1, 9), st.integers(0, 2**64 - 1)
shuffles = st.sampled_from([False, True, "full", "blocks"])
lasts = st.sampled_from(["short", "drop", "pad"])


# Epochs and steps.


@given(counts, sizes, sizes, shuffles, seeds)
def test_each_example_comes_once_an_epoch(count, size, hosts, shuffle, seed):
    options = {"batch_size": size, "hosts": hosts, "shuffle": shuffle, "seed": seed}
    epochs = stream(counted(count), epochs=3, **options).reshape(3, count)
    assert (np.sort(epochs) == np.arange(count)).all()


def test_unshuffled_examples_keep_their_order_across_epochs():
    plan = plan_steps([counted(5)], batch_size=2, hosts=2, epochs=2)
    assert batches_of(plan) == [[0, 1, 2, 3], [4, 0, 1, 2], [3, 4]]


def test_drop_leaves_out_only_the_very_last_batch():
    plan = plan_steps([counted(5)], batch_size=4, epochs=2, last="drop")
    assert batches_of(plan) == [[0, 1, 2, 3], [4, 0, 1, 2]]


def test_no_two_epochs_of_two_seeds_are_alike():
    epochs = [stream(counted(20), shuffle=True, seed=seed, epochs=5) for seed in (0, 1)]
    assert len(np.unique(np.reshape(epochs, (10, 20)), axis=0)) == 10


@given(st.lists(counts, min_size=1, max_size=3), sizes, sizes, shuffles, st.data())
def test_a_job_resumes_anywhere_with_any_batch_size_and_hosts(mixed, size, hosts, shuffle, data):
    sources = [counted(count, weight) for weight, count in enumerate(mixed, 1)]
    whole = stream(*sources, shuffle=shuffle, epochs=2)
    start = data.draw(st.integers(0, len(whole)))
    rest = stream(*sources, shuffle=shuffle, epochs=2, start=start, batch_size=size, hosts=hosts)
    assert rest.tolist() == whole[start:].tolist()


def test_positions_count_from_the_start():
    assert stream(counted(5), start=3, epochs=2, field="positions").tolist() == list(range(3, 10))


def test_a_far_step_of_a_vast_endless_stream_is_found_directly():
    plan = plan_steps([counted(10**12)], batch_size=2, epochs=None, start=10**15)
    assert plan.steps(10**9, 10**9 + 1).numbers.tolist() == [2 * 10**9, 2 * 10**9 + 1]


@pytest.mark.parametrize("buckets", [None, BUCKETS])
def test_a_later_plan_gives_the_later_epochs(pets, buckets):
    options = {"batch_size": 6, "shuffle": True, "buckets": buckets}
    later = batches_of(plan_steps([pets], **options).later(2))
    assert later == batches_of(plan_steps([pets], epochs=3, **options))[-len(later) :]


def test_a_plan_is_pickled_without_its_filter(pets):
    plan = plan_steps([pets], batch_size=4, where=lambda frame: frame.number > 9, buckets=BUCKETS)
    expected = batches_of(plan)
    assert batches_of(pickle.loads(pickle.dumps(plan))) == expected


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"batch_size": 0}, "batch_size must be"),
        ({"epochs": 0}, "epochs must be"),
        ({"epochs": 1.5}, "epochs must be"),
        ({"start": -1}, "start must be"),
        ({"start": 61}, "ends after 60 examples"),
        ({"start": 61, "buckets": BUCKETS}, "ends after 60 examples"),
        ({"seed": None}, "seed must be"),
        ({"shuffle": 1000}, "shuffle must be"),
        ({"last": "keep"}, "last must be"),
        ({"last": "drop", "batch_size": 61}, "leaves nothing"),
        ({"last": "drop", "batch_size": 40, "buckets": BUCKETS}, "no bucket fills"),
        ({"buckets": [8, 3]}, "buckets must be rising"),
        ({"buckets": ["a", "b"]}, "buckets must be rising"),
        ({"bucket_by": "tokens"}, "buckets must be rising"),
        ({"buckets": BUCKETS, "bucket_by": "text"}, "whose length varies: 'tokens'"),
        ({"buckets": BUCKETS, "start": 1}, "as at 0 or 7"),
        ({"balance": True}, "takes a label's name"),
        ({"balance": "lable"}, "Did you mean 'label'"),
        ({"balance": "tokens"}, "one label or bool for each example"),
        ({"balance": "label", "where": lambda frame: frame.label < 0}, "no example of pets"),
    ],
)
def test_a_bad_argument_is_explained(pets, options, words):
    assert words in refusal(pets, **options)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [10, 21, 52, 25, 32, 13]),
        ({"balance": "label"}, [59, 26, 5, 16, 32, 41]),
        ({"buckets": BUCKETS}, [22, 11, 33, 52, 16, 21]),
    ],
)
def test_the_streams_that_checkpoints_rely_on_stay_the_same(pets, options, expected):
    numbers = stream(pets, pets._replace(weight=2), shuffle="full", seed=5, epochs=2, **options)
    assert numbers[150:156].tolist() == expected


# Mixes.


@given(st.lists(st.floats(0.001, 1000), min_size=2, max_size=8))
def test_a_mix_is_never_far_from_its_proportions(weights):
    sources = stream(*[counted(100, weight) for weight in weights], field="sources")
    taken = np.cumsum(sources[:, None] == np.arange(len(weights)), axis=0)
    due = np.outer(np.arange(1, len(sources) + 1), weights) / sum(weights)
    assert np.abs(taken - due).max() <= 1.5


def test_decimal_weights_are_exact_however_far_on():
    plan = plan_steps([counted(9, 0.7), counted(9, 0.3)], batch_size=10, epochs=None, start=10**17)
    assert set(plan.steps(0, 50).sources.reshape(50, 10).sum(axis=1)) == {3}


def test_an_epoch_of_a_mix_is_as_long_as_its_datasets_together():
    assert len(stream(counted(30, 1), counted(4, 9))) == 34


@pytest.mark.parametrize(("source", "count"), [(0, 30), (1, 4), (2, 11)])
def test_each_dataset_of_a_mix_is_used_up_before_it_repeats(source, count):
    mixed = functools.partial(stream, counted(30), counted(4), counted(11), shuffle=True, epochs=4)
    cycles = mixed()[mixed(field="sources") == source][: 2 * count].reshape(2, count)
    assert (np.sort(cycles) == np.arange(count)).all()


def test_datasets_of_one_size_are_shuffled_differently():
    pairs = stream(counted(20), counted(20), shuffle=True).reshape(20, 2)
    assert (pairs[:, 0] != pairs[:, 1]).any()


@pytest.mark.parametrize("weight", [0, -1, float("nan"), float("inf"), "0.3", None, True])
def test_a_bad_weight_is_refused(weight):
    assert "weight of b must be" in refusal(counted(5), counted(5, weight, "b"))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ({}, "is absent in the second"),
        ({"x": np.str_}, "is text of shape () in the second"),
        ({"x": np.int64}, "is no label in the second"),
        ({"x": tfds.features.ClassLabel(names=["b", "a"])}, "has 'a' as class 0 in the first"),
        ({"x": tfds.features.ClassLabel(names=["a", "b", "c"])}, "has 2 classes in the first"),
    ],
)
def test_datasets_whose_features_differ_are_not_mixed(other, words):
    first = counted(5, x=tfds.features.ClassLabel(names=["a", "b"]))
    assert words in refusal(first, counted(5, **other))


def test_features_that_are_not_read_may_differ():
    sources = counted(5, x=np.int64, y=np.int64), counted(5, x=np.int64, y=np.str_)
    assert len(stream(*sources, places=[("x",)])) == 10


# Filters.

FILTERS = {
    "numbers": (lambda frame: frame.number % 3 == 0, NUMBERS % 3 == 0),
    "index": (lambda frame: frame.index > 40, NUMBERS > 40),
    "text": (
        lambda frame: frame.text.str.startswith("café 5"),
        np.isin(NUMBERS, [5, *range(50, 60)]),
    ),
    "bytes": (lambda frame: frame.blob == "\x08", NUMBERS == 2),
    "float32": (lambda frame: frame.score.isin([0.1, 0.7]), np.isin(NUMBERS, [1, 7])),
    "one float32": (lambda frame: frame.score == 0.1, NUMBERS == 1),
    "array": (lambda frame: frame.number.isin(np.arange(3)), NUMBERS < 3),
    "two columns": (lambda frame: frame.number == frame.label, NUMBERS == LABELS),
    "path": (lambda frame: frame["user/is_new"], NUMBERS < 6),
    "missing": (lambda frame: frame["user/age"].isna(), ~HAS_AGE),
    "filled": (lambda frame: (frame["user/age"] < 9).fillna(False), HAS_AGE & (NUMBERS < 9)),
    "id": (lambda frame: frame.label == 1, LABELS == 1),
    "no label": (lambda frame: frame.label == -1, LABELS == -1),
    "name": (lambda frame: frame.label != "dog", LABELS != 1),
    "names": (lambda frame: frame.label.isin({"dog", "owl"}), LABELS > 0),
    "ordered names": (lambda frame: frame.stars >= "4", STARS >= 4),
    "between": (lambda frame: frame.stars.between("2", "3"), np.isin(STARS, [2, 3])),
    "eval": (
        lambda frame: frame.eval("label != 'dog' and number > 9"),
        (LABELS != 1) & (NUMBERS > 9),
    ),
    "list": (lambda frame: [number > 50 for number in frame.number], NUMBERS > 50),
}


@pytest.mark.parametrize(("where", "expected"), FILTERS.values(), ids=FILTERS)
def test_a_filter_keeps_the_examples_that_match(pets, where, expected):
    assert stream(pets, where=where).tolist() == NUMBERS[expected].tolist()


@pytest.mark.parametrize("shuffle", ["full", "blocks"])
def test_the_kept_examples_come_once_an_epoch(pets, shuffle):
    epochs = stream(pets, where=lambda frame: frame.number >= 45, shuffle=shuffle, epochs=2)
    assert (np.sort(epochs.reshape(2, 15)) == NUMBERS[45:]).all()


BAD_FILTERS = {
    "must be a function": "number > 3",
    "keeps none of the 60 examples of pets": lambda frame: frame.number < 0,
    "Did you mean 'number'": lambda frame: frame.numbr > 3,
    "no column 'tokens'": lambda frame: frame["tokens"] > 3,
    "bool of shape ()": lambda frame: True,
    "DataFrame of shape": lambda frame: frame[frame.number > 3],
    "must return bools": lambda frame: frame.number % 2,
    "in that order": lambda frame: (frame.number > 3)[::-1],
    "NA for example 0": lambda frame: frame["user/age"] < 9,
    "Did you mean 'dog'": lambda frame: frame.label != "dogs",
    "ids go from 0 to 3": lambda frame: ~frame.label.isin([1, 4]),
    "the class '4', whose id is 3": lambda frame: frame.stars >= 4,
    "compare it with a str": lambda frame: frame.text != b"tea",
    "It is int64": lambda frame: frame.number != "3",
    "only whole numbers": lambda frame: frame.number != 2.5,
    "compare it with such a value": lambda frame: ~frame.number.isin([1, "2"]),
    "Only one of them is text": lambda frame: frame.label != frame.text,
    "different classes": lambda frame: frame.label != frame.stars,
    ".isna()": lambda frame: frame.score != np.nan,
}


@pytest.mark.parametrize("words", BAD_FILTERS)
def test_a_bad_filter_is_explained(pets, words):
    assert words in refusal(pets, where=BAD_FILTERS[words])


@pytest.mark.parametrize(
    "where",
    [
        lambda frame: frame.score > frame.score.mean(),
        lambda frame: frame.number == frame.number.max(),
        lambda frame: ~frame.stars.duplicated(),
        lambda frame: np.arange(len(frame)) < 10,
        lambda frame: frame.groupby("stars").number.transform("size") > 1,
    ],
)
def test_a_filter_that_looks_at_other_rows_is_refused(pets, where):
    assert "by that row alone" in refusal(pets, where=where)


def test_a_record_that_cannot_be_scanned_is_named(pets):
    misdeclared = pets._replace(features=tfds.features.FeaturesDict({"tokens": np.int64}))
    assert "record 1 of" in refusal(misdeclared, where=lambda frame: frame.tokens > 0)


def test_a_filter_needs_no_scalar_features(pets):
    lists = pets._replace(features=tfds.features.FeaturesDict({"tokens": pets.features["tokens"]}))
    assert stream(lists, where=lambda frame: frame.index < 2).tolist() == [0, 1]


# Balance.


@pytest.mark.parametrize("shuffle", [False, "full", "blocks"])
def test_each_round_has_every_class_once(pets, shuffle):
    rounds = LABELS[stream(pets, balance="label", shuffle=shuffle, epochs=3)].reshape(-1, 3)
    assert (np.sort(rounds) == [0, 1, 2]).all()


@pytest.mark.parametrize("shuffle", [False, "full", "blocks"])
@pytest.mark.parametrize("label", [0, 1, 2])
def test_a_class_is_used_up_before_it_repeats(pets, shuffle, label):
    numbers = stream(pets, balance="label", shuffle=shuffle, epochs=5)
    own = NUMBERS[np.equal(LABELS, label)]
    cycles = numbers[LABELS[numbers] == label][: 2 * len(own)].reshape(2, -1)
    assert (np.sort(cycles) == own).all()


def test_a_class_is_shuffled_anew_for_each_cycle(pets):
    numbers = stream(pets, balance="label", shuffle=True, epochs=2)
    first, second = numbers[LABELS[numbers] == 1][:24].reshape(2, 12).tolist()
    assert first != second


def test_the_classes_take_turns_in_every_order(pets):
    rounds = LABELS[stream(pets, balance="label", shuffle=True, epochs=5)].reshape(-1, 3)
    assert len(np.unique(rounds, axis=0)) == 6


def test_a_balanced_epoch_has_whole_rounds_of_what_the_filter_keeps(pets):
    numbers = stream(pets, balance="user/is_new", where=lambda frame: frame.number.between(4, 8))
    assert numbers.tolist() == [6, 4, 7, 5, 8, 4]


@pytest.mark.parametrize("words", ["leaves out 3 examples", "No example of pets is in 'yak'"])
def test_balance_warns_of_what_it_leaves_out(pets, warned, words):
    stream(pets, balance="label")
    assert words in warned()


def test_a_label_beyond_its_classes_is_named(pets):
    features = tfds.features.FeaturesDict({"number": tfds.features.ClassLabel(num_classes=30)})
    assert "record 30 of" in refusal(pets._replace(features=features), balance="number")


def test_a_million_classes_are_balanced(tune):
    tune(uncompiled_steps=0, scan_examples=1 << 18)
    labels = np.arange(1_500_000, dtype=np.int32) % 1_000_000
    _, numbers = Balanced(group_by_id(labels, 1_000_000), FullShuffle(), 0).at(np.arange(1_000_000))
    assert (np.bincount(labels[numbers]) == 1).all()


# Buckets.


@pytest.mark.parametrize("last", ["short", "drop"])
def test_unshuffled_buckets_give_the_batches_of_load(builder, pets, last):
    options = {"batch_size": 4, "buckets": BUCKETS}
    loaded = shardsmith.load(builder, drop_remainder=last == "drop", **options)
    expected = [batch["number"].numpy().tolist() for batch in loaded]
    assert batches_of(plan_steps([pets], last=last, **options)) == expected


@given(sizes, st.integers(1, 3), shuffles, seeds)
def test_buckets_give_each_example_once_an_epoch(pets, size, hosts, shuffle, seed):
    options = {"batch_size": size, "hosts": hosts, "shuffle": shuffle, "seed": seed}
    epochs = stream(pets, buckets=BUCKETS, epochs=3, **options).reshape(3, COUNT)
    assert (np.sort(epochs) == NUMBERS).all()


def test_a_batch_of_a_mix_has_one_bucket(builder, pets):
    tail = pets._replace(records=open_split(builder, "train[43:]"))
    plan = plan_steps([pets, tail], batch_size=4, shuffle=True, epochs=3, buckets=BUCKETS)
    steps = plan.steps(0, plan.step_count)
    buckets = pd.cut(LENGTHS[steps.numbers + 43 * steps.sources], [0, *BUCKETS, 99]).codes
    assert all(len(set(batch)) == 1 for batch in np.split(buckets, steps.bounds[1:-1]))


@given(st.integers(1, 4), lasts, st.sampled_from([None, "label"]), st.data())
def test_buckets_resume_at_any_step_on_other_hosts(pets, size, last, balance, data):
    options = {"shuffle": True, "epochs": 3, "last": last, "balance": balance, "buckets": BUCKETS}
    whole = batches_of(plan_steps([pets], batch_size=2 * size, **options))
    step = data.draw(st.integers(0, len(whole)))
    start = sum(map(len, whole[:step]))
    resumed = plan_steps([pets], batch_size=size, hosts=2, start=start, **options)
    assert batches_of(resumed) == whole[step:]


@pytest.mark.parametrize("balance", [None, "label"])
def test_endless_buckets_give_the_same_steps_one_by_one(pets, balance):
    options = {"batch_size": 8, "shuffle": True, "balance": balance, "buckets": BUCKETS}
    expected = batches_of(plan_steps([pets], epochs=3, **options))
    endless = plan_steps([pets], epochs=None, **options)
    steps = [endless.steps(step, step + 1) for step in reversed(range(len(expected)))]
    assert [step.numbers.tolist() for step in reversed(steps)] == expected


def test_positions_have_no_gaps_where_buckets_drop_examples(pets):
    positions = stream(pets, buckets=BUCKETS, last="drop", epochs=3, field="positions")
    assert positions.tolist() == list(range(len(positions)))


def test_a_bucket_that_is_dropped_whole_is_warned_of(pets, warned):
    stream(pets, buckets=[1], last="drop")
    assert f"whole buckets, with {np.sum(LENGTHS == 1)} examples" in warned()


def test_lengths_are_measured_only_once(pets, monkeypatch):
    lengths.measure_lengths(pets, ("tokens",))
    monkeypatch.delattr(type(pets.records), "read")
    assert lengths.measure_lengths(pets, ("tokens",)).tolist() == LENGTHS.tolist()


@pytest.mark.parametrize("damage", [b"", bytes([99] * COUNT)])
def test_damaged_lengths_are_measured_again(pets, damage):
    stored = lengths.measure_lengths(pets, ("tokens",)).tobytes()
    for path in lengths.cache_folder().rglob("*.npz"):
        path.write_bytes(path.read_bytes().replace(stored, damage))
    assert lengths.measure_lengths(pets, ("tokens",)).tolist() == LENGTHS.tolist()
