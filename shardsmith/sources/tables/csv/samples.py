"""Takes a sample of a file's first rows, from which its dialect and its header are guessed."""

import collections
import contextlib
import csv
import dataclasses
import io
import itertools
import re
from typing import Literal, NamedTuple

from shardsmith.core.tuning import KB, MB
from shardsmith.sources.text_files import MAX_ROW_BYTES, Span

SAMPLE_ROWS = 100
COMPARED_ROWS = 20  # The first row is compared with this many below it.

# What a cell may look like. A value is a number, a date, or true or false.
NUMBER = re.compile(r"\s*[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?\s*")
VALUE = re.compile(r"\s*([-+]?\.?\d[\d\W_eET]*|(?i:true|false))\s*")
FILE_NAME = re.compile(r"\S+\.\w{3,4}")
_GAP = re.compile(r"\s*(\?|n/?a|nan|null)?\s*", re.IGNORECASE)

_HEAD_BYTES = 64 * KB
_LONG_HEAD_BYTES = 4 * MB  # This much is read if the usual head has too few lines.
_MIN_HEAD_LINES = 3

# Python's `csv` refuses cells over 128 KB, and has only this one setting for the whole process.
csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


class Row(NamedTuple):
    """Holds the cells of a row, and in `line` how many lines come before it."""

    line: int
    cells: list[str]

    @property
    def filled_cells(self) -> list[str]:
        """The cells that are not blank, without the spaces around them."""
        return [cell.strip() for cell in self.cells if cell.strip()]


@dataclasses.dataclass(frozen=True)
class Sample:
    """Holds a file's first rows, as one delimiter splits them. Blank rows are left out."""

    rows: list[Row]

    @classmethod
    def of(cls, text: str, delimiter: str, quoting: bool) -> "Sample":
        """Splits the first rows of a text, as far as they are well formed."""
        reader = csv.reader(
            io.StringIO(text, newline=""),
            delimiter=delimiter,
            quoting=quoting_style(quoting),
            skipinitialspace=True,
        )
        rows = []
        line = 0
        with contextlib.suppress(csv.Error):  # Reading the file proper will say what is wrong.
            for cells in itertools.islice(reader, SAMPLE_ROWS):
                if "".join(cells).strip():
                    rows.append(Row(line, cells))
                line = reader.line_num
        return cls(rows)

    @property
    def width(self) -> int:
        """The number of cells that most rows have. In a tie, the later rows decide."""
        counts = collections.Counter(len(row.cells) for row in reversed(self.rows))
        return max(counts, key=lambda width: counts[width], default=0)

    def tops_of_value_columns(self) -> list[str]:
        """Returns the cells of the first row that have mostly values below them."""
        below = [row.cells for row in self.rows[1 : 1 + COMPARED_ROWS]]
        columns = itertools.zip_longest(*below, fillvalue="")
        tops = []
        for top, column in zip(self.rows[0].cells, columns, strict=False):
            filled = [cell for cell in column if cell]
            values = [cell for cell in filled if VALUE.fullmatch(cell)]
            if 2 * len(values) > len(filled):
                tops.append(top)
        return tops

    def has_word_above_values(self) -> bool:
        """Tells whether the first row has a word above a column of values, as a header would."""
        tops = self.tops_of_value_columns()
        return any(not _GAP.fullmatch(top) and not VALUE.fullmatch(top) for top in tops)


def read_head(span: Span) -> str:
    """Returns some whole lines from the start of a text, to guess from."""
    data = span.read(_HEAD_BYTES).tobytes()
    if data.count(b"\n") < _MIN_HEAD_LINES:
        data = span.read(_LONG_HEAD_BYTES).tobytes()
    last_line_end = max(data.rfind(b"\n"), data.rfind(b"\r"))
    if len(data) < len(span) and last_line_end >= 0:
        data = data[: last_line_end + 1]
    return data.decode(errors="replace")


def quoting_style(quoting: bool) -> Literal[0, 3]:
    """Returns the `quoting` option as Python's `csv` takes it."""
    return csv.QUOTE_MINIMAL if quoting else csv.QUOTE_NONE
