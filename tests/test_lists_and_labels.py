"""Checks lists in cells, labels with several classes, and multi-hot vectors."""

import json

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pandas as pd
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith.schema.literals import parse_literal
from tests.helpers import column, picture, plain, rows, saved, shard_bytes
from tests.test_missing_values import FORMATS, as_source

LEAVES = "n,labels\n1,rust\n2,scab\n3,rust scab\n4,scab rust\n"
COMMENTS = "text,toxic,rude,spam\na,1,0,1\nb,0,0,0\nc,0,1.0,0\n"
GATHERED = {"labels": ["toxic", "rude", "spam"]}


def cells(*values):
    return pd.DataFrame({"k": "a", "x": values}).to_csv(index=False)


def test_commas_in_a_tsv_part_class_ids(write, build):
    path = write("a.tsv", "text\tlabels\na\t27\nb\t4,27\nc\t3,10\n")
    built = build(path, features={"labels": "list[label]"}, list_separator=",")
    names = built.info.features["labels"].names
    lists = [[names[class_id] for class_id in ids] for ids in column(built, "labels")]
    assert lists == [["27"], ["4", "27"], ["3", "10"]]


@pytest.mark.parametrize("file_format", FORMATS)
def test_separator_cuts_cells_in_every_format(write, build, file_format):
    frame = pd.DataFrame({"n": [1, 2, 3], "labels": ["rust", "scab  rust ", ""]})
    source = as_source(frame, file_format, write)
    built = build(source, features={"labels": "list[label]"}, list_separator=" ")
    assert column(built, "labels") == [[0], [1, 0], []]


def test_items_lose_their_outer_spaces(write, build):
    built = build(write("a.csv", cells("a b; c")), features={"x": "list[text]"}, list_separator=";")
    assert column(built, "x") == [["a b", "c"]]


def test_separator_may_be_an_escaped_tab(write, build):
    path = write("a.csv", cells("a\tb"))
    built = build(path, features={"x": "list[text]"}, list_separator=r"\t")
    assert column(built, "x") == [["a", "b"]]


@pytest.mark.parametrize("piece_bytes", [1, 1 << 20])
def test_json_may_mix_lists_and_strings_that_hold_them(write, build, tune, piece_bytes):
    tune(piece_bytes=piece_bytes)
    path = write("a.jsonl", '{"x": "[1 2]"}\n{"x": [3]}\n')
    assert column(build(path, features={"x": "list[int64]"}), "x") == [[1, 2], [3]]


def test_half_a_surrogate_pair_is_a_bad_row(write, refusal):
    assert "line 2" in refusal(write("a.csv", cells(r'["\ud800"]')), features={"x": "list[text]"})


def test_separator_cuts_a_vector(write, build):
    built = build(
        write("a.csv", cells("0 128 255")), features={"x": "uint8[3]"}, list_separator=" "
    )
    assert column(built, "x") == [[0, 128, 255]]


@pytest.mark.parametrize("piece_bytes", [1, 1 << 20])
def test_json_may_mix_cells_numbers_and_lists(write, build, tune, piece_bytes):
    tune(piece_bytes=piece_bytes)
    path = write("a.jsonl", '{"x": "1,2"}\n{"x": 3}\n{"x": [4, 5]}\n{"x": null}\n')
    built = build(path, features={"x": "list[int64]"}, list_separator=",")
    assert column(built, "x") == [[1, 2], [3], [4, 5], []]


def test_written_list_is_not_cut_but_bracketed_words_are(write, build):
    path = write("a.csv", cells("['a b', 'c']", "[CLS] hi [SEP]"))
    built = build(path, features={"x": "list[text]"}, list_separator=" ")
    assert column(built, "x") == [["a b", "c"], ["[CLS]", "hi", "[SEP]"]]


def test_brackets_left_in_classes_are_a_warning(write, build, warned):
    build(write("a.csv", cells("[a, b]")), features={"x": "list[label]"}, list_separator=",")
    assert "line 2, column 'x'" in warned()


@pytest.mark.parametrize(
    ("cell", "type_name", "expected"),
    [
        ("['we', 'met']", "list[text]", ["we", "met"]),
        ("[1 2]", "list[int64]", [1, 2]),
        (str(np.array(["we", "it's"])), "list[text]", ["we", "it's"]),
        (str(np.array([[1.0, -2.5], [3, 4]])), "float32[2,2]", [[1, -2.5], [3, 4]]),
        (str([np.float32(0.5), np.int64(2)]), "list[float32]", [0.5, 2]),
        ("(True, False)", "list[bool]", [True, False]),
        ("{1,2}", "list[int64]", [1, 2]),
        ("[{'n': 1}, {'n': 2}]", [{"n": "int64"}], {"n": [1, 2]}),
    ],
)
def test_cells_are_read_as_python_and_numpy_write_them(write, build, cell, type_name, expected):
    assert column(build(write("a.csv", cells(cell)), features={"x": type_name}), "x") == [expected]


@hypothesis.given(st.recursive(st.text() | st.none(), lambda item: st.lists(item), max_leaves=8))
def test_any_python_list_of_texts_reads_back(value):
    assert parse_literal(repr([value])) == [value]


@pytest.mark.parametrize(
    "cell", ["[1,5 2,5]", "[1, 2", "[1] 2", "[a b]", "['a]", "[,]", "[" * 5000]
)
def test_malformed_list_is_refused(write, refusal, cell):
    assert "line 2" in refusal(write("a.csv", cells(cell)), features={"x": "list[text]"})


def test_list_that_numpy_shortened_is_refused(write, refusal):
    path = write("a.csv", cells(str(np.arange(2000))))
    assert "left out when it was saved" in refusal(path, features={"x": "list[int64]"})


@pytest.mark.parametrize(
    "classes",
    [
        ["rust", "scab", "rust scab", "scab rust"],
        ["Action|Comedy", "Comedy|Drama"],
        ["a, b", "b"],
        ["['a', 'b']", "['c']"],
        ["clear sea", "clear road", "haze sea", "haze road", "clear sea road", "haze sea road"],
    ],
)
def test_classes_that_look_combined_are_a_warning(build, warned, classes):
    build(pd.DataFrame({"labels": classes}))
    assert "list[label]" in warned()


@pytest.mark.parametrize(
    "classes",
    [
        ["good", "very good", "bad", "very bad"],
        ["turtle", "sea turtle", "hot dog", "dog", "none"],
        ["Home", "Home|Kitchen", "Home|Garden"],
        ["Korea, Republic of", "Iran, Islamic Republic of"],
    ],
)
def test_ordinary_classes_are_no_warning(build, warned, classes):
    build(pd.DataFrame({"label": classes}))
    assert warned() == ""


def test_one_integer_as_two_classes_is_a_warning(write, build, warned):
    build(write("a.csv", cells("1", "2", "1.0")), features={"x": "label"})
    assert "both '1' and '1.0'" in warned()


def test_multi_hot_opens_and_batches_with_plain_tfds(write, build, data_dir):
    build(
        write("a.csv", LEAVES), name="leaves", features={"labels": "multi_hot"}, list_separator=" "
    )
    batches = tfds.load("leaves", split="train", data_dir=data_dir, batch_size=4)
    assert plain(next(iter(batches))["labels"]) == [[1, 0], [0, 1], [1, 1], [1, 1]]


def test_multi_hot_keeps_its_class_names(write, build):
    path = write("a.jsonl", '{"tags": ["é", "b"]}\n')
    built = build(path, features={"tags": "multi_hot"}, class_names={"tags": ["é", "a", "b"]})
    feature = tfds.builder_from_directory(built.data_dir).info.features["tags"]
    assert json.loads(feature.doc.desc) == ["é", "a", "b"]


def test_missing_multi_hot_differs_from_an_empty_one(write, build):
    path = write("a.jsonl", '{"x": ["a", "a", null]}\n{"x": []}\n{"x": null}\n')
    assert rows(build(path, features={"x": "multi_hot"})) == [
        {"x": [1], "x_present": True},
        {"x": [0], "x_present": True},
        {"x": [0], "x_present": False},
    ]


@pytest.mark.parametrize("options", [{}, {"class_names": {"x": ["a", "b", "c"]}}])
def test_vectors_declared_as_multi_hot_are_a_warning(build, warned, options):
    build(pd.DataFrame({"x": [[0, 1, 0], [1, 1, 0]]}), features={"x": "multi_hot"}, **options)
    assert "uint8[N]" in warned()


def test_multi_hot_with_many_classes_is_encoded_in_parts(build, tune):
    lists = np.random.default_rng(0).integers(0, 500, (60, 3)).tolist()
    frame = pd.DataFrame({"id": range(60), "x": lists})
    options = {
        "name": "wide",
        "features": {"x": "multi_hot"},
        "class_names": {"x": range(500)},
        "splits": {"train": 0.7, "test": 0.3},
        "shuffle": True,
    }
    whole = build(frame, **options)
    tune(vector_bytes=4000)
    in_parts = build(frame, **options, data_dir=f"{whole.data_dir_root}-2")
    assert shard_bytes(in_parts) == shard_bytes(whole)


@pytest.mark.parametrize("file_format", ["csv", "xlsx", "jsonl", "parquet"])
def test_columns_of_0_and_1_become_one_vector(write, build, file_format):
    frame = pd.DataFrame({"text": ["a", "b"], "toxic": [1, 0], "rude": [False, True], "spam": 1.0})
    built = build(as_source(frame, file_format, write), label_columns=GATHERED)
    assert rows(built) == [{"text": "a", "labels": [1, 0, 1]}, {"text": "b", "labels": [0, 1, 1]}]


def test_columns_of_0_and_1_become_a_list(write, build):
    path = write("a.csv", COMMENTS)
    built = build(path, label_columns=GATHERED, features={"labels": "list[label]"})
    assert column(built, "labels") == [[0, 2], [], [1]]


def test_one_hot_columns_become_a_label(write, build):
    path = write("a.csv", "n,cat,dog\n1,0,1\n2,1,0\n3,0,0\n")
    built = build(path, label_columns={"pet": ["cat", "dog"]}, features={"pet": "label"})
    assert column(built, "pet") == [1, 0, -1]


def test_split_without_the_columns_has_no_labels(write, build, source):
    write("train.csv", COMMENTS)
    write("test.csv", "text\nd\n")
    built = build(source, label_columns=GATHERED)
    assert rows(built, "test") == [{"text": "d", "labels": [0, 0, 0], "labels_present": False}]


@pytest.mark.parametrize("cell", ["2", "-1", "0.5", "yes", ""])
def test_column_with_another_value_is_a_bad_row(write, refusal, cell):
    path = write("a.csv", f"{COMMENTS}d,0,{cell},1\n")
    assert "line 5, column 'rude'" in refusal(path, label_columns=GATHERED)


@pytest.mark.parametrize("names", [["toxik", "rude"], ["toxik"]])
def test_misspelled_label_column_is_refused(write, refusal, names):
    message = refusal(write("a.csv", COMMENTS), label_columns={"labels": names})
    assert "Did you mean 'toxic'?" in message


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ("file,cat,dog\na.png,1,1\nb.png,0,1\n", {"label_columns": {"pets": ["cat", "dog"]}}),
        (
            "file,pets\na.png,dog|cat\nb.png,dog\n",
            {"features": {"pets": "multi_hot"}, "list_separator": "|"},
        ),
    ],
)
def test_images_get_multi_hot_labels_from_their_table(write, build, source, table, options):
    for name in "ab":
        write(f"{name}.png", saved(picture()))
    write("metadata.csv", table)
    assert column(build(source, **options), "pets") == [[1, 1], [0, 1]]


def test_file_names_give_several_classes(write, build, source):
    for name in ("cat+dog_1", "dog_2"):
        write(f"{name}.png", saved(picture()))
    options = {"features": {"label": "multi_hot"}, "list_separator": "+"}
    built = build(source, label_pattern="^([a-z+]+)", **options)
    assert column(built, "label") == [[1, 1], [0, 1]]


def test_flag_gathers_columns_for_the_fast_loader(write, command, data_dir):
    flags = ["--name", "comments", "--data-dir", data_dir, "--no-shuffle"]
    command("build", write("a.csv", COMMENTS), *flags, "--label-columns", "labels=toxic,rude,spam")
    batch = next(iter(shardsmith.load("comments", data_dir=data_dir, batch_size=3)))
    assert plain(batch["labels"]) == [[1, 0, 1], [0, 0, 0], [0, 1, 0]]
