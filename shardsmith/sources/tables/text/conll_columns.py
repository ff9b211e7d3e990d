"""Finds, from its first lines, whether a text is CoNLL, and which columns it has."""

import collections
import dataclasses
import re
from collections.abc import Sequence

from shardsmith.errors import DataError, Problem, counted
from shardsmith.options import Options

DOCUMENT_START = "-DOCSTART-"
# These are comments even if they have as many cells as a token's line.
SURE_COMMENT = r"^# ?[^ \t]+ = |^# (id|newdoc|newpar) "

_UNIVERSAL = ("id", "tokens", "lemmas", "upos", "xpos", "feats", "heads", "deprels", "deps", "misc")
_UNIVERSAL_LABELS = ("upos", "xpos", "deprels")
_UNIVERSAL_COMMENTS = ("sent_id", "text")
_USUAL_NAMES = {
    1: ("tokens",),
    2: ("tokens", "tags"),
    3: ("tokens", "pos_tags", "tags"),
    4: ("tokens", "pos_tags", "chunk_tags", "tags"),
}
_TEXT_NAMES = re.compile(r"(token|word|form|lemma|feat|dep|id|head)s?|misc", re.IGNORECASE)
_WORD_ID = re.compile(r"\d+([-.]\d+)?")
_SPAN_TAG = re.compile(r"O|[BIESLU](-\S+)?")
_BLOCK_END = re.compile(r"\n[ \t\n]*\n")


@dataclasses.dataclass(frozen=True)
class ConllColumns:
    """Says how to read the lines of one file.

    Attributes:
        delimiter: What sets the cells apart. A space stands for any run of spaces and tabs.
        names: The feature of each column, or "" for one that only counts the tokens.
        labels: The features that hold classes.
        is_universal: Whether the columns are those of CoNLL-U.
        comments: The keys of the comments that become features, as in `# text = Hello`.
    """

    delimiter: str
    names: Sequence[str]
    labels: Sequence[str]
    is_universal: bool = False
    comments: Sequence[str] = ()


def is_surely_conll(head: str) -> bool:
    """Tells whether a text begins with sentences whose every token has a tag such as `B-PER`."""
    if head.lstrip().startswith(DOCUMENT_START):
        return True
    sentences = _sentences(head, _delimiter_of(head))
    rows = [row for sentence in sentences for row in sentence]
    if not rows or len(set(map(len, rows))) > 1 or len(rows[0]) < 2:
        return False
    if len(rows[0]) == len(_UNIVERSAL) and _is_numbered(sentences):
        return len(sentences) > 1 or "# text =" in head
    tags = [row[-1] for row in rows]
    has_spans = any("-" in tag for tag in tags)
    return len(sentences) > 1 and has_spans and all(map(_SPAN_TAG.fullmatch, tags))


def find_columns(head: str, file: str, options: Options) -> ConllColumns:
    """Names the columns that most of the first lines have."""
    delimiter = options.delimiter or _delimiter_of(head)
    sentences = _sentences(head, delimiter)
    widths = collections.Counter(len(row) for sentence in sentences for row in sentence)
    width_if_empty = len(options.column_names) if options.column_names else 1
    width = max(widths, key=lambda each: widths[each], default=width_if_empty)
    is_numbered = width > 1 and _is_numbered(sentences)
    is_universal = is_numbered and width == len(_UNIVERSAL)

    if names := options.column_names:
        if len(names) != width or len(set(names)) < width:
            reason = f"it has {counted(width, 'column')}. Give column_names a name for each."
            raise DataError(Problem(file, reason))
        after_tokens = names[2:] if is_numbered else names[1:]
        labels = [name for name in after_tokens if not _TEXT_NAMES.fullmatch(name)]
        return ConllColumns(delimiter, names, labels, is_universal)
    if is_universal:
        keys = [key for key in _UNIVERSAL_COMMENTS if re.search(f"(?m)^# ?{key} ?=", head)]
        return ConllColumns(delimiter, ("", *_UNIVERSAL[1:]), _UNIVERSAL_LABELS, True, keys)
    if not is_numbered and width in _USUAL_NAMES:
        return ConllColumns(delimiter, _USUAL_NAMES[width], _USUAL_NAMES[width][1:])
    if is_numbered:  # Such files put their main tags first.
        others = [f"column_{number}" for number in range(4, width + 1)]
        names = ["", "tokens", "tags", *others][:width]
    else:
        names = ["tokens", *(f"column_{number}" for number in range(2, width)), "tags"]
    return ConllColumns(delimiter, names, ["tags"] if "tags" in names else [])


def _delimiter_of(head: str) -> str:
    lines = [line.rstrip() for line in head.split("\n") if line.strip() and line[0] != "#"]
    return "\t" if 2 * sum("\t" in line for line in lines) > len(lines) else " "


def _sentences(head: str, delimiter: str) -> list[list[list[str]]]:
    """Returns the cells of each sentence's lines, without those that may be comments."""
    sentences = []
    for block in _BLOCK_END.split(head):
        lines = [line.rstrip(" \t") for line in block.split("\n") if line.strip()]
        lines = [line for line in lines if not _may_be_no_token(line)]
        if delimiter == " ":
            sentences.append([re.findall(r"[^ \t]+", line) for line in lines])
        else:
            sentences.append([line.split(delimiter) for line in lines])
    return list(filter(None, sentences))


def _may_be_no_token(line: str) -> bool:
    if line.startswith(DOCUMENT_START) or re.match(SURE_COMMENT, line):
        return True
    return line.startswith("# ") and not _SPAN_TAG.fullmatch(line.split()[-1])


def _is_numbered(sentences: list[list[list[str]]]) -> bool:
    """Tells whether the first column counts the tokens of each sentence."""
    firsts = [row[0] for sentence in sentences for row in sentence if not row[0].startswith("#")]
    counting = [
        sentence
        for sentence in sentences
        if (numbers := [row[0] for row in sentence if row[0].isdecimal()])
        and numbers == [str(number) for number in range(1, len(numbers) + 1)]
    ]
    ids = sum(bool(_WORD_ID.fullmatch(first)) for first in firsts)
    return 2 * len(counting) > len(sentences) and 4 * ids > 3 * len(firsts)
