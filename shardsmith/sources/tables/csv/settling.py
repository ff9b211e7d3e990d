"""Settles what the header of delimited text leaves open: its margins and its spellings."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Literal, cast

import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.names import fold_name
from shardsmith.core.tasks import Runner
from shardsmith.core.tuning import KB, MB
from shardsmith.errors import DataError, Problem
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.cells import Cell, classify
from shardsmith.schema.declared import declared_features
from shardsmith.sources.tables.csv import doubts
from shardsmith.sources.tables.csv.column_samples import ColumnSamples, map_pieces
from shardsmith.sources.tables.csv.pieces import DelimitedPiece
from shardsmith.sources.tables.spellings import Ambiguous, Numbers, Spelling, find_spellings
from shardsmith.sources.tables.table_format import OpenedTable

_SAMPLE_BYTES = 256 * KB
_LONG_SAMPLE_BYTES = 16 * MB  # This much is read only if the usual sample leaves a doubt.


def settle(
    table: OpenedTable[DelimitedPiece], options: Options, run: Runner
) -> OpenedTable[DelimitedPiece]:
    """Gives a table its final columns and their spellings. Its pieces must hold whole rows.

    Raises:
        DataError: If a column can be read in two ways.
    """
    pieces = _with_filled_margins(table.pieces, run)
    delimiter = pieces[0].dialect.delimiter
    try:
        try:
            columns, spellings = _sample_spellings(pieces, options, _SAMPLE_BYTES, run)
        except Ambiguous:
            columns, spellings = _sample_spellings(pieces, options, _LONG_SAMPLE_BYTES, run)
        inferred = {name: columns[name] for name in _inferred_columns(list(columns), options)}
        cautions = doubts.find_doubts(inferred, spellings, delimiter, options)
    except Ambiguous as doubt:
        reason = f"{doubt.reason} To keep the text, make it text in features."
        raise DataError(_problem_at(pieces, doubt.column, doubt.text, reason)) from None

    notes = [f"Read {name!r} as {spelling}." for name, spelling in spellings.items()]
    notes += doubts.notes_on_units(inferred)
    warnings = [str(_problem_at(pieces, *caution)) for caution in cautions]
    return OpenedTable(
        [dataclasses.replace(piece, spellings=spellings) for piece in pieces],
        [*table.notes, *notes],
        [*table.warnings, *warnings],
    )


def spellings_after(
    old: DelimitedPiece, added: Sequence[DelimitedPiece], options: Options, run: Runner
) -> dict[str, Spelling]:
    """Returns the spellings for rows that follow those of a settled table.

    They are the table's own. But a column that had only bare whole numbers may come to set
    thousands apart, and then has the table's decimal mark.
    """
    marks = [each.decimal for each in old.spellings.values() if isinstance(each, Numbers)]
    decimal = options.decimal or cast(Literal[".", ","] | None, marks[0] if marks else None)
    if decimal is None:
        return old.spellings
    names = [name for name in _respellable(old, options) if name not in old.spellings]
    old_rows = dataclasses.replace(old, span=dataclasses.replace(old.span, stop=old.file_stop))
    before = ColumnSamples([old_rows], names, _SAMPLE_BYTES, run).columns
    whole = [name for name in names if classify(before[name]).max(initial=0) == Cell.INTEGER]
    samples = ColumnSamples(added, whole, _SAMPLE_BYTES, run)
    samples.add_later_cells(Cell.TEXT, whole)
    samples.add_later_cells(Cell.DECIMAL, whole)
    numbers_only = dataclasses.replace(options, decimal=decimal, date_format=None)
    return old.spellings | find_spellings(samples.columns, numbers_only)


def _with_filled_margins(pieces: Sequence[DelimitedPiece], run: Runner) -> Sequence[DelimitedPiece]:
    """Makes a column of each margin in which some row has a value."""
    header = pieces[0].header
    if not header.margins:
        return pieces
    filled = set().union(*map_pieces(DelimitedPiece.filled_margins, pieces, run))
    header = header.with_columns_at(filled)
    return [dataclasses.replace(piece, header=header) for piece in pieces]


def _sample_spellings(
    pieces: Sequence[DelimitedPiece], options: Options, size: int, run: Runner
) -> tuple[dict[str, pa.Array], dict[str, Spelling]]:
    """Returns a sample of the columns that may have a spelling, and the spellings that it shows."""
    names = _respellable(pieces[0], options)
    delimiter = pieces[0].dialect.delimiter
    samples = ColumnSamples(pieces, names, size, run)
    samples.add_later_cells(Cell.TEXT, names)
    spellings = find_spellings(samples.columns, options, delimiter)
    if options.decimal == "," or Numbers(",") in spellings.values():
        # Beside decimal commas, even a plain 1.500 needs rewriting.
        samples.add_later_cells(Cell.DECIMAL, [name for name in names if name not in spellings])
        spellings = find_spellings(samples.columns, options, delimiter)
    return samples.columns, spellings


def _respellable(piece: DelimitedPiece, options: Options) -> list[str]:
    """Returns the columns that are not declared to be kept as they are written."""
    kept_as_written = {
        fold_name(name)
        for name, feature in declared_features(options).items()
        if not types.is_number(feature)
    }
    return [name for name in piece.header.names if name and fold_name(name) not in kept_as_written]


def _inferred_columns(names: Sequence[str], options: Options) -> list[str]:
    """Returns the columns that go into the dataset with a type that the user did not declare."""
    kept = set(map(fold_name, options.columns or names))
    declared = set(map(fold_name, declared_features(options)))
    inferred = kept - declared
    return [name for name in names if fold_name(name) in inferred]


def _problem_at(pieces: Sequence[DelimitedPiece], column: str, text: str, reason: str) -> Problem:
    """Returns a problem that points at the first cell of a column that has this text."""
    line = next(filter(None, map(partial(_find_line, column, text), pieces)), None)
    return Problem(pieces[0].span.file, reason, line=line, column=column)


def _find_line(column: str, text: str, piece: DelimitedPiece) -> int | None:
    batch = piece.read()
    row = pc.index(batch.columns[column].values, text).as_py()
    return None if row < 0 else int(batch.origin.numbers()[row])
