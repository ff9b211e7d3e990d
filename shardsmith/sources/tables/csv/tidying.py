"""Writes tables that Arrow cannot parse again as plain CSV, line for line."""

import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Iterable, Iterator

from shardsmith.errors import DataError, Problem
from shardsmith.sources.text_files import Span, write_copy
from shardsmith.storage import paths

_ROWS_AT_A_TIME = 10_000
_WORDS = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+')
_PHRASES = re.compile(r'"(?:[^"]|"")*"(?!\S)|\S+(?: \S+)*')


def csv_blocks(rows: Iterable[Iterable[str]], delimiter: str = ",") -> Iterator[bytes]:
    rows = iter(rows)
    while some := [*itertools.islice(rows, _ROWS_AT_A_TIME)]:
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(some)
        yield text.getvalue().encode()


def without_padding(span: Span, delimiter: str, copy: paths.Location) -> Span:
    """For cells that spaces follow or surround, as in `a, b` and `a | b`."""
    reader = csv.reader(_lines(span), delimiter=delimiter, skipinitialspace=True)
    try:
        header = next(reader)
        is_two_sided = any(cell.endswith(" ") for cell in header[:-1])
        rows = itertools.chain([header], reader)
        tidy = ([cell.rstrip(" ") for cell in row] for row in rows) if is_two_sided else rows
        return _copy(span, copy, csv_blocks(tidy, delimiter))
    except csv.Error as error:
        line = span.first_line + reader.line_num - 1
        raise DataError(
            Problem(span.file, f"the row is malformed ({error}). Is a quote left open?", line=line)
        ) from None


def from_aligned(span: Span, copy: paths.Location) -> Span:
    """For columns that spaces set apart."""
    lines = _lines(span)
    top = [*itertools.islice(lines, 20)]
    phrases, words = ([*pattern.finditer(top[0])] for pattern in (_PHRASES, _WORDS))
    has_word_rows = all(len(_WORDS.findall(line)) in (0, len(words)) for line in top)
    columns = words if has_word_rows or len(phrases) == 1 else phrases
    rows = (_cells(line, columns) for line in itertools.chain(top, lines))
    return _copy(span, copy, csv_blocks(rows))


def _cells(line: str, columns: list[re.Match[str]]) -> list[str]:
    for pattern in (_PHRASES, _WORDS):
        found = pattern.findall(line)
        if len(found) in (0, len(columns)) and (pattern is _PHRASES or not _has_gap(line, columns)):
            return [*map(_unquoted, found)]
    spans: list[list[int]] = [[] for _ in columns]  # Some cells are empty, or hold double spaces.
    for phrase in _PHRASES.finditer(line):
        under = [
            at
            for at, each in enumerate(columns)
            if each.start() < phrase.end() and phrase.start() < each.end()
        ]
        if len(under) > 1:
            return [line.strip()]  # It is then reported as a row with too few cells.
        before = [at for at, each in enumerate(columns) if each.start() <= phrase.start()]
        spans[(under or before or [0])[-1]] += phrase.span()
    return [_unquoted(line[each[0] : each[-1]]) if each else "" for each in spans]


def _has_gap(line: str, columns: list[re.Match[str]]) -> bool:
    """Whether an aligned line has nothing under some column's name."""
    return "  " in line and any(not line[each.start() : each.end()].strip() for each in columns)


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _lines(span: Span) -> Iterator[str]:
    line = span.first_line
    for part in span.cut(1 << 20):
        text = dataclasses.replace(part, first_line=line).decode(part.read())
        line += len(lines := io.StringIO(text, newline="").readlines())
        yield from lines


def _copy(span: Span, copy: paths.Location, blocks: Iterable[bytes]) -> Span:
    return dataclasses.replace(
        write_copy(span.file, copy, blocks), first_line=span.first_line
    ).trimmed()
