"""A guess about delimited text or JSON is certain, or the build asks or warns."""

import json

import pandas as pd
import pytest

from tests.helpers import column, picture, rows, saved
from tests.test_as_saved import notes, workbook
from tests.test_readers import read

STRAY_QUOTES = 'text\tlabel\n"Stop\tneg\nfine\tpos\nhe said go"\tpos\nlast\tneg\n'


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", STRAY_QUOTES),
        ("a.tsv", STRAY_QUOTES.replace("\n", "\r\n")),
        ("a.csv", STRAY_QUOTES.replace("\t", ",")),
        ("a.csv", STRAY_QUOTES.replace("\t", "|")),
        ("a.tsv", 'n\ttext\n1\t"Stop\n2\ta 5"'),
        ("a.tsv", 'text\n"Stop\nfine\ngo"\n'),
    ],
)
@pytest.mark.parametrize("piece_bytes", [8, 1000])
def test_rows_between_stray_quotes_are_warned_of(
    write, build, warned, tune, name, content, piece_bytes
):
    tune(piece_bytes=piece_bytes)
    build(write(name, content))
    assert f"{name}, line 2: a quote makes one cell of several lines" in warned()


def test_stray_quotes_in_metadata_are_warned_of(write, build, warned, source):
    for name in "abc":
        write(f"{name}.png", saved(picture()))
    write("metadata.tsv", 'file\ttext\na.png\t"Stop\nb.png\tgo"\nc.png\tlast\n')
    build(source, unmatched="keep")
    assert "set quoting to false" in warned()


@pytest.mark.parametrize("delimiter", ",\t")
def test_true_cells_of_several_lines_are_not_warned_of(source, build, warned, delimiter):
    frame = pd.DataFrame({"n": [1, 2], "text": ["Hello\nworld, again", "plain"]})
    frame.to_csv(source / "a.csv", sep=delimiter, index=False)
    build(source)
    assert warned() == ""


def test_cells_of_a_workbook_are_never_taken_for_rows(write, build, warned):
    build(write("a.xlsx", workbook([["n", "text"], [1, "a\nb,c"]])))
    assert warned() == ""


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('a, b\n1, "open\n2, x\n3, y\n', "line 2: a quote opens here"),
        ('a, b\n1, "x" y\n2, z\n', "line 2: text follows a closing quote"),
    ],
)
def test_stray_quote_in_a_padded_file_is_refused(write, refusal, content, cause):
    assert cause in refusal(write("a.csv", content))


@pytest.mark.usefixtures("both_kernel_modes")
@pytest.mark.parametrize("separator", [", ", " | "])
def test_padding_goes_and_quoted_text_stays(separator):
    lines = [["a", "b"], ["k", '" x, ""y"" | z\n  w " '], ["l", '5" disk'], ['"m"', '""']]
    content = "\n".join(separator.join(line) for line in lines)
    cells = [row["b"] for row in read("a.csv", content, 1000).rows]
    assert cells == [' x, "y" | z\n  w ', '5" disk', ""]


@pytest.mark.parametrize(
    "content",
    [
        "'40-49','pre','yes'\n'50-59','post','no'\n'40-49','pre','no'\n'50-59','post','yes'\n",
        "x,s,n\nb,s,y\nx,y,w\nb,y,n\n",
        "2024-01-30,rain\n2024-01-31,sun\n",
        "u17,red\nu18,blue\n",
        "cat.wav,meow\ndog.wav,bark\n",
        "ann,true\nbob,false\n",
        "ann,?,u1\nbob,3,u2\ncy,4,u3\n",
    ],
)
def test_first_row_like_the_rest_is_a_question(write, refusal, content):
    assert "Set header" in refusal(write("a.csv", content))


@pytest.mark.parametrize("content", ["ann,pos\nbob,neg\ncy,pos\n", "pos\nneg\npos\n"])
def test_name_that_comes_again_below_is_warned_of(write, build, warned, content):
    build(write("a.csv", content))
    assert "'pos' comes again below" in warned()


@pytest.mark.parametrize(
    "content",
    [
        "sentence1,sentence2\nhi there,hello you\n",
        "word,count\nthe,9\nword,2\n",
        "user.name,file.path\nann,a.wav\n",
        "Sales, by day;;\n\nday;n;k\nmon;1;a\ntue;2;b\n",
        "price;n\n1,5;2\n2;3\n",
        "PAR1,PAR2\n1,2\n",
        '"a;b","c;d"\n"e;f","g;h"\n',
    ],
)
def test_ordinary_file_has_no_warning(write, build, warned, content):
    build(write("a.csv", content))
    assert warned() == ""


@pytest.mark.parametrize(
    "content",
    ["Full name of person,age\nBob,unknown\nAl,3\nCy,4\n", "A,B,,,\nham,hi,p,q,r\nspam,yo,,,\n"],
)
def test_title_that_may_be_the_header_is_warned_of(write, build, warned, content):
    build(write("a.csv", content))
    assert "Set skip_rows to 0" in warned()


@pytest.mark.parametrize("header", ["a,b", "v1,v2"])
@pytest.mark.parametrize("last_row", ["", "z,y,,,\n"])
def test_trailing_commas_give_five_columns(write, build, header, last_row):
    built = build(write("a.csv", f"{header},,,\nx,y,,,\nx,y,p,q,r\n{last_row}"))
    assert sorted(rows(built)[1].values()) == ["p", "q", "r", "x", "y"]


def test_skip_rows_reaches_past_any_length():
    content = f"{'x' * 1000}\n" * 5000 + "a,b\n1,2\n"
    assert read("a.csv", content, 1000, skip_rows=5000).rows == [{"a": "1", "b": "2"}]


@pytest.mark.parametrize(
    ("content", "options"),
    [("Last, first;Town\nSmith, Jo;Oslo\n", {}), ("a,b\tc\nd,e\tf\n", {"header": False})],
)
def test_tie_between_delimiters_is_warned_of(write, build, warned, content, options):
    build(write("a.csv", content), **options)
    assert "Set delimiter" in warned()


def test_columns_set_apart_by_spaces_are_noted(write, build):
    assert "Took the spaces" in notes(build(write("a.csv", "name  n\nann   1\nbob   2\n")))


@pytest.mark.parametrize("content", ["   ", "  \n  \n  \n", " \r\n\r\n "])
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_file_of_spaces_has_no_rows(write, refusal, name, content):
    assert "no rows" in refusal(write(name, content))


@pytest.mark.parametrize("mark", "§\0")
def test_declared_delimiter_that_cannot_be_one_is_refused(write, refusal, mark):
    assert "cannot be a delimiter" in refusal(write("a.csv", f"sep={mark}\na{mark}b\n1{mark}2\n"))


def test_line_of_spaces_is_no_header(write, build):
    assert rows(build(write("a.csv", "  \ntext\nhello\n"))) == [{"text": "hello"}]


@pytest.mark.parametrize(
    ("name", "delimiter", "cells"),
    [
        ("labels", "\t", ["27", "4,27", "3,10"]),
        ("labels", ",", ['"1,2"', '"3,4"', "5"]),
        ("labels", "\t", ["12", "4 127"]),
        ("tags", "|", ["1", "4,2", "3,1", "1,2,3"]),
    ],
)
def test_likely_lists_are_a_question(write, refusal, name, delimiter, cells):
    content = f"k{delimiter}{name}\n" + "".join(f"a{delimiter}{cell}\n" for cell in cells)
    assert "may be a number or a list" in refusal(write("a.csv", content))


@pytest.mark.parametrize(
    "content",
    [
        "k\ttags\na\t3\nb\t1,2\n",
        "k;tags\na;27\nb;3,10\n",
        "k\tprice\na\t27\nb\t4,27\nc\t3,10\n",
        "k;Labels\na;1,2\nb;3,4\n",
        "k;label\na;3\nb;4,5\n",
        "k\tlabel\na\t1,5\nb\t2,25\n",
    ],
)
def test_possible_lists_are_warned_of(write, build, warned, content):
    build(write("a.csv", content))
    assert "may be a number or a list" in warned()


@pytest.mark.parametrize("cell", ["3,05", "-3,5", "1.000,5"])
def test_number_that_is_no_list_settles_its_column(write, build, warned, cell):
    build(write("a.tsv", f"k\tx\na\t27\nb\t3,10\nc\t{cell}\n"))
    assert warned() == ""


def test_column_that_is_no_list_settles_the_others(write, build, warned):
    build(write("a.tsv", "x\ty\n27\t0,05\n3,10\t1\n"))
    assert warned() == ""


def test_column_that_is_left_out_is_not_asked_about(write, build):
    path = write("a.tsv", "k\tlabels\na\t27\nb\t3,10\n")
    assert column(build(path, columns=["k"]), "k") == ["a", "b"]


def test_point_is_doubted_where_another_file_has_decimal_commas(write, build, warned, source):
    write("train.csv", "k;x\na;1.234,5\n")
    write("test.csv", "k;x\nb;1.500\n")
    build(source)
    assert "test.csv, line 2, column 'x': the point in '1.500'" in warned()


def test_years_of_two_digits_are_warned_of(write, build, warned):
    build(write("a.csv", "k,born\na,24/03/55\n"))
    assert "1969 to 2068" in warned()


@pytest.mark.parametrize("cell", ["$1250.50", "-£1,250", "12,50 €", "45%", "USD 5", "12 kg"])
def test_amounts_stay_text_with_a_note(write, build, cell):
    built = build(write("a.tsv", f"k\tprice\na\t{cell}\nb\t{cell}\n"))
    assert column(built, "price") == [cell, cell]
    assert "'price' is text, since its numbers have a currency or a unit" in notes(built)


@pytest.mark.parametrize("value", [{"a": [1, 2], "b": [3, 4]}, {"a": {"x": 1, "y": 2}}])
def test_object_that_may_wrap_rows_is_warned_of(write, build, warned, value):
    build(write("a.json", json.dumps(value)))
    assert "became one example" in warned()


def test_many_files_of_one_object_each_are_not_warned_of(write, build, warned, source):
    for name in "abcd":
        write(f"{name}.json", json.dumps({"objects": [{"a": 1}, {"a": 2}]}))
    build(source)
    assert warned() == ""


def test_zeros_in_place_of_json_rows_are_a_bad_row(write, refusal):
    assert "line 2: not JSON" in refusal(write("a.jsonl", '{"a": 1}\n\0\0\0\0\n{"a": 3}\n'))
