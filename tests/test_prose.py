"""Prose by `text_unit`, against Python's own reading of text."""

import gzip
import io
import itertools
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith.core.tasks import Workspace, run_here
from shardsmith.options import Options
from shardsmith.sources import text_files
from shardsmith.sources.tables.text.prose import Document, open_prose
from shardsmith.sources.tables.text.recognising import check_is_table
from shardsmith.testing import assert_matches_reference
from tests.helpers import REAL_DATA, needs_real_data, rows, tuned

UNITS = ["line", "paragraph", "file"]
STORY = 'It was late, and "cold".\nNobody came.\n\n007\n'


def plain_units(text, unit):
    text = io.StringIO(text, newline=None).read()
    lines = [line.removesuffix("\n") for line in io.StringIO(text)]
    if unit == "paragraph":
        runs = itertools.groupby(lines, lambda line: bool(line.strip(" \t")))
        return ["\n".join(run) for is_filled, run in runs if is_filled]
    return lines if unit == "line" else [text]


def stored(builder, name, split="train"):
    source = shardsmith.data_source(builder.name, split=split, data_dir=builder.data_dir_root)
    values = [example[name] for example in source]
    return [value.decode() if isinstance(value, bytes) else value for value in values]


@pytest.fixture
def reviews(write, source):
    for name in ("train/good/1", "train/good/2", "train/bad/3", "test/good/4", "test/bad/5"):
        write(f"{name}.txt", f"This is {name}.\n\nThe end, truly.\n")
    write("README.md", "About these reviews.")
    return source


@given(
    texts=st.lists(st.text('a é,"\t\n\n\r\u2028', max_size=30), min_size=1, max_size=4),
    unit=st.sampled_from(UNITS),
    piece_bytes=st.sampled_from([1, 7, 20, 1000]),
    saving=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gzip"]),
)
def test_units_are_those_of_python(tmp_path_factory, texts, unit, piece_bytes, saving):
    folder, documents = tmp_path_factory.mktemp("prose"), []
    for number, text in enumerate(texts):
        path = folder / f"{number}.txt{'.gz' if saving == 'gzip' else ''}"
        path.write_bytes(gzip.compress(text.encode()) if saving == "gzip" else text.encode(saving))
        documents.append(Document(str(path), path.stat().st_size, {"owner": str(number)}))
    options = Options(encoding="utf-16" if saving == "utf-16" else "utf-8")
    with tuned(piece_bytes=piece_bytes):
        pieces = open_prose(documents, unit, options, Workspace(run_here, folder))
    batches = [piece.read() for piece in pieces]
    found = [
        row for each in batches if each.length for row in each.cells_at(np.arange(each.length))
    ]
    assert found == [
        {"text": text, "owner": str(number)}
        for number, whole in enumerate(texts)
        for text in plain_units(whole, unit)
    ]


def test_plain_tfds_reads_each_line_as_written(write, build):
    builder = build(write("a.txt", STORY), text_unit="line")
    assert rows(builder) == [{"text": line} for line in STORY.splitlines()]


def test_folders_are_splits_and_labels(reviews, build, warned):
    builder = build(reviews, text_unit="file")
    assert builder.info.features["label"].names == ["bad", "good"]
    assert stored(builder, "label") == [0, 1, 1]
    assert stored(builder, "file_name", "test") == ["test/bad/5.txt", "test/good/4.txt"]
    assert warned() == ""


def test_prose_matches_the_reference(reviews):
    class Reviews(shardsmith.TableBuilder):
        OPTIONS = {"text_unit": "paragraph"}

    assert_matches_reference(Reviews, reviews)


def test_both_loaders_give_the_texts(write, build, data_dir):
    name = build(write("a.txt", STORY), text_unit="paragraph").name
    for loader in (shardsmith.load, shardsmith.batches):
        batches = loader(name, split="train", batch_size=2, shuffle=False, data_dir=data_dir)
        assert next(iter(batches))["text"][1] in (b"007", "007")


def test_an_archive_is_read_as_its_folder(reviews, build, tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for path in reviews.rglob("*.*"):
            archive.write(path, f"all/{path.relative_to(reviews)}")
    assert stored(build(tmp_path / "all.zip", text_unit="paragraph"), "label") == [0, 0, 1, 1, 1, 1]


def test_numbered_folders_and_files_with_no_suffix_are_classes(write, source, build):
    write("10/a", "x")
    write("2/b", "y")
    assert build(source, text_unit="file").info.features["label"].names == ["2", "10"]


def test_label_pattern_finds_classes(write, source, build):
    write("spam_1.txt", "x")
    write("ham_2.txt", "y")
    builder = build(source, text_unit="file", label_pattern="^([a-z]+)")
    assert builder.info.features["label"].names == ["ham", "spam"]


def test_split_by_keeps_a_document_together(write, source, build):
    for number in range(12):
        write(f"{number}.txt", "a\nb\nc\n")
    halves = {"train": 0.5, "test": 0.5}
    builder = build(source, text_unit="line", splits=halves, split_by="file_name")
    assert set(stored(builder, "file_name")).isdisjoint(stored(builder, "file_name", "test"))


def test_group_by_collects_the_paragraphs_of_a_file(reviews, build):
    builder = build(reviews, text_unit="paragraph", group_by="file_name")
    assert [len(texts) for texts in stored(builder, "text")] == [2, 2, 2]


def test_no_window_crosses_a_file(reviews, build):
    assert len(stored(build(reviews, text_unit="line", window=2, stride=1), "text")) == 6


def test_a_hook_can_drop_blank_lines(reviews, data_dir):
    class Filled(shardsmith.TableBuilder):
        OPTIONS = {"text_unit": "line", "shuffle": False}

        def transform(self, frame):
            return frame[frame.text != ""]

    builder = Filled(reviews, data_dir=data_dir)
    builder.download_and_prepare()
    assert stored(builder, "label") == [0, 0, 1, 1, 1, 1]


def test_a_file_beside_the_classes_is_named_and_can_be_skipped(reviews, write, refusal, build):
    write("train/urls.txt", "x")
    assert "train/urls.txt: it lies beside the class" in refusal(reviews, text_unit="file")
    assert len(stored(build(reviews, text_unit="file", unmatched="skip"), "text")) == 3


def test_a_table_beside_prose_is_a_warning(reviews, write, build, warned):
    write("stars.csv", "a,b\n1,2\n")
    build(reviews, text_unit="file")
    assert "may hold texts or labels: 'stars.csv'" in warned()


def test_prose_beside_a_table_is_a_warning(reviews, write, build, warned):
    write("stars.csv", "a,b\n1,2\n")
    build(reviews)
    assert "may be prose" in warned()


@pytest.mark.parametrize("unit", UNITS)
@pytest.mark.parametrize("piece_bytes", [4, 1000])
def test_a_bad_byte_is_placed(write, source, refusal, tune, unit, piece_bytes):
    tune(piece_bytes=piece_bytes)
    write("a.txt", "fine\n")
    write("b.txt", b"one\r\n\r\ntwo\r\ncaf\xe9\r\n")
    assert "b.txt, line 4: byte 0xe9 is not utf-8. Set encoding" in refusal(source, text_unit=unit)


def test_only_the_bad_line_is_skipped(write, build):
    builder = build(write("a.txt", b"a\ncaf\xe9\nb"), text_unit="line", bad_rows="skip")
    assert stored(builder, "text") == ["a", "b"]


def test_a_cut_gzip_file_can_be_skipped(write, source, build):
    write("a.txt.gz", gzip.compress(b"lost")[:-9])
    write("b.txt", "kept")
    builder = build(source, text_unit="file", bad_rows="skip")
    assert stored(builder, "file_name") == ["b.txt"]


def test_utf16_without_a_mark_asks_for_encoding(write, refusal):
    assert "Set encoding" in refusal(write("a.txt", STORY.encode("utf-16-le")), text_unit="file")


@pytest.mark.parametrize("unit", UNITS)
def test_a_unit_past_the_limit_is_refused(write, refusal, tune, monkeypatch, unit):
    tune(piece_bytes=10)
    monkeypatch.setattr(text_files, "MAX_ROW_BYTES", 100)
    assert f"a {unit} is longer" in refusal(write("a.txt", "x" * 50_000), text_unit=unit)


def test_an_empty_file_is_refused(write, refusal):
    assert "no text" in refusal(write("a.txt", ""), text_unit="line")


@pytest.mark.parametrize("option", [{"delimiter": ","}, {"resize": (2, 2)}, {"metadata": "a.csv"}])
def test_an_idle_option_is_refused(write, refusal, option):
    assert "does not apply to prose" in refusal(write("a.txt", "x"), text_unit="line", **option)


def test_text_unit_is_refused_for_a_frame(refusal):
    assert "text_unit is for files" in refusal(pd.DataFrame({"a": [1]}), text_unit="line")


@pytest.mark.parametrize(
    "text",
    [
        STORY,
        "Well, hello there.\nNo, thank you.\nYes, it is.\n",
        "Chapter One\n\nThe rain fell all night.\n",
        "Preface\nThe rain fell all night.\nIt did not stop.\n",
        "text\n\nThe rain fell all night.\n",
        "the cat sat on it\nthe dog ran off\n",
        "Roses  are red.  So  what?\nViolets  are blue.  They are.\n",
        "In 1850, 2,000 people left.\nBy 1900, 3,500 came back.\n",
        "今天下雨了。\n我们没有出门。\n",
        "\tThe rain fell all night\n\tIt did not stop\n",
        "One line and nothing else",
    ],
)
def test_what_may_be_prose_asks_for_text_unit(text):
    with pytest.raises(shardsmith.DataError, match="set text_unit"):
        check_is_table(text, "a.txt")


@pytest.mark.parametrize(
    "text",
    [
        "text\nIt was late, and cold.\nNobody came at all.\n",
        "Review\nIt was late.\n",
        "Temperature\n1.5\n2.5\n",
        "name\nAnn\nBob\n",
        'text,label\n"It was late, and cold.",a\nNobody came.,b\n',
        "What did you think?\tMood\nIt was late.\tsad\n",
        "first name, home town\nAnn Lee, New York\n",
        "Export of the third quarter\n\nx;y\n1;2\n3;4\n",
        "x   y\n1   2\n3   4\n",
    ],
)
def test_a_table_is_not_taken_for_prose(text):
    assert check_is_table(text, "a.txt") == []


def test_a_list_of_words_warns_of_its_header(write, build, warned):
    build(write("a.txt", "apple\npear\nplum\n"))
    assert "'apple' was taken for the header" in warned()


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a"])
def test_a_file_or_folder_of_prose_asks_for_text_unit(write, source, refusal, name):
    assert "set text_unit" in refusal(write(name, STORY))
    assert "set text_unit" in refusal(source)


def test_header_settles_that_a_text_is_a_table(write, build):
    builder = build(write("a.txt", "Opinion\nIt was far too late.\n"), header=True)
    assert stored(builder, "Opinion") == ["It was far too late."]


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.MP4", b"x", "video"),
        ("a.pdf", b"%PDF-1.7", "PDF"),
        ("scan", bytes(128) + b"DICM", "DICOM"),
        ("a.pkl", b"x", "pickle"),
        ("a.db", b"SQLite format 3\0", "SQLite"),
        ("a.nii.gz", gzip.compress(b"x", mtime=0), "NIfTI"),
    ],
)
def test_an_unread_format_is_named(write, source, refusal, name, content, kind):
    path, sentence = write(name, content), f"is {kind}, which shardsmith does not read"
    assert sentence in refusal(path)
    assert sentence in refusal(source)
    assert sentence in refusal(path, text_unit="file")


@pytest.mark.parametrize("names", ["zarr.json t/c/0", ".zgroup t/0.0", "a.zarr/zarr.json"])
def test_a_zarr_store_is_named(write, source, refusal, names):
    for name in names.split():
        write(name, '{"zarr_format": 3}')
    assert "is Zarr" in refusal(source)


def test_videos_beside_a_table_are_a_warning(write, source, build, warned):
    for name in ("a.mp4", "b.mp4", "clips.csv"):
        write(name, "x\n1\n")
    build(source)
    assert "are video" in warned()


@needs_real_data
def test_shakespeare_has_the_paragraphs_of_a_plain_parser(build, refusal):
    path = REAL_DATA / "shakespeare/input.txt"
    assert "set text_unit" in refusal(path)
    builder = build(path.parent, text_unit="paragraph")
    batch = next(iter(builder.as_dataset(split="train", batch_size=10_000)))
    texts = [text.decode() for text in batch["text"].numpy()]
    assert texts == re.split(r"\n\n+", path.read_text().strip("\n"))
