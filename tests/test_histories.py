"""Any history of appends and versions ends in the examples of one full build, and moves none."""

import csv
import gzip
import io
import itertools
import json
import tempfile
from pathlib import Path

import tensorflow_datasets as tfds
from hypothesis import example, given, settings
from hypothesis import strategies as st

import shardsmith
from tests.helpers import stored_rows, tuned

APPEND, APPEND_AS_VERSION, BUILD_AS_VERSION, APPEND_AND_REBUILD = KINDS = range(4)
FIRST_ROWS = [("mole", "a"), ("newt", "b c")] * 6
TEXTS = ["x", "7", "é", "a,b", 'say "hi"', "two\nlines"]

rows = st.tuples(st.sampled_from(["ant", "mole", "newt", "owl", "zebu"]), st.sampled_from(TEXTS))
# A step adds rows to some files, which are new or not, and then builds.
changes = st.dictionaries(st.sampled_from("amz"), st.lists(rows, min_size=1, max_size=6))
steps = st.lists(st.tuples(changes, st.sampled_from(KINDS)), min_size=1, max_size=4)


class Source:
    """A folder of tables, whose rows are numbered as they are added."""

    def __init__(self, folder, suffix):
        self.folder, self.suffix = folder, suffix
        self.rows = []
        folder.mkdir()

    def add(self, stem, labels_and_texts):
        path = self.folder / f"{stem}{self.suffix}"
        numbered = enumerate(labels_and_texts, len(self.rows))
        added = [{"id": number, "label": label, "text": text} for number, (label, text) in numbered]
        self.rows += added
        text = io.StringIO()
        if "jsonl" in self.suffix:
            text.writelines(f"{json.dumps(row)}\n" for row in added)
        else:
            writer = csv.DictWriter(text, added[0])
            if not path.exists():
                writer.writeheader()
            writer.writerows(added)
        with (gzip.open if "gz" in self.suffix else open)(path, "ab") as stream:
            stream.write(text.getvalue().encode())


def places(builder):
    """The split and the class id of each example, by its id."""
    splits = builder.info.splits
    return {
        row["id"]: (name, row["label"]) for name in splits for row in stored_rows(builder, name)
    }


def loaded(name, data_dir):
    """The examples that plain TFDS gives, with their class names, in the order of their ids."""
    dataset, info = tfds.load(name, split="all", data_dir=data_dir, download=False, with_info=True)
    names = info.features["label"].names
    examples = [
        {"id": row["id"], "label": names[row["label"]], "text": row["text"].decode()}
        for row in dataset.as_numpy_iterator()
    ]
    return sorted(examples, key=lambda row: row["id"])


@settings(max_examples=settings().max_examples // 10)
@given(steps, st.sampled_from([".csv", ".csv.gz", ".jsonl"]), st.booleans(), st.booleans())
@example(
    [({"a": [("ant", "7")], "m": [("owl", "two\nlines")] * 5}, kind) for kind in KINDS],
    ".csv",
    True,
    True,
)
@example([({"m": [("ant", "x")] * 6}, APPEND)] * 2, ".jsonl", False, False)
def test_a_history_gives_the_examples_of_a_full_build(history, suffix, has_key, shuffle):
    with tempfile.TemporaryDirectory() as folder, tuned(piece_bytes=128):
        source, data_dir = Source(Path(folder, "source"), suffix), Path(folder, "data")
        versions = (f"{major}.0.0" for major in itertools.count(1))
        options = {
            "data_dir": data_dir,
            "features": {"label": "label"},
            "splits": {"train": 0.5, "test": 0.5},
            "split_by": "id" if has_key else None,
            "shuffle": shuffle,
        }

        def build(version, append):
            return shardsmith.build(
                source.folder, name="history", version=version, append=append, **options
            )

        version = next(versions)
        source.add("m", FIRST_ROWS)
        known = places(build(version, append=False))
        rows_of_versions = {version: list(source.rows)}
        for added, kind in history:
            for stem, new_rows in added.items():
                # Without a key, a full build splits alike only if the rows keep their positions.
                source.add(stem if has_key else "m", new_rows)
            if kind in (APPEND_AS_VERSION, BUILD_AS_VERSION):
                version = next(versions)
            builder = build(version, append=kind != BUILD_AS_VERSION)
            if kind == APPEND_AND_REBUILD:
                builder = build(version, append=False)
            present = places(builder)
            assert present.items() >= known.items()
            known, rows_of_versions[version] = present, list(source.rows)

        full = places(shardsmith.build(source.folder, name="at_once", **options))
        assert {id: known[id][0] for id in known} == {id: full[id][0] for id in full}
        assert loaded("history", data_dir) == rows_of_versions.pop(version)
        for older, expected in rows_of_versions.items():
            assert loaded(f"history:{older}", data_dir) == expected
