"""A rebuild that hides a dataset, or changes what its ids mean, says so."""

import uuid

import numpy as np
import pytest
import tensorflow_datasets as tfds

from shardsmith.storage import paths
from tests.helpers import column, picture, saved
from tests.sabotage import before_each_task

# Trials.


@pytest.fixture
def table(write):
    return write("a.csv", "x\n1\n2\n3\n")


@pytest.fixture(params=["local", "object store"])
def each_data_dir(request, data_dir):
    return data_dir if request.param == "local" else f"ram://{uuid.uuid4().hex}"


def test_a_trial_loads_in_place_of_the_full_dataset(table, build, warned):
    build(table, name="a")
    assert column(build(table, name="a", max_examples_per_split=1), "x") == [1]
    assert "in place of the full dataset" in warned()


def test_a_first_trial_draws_no_warning(table, build, warned):
    build(table, name="a", max_examples_per_split=1)
    build(table, name="a", max_examples_per_split=2)
    assert warned() == ""


@pytest.mark.parametrize("trial_sizes", [[1], [1, 2]], ids=str)
def test_the_full_dataset_comes_back_with_no_encoding(
    table, build, each_data_dir, monkeypatch, trial_sizes
):
    for size in [None, *trial_sizes]:
        build(table, name="a", data_dir=each_data_dir, max_examples_per_split=size)
    before_each_task(monkeypatch, "Encoding", lambda: pytest.fail("It encoded."))
    restored = build(table, name="a", data_dir=each_data_dir)
    assert [int(each["x"]) for each in restored.as_dataset(split="train")] == [1, 2, 3]
    assert [entry.name for entry in paths.entries(f"{each_data_dir}/a")] == ["1.0.0"]


def test_a_full_dataset_whose_source_changed_does_not_come_back(table, build, write, data_dir):
    build(table, name="a")
    build(table, name="a", max_examples_per_split=1)
    assert column(build(write("a.csv", "x\n4\n5\n"), name="a"), "x") == [4, 5]
    assert [path.name for path in (data_dir / "a").iterdir()] == ["1.0.0"]


def test_a_full_dataset_that_was_damaged_does_not_come_back(table, build, data_dir):
    build(table, name="a")
    build(table, name="a", max_examples_per_split=1)
    next(data_dir.glob("a/.*/*-of-*")).write_bytes(b"")
    assert column(build(table, name="a"), "x") == [1, 2, 3]


def test_a_users_file_stays_in_place_through_a_trial(table, build, data_dir):
    vocabulary = data_dir / "a/1.0.0/vocab.txt"
    build(table, name="a")
    vocabulary.write_text("first")
    build(table, name="a", max_examples_per_split=1)
    vocabulary.unlink()
    vocabulary.write_text("second")
    build(table, name="a")
    assert vocabulary.read_text() == "second"


def test_a_trial_of_no_examples_keeps_the_full_dataset(table, build, command, data_dir):
    build(table, name="a")
    code, output = command("build", table, "--data-dir", data_dir, "--max-examples-per-split", 0)
    assert code == 0, output
    assert "in place of the full dataset" in output


# Two sources with one default name.


def test_another_source_of_the_same_name_is_warned_of(write, build, warned):
    first, second = write("a/data.csv", "x\n1\n"), write("b/data.csv", "x\n2\n")
    build(first, name=None)
    assert column(build(second, name=None), "x") == [2]
    assert f"{second} replaced that of {first}" in warned()


def test_a_source_that_was_moved_draws_no_warning(write, build, warned):
    build(write("a/data.csv", "x\n1\n"), name=None)
    build(write("b/data.csv", "x\n1\n"), name=None)
    assert warned() == ""


def test_a_name_that_the_user_gave_may_get_another_source(write, build, warned):
    build(write("monday.csv", "x\n1\n"), name="a")
    build(write("tuesday.csv", "x\n2\n"), name="a")
    assert warned() == ""


# Class ids.


@pytest.fixture
def build_labels(write, build):
    def build_labels(*labels, **options):
        return build(write("a.csv", "\n".join(["label", *labels])), name="a", **options)

    return build_labels


def test_class_ids_that_move_are_listed(build_labels, warned):
    build_labels("rain", "sun")
    build_labels("rain", "sun", "fog")
    warning = warned()
    assert "'rain' from 0 to 1, 'sun' from 1 to 2" in warning
    assert "class_names" in warning


def test_ids_that_move_because_a_class_is_gone_are_listed(build_labels, warned):
    build_labels("rain", "sun")
    build_labels("sun")
    assert "'sun' from 1 to 0" in warned()


def test_ids_are_compared_with_the_full_dataset_behind_a_trial(build_labels, warned):
    build_labels("rain", "sun")
    build_labels("rain", "sun", "fog", max_examples_per_split=1)
    warned()
    build_labels("rain", "sun", "fog")
    assert "'rain' from 0 to 1" in warned()


def test_ids_that_move_within_a_record_are_listed(write, build, warned):
    options = {"name": "a", "features": {"sky": {"kind": "label"}}}
    build(write("a.jsonl", '{"sky": {"kind": "sun"}}\n'), **options)
    build(write("a.jsonl", '{"sky": {"kind": "sun"}}\n{"sky": {"kind": "fog"}}\n'), **options)
    assert "'sun' from 0 to 1" in warned()


def test_the_ids_of_mask_colours_that_move_are_listed(write, source, build, warned):
    def add_pair(name, colour):
        write(f"images/{name}.png", saved(picture()))
        write(f"masks/{name}.png", saved(np.full((4, 6, 3), colour, np.uint8)))

    add_pair("p", (255, 0, 0))
    build(source, name="a")
    add_pair("q", (0, 0, 255))
    build(source, name="a")
    assert warned().endswith("set mask_colors to #ff0000,#0000ff.")
    masks = column(build(source, name="a", mask_colors=["#ff0000", "#0000ff"]), "mask")
    assert [np.max(mask) for mask in masks] == [0, 1]


def test_a_class_that_sorts_last_draws_no_warning(build_labels, warned):
    build_labels("rain", "sun")
    build_labels("rain", "sun", "wind")
    assert warned() == ""


@pytest.mark.parametrize(
    "options",
    [
        {"class_names": {"Label": ["sun", "rain"]}},
        {"features": {"label": tfds.features.ClassLabel(names=["sun", "rain"])}},
    ],
    ids=["class_names", "features"],
)
def test_ids_that_the_user_moves_draw_no_warning(build_labels, warned, options):
    build_labels("rain", "sun")
    build_labels("rain", "sun", **options)
    assert warned() == ""


def test_a_datasets_own_list_of_classes_keeps_its_ids(build_labels, data_dir):
    build_labels("rain", "sun")
    class_names = {"label": str(data_dir / "a/1.0.0/label.labels.txt")}
    assert column(build_labels("sun", class_names=class_names), "label") == [1]


def test_a_trial_of_no_examples_is_not_listed_as_damaged(write, build, command, data_dir):
    build(write("a.csv", "x\n1\n"), name="a", max_examples_per_split=0)
    assert "a  no examples" in command("list", "--data-dir", data_dir)[1]
