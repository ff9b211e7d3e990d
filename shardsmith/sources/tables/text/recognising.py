"""Tells prose from a table, in a file whose name does not say which it is."""

import re

from shardsmith.errors import DataError, Problem, short_repr
from shardsmith.sources.tables.csv import dialects, titles
from shardsmith.sources.tables.csv.samples import FILE_NAME, VALUE, Sample
from shardsmith.sources.tables.csv.table_top import OTHER_FORMAT

UNIT_ADVICE = "set text_unit to line, paragraph or file, whichever is one example"

_USUAL_NAME = re.compile(
    r"(text|sentence|review|comment|tweet|message|question|prompt|title|content|body|name|word"
    r"|label|class|category|id|value|url|path|file|description|caption)s?|\w*_\w+|\w",
    re.IGNORECASE,
)
_PLAIN_NAME = re.compile(r"[a-z][a-z\d]*")
# Three words, the end of a sentence, or a run of a script that has no spaces.
_SENTENCE = re.compile(
    r"([^\W\d]\S*\s+){2}\S*[^\W\d]|[^\W\d]{2}[.!?]['\"\u201d]?$|[\u3002\uff01\uff0c\uff1f]"
    r"|[\u0e00-\u0e7f\u3040-\u9fff]{12}"
)
_TIGHT_DELIMITER = re.compile(r"[,;](?![\s\d]|$)")  # Prose puts a space after these.
_EVEN_SHARE = 0.9


def check_is_table(head: str, file: str) -> list[str]:
    """Refuses a text that may be prose, and returns a warning for one that may be a plain list.

    Args:
        head: The first lines of the text.
        file: What messages call it.
    """
    if "\0" in head or OTHER_FORMAT.match(head):
        return []  # The table's reader says what is wrong with these.
    delimiter = dialects.find_delimiters(head, quoting=True, usual=",")[0]
    sample = Sample.of(head, delimiter, quoting=True)
    if not sample.rows:
        return []
    sample = Sample(sample.rows[titles.count_title_rows(sample) :])
    lines = head.split("\n")
    first = lines[sample.rows[0].line].strip()
    below = [line.strip() for line in lines[sample.rows[0].line + 1 :]]
    if _has_columns(sample, delimiter, first) or _holds_values(below or [first]):
        return []

    filled = list(filter(None, below))
    has_sentences = 4 * sum(bool(_SENTENCE.search(line)) for line in filled) > len(filled)
    is_set_apart = bool(filled) and not below[0]  # As a title is from its first paragraph.
    name = first.strip('"')
    if _USUAL_NAME.fullmatch(name) or (_PLAIN_NAME.fullmatch(name) and has_sentences):
        if not is_set_apart or not has_sentences:
            return []
    elif not has_sentences and not _SENTENCE.search(first):
        reason = (
            f"{short_repr(first)} was taken for the header of a table. Set header to true if it "
            "is one, or text_unit to line if every line is an example."
        )
        return [str(Problem(file, reason, line=1))]
    reason = (
        f"this may be prose, and not a table. For prose, {UNIT_ADVICE}. For a table, set header "
        "to true if its first row names the columns, or to false if not."
    )
    raise DataError(Problem(file, reason))


def _has_columns(sample: Sample, delimiter: str, first_line: str) -> bool:
    """Tells whether a delimiter cuts the rows in a way that punctuation would not."""
    names = sample.rows[0].filled_cells
    is_only_indented = all(len(row.filled_cells) < 2 for row in sample.rows)
    if len(sample.rows[0].cells) < 2 or (is_only_indented and len(sample.rows) > 1):
        return False
    even_share = sum(len(row.cells) == sample.width for row in sample.rows) / len(sample.rows)
    ends_as_sentence = first_line.endswith((".", "!", "?"))
    has_values = bool(sample.tops_of_value_columns()) and not ends_as_sentence
    if sample.width > 1 and (delimiter in "\t|" or has_values) and even_share >= 0.5:
        return True
    are_names = not any(map(_SENTENCE.search, names)) and not ends_as_sentence
    if are_names and (delimiter in "\t|" or _TIGHT_DELIMITER.search(first_line)):
        return True
    is_even = sample.width > 1 and even_share >= _EVEN_SHARE
    return is_even and (are_names or bool(_TIGHT_DELIMITER.search(first_line)))


def _holds_values(lines: list[str]) -> bool:
    """Tells whether most lines are numbers, dates or the names of files."""
    filled = list(filter(None, lines))
    values = [line for line in filled if VALUE.fullmatch(line) or FILE_NAME.fullmatch(line)]
    return 2 * len(values) > len(filled)
