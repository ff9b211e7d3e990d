"""Applies the options that make missing values, lists and labels of a table's cells."""

import dataclasses
from collections.abc import Sequence

from shardsmith.core.batch import Column, Piece
from shardsmith.layouts.layout import OpenedSource
from shardsmith.options import Options
from shardsmith.schema.field_rules import FieldRules, FieldsPiece
from shardsmith.schema.labels.from_indicators import GatheredPiece
from shardsmith.schema.list_cells import ListCellsPiece
from shardsmith.schema.missing import (
    BlankedPiece,
    blank_column,
    columns_named_by,
    markers_by_column,
)
from shardsmith.sources.tables.declarations import Declarations


def with_missing_values(pieces: Sequence[Piece], options: Options) -> Sequence[Piece]:
    """Returns pieces that follow `na_values`."""
    if not options.na_values:
        return pieces
    return [BlankedPiece(piece, options.na_values) for piece in pieces]


def without_missing_categories(table: Declarations | None, options: Options) -> Declarations | None:
    """Returns what a table declares, without the categories that `na_values` lists."""
    if table is None:
        return None
    markers = markers_by_column(options.na_values, table.types)
    categories = {
        path: blank_column(Column(names), markers[path[0]]).values.drop_null()
        for path, names in table.categories.items()
        if path[0] in markers
    }
    return dataclasses.replace(table, categories=table.categories | categories)


def with_lists_and_labels(source: OpenedSource, options: Options, has_hook: bool) -> OpenedSource:
    """Returns a source whose pieces follow paths, `list_separator` and `label_columns`."""
    pieces_by_split = {}
    rules = FieldRules.of(source.declared, options)
    for split, pieces in source.pieces.items():
        if rules.has_paths:
            pieces = [FieldsPiece(piece, rules) for piece in pieces]
        if options.list_separator or options.na_values:
            pieces = [
                ListCellsPiece(piece, source.declared, options.list_separator, options.na_values)
                for piece in pieces
            ]
        if options.label_columns:
            pieces = [
                GatheredPiece(piece, options.label_columns, source.declared) for piece in pieces
            ]
        pieces_by_split[split] = pieces
    named = [name for names in (options.label_columns or {}).values() for name in names]
    if not has_hook:  # A hook may have renamed or dropped the columns that had the markers.
        named += columns_named_by(options.na_values)
    return dataclasses.replace(source, pieces=pieces_by_split, named_columns=named)
