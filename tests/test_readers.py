"""Tests the table readers against Python's `csv` and `json`."""

import csv
import gzip
import io
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.core.batch import Notation
from shardsmith.core.tasks import Workspace
from shardsmith.options import Options
from shardsmith.shards.manifest import Manifest
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.sources.tables.opening import Table, open_tables
from tests.helpers import column, rows, tuned

ROWS = [{"n": 1, "t": "é"}, {"n": 2, "t": "b"}]


class Reading(NamedTuple):
    """Holds the rows of a file, and the line on which each begins."""

    rows: list[dict]
    lines: list[int]


def read(name, content, piece_bytes, **options):
    """Reads a sound file in pieces of some size."""
    reading = Reading(rows=[], lines=[])
    with tempfile.TemporaryDirectory() as folder, tuned(piece_bytes=piece_bytes):
        path = Path(folder, name)
        path.write_bytes(content.encode())
        workspace = Workspace(ThreadRunner(1), Path(folder))
        [table] = open_tables([Table(str(path))], Options(**options), workspace)
        for piece in table.pieces:
            batch = piece.read()
            assert not batch.problems
            reading.rows.extend(rows_of(batch))
            reading.lines.extend(batch.origin.numbers().tolist())
    return reading


def rows_of(batch):
    """Returns the rows of a batch as dicts of Python values."""
    records = [{} for _ in range(batch.length)]
    for name, cells in batch.columns.items():
        for record, value in zip(records, cells.values.to_pylist(), strict=True):
            record[name] = json.loads(value) if cells.notation is Notation.JSON else value
    return records


def as_parquet(records):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), stream)
    return stream.getvalue()


FILES = {
    "a.tsv": "n\tt\n1\té\n2\tb",
    "a.csv.gz": gzip.compress("n,t\n1,é\n2,b\n".encode()),
    "a.jsonl.gz": gzip.compress("\n".join(map(json.dumps, ROWS)).encode()),
    "a.json": json.dumps(ROWS, indent=2),
    "a.parquet": as_parquet(ROWS),
}


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_quoted_line_break_survives_a_cut_at_every_byte(end):
    content = end.join(["a,b", '1,"x', '2,""y""', '"', '5" disk,', '"",",', '"', "é,z"])
    expected = list(csv.DictReader(io.StringIO(content, newline="")))
    for size in range(1, len(content) + 1):
        reading = read("a.csv", content, size)
        assert reading.rows == expected
        assert reading.lines == [2, 5, 6, 8]


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize("piece_bytes", [700, 10_000])
def test_long_header_and_long_quoted_cell_are_read_whole(piece_bytes):
    name = "a" * 3000
    text = "line\n" * 300
    reading = read("a.csv", f'{name},b\n1,"{text}"\n2,z', piece_bytes)
    assert reading.rows == [{name: "1", "b": text}, {name: "2", "b": "z"}]


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize(
    "content",
    ['{"a": 1}\r\n\r\n {"a": 2} \r{"a": 3}', '[{"a":\n1},\n{"a": 2},\n{"a": 3}]'],
    ids=["lines", "array"],
)
def test_json_rows_keep_their_lines_with_a_cut_at_every_byte(content):
    for size in range(1, len(content) + 1):
        assert read("a.json", content, size).lines == [1, 3, 4]


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize("padding", [0, 100, 300])
def test_json_past_the_depth_limit_is_refused_wherever_it_lies(write, refusal, padding):
    row = '{"a": ' + " " * padding + "[" * 32 + "1" + "]" * 32 + "}"
    assert "deeper than the limit of 32" in refusal(write("a.jsonl", row))


@pytest.mark.parametrize(
    ("name", "line", "cells"),
    [
        ("a.csv", "1,5;2,5", ["1,5", "2,5"]),
        ("a.csv", "Smith, Jo\t7\tOslo", ["Smith, Jo", "7", "Oslo"]),
        ("a.csv", "cat,dog,x|y", ["cat", "dog", "x|y"]),
        ("a.csv", "a,b\tc", ["a", "b\tc"]),
        ("a.tsv", "a,b\tc", ["a,b", "c"]),
    ],
)
def test_tied_delimiters_yield_to_the_cleanest_cells_then_the_suffix(name, line, cells):
    names = [f"c{index}" for index in range(len(cells))]
    as_text = dict.fromkeys(names, "text")
    reading = read(name, f"{line}\n" * 3, 100, column_names=names, features=as_text)
    assert list(reading.rows[0].values()) == cells


@pytest.mark.usefixtures("both_kernel_modes")
@given(
    cells=st.lists(
        st.lists(st.text('ab é,;\t"\r\n\ufeff', max_size=6), min_size=3, max_size=3), min_size=1
    ),
    delimiter=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    piece_bytes=st.integers(1, 80),
)
def test_delimited_text_reads_as_written(cells, delimiter, end, quoting, piece_bytes):
    cells = [[f"k{row[0]}", *row[1:]] for row in cells]
    stream = io.StringIO()
    csv.writer(stream, delimiter=delimiter, quoting=quoting).writerows([["a", "b", "c"], *cells])
    content = stream.getvalue().removesuffix("\r\n") + end
    reading = read("a.csv", content, piece_bytes)
    assert [list(row.values()) for row in reading.rows] == cells


@pytest.mark.usefixtures("both_kernel_modes")
@given(
    objects=st.lists(
        st.fixed_dictionaries(
            {
                "t": st.text(max_size=5) | st.none(),
                "n": st.lists(st.integers(-(2**63), 2**64 - 1) | st.none(), max_size=3),
                "x": st.floats(allow_nan=False, allow_infinity=False),
            }
        ),
        min_size=1,
    ),
    indent=st.sampled_from(["lines", None, 1, "\t"]),
    piece_bytes=st.integers(1, 300),
)
def test_json_reads_as_written(objects, indent, piece_bytes):
    if indent == "lines":
        content = "\n".join(json.dumps(row, ensure_ascii=False) for row in objects)
    else:
        content = json.dumps(objects, indent=indent)
    assert read("a.json", content, piece_bytes).rows == objects


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_rows(write, build, name):
    assert rows(build(write(name, FILES[name]))) == ROWS


def test_formats_mix_in_one_source(write, build):
    paths = [write(name, content) for name, content in FILES.items()]
    assert rows(build(paths)) == ROWS * len(paths)


def test_other_encoding_gives_the_same_rows(write, build):
    path = write("a.csv", "n,t\n1,é\n2,b".encode("cp1252"))
    assert rows(build(path, encoding="cp1252")) == ROWS


@pytest.mark.parametrize("bad", ["1,2,3", "1"])
@pytest.mark.parametrize("line", [2, 4])
def test_row_with_the_wrong_number_of_cells_is_named(write, refusal, bad, line):
    lines = ["a,b", "x,5", "y,6"]
    lines.insert(line - 1, bad)
    assert f"a.csv, line {line}, column 'b'" in refusal(write("a.csv", "\n".join(lines)))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", ",,,,", "no rows"),
        ("a.csv", 'a,b\n1,"x\n2,y\n', "line 2: a quote opens here"),
        ("a.csv", 'a,b\n1,"x" y\n', "line 2: text follows a closing quote"),
        ("a.csv", "a,a\n1,2\n", "2 columns are named 'a'"),
        ("a.csv", b"a\nx\n\xe9\n", "line 3: byte 0xe9 is not utf-8. Set encoding"),
        ("a.csv.gz", gzip.compress(b"a\n1\n", mtime=0)[:-5], "damaged or cut short"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "line 2: not JSON"),
        ("a.jsonl", '{"a": 1}\nnull\n', "line 2: 'null' is not an object"),
        ("a.jsonl", '{"a": 1, "a": 2}', "given twice"),
        ("a.json", '[{"a": 1},\n{"a": 2}', "never closes"),
        ("a.json", '{\r\n "a": 1\r\n}', "line 1: the file is one object"),
        ("a.parquet", "text", "cannot be read as Parquet"),
    ],
)
def test_malformed_file_is_refused(write, refusal, data_dir, name, content, expected):
    message = refusal(write(name, content))
    assert name in message
    assert expected in message
    assert not data_dir.exists()


def test_skipped_rows_are_counted_and_listed(write, build):
    path = write("a.csv", "n,t\n1,a\nx,b\n3\n4,d\n")
    built = build(path, features={"n": "int64"}, bad_rows="skip")
    manifest = Manifest.read(Path(built.data_dir))
    assert column(built, "n") == [1, 4]
    assert manifest.skipped_count == 2
    assert [problem.line for problem in manifest.skipped] == [3, 4]
