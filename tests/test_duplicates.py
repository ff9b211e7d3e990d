"""The warning of leaks, the option `duplicates`, and what `check` says of copies."""

import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import shardsmith
from shardsmith.core.digests import digest_strings, even_out
from shardsmith.testing import assert_matches_reference
from tests.helpers import column, picture, saved

HALVES = {"train": 0.5, "test": 0.5}


def texts(*values, **columns):
    return pd.DataFrame({"text": values, **columns})


def by_split(builder, name):
    return {split: column(builder, name, split) for split in builder.info.splits}


def photo(seed, side=96, file_format="png"):
    cells = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    smooth = Image.fromarray(cells).resize((side, side), Image.Resampling.BICUBIC)
    return saved(np.asarray(smooth), file_format)


@pytest.fixture
def sentences(write):
    """A table of 300 rows by some users. Some texts recur, in other cases too."""
    random = np.random.default_rng(0)
    numbers = random.integers(0, 900, 300)
    frame = texts(*(f"{'Ss'[row % 2]}entence {n}" for row, n in enumerate(numbers)))
    frame = frame.assign(id=range(300), user=random.integers(0, 150, 300))
    return write("a.csv", frame.to_csv(index=False))


@given(st.lists(st.binary(max_size=20) | st.text("a\0", max_size=20).map(str.encode)))
def test_digests_are_equal_only_for_equal_bytes(values):
    digests = digest_strings(pa.array(values, pa.binary())).tolist()
    assert [digests.index(each) for each in digests] == [values.index(each) for each in values]


@given(st.text("aAßéÉΣς \t\n\u00a0e\u0301"))
def test_evening_out_agrees_with_python(text):
    expected = unicodedata.normalize("NFD", " ".join(text.casefold().split()))
    assert even_out(pa.array([text]))[0].as_py() == expected


@pytest.mark.parametrize("sizes", [{}, {"piece_bytes": 2000, "pile_bytes": 4000}])
def test_the_warning_counts_what_pandas_does(sentences, build, warned, tune, sizes):
    tune(**sizes)
    found = by_split(build(sentences, splits=HALVES, columns=["id", "text"]), "text")
    count = pd.Series(found["test"]).isin(found["train"]).sum()
    assert f"test has {count} rows identical to one in train" in warned()


def test_the_warning_names_both_lines_and_sets_ids_and_labels_aside(write, build, source, warned):
    write("train.csv", "id,text,label\n1,good,a\n2,bad,b\n")
    write("test.csv", "id,text,label\n3,fine,a\n4,poor,b\n5,bad,a\n")
    build(source)
    assert f"{source}/test.csv, line 4 and {source}/train.csv, line 3." in warned()


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ({"x": [[[1], [2]]]}, {"x": [[[1, 2]]]}),
        ({"x": [1], "y": [2]}, {"x": [2], "y": [1]}),
        ({"x": [0, 5]}, {"x": pd.array([None, 6], "Int64")}),
    ],
    ids=["nesting", "swapped columns", "zero and missing"],
)
def test_rows_that_differ_are_no_leak(build, warned, train, test):
    build({"train": pd.DataFrame(train), "test": pd.DataFrame(test)})
    assert "identical" not in warned()


def test_blank_tiles_are_no_leak(write, build, source, warned):
    for seed, name in enumerate(["train/a.png", "test/b.png"]):
        write(name, saved(np.hstack([picture(seed, 4, 4), np.zeros((4, 4, 3), np.uint8)])))
    build(source, tile=4)
    assert "identical" not in warned()


def test_together_keeps_texts_and_groups_whole(sentences, build, tune):
    options = {"splits": HALVES, "split_by": "user", "duplicates": "together"}
    built = build(sentences, **options)
    found, users = by_split(built, "text"), by_split(built, "user")
    assert not {text.lower() for text in found["train"]} & {text.lower() for text in found["test"]}
    assert not set(users["train"]) & set(users["test"])
    assert len(users["train"]) + len(users["test"]) == 300
    tune(piece_bytes=2000, pile_bytes=8000)
    assert by_split(build(sentences, **options), "id") == by_split(built, "id")


def test_together_changes_nothing_without_copies(build):
    frame = texts(*(f"sentence {number}" for number in range(20)))
    together = build(frame, splits=HALVES, duplicates="together")
    assert by_split(together, "text") == by_split(build(frame, splits=HALVES), "text")


def test_drop_keeps_what_pandas_does(sentences, build):
    frame = pd.read_csv(sentences)
    kept = frame.id[~frame.text.str.lower().duplicated()].tolist()
    assert column(build(sentences, duplicates="drop", columns=["id", "text"]), "id") == kept


def test_a_trial_takes_the_first_that_are_kept(build):
    built = build(texts("a", "A", "b", "c"), duplicates="drop", max_examples_per_split=2)
    assert column(built, "text") == ["a", "b"]


@pytest.mark.parametrize("words", ["Dropped 2 rows", "Labels conflict between 1 row "])
def test_drop_warns(build, warned, words):
    build(texts("a b", "c", "A  b ", "c", label=[0, 1, 1, 1]), duplicates="drop")
    assert words in warned()


@pytest.fixture
def photos(write, source):
    write("train/cat/a.png", photo(0))
    write("train/dog/b.png", photo(1))
    write("test/cat/same.png", photo(0))
    write("test/cat/small.jpg", photo(1, 64, "jpeg"))
    write("test/dog/c.png", photo(2))
    return source


@pytest.mark.parametrize(("duplicates", "in_train"), [("together", 4), ("drop", 2)])
def test_copies_of_photos_leave_the_test_split(photos, build, duplicates, in_train):
    names = by_split(build(photos, duplicates=duplicates), "file_name")
    assert names["test"] == ["test/dog/c.png"]
    assert len(names["train"]) == in_train


@pytest.mark.parametrize(
    "words",
    [
        "1 file identical to one in train: test/cat/same.png and train/cat/a.png.",
        "1 file nearly the same as one in train: test/cat/small.jpg and train/dog/b.png.",
        "conflict between 1 file and an earlier copy: test/cat/small.jpg and train/dog/b.png.",
    ],
)
def test_check_shows_copies(photos, words):
    assert words in "\n".join(shardsmith.check(photos).warnings)


def test_an_emptied_split_is_refused_and_resplit_mends_it(build, refusal):
    source = {"train": texts(*"abcdef"), "test": texts("a")}
    assert "set resplit and splits" in refusal(source, duplicates="together")
    found = by_split(build(source, duplicates="together", resplit=True, splits=HALVES), "text")
    assert sorted(found["train"] + found["test"]) == list("aabcdef")
    assert not set(found["train"]) & set(found["test"])


@pytest.mark.parametrize("option", ["split_order", "split_by"])
def test_equal_measurements_of_other_days_are_no_copies(build, option):
    frame = pd.DataFrame({"day": range(20), "town": "Oslo", "sold": [3, 4] * 10})
    built = build(frame, splits=HALVES, duplicates="drop", **{option: "day"})
    assert built.info.splits.total_num_examples == 20


def test_a_leak_across_dates_is_not_sent_to_an_option_that_is_refused(build, warned):
    build(texts("a", "b", "c", "a", day=range(4)), splits=HALVES, split_order="day")
    assert "row 1. Set duplicates to drop." in warned()


def test_one_text_that_ties_all_groups_together_is_sent_to_drop(refusal):
    frame = texts(*["thanks"] * 20, user=range(20))
    message = refusal(frame, splits=HALVES, split_by="user", duplicates="together")
    assert "Set duplicates to drop" in message


def test_together_is_refused_with_split_order(refusal):
    frame = texts("a", "b", day=[1, 2])
    message = refusal(frame, splits=HALVES, split_order="day", duplicates="together")
    assert "Set duplicates to drop" in message


@pytest.mark.parametrize(
    ("boxes", "conflicts"),
    [("1 .3 .3 .2 .2\n0 .501 .5 .2 .2\n", False), ("0 .5 .5 .2 .2\n0 .3 .3 .2 .2\n", True)],
    ids=["rounded and reordered", "another class"],
)
def test_objects_conflict_by_their_classes(write, source, boxes, conflicts):
    write("data.yaml", "train: images\nnames: [cat, dog]\n")
    for name, lines in {"a": "0 .5 .5 .2 .2\n1 .3 .3 .2 .2\n", "b": boxes}.items():
        write(f"images/{name}.png", photo(0))
        write(f"labels/{name}.txt", lines)
    assert ("Labels conflict" in "".join(shardsmith.check(source).warnings)) == conflicts


@pytest.mark.parametrize(("tile", "kept"), [(None, 2), (2, 3)])
def test_steps_of_one_file_are_told_apart(source, build, tile, kept):
    for name in ("input", "label"):
        np.savez(source / f"{name}.npz", x=np.ones((3, 2, 2)) * [[[1]], [[2]], [[1]]])
    pairs = {"input": "input.npz", "label": "label.npz"}
    built = build(source, pairs=pairs, along=0, tile=tile, duplicates="drop")
    assert built.info.splits["train"].num_examples == kept


def test_decoded_sounds_are_compared_by_their_own_files(source, build):
    for name, level in {"a": 0.1, "b": 0.2, "c": 0.1}.items():
        soundfile.write(source / f"{name}.flac", np.full(50, level), 8000)
    assert column(build(source, duplicates="drop"), "file_name") == ["a.flac", "b.flac"]


def test_moved_copies_match_the_reference(sentences):
    options = {"splits": HALVES, "split_by": "user", "duplicates": "together"}
    assert_matches_reference(shardsmith.TableBuilder, str(sentences), **options)
