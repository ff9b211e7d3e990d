"""Work is cut by its decoded size, whatever the shape of a table. Counts show it, and not times."""

import decimal
import json
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shardsmith.builders.plan import make_plan
from shardsmith.core.tasks import Workspace
from shardsmith.layouts.detection import find_layout
from shardsmith.options import Options
from shardsmith.schema.labels import classes
from shardsmith.shards.manifest import Manifest
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.sources import text_files
from shardsmith.sources.tables.json import arrow_parsing
from tests.helpers import column, rows, shard_bytes

PIECE_BYTES = 50_000
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "json": lambda frame, path: frame.to_json(path, orient="records"),
    "parquet": lambda frame, path: frame.to_parquet(path),
}
# Each is the rows of a file. Neighbours differ in their keys, their types or their nesting.
UNLIKE_FILES = [
    [{"id": 1, "x": 1, "tags": [], "at": {"a": 1}}],
    [{"id": 2, "x": None, "tags": ["p"], "at": {"b": "q", "a": 2}}],
    [{"x": 3, "id": 3, "tags": None, "at": None, "note": "n"}],
    [{"x": 4}, {"x": 5}, {"x": 6}],
    [{"id": 4, "x": 0.5, "tags": [None], "at": {}}],
    [{"id": 5, "x": 1.5, "tags": ["r", "s"], "at": {"a": None}}],
]


def as_lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def sparse_rows(count, keys):
    return [{f"k{row % keys}": row} for row in range(count)]


@pytest.fixture
def task_counts():
    """How many tasks each stage of `plan` had."""
    return {}


@pytest.fixture
def plan(tmp_path, task_counts):
    """Plans a source, with its scratch files in the folder `scratch`."""

    def run(stage, tasks):
        task_counts[stage] = len(tasks)
        return ThreadRunner(1)(stage, tasks)

    def plan(source):
        (tmp_path / "scratch").mkdir()
        workspace = Workspace(run, tmp_path / "scratch")
        opened = find_layout(source, Options(), None, "any").open(workspace)
        return make_plan(opened, Options(), workspace)

    return plan


def largest_batch(plan):
    batches = (part.piece.read() for part in plan.parts)
    return max(sum(each.values.nbytes for each in batch.columns.values()) for batch in batches)


# Small files.


@pytest.mark.parametrize("suffix", WRITERS)
def test_small_files_share_tasks_and_pieces(source, plan, task_counts, tune, suffix):
    tune(small_files_per_task=10)
    for number in range(30):
        frame = pd.DataFrame({"n": [number, -number], "text": ["a", "b"]})
        WRITERS[suffix](frame, source / f"{number:02}.{suffix}")
    assert [part.rows for part in plan(source).parts] == [20, 20, 20]
    assert task_counts["Opening"] == 3
    assert task_counts["Joining" if suffix == "jsonl" else "Checking"] == 3


@pytest.mark.parametrize("options", [{}, {"splits": {"train": 0.5, "test": 0.5}}])
def test_joining_files_changes_no_byte_and_no_note(write, source, build, tune, options):
    for number, objects in enumerate(UNLIKE_FILES):
        write(f"{number}.jsonl", as_lines(objects))
    write("6.csv", "id,x\n6,7\n")
    write("7.csv", "x,id,note\n,7,\n")
    joined = build(source, **options)
    tune(small_files_per_task=1)
    apart = build(source, **options)
    assert sorted(shard_bytes(joined).values()) == sorted(shard_bytes(apart).values())
    assert Manifest.read(joined.data_path).notes == Manifest.read(apart.data_path).notes


def test_fault_in_joined_files_names_its_own_file_and_line(write, source, refusal):
    write("a.csv", "x,part\n1,train\n2,test\n")
    write("b.csv", "x,part\n3,train\n\n4,later\n")
    assert "b.csv, line 4" in refusal(source, split_by="part")


@pytest.fixture
def alike_files(write, source):
    """Writes 20 files of JSON lines, whose numbers are integers in the first and floats later."""
    for number in range(20):
        objects = [{"id": 2 * number + n, "x": number / 4 or 7, "tags": ["a"] * n} for n in (0, 1)]
        line_end = ["\n", "\r\n"][number % 2]
        write(f"{number:02}.jsonl", as_lines(objects).replace("\n", line_end).encode())
    return source


def test_small_files_of_json_lines_are_parsed_together(alike_files, plan, monkeypatch):
    read_json = mock.Mock(wraps=arrow_parsing._read_json)
    monkeypatch.setattr(arrow_parsing, "_read_json", read_json)
    plan(alike_files)
    assert read_json.call_count == 1


@pytest.mark.parametrize(
    "odd_row",
    [{"id": 99, "x": 1, "tags": []}, {"id": 99, "x": 1}, {"id": 2**60, "x": 1, "tags": []}],
)
def test_parsing_files_together_changes_no_byte(write, alike_files, build, tune, odd_row):
    write("05b.jsonl", as_lines([odd_row]))
    options = {"splits": {"train": 0.5, "test": 0.5}, "split_by": "x"}
    tune(small_files_per_task=9)
    together = build(alike_files, name="together", **options)
    tune(small_files_per_task=1)
    alone = build(alike_files, name="alone", **options)
    assert sorted(shard_bytes(together).values()) == sorted(shard_bytes(alone).values())


@pytest.mark.parametrize("bad_row", ['{"id": 1.5, "x": 1, "tags": []}', '{"id": 1, "x"}'])
def test_fault_in_files_parsed_together_names_its_place(write, alike_files, refusal, bad_row):
    write("13.jsonl", f'\n{{"id": 1, "x": 1, "tags": []}}\n\n{bad_row}\n')
    assert "13.jsonl, line 4" in refusal(alike_files, features={"id": "int64"})


def test_files_with_keys_of_their_own_are_not_all_joined(write, source, plan):
    for number in range(40):
        write(f"{number:02}.jsonl", as_lines([{"n": number, "by_id": {f"k{number}": 1}}]))
    assert max(part.rows for part in plan(source).parts) <= 10


# Typed tables.

LONG = "x" * 5_000
UNEVEN_COLUMNS = {
    "distinct": pa.array(["a"] * 2_000 + [f"{number}{LONG}" for number in range(100)]),
    "repeated": pa.array(["a"] * 2_000 + [LONG] * 100),
    "categorical": pa.array(["a"] * 2_000 + [LONG] * 100).dictionary_encode(),
    "views": pa.array(["a"] * 2_000 + [LONG] * 100, pa.string_view()),
    "lists": pa.ListArray.from_arrays(
        np.arange(2_101), pa.array(["a"] * 2_000 + [LONG] * 100).dictionary_encode()
    ),
}


@pytest.mark.parametrize("kind", UNEVEN_COLUMNS)
@pytest.mark.parametrize("route", ["parquet", "memory"])
def test_long_rows_after_short_ones_make_no_large_piece(source, plan, tune, kind, route):
    tune(piece_bytes=PIECE_BYTES)
    table = pa.table({"x": UNEVEN_COLUMNS[kind]})
    pq.write_table(table, source / "a.parquet")
    planned = plan(source if route == "parquet" else table)
    assert largest_batch(planned) < 3 * PIECE_BYTES
    assert len(planned.parts) < 30


@pytest.mark.parametrize("is_nested", [False, True])
def test_scratch_holds_no_copies_of_a_dictionary(source, plan, tune, tmp_path, is_nested):
    tune(piece_bytes=PIECE_BYTES)
    names = pa.array([f"product {number}" for number in range(20_000)])
    values = names.dictionary_encode()
    values = pa.StructArray.from_arrays([values], ["name"]) if is_nested else values
    pq.write_table(pa.table({"x": values}), source / "a.parquet")
    plan(source)
    assert sum(file.stat().st_size for file in (tmp_path / "scratch").iterdir()) < 3 * names.nbytes


def test_row_groups_are_shared_among_tasks(source, plan, task_counts, tune):
    tune(piece_bytes=1_000)
    pq.write_table(pa.table({"n": np.arange(5_000)}), source / "a.parquet", row_group_size=1_000)
    plan(source)
    assert task_counts["Unpacking"] == 5


def test_row_groups_in_tasks_keep_what_the_file_declares(source, build, tune):
    tune(piece_bytes=1)
    amounts = [decimal.Decimal(text) for text in ("1.5", "0.12345678901234567891", "2.5")]
    frame = pd.DataFrame({"amount": amounts}, pd.RangeIndex(10, 16, 2, name="id"))
    frame["label"] = pd.Categorical(["b", "c", "a"], ["c", "b", "a"])
    frame.to_parquet(source / "a.parquet", row_group_size=1)
    built = build(source)
    assert column(built, "id") == [10, 12, 14]
    assert column(built, "amount")[1] == "0.12345678901234567891"
    assert column(built, "label") == [1, 0, 2]


# Missing keys.


def test_sparse_rows_are_refused_before_they_are_parsed(write, refusal, monkeypatch):
    monkeypatch.delattr(arrow_parsing, "_read_json")
    assert "under 1%" in refusal(write("a.jsonl", as_lines(sparse_rows(20_000, 5_000))))


def test_sparse_rows_are_counted_across_files(write, source, refusal, monkeypatch):
    monkeypatch.setattr(text_files, "MAX_SPARSE_CELLS", 10_000)
    write("a.jsonl", as_lines([{"k0": 1}] * 1_000))
    write("b.jsonl", as_lines([{f"k{number}": 1 for number in range(200)}]))
    assert "under 1%" in refusal(source)


def test_few_sparse_rows_are_built(write, build):
    assert rows(build(write("a.jsonl", as_lines(sparse_rows(120, 120)))))[7]["k7"] == 7


def test_json_is_cut_by_its_cells(write, plan, tune):
    tune(piece_cells=100_000, piece_bytes=1_000_000)
    planned = plan(write("a.jsonl", as_lines(sparse_rows(20_000, 50))))
    assert max(part.rows for part in planned.parts) * 50 < 2 * 100_000


def test_columns_that_a_file_lacks_count_towards_a_part(write, source, plan, tune):
    tune(piece_cells=1_000)
    write("a.jsonl", as_lines([{"k0": 1}] * 500))
    write("b.jsonl", as_lines([{f"k{number}": 1 for number in range(20)}]))
    assert max(len(part.positions["train"]) for part in plan(source).parts) * 20 <= 1_000


# Classes.


def test_plain_class_names_are_not_checked_one_by_one(write, build, monkeypatch):
    checked = []
    monkeypatch.setattr(classes, "is_storable_name", lambda name: checked.append(name) or True)
    build(write("a.csv", "x\nab\nc d\né\n"), features={"x": "label"})
    assert set(checked) == {"é"}
