"""Following the advice of an error or a warning about text gives the right rows, and no warning."""

import pytest

from tests.helpers import column, rows

LISTS = "k\tlabels\na\t27\nb\t4,27\nc\t3,10\n"
DATES = "k,x\n" + "a,22/03/2024\n" * 5 + "b,soon\n"
AS_TEXT = {"features": {"x": "text"}}

# Each has a file's name, its content, the advice, the options that follow it, and the last row.
ERRORS = [
    ("a.csv", "x\né\n".encode("cp1252"), "such as cp1252", {"encoding": "cp1252"}, {"x": "é"}),
    ("a.jsonl", '{"x": "é"}'.encode("utf-16"), "or utf-16", {"encoding": "utf-16"}, {"x": "é"}),
    ("a.csv", "x\na\n".encode("utf-16-le"), "to utf-16-le", {"encoding": "utf-16-le"}, {"x": "a"}),
    ("a.data", "x:y\n1:2\n", "set delimiter", {"delimiter": ":"}, {"x": 1, "y": 2}),
    ("a.csv", "x:y\n1:a,b\n", "set delimiter", {"delimiter": ":"}, {"x": 1, "y": "a,b"}),
    ("a.csv", "%PDF,y\n1,2\n", "set delimiter", {"delimiter": ","}, {"%PDF": 1, "y": 2}),
    ("a.csv", 'x,y\n1,"a\n', "set quoting to false", {"quoting": False}, {"x": 1, "y": '"a'}),
    ("a.csv", 'x,y\n1,"a"b\n', "set quoting to false", {"quoting": False}, {"x": 1, "y": '"a"b'}),
    ("a.csv", 'x, y\n1, "a\n', "quoting to false", {"quoting": False}, {"x": 1, "y": ' "a'}),
    ("a.csv", '"x"y\n1\n', "set quoting to false", {"quoting": False}, {'"x"y': 1}),
    ("a.csv", "7\n8\n", "Set header to true", {"header": True}, {"7": 8}),
    ("a.csv", "7\n", "or to false", {"header": False}, {"column_1": 7}),
    (
        "a.csv",
        "a,b\nc,d\na,b\n",
        "set header to false",
        {"header": False},
        {"column_1": "a", "column_2": "b"},
    ),
    (
        "a.csv",
        "a,a\n1,2\n",
        "set column_names together with header",
        {"column_names": ["x", "y"], "header": True},
        {"x": 1, "y": 2},
    ),
    ("a.csv", "k;x\na;1,250\n", "Set decimal", {"decimal": "."}, {"k": "a", "x": 1250}),
    ("a.csv", "k;x\na;1,250\n", "make it text", AS_TEXT, {"k": "a", "x": "1,250"}),
    (
        "a.csv",
        "x\n01/02/24\n",
        "Set date_format to '%d/%m/%y'",
        {"date_format": "%d/%m/%y"},
        {"x": "2024-02-01"},
    ),
    ("a.csv", DATES, "make the column text", AS_TEXT, {"k": "b", "x": "soon"}),
    ("a.tsv", "labels\n27\n3,50\n", "set decimal to ','", {"decimal": ","}, {"labels": 3.5}),
    ("a.tsv", "labels\n2\n1 500\n", "set decimal to '.'", {"decimal": "."}, {"labels": 1500}),
    (
        "a.tsv",
        LISTS,
        "or list[int64], and list_separator to ','",
        {"features": {"labels": "list[int64]"}, "list_separator": ","},
        {"k": "c", "labels": [3, 10]},
    ),
]
WARNINGS = [
    ("a.tsv", 'x\ty\n1\t"a\n2\tb"\n', "quoting to false", {"quoting": False}, {"x": 2, "y": 'b"'}),
    ("a.tsv", 'x\n"a\nb"\n', "multiline_cells to true", {"multiline_cells": True}, {"x": "a\nb"}),
    ("a.csv", "a,b;c\nd,e;f\n", "Set delimiter", {"delimiter": ";"}, {"a,b": "d,e", "c": "f"}),
    ("a.csv", "pos\nneg\npos\n", "header to false", {"header": False}, {"column_1": "pos"}),
    ("a.csv", "pos\nneg\npos\n", "or to true", {"header": True}, {"pos": "pos"}),
    ("a.csv", "A b c,n\nk,m\nx,3\n", "to 0 if", {"skip_rows": 0}, {"A b c": "x", "n": "3"}),
    ("a.csv", "\nA b c,n\nk,m\nx,3\n", "or to 1 if", {"skip_rows": 1}, {"k": "x", "m": 3}),
    ("a.tsv", "x\n3\n1,5\n", "set decimal", {"decimal": ","}, {"x": 1.5}),
    ("a.csv", "x\n24/03/22\n", "right format", {"date_format": "%y/%m/%d"}, {"x": "2024-03-22"}),
]


def advice_of(case):
    return case[2]


@pytest.mark.parametrize("case", ERRORS, ids=advice_of)
def test_advice_of_an_error_works(write, build, refusal, warned, case):
    name, content, advice, options, last_row = case
    path = write(name, content)
    assert advice in refusal(path)
    assert rows(build(path, **options))[-1] == last_row
    assert warned() == ""


@pytest.mark.parametrize("case", WARNINGS, ids=advice_of)
def test_advice_of_a_warning_works(write, build, warned, case):
    name, content, advice, options, last_row = case
    path = write(name, content)
    build(path)
    assert advice in warned()
    assert rows(build(path, **options))[-1] == last_row
    assert warned() == ""


def test_lists_of_labels_are_built_as_advised(write, build, refusal):
    path = write("a.tsv", LISTS)
    assert "labels=list[label]" in refusal(path)
    built = build(path, features={"labels": "list[label]"}, list_separator=",")
    names = built.info.features["labels"].names
    labels = [[names[index] for index in ids] for ids in column(built, "labels")]
    assert labels == [["27"], ["4", "27"], ["3", "10"]]


def test_wrong_encoding_is_mended_as_advised(write, build, refusal):
    path = write("a.csv", "x\nab\n1".encode("utf-16-be"))
    assert "Set encoding" in refusal(path, encoding="utf-16")
    assert column(build(path, encoding="utf-16-be"), "x") == ["ab", "1"]


def test_decimal_settles_files_that_disagree(write, build, warned, source):
    write("train.csv", "k;x\na;1.234,5\n")
    write("test.csv", "k;x\nb;1.500\n")
    assert column(build(source, decimal=","), "x", "test") == [1500]
    assert warned() == ""


def test_table_of_numbers_is_read_as_a_grid_as_advised(write, build, refusal, source):
    assert "pairs" in refusal(write("a_1.csv", "1.5,2.5\n" * 2))
    assert column(build(source, pairs={"a": "a_{id}.csv"}), "a") == [[[1.5, 2.5]] * 2]


def test_object_that_is_one_row_is_renamed_as_advised(write, build, warned):
    build(write("a.json", '{"x": [1]}'))
    assert "name the file .jsonl" in warned()
    build(write("a.jsonl", '{"x": [1]}'))
    assert warned() == ""


def test_sparse_keys_are_written_as_values_as_advised(write, build, refusal):
    by_key = "".join(f'{{"k{row}": {row}}}\n' for row in range(5_000))
    assert '{"keys": ["a", "b"], "values": [1, 2]}' in refusal(write("a.jsonl", by_key))
    as_values = "".join(f'{{"keys": ["k{row}"], "values": [{row}]}}\n' for row in range(5_000))
    built = build(write("a.jsonl", as_values), max_examples_per_split=2)
    assert rows(built)[-1] == {"keys": ["k1"], "values": [1]}
