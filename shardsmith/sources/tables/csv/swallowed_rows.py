"""Finds rows that two stray quotes have turned into one cell, in text that has no quoting."""

import dataclasses

import numpy as np

from shardsmith.core.batch import Batch
from shardsmith.core.tuning import KB
from shardsmith.errors import Problem
from shardsmith.sources.tables.csv.quotes import Dialect
from shardsmith.sources.text_files import CR, LF, Span, count_lines

_HEAD_BYTES = 2 * KB
_PUNCTUATION = ",;"


def find_swallowed_rows(
    span: Span, dialect: Dialect, batch: Batch, data: np.ndarray, quotes: np.ndarray
) -> Problem | None:
    """Returns a warning for the first row of several lines that would each be a whole row.

    The lines of a true cell hardly ever have just the right number of tabs. They may well have
    that of commas, so for other delimiters every line of the span must be a whole row.

    Args:
        span: Some whole rows.
        dialect: How their cells are set apart.
        batch: The rows as they were parsed.
        data: The span's bytes.
        quotes: The positions of its enclosing quotes.
    """
    if dialect.has_multiline_cells or _has_a_row_a_line(data, batch):
        return None
    delimiter = dialect.delimiter
    width = len(batch.columns)
    if delimiter != "\t":
        # The head usually tells, and saves a pass over the rest.
        if width == 1 or _uneven_lines(data[:_HEAD_BYTES], dialect, width)[:-1].any():
            return None
        if delimiter in _PUNCTUATION and f"{delimiter} ".encode() in data.tobytes():
            return None
    is_uneven = _uneven_lines(data, dialect, width)
    if delimiter != "\t" and is_uneven.any():
        return None

    line_stops = dialect.rows(data, quotes).lines
    line_stops[-1] = len(is_uneven)  # The last line may have no line end.
    line_starts = np.append(0, line_stops[:-1])
    has_uneven_line = np.logical_or.reduceat(is_uneven, line_starts)
    rows = np.flatnonzero((line_stops - line_starts > 1) & ~has_uneven_line)
    if not len(rows):
        return None
    reason = (
        "a quote makes one cell of several lines, each of which looks like a whole row. "
        "If they are rows, set quoting to false. If not, set multiline_cells to true."
    )
    return Problem(span.file, reason, line=span.first_line + int(line_starts[rows[0]]))


def _has_a_row_a_line(data: np.ndarray, batch: Batch) -> bool:
    return count_lines(data) + (data[-1] not in (LF, CR)) == batch.length


def _uneven_lines(data: np.ndarray, dialect: Dialect, width: int) -> np.ndarray:
    """Tells for each line whether it is neither blank nor a whole row, if quotes are text."""
    unquoted = dataclasses.replace(dialect, quoting=False)
    cell_counts = unquoted.rows(data, unquoted.enclosing_quotes(data)).cells
    return (cell_counts != width) & (cell_counts > 0)
