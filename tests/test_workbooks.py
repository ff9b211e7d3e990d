"""A sheet gives the values that it shows, and what it hides or lacks is told."""

import datetime

import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904
from openpyxl.worksheet.formula import ArrayFormula

from shardsmith.shards.manifest import Manifest
from tests.helpers import column, rows
from tests.typed_inputs import sheet, with_results

HEADER = ["intent", "text"]
FORMULAS = sheet(["x", "y"], [1, "=A2*2"], [2, "=A3*2"])


@pytest.fixture
def built(write, build):
    return lambda content, **options: build(write("a.xlsx", content), **options)


def test_merged_cells_share_their_value_down(built):
    content = sheet(HEADER, ["greet", "hi"], [None, "hello"], ["part", "bye"], merge=["A2:A3"])
    assert column(built(content), "intent") == ["greet", "greet", "part"]


def test_merged_cells_share_their_value_across(built):
    content = sheet(HEADER, ["same", None], merge=["A2:B2"])
    assert rows(built(content)) == [{"intent": "same", "text": "same"}]


def test_merged_cells_of_a_lone_column_share_their_value(built):
    content = sheet(["intent"], ["greet"], [None], merge=["A2:A3"])
    assert column(built(content), "intent") == ["greet", "greet"]


def test_row_that_is_merged_whole_is_one_example(built):
    content = sheet(HEADER, ["greet", "hi"], [], ["part", "bye"], merge=["A2:A3", "B2:B3"])
    assert column(built(content), "text") == ["hi", "bye"]


def test_merged_title_is_still_a_title(built):
    content = sheet(["Intents of this year"], [], HEADER, ["greet", "hi"], merge=["A1:B2"])
    assert rows(built(content)) == [{"intent": "greet", "text": "hi"}]


def test_formulas_that_were_never_computed_are_refused(write, refusal):
    assert "B2 was never computed" in refusal(write("a.xlsx", with_results(FORMULAS, 0, 0)))


def test_formulas_that_computed_to_zero_are_read(built):
    assert column(built(with_results(FORMULAS, 0, 0, was_calculated=True)), "y") == [0, 0]


def test_results_that_the_writer_gave_are_read(built):
    assert column(built(with_results(FORMULAS, 2, 4)), "y") == [2, 4]


def test_zero_among_results_that_the_writer_gave_is_warned_of(built, warned):
    built(with_results(FORMULAS, 2, 0))
    assert "from B3 on, may never have been computed" in warned()


def test_array_formula_with_no_result_is_refused(write, refusal):
    content = sheet(["x", "y"], [1, ArrayFormula("B2", "=SUM(A2)")])
    assert "B2 has no result" in refusal(write("a.xlsx", content))


def test_error_cells_are_warned_of(built, warned):
    built(sheet(HEADER, ["greet", "hi"], ["#REF!", "bye"]))
    assert "in 1 cell, from A3 on" in warned()


def test_hidden_sheet_is_noted(built):
    def add_hidden_sheet(sheet):
        other = sheet.parent.create_sheet("Old")
        other.append(["y"])
        other.sheet_state = "hidden"

    notes = Manifest.read(built(sheet(["x"], [1], edit=add_hidden_sheet)).data_path).notes
    assert "'Old'" in " ".join(notes)


def test_plain_sheet_has_no_warning(built, warned):
    built(sheet(HEADER, ["greet", "hi"], [None, "hello"], merge=["A2:A3"]))
    assert warned() == ""


@pytest.mark.parametrize(
    ("value", "loaded"),
    [
        (0.123456789012345, 0.123456789012345),
        (datetime.timedelta(hours=26, minutes=5), "26:05:00"),
        (datetime.time(14, 5), "14:05:00"),
        (datetime.date(1900, 1, 1), "1900-01-01"),
        (datetime.datetime(2024, 3, 31, 14, 5), "2024-03-31T14:05:00"),
        ("one_x000D_\ntwo", "one\r\ntwo"),
    ],
)
def test_cell_keeps_its_value(built, value, loaded):
    assert column(built(sheet(["n", "x"], [1, value])), "x") == [loaded]


def test_dates_that_count_from_1904_are_read(built):
    def count_from_1904(sheet):
        sheet.parent.epoch = CALENDAR_MAC_1904

    content = sheet(["day"], [datetime.date(2024, 3, 31)], edit=count_from_1904)
    assert column(built(content), "day") == ["2024-03-31"]


@pytest.mark.parametrize("decimal", [",", None])
def test_decimal_commas_in_text_do_not_change_numbers(built, decimal):
    content = sheet(["typed", "number"], ["1,5", 1.125], ["2,25", 2.375])
    assert column(built(content, decimal=decimal), "number") == [1.125, 2.375]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (sheet([1, 2], [3, "#DIV/0!"]), "it has an error such as #N/A in 1 cell, from B2 on"),
        (with_results(sheet([1, "=A1*2"], [2, "=A2*2"]), 2, 0), "1 formula with the result 0"),
    ],
    ids=["error", "formula"],
)
def test_sheet_that_is_a_grid_gives_its_warnings(content, warning, write, build, source, warned):
    write("a_1.xlsx", content)
    build(source, pairs={"a": "a_{id}.xlsx"})
    assert f"a_1.xlsx: {warning}" in warned()
