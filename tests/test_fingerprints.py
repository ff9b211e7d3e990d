"""Whatever a dataset depends on, a change to it is noticed, and nothing else is taken for one."""

import textwrap
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import tensorflow_datasets as tfds

import shardsmith
from shardsmith.builders import staleness
from shardsmith.builders.build import refresh
from shardsmith.sources.fingerprints import fingerprint_table
from tests.helpers import column, picture, plain, run, saved
from tests.sabotage import before_each_task

# Tables in memory.


def test_renamed_categories_give_the_new_labels(build):
    frame = pd.DataFrame({"label": pd.Categorical(["a", "b"])})
    build(frame, name="a")
    frame["label"] = frame.label.cat.rename_categories(["c", "d"])
    assert build(frame, name="a").info.features["label"].names == ["c", "d"]


def test_each_of_two_joined_frames_counts(write, build):
    with zipfile.ZipFile(write("a.zip", b""), "w") as archive:
        archive.writestr("p.png", saved(picture()))
    prices = pd.DataFrame({"kind": ["toy"], "price": [3]})
    for size in (1, 2):
        rows = pd.DataFrame({"id": ["p"], "kind": ["toy"], "size": [size]})
        built = build(archive.filename, name="a", metadata=rows, lookups={"kind": prices})
    assert column(built, "size") == [2]


def categories(*names):
    return pa.array(names).dictionary_encode()


TABLES = {
    "a dictionary in a list": lambda text: pa.table(
        {"x": pa.ListArray.from_arrays([0, 1], categories(text))}
    ),
    "a dictionary in a record": lambda text: pa.table(
        {"x": pa.StructArray.from_arrays([categories(text)], ["y"])}
    ),
    "the table's metadata": lambda text: pa.table({"x": [1]}, metadata={"k": "v" * 500 + text}),
    "a column's metadata": lambda text: pa.table(
        [[1]], pa.schema([pa.field("x", pa.int64(), metadata={"k": "v" * 500 + text})])
    ),
}


@pytest.mark.parametrize("table_with", TABLES.values(), ids=TABLES)
def test_a_fingerprint_covers(table_with):
    assert fingerprint_table("t", table_with("a")) != fingerprint_table("t", table_with("b"))


@pytest.mark.parametrize("table_with", TABLES.values(), ids=TABLES)
def test_equal_tables_have_one_fingerprint(table_with):
    assert fingerprint_table("t", table_with("a")) == fingerprint_table("t", table_with("a"))


# Files that cells name.

IMAGE = tfds.features.Image(shape=(4, 6, 3))
ROUTES = {
    "a column": (IMAGE, lambda path: path),
    "a list": (tfds.features.Sequence(IMAGE), lambda path: [path]),
    "a record": ({"photo": IMAGE}, lambda path: {"photo": path}),
}


@pytest.mark.parametrize(("feature", "cell"), ROUTES.values(), ids=ROUTES)
def test_an_edited_file_that_a_cell_names_rebuilds(write, build, feature, cell):
    table = pa.table({"x": [cell(str(write("a.png", saved(picture(0)))))]})
    build(table, name="a", features={"x": feature})
    write("a.png", saved(picture(1)))
    assert column(build(table, name="a", features={"x": feature}), "x") == [cell(plain(picture(1)))]


@pytest.fixture
def builder_of_paths(write, data_dir):
    table = write("a.csv", f"x\n{write('a.png', saved(picture(0)))}\n")
    return lambda: shardsmith.TableBuilder(table, data_dir=data_dir, features={"x": IMAGE})


def test_unchanged_files_that_cells_name_are_up_to_date(builder_of_paths):
    refresh(builder_of_paths())
    assert not refresh(builder_of_paths())


def test_tfds_warns_of_an_edited_file_that_a_cell_names(builder_of_paths, write, warned):
    builder_of_paths().download_and_prepare()
    write("a.png", saved(picture(1)))
    builder_of_paths().download_and_prepare()
    assert "1 source changed: 'a.png'" in warned()


def test_such_a_file_may_not_change_during_the_build(builder_of_paths, write, monkeypatch):
    before_each_task(monkeypatch, "Writing", lambda: write("a.png", saved(picture(1))))
    with pytest.raises(shardsmith.DataError, match="changed during the build"):
        builder_of_paths().download_and_prepare()


def test_a_setting_that_a_connector_does_not_print_rebuilds(write, build):
    table = write("a.jsonl", '{"x": [1, 2]}\n')
    for encoding in ("none", "zlib"):
        feature = tfds.features.Tensor(shape=(2,), dtype=np.int64, encoding=encoding)
        built = build(table, name="a", features={"x": feature})
    assert "zlib" in (built.data_path / "features.json").read_text()


# Hooks.

BUILDER_CODE = """
import functools
import re
import numpy as np
import pandas as pd
import shardsmith

WEIGHTS = np.array([0.5, 2.0])
NAMES = pd.Series({"a": "first"})
scale = functools.partial(np.multiply, 3)

class Padder:
    def __init__(self, width):
        self.width = width

    def __call__(self, text):
        return text.ljust(self.width)

pad = Padder(4)
STOP_WORDS = {"a", "the", "of"}
SPACES = re.compile(" +")
seen = []

def clean(text):
    return SPACES.sub(" ", text).lower()

class Base(shardsmith.TableBuilder, skip_registration=True):
    def transform(self, frame):
        weight = scale(WEIGHTS[0])
        return frame.head(100).assign(x=frame.x.map(pad), weight=weight, name=NAMES.iloc[0])

class Hooked(Base, skip_registration=True):
    SHORTEST = 1

    def transform(self, frame):
        seen.append(len(frame))
        frame = super().transform(frame)  # a comment
        frame = frame[[len(text) >= self.SHORTEST for text in frame.x]]
        return frame.assign(x=frame.x.map(clean), is_stop=frame.x.isin(STOP_WORDS))
"""


@pytest.fixture
def hooked(write, data_dir):
    """Returns a builder of the code above, with one piece of text replaced."""
    table = write("a.csv", "x\nSome text\n")

    def hooked(old="", new=""):
        namespace = {"__name__": __name__}
        exec(BUILDER_CODE.replace(old, new), namespace)
        return namespace["Hooked"](table, data_dir=data_dir)

    return hooked


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("is_stop=", "is_common="),
        (">=", ">"),
        ("lower()", "upper()"),
        ('"the"', '"an"'),
        ('" +"', '" *"'),
        ("SHORTEST = 1", "SHORTEST = 2"),
        ("head(100)", "head(5)"),
        ("def transform", "def unused"),
        ("0.5", "0.25"),
        ('"first"', '"second"'),
        ("np.multiply", "np.add"),
        ("Padder(4)", "Padder(5)"),
        ("ljust", "rjust"),
    ],
)
def test_an_edited_hook_is_warned_of(hooked, warned, old, new):
    hooked().download_and_prepare()
    hooked(old, new).as_dataset()
    assert "The transform hook changed" in warned()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("a comment", "another\n\n"),
        ("def clean(text):", 'def clean(text):\n    """Cleans."""'),
        ("seen = []", "seen = []\nUNUSED = 3"),
    ],
)
def test_an_edit_that_changes_no_result_draws_no_warning(hooked, warned, old, new):
    hooked().download_and_prepare()
    hooked(old, new).as_dataset()
    assert warned() == ""


def test_shardsmith_load_warns_of_an_edited_hook(hooked, warned):
    hooked().download_and_prepare()
    shardsmith.load(hooked("lower()", "upper()"))
    assert "The transform hook changed" in warned()


def test_an_option_that_a_class_no_longer_sets_is_warned_of(write, data_dir, warned):
    class Tuned(shardsmith.TableBuilder, skip_registration=True):
        SOURCE = write("a.csv", "x,y\n1,2\n")
        OPTIONS = {"columns": ["x"], "shuffle": False}

    Tuned(data_dir=data_dir).download_and_prepare()
    Tuned.OPTIONS = {"shuffle": False}
    Tuned(data_dir=data_dir).download_and_prepare()
    assert "OPTIONS or URLS changed" in warned()


def test_an_edited_source_method_is_warned_of(write, data_dir, warned):
    first, second = str(write("a.csv", "x\n1\n")), str(write("b.csv", "x\n2\n"))

    class Fetching(shardsmith.TableBuilder, skip_registration=True):
        def source(self, dl_manager):
            return first

    Fetching(data_dir=data_dir).download_and_prepare()
    Fetching.source = lambda self, dl_manager: second
    Fetching(data_dir=data_dir).download_and_prepare()
    assert "The source method changed" in warned()


def test_a_hook_may_refer_to_a_long_chain_of_objects(write, data_dir):
    chain = []
    for _ in range(5000):
        chain = [chain]

    class Chained(shardsmith.TableBuilder, skip_registration=True):
        def transform(self, frame):
            return frame.head(len(chain))

    builder = Chained(write("a.csv", "x\n1\n2\n"), data_dir=data_dir)
    builder.download_and_prepare()
    assert column(builder, "x") == [1]


def test_a_hook_that_fills_a_list_has_not_changed(hooked, write, data_dir, warned):
    builder = hooked()
    builder.download_and_prepare()
    type(builder)(write("a.csv", "x\nSome text\n"), data_dir=data_dir).as_dataset()
    assert warned() == ""


def test_a_hook_has_one_digest_in_every_process():
    code = BUILDER_CODE + textwrap.dedent("""
        from shardsmith.builders.code_digests import digest_code
        print("transform", digest_code(object.__new__(Hooked).transform))
    """)
    first, second = (run("python", "-c", code, PYTHONHASHSEED=seed).stdout for seed in "12")
    assert "transform" in first
    assert first == second


# Resuming.


def test_an_edit_that_was_undone_is_not_resumed_from(write, build, monkeypatch):
    def stop():
        raise KeyboardInterrupt

    table = write("a.csv", "x\n1\n")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        before_each_task(patch, "Encoding", lambda: write("a.csv", "x\n2\n"))
        before_each_task(patch, "Writing", stop)
        patch.setattr(staleness, "_written_since", lambda _: [])  # A killed build checks nothing.
        build(table, name="a")
    assert column(build(write("a.csv", "x\n1\n"), name="a"), "x") == [1]
