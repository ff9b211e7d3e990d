"""Checks that a number which loses a digit, or a code which loses its form, is a warning."""

import numpy as np
import pandas as pd
import pytest

from tests.helpers import picture, saved


def cells(*values, name="x"):
    return pd.DataFrame({"k": "a", name: values}).to_csv(index=False)


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize(
    ("exact", "rounded", "type_name"),
    [
        ("0.1", "0.123456789", "float32"),
        ("16777216", "16777217", "float32"),
        ("1e-20", "1e-60", "float32"),
        ("0.1", "3.14159", "float16"),
        ("9007199254740992", "9007199254740993", "float64"),
        ("0.1", "0.12345678901234567890123", "float64"),
        ("[1, 0.1]", "[0.5, 0.123456789]", "list[float32]"),
        ("[[1], [2]]", "[[3], [16777217]]", "float32[2,1]"),
        ('{"a": 1}', '{"a": 0.123456789}', {"a": "float32"}),
    ],
)
def test_declared_type_that_rounds_is_a_warning(write, build, warned, exact, rounded, type_name):
    build(write("a.csv", cells(exact, rounded)), features={"x": type_name})
    assert "line 3, column 'x'" in warned()


@pytest.mark.parametrize(
    ("values", "type_name"),
    [([0.1, np.pi], "float32"), ([1, 2**24 + 1], "float32"), ([1, 2**63 - 1], "float64")],
)
def test_rounding_a_typed_column_is_a_warning(build, warned, values, type_name):
    build(pd.DataFrame({"x": values}), features={"x": type_name})
    assert "row 2, column 'x'" in warned()


def test_rounding_in_a_joined_table_is_a_warning(write, build, source, warned):
    write("a.png", saved(picture()))
    write("metadata.csv", "file,x\na.png,0.123456789\n")
    build(source, features={"x": "float32"})
    assert "features" in warned()


@pytest.mark.parametrize("cell", ["3.14159265358979323846", "9007199254740993.5", "1e310"])
def test_more_digits_than_float64_holds_are_a_warning(write, build, warned, cell):
    build(write("a.csv", cells("0.5", cell)))
    assert cell in warned()


@pytest.mark.parametrize(
    ("name", "values"),
    [("id", ["3.10", "3.1"]), ("section", ["3.1", "3.9", "3.10"]), ("userId", ["12E3", "7"])],
)
def test_codes_read_as_numbers_are_a_warning(write, build, warned, name, values):
    build(write("a.csv", cells(*values, name=name)))
    assert "text in features" in warned()


def test_numbers_as_programs_print_them_are_no_warning(write, build, warned):
    generator = np.random.default_rng(0)
    numbers = generator.normal(size=500) * 10.0 ** generator.integers(-20, 20, 500)
    formats = ["{!r}", "{:.2f}", "{:.18e}", "{:.17g}", "{:g}", "{:.30f}"]
    columns = {
        f"x{index}": list(map(form.format, numbers.tolist())) for index, form in enumerate(formats)
    }
    columns["padded"] = [f"{number / 10:.1f}{'0' * 20}" for number in range(500)]
    columns["user_id"] = [f"{number}.0" for number in range(500)]
    build(write("a.csv", pd.DataFrame(columns).to_csv(index=False)))
    assert warned() == ""


def test_declared_type_that_keeps_the_digits_is_no_warning(write, build, warned):
    build(write("a.csv", cells("0.1", "NA", "3.14159", "1e30", "-inf")), features={"x": "float32"})
    assert warned() == ""


def test_boxes_are_no_warning(write, build, source, warned):
    write("a.png", saved(picture(height=7, width=7)))
    write("metadata.csv", "file,xmin,ymin,xmax,ymax\na.png,1,2,3,5\n")
    build(source)
    assert warned() == ""
