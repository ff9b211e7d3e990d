"""Tests `pack`, by taking the rows apart again in plain Python."""

import pickle

import numpy as np
import pytest
import tensorflow_datasets as tfds
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith import DataError
from shardsmith.loading.packing.first_fit import plan_rows
from tests.helpers import plain, tuned

features = tfds.features

# Each token is 100 times its example's id, plus its position, plus 1.
LENGTHS = np.random.default_rng(0).integers(0, 13, 200).tolist()
SEQUENCES = [[100 * n + at + 1 for at in range(length)] for n, length in enumerate(LENGTHS)]


def store(folder, name, connectors, examples):
    return tfds.dataset_builders.store_as_tfds_dataset(
        name=name,
        version="1.0.0",
        data_dir=folder,
        features=features.FeaturesDict(connectors),
        split_datasets={"train": list(enumerate(examples))},
        disable_shuffling=True,
    )


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    connectors = {
        "id": np.int64,
        "tokens": features.Sequence(np.int32),
        "tags": features.Sequence(features.ClassLabel(num_classes=3)),
        "words": features.Sequence(features.Text()),
        "spans": features.Tensor(shape=(None, 2), dtype=np.int32),
        "topics": features.Sequence(np.int32),
        "positions": features.Sequence(np.int32),
    }
    examples = [
        {
            "id": n,
            "tokens": tokens,
            "tags": [token % 3 for token in tokens],
            "words": list(map(str, tokens)),
            "spans": np.repeat(np.int32(tokens), 2).reshape(-1, 2),
            "topics": [7] * (len(tokens) + (n == 5)),
            "positions": [],
        }
        for n, tokens in enumerate(SEQUENCES)
    ]
    builder = store(tmp_path_factory.mktemp("data"), "corpus", connectors, examples)
    return tfds.builder_from_directory(builder.data_dir)


def packed(corpus, **options):
    return shardsmith.batches(
        corpus, **{"batch_size": 8, "pack": 16, "columns": ["tokens"]} | options
    )


def rows_of(batches, name="tokens"):
    return [row for batch in batches for row in plain(batch[name])]


def segments(batches, name="tokens"):
    """Returns the values of each segment of each row."""
    return [
        row[ids == segment].tolist()
        for batch in batches
        for row, ids in zip(batch[name], batch["segment_ids"], strict=True)
        for segment in range(1, ids.max() + 1)
    ]


def first_fit_decreasing(lengths, row_length):
    rows = []
    for length in sorted(lengths, reverse=True):
        row = next((row for row in rows if sum(row) + length <= row_length), None)
        if row is None:
            rows.append([length])
        else:
            row.append(length)
    return rows


@pytest.mark.parametrize("steps", [0, float("inf")])
@given(lengths=st.lists(st.integers(0, 9), max_size=40), window=st.integers(1, 40))
def test_rows_are_those_of_first_fit_decreasing(steps, lengths, window):
    with tuned(pack_window_examples=window, uncompiled_steps=steps):
        rows = plan_rows(np.uint8(lengths), 9)
    numbers, bounds = rows.members(np.arange(len(rows)))
    planned = [
        sorted(row, reverse=True) for row in np.split(np.int64(lengths)[numbers], bounds[1:])
    ]
    windows = [lengths[start : start + window] for start in range(0, len(lengths), window)]
    expected = [row for each in windows for row in first_fit_decreasing(each, 9)]
    assert sorted(planned[:-1]) == sorted(expected)


def test_rows_of_known_sequences(corpus):
    assert LENGTHS[:4] == [11, 8, 6, 3]
    (batch,) = packed(corpus, split="train[:4]", pack=15)
    assert plain(batch) == {
        "tokens": [SEQUENCES[0] + SEQUENCES[3] + [0], SEQUENCES[1] + SEQUENCES[2] + [0]],
        "segment_ids": [[1] * 11 + [2] * 3 + [0], [1] * 8 + [2] * 6 + [0]],
        "positions": [[*range(11), *range(3), 0], [*range(8), *range(6), 0]],
    }


@pytest.mark.parametrize("shuffle", [False, True, "blocks"])
def test_each_sequence_comes_whole_once_an_epoch(corpus, shuffle, tune):
    tune(pack_window_examples=50, block_bytes=4096, window_blocks=3)
    batches = packed(corpus, shuffle=shuffle, epochs=2)
    assert sorted(segments(batches)) == sorted(filter(None, SEQUENCES * 2))


def test_length_is_known(corpus):
    assert len(packed(corpus)) == len(list(packed(corpus)))


def test_fill_rate_is_the_share_of_tokens(corpus):
    batches = packed(corpus)
    assert batches.fill_rate == pytest.approx(np.mean(np.array(rows_of(batches)) > 0))


def test_summary_has_the_fill_rate(corpus):
    assert "4 sequences, and are 93.3% full" in repr(packed(corpus, split="train[:4]", pack=15))


@pytest.mark.parametrize(
    ("name", "convert", "padding"),
    [
        ("tags", lambda token: token % 3, -1),
        ("words", str, ""),
        ("spans", lambda token: [token] * 2, [0, 0]),
    ],
)
def test_parallel_sequence_is_packed_alike(corpus, name, convert, padding):
    batches = list(packed(corpus, columns=["tokens", name], shuffle=True))
    expected = [[convert(token) if token else padding for token in row] for row in rows_of(batches)]
    assert rows_of(batches, name) == expected


def test_resuming_counts_rows(corpus):
    resumed = packed(corpus, shuffle=True, epochs=2, start=24, batch_size=5)
    assert rows_of(resumed) == rows_of(packed(corpus, shuffle=True, epochs=2))[24:]


@pytest.mark.parametrize("last", ["short", "pad"])
@pytest.mark.parametrize("hosts", [2, 8])
def test_global_batches_are_the_same_on_any_hosts(corpus, hosts, last):
    options = {"shuffle": True, "last": last}
    shares = [
        packed(corpus, batch_size=8 // hosts, host=(n, hosts), **options) for n in range(hosts)
    ]
    joined = [rows_of(step) for step in zip(*shares, strict=True)]
    assert joined == [rows_of([batch]) for batch in packed(corpus, **options)]


def test_only_what_where_keeps_is_packed(corpus):
    batches = packed(corpus, where=lambda frame: frame.id % 2 == 1)
    assert sorted(segments(batches)) == sorted(filter(None, SEQUENCES[1::2]))


def test_mix_draws_rows_of_each_dataset(corpus, tmp_path):
    other = store(
        tmp_path, "other", {"tokens": features.Sequence(np.int32)}, [{"tokens": [-1] * 8}] * 20
    )
    rows = rows_of(packed({corpus: 3, other: 1}))
    assert rows.count([-1] * 16) == pytest.approx(len(rows) / 4, abs=1)


def test_long_sequence_is_refused_with_advice(corpus):
    with pytest.raises(DataError, match=r"Set pack=12 or more, or set truncate=True"):
        packed(corpus, pack=11)


@pytest.mark.parametrize(("left", "part"), [(False, slice(5)), (True, slice(-5, None))])
def test_truncate_cuts_each_sequence_to_a_row(corpus, left, part):
    batches = packed(corpus, pack=5, truncate=True, left=left)
    assert sorted(segments(batches)) == sorted(each[part] for each in SEQUENCES if each)


def test_pad_value_and_masks_leave_the_marks_alone(corpus):
    (batch,) = packed(corpus, split="train[3:4]", pack=4, values=-1, masks=True, left=True)
    assert plain(batch) == {
        "tokens": [[-1, 301, 302, 303]],
        "tokens_mask": [[False, True, True, True]],
        "segment_ids": [[0, 1, 1, 1]],
        "positions": [[0, 0, 1, 2]],
    }


def test_marks_join_the_inputs_of_a_tuple(corpus):
    inputs, _ = next(iter(packed(corpus, columns=None, as_supervised=("tokens", "tags"))))
    assert list(inputs) == ["tokens", "segment_ids", "positions"]


def test_transform_gets_rows_and_its_results_are_padded(corpus):
    def shift(row, _):
        return {"x": row["tokens"][:-1], "segment_ids": row["segment_ids"][:-1]}

    (batch,) = packed(corpus, split="train[3:4]", pack=4, transform=shift)
    assert plain(batch) == {"x": [[301, 302, 0, 0]], "segment_ids": [[1, 1, 0, 0]]}


def test_packed_batches_can_be_pickled(corpus):
    assert rows_of(pickle.loads(pickle.dumps(packed(corpus)))) == rows_of(packed(corpus))


def test_sequences_that_do_not_line_up_name_their_record(corpus):
    with pytest.raises(DataError, match=r"'topics' of \d+, in record \d+ of .* out of columns"):
        list(packed(corpus, columns=["tokens", "topics"]))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"columns": ["id", "tokens"]}, r"no place for 'id'.* columns=\['tokens'\]"),
        ({"columns": ["positions", "tokens"]}, r"has already.* columns=\['tokens'\]"),
        ({"columns": ["id"]}, "no other sequence"),
        ({"pack": True}, "the length of a row"),
        ({"pack": 0}, "the length of a row"),
        ({"shapes": {"tokens": 8}}, "shapes does not go with pack"),
        ({"buckets": [4]}, "buckets does not go with pack"),
        ({"balance": "id"}, "balance does not go with pack"),
        ({"truncate": ["tokens"]}, "Set truncate to True or False"),
    ],
)
def test_what_cannot_be_packed_is_refused_at_once(corpus, options, expected):
    with pytest.raises(DataError, match=expected):
        packed(corpus, **options)
