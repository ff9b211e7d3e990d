"""Finds, from a file's first rows, what separates its cells."""

import re

from shardsmith.sources.tables.csv.samples import FILE_NAME, NUMBER, SAMPLE_ROWS, VALUE, Sample
from shardsmith.sources.tables.csv.titles import count_title_rows

ALIGNED = " "  # The delimiter of columns that runs of spaces set apart.

_DELIMITERS = ",\t;|"
_QUOTED = re.compile(r'"[^"]*"')
_DELIMITER_OR_QUOTE = re.compile(f'[{_DELIMITERS}"]')
_TITLE_ROW_PENALTY = 0.001  # It is so small that it only breaks ties.


def find_delimiters(text: str, quoting: bool, usual: str) -> list[str]:
    """Returns the delimiter that splits the rows most evenly, and then any that do so equally.

    Of several, the one that gives the most clean cells comes first, then the one that
    gives the fewest others, and then the usual one. A cell is clean if it is a number, or holds
    no delimiter and no quote. So `1,5;2,5` is two numbers, and not `1`, `5;2` and `5`.

    Args:
        text: The first lines of a file.
        quoting: Whether quotes may enclose cells.
        usual: The delimiter that the file's name suggests.
    """
    delimiters = list(dict.fromkeys(usual + _DELIMITERS))
    samples = {
        delimiter: Sample.of(text, delimiter, quoting)
        for delimiter in delimiters
        if delimiter in text
    }
    evenness = {delimiter: _evenness(sample) for delimiter, sample in samples.items()}
    best = max(evenness.values(), default=0)
    if best < 1 and _looks_aligned(text):
        return [ALIGNED]
    if best <= 0:  # There is one column, or the rows disagree with their header.
        first_line = re.split(r"[\r\n]", _QUOTED.sub("", text), maxsplit=1)[0]
        return [max(delimiters, key=first_line.count)]
    tied = [delimiter for delimiter in samples if evenness[delimiter] == best]
    if len(tied) == 1:
        return tied
    winner, *rivals = sorted(tied, key=lambda each: _cleanness(samples[each]), reverse=True)
    unquoted = _QUOTED.sub("", text) if quoting else text
    return [winner, *(rival for rival in rivals if rival in unquoted)]


def is_padded(text: str, delimiter: str) -> bool:
    """Tells whether a space follows every delimiter, and so is part of it."""
    lines = _QUOTED.sub('"', text).splitlines()[:SAMPLE_ROWS]
    rows = [line for line in lines if delimiter in line.strip(f"{delimiter} ")]
    if not rows:
        return False
    mark = re.escape(delimiter)
    allowed_after = f" {mark}"
    if f"{delimiter} " in rows[0]:
        # Under a padded header, a quote may hug its delimiter: most readers insist on that.
        allowed_after += '"'
    unpadded = re.compile(f"{mark}[^{allowed_after}]")
    if len(rows) > 2:
        rows = rows[1:]  # With enough rows to judge by, the header need not be padded.
    return not any(unpadded.search(row) for row in rows)


def _evenness(sample: Sample) -> float:
    """Returns the share of the rows, from the header on, that have the usual number of cells."""
    title_rows = count_title_rows(sample)
    rows = sample.rows[title_rows:]
    width = sample.width
    if width < 2 or len(rows[0].cells) < 2:
        return 0
    even_rows = sum(len(row.cells) == width for row in rows)
    return even_rows / len(rows) - title_rows * _TITLE_ROW_PENALTY


def _cleanness(sample: Sample) -> tuple[int, int]:
    """Returns a sort key that rises with a sample's clean cells, and then falls with its others."""
    cells = [cell for row in sample.rows for cell in row.cells]
    clean = [
        cell for cell in cells if NUMBER.fullmatch(cell) or not _DELIMITER_OR_QUOTE.search(cell)
    ]
    return len(clean), len(clean) - len(cells)


def _looks_aligned(text: str) -> bool:
    """Tells whether spaces set the columns apart."""
    lines = [line.strip() for line in text.splitlines()[:SAMPLE_ROWS] if line.strip()]
    if len(lines) < 2 or any(delimiter in lines[0] for delimiter in _DELIMITERS):
        return False
    lines_with_gaps = sum("  " in line for line in lines)
    if 2 * lines_with_gaps > len(lines) and " " in lines[0]:
        return True

    # Single spaces may just as well be those of prose, so the cells must look like data.
    sample = Sample.of("\n".join(lines), ALIGNED, quoting=True)
    width = sample.width
    if width < 2 or any(len(row.cells) != width for row in sample.rows):
        return False
    if all(_begins_and_ends_as_data(row.cells) for row in sample.rows[1:]):
        return True
    return width > 2 and sample.has_word_above_values()


def _begins_and_ends_as_data(cells: list[str]) -> bool:
    """Tells whether a row begins with a value or a file's name, and ends with a value."""
    begins_well = VALUE.fullmatch(cells[0]) or FILE_NAME.fullmatch(cells[0])
    return bool(begins_well and VALUE.fullmatch(cells[-1]))
