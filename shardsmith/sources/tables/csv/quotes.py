"""Finds where the rows of delimited text end, given that quoted cells may hold line breaks."""

import dataclasses
from typing import NamedTuple

import numpy as np

from shardsmith.core.intrinsics import find_byte
from shardsmith.core.kernels import kernel
from shardsmith.sources.text_files import CR, LF, count_lines

QUOTE = ord('"')
QUOTE_MEND = 'Double the quotes inside a quoted cell (""), or set quoting to false.'

_NO_QUOTES = np.empty(0, np.int64)
_USUAL_ROW_BYTES = 256


class RowBounds(NamedTuple):
    """Describes the rows of some text, with an item in each array for each row.

    Attributes:
        stops: The offset just past the row.
        lines: How many line ends the text has up to there.
        cells: How many cells the row has. A blank line has none.
    """

    stops: np.ndarray
    lines: np.ndarray
    cells: np.ndarray


class RowEnd(NamedTuple):
    """Tells how many bytes and how many line ends a text has up to the end of a row."""

    size: int
    lines: int


@dataclasses.dataclass(frozen=True)
class Dialect:
    """Says what separates a file's cells, and whether quotes may enclose them.

    The methods take text as an array of bytes. Their `inside` says that the text starts inside
    a quoted cell.
    """

    delimiter: str
    quoting: bool
    has_multiline_cells: bool = False  # If so, quotes around several lines raise no doubt.

    def enclosing_quotes(self, data: np.ndarray, inside: bool = False) -> np.ndarray:
        """Returns the positions of the quotes that open and close cells, in turn."""
        if not self.quoting:
            return _NO_QUOTES
        return _find_enclosing_quotes(data, ord(self.delimiter), inside)

    def stray_quotes(self, data: np.ndarray, quotes: np.ndarray) -> np.ndarray:
        """Returns the closing quotes that their cell goes on after. Parsers drop these unsaid."""
        closing = quotes[1::2]
        closing = closing[closing < len(data) - 1]
        ends_cell = np.isin(data[closing + 1], [ord(self.delimiter), LF, CR])
        return closing[~ends_cell]

    def rows(self, data: np.ndarray, quotes: np.ndarray) -> RowBounds:
        """Finds every row of a text, given its enclosing quotes."""
        max_rows = count_lines(data) + 1
        return RowBounds(*_find_rows(data, quotes, ord(self.delimiter), False, max_rows))

    def first_row_end(self, data: np.ndarray, inside: bool = False) -> RowEnd:
        """Finds the end of the first row, and looks at little of the text after it."""
        size = _USUAL_ROW_BYTES
        while True:
            head = data[:size]
            quotes = self.enclosing_quotes(head, inside)
            stops, lines, _ = _find_rows(head, quotes, ord(self.delimiter), inside, 1)
            if stops[0] < len(head) or len(head) == len(data):
                return RowEnd(int(stops[0]), int(lines[0]))
            size *= 8


@kernel(steps=lambda data, *_: len(data) // 10)
def _find_enclosing_quotes(data: np.ndarray, delimiter: int, inside: bool) -> np.ndarray:
    """Lists the quotes that open and close cells. One within a bare cell is text: 5" disk."""
    quotes = []
    position = find_byte(data, 0, QUOTE)
    while position < len(data):
        if inside and position + 1 < len(data) and data[position + 1] == QUOTE:
            position += 1  # A doubled quote stands for itself.
        elif inside or position == 0 or data[position - 1] in (delimiter, LF, CR):
            inside = not inside
            quotes.append(position)
        position = find_byte(data, position + 1, QUOTE)
    return np.array(quotes, np.int64)


@kernel(steps=lambda data, *_: len(data))
def _find_rows(
    data: np.ndarray, quotes: np.ndarray, delimiter: int, inside: bool, max_rows: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns the fields of `RowBounds` for the first `max_rows` rows."""
    stops = np.empty(max_rows, np.int64)
    lines = np.empty(max_rows, np.int64)
    cells = np.empty(max_rows, np.int64)
    row = next_quote = line_count = cell_count = 0
    for position, byte in enumerate(data):
        is_last = position + 1 == len(data)
        ends_line = byte == LF or (byte == CR and (is_last or data[position + 1] != LF))
        if ends_line:
            line_count += 1
        if next_quote < len(quotes) and quotes[next_quote] == position:
            inside = not inside
            next_quote += 1
        if byte != LF and byte != CR:
            cell_count = max(cell_count, 1)
            if byte == delimiter and not inside:
                cell_count += 1
        if is_last or (ends_line and not inside):
            stops[row] = position + 1
            lines[row] = line_count
            cells[row] = cell_count
            cell_count = 0
            row += 1
            if row == max_rows:
                break
    return stops[:row], lines[:row], cells[:row]
