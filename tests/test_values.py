"""Checks that no value is dropped, retyped or rounded in silence."""

import datetime
import json
import math

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow_datasets as tfds

from shardsmith.schema.cells import Cell, classify
from shardsmith.schema.precision import fits_float32
from shardsmith.schema.types import describe
from tests.helpers import column, rows

LARGE_INTEGERS = [2**53 + 1, -(2**63), 2**64 - 1]


def jsonl(*objects):
    return "".join(json.dumps(value) + "\n" for value in objects)


def jsonl_column(values):
    """Returns JSON lines that have these values in a column `x`."""
    return jsonl(*({"x": value} for value in values))


def types_of(builder):
    return {name: describe(feature) for name, feature in builder.info.features.items()}


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize(
    ("kind", "texts"),
    [
        (Cell.BLANK, ["", " \t", None]),
        (Cell.GAP, ["NA", " n/a ", "-", "#DIV/0!"]),
        (Cell.BOOL, ["true", "FALSE"]),
        (Cell.INTEGER, ["0", " -7\t", "+123456", str(2**63 - 1), str(-(2**63))]),
        (Cell.UNSIGNED, [str(2**63), str(2**64 - 1)]),
        (Cell.DECIMAL, ["1.", ".5", "-1.5E+3", "1e-324", "1e0005", "-Infinity"]),
        (Cell.CODE, ["007", "01.5", "+1234567", str(2**64), str(-(2**63) - 1)]),
        (Cell.TEXT, [".", "+", "1e", "1e+", "e5", "1e325", "1e512", "1.2.3", "1 2", "é", "truer"]),
    ],
)
def test_cells_are_told_apart(kind, texts):
    kinds = classify(pa.array(texts, pa.string()))
    assert dict(zip(texts, kinds.tolist(), strict=True)) == dict.fromkeys(texts, kind)


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize("number", [0, 0.1, -3.14159, 1e-20, 1e30, math.inf])
def test_float32_holds_short_decimals(number):
    assert fits_float32(np.array([0.5, number]), is_decimal=True)


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize("number", [0.123456789, 16_777_217, 1e-60, 1e300])
def test_float32_does_not_hold_long_or_extreme_decimals(number):
    assert not fits_float32(np.array([0.5, number]), is_decimal=True)


def test_codes_and_null_words_stay_text(write, build):
    built = build(write("a.csv", "code,word\n008,null\n012,NA\n"))
    assert rows(built) == [{"code": "008", "word": "null"}, {"code": "012", "word": "NA"}]


def test_missing_numbers_get_fillers_and_flags(write, build):
    built = build(write("a.csv", "n,x\n1,1.5\n,NA\n0,0\n"))
    assert rows(built) == [
        {"n": 1, "n_present": True, "x": 1.5, "x_present": True},
        {"n": 0, "n_present": False, "x": "nan", "x_present": False},
        {"n": 0, "n_present": True, "x": 0, "x_present": True},
    ]


@pytest.mark.parametrize("number", LARGE_INTEGERS)
def test_integers_in_csv_are_exact_beside_a_gap(write, build, number):
    built = build(write("a.csv", f"id,k\n{number},a\n,b\n"))
    assert column(built, "id") == [number, 0]


@pytest.mark.parametrize("number", LARGE_INTEGERS)
def test_integers_in_json_are_exact(write, build, number):
    built = build(write("a.jsonl", jsonl_column([number, 1])))
    assert column(built, "x") == [number, 1]


@pytest.mark.parametrize(
    ("text", "dtype"),
    [
        ("0.1", "float32"),
        ("3.14159", "float32"),
        ("1700000000.123", "float64"),
        ("1e-60", "float64"),
    ],
)
def test_decimals_keep_their_digits(write, build, text, dtype):
    built = build(write("a.csv", f"t\n{text}\n"))
    assert types_of(built) == {"t": dtype}
    assert column(built, "t") == [np.dtype(dtype).type(text).item()]


def test_blank_line_is_a_value_in_a_table_of_one_column(write, build):
    assert column(build(write("a.csv", "text\na\n\nb\n\n\n")), "text") == ["a", "", "b"]


def test_blank_line_is_no_row_in_a_table_of_several_columns(write, build):
    assert column(build(write("a.csv", "x,y\na,1\n\nb,2\n")), "x") == ["a", "b"]


def test_quoted_json_digits_are_text(write, build):
    assert column(build(write("a.jsonl", jsonl({"x": "7"}))), "x") == ["7"]


@pytest.mark.parametrize(
    ("files", "filled_row"),
    [
        ([["empty", "filled"]], "train[-1:]"),
        ([["empty"], ["filled"]], "train[-1:]"),
        ([["filled"], ["empty"]], "train[:1]"),
    ],
)
def test_types_come_from_all_rows(write, build, source, tune, files, filled_row):
    tune(piece_bytes=1 << 18)
    lines = {
        "empty": jsonl({"t": [], "u": None}) * 100_000,
        "filled": jsonl({"t": ["x"], "u": "y"}),
    }
    for number, parts in enumerate(files):
        write(f"{number}.jsonl", "".join(lines[part] for part in parts))
    built = build(source)
    assert types_of(built) == {"t": "list[text]", "u": "text", "u_present": "bool"}
    assert rows(built, filled_row) == [{"t": ["x"], "u": "y", "u_present": True}]


def test_empty_lists_stay_distinct(write, build):
    values = [[[], [2]], [], [[]]]
    assert column(build(write("a.jsonl", jsonl_column(values))), "x") == values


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
    assert column(build(write("a.jsonl", jsonl_column(values))), "x") == values


def test_missing_record_gets_a_flag(write, build):
    built = build(write("a.jsonl", jsonl_column([{"n": 1}, None])))
    assert rows(built) == [
        {"x": {"n": 1, "n_present": True}, "x_present": True},
        {"x": {"n": 0, "n_present": False}, "x_present": False},
    ]


def test_missing_record_in_a_list_has_fillers_for_fields(write, build):
    built = build(write("a.jsonl", jsonl_column([[None, {"k": "a"}]])))
    assert column(built, "x") == [{"k": ["", "a"], "k_present": [False, True]}]


def test_missing_lists_and_missing_items_get_flags_of_their_own(write, build):
    built = build(write("a.jsonl", jsonl({"x": [None, 2], "k": 0}, {"k": 1})))
    assert rows(built) == [
        {"k": 0, "x": [0, 2], "x_present": True, "x_item_present": [False, True]},
        {"k": 1, "x": [], "x_present": False, "x_item_present": []},
    ]


def test_text_that_looks_like_a_time_is_kept(write, build):
    assert column(build(write("a.jsonl", jsonl({"t": "2020-01-02"}))), "t") == ["2020-01-02"]


def test_declared_types_and_classes_are_applied(write, build):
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


def test_feature_unknown_to_the_fast_path_keeps_its_values(write, build):
    path = write("a.jsonl", jsonl({"t": {"en": "cat", "de": "Katze"}}))
    built = build(path, features={"t": tfds.features.Translation(["en", "de"])})
    assert rows(built) == [{"t": {"en": "cat", "de": "Katze"}}]


def test_data_frame_keeps_its_values(build):
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None], "Int64"),
            "x": [0.1, 0.5],
            "kind": pd.Categorical(["a", "b"]),
            "at": [datetime.datetime(2020, 1, 2, 3, 4, 5)] * 2,
            "v": [np.arange(2), np.arange(1)],
        }
    )
    assert rows(build(frame))[0] == {
        "n": 1,
        "n_present": True,
        "x": 0.1,
        "kind": "a",
        "at": "2020-01-02T03:04:05",
        "v": [0, 1],
    }


def test_arrow_tables_of_bytes_become_splits(build):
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
