"""Writes tables that Arrow cannot parse again as plain CSV, line for line."""

import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from shardsmith.core.kernels import kernel
from shardsmith.core.tuning import MB
from shardsmith.sources.tables.csv import dialects
from shardsmith.sources.tables.csv.quotes import QUOTE, Dialect
from shardsmith.sources.tables.csv.samples import Sample, read_head
from shardsmith.sources.text_files import CR, LF, Span, write_copy
from shardsmith.storage import paths

_ROWS_PER_BLOCK = 10_000
_SAMPLE_LINES = 20
_SPACE = ord(" ")

# The two ways to split an aligned line: at any space, or only at two or more. Quotes bind in both.
_WORD = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+')
_PHRASE = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+(?: \S+)*')


def csv_blocks(rows: Iterable[Iterable[str]]) -> Iterator[bytes]:
    """Yields rows as CSV in UTF-8, many at a time."""
    rows = iter(rows)
    while block := list(itertools.islice(rows, _ROWS_PER_BLOCK)):
        text = io.StringIO()
        csv.writer(text).writerows(block)
        yield text.getvalue().encode()


def tidy(span: Span, top: Span, dialect: Dialect, copy: paths.Location) -> tuple[Span, Dialect]:
    """Rewrites aligned or padded text so that Arrow can parse it. Other text stays as it is.

    Args:
        span: Some whole rows of a table.
        top: The table from its first row on, which shows how it is written.
        dialect: The table's dialect. That of the result is returned with it.
        copy: An unused path.
    """
    if dialect.delimiter == dialects.ALIGNED and len(top):
        return _from_aligned(span, top, copy), Dialect(",", quoting=True)
    if dialect.quoting and dialects.is_padded(read_head(top), dialect.delimiter):
        return _without_padding(span, top, dialect.delimiter, copy), dialect
    return span, dialect


def _without_padding(span: Span, top: Span, delimiter: str, copy: paths.Location) -> Span:
    """Writes a copy without the spaces that follow or surround delimiters: `a, b` or `a | b`."""
    first_rows = Sample.of(read_head(top), delimiter, quoting=True).rows[:1]
    on_both_sides = any(cell.endswith(" ") for row in first_rows for cell in row.cells[:-1])

    def blocks() -> Iterator[bytes]:
        inside = False
        for part in span.cut(MB):
            block, inside = _strip_padding(part.read(), ord(delimiter), on_both_sides, inside)
            yield block.tobytes()

    return _write_tidy_copy(span, copy, blocks())


def _from_aligned(span: Span, top: Span, copy: paths.Location) -> Span:
    """Writes a copy with commas between the columns that spaces set apart."""
    headings = _find_headings(list(itertools.islice(_read_lines(top), _SAMPLE_LINES)))
    rows = (_split_aligned(line, headings) for line in _read_lines(span))
    return _write_tidy_copy(span, copy, csv_blocks(rows))


@kernel(steps=lambda data, *_: len(data))
def _strip_padding(
    data: np.ndarray, delimiter: int, on_both_sides: bool, inside: bool
) -> tuple[np.ndarray, bool]:
    """Returns some whole lines without their padding, and whether they end inside quotes."""
    stripped = np.empty(len(data), np.uint8)
    size = 0
    unpadded_size = 0  # The size without any spaces that have come last.
    begins_cell = not inside
    is_quoted = inside
    for byte in data:
        if inside:
            inside = byte != QUOTE
        elif byte in (delimiter, LF, CR):
            if on_both_sides or is_quoted:
                size = unpadded_size
            begins_cell = True
            is_quoted = False
        elif byte != _SPACE:
            is_doubled = is_quoted and stripped[size - 1] == QUOTE
            inside = byte == QUOTE and (begins_cell or is_doubled)
            is_quoted |= inside
            begins_cell = False
        elif begins_cell:
            continue
        stripped[size] = byte
        size += 1
        if inside or byte != _SPACE:
            unpadded_size = size
    return stripped[: unpadded_size if on_both_sides or is_quoted else size], inside


def _find_headings(lines: list[str]) -> list[re.Match[str]]:
    """Finds the cells of the first line: its words if all lines have as many, else its phrases."""
    first_line = next((line for line in lines if line.strip()), "")
    words = list(_WORD.finditer(first_line))
    phrases = list(_PHRASE.finditer(first_line))
    have_as_many_words = all(len(_WORD.findall(line)) in (0, len(words)) for line in lines)
    return words if have_as_many_words or len(phrases) == 1 else phrases


def _split_aligned(line: str, headings: list[re.Match[str]]) -> list[str]:
    """Splits an aligned line into a cell for each heading, or into none if it is blank."""
    phrases = _PHRASE.findall(line)
    if not headings or len(phrases) in (0, len(headings)):
        return [_unquote(phrase) for phrase in phrases]
    words = _WORD.findall(line)
    if len(words) == len(headings) and not _has_gap(line, headings):
        return [_unquote(word) for word in words]
    return _split_by_position(line, headings)


def _split_by_position(line: str, headings: list[re.Match[str]]) -> list[str]:
    """Gives each phrase to the heading above it, for cells that are empty or hold double spaces."""
    phrases_by_column: list[list[re.Match[str]]] = [[] for _ in headings]
    for phrase in _PHRASE.finditer(line):
        columns_above = [
            index
            for index, heading in enumerate(headings)
            if heading.start() < phrase.end() and phrase.start() < heading.end()
        ]
        if len(columns_above) > 1:
            return [line.strip()]  # It is then reported as a row with too few cells.
        if columns_above:
            column = columns_above[0]
        else:
            headings_before = sum(heading.start() <= phrase.start() for heading in headings)
            column = max(0, headings_before - 1)
        phrases_by_column[column].append(phrase)
    return [
        _unquote(line[phrases[0].start() : phrases[-1].end()]) if phrases else ""
        for phrases in phrases_by_column
    ]


def _has_gap(line: str, headings: list[re.Match[str]]) -> bool:
    """Tells whether an aligned line has nothing under some heading."""
    if "  " not in line:
        return False
    return any(not line[heading.start() : heading.end()].strip() for heading in headings)


def _unquote(cell: str) -> str:
    if len(cell) > 1 and cell.startswith('"') and cell.endswith('"'):
        return cell[1:-1].replace('""', '"')
    return cell


def _read_lines(span: Span) -> Iterator[str]:
    """Yields the lines of a text with their line ends, and holds little of it at a time."""
    line_number = span.first_line
    for part in span.cut(MB):
        text = dataclasses.replace(part, first_line=line_number).decode(part.read())
        lines = io.StringIO(text, newline="").readlines()
        line_number += len(lines)
        yield from lines


def _write_tidy_copy(span: Span, copy: paths.Location, blocks: Iterable[bytes]) -> Span:
    """Writes the copy of a span, whose lines keep their numbers."""
    written = write_copy(span.file, copy, blocks)
    return dataclasses.replace(written, first_line=span.first_line).trimmed()
