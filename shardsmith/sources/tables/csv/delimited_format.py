"""Opens delimited text: finds its dialect, its header, and how its columns spell their values."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace, run_here
from shardsmith.core.tuning import tuning
from shardsmith.options import Options
from shardsmith.sources.growth import GrownText, Memo, cannot_grow
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.csv import headers
from shardsmith.sources.tables.csv.cuts import move_cuts_between_rows
from shardsmith.sources.tables.csv.mixed_marks import warn_of_mixed_marks
from shardsmith.sources.tables.csv.pieces import DelimitedPiece
from shardsmith.sources.tables.csv.quotes import Dialect
from shardsmith.sources.tables.csv.settling import settle, spellings_after
from shardsmith.sources.tables.csv.table_top import find_top
from shardsmith.sources.tables.csv.tidying import tidy
from shardsmith.sources.tables.spellings import Dates, Numbers
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.sources.tables.text_format import TextFormat
from shardsmith.sources.text_files import Span

# Each column of a piece has a fixed cost, so a wide table gets larger pieces.
_WIDE_COLUMNS = 4_000
_MAX_WIDE_FACTOR = 3

_Table = OpenedTable[DelimitedPiece]


class DelimitedFormat(TextFormat[DelimitedPiece]):
    """Reads CSV, TSV, and any other text whose cells a delimiter sets apart."""

    suffixes = (".csv", ".tsv", ".tab")
    may_lack_header = True
    _VAGUE_SUFFIXES = (".txt", ".dat")  # Most such files in a folder are no tables.

    def accepts(self, file: SourceFile, options: Options) -> bool:
        return file.suffix in self._VAGUE_SUFFIXES or options.delimiter is not None

    def open_text(self, text: Span, options: Options, scratch: Path) -> _Table:
        return open_delimited(text.trimmed(), options, scratch)

    def open_tail(self, text: GrownText, options: Options, scratch: Path) -> _Table:
        return open_delimited_tail(text, options, scratch)

    def finish(
        self, tables: Sequence[_Table], options: Options, workspace: Workspace
    ) -> Sequence[_Table]:
        tables = finish_delimited(tables, options, workspace)
        return tables if options.decimal else warn_of_mixed_marks(tables, workspace)

    def memo(self, table: _Table) -> Memo:
        if len(table.pieces) < 2:
            return {}
        piece = table.pieces[0]
        spellings = piece.spellings.items()
        return {
            "margins": sorted(piece.header.margins),
            "decimals": {n: each.decimal for n, each in spellings if isinstance(each, Numbers)},
            "dates": {n: list(each.formats) for n, each in spellings if isinstance(each, Dates)},
        }


def open_delimited(span: Span, options: Options, scratch: Path) -> _Table:
    """Cuts delimited text at line ends. Its pieces still need `finish_delimited`.

    Args:
        span: The whole text, trimmed.
        options: The options of the build.
        scratch: The start of the name of any copy that is written.
    """
    if not len(span):
        return OpenedTable([])
    findings = Findings()
    top, dialect = find_top(span, options, findings)
    table = _cut_table(top, dialect, options, scratch)
    table = OpenedTable(table.pieces, findings.notes, [*findings.warnings, *table.warnings])
    return settle(table, options, run_here) if len(table.pieces) == 1 else table


def finish_delimited(
    tables: Sequence[_Table], options: Options, workspace: Workspace
) -> list[_Table]:
    """Aligns and settles the tables of several pieces. The others were settled as they opened."""
    aligned_tables = move_cuts_between_rows(tables, workspace)
    return [
        settle(aligned, options, workspace.run) if len(table.pieces) > 1 else table
        for table, aligned in zip(tables, aligned_tables, strict=True)
    ]


def open_delimited_tail(text: GrownText, options: Options, scratch: Path) -> _Table:
    """Opens the rows that were added to a text, with its old dialect, header and spellings."""
    added = text.new_rows()
    if not len(added):
        return OpenedTable([])
    workspace = Workspace(run_here, scratch)
    top, dialect = find_top(text.original.trimmed(), options, Findings())
    if "margins" in text.memo:
        head = _cut_table(top.cut_off(2 * headers.MAX_HEADER_BYTES), dialect, options, scratch)
        old = _as_remembered(head.pieces[0], text.memo)
    else:
        old = _settle_again(text.original.trimmed(), options, workspace)
    rows, _ = tidy(added, top, dialect, f"{scratch}.added")
    plain = dataclasses.replace(old, file_stop=rows.stop, spellings={}, is_appended=True)
    table = OpenedTable(_cut_rows(dataclasses.replace(plain, span=rows)))
    pieces = move_cuts_between_rows([table], workspace)[0].pieces
    spellings = spellings_after(old, pieces, options, run_here) if pieces else {}
    return OpenedTable([dataclasses.replace(piece, spellings=spellings) for piece in pieces])


def _settle_again(original: Span, options: Options, workspace: Workspace) -> DelimitedPiece:
    """Returns the first piece of a text that has no memo, as when the text was first read."""
    table = open_delimited(original, options, workspace.scratch)
    pieces = finish_delimited([table], options, workspace)[0].pieces
    if not pieces:
        raise cannot_grow(original.file, "it had no rows")
    return pieces[0]


def _as_remembered(piece: DelimitedPiece, memo: Memo) -> DelimitedPiece:
    """Settles a piece as `DelimitedFormat.memo` says."""
    return dataclasses.replace(
        piece,
        header=dataclasses.replace(piece.header, margins=set(memo["margins"])),
        spellings={
            **{name: Numbers(mark) for name, mark in memo["decimals"].items()},
            **{name: Dates(tuple(formats)) for name, formats in memo["dates"].items()},
        },
    )


def _cut_table(top: Span, dialect: Dialect, options: Options, scratch: Path) -> _Table:
    """Reads a table's header, and cuts the rest into pieces that are not yet settled."""
    span, dialect = tidy(top, top, dialect, f"{scratch}.tidy")
    if not len(span):
        return OpenedTable([])
    header, rows, warnings = headers.read_header(span, dialect, options)
    pieces = _cut_rows(DelimitedPiece(rows, dialect, header, rows.stop, options.na_values))
    return OpenedTable(pieces, warnings=warnings)


def _cut_rows(rows: DelimitedPiece) -> list[DelimitedPiece]:
    factor = min(1 + rows.header.width // _WIDE_COLUMNS, _MAX_WIDE_FACTOR)
    parts = rows.span.cut(tuning.piece_bytes * factor)
    return [dataclasses.replace(rows, span=part) for part in parts]
