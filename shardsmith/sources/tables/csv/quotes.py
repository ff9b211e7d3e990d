"""Finds where the rows of delimited text begin, given that quoted cells may hold line breaks."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shardsmith.core.intrinsics import find_byte
from shardsmith.core.kernels import kernel
from shardsmith.sources.text_files import CR, LF, MAX_ROW_BYTES, Span, count_lines, row_too_long

QUOTE = ord('"')
_NO_QUOTES = np.empty(0, np.int64)


class Rows(NamedTuple):
    """The rows of some text: where each ends, the line ends up to there, and its cells."""

    stops: np.ndarray
    lines: np.ndarray
    cells: np.ndarray  # 0 for a blank line.


@dataclasses.dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: bool

    def enclosing_quotes(self, data: np.ndarray, inside: bool = False) -> np.ndarray:
        """Positions of the quotes that open and close cells, in turn."""
        if not self.quoting:
            return _NO_QUOTES
        return _enclosing(data, ord(self.delimiter), inside)

    def stray_quotes(self, data: np.ndarray, quotes: np.ndarray) -> np.ndarray:
        """Closing quotes that their cell goes on after. Parsers drop these without a word."""
        closing = quotes[1::2]
        closing = closing[closing < len(data) - 1]
        return closing[~np.isin(data[closing + 1], [ord(self.delimiter), LF, CR])]

    def rows(
        self, data: np.ndarray, quotes: np.ndarray, inside: bool = False, most: int | None = None
    ) -> Rows:
        most = most or count_lines(data) + 1
        return Rows(*_rows(data, quotes, ord(self.delimiter), inside, most))


@dataclasses.dataclass(frozen=True)
class Survey:
    """What a span of whole lines holds, whether or not it turns out to start inside quotes."""

    lines: int
    ends_inside: tuple[bool, bool] = (False, False)  # If it starts outside; if it starts inside.
    row_end: tuple[int, int] | None = None  # If it starts inside: bytes and lines of that row.


def survey(span: Span, dialect: Dialect | None) -> Survey:
    data = span.read()
    if dialect is None or not dialect.quoting:
        return Survey(count_lines(data))
    outside, inside = (dialect.enclosing_quotes(data, start) for start in (False, True))
    if not len(inside):
        return Survey(count_lines(data), (len(outside) % 2 == 1, True))
    first = dialect.rows(data, inside, inside=True, most=1)
    row_end = int(first.stops[0]), int(first.lines[0])
    return Survey(
        count_lines(data),
        (len(outside) % 2 == 1, len(inside) % 2 == 0),
        row_end if row_end[0] < len(data) else None,
    )


def align(spans: Sequence[Span], surveys: Sequence[Survey]) -> list[Span]:
    """Moves the cuts between a file's spans out of quoted cells, and numbers their lines."""
    aligned: list[Span] = []
    inside, line = False, spans[0].first_line
    for span, found in zip(spans, surveys, strict=True):
        span = dataclasses.replace(span, first_line=line)
        if inside:
            size, lines = found.row_end or (len(span), found.lines)
            span = span.after(size, lines)
            aligned[-1] = dataclasses.replace(aligned[-1], stop=span.start)
            if len(aligned[-1]) > MAX_ROW_BYTES:
                raise row_too_long(span.file, aligned[-1].first_line)
        if len(span):
            aligned.append(span)
        inside, line = found.ends_inside[inside], line + found.lines
    return aligned


@kernel(steps=lambda *_: 1 << 60)
def _enclosing(data: np.ndarray, delimiter: int, inside: bool) -> np.ndarray:
    found = []
    at = find_byte(data, 0, QUOTE)
    while at < len(data):
        if inside and at + 1 < len(data) and data[at + 1] == QUOTE:
            at += 1  # A doubled quote stands for itself. So does one within a bare cell: 5" disk.
        elif inside or at == 0 or data[at - 1] in (delimiter, LF, CR):
            inside = not inside
            found.append(at)
        at = find_byte(data, at + 1, QUOTE)
    return np.array(found)


@kernel(steps=lambda *_: 1 << 60)
def _rows(
    data: np.ndarray, quotes: np.ndarray, delimiter: int, inside: bool, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    found = np.empty((3, most), np.int64)
    count = next_quote = lines = cells = 0
    for at, byte in enumerate(data):
        is_last = at + 1 == len(data)
        ends_line = byte == LF or (byte == CR and (is_last or data[at + 1] != LF))
        lines += ends_line
        if next_quote < len(quotes) and quotes[next_quote] == at:
            inside = not inside
            next_quote += 1
        if byte != LF and byte != CR:
            cells = max(cells, 1) + (byte == delimiter and not inside)
        if is_last or (ends_line and not inside):
            found[0, count], found[1, count], found[2, count] = at + 1, lines, cells
            count, cells = count + 1, 0
            if count == most:
                break
    return found[0, :count], found[1, :count], found[2, :count]
