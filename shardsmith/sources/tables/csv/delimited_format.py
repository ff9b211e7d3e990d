"""Opens delimited text: finds its dialect, its header, and how its columns spell their values."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from shardsmith.core.names import fold_name
from shardsmith.core.tasks import Workspace
from shardsmith.core.tuning import KB, MB, tuning
from shardsmith.errors import short_repr
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.declared import declared_features
from shardsmith.sources.listing import SourceFile, suffix_of
from shardsmith.sources.tables.csv import dialects, headers, tidying
from shardsmith.sources.tables.csv.cuts import move_cuts_between_rows
from shardsmith.sources.tables.csv.pieces import DelimitedPiece
from shardsmith.sources.tables.csv.quotes import Dialect
from shardsmith.sources.tables.csv.samples import Sample, read_head
from shardsmith.sources.tables.csv.titles import count_title_rows
from shardsmith.sources.tables.spellings import Ambiguous, Spelling, find_spellings
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.sources.text_files import Span, open_text

_SPELLING_SAMPLE_BYTES = (256 * KB, 16 * MB)  # The second is read only if the first leaves a doubt.
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(\r\n?|\n)', re.IGNORECASE)  # As Excel writes it.
_OTHER_FORMAT = re.compile(r"PK\x03\x04|PAR1|%PDF|\s*<(!doctype|html|\?xml)|\{\s*\"", re.IGNORECASE)


class DelimitedFormat(TableFormat[DelimitedPiece]):
    """Reads CSV, TSV, and any other text whose cells a delimiter sets apart."""

    suffixes = (".csv", ".tsv", ".tab")
    may_lack_header = True
    _TAB_SUFFIXES = (".tsv", ".tab")
    _VAGUE_SUFFIXES = (".txt", ".dat")  # Most such files in a folder are no tables.

    def accepts(self, file: SourceFile, options: Options) -> bool:
        return file.suffix in self._VAGUE_SUFFIXES or options.delimiter is not None

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable[DelimitedPiece]:
        span = open_text(location, options.encoding, scratch)
        usual_delimiter = "\t" if suffix_of(location) in self._TAB_SUFFIXES else ","
        return open_delimited(span, options, usual_delimiter, scratch)

    def finish(
        self, tables: Sequence[OpenedTable[DelimitedPiece]], workspace: Workspace
    ) -> Sequence[OpenedTable[DelimitedPiece]]:
        return move_cuts_between_rows(tables, workspace)


def open_delimited(
    span: Span, options: Options, usual_delimiter: str, scratch: Path
) -> OpenedTable[DelimitedPiece]:
    """Cuts delimited text at line ends. Its pieces still need `move_cuts_between_rows`.

    Args:
        span: The whole text.
        options: The options of the build.
        usual_delimiter: The delimiter that the file's name suggests.
        scratch: The start of the name of any copy that is written.
    """
    if not len(span):
        return OpenedTable([])
    if options.delimiter is None:
        _refuse_other_format(span)

    span, declared_delimiter = _take_separator_line(span)
    span = _skip_lines(span, options.skip_rows or 0)
    delimiter = options.delimiter or declared_delimiter
    if delimiter is None:
        delimiter = dialects.find_delimiter(read_head(span), options.quoting, usual_delimiter)

    notes: list[str] = []
    if delimiter != dialects.ALIGNED and options.skip_rows is None:
        span, notes = _skip_title(span, delimiter, options)
    span, dialect = _tidy(span, Dialect(delimiter, options.quoting), f"{scratch}.tidy")

    names, rows = headers.read_header(span, dialect, options)
    whole = DelimitedPiece(rows, dialect, names, file_stop=rows.stop, na_values=options.na_values)
    spellings = _sample_spellings(whole, options)
    notes += [f"Read {name!r} as {spelling}." for name, spelling in spellings.items()]
    pieces = [
        dataclasses.replace(whole, span=part, spellings=spellings)
        for part in rows.cut(tuning.piece_bytes)
    ]
    return OpenedTable(pieces, tuple(notes))


def _refuse_other_format(span: Span) -> None:
    """Refuses a file that begins as a workbook, Parquet, PDF, HTML, XML or JSON does."""
    head = read_head(span)
    if _OTHER_FORMAT.match(head):
        raise headers.header_error(
            span,
            f"it begins {short_repr(head[:20])}, which is not delimited text. "
            "Give it the suffix of its format.",
        )


def _take_separator_line(span: Span) -> tuple[Span, str | None]:
    """Returns the text after any first line like `sep=;`, and the delimiter that it declares."""
    match = _SEPARATOR_LINE.match(read_head(span))
    if match is None:
        return span, None
    return span.after(len(match[0].encode()), 1), match[1]


def _skip_lines(span: Span, count: int) -> Span:
    """Returns the text after some lines, and after any blank ones that follow them."""
    if count:
        lines = span.read(headers.MAX_HEADER_BYTES).tobytes().splitlines(keepends=True)[:count]
        span = span.after(sum(map(len, lines)), len(lines))
    return span.trimmed()


def _skip_title(span: Span, delimiter: str, options: Options) -> tuple[Span, list[str]]:
    """Returns the text from the table's first row on, and a note if a title stood above that."""
    sample = Sample.of(read_head(span), delimiter, options.quoting)
    title_rows = count_title_rows(sample) if headers.expects_header(options) else 0
    if sample.width > 1 and sample.rows[title_rows].line > 0:
        span = _skip_lines(span, sample.rows[title_rows].line)
    if not title_rows:
        return span, []
    note = (
        f"Took line {span.first_line} of {span.file} for its header. "
        "Set skip_rows if that is wrong."
    )
    return span, [note]


def _tidy(span: Span, dialect: Dialect, copy: str) -> tuple[Span, Dialect]:
    """Rewrites aligned or padded text so that Arrow can parse it. Other text stays as it is."""
    if dialect.delimiter == dialects.ALIGNED and len(span):
        return tidying.from_aligned(span, copy), Dialect(",", quoting=True)
    if dialect.quoting and dialects.is_padded(read_head(span), dialect.delimiter):
        return tidying.without_padding(span, dialect.delimiter, copy), dialect
    return span, dialect


def _sample_spellings(whole: DelimitedPiece, options: Options) -> dict[str, Spelling]:
    """Finds from the first rows how the columns write their numbers and dates."""
    kept_as_written = {
        fold_name(name)
        for name, feature in declared_features(options).items()
        if not types.is_number(feature)
    }
    for size in _SPELLING_SAMPLE_BYTES:
        first_rows = _first_rows(whole, size)
        if not first_rows.size:
            continue
        batch = first_rows.read()
        columns = {
            name: column.values
            for name, column in batch.columns.items()
            if fold_name(name) not in kept_as_written
        }
        try:
            return find_spellings(columns, options, whole.dialect.delimiter)
        except Ambiguous as doubt:
            if size >= whole.size or size == _SPELLING_SAMPLE_BYTES[-1]:
                reason = f"{doubt.reason} To keep the text, make it text in features."
                raise batch.origin.error(doubt.row, reason, doubt.column) from None
    return {}


def _first_rows(piece: DelimitedPiece, max_bytes: int) -> DelimitedPiece:
    """Returns the whole rows that lie within the first bytes of a piece."""
    if piece.size <= max_bytes:
        return piece
    head = piece.span.read(max_bytes)
    stops = piece.dialect.rows(head, piece.dialect.enclosing_quotes(head)).stops
    size = int(stops[-2]) if len(stops) > 1 else 0  # The last row may be cut short.
    span = dataclasses.replace(piece.span, stop=piece.span.start + size)
    return dataclasses.replace(piece, span=span)
