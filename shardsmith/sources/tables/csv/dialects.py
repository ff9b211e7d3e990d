"""Finds, from a file's first rows, what separates its cells and where its header is."""

import collections
import contextlib
import csv
import dataclasses
import io
import itertools
import re
from typing import Literal, NamedTuple

from shardsmith.options import Options

SAMPLE_ROWS = 100
ALIGNED = " "  # The delimiter of columns that runs of spaces set apart.
NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?\s*")

_DELIMITERS = ",\t;|"
_MOST_TITLE_ROWS = 30
_VALUE = re.compile(r"\s*([-+]?\.?\d[\d\W_eET]*|(?i:true|false))\s*")  # Numbers, dates and truth.
_TITLE = re.compile(r"#|.*:|(\S+\s+){2}\S")
_COLUMN_NAME = re.compile(r"[a-z_]+")
_FILE_NAME = re.compile(r"\S+\.\w{3,4}")


class Row(NamedTuple):
    line: int  # How many lines come before it.
    cells: list[str]


@dataclasses.dataclass(frozen=True)
class Sample:
    """A file's first rows, as one delimiter splits them. Blank ones are left out."""

    delimiter: str
    rows: list[Row]

    @classmethod
    def of(cls, text: str, delimiter: str, quoting: bool) -> "Sample":
        lines = io.StringIO(text, newline="")
        style: Literal[0, 3] = csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
        reader = csv.reader(lines, delimiter=delimiter, quoting=style, skipinitialspace=True)
        rows, line = [], 0
        with contextlib.suppress(csv.Error):  # Reading the file proper will say what is wrong.
            for cells in itertools.islice(reader, SAMPLE_ROWS):
                rows += [Row(line, cells)] if "".join(cells).strip() else []
                line = reader.line_num
        return cls(delimiter, rows)

    @property
    def width(self) -> int:
        """That of most rows."""
        widths = collections.Counter(len(row.cells) for row in self.rows[::-1])
        return max(widths, key=widths.__getitem__, default=0)

    @property
    def agreement(self) -> float:
        rows, width = self.from_header().rows, self.width
        if width < 2 or len(rows[0].cells) < 2:
            return 0
        title_rows = len(self.rows) - len(rows)  # They only break ties.
        return sum(len(row.cells) == width for row in rows) / len(rows) - title_rows / 1e3

    def from_header(self) -> "Sample":
        """Without a title or export details. On weak signs, the first row is the header."""
        for at in range(1, min(len(self.rows) - 1, _MOST_TITLE_ROWS)):
            rest = Sample(self.delimiter, self.rows[at:])
            if rest._begins_with_header() and rest._follows_title(self.rows[:at]):
                return rest
        return self

    def has_contrast(self) -> bool:
        """Whether the first row has a word above a column of numbers or dates."""
        return any(top.strip() and not _VALUE.fullmatch(top) for top in self._above_values())

    def begins_with_data(self) -> bool:
        """Whether the first row has numbers, a sentence, or a class where names should be."""
        first = [cell for cell in self.rows[0].cells if cell] if self.rows else []
        if len(first) > 1 and first == [*map(str, range(len(first)))]:
            return False  # What pandas writes for columns with no names.
        is_like_the_rest = (
            any(map(NUMBER.fullmatch, self._above_values())) and not self.has_contrast()
        )
        is_sentence = len(first) == 1 == self.width and len(first[0].split()) > 2
        are_numbers = all(map(NUMBER.fullmatch, first))
        return bool(first) and (is_like_the_rest or is_sentence or are_numbers or self._recurs())

    def _recurs(self) -> bool:
        """Whether the first row has a phrase, beside a cell that comes again as a class does."""
        top, *below = (row.cells for row in self.rows[:21])
        if self.has_contrast() or not any(" " in cell.strip() for cell in top):
            return False
        return any(
            name and name == cell
            for cells in below
            if cells != top
            for name, cell in zip(top, cells, strict=False)
        )

    def _above_values(self) -> list[str]:
        below = [row.cells for row in self.rows[1:21]]
        columns = itertools.zip_longest(*below, fillvalue="")
        return [
            top
            for top, cells in zip(self.rows[0].cells, columns, strict=False)
            if 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in cells) > sum(map(bool, cells))
        ]

    def _begins_with_header(self) -> bool:
        names = _filled(self.rows[0])
        most = max(len(_filled(row)) for row in self.rows)
        is_named = not any(_VALUE.fullmatch(name) or _FILE_NAME.fullmatch(name) for name in names)
        return is_named and len({*names}) == len(names) >= max(2, most - 1)

    def _follows_title(self, above: list[Row]) -> bool:
        first, header = above[0], self.rows[0]
        is_set_apart = header.line > above[-1].line + 1
        is_wordy = _TITLE.match(_filled(first)[0]) is not None
        if all(len(_filled(row)) < len(_filled(header)) for row in above):
            is_narrow = 2 * len(_filled(first)) <= len(_filled(header)) or is_wordy or is_set_apart
            could_head = len(first.cells) == len(header.cells) and not first.cells[0]
            is_wide = len(_filled(header)) > 2 and not _COLUMN_NAME.fullmatch(first.cells[0])
            is_evident = is_wordy or is_set_apart or self.has_contrast() or is_wide
            return is_narrow and is_evident and (is_wordy or not could_head)
        is_a_table = (
            len(_filled(first)) >= len(_filled(header))
            and not is_wordy
            and not any(map(_VALUE.fullmatch, first.cells))
        )
        return not is_a_table and (is_set_apart or is_wordy) and self.has_contrast()


def find_delimiter(text: str, options: Options, default: str) -> str:
    """Of the delimiters that split the rows most evenly, CleverCSV picks the likeliest."""
    present = [each for each in dict.fromkeys(default + _DELIMITERS) if each in text]
    scores = {each: Sample.of(text, each, options.quoting).agreement for each in present}
    best = max(scores.values(), default=0)
    if best < 1 and _looks_aligned(text):
        return ALIGNED
    if best <= 0:  # One column, or rows that disagree with their header.
        first_line = re.split(r"[\r\n]", re.sub(r'"[^"]*"', "", text), maxsplit=1)[0]
        return max(default + _DELIMITERS, key=first_line.count)
    tied = [each for each in present if scores[each] == best]
    if len(tied) == 1:
        return tied[0]
    import clevercsv

    found = clevercsv.Detector().detect("".join(text.splitlines(True)[:20])[: 1 << 14], tied)
    return found.delimiter if found and found.delimiter in tied else tied[0]


def is_padded(text: str, delimiter: str) -> bool:
    """Whether a space follows every delimiter, and so is part of it."""
    bare = re.sub(r'"[^"]*"', '"', text).splitlines()[:SAMPLE_ROWS]
    rows = [line for line in bare if delimiter in line.strip(f"{delimiter} ")]
    mark = re.escape(delimiter)
    # Under a padded header, a quote may hug its delimiter: most readers insist on that.
    hugging = '"' if rows and f"{delimiter} " in rows[0] else ""
    tight = re.compile(rf"{mark}[^ {mark}{hugging}]")
    return bool(rows) and not any(map(tight.search, rows[len(rows) > 2 :]))


def _looks_aligned(text: str) -> bool:
    lines = [line.strip() for line in text.splitlines()[:SAMPLE_ROWS] if line.strip()]
    if len(lines) < 2 or any(each in lines[0] for each in _DELIMITERS):
        return False
    if 2 * sum("  " in line for line in lines) > len(lines) and " " in lines[0]:
        return True
    sample = Sample.of("\n".join(lines), ALIGNED, quoting=True)
    is_even = sample.width > 1 and all(len(row.cells) == sample.width for row in sample.rows)
    last = [row.cells[-1] for row in sample.rows[1:]]
    first = [row.cells[0] for row in sample.rows[1:]]
    are_values = all(map(_VALUE.fullmatch, last)) and all(
        _VALUE.fullmatch(each) or _FILE_NAME.fullmatch(each) for each in first
    )
    return is_even and (are_values or (sample.width > 2 and sample.has_contrast()))


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row.cells if cell.strip()]
