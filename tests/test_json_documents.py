"""Rows are found in JSON as people publish it, and read as `json` and pandas read them."""

import gzip
import json

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.options import Options
from shardsmith.sources.tables.json import reshaping
from shardsmith.sources.tables.json.documents import copy_rows
from shardsmith.sources.tables.json.locating import Form, FoundRows
from shardsmith.sources.text_files import open_text
from tests.helpers import REAL_DATA, needs_real_data, picture, saved, stored_rows, tuned

ROWS = [{"text": 'a, "b": [', "n": 1}, {"text": "é\\", "n": 2}, {"text": "}\n{", "n": 3}]
LISTS = [list(row.values()) for row in ROWS]
BY_ID = {f"q{row['n']}": row for row in ROWS}
WITH_IDS = [row | {"id": key} for key, row in BY_ID.items()]
NAMES = {"column_names": ["text", "n"]}


@pytest.fixture
def read(write, build):
    def read(value, split="train", indent=None, **options):
        built = build(write("a.json", json.dumps(value, indent=indent)), **options)
        return stored_rows(built, split)

    return read


@pytest.mark.parametrize(
    ("value", "options", "expected"),
    [
        ({"version": 1, "questions": ROWS}, {}, ROWS),
        ({"meta": {"took": 3}, "response": {"count": 3, "docs": ROWS}}, {"indent": 2}, ROWS),
        ({"a": ROWS[:1], "b": {"c": ROWS}}, {"records": "b/c"}, ROWS),
        ({"a": ROWS[:1], "b": {"c": ROWS}}, {"records": "B.c"}, ROWS),
        ({"a/b": ROWS, "a": {"b": ROWS[:1]}}, {"records": "a/b"}, ROWS),
        (BY_ID, {"indent": "\t"}, WITH_IDS),
        ({"version": 1, "data": BY_ID}, {}, WITH_IDS),
        ({"a1": {"id": 7}, "a2": {"id": 8}}, {}, [{"key": "a1", "id": 7}, {"key": "a2", "id": 8}]),
        ({"x": "a"}, {"records": "*"}, [{"id": "x", "value": "a"}]),
        ({"a": [1, 2], "b": [3, 4]}, {"records": "*/*"}, [{"a": 1, "b": 3}, {"a": 2, "b": 4}]),
        ({"data": [{"a": 1}]}, {"records": "", "indent": 1}, [{"data": {"a": [1]}}]),
        (LISTS, NAMES, ROWS),
        ([["text", "n"], *LISTS], {"indent": 1}, ROWS),
        ([["a", "b"], ["c", "d"]], {"header": True}, [{"a": "c", "b": "d"}]),
        ([[1, "a"]], {}, [{"column_1": 1, "column_2": "a"}]),
        ([[1, 2], [3]], {"column_names": ["ids"]}, [{"ids": [1, 2]}, {"ids": [3]}]),
        (["a", "b"], {"column_names": ["text"]}, [{"text": "a"}, {"text": "b"}]),
    ],
)
def test_rows_are_found(read, value, options, expected):
    assert read(value, **options) == expected


@pytest.mark.parametrize("orient", ["split", "columns", "index", "table"])
def test_pandas_orients_keep_rows_and_index(write, build, orient):
    frame = pd.DataFrame(WITH_IDS).set_index("id")
    assert stored_rows(build(write("a.json", frame.to_json(orient=orient)))) == WITH_IDS


@pytest.mark.parametrize("orient", ["split", "columns"])
def test_an_index_that_counts_the_rows_is_no_feature(write, build, warned, orient):
    built = build(write("a.json", pd.DataFrame(ROWS).to_json(orient=orient, indent=1)))
    assert stored_rows(built) == ROWS
    assert warned() == ""


@pytest.mark.parametrize(
    ("value", "options", "split"),
    [
        ({"train": ROWS[:1], "dev": ROWS}, {}, "validation"),
        ({"train": LISTS[:1], "oos_test": LISTS}, NAMES, "oos_test"),
        ({"train": {"data": ROWS[:1]}, "test": {"data": ROWS}}, {}, "test"),
        ({"train": ROWS[:1], "extra": ROWS}, {"records": "train,extra"}, "extra"),
        ({"train": ROWS[:1], "test": ROWS[1:]}, {"splits_from_names": False}, "train"),
    ],
)
def test_keys_name_splits(read, value, options, split):
    assert read(value, split, **options) == ROWS


def test_what_lies_beside_the_rows_is_warned_of_until_records_is_set(read, warned):
    value = {"licence": "CC0", "data": ROWS}
    read(value)
    assert (
        "left out 'licence', beside the rows. If that is right, set records to 'data'" in warned()
    )
    read(value, records="data")
    assert warned() == ""


def test_many_files_are_examples_until_records_is_set(write, build, source, warned):
    for name in "abcd":
        write(f"{name}.json.gz", gzip.compress(json.dumps({"data": ROWS}, indent=1).encode()))
    assert len(stored_rows(build(source))) == 4
    assert "If its rows are under 'data'" in warned()
    assert stored_rows(build(source, records="data")) == ROWS * 4


def test_a_few_files_that_may_each_be_an_example_stay_so(write, build, source):
    for name in "ab":
        write(f"{name}.json", json.dumps({"turns": ROWS}))
    assert len(stored_rows(build(source))) == 2


def test_an_object_keyed_by_file_is_metadata(write, build, source):
    write("a.png", saved(picture()))
    write("b.png", saved(picture(1)))
    write("labels.json", json.dumps({"b.png": {"age": 2}, "a.png": {"age": 1}}))
    assert [row["age"] for row in stored_rows(build(source))] == [1, 2]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('{"a": [{"x": 1}], "b": [{"x": 2}]}', {}, "may be under 'a', 'b'. Set records"),
        ('{"data": [{"x": 1}]}', {"records": "date"}, "Did you mean 'data'?"),
        ('{"data": 3}', {"records": "data"}, "no list of rows"),
        ('{"data": []}', {}, "There are no rows"),
        ('{"data": [\n{"x": 1},\n{"x": 2', {}, "line 3: the object never closes"),
        ('{"train": [{"x": 1}],\n"test": [\n{"x": 2},\n{"x": }]}', {}, "line 4: not JSON"),
        ('{"a1": {"x": 1},\n"a2": {"x": 2},\n"a3": {"x": z}}', {}, "line 3: not JSON"),
        ('[["a", "b"],\n[1, 2],\n[3]]', {}, "line 3: '[3]' is not a list of 2 values"),
        ('[["a", "b"], ["c", "d"]]', {}, "Set header to true"),
        ('{\n "a": 1\n}\n{\n "a": 2\n}', {}, "Write one a line"),
        ("[[1, 2, 3]]", NAMES, "3 values, and there are names for 2"),
        ('{"a": [1, 2], "b": [3]}', {"records": "*/*"}, "do not all list the same rows"),
        ('{"a": {"0": 1}, "b": {"1": 3}}', {"records": "*/*"}, "do not all list the same rows"),
    ],
)
def test_unclear_or_bad_documents_are_refused(write, refusal, text, options, expected):
    assert expected in refusal(write("a.json", text), **options)


def test_records_without_json_is_refused(write, refusal):
    assert "records is for tables of" in refusal(write("a.csv", "x\n1\n"), records="data")


def test_records_for_lines_is_warned_of(write, build, warned):
    build(write("a.jsonl", '{"x": 1}\n{"x": 2}\n'), records="data")
    assert "records has no effect" in warned()


TEXT = st.text('\\"{}[],:é\n\t\x1f a', max_size=5)
VALUES = st.recursive(
    st.none() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)


@given(
    cells=st.dictionaries(TEXT, st.tuples(VALUES, VALUES), min_size=1, max_size=4),
    form=st.sampled_from(Form),
    indent=st.sampled_from([None, 1, "\t"]),
    block_bytes=st.integers(1, 80),
)
def test_any_values_survive_reshaping(tmp_path_factory, cells, form, indent, block_bytes):
    rows = {key: {"a": a, "b": b} for key, (a, b) in cells.items()}
    value = {
        Form.LIST: list(cells.values()),
        Form.KEYED: rows,
        Form.COLUMNS: {name: {key: rows[key][name] for key in rows} for name in "ab"},
    }[form]
    path = tmp_path_factory.getbasetemp() / "reshaped.json"
    path.write_text(json.dumps(value, indent=indent, ensure_ascii=False))
    found = FoundRows(open_text(str(path), "utf-8", path), form)
    with tuned(piece_bytes=block_bytes, piece_cells=4), pytest.MonkeyPatch.context() as patch:
        patch.setattr(reshaping, "_SMALLEST_BLOCK", 1)
        copied = copy_rows(found, Options(column_names=["a", "b"]), f"{path}.rows")
    texts = copied.span.read().tobytes().split(b"\t")[:-1]
    expected = [row if form is Form.LIST else row | {"id": key} for key, row in rows.items()]
    assert list(map(json.loads, texts)) == expected


@needs_real_data
def test_the_names_of_countries_are_those_that_json_reads(build):
    (path,) = REAL_DATA.glob("*/countries.json")
    names = {row["id"]: row["value"] for row in stored_rows(build(path))}
    assert names == json.loads(path.read_text())
