"""Finds the line of each row of delimited text, and says what is wrong with malformed rows."""

from collections.abc import Sequence

import numpy as np

from shardsmith.core.batch import Batch
from shardsmith.errors import Problem, counted, short_repr
from shardsmith.sources.tables.csv.quotes import QUOTE_MEND, Dialect
from shardsmith.sources.text_files import Span, count_lines


class RowMap:
    """Knows where every row of a piece lies, including the rows that the parser skips."""

    def __init__(
        self,
        span: Span,
        dialect: Dialect,
        names: Sequence[str],
        data: np.ndarray,
        quotes: np.ndarray,
    ) -> None:
        """Maps the rows of a span, given its bytes and the positions of its enclosing quotes."""
        self._file = span.file
        self._dialect = dialect
        self._names = names
        self._data = data
        self._quotes = quotes

        rows = dialect.rows(data, quotes)
        self._starts = np.append(0, rows.stops[:-1])
        self._stops = rows.stops
        self._lines = span.first_line + np.append(0, rows.lines[:-1])
        # In a table of one column, a blank line is a row with an empty cell.
        self._cell_counts = np.maximum(rows.cells, 1) if len(names) == 1 else rows.cells
        self._is_parsed = self._cell_counts == len(names)

    def lines_of_parsed_rows(self) -> np.ndarray:
        """Returns the number of the first line of each row that the parser keeps."""
        return self._lines[self._is_parsed]

    def without_malformed_rows(self, batch: Batch) -> Batch:
        """Drops the parsed rows that have stray quotes, and reports every malformed row."""
        stray_quotes = self._dialect.stray_quotes(self._data, self._quotes)
        has_stray_quote = np.zeros(len(self._stops), bool)
        has_stray_quote[np.searchsorted(self._stops, stray_quotes, side="right")] = True
        is_ragged = ~self._is_parsed & (self._cell_counts > 0)

        blanks = f"\r\n\t {self._dialect.delimiter}".encode()
        problems = [
            self._describe(row, has_stray_quote[row])
            for row in np.flatnonzero(has_stray_quote | is_ragged).tolist()
            if self._bytes_of(row).tobytes().strip(blanks)
        ]
        kept = batch.drop_rows(np.flatnonzero(has_stray_quote[self._is_parsed]), problems)
        lines = [problem.line or 0 for problem in problems]
        return kept.with_dropped(lambda: list(map(self._cells_of, self._lines.searchsorted(lines))))

    def _cells_of(self, row: int) -> dict[str, str]:
        """Returns the cells of a malformed row, as far as delimiters alone tell them apart."""
        cells = self._bytes_of(row).tobytes().decode().split(self._dialect.delimiter)
        return dict(zip(self._names, cells, strict=False))

    def _bytes_of(self, row: int) -> np.ndarray:
        return self._data[self._starts[row] : self._stops[row]]

    def _describe(self, row: int, has_stray_quote: bool) -> Problem:
        """Says what is wrong with a malformed row, and how to mend it."""
        data = self._bytes_of(row)
        text = data.tobytes().decode().rstrip("\r\n")
        cell_count = int(self._cell_counts[row])
        width = len(self._names)

        if has_stray_quote:
            reason = f"text follows a closing quote in {short_repr(text)}. {QUOTE_MEND}"
        else:
            reason = f"{counted(cell_count, 'cell')} where {width} belong: {short_repr(text)}. "
            if cell_count > width:
                reason += f"Quote cells that hold {self._dialect.delimiter!r}, or set delimiter."
            else:
                reason += "Give the row every cell, even an empty one."
        if further_lines := count_lines(data[: len(text.encode())]):
            reason += f" The row runs on for {counted(further_lines, 'more line')}."

        column = None
        if cell_count != width:  # Name the first column that lacks a cell, or else the last.
            column = self._names[min(cell_count, width - 1)] or None
        return Problem(self._file, reason, line=int(self._lines[row]), column=column)
