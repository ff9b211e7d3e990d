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
    dict(zip(HEADER, [name, float(price), int(count), sold == "true", day], strict=True))
    for name, price, count, sold, day in ROWS
]


def table(separator=",", end="\n", **columns):
    changed = [
        [
            columns[name][at] if name in columns else cell
            for name, cell in zip(HEADER, row, strict=True)
        ]
        for at, row in enumerate(ROWS)
    ]
    return "".join(separator.join(row) + end for row in [HEADER, *changed])


def workbook(*sheets):
    book = openpyxl.Workbook()
    for number, lines in enumerate(sheets):
        sheet = book.create_sheet(f"Sheet {number}")
        for line in lines:
            sheet.append(line)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


FORMS = {
    "semicolons": table(";"),
    "tabs": table("\t"),
    "pipes": table("|"),
    "spaced pipes": table(" | "),
    "aligned": "".join("".join(f"{cell:12}" for cell in row) + "\n" for row in [HEADER, *ROWS]),
    "right-aligned": "".join(
        "".join(f"{cell:>12}" for cell in row) + "\n" for row in [HEADER, *ROWS]
    ),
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
def test_same_as_the_clean_file(write, build, form):
    assert rows(build(write("DATA.CSV", FORMS[form]))) == CLEAN


def test_workbook(write, build, refusal):
    cells = [[*[*row.values()][:-1], datetime.date.fromisoformat(row["day"])] for row in CLEAN]
    sheet = [["Sales"], [], *([None, *row] for row in [HEADER, *cells])]
    assert rows(build(write("a.xlsx", workbook(sheet)))) == CLEAN
    path = write("b.xlsx", workbook([["x"], [1]], sheet))
    assert "Set sheet" in refusal(path)
    assert rows(build(path, sheet="sheet 1")) == CLEAN
    assert "formula in A2 has no result" in refusal(write("c.xlsx", workbook([["x"], ["=1+1"]])))
    assert "cannot be read as a workbook" in refusal(write("d.xlsx", "x\n1\n"))
    assert "suffix of its format" in refusal(write("e.csv", workbook(sheet)))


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
    marks=st.sampled_from(["_.", ",.", ".,", " ,", "'."]),
    title=st.sampled_from(["", "Report\n", "Made on: Monday\n\n"]),
    spare=st.sampled_from([[], [""]]),
)
def test_random_tables_in_random_dialects(cells, delimiter, end, quoting, marks, title, spare):
    spelling = str.maketrans({",": marks[0].strip("_"), ".": marks[1]})
    written = [
        [f"k{text}", f"{whole:,}.{cents:02}".translate(spelling)] for text, whole, cents in cells
    ]
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=delimiter, quoting=quoting, lineterminator=end)
    writer.writerows(row + spare for row in [["text", "amount"], *written])
    expected = [
        {"text": f"k{text}", "amount": f"{whole}.{cents:02}"} for text, whole, cents in cells
    ]
    assert read("a.csv", title + stream.getvalue(), 200)[0] == expected


def notes(builder):
    return " ".join(Manifest.read(builder.data_path).notes)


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
def test_false_rows(write, build, refusal, text, expected):
    assert expected in refusal(path := write("a.csv", text))
    assert column(build(path, bad_rows="skip"), "x") == [1, 3]


def test_a_first_row_of_data_is_not_lost(write, refusal):
    assert "it may be data" in refusal(write("a.csv", "cat,1\ndog,2\n"))


def test_free_text_is_never_altered(write, build, refusal):
    texts = [" 1,5 ", "N/A", "TRUE", "01/02/2024", "a;b|c", "two  spaces"]
    path = write("a.csv", "k,text\n" + "".join(f'k,"{text}"\n' for text in texts))
    assert column(build(path), "text") == texts
    assert column(build(write("c.csv", 'k,n\na,2\nb,"2,2"\nc,"0,2"\nd,3\ne,2\n')), "n")[1] == "2,2"
    assert "line 2" in refusal(write("b.csv", "name\nSmith, Jo\nDoe, Al\nRoe, Ed\n"))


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
    assert (built.info.supervised_keys, built.info.features["Kind"].names) == (
        ("User Id", "Kind"),
        ["a"],
    )


def test_classes_that_look_alike_are_reported(write, build):
    assert "['Cat', 'cat']" in notes(build(write("a.csv", "label\ncat\nCat\ndog\n")))
    assert "'cat '" in notes(build(write("b.csv", "label\ncat\ncat \n")))


def test_odd_names_and_litter(write, build, source):
    folder = "写真 [final] (2)"
    for name in ("café.PNG", "b.png"):
        write(f"{folder}/{unicodedata.normalize('NFD', name)}", saved(picture()))
    for name in (".DS_Store", "Thumbs.db", "__MACOSX/._b.png", "~$labels.xlsx"):
        write(f"{folder}/{name}", "litter")
    write(f"{folder}/Labels.CSV", "My photos\n\nFile; Size\ncafé.png; 1,5\nb.png; 2\n")
    built = build(source / folder, id_column="file")
    assert (column(built, "Size"), "Left out" in notes(built)) == ([2, 1.5], False)


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffsep=;\r\nWaves;\r\n1,5;2;\r\n;;\r\n#N/A;1.000,25;\r\n",
        workbook([[1.5, 2], [None, 1000.25]]),
    ],
    ids=["csv", "xlsx"],
)
def test_grids_take_the_same_spellings(write, build, source, content):
    write("a_1.csv" if isinstance(content, str) else "a_1.xlsx", content)
    found = by("id", build(source, pairs={"a": "a_{id}.*"}))["1"]["a"]
    np.testing.assert_array_equal(found, [[1.5, 2], [np.nan, 1000.25]])


def test_workbook_that_expands_too_far(write, refusal, tune):
    tune(unchecked_expansion_bytes=1000)
    with zipfile.ZipFile(path := write("a.xlsx", ""), "w", zipfile.ZIP_DEFLATED) as archive:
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
