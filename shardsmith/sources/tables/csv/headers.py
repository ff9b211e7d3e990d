"""Reads the first row of delimited text, and names the columns."""

import collections
import csv
import dataclasses
import functools
import io
from collections.abc import Sequence, Set
from typing import Self

import numpy as np

from shardsmith.core.tuning import MB
from shardsmith.errors import DataError, Problem, counted, short_repr
from shardsmith.options import Options
from shardsmith.sources.tables.csv import first_row
from shardsmith.sources.tables.csv.quotes import QUOTE_MEND, Dialect
from shardsmith.sources.tables.csv.samples import Sample, quoting_style, read_head
from shardsmith.sources.text_files import MAX_COLUMNS, Span, too_many_columns

MAX_HEADER_BYTES = 4 * MB


@dataclasses.dataclass(frozen=True)
class Header:
    """Names the cells of a file's rows.

    Attributes:
        span: The text, from its first row on.
        cells: What the file calls each column. They are empty if it has no header.
        width: How many cells a row has. It is more if only the rows end on a separator.
        margins: The positions of the columns that have no name and no values.
        given_names: The user's names for the other columns.
    """

    span: Span
    cells: Sequence[str]
    width: int
    margins: Set[int]
    given_names: Sequence[str] | None

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        """A name for each cell of a row, which is "" for a margin."""
        indices = [index for index in range(len(self.cells)) if index not in self.margins]
        names = self.given_names or [self.cells[i].strip().lstrip("\ufeff") for i in indices]
        if len(names) != len(indices):
            reason = f"{counted(len(indices), 'cell')}, but column_names has {len(names)} names."
            raise header_error(self.span, reason)
        names = [name or f"column_{number}" for number, name in enumerate(names, 1)]
        for name, count in collections.Counter(names).items():
            if count > 1:
                raise header_error(
                    self.span,
                    f"{count} columns are named {name!r}. "
                    "Rename them, or set column_names together with header.",
                )
        names_by_index = dict(zip(indices, names, strict=True))
        return tuple(names_by_index.get(index, "") for index in range(self.width))

    def with_columns_at(self, filled: Set[int]) -> Self:
        """Returns the header with columns in place of some margins, if it can name them."""
        margins = self.margins - filled
        if self.given_names and len(self.given_names) != len(self.cells) - len(margins):
            return self
        return dataclasses.replace(self, margins=margins)


def expects_header(options: Options) -> bool:
    """Tells whether the first row is a header. By default it is, unless the user gives names."""
    if options.header is None:
        return options.column_names is None
    return options.header


def header_error(span: Span, reason: str) -> DataError:
    """Returns an error about the first line of a text."""
    return DataError(Problem(span.file, reason, line=span.first_line))


def read_header(span: Span, dialect: Dialect, options: Options) -> tuple[Header, Span, list[str]]:
    """Names the columns of a text that begins with its first row.

    Returns:
        The header, the text that holds the data, and a warning if the header may be data too.

    Raises:
        DataError: If the first row is faulty, or looks like data and no option settles it.
    """
    head = span.read(MAX_HEADER_BYTES)
    first_row_end = dialect.first_row_end(head)
    first_cells = _parse_first_row(span, head[: first_row_end.size], dialect)
    sample = Sample.of(read_head(span), dialect.delimiter, dialect.quoting)
    is_guessed = options.header is None and options.column_names is None
    warnings = _check_is_header(span, sample) if is_guessed else []

    if expects_header(options):
        rows = [row.cells for row in sample.rows[1:]]
        header = _match_width(first_cells, rows)
        margins = _find_margins(header, rows)
        data = span.after(first_row_end.size, first_row_end.lines)
    else:
        rows = [row.cells for row in sample.rows]
        header = [""] * len(first_cells)
        # With no header to tell, only a last column can be a margin, unless the user names it.
        margins = _find_margins(header, rows) & {len(header) - 1}
        if len(options.column_names or ()) == len(header):
            margins = set()
        data = span
    cells = header[: len(first_cells)]
    margins &= set(range(len(cells)))
    return Header(span, cells, len(header), margins, options.column_names), data, warnings


def _check_is_header(span: Span, sample: Sample) -> list[str]:
    """Refuses a first row that looks like data, and returns a warning for one that may be."""
    if first_row.looks_like_data(sample):
        raise header_error(
            span,
            "the first row is like the rest, so it may be data. Set header to true if it "
            "names the columns, or to false if not. For a grid, set pairs.",
        )
    name = first_row.name_that_recurs(sample)
    if name is None:
        return []
    reason = (
        f"the first row was taken for the header, but {short_repr(name)} comes again below. "
        "Set header to false if the row is data, or to true if not."
    )
    return [str(Problem(span.file, reason, line=span.first_line))]


def _parse_first_row(span: Span, data: np.ndarray, dialect: Dialect) -> list[str]:
    """Returns the cells of the first row, whose bytes are `data`."""
    text = span.decode(data)
    if "\0" in text:
        raise header_error(span, "this is not utf-8 text. Set encoding, for example to utf-16-le.")
    if len(data) == MAX_HEADER_BYTES:
        reason = f"the first row is longer than the limit of {MAX_HEADER_BYTES // MB} MB."
        raise header_error(span, reason)
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=dialect.delimiter,
        quoting=quoting_style(dialect.quoting),
        strict=True,
    )
    try:
        cells = next(reader)
    except csv.Error as error:
        raise header_error(span, f"the first row is malformed ({error}). {QUOTE_MEND}") from None
    if len(cells) > MAX_COLUMNS:
        raise too_many_columns(span.file, span.first_line)
    return cells


def _match_width(header: list[str], rows: list[list[str]]) -> list[str]:
    """Makes a header as wide as its rows, where only it, or only they, end on separators."""
    widths = {len(row) for row in rows}
    if len(widths) != 1:
        return header
    width = widths.pop()
    extra_cells = header[width:]
    for row in rows:
        extra_cells += row[len(header) :]
    if "".join(extra_cells).strip():
        return header
    return (header + [""] * width)[:width]


def _find_margins(header: list[str], rows: list[list[str]]) -> set[int]:
    """Returns the positions of the columns that have no name and no values.

    Such a column is a margin of a spreadsheet, or comes of a separator that ends each row.
    """
    if len(header) == 1:
        return set()
    margins = set()
    for index, name in enumerate(header):
        if not name.strip() and not any(row[index].strip() for row in rows if index < len(row)):
            margins.add(index)
    return margins
