"""Tests `stratify`, `split_order`, `split_seed`, `folds`, and the warning of missing classes."""

import collections
import json
import wave

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith.layouts.splits.assigning.apportioning import Allotment, apportion
from shardsmith.testing import assert_matches_reference
from tests.helpers import picture, saved, shard_bytes, stored_rows

TWO = {"train": 0.8, "test": 0.2}
THREE = {"test": 0.2, "train": 0.6, "validation": 0.2}


def values(builder, name):
    """Returns a feature's values in each split."""
    return {
        split: [row[name] for row in stored_rows(builder, split)] for split in builder.info.splits
    }


def tally(builder, split, name="label"):
    names = builder.info.features[name].names
    return collections.Counter(names[row[name]] for row in stored_rows(builder, split))


def labelled(**counts):
    labels = [name for name, count in counts.items() for _ in range(count)]
    return pd.DataFrame({"id": range(len(labels)), "label": labels})


def visits():
    """Returns 120 rows of 30 users, in no order of days."""
    numbers = np.arange(120)
    labels = np.where(numbers % 30 < 5, "ill", "well")
    return pd.DataFrame({"user": numbers % 30, "day": numbers * 7 % 40, "label": labels})


def shared(by_split):
    return set(by_split["train"]) & set(by_split["test"])


def test_stratify_gives_each_class_its_exact_share(build):
    builder = build(labelled(a=50, b=10, c=5), splits=TWO, stratify="label")
    assert tally(builder, "test") == {"a": 10, "b": 2, "c": 1}


def test_stratify_keeps_most_examples_in_place_when_the_data_grows(build):
    before, after = (
        set(values(build(labelled(a=count), splits=TWO, stratify="label"), "id")["test"])
        for count in (200, 210)
    )
    assert len(before & after) >= 0.8 * len(before)


def test_folds_that_large_groups_make_uneven_are_warned_of(build, warned):
    frame = pd.DataFrame({"n": range(100), "user": [0] * 80 + list(range(1, 21))})
    build(frame, folds=2, split_by="user")
    assert "in place of 50.0%, because each group of 'user'" in warned()


def test_a_class_of_two_is_in_both_splits_and_one_of_one_in_train(build):
    builder = build(labelled(a=50, b=2, c=1), splits=TWO, stratify="label")
    assert tally(builder, "train").items() >= {("b", 1), ("c", 1)}
    assert tally(builder, "test")["b"] == 1


def test_small_classes_are_not_all_rounded_one_way(build):
    builder = build(labelled(**{f"c{n}": 7 for n in range(20)}), splits=TWO, stratify="label")
    assert builder.info.splits["test"].num_examples == pytest.approx(28, abs=1)


def test_stratify_keeps_groups_whole_and_in_proportion(build):
    builder = build(visits(), splits=TWO, stratify="label", split_by="user")
    assert shared(values(builder, "user")) == set()
    assert tally(builder, "test") == {"ill": 4, "well": 20}


def test_stratify_takes_a_column_that_is_not_kept(build):
    builder = build(labelled(a=10, b=5), splits=TWO, stratify="label", columns=["id"])
    assert sorted(id_ >= 10 for id_ in values(builder, "id")["test"]) == [False, False, True]


def test_stratify_counts_a_long_series_once(build):
    users = np.repeat(np.arange(10), [30, 1, 1, 1, 1, 2, 2, 2, 2, 2])
    frame = pd.DataFrame({"user": users, "kind": users // 5})
    source = {"validation": frame[:2].assign(user=99), "train": frame}
    builder = build(source, splits=TWO, stratify="kind", group_by="user")
    assert sorted(user // 5 for user in values(builder, "user")["test"]) == [0, 1]


def test_stratify_shares_out_every_class_of_a_multi_hot_label(build):
    tags = [["common"] + ["rare"] * (n % 20 == 0) + ["some"] * (n % 4 == 1) for n in range(100)]
    frame = pd.DataFrame({"tags": tags})
    builder = build(frame, splits=TWO, stratify="tags", features={"tags": "multi_hot"})
    assert np.sum(values(builder, "tags")["test"], axis=0).tolist() == [20, 1, 5]


@pytest.mark.parametrize("path", ["objects/label", "objects"])
def test_stratify_shares_out_the_objects_of_annotations(build, write, source, path):
    for number in range(10):
        write(f"{number}.png", saved(picture(number)))
    kinds = [(number, 1) for number in range(10)] + [(3, 2), (4, 2)]
    coco = {
        "images": [{"id": n, "file_name": f"{n}.png", "height": 4, "width": 6} for n in range(10)],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [
            {"id": n, "image_id": image, "category_id": kind, "bbox": [0, 0, 2, 2]}
            for n, (image, kind) in enumerate(kinds)
        ],
    }
    write("instances.json", json.dumps(coco))
    held_out = values(build(source, splits=TWO, stratify=path), "objects")["test"]
    assert sorted(label for each in held_out for label in each["label"]) == [0, 0, 1]


def test_stratify_keeps_the_clips_of_a_recording_together(build, source):
    for number in range(10):
        (folder := source / "ab"[number % 2]).mkdir(exist_ok=True)
        with wave.open(str(folder / f"{number}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(bytes([number]) * 32)
    builder = build(source, splits=TWO, stratify="label", window=8)
    assert shared(values(builder, "file_name")) == set()
    assert tally(builder, "test") == {"a": 2, "b": 2}


@pytest.mark.parametrize("rule", [{"stratify": "label"}, {"split_order": "day"}])
@pytest.mark.parametrize("key", [None, "user"])
def test_the_bytes_do_not_depend_on_pieces_or_workers(build, write, tune, tmp_path, rule, key):
    path = write("visits.csv", visits().to_csv(index=False))
    options = {"name": "visits", "splits": THREE, "split_by": key, **rule}
    tune(rows_assigned_at_once=50)
    whole = shard_bytes(build(path, workers=1, **options))
    tune(piece_bytes=400, pile_bytes=2000)
    assert shard_bytes(build(path, workers=2, data_dir=tmp_path / "other", **options)) == whole


def test_series_that_are_files_are_shared_out_wherever_they_lie(build, write, source):
    drawn = []
    for folder in ("here", "there"):
        for number in range(10):
            write(f"{folder}/{number}.csv", f"n,kind\n{number},1\n{number},1\n")
        drawn.append(values(build(source / folder, splits=TWO, stratify="kind", window=2), "n"))
    assert drawn[0] == drawn[1]


def test_proportions_hold_across_piles(build, tune):
    tune(rows_assigned_at_once=8)
    builder = build(labelled(a=50, b=10, c=5), splits=TWO, stratify="label")
    assert tally(builder, "test") == {"a": 10, "b": 2, "c": 1}


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.sampled_from([TWO, THREE]))
def test_each_class_is_near_its_shares_and_in_as_many_splits_as_it_can_be(sizes, splits):
    shares, totals = np.array(list(splits.values())), np.array(sizes, float)
    classes = np.repeat(np.arange(len(sizes)), sizes)
    offsets = np.arange(len(classes) + 1)
    allotment = Allotment.blank(shares, totals, totals)
    chosen = apportion(offsets[:-1].copy(), offsets, classes, np.ones_like(classes), *allotment)
    held = np.zeros((len(sizes), len(shares)))
    np.add.at(held, (classes, chosen), 1)
    assert np.abs(held - np.outer(sizes, shares)).max() < 1.5
    assert (held > 0).sum(axis=1).tolist() == np.minimum(sizes, len(shares)).tolist()


def test_split_order_cuts_train_then_validation_then_test(build, tune):
    tune(rows_assigned_at_once=50, piece_bytes=2000)
    days = values(build(visits(), splits=THREE, split_order="day"), "day")
    spans = {split: (min(each), max(each)) for split, each in days.items()}
    assert spans == {"train": (0, 23), "validation": (24, 31), "test": (32, 39)}


def test_ties_stay_together_and_leave_no_split_empty(build, warned):
    frame = pd.DataFrame({"day": [1] * 18 + [2, 3]})
    days = values(build(frame, splits=THREE, split_order="day"), "day")
    assert days == {"train": [1] * 18, "validation": [2], "test": [3]}
    assert "'train' has 90.0% of the data in place of 60.0%" in warned()


@pytest.mark.parametrize(
    ("early", "late", "kind"),
    [
        ("Fri, 20 Nov 2020 10:00:00 +0000", "Fri, 04 Dec 2020 10:00:00 +0000", "date"),
        ("November 2020", "April 2021", "date"),
        ("11/2020", "01/2021", "date"),
        ("Q4 2020", "Q1 2021", "date"),
        ("2020/01/05 9:00 AM", "2020/01/05 1:00 PM", "date"),
        ("unknown", "2020-01-05", "date"),
        ("-7", "-2", "number"),
        ("$1.25", "$1.5", "number"),
    ],
)
def test_text_that_sorts_against_its_meaning_is_warned_of(build, warned, early, late, kind):
    build(pd.DataFrame({"at": [early, late]}), splits=TWO, split_order="at")
    assert f"looks like a {kind}" in warned()


def test_text_that_sorts_well_gives_no_warning(build, warned):
    names = ["day2", "market_3.jpg", "2020-Q1", "2020-01", "2020/1/5", "007", "1.2.10", "a-1"]
    build(pd.DataFrame({"at": names}), splits=TWO, split_order="at")
    assert "looks like" not in warned()


def test_numbers_in_text_sort_by_value_once_declared(build):
    frame = pd.DataFrame({"at": ["-7", "1.5", "-2", "1.25", "0"]})
    built = build(frame, splits=TWO, split_order="at", features={"at": "float64"})
    assert values(built, "at")["test"] == [1.5]


@pytest.mark.parametrize(
    ("option", "mend"), [("split_by", "leave out split_by"), ("group_by", "set window")]
)
def test_groups_that_all_end_together_are_named_as_the_cause(refusal, option, mend):
    frame = pd.DataFrame({"shop": list("ab") * 5, "day": np.arange(10) // 2})
    assert mend in refusal(frame, splits=TWO, split_order="day", **{option: "shop"})


def test_stratify_warns_of_a_rare_value_that_is_no_label(build, warned):
    frame = pd.DataFrame({"id": range(11), "sky": ["sun"] * 9 + ["snow", None]})
    build(frame, splits=TWO, stratify="sky")
    assert "In 'sky', test lacks 1 of 2 values." in warned()


def test_split_order_compares_times_across_zones(build):
    frame = pd.DataFrame({"at": ["2024-01-01T09:00:00Z", "2024-01-01T10:00:00+05:00"]})
    builder = build(frame, splits={"train": 0.5, "test": 0.5}, split_order="at")
    assert values(builder, "at")["test"] == ["2024-01-01T09:00:00Z"]


@pytest.mark.parametrize("grouping", ["split_by", "group_by"])
def test_a_group_goes_by_its_last_value(build, grouping):
    frame = pd.DataFrame({"user": list("abcdeabcde"), "day": [0, 1, 2, 3, 4, 9, 5, 6, 7, 8]})
    builder = build(frame, splits=TWO, split_order="day", **{grouping: "user"})
    assert set(values(builder, "user")["test"]) == {"a"}


def test_split_order_cuts_every_series_at_one_date_before_windows_are_cut(build):
    frame = pd.DataFrame({"shop": list("ab") * 10, "day": np.arange(20) // 2})
    builder = build(frame, splits=TWO, split_order="day", group_by="shop", window=2, stride=1)
    assert values(builder, "day")["test"] == [[8, 9], [8, 9]]


def test_split_order_follows_a_table_that_is_joined_to_images(build, write, source):
    for number in range(5):
        write(f"{number}.png", saved(picture(number)))
    write("metadata.csv", "file,day\n0.png,3\n1.png,9\n2.png,1\n3.png,2\n4.png,4\n")
    assert values(build(source, splits=TWO, split_order="day"), "day")["test"] == [9]


@pytest.mark.parametrize("rule", [{}, {"id_column": "n"}, {"stratify": "all"}, {"group_by": "n"}])
def test_another_seed_gives_another_draw(build, rule):
    frame = pd.DataFrame({"n": range(100), "all": 1})
    first, second = (
        set(values(build(frame, splits=TWO, split_seed=seed, **rule), "n")["test"])
        for seed in (1, 2)
    )
    assert len(first & second) < len(first) / 2


def test_a_seeded_draw_by_position_is_even_and_survives_more_rows(build):
    short, long = (
        values(build(pd.DataFrame({"n": range(size)}), splits=TWO, split_seed=3), "n")["test"]
        for size in (100, 300)
    )
    assert long[: len(short)] == short
    assert len(long) == pytest.approx(60, abs=3)


def test_folds_divide_train_and_leave_test_alone(build):
    frame = labelled(a=100)
    plain, folded = (values(build(frame, splits=TWO, folds=k), "id") for k in (None, 2))
    assert folded["test"] == plain["test"]
    assert sorted(folded["fold_0"] + folded["fold_1"]) == plain["train"]


def test_an_append_to_seeded_folds_gives_those_of_a_full_build(build, write, source):
    options = {"folds": 3, "split_seed": 5}
    write("a.csv", pd.DataFrame({"n": range(20)}).to_csv(index=False))
    build(source, name="grown", **options)
    write("b.csv", pd.DataFrame({"n": range(20, 40)}).to_csv(index=False))
    grown = build(source, name="grown", append=True, **options)
    assert values(grown, "n") == values(build(source, **options), "n")


def test_stratified_folds_are_equal(build):
    builder = build(labelled(a=9, b=3), folds=3, stratify="label")
    assert [tally(builder, f"fold_{n}") for n in range(3)] == [{"a": 3, "b": 1}] * 3


def test_folds_of_one_series_come_before_test(build):
    builder = build(pd.DataFrame({"day": range(10)}), splits=TWO, folds=2, window=2)
    assert values(builder, "day")["test"] == [[8, 9]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"splits": None, "stratify": "label"}, "nothing divides them"),
        ({"splits": None, "split_seed": 1}, "nothing divides them"),
        ({"stratify": "label", "split_order": "day"}, "nothing for stratify"),
        ({"stratify": "label", "split_by": "label"}, "spreads it"),
        ({"folds": 1}, "from 2 to 100"),
        ({"folds": 2, "splits": {"a": 0.5, "b": 0.5}}, "must have train"),
        ({"stratify": "lable"}, "Did you mean 'label'"),
        ({"stratify": "score"}, "needs classes"),
        ({"split_order": "score"}, "row 2.*the value is missing"),
        ({"split_order": "day"}, "only 1 place"),
    ],
)
def test_what_makes_no_sense_is_refused(build, options, words):
    frame = pd.DataFrame({"label": list("aab"), "day": 1, "score": [0.5, np.nan, 1.5]})
    with pytest.raises(shardsmith.DataError, match=words):
        build(frame, **{"splits": TWO} | options)


def test_the_bands_of_one_grid_take_no_seed(refusal, write, source):
    write("one.png", saved(picture(height=20)))
    assert "nothing to choose" in refusal(source, tile=2, splits=TWO, split_seed=1)


def test_a_missing_class_is_warned_of_and_the_advice_mends_it(build, warned):
    frame = labelled(b=2, a=20).drop(columns="id")
    build(frame, splits={"train": 0.9, "test": 0.1}, split_seed=1)
    assert "test lacks 1 of 2 classes ('b'). To give each split that you make" in warned()
    build(frame, splits={"train": 0.9, "test": 0.1}, stratify="label")
    assert "lacks" not in warned()


def test_a_missing_class_of_images_is_warned_of(build, write, source, warned):
    for number, folder in enumerate(["train/a", "train/b", "test/a"]):
        write(f"{folder}/{number}.png", saved(picture(number)))
    build(source)
    assert "In 'label', test lacks 1 of 2 classes ('b')" in warned()


def test_check_warns_of_a_missing_class_of_a_multi_hot_label():
    source = {
        "train": pd.DataFrame({"tags": [["a"]]}),
        "test": pd.DataFrame({"tags": [["a", "b"]]}),
    }
    result = shardsmith.check(source, features={"tags": "multi_hot"})
    assert "train lacks 1 of 2 classes ('b')" in " ".join(result.warnings)


@pytest.mark.parametrize(("test_labels", "limit"), [([None, None], None), (["b", "a"], 1)])
def test_a_split_with_no_labels_and_a_trial_lack_no_class(build, warned, test_labels, limit):
    source = {
        "train": labelled(a=1, b=1),
        "test": pd.DataFrame({"id": [7, 8], "label": test_labels}),
    }
    build(source, max_examples_per_split=limit)
    assert "lacks" not in warned()


def test_the_shards_match_those_of_the_reference_writer(write):
    path = write("visits.csv", visits().to_csv(index=False))

    class RuledVisits(shardsmith.TableBuilder):
        VERSION = "1.0.0"
        SOURCE = str(path)
        OPTIONS = {"folds": 2, "stratify": "label"}

    assert_matches_reference(RuledVisits)
