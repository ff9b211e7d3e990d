"""Nothing is dropped, retyped or rounded in silence."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow_datasets as tfds

from shardsmith.schema.types import describe
from tests.helpers import column, rows


def jsonl(*objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def types_of(builder):
    return {name: describe(feature) for name, feature in builder.info.features.items()}


def test_codes_and_null_words_stay_text(write, build):
    built = build(write("a.csv", "code,word\n008,null\n012,NA\n"))
    assert rows(built) == [{"code": "008", "word": "null"}, {"code": "012", "word": "NA"}]


def test_missing_numbers_get_flags(write, build):
    built = build(write("a.csv", "n,x\n1,1.5\n,NA\n0,0\n"))
    assert column(built, "x") == [1.5, "nan", 0]
    assert column(built, "n") == [1, 0, 0]
    assert column(built, "n_present") == column(built, "x_present") == [True, False, True]


@pytest.mark.parametrize("number", [9007199254740993, -(2**63), 2**64 - 1])
def test_integers_are_exact(write, build, number):
    assert column(build(write("a.csv", f"id,k\n{number},a\n,b\n")), "id") == [number, 0]
    assert column(build(write("a.jsonl", jsonl({"id": number}, {"id": 1}))), "id") == [number, 1]


@pytest.mark.parametrize(
    ("text", "type_"),
    [
        ("0.1", "float32"),
        ("3.14159", "float32"),
        ("1700000000.123", "float64"),
        ("1e-60", "float64"),
    ],
)
def test_decimals_keep_their_digits(write, build, text, type_):
    built = build(write("a.csv", f"t\n{text}\n"))
    assert types_of(built) == {"t": type_}
    assert column(built, "t") == [np.dtype(type_).type(text).item()]


def test_blank_line_is_a_value_only_in_one_column(write, build):
    assert column(build(write("a.csv", "text\na\n\nb\n\n\n")), "text") == ["a", "", "b"]
    assert column(build(write("b.csv", "x,y\na,1\n\nb,2\n")), "x") == ["a", "b"]


def test_quoted_json_digits_are_text(write, build):
    assert column(build(write("a.jsonl", jsonl({"x": "7"}))), "x") == ["7"]


@pytest.mark.parametrize("files", [["ab"], ["a", "b"], ["b", "a"]])
def test_types_come_from_all_rows(write, build, source, files, tune):
    tune(piece_bytes=1 << 18)
    parts = {"a": jsonl({"t": [], "u": None}) * 100_000, "b": jsonl({"t": ["x"], "u": "y"})}
    for number, letters in enumerate(files):
        write(f"{number}.jsonl", "".join(parts[letter] for letter in letters))
    built = build(source)
    assert types_of(built) == {"t": "list[text]", "u": "text", "u_present": "bool"}
    filled = rows(built, "train[:1]" if files[0] == "b" else "train[-1:]")
    assert filled == [{"t": ["x"], "u": "y", "u_present": True}]


def test_empty_lists_stay_distinct(write, build):
    values = [[[], [2]], [], [[]]]
    assert column(build(write("a.jsonl", jsonl(*({"x": x} for x in values)))), "x") == values


def test_integers_beside_decimals_become_floats(write, build):
    built = build(write("a.jsonl", jsonl({"x": [1]}, {"x": [1.7]})))
    assert column(built, "x") == [[1], [np.float32(1.7)]]


def test_split_without_labels_has_minus_one(write, build, source):
    write("train.csv", "text,label\na,cat\nb,dog\n")
    write("test.csv", "text\nc\n")
    built = build(source)
    assert built.info.features["label"].names == ["cat", "dog"]
    assert rows(built, "test") == [{"text": "c", "label": -1, "label_present": False}]


def test_long_rows_are_exact(write, build):
    values = np.random.default_rng(0).integers(-(2**62), 2**62, (100, 10_000)).tolist()
    assert column(build(write("a.jsonl", jsonl(*({"x": x} for x in values)))), "x") == values


def test_records_and_missing_items(write, build):
    objects = [{"at": {"x": 1}, "tags": [None, {"k": "a"}], "n": [None, 2]}, {"at": None}]
    first, second = rows(build(write("a.jsonl", jsonl(*objects))))
    assert (first["at"]["x"], first["at_present"], second["at_present"]) == (1, True, False)
    assert first["tags"]["k"] == ["", "a"]
    assert (first["n"], first["n_item_present"]) == ([0, 2], [False, True])
    assert (second["n"], second["n_present"]) == ([], False)


def test_text_that_looks_like_a_time_is_kept(write, build):
    assert column(build(write("a.jsonl", jsonl({"t": "2020-01-02"}))), "t") == ["2020-01-02"]


def test_declared_types(write, build):
    path = write(
        "a.csv", 'zip,kind,m,words\n123,b,"[[1,2],[3,4]]","[""x""]"\n456,a,"[[0,0],[0,1]]",[]\n'
    )
    features = {
        "zip": "text",
        "m": "uint8[2,2]",
        "words": tfds.features.Sequence(tfds.features.Text()),
    }
    built = build(path, features=features, class_names={"kind": ["b", "a", "c"]})
    assert rows(built)[0] == {"zip": "123", "kind": 0, "m": [[1, 2], [3, 4]], "words": ["x"]}
    assert built.info.features["kind"].names == ["b", "a", "c"]


def test_connector_unknown_to_the_fast_path(write, build):
    path = write("a.jsonl", jsonl({"t": {"en": "cat", "de": "Katze"}}))
    built = build(path, features={"t": tfds.features.Translation(["en", "de"])})
    assert rows(built) == [{"t": {"en": "cat", "de": "Katze"}}]


def test_tables_in_memory(build):
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None], "Int64"),
            "x": [0.1, 0.5],
            "kind": pd.Categorical(["a", "b"]),
            "at": [datetime.datetime(2020, 1, 2, 3, 4, 5)] * 2,
            "v": [np.arange(2), np.arange(1)],
        }
    )
    first = {"n": 1, "n_present": True, "x": 0.1, "kind": "a", "v": [0, 1]}
    assert rows(build(frame))[0] == first | {"at": "2020-01-02T03:04:05"}
    built = build({"train": pa.table({"b": [b"\xff"]}), "extra": pa.table({"b": [b""]})})
    assert rows(built, "extra") == [{"b": ""}]


@pytest.mark.parametrize(
    ("content", "features", "expected"),
    [
        ("x\n1\n3.7\n", {"x": "int64"}, "line 3, column 'x': '3.7' does not fit int64"),
        ("x\n300\n", {"x": "uint8"}, "line 2, column 'x': '300' does not fit uint8"),
        ('x\n"[1]"\n', {"x": "int64[2]"}, "line 2, column 'x': ['1'] does not have 2 items"),
        ("x\n1\n", {"y": "int64"}, "column 'y': the options name this column"),
        ("x\n1\n", {"x": "flaot32"}, "Did you mean 'float32'?"),
    ],
)
def test_misfits_are_named(write, refusal, content, features, expected):
    assert expected in refusal(write("a.csv", content), features=features)


def test_mixed_json_types_are_named(write, refusal):
    message = refusal(write("a.jsonl", jsonl({"x": 1}, {"x": 2}, {"x": "7"})))
    assert "a.jsonl, line 3, column 'x'" in message
