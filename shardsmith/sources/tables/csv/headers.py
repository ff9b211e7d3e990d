"""Opens delimited text: its dialect, the names of its columns, and how they spell their values."""

import collections
import csv
import dataclasses
import io
import re
from typing import Literal

import numpy as np

from shardsmith.core.names import fold_name
from shardsmith.errors import DataError, Problem, counted, short_repr
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.sources.tables import spellings
from shardsmith.sources.tables.csv import dialects, tidying
from shardsmith.sources.tables.csv.dialects import Sample
from shardsmith.sources.tables.csv.pieces import QUOTE_MEND, DelimitedPiece
from shardsmith.sources.tables.csv.quotes import Dialect
from shardsmith.sources.text_files import MAX_COLUMNS, Span, too_many_columns
from shardsmith.storage import paths

_HEADER_BYTES = 4 << 20
_SNIFF_BYTES = 1 << 16
_SPELLING_BYTES = 1 << 18, 16 << 20  # The second is read only if the first leaves a doubt.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(\r\n?|\n)', re.IGNORECASE)
_NOT_A_TABLE = re.compile(r"PK\x03\x04|PAR1|%PDF|\s*<(!doctype|html|\?xml)|\{\s*\"", re.IGNORECASE)


def open_delimited(
    span: Span, options: Options, default: str, copy: paths.Location
) -> DelimitedPiece:
    """All the rows of a file, as one piece."""
    text, delimiter = _head(span), options.delimiter
    if _NOT_A_TABLE.match(text) and delimiter is None:
        raise _at_header(
            span,
            f"it begins {short_repr(text[:20])}, which is not delimited text. "
            "Give it the suffix of its format.",
        )
    if named := _SEPARATOR_LINE.match(text):
        span, delimiter = span.after(len(named[0].encode()), 1), delimiter or named[1]
    span = _after_lines(span, options.skip_rows or 0)
    delimiter = delimiter or dialects.find_delimiter(_head(span), options, default)
    notes = []
    if delimiter != dialects.ALIGNED and options.skip_rows is None:
        rows = Sample.of(_head(span), delimiter, options.quoting)
        has_header = options.column_names is None if options.header is None else options.header
        top = rows.from_header() if has_header else rows
        if top.rows and top.rows[0].line and rows.width > 1:
            span = _after_lines(span, top.rows[0].line)
        if top is not rows:
            notes.append(
                f"Took line {span.first_line} of {span.file} for its header. "
                "Set skip_rows if that is wrong."
            )
    dialect = Dialect(delimiter, options.quoting)
    if delimiter == dialects.ALIGNED and len(span):
        span, dialect = tidying.from_aligned(span, f"{copy}.tidy"), Dialect(",", quoting=True)
    elif options.quoting and dialects.is_padded(_head(span), delimiter):
        span = tidying.without_padding(span, delimiter, f"{copy}.tidy")
    piece = _with_spellings(_named(span, dialect, options), options)
    notes += [f"Read {name!r} as {each}." for name, each in piece.spellings.items()]
    return dataclasses.replace(piece, notes=tuple(notes))


def _head(span: Span) -> str:
    """Whole lines, to guess from."""
    data = span.read(_SNIFF_BYTES).tobytes()
    if data.count(b"\n") < 3:
        data = span.read(_HEADER_BYTES).tobytes()
    end = len(data) if len(data) == len(span) else max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    return data[: end or len(data)].decode(errors="replace")


def _after_lines(span: Span, count: int) -> Span:
    lines = span.read(_HEADER_BYTES if count else 0).tobytes().splitlines(keepends=True)[:count]
    return span.after(sum(map(len, lines)), len(lines)).trimmed()


def _named(span: Span, dialect: Dialect, options: Options) -> DelimitedPiece:
    if not len(head := span.read(_HEADER_BYTES)):
        return DelimitedPiece(span, dialect, (), span.stop)
    size, lines = dialect.first_row_end(head)
    cells = _first_row(span, head[:size], dialect)
    sample = Sample.of(_head(span), dialect.delimiter, dialect.quoting)
    if options.header is None and options.column_names is None and sample.begins_with_data():
        raise _at_header(
            span,
            "the first row is like the rest, so it may be data. Set header to true if it "
            "names the columns, or to false if not. For a grid, set pairs.",
        )
    has_header = options.column_names is None if options.header is None else options.header
    below = [row.cells for row in sample.rows[has_header:]]
    header = _as_wide_as(below, cells) if has_header else [""] * len(cells)
    # A column with no name and no values is a margin, or a separator that ends each row.
    spare = [
        at
        for at, name in enumerate(header)
        if not name.strip()
        and len(header) > 1
        and not any("".join(row[at : at + 1]).strip() for row in below)
    ]
    if not has_header:
        names_all = len(options.column_names or ()) == len(header)
        spare = [at for at in spare if at == len(header) - 1 and not names_all]
    kept = [at for at in range(len(header)) if at not in spare]
    names = [*(options.column_names or (header[at].strip().lstrip("\ufeff") for at in kept))]
    if len(names) != len(kept):
        raise _at_header(
            span, f"{counted(len(kept), 'cell')}, but column_names has {len(names)} names."
        )
    names = [name or f"column_{number}" for number, name in enumerate(names, 1)]
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise _at_header(
                span,
                f"{count} columns are named {name!r}. "
                "Rename them, or set column_names together with header.",
            )
    by_place = dict(zip(kept, names, strict=True))
    all_names = tuple(by_place.get(at, "") for at in range(len(header)))
    return DelimitedPiece(
        span.after(size, lines) if has_header else span, dialect, all_names, span.stop
    )


def _as_wide_as(rows: list[list[str]], header: list[str]) -> list[str]:
    """Where only the header, or only the rows, end on separators."""
    if len(widths := {*map(len, rows)}) != 1:
        return header
    (width,) = widths
    extra = [*header[width:], *(cell for row in rows for cell in row[len(header) :])]
    return header if "".join(extra).strip() else (header + [""] * width)[:width]


def _first_row(span: Span, data: np.ndarray, dialect: Dialect) -> list[str]:
    text = span.decode(data)
    if "\0" in text:
        raise _at_header(span, "this is not utf-8 text. Set encoding, for example to utf-16-le.")
    if text.count(dialect.delimiter) >= MAX_COLUMNS:
        raise too_many_columns(span.file, span.first_line)
    if len(data) == _HEADER_BYTES:
        raise _at_header(
            span, f"the first row is longer than the limit of {_HEADER_BYTES >> 20} MB."
        )
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if dialect.quoting else csv.QUOTE_NONE
    stream = io.StringIO(text, newline="")
    try:
        return next(csv.reader(stream, delimiter=dialect.delimiter, quoting=quoting, strict=True))
    except csv.Error as error:
        raise _at_header(span, f"the first row is malformed ({error}). {QUOTE_MEND}") from None


def _with_spellings(piece: DelimitedPiece, options: Options) -> DelimitedPiece:
    declared = types.declared_features(options)
    as_written = {fold_name(name) for name, each in declared.items() if not types.is_number(each)}
    for size in _SPELLING_BYTES if len(piece.span) else ():
        head = piece.span.read(size)
        stops = np.array([len(head)])
        if len(head) < len(piece.span):
            stops = piece.dialect.rows(head, piece.dialect.enclosing_quotes(head)).stops[:-1]
        if not len(stops):
            continue
        span = dataclasses.replace(piece.span, stop=piece.span.start + int(stops[-1]))
        batch = dataclasses.replace(piece, span=span).read()
        columns = {
            name: each.values
            for name, each in batch.columns.items()
            if fold_name(name) not in as_written
        }
        try:
            found = spellings.find_spellings(columns, options, piece.dialect.delimiter)
            return dataclasses.replace(piece, spellings=found)
        except spellings.Ambiguous as doubt:
            if len(head) == len(piece.span) or size == _SPELLING_BYTES[-1]:
                reason = f"{doubt.reason} To keep the text, make it text in features."
                raise batch.origin.error(doubt.row, reason, doubt.column) from None
    return piece


def _at_header(span: Span, reason: str) -> DataError:
    return DataError(Problem(span.file, reason, line=span.first_line))
