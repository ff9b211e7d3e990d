"""CoNLL as sentences of tokens and tags, against a plain parser."""

import gzip
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import shardsmith
from shardsmith.options import Options
from shardsmith.sources.tables.text.conll import ConllFormat
from shardsmith.testing import assert_matches_reference
from tests.helpers import REAL_DATA, needs_real_data, rows, tuned

NEWS = """-DOCSTART- -X- -X- O

Ada NNP B-NP B-PER
left VBD B-VP O

# # B-NP O
" " O O
"""
TREEBANK = """# sent_id = a1
# text = Vamos al mar
1	Vamos	ir	VERB	_	Mood=Ind	0	root	_	_
2-3	al	_	_	_	_	_	_	_	_
2	a	a	ADP	_	_	4	case	_	_
3	el	el	DET	_	_	4	det	_	_
4	mar	mar	NOUN	_	_	1	obl	_	_

# sent_id = a2
1	10 000	#	NUM	_	_	_	root	_	_
"""
TOKENS = st.sampled_from(["a", "#", "#tag", '"', "é", ",", "NA", "=", "\u00a0", "_"])
SENTENCES = st.lists(st.tuples(TOKENS, st.sampled_from(["O", "B-x"])), min_size=1, max_size=4)


def read(path, **options):
    table = ConllFormat().open(str(path), Options(**options), path.with_name("scratch"))
    batches = [piece.read() for piece in table.pieces]
    assert [problem for batch in batches for problem in batch.problems] == []
    return [row for each in batches if each.length for row in each.cells_at(np.arange(each.length))]


@given(
    sentences=st.lists(SENTENCES, min_size=1, max_size=5),
    delimiter=st.sampled_from(["\t", " ", "   "]),
    gap=st.sampled_from(
        ["\n", "\t\n", "\n\n", "\n-DOCSTART- O\n\n", "\n# id = 7\n", "\n# a b c\n"]
    ),
    line_end=st.sampled_from(["\n", "\r\n", "\r", " \n"]),
    piece_bytes=st.sampled_from([1, 20, 1000]),
)
def test_sentences_come_back(tmp_path_factory, sentences, delimiter, gap, line_end, piece_bytes):
    blocks = ["".join(f"{delimiter.join(row)}\n" for row in sentence) for sentence in sentences]
    path = tmp_path_factory.mktemp("conll") / "a.conll"
    path.write_bytes(gap.join(blocks).replace("\n", line_end).encode("utf-8-sig"))
    with tuned(piece_bytes=piece_bytes):
        found = read(path)
    assert [list(zip(row["tokens"], row["tags"], strict=True)) for row in found] == sentences


def test_a_txt_file_of_conll_2003_is_recognised(write, build):
    builder = build(write("a.txt", NEWS))
    assert builder.info.features["tags"].names == ["B-PER", "O"]
    assert rows(builder) == [
        {"tokens": ["Ada", "left"], "pos_tags": [2, 3], "chunk_tags": [0, 1], "tags": [0, 1]},
        {"tokens": ["#", '"'], "pos_tags": [1, 0], "chunk_tags": [0, 2], "tags": [1, 1]},
    ]


def test_a_table_with_a_header_stays_a_table(write, build):
    builder = build(write("a.txt", "word\ttag\nAda\tB-PER\n\nleft\tO\n"))
    assert set(builder.info.features) == {"word", "tag"}


def test_text_unit_reads_any_file_as_conll(write, source, build):
    write("train.tsv.gz", gzip.compress(b"a\tDET\n\nb\tNOUN\n"))
    write("test.tsv", "c\n")
    builder = build(source, text_unit="conll", files="*.tsv*")
    counts = {name: split.num_examples for name, split in builder.info.splits.items()}
    assert counts == {"train": 2, "test": 1}


def test_conllu_has_words_heads_and_comments(write):
    first, second = read(write("a.conllu", TREEBANK))
    assert first["tokens"] == ["Vamos", "a", "el", "mar"]
    assert first["heads"] == [0, 4, 4, 1]
    assert first["text"] == "Vamos al mar"
    assert second["tokens"] == ["10 000"]
    assert second["heads"] == [-1]
    assert second["sent_id"] == "a2"
    assert second["text"] is None


def test_ranges_of_words_are_a_warning(write, build, warned):
    build(write("a.conllu", TREEBANK))
    assert "line 4: lines with ids such as 1-2" in warned()


def test_conll_matches_the_reference(write):
    class Treebank(shardsmith.TableBuilder):
        pass

    assert_matches_reference(Treebank, write("a.conllu", TREEBANK))


def test_a_column_that_counts_is_not_the_tokens(write):
    path = write("a.iob2", "#\tsource\t2009\n1\tAda\tB-PER\tO\n2\tleft\tO\tO\n")
    assert read(path) == [
        {"tokens": ["Ada", "left"], "tags": ["B-PER", "O"], "column_4": ["O"] * 2}
    ]


def test_column_names_and_class_names_apply(write, build):
    names = {"column_names": ["words", "pos", "chunk", "ner"], "columns": ["words", "ner"]}
    builder = build(write("a.conll", NEWS), class_names={"ner": ["O", "B-PER"]}, **names)
    assert rows(builder)[0] == {"words": ["Ada", "left"], "ner": [1, 0]}


def test_tags_stay_labels_through_a_hook(write, data_dir):
    class Short(shardsmith.TableBuilder):
        def transform(self, frame):
            return frame[["tokens", "tags"]]

    builder = Short(write("a.conll", NEWS), data_dir=data_dir)
    builder.download_and_prepare()
    assert builder.info.features["tags"].names == ["B-PER", "O"]


@pytest.mark.parametrize("line", [b"#lost", b"caf\xe9\tO", b"a\tb\tO", b"# remark"])
def test_a_bad_line_is_placed_and_costs_its_sentence(write, refusal, build, tune, line):
    tune(piece_bytes=8)
    path = write("a.conll", b"\na\tO\n\nb\tO\nc\tO\n\nd\tO\n" + line + b"\n\ne\tO\n")
    assert "a.conll, line 8: " in refusal(path)
    assert build(path, bad_rows="skip").info.splits["train"].num_examples == 3


def test_a_file_with_no_blank_lines_is_a_warning(write, build, warned):
    build(write("a.conll", "a O\n" * 2001))
    assert "Put a blank line after each sentence" in warned()


@needs_real_data
def test_wnut17_has_the_sentences_of_a_plain_parser(build, data_dir):
    builder = build(REAL_DATA / "wnut17")
    classes = builder.info.features["tags"].names
    for split, name in {"train": "wnut17train.conll", "validation": "emerging.dev.conll"}.items():
        lines = (REAL_DATA / "wnut17" / name).read_text(encoding="utf-8").split("\n")
        runs = itertools.groupby(lines, lambda line: bool(line.strip()))
        found = [
            [
                f"{token.decode()}\t{classes[tag]}"
                for token, tag in zip(each["tokens"], each["tags"], strict=True)
            ]
            for each in shardsmith.data_source(builder.name, split=split, data_dir=data_dir)
        ]
        assert found == [list(run) for is_filled, run in runs if is_filled]


def test_a_table_beside_tagged_sentences_is_what_is_read(write, build, source):
    write("people.csv", "name,age\nAda,20\nBo,10\n")
    write("sample.conll", "Ada B-PER\n\n")
    assert list(build(source).info.features) == ["name", "age"]
