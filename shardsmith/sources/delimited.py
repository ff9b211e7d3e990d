"""CSV and TSV. Every cell is read as the text it is; types come later, from all rows."""

import codecs
import collections
import csv
import dataclasses
import functools
import io
import re
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.csv

from shardsmith.arrays import TEXT
from shardsmith.batch import Batch, Notation, Origin, columns_of
from shardsmith.errors import DataError, Problem, counted, shown
from shardsmith.options import Options
from shardsmith.sources.quotes import Dialect
from shardsmith.sources.text_files import CR, LF, Span, count_lines

_HEADER_BYTES = 4 << 20
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_QUOTE_MEND = 'Double the quotes inside a quoted cell (""), or set quoting to false.'


@dataclasses.dataclass(frozen=True)
class DelimitedPiece:
    span: Span
    dialect: Dialect
    names: tuple[str, ...]
    costly = False

    @property
    def size(self) -> int:
        return len(self.span)

    def read(self) -> Batch:
        data = self.span.read()
        quotes = self.dialect.enclosing_quotes(data)
        if len(quotes) % 2:
            line = self.span.first_line + count_lines(data[: quotes[-1]])
            reason = f"a quote opens here and never closes. {_QUOTE_MEND}"
            raise DataError(Problem(self.span.file, reason, line=line))
        table, is_ragged = self._parse(data)
        layout = functools.cache(lambda: _Layout(self, data, quotes))
        origin = Origin(self.span.file, "line", lambda: layout().lines[layout().parsed])
        batch = Batch(columns_of(table, Notation.CELL), table.num_rows, origin)
        if is_ragged or len(self.dialect.stray_quotes(data, quotes)):
            return layout().without_malformed(batch)
        return batch

    def _parse(self, data: np.ndarray) -> tuple[pa.Table, bool]:
        """The rows with the right number of cells, and whether there were others."""
        is_ragged = False

        def skip(_: object) -> str:
            nonlocal is_ragged
            is_ragged = True
            return "skip"

        text = pa.py_buffer(data)
        try:
            # Checked here and not by the parser, which would pass over the rows that it skips.
            offsets = pa.py_buffer(np.array([0, len(data)]))
            pa.Array.from_buffers(TEXT, 1, [None, offsets, text]).validate(full=True)
        except pa.ArrowInvalid:
            self.span.decode(data)
            raise
        # As one block that ends a row, the text needs no search for quoted line breaks. And a
        # byte-order mark at its start is text, so Arrow gets another to drop.
        if data[-1] not in (LF, CR) or data[:3].tobytes() == codecs.BOM_UTF8:
            text = pa.py_buffer(
                codecs.BOM_UTF8 + data.tobytes() + b"\n" * int(data[-1] not in (LF, CR))
            )
        table = pyarrow.csv.read_csv(
            text,
            pyarrow.csv.ReadOptions(
                column_names=self.names, use_threads=False, block_size=len(text) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char='"' if self.dialect.quoting else False,
                ignore_empty_lines=len(self.names) > 1,
                invalid_row_handler=skip,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(self.names, TEXT), check_utf8=False
            ),
        )
        return table, is_ragged


class _Layout:
    """Where each row of a piece lies. Only messages need this."""

    def __init__(self, piece: DelimitedPiece, data: np.ndarray, quotes: np.ndarray) -> None:
        self.piece, self.data, self.quotes = piece, data, quotes
        self.stops, lines, cells = piece.dialect.rows(data, quotes)
        self.starts = np.append(0, self.stops[:-1])
        self.lines = piece.span.first_line + np.append(0, lines[:-1])
        self.cells = np.maximum(cells, 1) if len(piece.names) == 1 else cells
        self.parsed = self.cells == len(piece.names)

    def without_malformed(self, batch: Batch) -> Batch:
        strays = self.piece.dialect.stray_quotes(self.data, self.quotes)
        has_stray = np.zeros(len(self.stops), bool)
        has_stray[np.searchsorted(self.stops, strays, side="right")] = True
        malformed = np.flatnonzero(has_stray | (~self.parsed & (self.cells > 0)))
        problems = [self._problem(row, has_stray[row]) for row in malformed.tolist()]
        return batch.without(np.flatnonzero(has_stray[self.parsed]), problems)

    def _problem(self, row: int, has_stray: bool) -> Problem:
        names, cells = self.piece.names, int(self.cells[row])
        data = self.data[self.starts[row] : self.stops[row]]
        text = data.tobytes().decode().rstrip("\r\n")
        if has_stray:
            reason = f"text follows a closing quote in {shown(text)}. {_QUOTE_MEND}"
        else:
            mend = (
                f"Quote cells that hold {self.piece.dialect.delimiter!r}, or set delimiter."
                if cells > len(names)
                else "Give the row every cell, even an empty one."
            )
            reason = f"{counted(cells, 'cell')} where {len(names)} belong: {shown(text)}. {mend}"
        if more := count_lines(data[: len(text.encode())]):
            reason += f" The row runs on for {counted(more, 'more line')}."
        column = names[min(cells, len(names) - 1)] if cells != len(names) else None
        return Problem(self.piece.span.file, reason, line=int(self.lines[row]), column=column)


def open_delimited(span: Span, options: Options, default_delimiter: str) -> DelimitedPiece:
    """All the rows of a file, as one piece."""
    head = span.read(_HEADER_BYTES)
    delimiter = options.delimiter or _find_delimiter(head, default_delimiter)
    dialect = Dialect(delimiter, options.quoting)
    first = dialect.rows(head, dialect.enclosing_quotes(head), most=1)
    size, lines = int(first.stops[0]), int(first.lines[0])
    cells = _first_row(span, head[:size], dialect)
    if options.header is None and options.column_names is None:
        _refuse_data_as_header(span, cells)
    has_header = options.column_names is None if options.header is None else options.header
    names = list(options.column_names or (cells if has_header else [""] * len(cells)))
    names = [name or f"column_{number}" for number, name in enumerate(names, 1)]
    if len(names) != len(cells):
        raise _at_header(
            span, f"{counted(len(cells), 'cell')}, but column_names has {len(names)} names."
        )
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise _at_header(
                span,
                f"{count} columns are named {name!r}. "
                "Rename them, or set column_names together with header.",
            )
    return DelimitedPiece(span.after(size, lines) if has_header else span, dialect, tuple(names))


def _find_delimiter(head: np.ndarray, default: str) -> str:
    unquoted = re.sub(rb'"[^"]*"', b"", head[: 1 << 16].tobytes())
    first_line = re.split(rb"[\r\n]", unquoted, maxsplit=1)[0]
    return max(default + "\t,;|", key=lambda delimiter: first_line.count(delimiter.encode()))


def _first_row(span: Span, data: np.ndarray, dialect: Dialect) -> list[str]:
    text = span.decode(data)
    if "\0" in text:
        raise _at_header(span, "this is not utf-8 text. Set encoding, for example to utf-16-le.")
    if len(data) == _HEADER_BYTES:
        raise _at_header(span, f"the first row is longer than {_HEADER_BYTES >> 20} MB.")
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if dialect.quoting else csv.QUOTE_NONE
    stream = io.StringIO(text, newline="")
    try:
        return next(csv.reader(stream, delimiter=dialect.delimiter, quoting=quoting, strict=True))
    except csv.Error as error:
        raise _at_header(span, f"the first row is malformed ({error}). {_QUOTE_MEND}") from None


def _refuse_data_as_header(span: Span, cells: list[str]) -> None:
    is_pandas_default = len(cells) > 1 and cells == [str(index) for index in range(len(cells))]
    if all(map(_NUMBER.fullmatch, cells)) and not is_pandas_default:
        raise _at_header(
            span,
            "the first row is all numbers, so it may be data. "
            "Set header to true if it names the columns, or to false if it does not.",
        )


def _at_header(span: Span, reason: str) -> DataError:
    return DataError(Problem(span.file, reason, line=span.first_line))
