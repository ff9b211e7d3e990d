"""The advice of the readers of Parquet, Arrow, pandas and Excel works when it is followed."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import shardsmith
from tests.helpers import column, picture, rows, saved
from tests.typed_inputs import IMAGE, classes, hugging_face, image_cells, parquet, sheet

DURATIONS = pd.DataFrame({"n": [1], "odd": pd.to_timedelta([1], "s")})
MIXED = pd.DataFrame({"n": [1, 2], "odd": [1, "a"]})


def photos(*contents, name="image"):
    return hugging_face({name: image_cells(*contents), "n": range(len(contents))}, **{name: IMAGE})


def add_second_sheet(sheet):
    sheet.parent.create_sheet("Other").append(["y"])


# The source, the words of its error, and the options that they advise.
CASES = {
    "type in a frame": (DURATIONS, "set columns", {"columns": ["n"]}),
    "type in Parquet": (("a.parquet", parquet(DURATIONS)), "set columns", {"columns": ["n"]}),
    "mixed objects": (MIXED, "set columns", {"columns": ["n"]}),
    "id of no class": (
        hugging_face({"label": [2]}, label=classes("a", "b")),
        "a type of numbers in features",
        {"features": {"label": "int64"}},
    ),
    "cell with no image": (photos(saved(picture()), None), "set columns", {"columns": ["n"]}),
    "damaged image": (photos(saved(picture()), b"?"), "bad_rows to skip", {"bad_rows": "skip"}),
    "photo named as a mask": (
        photos(saved(picture(), "jpeg"), name="mask"),
        "make it an image in features",
        {"features": {"mask": "image"}},
    ),
    "two sheets": (
        ("a.xlsx", sheet(["x"], [1], edit=add_second_sheet)),
        "Set sheet",
        {"sheet": "Sheet"},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_advised_option_builds(write, build, refusal, case):
    source, advice, options = CASES[case]
    source = write(*source) if isinstance(source, tuple) else source
    assert advice in refusal(source)
    assert rows(build(source, **options))


def test_files_finds_tables_with_another_suffix(write, source, build, refusal):
    write("a.txt", "x\n1\n")
    assert "Set files" in refusal(source)
    assert column(build(source, files="*.txt"), "x") == [1]


def test_option_for_images_may_be_left_out(build, refusal):
    table = pa.table({"x": [1]})
    assert "Leave it out" in refusal(table, resize=8)
    assert column(build(table), "x") == [1]


def test_columns_leaves_out_what_a_hook_made(data_dir):
    class Timed(shardsmith.TableBuilder, skip_registration=True):
        def transform(self, frame):
            return frame.assign(odd=pd.to_timedelta(frame.n, "s"))

    table = pa.table({"n": [1]})
    with pytest.raises(shardsmith.DataError, match="set columns"):
        Timed(table, data_dir=data_dir).download_and_prepare()
    builder = Timed(table, data_dir=data_dir, columns=["n"])
    builder.download_and_prepare()
    assert rows(builder) == [{"n": 1}]


def test_class_names_quiets_the_warning_of_lost_names(build, warned):
    table = hugging_face({"label": [0, 1]}, label=classes("crane", "crane"))
    build(table, class_names={"label": ["bird", "machine"]})
    assert warned() == ""


def test_class_names_keeps_the_classes_that_one_table_declares(write, source, build):
    write("a.parquet", parquet(hugging_face({"label": [0, 1]}, label=classes("pos", "neg"))))
    write("b.csv", "label\n1\n")
    assert column(build(source, class_names={"label": ["pos", "neg"]}), "label") == [0, 1, 1]


def test_features_makes_numbers_of_decimals_beside_a_csv_file(write, source, build):
    write("a.parquet", parquet({"price": [Decimal("1.50")]}))
    write("b.csv", "price\n2.5\n")
    assert column(build(source, features={"price": "float64"}), "price") == [1.5, 2.5]


def test_class_names_chooses_the_order_where_tables_differ(write, source, build, warned):
    write("a.parquet", parquet(hugging_face({"label": [0]}, label=classes("pos", "neg"))))
    write("b.parquet", parquet(hugging_face({"label": [0]}, label=classes("neg", "pos"))))
    build(source)
    assert "Set class_names to choose it" in warned()
    assert column(build(source, class_names={"label": ["neg", "pos"]}), "label") == [1, 0]
    assert warned() == ""


def test_class_names_names_the_ids_that_a_hook_changed(data_dir, warned):
    class Flipped(shardsmith.TableBuilder, skip_registration=True):
        def transform(self, frame):
            return frame.assign(label=1 - frame.label)

    table = hugging_face({"label": [0, 1]}, label=classes("pos", "neg"))
    Flipped(table, data_dir=data_dir / "plain").download_and_prepare()
    assert "Set class_names" in warned()
    named = Flipped(table, data_dir=data_dir, shuffle=False, class_names={"label": ["neg", "pos"]})
    named.download_and_prepare()
    assert column(named, "label") == [1, 0]
    assert warned() == ""


def test_reset_index_keeps_an_index_through_a_filter(build, warned):
    frame = pd.DataFrame({"x": [1, 2]}, pd.RangeIndex(7, 9, name="id"))
    build(pa.Table.from_pandas(frame).slice(1))
    assert "Call reset_index()" in warned()
    assert column(build(pa.Table.from_pandas(frame.reset_index()).slice(1)), "id") == [8]


def test_filled_arrays_build(build, refusal):
    masked = np.ma.masked_equal([1, -9], -9)
    assert "Call filled" in refusal(pd.DataFrame({"x": [{"a": masked}]}))
    assert column(build(pd.DataFrame({"x": [{"a": masked.filled(0)}]})), "x") == [{"a": [1, 0]}]


def test_na_values_settles_the_errors_in_a_sheet(write, build, warned):
    book = write("a.xlsx", sheet(["n", "x"], [1, "#N/A"], [2, "a"]))
    build(book)
    assert "list the errors in na_values" in warned()
    assert column(build(book, na_values=["#N/A"]), "x_present") == [False, True]
    assert warned() == ""
