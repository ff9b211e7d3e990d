"""Files as people save them give the clean file's result, or a message that names the cause."""

import csv
import datetime
import io
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shardsmith.shards.manifest import Manifest
from tests.helpers import by, column, picture, rows, saved
from tests.test_readers import read

HEADER = ["name", "price", "count", "sold", "day"]
ROWS = [
    ["red hat", "1234.5", "12000", "true", "2024-01-31"],
    ["cap", "0.25", "7", "false", "2024-02-01"],
    ["é scarf", "-3.0", "1500", "true", "2023-12-25"],
]
CLEAN = [
    {"name": "red hat", "price": 1234.5, "count": 12000, "sold": True, "day": "2024-01-31"},
    {"name": "cap", "price": 0.25, "count": 7, "sold": False, "day": "2024-02-01"},
    {"name": "é scarf", "price": -3.0, "count": 1500, "sold": True, "day": "2023-12-25"},
]


def table(separator=",", end="\n", **columns):
    """Writes the clean table as text, with other cells in the columns that are named."""
    lines = [HEADER, *(list(row) for row in ROWS)]
    for name, cells in columns.items():
        for line, cell in zip(lines[1:], cells, strict=True):
            line[HEADER.index(name)] = cell
    return "".join(separator.join(line) + end for line in lines)


def aligned_table(justify):
    """Writes the clean table with each cell padded to one width."""
    text = ""
    for row in [HEADER, *ROWS]:
        text += "".join(justify(cell, 12) for cell in row) + "\n"
    return text


def titled_sheet():
    """Returns the clean table as typed cells, below a title and beside a margin."""
    sheet = [["Sales"], [], [None, *HEADER]]
    for row in CLEAN:
        day = datetime.date.fromisoformat(row["day"])
        sheet.append([None, row["name"], row["price"], row["count"], row["sold"], day])
    return sheet


def notes(builder):
    return " ".join(Manifest.read(builder.data_path).notes)


def workbook(*sheets):
    """Returns the bytes of a workbook with these rows in its sheets."""
    book = openpyxl.Workbook()
    for number, lines in enumerate(sheets):
        sheet = book.create_sheet(f"Sheet {number}")
        for line in lines:
            sheet.append(line)
    stream = io.BytesIO()
    book.save(stream)
    return stream.getvalue()


FORMS = {
    "semicolons": table(";"),
    "tabs": table("\t"),
    "pipes": table("|"),
    "spaced pipes": table(" | "),
    "aligned": aligned_table(str.ljust),
    "right-aligned": aligned_table(str.rjust),
    "sep line": "sep=^\n" + table("^"),
    "space after": table(", ", name=['"red hat"', "cap", "é scarf"]),
    "space after, but for quotes": table(", ").replace(", 0.25", ',"0.25"'),
    "crlf": table(end="\r\n"),
    "cr": table(end="\r"),
    "byte-order mark": "\ufeff" + table(),
    "title": "Sales\n" + table(),
    "padded title": "Sales, by day;;;;\n;;;;\n" + table(";"),
    "export details": "Exported,2024-03-01\nBy,shop 7\n\n" + table(),
    "empty rows": table(end="\n\n,,,,\n  \n"),
    "empty last column": table(end=",\n"),
    "separator after rows only": table(end=",\n").replace("day,", "day"),
    "decimal commas": table(";", price=["1.234,5", "0,25", "-3,0"], count=["12.000", "7", "1.500"]),
    "thousands": table(price=['"1,234.5"', "0.25", "-3.0"], count=['"12,000"', "7", '"1,500"']),
    "spaced thousands": table(count=["12\u00a0000", "7", "1 500"]),
    "spaced thousands beside decimal commas": table(
        price=['"1234,5"', '"0,25"', '"-3,0"'], count=["12 000", "7", "1 500"]
    ),
    "truth": table(sold=["TRUE", "False", "true"]),
    "day first": table(day=["31/01/2024", "1/2/2024", "25/12/2023"]),
    "month first": table(day=["1/31/24", "2/1/24", "12/25/23"]),
    "month names": table(day=['"Jan 31, 2024"', '"Feb 1, 2024"', '"Dec 25, 2023"']),
    "spaces in the header": table().replace("name,price", " name ,price "),
}


@pytest.mark.parametrize("form", FORMS)
def test_saved_form_gives_the_clean_rows(write, build, form):
    assert rows(build(write("DATA.CSV", FORMS[form]))) == CLEAN


def test_workbook_gives_the_clean_rows(write, build):
    assert rows(build(write("a.xlsx", workbook(titled_sheet())))) == CLEAN


def test_workbook_with_two_sheets_takes_an_option(write, build, refusal):
    path = write("a.xlsx", workbook([["x"], [1]], titled_sheet()))
    assert "Set sheet" in refusal(path)
    assert rows(build(path, sheet="sheet 1")) == CLEAN


def test_formula_with_no_result_is_refused(write, refusal):
    assert "formula in A2 has no result" in refusal(write("a.xlsx", workbook([["x"], ["=1+1"]])))


def test_text_named_as_a_workbook_is_refused(write, refusal):
    assert "cannot be read as a workbook" in refusal(write("a.xlsx", "x\n1\n"))


def test_workbook_named_as_text_is_refused(write, refusal):
    assert "suffix of its format" in refusal(write("a.csv", workbook(titled_sheet())))


@given(
    cells=st.lists(
        st.tuples(
            st.text('ab é,;|"\n', max_size=6), st.integers(-(10**7), 10**7), st.integers(0, 99)
        ),
        min_size=2,
    ),
    delimiter=st.sampled_from(",;\t|"),
    end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    marks=st.sampled_from([("", "."), (",", "."), (".", ","), (" ", ","), ("'", ".")]),
    title=st.sampled_from(["", "Report\n", "Made on: Monday\n\n"]),
    margin=st.sampled_from([[], [""]]),
)
def test_any_dialect_gives_the_plain_cells(cells, delimiter, end, quoting, marks, title, margin):
    thousands_mark, decimal_mark = marks
    spelling = str.maketrans({",": thousands_mark, ".": decimal_mark})
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter, quoting=quoting, lineterminator=end)
    writer.writerow(["text", "amount", *margin])
    expected = []
    for text, whole, cents in cells:
        writer.writerow([f"k{text}", f"{whole:,}.{cents:02}".translate(spelling), *margin])
        expected.append({"text": f"k{text}", "amount": f"{whole}.{cents:02}"})
    assert read("a.csv", title + stream.getvalue(), 200).rows == expected


def test_spreadsheet_errors_are_missing_and_reported(write, build):
    built = build(write("a.csv", "k,x\na,1.5\nb,n/a\nc,#DIV/0!\n"))
    assert column(built, "x") == [1.5, "nan", "nan"]
    assert "'x' has 2 cells like n/a" in notes(built)


def test_times_become_iso_8601(write, build):
    text = (
        "a;b\n31.01.2024 13:05;2024-01-31 13:05:00.5+01:00\n01.02.2024;2024-01-31 00:00:00+00:00\n"
    )
    assert rows(build(write("a.csv", text))) == [
        {"a": "2024-01-31T13:05:00", "b": "2024-01-31T12:05:00.5Z"},
        {"a": "2024-02-01", "b": "2024-01-31T00:00:00Z"},
    ]


@pytest.mark.parametrize(
    ("cell", "message", "options", "expected"),
    [
        (
            "01/02/2024",
            "Set date_format to '%d/%m/%Y' or",
            {"date_format": "%m/%d/%Y"},
            "2024-01-02",
        ),
        ("01/02/2024", "line 2, column 'x'", {"date_format": {"X": "%d/%m/%Y"}}, "2024-02-01"),
        ("01/02/2024", "make it text", {"features": {"x": "text"}}, "01/02/2024"),
        ("1,250", "Set decimal", {"decimal": ","}, 1.25),
        ("1,250", "Set decimal", {"decimal": "."}, 1250),
    ],
)
def test_what_is_ambiguous_takes_an_option(write, build, refusal, cell, message, options, expected):
    path = write("a.csv", f"k;x\na;{cell}\n")
    assert message in refusal(path)
    assert column(build(path, **options), "x") == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("k,x\na,1\nb,2 kg\nc,3\n", "line 3, column 'x': '2 kg' would turn the whole column"),
        ("k,x\n,kg\na,1\nc,3\n", "line 2, column 'x': 'kg'"),
        ("k,x\na,1\nc,3\nTotal,4\n", "line 4: 'Total' looks like a totals row"),
        ("k,x\na,1\nk,x\nc,3\n", "line 3: the header comes again"),
    ],
)
def test_false_row_is_refused_or_skipped(write, build, refusal, text, expected):
    path = write("a.csv", text)
    assert expected in refusal(path)
    assert column(build(path, bad_rows="skip"), "x") == [1, 3]


def test_a_first_row_of_data_is_not_lost(write, refusal):
    assert "it may be data" in refusal(write("a.csv", "cat,1\ndog,2\n"))


def test_free_text_is_never_altered(write, build):
    texts = [" 1,5 ", "N/A", "TRUE", "01/02/2024", "a;b|c", "two  spaces"]
    path = write("a.csv", "k,text\n" + "".join(f'k,"{text}"\n' for text in texts))
    assert column(build(path), "text") == texts


def test_rare_comma_among_whole_numbers_is_no_decimal_mark(write, build):
    path = write("a.csv", 'k,n\na,2\nb,"2,2"\nc,"0,2"\nd,3\ne,2\n')
    assert column(build(path), "n") == ["2", "2,2", "0,2", "3", "2"]


def test_unquoted_commas_under_one_name_are_refused(write, refusal):
    assert "line 2" in refusal(write("a.csv", "name\nSmith, Jo\nDoe, Al\nRoe, Ed\n"))


def test_options_find_columns_in_any_case(write, build):
    path = write("a.csv", "User Id,Kind,Other\n" + "".join(f"{n},a,b\n" for n in range(9)))
    built = build(
        path,
        columns=["user id ", "KIND"],
        features={"kind": "label"},
        supervised_keys=["USER ID", "kind"],
        splits={"train": 0.5, "test": 0.5},
        split_by="user id",
    )
    assert built.info.supervised_keys == ("User Id", "Kind")
    assert built.info.features["Kind"].names == ["a"]


def test_classes_that_differ_in_case_are_reported(write, build):
    assert "['Cat', 'cat']" in notes(build(write("a.csv", "label\ncat\nCat\ndog\n")))


def test_classes_that_differ_in_spaces_are_reported(write, build):
    assert "'cat '" in notes(build(write("a.csv", "label\ncat\ncat \n")))


def test_odd_names_match_and_litter_is_passed_over(write, build, source):
    folder = "写真 [final] (2)"
    for name in ("café.PNG", "b.png"):
        write(f"{folder}/{unicodedata.normalize('NFD', name)}", saved(picture()))
    for name in (".DS_Store", "Thumbs.db", "__MACOSX/._b.png", "~$labels.xlsx"):
        write(f"{folder}/{name}", "litter")
    write(f"{folder}/Labels.CSV", "My photos\n\nFile; Size\ncafé.png; 1,5\nb.png; 2\n")
    built = build(source / folder, id_column="file")
    assert column(built, "Size") == [2, 1.5]
    assert "Left out" not in notes(built)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a_1.csv", "\ufeffsep=;\r\nWaves;\r\n1,5;2;\r\n;;\r\n#N/A;1.000,25;\r\n"),
        ("a_1.xlsx", workbook([[1.5, 2], [None, 1000.25]])),
    ],
    ids=["csv", "xlsx"],
)
def test_grids_take_the_same_spellings(write, build, source, name, content):
    write(name, content)
    grid = by("id", build(source, pairs={"a": "a_{id}.*"}))["1"]["a"]
    np.testing.assert_array_equal(grid, [[1.5, 2], [np.nan, 1000.25]])


def test_workbook_that_expands_too_far_is_refused(write, refusal, tune):
    tune(unchecked_expansion_bytes=1000)
    path = write("a.xlsx", "")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet", bytes(1 << 20))
    assert "unpacks to over 200 times" in refusal(path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("good film,pos\nbad film,neg\nfine,pos\n", "line 1: the first row is like the rest"),
        ("It was a dark night.\nRain fell.\n", "line 1: the first row is like the rest"),
        ("text\nhello, big, world\nfoo, bar, baz\nx, y, z\n", "3 cells where 1 belong"),
    ],
)
def test_a_row_of_words_is_not_lost_to_the_header(write, refusal, content, cause):
    assert cause in refusal(write("a.csv", content))
