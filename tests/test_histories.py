"""Any history of appends and versions ends in the examples of one full build, and moves none."""

import csv
import gzip
import io
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import tensorflow_datasets as tfds
from hypothesis import example, given, settings
from hypothesis import strategies as st

import shardsmith
from tests.helpers import picture, plain, saved, stored_rows, tuned

TEXTS = ["x", "7", "é", "a,b", 'say "hi"', "two\nlines"]
FIRST_ROWS = [("mole", "a"), ("newt", "b c")] * 6


class Step(NamedTuple):
    """Adds rows to some files, which are new or not, and then builds."""

    rows_by_stem: dict
    appends: bool
    is_new_version: bool


class Tables:
    """A folder of tables, whose rows are numbered as they are added."""

    def __init__(self, folder, suffix, has_key):
        self.folder, self.suffix, self.has_key = folder, suffix, has_key
        # A column named "id" would be a key unasked.
        self.options = {"features": {"label": "label"}, "split_by": "number" if has_key else None}
        self.examples = []
        self.last_stem = ""

    def add(self, stem, labels_and_texts):
        if not self.has_key:  # A full build splits alike only if the rows keep their positions.
            stem = self.last_stem = max(stem, self.last_stem)
        path = self.folder / f"{stem}{self.suffix}"
        numbered = enumerate(labels_and_texts, len(self.examples))
        added = [{"number": n, "label": label, "text": text} for n, (label, text) in numbered]
        self.examples += added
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

    @staticmethod
    def number_of(row):
        return row["number"]


class Images:
    """A folder for each class, whose images are numbered as they are added."""

    def __init__(self, folder):
        self.folder, self.options, self.examples = folder, {}, []

    def add(self, stem, labels_and_texts):
        for number, (label, _) in enumerate(labels_and_texts, len(self.examples)):
            name, pixels = f"{label}/{stem}_{number}.png", picture(number)
            (self.folder / label).mkdir(exist_ok=True)
            (self.folder / name).write_bytes(saved(pixels))
            self.examples.append({"file_name": name, "label": label, "image": plain(pixels)})

    @staticmethod
    def number_of(row):
        return int(Path(row["file_name"]).stem.split("_")[1])


def stored(builder):
    """The examples of each split, in their order and with their class ids."""
    return {split: stored_rows(builder, split) for split in builder.info.splits}


def loaded(name, data_dir, source):
    """The split and the content of each example that plain TFDS gives, in the order of adding."""
    splits, info = tfds.load(name, data_dir=data_dir, download=False, with_info=True)
    names = info.features["label"].names
    examples = [
        (split, row | {"label": names[row["label"]]})
        for split, dataset in splits.items()
        for row in map(plain, dataset.as_numpy_iterator())
    ]
    return sorted(examples, key=lambda each: source.number_of(each[1]))


rows = st.tuples(st.sampled_from(["ant", "mole", "newt", "owl", "zebu"]), st.sampled_from(TEXTS))
changes = st.dictionaries(st.sampled_from("amz"), st.lists(rows, min_size=1, max_size=6))
steps = st.builds(Step, changes, st.sampled_from([True, True, False]), st.booleans())
tables = st.tuples(st.sampled_from([".csv", ".csv.gz", ".jsonl"]), st.booleans())

# Each step brings a class that sorts before the others, and files on both sides of the first.
EVERY_STEP = [
    Step({"a": [(label, "7")], "m": [("owl", "two\nlines")] * 3, "z": [("newt", "é")]}, *kind)
    for label, kind in {
        "elk": (True, False),
        "dog": (False, False),
        "cat": (True, True),
        "bee": (False, True),
    }.items()
]


@settings(max_examples=settings().max_examples // 10)
@given(st.lists(steps, min_size=1, max_size=4), tables | st.none(), st.booleans())
@example(EVERY_STEP, (".csv", True), True)
@example(EVERY_STEP, None, True)
@example(
    [Step({stem: [("ant", "x")] * 5}, True, False) for stem in "mzz"], (".jsonl", False), False
)
def test_a_history_gives_the_examples_of_a_full_build(history, table, shuffle):
    with tempfile.TemporaryDirectory() as root, tuned(piece_bytes=128):
        folder, data_dir = Path(root, "source"), Path(root, "data")
        folder.mkdir()
        source = Tables(folder, *table) if table else Images(folder)
        options = {"splits": {"train": 0.5, "test": 0.5}, "shuffle": shuffle, **source.options}

        def build(name, **more):
            return shardsmith.build(folder, name=name, data_dir=data_dir, **options, **more)

        source.add("m", FIRST_ROWS)
        builder = build("history")
        major, sizes_of_versions, fixed_classes = 1, {1: len(FIRST_ROWS)}, []
        for step in history:
            before, earlier_classes = stored(builder), builder.info.features["label"].names
            for stem, added in step.rows_by_stem.items():
                source.add(stem, added)
            major += step.is_new_version
            sizes_of_versions[major] = len(source.examples)
            builder = build("history", version=f"{major}.0.0", append=step.appends)

            # A plain rebuild may move only the classes that neither of these has fixed.
            classes = builder.info.features["label"].names
            if step.appends or step.is_new_version:
                assert classes[: len(earlier_classes)] == earlier_classes
            assert classes[: len(fixed_classes)] == fixed_classes
            if step.appends and (step.rows_by_stem or step.is_new_version):
                fixed_classes = classes
            elif step.is_new_version:
                fixed_classes = earlier_classes
            if step.appends:
                after = stored(builder)
                assert {split: after[split][: len(before[split])] for split in before} == before

        build("at_once")
        full = loaded("at_once", data_dir, source)
        assert [content for _, content in full] == source.examples
        for number, size in sizes_of_versions.items():
            name = "history" if number == major else f"history:{number}.0.0"
            assert loaded(name, data_dir, source) == full[:size]
