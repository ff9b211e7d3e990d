"""Options name nested fields by path, in every format, and `json` holds any value."""

import io
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import shardsmith
from shardsmith.testing import assert_matches_reference
from tests.helpers import picture, plain, rows, saved, shard_bytes, stored_rows

CHATS = [
    {"n": 1, "turns": [{"role": "user", "score": 0.5}, {"role": "bot", "score": -9.0}]},
    {"n": 2, "turns": [{"role": "?", "score": 1.5}]},
]
FREE = [{"a": 1}, {"b": [1.0, "é", None]}, "text", "7", 2**70, [], {}, False]


def lines(records):
    return "".join(f"{json.dumps(record)}\n" for record in records)


def parquet(records, **metadata):
    stream = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records, metadata=metadata), stream)
    return stream.getvalue()


def turns(built):
    return [row["turns"] for row in stored_rows(built)]


CHAT_FILES = {
    "a.jsonl": lines(CHATS),
    "mixed.jsonl": lines([CHATS[0], CHATS[1] | {"n": "two"}]),
    "a.parquet": parquet(CHATS),
    "a.csv": pd.DataFrame(CHATS).to_csv(index=False),
}


@pytest.mark.parametrize("name", CHAT_FILES)
def test_a_field_is_typed_blanked_and_kept_by_its_path(write, build, name):
    built = build(
        write(name, CHAT_FILES[name]),
        class_names={"Turns/Role": ["user", "bot"]},
        na_values={"turns/role": ["?"]},
        columns=["turns/role"],
    )
    assert stored_rows(built) == [
        {"turns": {"role": [0, 1], "role_present": [True, True]}},
        {"turns": {"role": [-1], "role_present": [False]}},
    ]


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv"])
def test_other_fields_keep_their_inferred_types(write, build, name):
    built = build(write(name, CHAT_FILES[name]), features={"turns/role": "label"})
    assert turns(built)[0] == {"role": [2, 1], "score": [0.5, -9.0]}


def test_a_path_changes_a_column_that_is_declared_whole(write, build):
    built = build(
        write("a.jsonl", lines(CHATS)),
        features={"turns": [{"role": "text", "score": "float32"}], "turns/role": "label"},
        columns=["turns/role"],
    )
    assert turns(built) == [{"role": [2, 1]}, {"role": [0]}]


def test_a_path_keeps_the_classes_that_a_table_declares(write, build):
    described = {"turns": [{"role": {"_type": "ClassLabel", "names": ["user", "bot"]}}]}
    recorded = json.dumps({"info": {"features": described}})
    path = write("a.parquet", parquet([{"turns": [{"role": 1, "n": 1}]}], huggingface=recorded))
    built = build(path, features={"turns/n": "text"}, class_names={"turns/role": ["bot", "user"]})
    assert turns(built) == [{"role": [0], "n": ["1"]}]


def test_a_column_with_a_slash_in_its_name_is_no_path(write, build):
    path = write("a.jsonl", lines([{"a": {"b": 1000}, "a/b": 2}]))
    built = build(path, features={"a/b": "int8"}, columns=["a"])
    assert stored_rows(built) == [{"a": {"b": 1000}}]


def test_a_field_is_cut_by_the_list_separator(write, build):
    path = write("a.jsonl", lines([{"meta": {"tags": "b|a"}}]))
    built = build(path, features={"meta/tags": "list[label]"}, list_separator="|")
    assert stored_rows(built) == [{"meta": {"tags": [1, 0]}}]


@pytest.mark.parametrize("table", ["labels.jsonl", "a.json"])
def test_paths_reach_into_metadata_and_sidecars(write, build, source, table):
    write("a.png", saved(picture()))
    write(table, lines([{"file": "a.png", **CHATS[0]}]))
    built = build(source, features={"turns/role": "label"}, columns=["turns/role"])
    assert turns(built) == [{"role": [1, 0]}]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"features": {"turns/rol": "label"}}, "Did you mean 'turns/role'?"),
        ({"columns": ["turns/rol"]}, "Did you mean 'turns/role'?"),
        ({"na_values": {"turns/rol": "?"}}, "Did you mean 'turns/role'?"),
        ({"class_names": {"turns/role": ["user", "bot"]}}, "line 2, column 'turns': field"),
        ({"features": {"turns/score": "float32[?]"}}, "needs a fixed shape"),
    ],
)
def test_wrong_paths_and_misfits_are_refused(write, refusal, options, expected):
    assert expected in refusal(write("a.jsonl", lines(CHATS)), **options)


def test_rounding_in_a_field_is_warned_of(write, build, warned):
    build(write("a.jsonl", lines([{"a": {"b": 2**24 + 1}}])), features={"a/b": "float32"})
    assert "field 'a/b'" in warned()


@pytest.fixture
def free_form(write):
    return write("a.jsonl", lines({"top": each, "in": [{"x": each, "n": 1}]} for each in FREE))


AS_JSON = {"top": "json", "in/x": "json"}


@pytest.mark.parametrize("inner", [{"in/x": "json"}, {"in": [{"x": "json", "n": "int64"}]}])
def test_json_gives_back_any_value(free_form, build, inner):
    stored = stored_rows(build(free_form, features={"top": "json"} | inner))
    assert [repr(json.loads(row["top"])) for row in stored] == list(map(repr, FREE))
    assert [repr(json.loads(row["in"]["x"][0])) for row in stored] == list(map(repr, FREE))


def test_json_does_not_depend_on_the_pieces(write, build, tune, tmp_path):
    path = write("a.jsonl", lines([{"x": {"a": 1}}, {"x": {"a": 1.5, "b": 2}}]))
    whole = shard_bytes(build(path, features={"x": "json"}, name="a"))
    tune(piece_bytes=1)
    assert shard_bytes(build(path, features={"x": "json"}, name="a", data_dir=tmp_path)) == whole


def test_every_loader_gives_json_as_text(free_form, build, data_dir):
    built = build(free_form, features=AS_JSON, name="free_form")
    place = {"data_dir": data_dir, "columns": ["top"]}
    expected = [json.dumps(each, ensure_ascii=False, separators=(",", ":")) for each in FREE]
    assert [row["top"] for row in rows(built)] == expected
    for load in (shardsmith.load, shardsmith.batches):
        (batch,) = load("free_form", split="train", batch_size=len(FREE), shuffle=False, **place)
        assert plain(batch["top"]) == expected


@pytest.mark.parametrize("name", ["a.parquet", "a.csv"])
def test_other_formats_give_json_too(write, build, name):
    built = build(write(name, CHAT_FILES[name]), features={"turns": "json"})
    assert list(map(json.loads, turns(built))) == [chat["turns"] for chat in CHATS]


def test_a_frame_gives_each_dict_only_its_own_keys(build):
    built = build(pd.DataFrame({"x": FREE}), features={"x": "json"})
    assert [json.loads(row["x"]) for row in stored_rows(built)] == FREE


def test_a_cell_that_is_no_json_is_a_bad_row(write, refusal):
    path = write("a.csv", "n,x\n1,[1]\n2,{oops\n")
    assert "line 3, column 'x': '{oops' is not JSON" in refusal(path, features={"x": "json"})


def test_mixed_values_are_kept_as_advised(free_form, refusal):
    assert "write top=json" in refusal(free_form)
    assert "write in=json" in refusal(free_form, features={"top": "json"})
    assert "write in/x=json" in refusal(free_form, features={"top": "json", "in/n": "int8"})


def test_keys_within_json_count_towards_no_limit(write, build, refusal):
    path = write("a.jsonl", lines({"x": {f"k{row}": 1}} for row in range(5_000)))
    assert "make it json in features" in refusal(path)
    assert build(path, features={"x": "json"}).info.splits["train"].num_examples == 5_000


def test_the_fast_writer_matches_that_of_tfds(write):
    class Chats(shardsmith.TableBuilder, skip_registration=True):
        VERSION = "1.0.0"

    chats = [chat | {"extra": value} for chat in CHATS for value in FREE]
    path = write("a.json", json.dumps({"train": chats, "test": chats[:3]}))
    assert_matches_reference(Chats, path, features={"turns/role": "label", "extra": "json"})
