"""The readers, against Python's `csv` and `json`."""

import csv
import gzip
import io
import json
import tempfile
from pathlib import Path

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
from shardsmith.sources.tables import opening
from tests.helpers import column, rows, tuned


def read(name, content, piece_bytes, **options):
    """The rows and line numbers of a file that is read in pieces of some size."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content.encode())
        workspace = Workspace(ThreadRunner(1), Path(folder))
        with tuned(piece_bytes=piece_bytes):
            [(pieces, _)] = opening.open_tables(
                [opening.Table(str(path))], Options(**options), workspace
            )
        found, lines = [], []
        for batch in (piece.read() for piece in pieces):
            assert not batch.problems
            columns = {
                name: [*map(json.loads, each.values.to_pylist())]
                if each.notation is Notation.JSON
                else each.values.to_pylist()
                for name, each in batch.columns.items()
            }
            found += [
                dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
            ]
            lines += batch.origin.numbers().tolist()
        return found, lines


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_quoted_line_break_with_a_boundary_at_every_byte(end):
    content = end.join(["a,b", '1,"x', '2,""y""', '"', '5" disk,', '"",",', '"', "é,z"])
    expected = list(csv.DictReader(io.StringIO(content, newline="")))
    for size in range(1, len(content) + 1):
        assert read("a.csv", content, size) == (expected, [2, 5, 6, 8])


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
    found, _ = read("a.csv", content, piece_bytes)
    assert [list(row.values()) for row in found] == cells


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
        content = "\n".join(json.dumps(each, ensure_ascii=False) for each in objects)
    else:
        content = json.dumps(objects, indent=indent)
    assert read("a.json", content, piece_bytes)[0] == objects


def test_every_format_gives_the_same_rows(write, build, source):
    expected = [{"n": 1, "t": "é"}, {"n": 2, "t": "b"}]
    lines = "\n".join(map(json.dumps, expected))
    paths = [
        write("a.tsv", "n\tt\n1\té\n2\tb"),
        write("a.csv.gz", gzip.compress("n,t\n1,é\n2,b\n".encode())),
        write("a.jsonl.gz", gzip.compress(lines.encode())),
        write("a.json", json.dumps(expected, indent=2)),
        source / "a.parquet",
    ]
    pq.write_table(pa.Table.from_pylist(expected), paths[-1])
    for path in paths:
        assert rows(build(path)) == expected
    assert rows(build(paths)) == expected * len(paths)
    assert (
        rows(build(write("b.csv", "n,t\n1,é\n2,b".encode("cp1252")), encoding="cp1252")) == expected
    )


@pytest.mark.parametrize("bad", ["1,2,3", "1"])
@pytest.mark.parametrize("line", [2, 4])
def test_row_with_the_wrong_number_of_cells(write, refusal, bad, line):
    lines = ["a,b", "x,5", "y,6"]
    lines.insert(line - 1, bad)
    assert f"a.csv, line {line}, column 'b'" in refusal(write("a.csv", "\n".join(lines)))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "", "no rows"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", 'a,b\n1,"x\n2,y\n', "line 2: a quote opens here"),
        ("a.csv", 'a,b\n1,"x" y\n', "line 2: text follows a closing quote"),
        ("a.csv", "a,a\n1,2\n", "2 columns are named 'a'"),
        ("a.csv", b"a\nx\n\xe9\n", "line 3: byte 0xe9 is not utf-8. Set encoding"),
        ("a.csv.gz", gzip.compress(b"a\n1\n", mtime=0)[:-5], "damaged or cut short"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "line 2: not JSON"),
        ("a.jsonl", '{"a": 1}\nnull\n', "line 2: 'null' is not an object"),
        ("a.jsonl", '{"a": 1, "a": 2}', "given twice"),
        ("a.json", '[{"a": 1},\n{"a": 2}', "never closes"),
        ("a.json", '{\r\n "rows": [\r\n  {"a": 1}\r\n ]\r\n}', "line 1: an object is spread"),
        ("a.parquet", "text", "cannot be read as Parquet"),
    ],
)
def test_malformed_files(write, refusal, data_dir, name, content, expected):
    message = refusal(write(name, content))
    assert name in message
    assert expected in message
    assert not data_dir.exists()


def test_skipped_rows_are_counted_and_listed(write, build):
    path = write("a.csv", "n,t\n1,a\nx,b\n3\n4,d\n")
    built = build(path, features={"n": "int64"}, bad_rows="skip")
    manifest = Manifest.read(Path(built.data_dir))
    assert column(built, "n") == [1, 4]
    assert (manifest.skipped_count, [problem.line for problem in manifest.skipped]) == (2, [3, 4])
