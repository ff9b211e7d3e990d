"""Opens delimited text: finds its dialect, its header, and how its columns spell their values."""

import re
from collections.abc import Sequence
from pathlib import Path

from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace, run_here
from shardsmith.core.tuning import MB, tuning
from shardsmith.errors import Problem, short_repr
from shardsmith.options import Options
from shardsmith.sources.listing import SourceFile, suffix_of
from shardsmith.sources.tables.csv import dialects, headers, tidying, titles
from shardsmith.sources.tables.csv.cuts import move_cuts_between_rows
from shardsmith.sources.tables.csv.mixed_marks import warn_of_mixed_marks
from shardsmith.sources.tables.csv.pieces import DelimitedPiece
from shardsmith.sources.tables.csv.quotes import Dialect
from shardsmith.sources.tables.csv.samples import Sample, read_head
from shardsmith.sources.tables.csv.settling import settle
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.sources.text_files import Span, count_lines, open_text

_BLANK_LINES = re.compile(rb"( *(\r\n?|\n|\Z))*")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(\r\n?|\n)', re.IGNORECASE)  # As Excel writes it.
OTHER_FORMAT = re.compile(r"PK\x03\x04|PAR1\x15|%PDF|\s*<(?i:!doctype|html|\?xml)|\{\s*\"")

# Each column of a piece has a fixed cost, so a wide table gets larger pieces.
_WIDE_COLUMNS = 4_000
_MAX_WIDE_FACTOR = 3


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
        self, tables: Sequence[OpenedTable[DelimitedPiece]], options: Options, workspace: Workspace
    ) -> Sequence[OpenedTable[DelimitedPiece]]:
        tables = finish_delimited(tables, options, workspace)
        return tables if options.decimal else warn_of_mixed_marks(tables, workspace.run)


def open_delimited(
    span: Span, options: Options, usual_delimiter: str, scratch: Path
) -> OpenedTable[DelimitedPiece]:
    """Cuts delimited text at line ends. Its pieces still need `finish_delimited`.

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
    top_line = span.first_line  # It is the first that skip_rows counts.
    span = _skip_lines(span, options.skip_rows or 0)
    findings = Findings()
    delimiter = options.delimiter or declared_delimiter
    if delimiter is None:
        delimiter = _find_delimiter(span, options, usual_delimiter, findings)
    if delimiter != dialects.ALIGNED and options.skip_rows is None:
        span = _skip_title(span, top_line, delimiter, options, findings)
    dialect = Dialect(delimiter, options.quoting, options.multiline_cells)
    span, dialect = _tidy(span, dialect, f"{scratch}.tidy")
    if not len(span):
        return OpenedTable([])

    header, rows, warnings = headers.read_header(span, dialect, options)
    parts = rows.cut(tuning.piece_bytes * min(1 + header.width // _WIDE_COLUMNS, _MAX_WIDE_FACTOR))
    pieces = [DelimitedPiece(part, dialect, header, rows.stop, options.na_values) for part in parts]
    table = OpenedTable(pieces, findings.notes, [*findings.warnings, *warnings])
    return settle(table, options, run_here) if len(pieces) == 1 else table


def finish_delimited(
    tables: Sequence[OpenedTable[DelimitedPiece]], options: Options, workspace: Workspace
) -> list[OpenedTable[DelimitedPiece]]:
    """Aligns and settles the tables of several pieces. The others were settled as they opened."""
    aligned_tables = move_cuts_between_rows(tables, workspace)
    return [
        settle(aligned, options, workspace.run) if len(table.pieces) > 1 else table
        for table, aligned in zip(tables, aligned_tables, strict=True)
    ]


def _refuse_other_format(span: Span) -> None:
    """Refuses a file that begins as a workbook, Parquet, PDF, HTML, XML or JSON does."""
    head = read_head(span)
    if OTHER_FORMAT.match(head):
        raise headers.header_error(
            span,
            f"it begins {short_repr(head[:20])}, which is not delimited text. "
            "Give it the suffix of its format, or set delimiter if it is such text.",
        )


def _take_separator_line(span: Span) -> tuple[Span, str | None]:
    """Returns the text after any first line like `sep=;`, and the delimiter that it declares."""
    match = _SEPARATOR_LINE.match(read_head(span))
    if match is None:
        return span, None
    if not match[1].isascii() or match[1] in '\0\r"':
        reason = f"{match[1]!r} cannot be a delimiter. Save the file with commas or tabs."
        raise headers.header_error(span, reason)
    return span.after(len(match[0].encode()), 1), match[1]


def _skip_lines(span: Span, count: int) -> Span:
    """Returns the text after some lines, and after any blank ones that follow them."""
    while count and len(span):
        lines = span.cut_off(MB).read().tobytes().splitlines(keepends=True)[:count]
        span = span.after(sum(map(len, lines)), len(lines))
        count -= len(lines)
    span = span.trimmed()
    head = span.read(MB)
    blank = _BLANK_LINES.match(head.tobytes())
    size = blank.end() if blank else 0
    return span.after(size, count_lines(head[:size]))


def _find_delimiter(span: Span, options: Options, usual: str, findings: Findings) -> str:
    """Returns the delimiter that the first rows show, and warns if another would do as well."""
    delimiter, *rivals = dialects.find_delimiters(read_head(span), options.quoting, usual)
    if delimiter == dialects.ALIGNED:
        findings.note(
            f"Took the spaces in {span.file} to set its columns apart. "
            "Set delimiter if that is wrong."
        )
    is_named_by_suffix = delimiter == usual == "\t"
    if rivals and not is_named_by_suffix:
        reason = (
            f"the rows were cut at {delimiter!r}, but {rivals[0]!r} cuts them just as evenly. "
            "Set delimiter to the right one."
        )
        findings.warn(str(Problem(span.file, reason)))
    return delimiter


def _skip_title(
    span: Span, top_line: int, delimiter: str, options: Options, findings: Findings
) -> Span:
    """Returns the text from the table's first row on, and tells if a title stood above that."""
    sample = Sample.of(read_head(span), delimiter, options.quoting)
    title_rows = titles.count_title_rows(sample) if headers.expects_header(options) else 0
    if sample.width > 1 and sample.rows[title_rows].line > 0:
        span = _skip_lines(span, sample.rows[title_rows].line)
    choice = f"Took line {span.first_line} of {span.file} for its header"
    if title_rows and titles.may_be_header(sample, title_rows):
        findings.warn(
            f"{choice}, and left out the rows above it. Set skip_rows to 0 if they belong to the "
            f"table, or to {span.first_line - top_line} if not."
        )
    elif title_rows:
        findings.note(f"{choice}. Set skip_rows if that is wrong.")
    return span


def _tidy(span: Span, dialect: Dialect, copy: str) -> tuple[Span, Dialect]:
    """Rewrites aligned or padded text so that Arrow can parse it. Other text stays as it is."""
    if dialect.delimiter == dialects.ALIGNED and len(span):
        return tidying.from_aligned(span, copy), Dialect(",", quoting=True)
    if dialect.quoting and dialects.is_padded(read_head(span), dialect.delimiter):
        return tidying.without_padding(span, dialect.delimiter, copy), dialect
    return span, dialect
