"""An append reads the rows that were added at the end of a file, as it read those before them."""

import gzip
import io
import re

import openpyxl
import pandas as pd
import pytest

import shardsmith
from shardsmith.sources import fingerprints, growth, resaving
from shardsmith.sources.tables.csv import delimited_format
from shardsmith.sources.tables.text import prose
from shardsmith.storage import paths
from tests.helpers import stored_rows

LINE, PARAGRAPH = {"text_unit": "line"}, {"text_unit": "paragraph"}


@pytest.fixture
def grow(write, build):
    """Builds a file's first content, appends each later one, and returns the stored rows."""

    def grow(name, first, *later, **options):
        builder = build(write(name, first), name="grown", **options)
        for content in later:
            builder = build(write(name, content), name="grown", append=True, **options)
        return stored_rows(builder)

    return grow


@pytest.fixture
def refused(grow):
    def refused(*arguments, **options):
        with pytest.raises(shardsmith.DataError) as raised:
            grow(*arguments, **options)
        return str(raised.value)

    return refused


@pytest.fixture(params=["one piece", "many pieces"])
def any_size(request, tune):
    if request.param == "many pieces":
        tune(piece_bytes=8)


def values(rows, name):
    return [row[name] for row in rows]


def workbook(*rows):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(stream)
    return stream.getvalue()


def packed(text):
    return gzip.compress(text.encode(), mtime=0)


GROWN = {
    "csv": ("a.csv", "n,t\n1,a\n", '2,"b\n\nc,d\ne"\n3,f\n', {}),
    "no last line end": ("a.csv", "n,t\n1,a", "\n2,b", {}),
    "half a CRLF": ("a.csv", "\ufefft\r\nab\r", "\ncd\r\n", {}),
    "blank cells at the seam": ("a.csv", "t\nab\n\n", "\ncd\n\n", {}),
    "no header": ("a.tsv", "1\ta\n", "2\tb\n", {"column_names": ["n", "t"]}),
    "a title": ("a.csv", "Sales\n\nn;t\n1;a\n2;b\n3;c\n", "4;d,e\n", {}),
    "padded": ("a.csv", "n | t\n1 | a\n2 | b\n", "3 | c\n", {}),
    "aligned": ("a.dat", "n   t     u\n1   a b   x\n2   c     y\n", "3   d e   z\n", {}),
    "a filled margin": ("a.csv", "n,\n" + "1,\n" * 101 + "2,x\n", "3,y\n", {}),
    "jsonl": ("a.jsonl", '{"n": 1, "t": "a"}', '\n\n{"t": "b", "n": 2}\n', {}),
    "conll": ("a.conll", "Ann B-PER\nran O\n", "\nBo B-PER\n\nsat O\n", {}),
    "lines": ("a.txt", "one\n\n", "\ntwo\nthree", LINE),
    "half a CRLF in lines": ("a.txt", "one\r", "\ntwo\r\n", LINE),
    "only blank lines": ("a.conll", "Ann B-PER\nran O\n", " \n\n", {}),
    "tokens that count": ("a.conll", "Ann B-PER\nran O\n", "\n1 O\n2 O\n3 O\n", {}),
    "paragraphs": ("a.txt", "one\ntwo\n \n", "three\n\nfour\nfive\n", PARAGRAPH),
    "only empty cells": ("a.csv", "n,t\n1,a\n", ",\n", {}),
    "only a cell of spaces": ("a.csv", "t\nab\n", " \n", {}),
    "only spaces": ("a.csv", "n,t\n1,a\n", " \n", {}),
    "only spaces, aligned": ("a.dat", "n   t     u\n1   a b   x\n2   c     y\n", "  \n", {}),
    "only spaces in jsonl": ("a.jsonl", '{"n": 1}\n', " \n", {}),
    "only line ends": ("a.csv", "n,t\n1,a", "\n\n", {}),
}


@pytest.mark.parametrize("case", GROWN)
def test_a_grown_file_gives_the_rows_of_a_full_build(grow, build, source, tune, case):
    name, old, added, options = GROWN[case]
    tune(piece_bytes=max(8, len(old) // 2))
    assert grow(name, old, old + added, **options) == stored_rows(build(source / name, **options))


@pytest.mark.parametrize(
    ("name", "save", "options"),
    [
        ("a.csv.gz", packed, {}),
        ("a.csv", lambda text: text.encode("utf-16"), {"encoding": "utf-16"}),
        ("a.txt.gz", packed, LINE),
        ("a.xlsx", lambda text: workbook(*zip(text.split())), {}),
    ],
)
def test_a_file_may_be_saved_again_with_more_rows(grow, name, save, options):
    rows = grow(name, *map(save, ["text\né\n", "text\né\nü\n", "text\né\nü\nñ\n"]), **options)
    assert values(rows, "text")[-3:] == ["é", "ü", "ñ"]


def styled(text, style):
    mark, line_end, last = style
    return mark + text.replace("|", line_end) + (line_end if last else "")


STYLES = {"unix": ("", "\n", True), "excel": ("\ufeff", "\r\n", True), "bare": ("", "\r\n", False)}


@pytest.mark.parametrize(
    ("first", "later"), [("unix", "excel"), ("excel", "bare"), ("bare", "unix")]
)
def test_an_editor_may_change_the_mark_and_the_line_ends(grow, monkeypatch, first, later):
    monkeypatch.setattr(resaving, "_CHUNK_BYTES", 5)
    monkeypatch.setattr(fingerprints, "_READ_BYTES", 2)
    monkeypatch.setattr(fingerprints, "BLOCK_BYTES", 4)
    texts = ["n;t|1;é|2;b" + added for added in ("", "|3;c", "|3;c|4;d", "|3;c|4;d")]
    styles = [STYLES[name] for name in (first, later, first, later)]
    assert values(grow("a.csv", *map(styled, texts, styles)), "t") == ["é", "b", "c", "d"]


def test_a_file_that_was_saved_again_is_still_judged_by_its_first_rows(grow):
    old = "n;x\n1;ab\n2;cd\n"
    longer = "\ufeff" + (old + "3;2,5\n").replace("\n", "\r\n")
    rows = grow("a.csv", old, longer, longer + "4;3,5\r\n")
    assert values(rows, "x") == ["ab", "cd", "2,5", "3,5"]


def test_an_edit_is_refused_though_the_line_ends_changed_too(refused):
    assert "does not begin with" in refused("a.csv", "n,t\n1,a\n", "n,t\r\n1,b\r\n2,c\r\n")


def test_a_bad_row_has_its_line_after_the_line_ends_changed(refused):
    assert "a.csv, line 4" in refused("a.csv", "n,t\n1,a\n", "n,t\r\n1,a\r\n2,b\r\n3\r\n")


def test_a_large_packed_text_grows(grow, tune):
    tune(piece_bytes=8)
    rows = grow("a.txt.gz", packed("one\n"), packed("one\ntwo\n"), **LINE)
    assert values(rows, "text") == ["one", "two"]


def test_a_grown_workbook_has_its_warnings(grow, warned):
    grow("a.xlsx", workbook(["t"], ["ab"]), workbook(["t"], ["ab"], ["#N/A"]))
    assert "an error such as #N/A" in warned()


def test_a_gzip_member_may_be_added(grow):
    old = packed("t\nab\n")
    assert values(grow("a.csv.gz", old, old + packed("cd\n")), "t") == ["ab", "cd"]


@pytest.mark.parametrize("is_read_in_place", [False, True])
def test_a_file_in_s3_grows(bucket, build, is_read_in_place):
    scratch_dir = f"{bucket}/scratch" if is_read_in_place else None
    for text in (b"t\nab\n", b"t\nab\ncd\n"):
        paths.write_bytes(f"{bucket}/a.csv", text)
        builder = build(f"{bucket}/a.csv", name="grown", append=True, scratch_dir=scratch_dir)
    assert values(stored_rows(builder), "t") == ["ab", "cd"]


def test_new_files_of_prose_follow_the_old_ones(write, build, source):
    write("pos/b.txt", "good\n")
    write("spam/a.txt", "buy\n")
    build(source, name="grown", **LINE)
    write("neg/a.txt", "bad\n")
    write("pos/b.txt", "good\nfine\n")
    rows = stored_rows(build(source, name="grown", append=True, **LINE))
    expected = [("good", 0), ("buy", 1), ("fine", 0), ("bad", 2)]
    assert [(row["text"], row["label"]) for row in rows] == expected


# What was guessed stays as it was.


def test_the_order_of_day_and_month_is_frozen(grow, any_size):
    old = "n,day\n1,25/03/2020\n2,26/03/2020\n"
    rows = grow("a.csv", old, old + "3,01/02/2021\n", old + "3,01/02/2021\n4,03/04/2021\n")
    assert values(rows, "day")[2:] == ["2021-02-01", "2021-04-03"]


def test_the_decimal_mark_is_frozen(grow, any_size):
    old = "n;x\n1;2,5\n999;0,25\n2;0,5\n"
    assert grow("a.csv", old, old + "1.000;1.500\n")[-1] == {"n": 1000, "x": 1500}


def test_text_stays_text_whatever_follows_it(grow):
    old = "n;x\n1;ab\n"
    longer = old + "2;2,5\n" * 9
    assert grow("a.csv", old, longer, longer + "3;3,5\n")[-1]["x"] == "3,5"


def test_an_earlier_file_puts_the_points_of_a_new_one_in_doubt(write, build, source, warned):
    write("a.csv", "n;x\n1;2,5\n")
    build(source, name="grown")
    write("b.csv", "n;x\n2;1.500\n")
    build(source, name="grown", append=True)
    assert "a.csv has decimal commas" in warned()


def test_a_large_file_is_not_settled_again(grow, write, build, tune, monkeypatch):
    tune(piece_bytes=8)
    old = "n;x\n1;2,5\n2;0,5\n3;1,5\n"
    grow("a.csv", old)
    monkeypatch.delattr(delimited_format, "settle")
    builder = build(write("a.csv", old + "4;4,5\n"), name="grown", append=True)
    assert stored_rows(builder)[-1] == {"n": 4, "x": 4.5}


# Refusals.


@pytest.mark.parametrize(
    ("name", "old", "added", "options", "line"),
    [
        ("a.csv", 'n,t\r\n1,"a\r\nb"\r\n\r\n', "2,c\r\n3\r\n", {}, 6),
        ("a.csv", "n, t\n1, a\n2, b", "\n3, c\n4\n", {}, 5),
        ("a.csv", "t,n\na,1\nb,2\n", "Total,3\n", {}, 4),
        ("a.jsonl", '\n{"n": 1}\n\n', '{"n": 2}\n{"n": 3}\n{"n"\n', {}, 6),
        ("a.conll", "Ann B-PER\nran O\n\n", "Bo B-PER\n\nsat O\n\nx y z\n", {}, 8),
        ("a.txt", "one\rtwo\r", "three\rfour\r\xff", LINE, 5),
    ],
)
def test_a_bad_row_has_its_line_in_the_whole_file(
    refused, tune, monkeypatch, name, old, added, options, line
):
    tune(piece_bytes=8)
    monkeypatch.setattr(fingerprints, "BLOCK_BYTES", 4)  # Both part a CR from its LF.
    monkeypatch.setattr(growth, "_READ_BYTES", 2)
    monkeypatch.setattr(fingerprints, "_READ_BYTES", 2)
    message = refused(name, old, (old + added).encode("latin-1"), **options)
    assert f"{name}, line {line}" in message


def parquet(*numbers):
    return pd.DataFrame({"n": numbers}).to_parquet()


@pytest.mark.parametrize(
    ("name", "old", "new", "options", "reason"),
    [
        ("a.csv", "n,t\n1,a\n", "n,t\n1,b\n2,c\n", {}, "does not begin with"),
        ("a.csv", "n,t\n1,a\n2,b\n", "n,t\n1,a\n", {}, "does not begin with"),
        ("a.csv.gz", packed("t\nab\n"), packed("t\nxy\ncd\n"), {}, "does not begin with"),
        ("a.csv", "n,t\n1,a", "n,t\n1,ab\n2,c\n", {}, "line 2: this line is stored"),
        ("a.txt", "one\n", "one\ntwo\n", PARAGRAPH, "line 2: this line goes on with a paragraph"),
        ("a.conll", "Ann B-PER\n", "Ann B-PER\nran O\n", {}, "goes on with a sentence"),
        ("a.txt", "one\n", "one\ntwo\n", {"text_unit": "file"}, "changed"),
        ("a.json", '[{"n": 1}]\n', '[{"n": 1}]\n{"n": 2}', {}, "one JSON value"),
        (
            "a.json",
            '{"rows": [{"n": 1}]}\n',
            '{"rows": [{"n": 1}]}\n{"n": 2}',
            {},
            "one JSON value",
        ),
        ("a.parquet", parquet(1), parquet(1, 2), {}, "a file of their own"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_change_to_old_rows_is_refused(refused, name, old, new, options, reason):
    assert reason in refused(name, old, new, **options)


@pytest.mark.parametrize("old", ["", "n,t\n"])
def test_a_part_that_had_no_rows_is_refused(write, refusal, build, source, old):
    write("part-00000.csv", "n,t\n1,a\n")
    write("part-00001.csv", old)
    build(source, name="grown")
    write("part-00001.csv", "n,t\n2,b\n")
    assert "it had no rows" in refusal(source, name="grown", append=True)


def test_a_packed_text_whose_digest_was_not_kept_is_refused(refused, monkeypatch):
    monkeypatch.setattr(prose, "_MAX_FILES_READ_TWICE", 0)
    assert "no digest" in refused("a.txt.gz", packed("one\n"), packed("one\ntwo\n"), **LINE)


@pytest.mark.parametrize("new", ["t\nxy\n", "t\nabc\n"])
def test_a_refusal_names_every_changed_file(write, refusal, build, source, new):
    for name in ("a.csv", "b.csv"):
        write(name, "t\nab")
    build(source, name="grown")
    for name in ("a.csv", "b.csv"):
        write(name, new)
    assert re.findall(r"\w\.csv", refusal(source, name="grown", append=True)) == ["a.csv", "b.csv"]


def test_a_refusal_names_the_way_out(refused):
    assert "build without append" in refused("a.csv", "n,t\n1,a", "n,t\n1,ab\n")


def test_a_line_end_mends_a_row_that_ran_into_the_last(refused, write, build):
    refused("a.csv", "n,t\n1,a", "n,t\n1,a2,b\n")
    builder = build(write("a.csv", "n,t\n1,a\n2,b\n"), name="grown", append=True)
    assert values(stored_rows(builder), "t") == ["a", "b"]
