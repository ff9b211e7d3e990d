"""A large file gives what a small one gives, whatever its first rows show."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

from shardsmith import DataError
from shardsmith.core.tasks import Workspace
from shardsmith.options import Options
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.sources.tables.csv import settling
from shardsmith.sources.tables.opening import Table, open_tables
from tests.helpers import column, rows, tuned
from tests.test_readers import read, rows_of

EARLY_CELLS = ["", "NA", "7", "1.500", "0.25"]
LATE_CELLS = [
    *["22/03/2024", "03/22/2024", "22.03.2024", "22-03-2024", "Mar 22, 2024", "2024-03-22 10:00"],
    *["99,5", "3,10", "1.234,5", "1,234.5", "1 500", "1.000.000", "\u22123", "$5", "8"],
]


@pytest.mark.parametrize(("cell", "expected"), [("22/03/2024", "2024-03-22"), ("99,5", "99.5")])
def test_column_that_is_blank_for_50000_rows_is_spelled_by_the_rest(cell, expected):
    content = "name;x\n" + "someone;\n" * 50_000 + f"last;{cell}\n"
    assert read("a.csv", content, 8 << 20).rows[-1]["x"] == expected


def test_late_thousands_follow_the_decimal_commas_of_another_column(monkeypatch):
    monkeypatch.setattr(settling, "_SAMPLE_BYTES", 50)
    content = "price;count\n" + "0,5;7\n" * 100 + "0,5;12.000\n"
    assert read("a.csv", content, 8 << 20).rows[-1]["count"] == "12000"


def test_late_spelling_reaches_a_declared_column(write, build, tune, monkeypatch):
    monkeypatch.setattr(settling, "_SAMPLE_BYTES", 50)
    tune(piece_bytes=100)
    path = write("a.csv", "k;x\n" + "a;1\n" * 100 + "b;99,5\n")
    assert column(build(path, features={"x": "float32"}), "x")[-1] == 99.5


@pytest.mark.parametrize("early_rows", [1, 200])
@pytest.mark.parametrize("piece_bytes", [300, 10_000])
def test_unnamed_columns_that_fill_late_are_kept(write, build, tune, early_rows, piece_bytes):
    tune(piece_bytes=piece_bytes)
    built = build(write("a.csv", "a,b,,,\n" + "x,y,,,\n" * early_rows + "x,y,p,q,r\n"))
    last = {"a": "x", "b": "y", "column_3": "p", "column_4": "q", "column_5": "r"}
    assert rows(built)[-1] == last


def test_last_column_that_fills_late_is_kept_with_no_header():
    content = "x,y,\n" * 200 + 'x,y,"22/03/2024"\n'
    assert read("a.csv", content, 300, header=False).rows[-1]["column_3"] == "2024-03-22"


def test_value_past_the_end_of_the_header_is_still_a_bad_row(write, refusal):
    path = write("a.csv", "a,b\n" + "x,y,\n" * 200 + "x,y,z\n")
    assert "line 202: a value stands in a column with no name" in refusal(path)


def outcome(content, **sizes):
    """Returns all that reading a text gives: its rows and what it tells, or else its error."""
    with tempfile.TemporaryDirectory() as folder, tuned(**sizes):
        path = Path(folder, "a.tsv")
        path.write_text(content)
        try:
            workspace = Workspace(ThreadRunner(1), Path(folder))
            [table] = open_tables([Table(str(path))], Options(header=True), workspace)
        except DataError as error:
            return str(error).replace(folder, "")
        batches = [piece.read() for piece in table.pieces]
        problems = [problem for batch in batches for problem in batch.problems]
        told = [
            str(each).replace(folder, "") for each in [*table.notes, *table.warnings, *problems]
        ]
        return [row for batch in batches for row in rows_of(batch)], sorted(told)


@pytest.mark.parametrize("seed", range(20))
def test_cuts_and_the_size_of_the_sample_change_nothing(seed, monkeypatch):
    random = np.random.default_rng(seed)
    early, late = random.choice(EARLY_CELLS, 2), random.choice(LATE_CELLS, 2)
    lines = ["text\tx\ty"]
    for _ in range(20):
        cells = np.where(random.random(2) < (0.5 if len(lines) > 12 else 0), late, early)
        text = random.choice(["word", '"two\nlines of 1,5"', '"a\t1,5"'])
        lines.append("\t".join([text, *cells]))
    content = "\n".join(lines)
    as_small_file = outcome(content)
    monkeypatch.setattr(settling, "_SAMPLE_BYTES", 60)
    assert outcome(content, piece_bytes=120) == as_small_file
