"""`shardsmith diff`, against what plain Python makes of the rows that were built."""

import collections
import json
import shutil
from pathlib import Path

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith.comparing import hashing
from shardsmith.comparing.matching import _find_partners
from tests.helpers import picture, saved

OLD = pd.DataFrame(
    [(key, f"text {key}", "bc"[key % 2], "train" if key < 30 else "test") for key in range(40)],
    columns=["id", "text", "label", "part"],
)
NEW = OLD.drop(index=1)
NEW.loc[2, "label"] = "a"  # It sorts first, and so renumbers the others.
NEW.loc[3, "text"] = "edited"
NEW.loc[4, "part"] = "test"
NEW.loc[35, ["label", "part"]] = ["b", "train"]
NEW.loc[40] = [40, "text 40", "b", "test"]
EXPECTED = {
    1: ["removed"],
    2: ["relabelled"],
    3: ["changed"],
    4: ["moved"],
    35: ["moved", "relabelled"],
    40: ["added"],
}


def by_split(frame):
    return {split: rows.drop(columns="part") for split, rows in frame.groupby("part")}


def changes_by(name, report):
    return {
        (each["old"] or each["new"])["id"][name]: each["changes"] for each in report["examples"]
    }


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    data_dir = tmp_path_factory.mktemp("pair")
    return [
        shardsmith.build(by_split(frame), name=name, data_dir=data_dir).data_dir
        for name, frame in (("before", OLD), ("after", NEW))
    ]


@pytest.fixture
def diff(command):
    def diff(old, new, *flags):
        folders = [getattr(each, "data_dir", each) for each in (old, new)]
        return json.loads(command("diff", *folders, "--json", *flags)[1])

    return diff


def test_each_kind_of_change_is_found(pair, diff):
    assert changes_by("id", diff(*pair)) == EXPECTED


def test_many_piles_and_stretches_give_the_same(pair, diff, tune):
    whole = diff(*pair)
    tune(small_pile_bytes=200, scan_examples=7)
    assert diff(*pair) == whole


def test_moves_are_counted_by_route(pair, diff):
    assert diff(*pair)["summary"]["moves"] == [
        {"old": "test", "new": "train", "count": 1},
        {"old": "train", "new": "test", "count": 1},
    ]


def test_classes_are_compared_by_name(pair, diff):
    renumbered = {"b": {"old": 0, "new": 1}, "c": {"old": 1, "new": 2}}
    expected = {"added": {"a": 0}, "removed": {}, "renumbered": renumbered}
    assert diff(*pair)["classes"] == {"label": expected}


def test_a_position_is_the_slice_that_tfds_loads(pair, diff):
    [added] = [each["new"] for each in diff(*pair)["examples"] if each["old"] is None]
    split = f"{added['split']}[{added['position']}:{added['position'] + 1}]"
    [example] = tfds.builder_from_directory(pair[1]).as_dataset(split=split)
    assert example["id"] == 40


@pytest.mark.parametrize(
    "line", ["2: label 'b' -> 'a'", "4: train -> test", "3: text", "1 in train"]
)
def test_the_text_names_each_example(pair, command, line):
    assert f"  {line}\n" in command("diff", *pair)[1] + "\n"


def test_a_limit_applies_to_each_kind_of_change(pair, diff):
    listed = diff(*pair, "-n", 1)["examples"]
    assert {change for each in listed for change in each["changes"]} == {
        change for changes in EXPECTED.values() for change in changes
    }
    assert len(listed) < len(EXPECTED)


@pytest.mark.parametrize(("other", "code"), [("before:1.0.0", 0), ("after", 1), ("absent", 2)])
def test_exit_codes_are_those_of_diff(pair, command, other, code):
    assert command("diff", "before", other, "--data-dir", Path(pair[0]).parents[1])[0] == code


def test_the_folder_above_the_versions_opens_the_highest(pair, diff):
    assert diff(Path(pair[0]).parent, pair[1])["old"] == pair[0]


def test_an_unknown_id_gets_a_suggestion(pair, command):
    assert "Did you mean 'text'?" in command("diff", *pair, "--id", "txt")[1]


def test_a_flag_names_the_id(pair, diff):
    assert changes_by("text", diff(*pair, "--id", "text"))["edited"] == ["added"]


def test_a_dataset_with_no_manifest_is_compared(pair, diff, tmp_path):
    ignored = shutil.ignore_patterns("manifest.json", "*.index")
    copy = shutil.copytree(pair[0], tmp_path / "copy", ignore=ignored)
    assert changes_by("id", diff(copy, pair[1])) == EXPECTED


def test_a_damaged_shard_is_an_error(pair, command, tmp_path):
    copy = shutil.copytree(pair[0], tmp_path / "copy")
    shard = next(copy.glob("*train.tfrecord*"))
    shard.write_bytes(shard.read_bytes().replace(b"text 7", b"text 8"))
    assert command("diff", copy, pair[1])[0] == 2


@pytest.mark.parametrize("file_format", ["parquet", "array_record"])
def test_other_file_formats_are_compared(pair, diff, build, file_format):
    new = build(by_split(NEW), file_format=file_format, num_shards=2)
    assert changes_by("id", diff(pair[0], new)) == EXPECTED


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_a_dataset_in_s3_is_compared(pair, diff, build, bucket, file_format):
    new = build(by_split(NEW), data_dir=bucket, file_format=file_format)
    assert changes_by("id", diff(pair[0], new)) == EXPECTED


def test_with_no_id_examples_are_matched_by_content(build, diff):
    old, new = (build(by_split(frame.drop(columns="id"))) for frame in (OLD, NEW))
    expected = {"added": 2, "removed": 2, "moved": 2, "relabelled": 2, "changed": 0, "renamed": 0}
    assert diff(old, new)["summary"]["changes"] == expected


def test_an_id_that_became_text_still_matches(build, diff):
    old, new = (build(pd.DataFrame({"id": ids, "x": 1})) for ids in ([1, 2], ["1", "2", "b7"]))
    assert changes_by("id", diff(old, new)) == {"b7": ["added"]}


def test_a_zero_that_went_missing_is_a_change(build, diff):
    columns = [pd.array(values, "Int64") for values in ([0, 0], [0, None])]
    old, new = (build(pd.DataFrame({"id": [1, 2], "x": values})) for values in columns)
    assert changes_by("id", diff(old, new)) == {2: ["changed"]}


def test_types_that_cannot_be_compared_are_named(build, diff):
    old, new = (build(pd.DataFrame({"id": [1], "x": [value]})) for value in (1, 1.5))
    assert diff(old, new)["summary"]["not_compared"] == ["x"]


@pytest.mark.parametrize("kind", ["multi_hot", "list[label]"])
def test_lists_of_classes_are_compared_by_name(build, diff, kind):
    old, new = (
        build(pd.DataFrame({"id": [1, 2], "tags": [["b", "c"], tags]}), features={"tags": kind})
        for tags in (["c"], ["a", "c"])
    )
    assert [each["new"]["labels"] for each in diff(old, new)["examples"]] == [{"tags": ["a", "c"]}]


def test_the_rows_of_nested_lists_count(build, diff):
    old, new = (
        build(pd.DataFrame({"id": [1, 2], "x": [[[1], [2, 3]], rows]}))
        for rows in ([[1], [2, 3]], [[1, 2], [3]])
    )
    assert changes_by("id", diff(old, new)) == {2: ["changed"]}


def test_a_long_list_of_labels_shows_only_what_differs(build, command):
    old, new = (
        build(
            pd.DataFrame({"id": [1], "tags": [["a"] * 30 + [last]]}),
            features={"tags": "list[label]"},
        )
        for last in "bc"
    )
    assert "tags lost ['b'] and gained ['c']" in command("diff", old.data_dir, new.data_dir)[1]


def test_an_image_in_another_folder_is_followed(build, diff, write, source):
    for number, label in enumerate(["cat", "cat", "dog"]):
        write(f"{label}/{number}.png", saved(picture(number)))
    old = build(source)
    (source / "cat/0.png").rename(source / "dog/0.png")
    report = diff(old, build(source))
    assert changes_by("file_name", report) == {"cat/0.png": ["relabelled", "renamed"]}
    assert report["sources"] == {"added": ["dog/0.png"], "removed": ["cat/0.png"], "changed": []}


def test_masks_are_compared_by_class_when_renumbered(build, diff, write, source):
    def draw(name, colour):
        mask = np.zeros((4, 6, 3), np.uint8)
        mask[:2] = colour
        write(f"images/{name}.png", saved(picture()))
        write(f"masks/{name}.png", saved(mask))

    draw("one", (255, 0, 0))
    draw("two", (255, 0, 0))
    old = build(source, mask_colors=["#000000", "#ff0000", "#00ff00"])
    draw("two", (0, 255, 0))
    report = diff(old, build(source, mask_colors=["#000000", "#00ff00", "#ff0000"]))
    assert changes_by(report["summary"]["id"][0], report) == {"two": ["relabelled"]}


def test_a_copy_of_the_source_does_not_differ(build, diff, write):
    old, new = (build(write(f"{folder}/rows.csv", "x\n1\n")) for folder in "ab")
    assert not diff(old, new)["differ"]


def test_options_and_features_are_compared(build, diff):
    report = diff(build(OLD), build(OLD, columns=["id", "text", "label"]))
    assert report["options"] == {"columns": {"old": None, "new": ["id", "text", "label"]}}
    assert report["features"] == {"part": {"old": "text", "new": None}}


ROWS = st.lists(st.tuples(*[st.integers(0, 2)] * 4), max_size=12)


@hypothesis.given(ROWS, ROWS)
def test_equal_rows_are_paired_as_often_as_both_sides_have_them(old, new):
    def fields(rows):
        columns = np.array(rows, np.uint64).reshape(-1, 4).T
        return dict(zip(("key", "content", "labels", "split"), columns, strict=True))

    partners = _find_partners(fields(old), fields(new)).tolist()
    pairs = [
        (row, new[partner]) for row, partner in zip(old, partners, strict=True) if partner >= 0
    ]
    equal = collections.Counter(row for row, partner in pairs if row == partner)
    assert equal == collections.Counter(old) & collections.Counter(new)


def test_texts_that_differ_in_one_byte_or_in_length_hash_apart(both_kernel_modes):
    texts = {
        "\0" * before + end + "\0" * after
        for before in range(18)
        for end in ("", "a")
        for after in (0, 9)
    }
    assert len(set(hashing.hash_as_text(list(texts)))) == len(texts)
