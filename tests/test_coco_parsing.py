"""Checks that a COCO file parses as `json` reads it, however it is spelled and cut."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith import DataError
from shardsmith.sources.tables.annotations.coco.items import ANNOTATION_FIELDS, read_items
from shardsmith.sources.tables.json import outline as outlining
from shardsmith.sources.text_files import open_text
from tests.helpers import tuned

TRICKY_TEXT = st.text('\\"{}[],:é\n a', max_size=6) | st.just('"segmentation": {')
NUMBERS = st.floats(-1e6, 1e6) | st.integers(-999, 999)
COUNTS = st.lists(st.integers(0, 999), max_size=4) | TRICKY_TEXT
ANNOTATIONS = st.fixed_dictionaries(
    {"id": st.integers(0, 2**62), "bbox": st.lists(NUMBERS, min_size=4, max_size=4)},
    optional={
        "caption": TRICKY_TEXT,
        "iscrowd": st.sampled_from([0, 1, True, False]),
        "segmentation": st.lists(st.lists(NUMBERS, max_size=6), max_size=2)
        | st.fixed_dictionaries({"counts": COUNTS}),
        "other": st.dictionaries(TRICKY_TEXT, st.lists(TRICKY_TEXT, max_size=2), max_size=2),
    },
)


@pytest.fixture(scope="module")
def members_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("coco") / "a.json"

    def members_of(text):
        path.write_text(text)
        return outlining.outline(open_text(str(path), "utf-8", Path()))

    return members_of


def as_written(row):
    """Returns a parsed row with the keys and values that the file has."""
    if runs := row.pop("run_lengths"):
        row["segmentation"] = {
            "counts": runs["packed"] if runs["counts"] is None else runs["counts"]
        }
    return {key: value for key, value in row.items() if value is not None}


@given(
    annotations=st.lists(ANNOTATIONS, max_size=5),
    keys=st.permutations(["info", "annotations", "images"]),
    indent=st.sampled_from([None, 1, "\t"]),
    piece_bytes=st.integers(1, 300),
    block_bytes=st.integers(7, 300),
)
def test_annotations_are_those_that_json_reads(
    members_of, annotations, keys, indent, piece_bytes, block_bytes
):
    values = {"info": {"annotations": ["]"]}, "annotations": annotations, "images": []}
    text = json.dumps({key: values[key] for key in keys}, indent=indent, ensure_ascii=False)
    with tuned(piece_bytes=piece_bytes), pytest.MonkeyPatch.context() as patch:
        patch.setattr(outlining, "_BLOCK_BYTES", block_bytes)
        member = members_of(text)["annotations"]
    rows = [row for part in member.parts for row in read_items(part, ANNOTATION_FIELDS).to_pylist()]
    stored = [{key: each[key] for key in each.keys() - {"other"}} for each in annotations]
    assert list(map(as_written, rows)) == stored
    assert set(member.item_keys) == {key for each in annotations for key in each}


def test_a_long_list_is_cut_into_parts(members_of, tune, both_kernel_modes):
    tune(piece_bytes=100)
    member = members_of(json.dumps({"annotations": [{"id": 1}] * 100}))["annotations"]
    assert max(part.size for part in member.parts) < 120


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"annotations": [\n{"id": 1},\n{"id"', "line 3: the object never closes"),
        ('{"annotations": [\n{"id": 1},\n]}', "line 3: not JSON"),
        ('{"annotations": [\n{"id": 1} {"id": 2}]}', "line 2: not JSON"),
        ('{"images": []\n"annotations": []}', "line 2: not JSON"),
        ('{"annotations": []}\n{}', "line 2: not JSON .the file must be one object"),
        ('{"annotations": [], "annotations": []}', "'annotations' is given twice"),
        ('{"annotations": ' + "[" * 9999 + "]" * 9999 + "}", "deeper than the limit"),
    ],
    ids=range(7),
)
def test_broken_json_is_refused_with_its_line(members_of, text, message):
    with pytest.raises(DataError, match=message):
        read_items(members_of(text)["annotations"].parts[0], ANNOTATION_FIELDS)
