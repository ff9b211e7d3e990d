"""Each limit on tables holds exactly, on every route by which text arrives."""

import gzip
import json
import zipfile

import pandas as pd
import pytest

from shardsmith.builders import table_limits
from shardsmith.sources import text_files
from shardsmith.sources.tables.csv import cuts
from shardsmith.sources.tables.json import arrow_parsing
from tests.helpers import picture, saved
from tests.test_readers import as_parquet, read

ROW_LIMIT = 200_000  # It stands in for 256 MB, and is more than Python's `csv` takes by default.
SHORT_ROWS = 200  # They come first, so that no sample sees what follows.


def as_lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def after_short_rows(*objects):
    return [{"file": "a.png"}] * SHORT_ROWS * 10 + list(objects)


def long_rows(size):
    """Returns files, by a name that says their form, whose last row has about this size."""
    cell = "x" * size
    objects = after_short_rows({"text": cell})
    return {
        "row.csv": "file,text\n" + "a.png,b\n" * SHORT_ROWS + f"a.png,{cell}",
        "quoted.csv": "file,text\n"
        + "a.png,b\n" * SHORT_ROWS
        + 'a.png,"'
        + "xxx\n" * (size // 4)
        + '"',
        "padded.csv": "file, text\n" + "a.png, b\n" * SHORT_ROWS + f"a.png, {cell}",
        "aligned.csv": "file   text\n" + "a.png  b\n" * SHORT_ROWS + f"a.png  {cell}",
        "row.jsonl": as_lines(objects),
        "row.json": json.dumps(objects, indent=1),
    }


def nested(depth):
    value = 1
    for _ in range(depth):
        value = [value]
    return value


def wide_header(count):
    return ",".join(f"c{n}" for n in range(count)) + "\n" + ",".join(["1"] * count)


KEYS = {f"k{number}": 1 for number in range(20_001)}
PAST_A_LIMIT = {
    **{name: (text, "a row is longer") for name, text in long_rows(ROW_LIMIT + 100).items()},
    "header.csv": ("file," + "x" * (4 << 20) + "\na.png,b\n", "limit of 4 MB"),
    "columns.csv": (wide_header(20_001), "limit of 20,000"),
    "keys.jsonl": (as_lines(after_short_rows({"a": KEYS})), "limit of 20,000"),
    "keys.json": (json.dumps(after_short_rows({"a": KEYS})), "limit of 20,000"),
    "deep.jsonl": (as_lines(after_short_rows({"a": nested(32)})), "limit of 32"),
    "deep.json": (json.dumps(after_short_rows({"a": nested(32)})), "limit of 32"),
    "hidden.jsonl": (
        as_lines([{"file": "a.png"}, {"s": "]" * 40, "a": nested(32)}]),
        "limit of 32",
    ),
}


@pytest.fixture
def small_row_limit(monkeypatch):
    for module in (text_files, cuts):
        monkeypatch.setattr(module, "MAX_ROW_BYTES", ROW_LIMIT)


@pytest.fixture(params=["plain", "gzip", "zip", "metadata"])
def refusal_by_route(request, write, source, refusal):
    """Returns the message with which a build refuses a text that arrives by one route."""

    def refusal_by_route(name, text):
        if request.param == "gzip":
            return refusal(write(f"{name}.gz", gzip.compress(text.encode(), compresslevel=1)))
        if request.param == "zip":
            with zipfile.ZipFile(source / "a.zip", "w") as archive:
                archive.writestr(name, text)
            return refusal(source / "a.zip")
        if request.param == "metadata":
            write("images/a.png", saved(picture()))
            return refusal(source / "images", metadata=write(name, text))
        return refusal(write(name, text))

    return refusal_by_route


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_text_past_a_limit_is_refused(request, refusal_by_route, name):
    text, limit = PAST_A_LIMIT[name]
    if limit == "a row is longer":
        request.getfixturevalue("small_row_limit")
    assert limit in refusal_by_route(name, text)


@pytest.mark.usefixtures("small_row_limit")
@pytest.mark.parametrize("name", long_rows(0))
def test_row_just_within_the_limit_is_read(name):
    size = ROW_LIMIT - 100
    assert len(read(name, long_rows(size)[name], 20_000).rows[-1]["text"]) == size


def test_header_just_within_the_limit_is_read():
    name = "x" * ((4 << 20) - 100)
    assert read("a.csv", f"k,{name}\n1,2\n", 1000).rows == [{"k": "1", name: "2"}]


def test_quoted_delimiters_are_no_columns():
    text = "x," * 30_000
    assert read("a.csv", f'"{text}",1\n', 1000, header=False).rows[0]["column_1"] == text


@pytest.mark.usefixtures("both_kernel_modes")
def test_brackets_in_text_are_no_depth():
    row = {"text": '\\"' + "[" * 100, "a": nested(31)}
    assert read("a.jsonl", as_lines([row]), 1000).rows == [row]


@pytest.mark.parametrize("name", ["keys.json", "keys.jsonl"])
def test_arrow_never_sees_too_many_keys(write, refusal, monkeypatch, name):
    monkeypatch.delattr(arrow_parsing, "_read_json")  # It would need memory for rows times keys.
    assert "limit of 20,000" in refusal(write(name, PAST_A_LIMIT[name][0]))


def test_keys_are_counted_across_pieces(write, refusal, tune, monkeypatch):
    monkeypatch.setattr(table_limits, "MAX_COLUMNS", 2)
    tune(piece_bytes=1)
    assert "columns or keys" in refusal(
        write("a.jsonl", as_lines([{"a": {"b": 1}}, {"a": {"c": 1}}]))
    )


def test_columns_are_counted_across_files(write, refusal, source, monkeypatch):
    monkeypatch.setattr(table_limits, "MAX_COLUMNS", 2)
    write("train.csv", "a,b\n1,2\n")
    write("test.csv", "a,c\n1,2\n")
    assert "columns or keys" in refusal(source)


def test_parquet_past_the_depth_limit_is_refused(write, refusal):
    assert "limit of 32" in refusal(write("a.parquet", as_parquet([{"a": nested(32)}])))


def test_frame_past_the_depth_limit_is_refused(refusal):
    assert "limit of 32" in refusal(pd.DataFrame({"a": [nested(32)]}))


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl.gz", "a.json.gz"])
@pytest.mark.parametrize("route", ["plain", "zip", "metadata"])
def test_gzip_that_expands_too_far_is_refused(write, source, refusal, tune, name, route):
    tune(unchecked_expansion_bytes=100_000)
    path = write(name, gzip.compress(b"\n" * (4 << 20)))
    options = {}
    if route == "zip":
        with zipfile.ZipFile(source / "a.zip", "w") as archive:
            archive.write(path, name)
        path = source / "a.zip"
    elif route == "metadata":
        options = {"metadata": path}
        path = write("images/a.png", saved(picture())).parent
    assert "over 200 times" in refusal(path, **options)
