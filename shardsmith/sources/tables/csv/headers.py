"""Reads the first row of delimited text, and names the columns."""

import collections
import csv
import io
from collections.abc import Sequence

import numpy as np

from shardsmith.core.tuning import MB
from shardsmith.errors import DataError, Problem, counted
from shardsmith.options import Options
from shardsmith.sources.tables.csv.quotes import QUOTE_MEND, Dialect
from shardsmith.sources.tables.csv.samples import (
    COMPARED_ROWS,
    NUMBER,
    Sample,
    quoting_style,
    read_head,
)
from shardsmith.sources.text_files import MAX_COLUMNS, Span, too_many_columns

MAX_HEADER_BYTES = 4 * MB


def expects_header(options: Options) -> bool:
    """Tells whether the first row is a header. By default it is, unless the user gives names."""
    if options.header is None:
        return options.column_names is None
    return options.header


def header_error(span: Span, reason: str) -> DataError:
    """Returns an error about the first line of a text."""
    return DataError(Problem(span.file, reason, line=span.first_line))


def read_header(span: Span, dialect: Dialect, options: Options) -> tuple[tuple[str, ...], Span]:
    """Names the columns of a text that begins with its first row.

    Returns:
        A name for each cell of a row, with "" for a margin, and the text that holds the data.

    Raises:
        DataError: If the names are faulty, or the first row may be data and no option settles it.
    """
    head = span.read(MAX_HEADER_BYTES)
    if not len(head):
        return (), span
    first_row_end = dialect.first_row_end(head)
    first_cells = _parse_first_row(span, head[: first_row_end.size], dialect)
    sample = Sample.of(read_head(span), dialect.delimiter, dialect.quoting)
    if options.header is None and options.column_names is None and _begins_with_data(sample):
        raise header_error(
            span,
            "the first row is like the rest, so it may be data. Set header to true if it "
            "names the columns, or to false if not. For a grid, set pairs.",
        )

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
    return _name_columns(span, header, margins, options.column_names), data


def _parse_first_row(span: Span, data: np.ndarray, dialect: Dialect) -> list[str]:
    """Returns the cells of the first row, whose bytes are `data`."""
    text = span.decode(data)
    if "\0" in text:
        raise header_error(span, "this is not utf-8 text. Set encoding, for example to utf-16-le.")
    if text.count(dialect.delimiter) >= MAX_COLUMNS:
        raise too_many_columns(span.file, span.first_line)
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
        return next(reader)
    except csv.Error as error:
        raise header_error(span, f"the first row is malformed ({error}). {QUOTE_MEND}") from None


def _begins_with_data(sample: Sample) -> bool:
    """Tells whether the first row has numbers, a sentence, or a class where names should be."""
    if not sample.rows:
        return False
    cells = [cell for cell in sample.rows[0].cells if cell]
    if len(cells) > 1 and cells == [str(index) for index in range(len(cells))]:
        return False  # This is what pandas writes for columns with no names.
    if all(NUMBER.fullmatch(cell) for cell in cells):
        return True
    is_one_column = sample.width == 1 and len(cells) == 1
    if is_one_column and len(cells[0].split()) > 2:
        return True
    if sample.has_word_above_values():
        return False
    has_number_above_values = any(NUMBER.fullmatch(top) for top in sample.tops_of_value_columns())
    return has_number_above_values or _begins_with_labeled_phrase(sample)


def _begins_with_labeled_phrase(sample: Sample) -> bool:
    """Tells whether the first row has a phrase, and a cell that comes again as a class does."""
    first = sample.rows[0].cells
    if not any(" " in cell.strip() for cell in first):
        return False
    for row in sample.rows[1 : 1 + COMPARED_ROWS]:
        repeats_a_cell = any(
            top and top == cell for top, cell in zip(first, row.cells, strict=False)
        )
        if repeats_a_cell and row.cells != first:
            return True
    return False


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


def _name_columns(
    span: Span, header: list[str], margins: set[int], given_names: Sequence[str] | None
) -> tuple[str, ...]:
    """Returns "" for each margin, and for each other column the user's name or the header's."""
    indices = [index for index in range(len(header)) if index not in margins]
    names = given_names or [header[index].strip().lstrip("\ufeff") for index in indices]
    if len(names) != len(indices):
        reason = f"{counted(len(indices), 'cell')}, but column_names has {len(names)} names."
        raise header_error(span, reason)
    names = [name or f"column_{number}" for number, name in enumerate(names, 1)]
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise header_error(
                span,
                f"{count} columns are named {name!r}. "
                "Rename them, or set column_names together with header.",
            )
    names_by_index = dict(zip(indices, names, strict=True))
    return tuple(names_by_index.get(index, "") for index in range(len(header)))
