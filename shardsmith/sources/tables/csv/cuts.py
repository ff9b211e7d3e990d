"""Moves the cuts between the pieces of delimited text out of quoted cells.

A file is first cut at line ends, some of which may lie within a cell. Whether one does depends on
all the text before it, so each piece is surveyed for both cases, and the right one is chosen after.
"""

import dataclasses
from collections.abc import Sequence

from shardsmith.core.tasks import Workspace
from shardsmith.core.tuning import tuning
from shardsmith.sources.tables.aligning import align_tables
from shardsmith.sources.tables.csv.pieces import DelimitedPiece
from shardsmith.sources.tables.csv.quotes import RowEnd
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.sources.text_files import MAX_ROW_BYTES, Span, count_lines, row_too_long


@dataclasses.dataclass(frozen=True)
class _QuoteSurvey:
    """Describes a piece of whole lines, whether or not it turns out to start inside quotes.

    Attributes:
        lines: How many line ends it has.
        opens_quote: If it starts outside quotes, whether it ends inside them.
        stays_in_quotes: If it starts inside quotes, whether it ends inside them.
        first_row_end: If it starts inside quotes, where that row ends. If the row goes on, this
            is the end of the piece.
    """

    lines: int
    opens_quote: bool
    stays_in_quotes: bool
    first_row_end: RowEnd


def move_cuts_between_rows(
    tables: Sequence[OpenedTable[DelimitedPiece]], workspace: Workspace
) -> list[OpenedTable[DelimitedPiece]]:
    """Returns the tables with pieces that hold whole rows, and know their first line's number."""
    return align_tables(tables, _survey, _align, workspace)


def _survey(piece: DelimitedPiece) -> _QuoteSurvey:
    """Reads a piece for its lines and its quotes."""
    data = piece.span.read()
    lines = count_lines(data)
    quotes_from_outside = piece.dialect.enclosing_quotes(data)
    quotes_from_inside = piece.dialect.enclosing_quotes(data, inside=True)
    if len(quotes_from_inside):
        first_row_end = piece.dialect.first_row_end(data, inside=True)
    else:
        first_row_end = RowEnd(len(data), lines)
    return _QuoteSurvey(
        lines,
        opens_quote=len(quotes_from_outside) % 2 == 1,
        stays_in_quotes=len(quotes_from_inside) % 2 == 0,
        first_row_end=first_row_end,
    )


def _align(
    pieces: Sequence[DelimitedPiece], surveys: Sequence[_QuoteSurvey]
) -> list[DelimitedPiece]:
    """Goes through the pieces of one file, and gives each row to the piece in which it starts."""
    spans: list[Span] = []
    line = pieces[0].span.first_line
    inside = False
    for piece, survey in zip(pieces, surveys, strict=True):
        span = dataclasses.replace(piece.span, first_line=line)
        if inside:
            span = span.after(survey.first_row_end.size, survey.first_row_end.lines)
            spans[-1] = dataclasses.replace(spans[-1], stop=span.start)
            if len(spans[-1]) > MAX_ROW_BYTES + tuning.piece_bytes:  # Other rows come first.
                raise row_too_long(span.file, spans[-1].first_line)
        if len(span):
            spans.append(span)
        line += survey.lines
        inside = survey.stays_in_quotes if inside else survey.opens_quote
    return [dataclasses.replace(pieces[0], span=span) for span in spans]
