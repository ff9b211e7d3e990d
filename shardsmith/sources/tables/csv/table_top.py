"""Finds where the table in a delimited text begins, and what sets its cells apart."""

import re

from shardsmith.core.findings import Findings
from shardsmith.core.tuning import MB
from shardsmith.errors import Problem, short_repr
from shardsmith.options import Options
from shardsmith.sources.listing import suffix_of
from shardsmith.sources.tables.csv import dialects, headers, titles
from shardsmith.sources.tables.csv.quotes import Dialect
from shardsmith.sources.tables.csv.samples import Sample, read_head
from shardsmith.sources.text_files import Span, count_lines

_TAB_SUFFIXES = (".tsv", ".tab")
_BLANK_LINES = re.compile(rb"( *(\r\n?|\n|\Z))*")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(\r\n?|\n)', re.IGNORECASE)  # As Excel writes it.
OTHER_FORMAT = re.compile(r"PK\x03\x04|PAR1\x15|%PDF|\s*<(?i:!doctype|html|\?xml)|\{\s*\"")


def find_top(span: Span, options: Options, findings: Findings) -> tuple[Span, Dialect]:
    """Returns a text from its table's first row on, and its dialect."""
    if options.delimiter is None:
        _refuse_other_format(span)
    span, declared_delimiter = _take_separator_line(span)
    top_line = span.first_line  # It is the first that skip_rows counts.
    span = _skip_lines(span, options.skip_rows or 0)
    delimiter = options.delimiter or declared_delimiter
    if delimiter is None:
        delimiter = _find_delimiter(span, options, findings)
    if delimiter != dialects.ALIGNED and options.skip_rows is None:
        span = _skip_title(span, top_line, delimiter, options, findings)
    return span, Dialect(delimiter, options.quoting, options.multiline_cells)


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


def _find_delimiter(span: Span, options: Options, findings: Findings) -> str:
    """Returns the delimiter that the first rows show, and warns if another would do as well."""
    usual = "\t" if suffix_of(span.file) in _TAB_SUFFIXES else ","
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
