"""Applies the options that make missing values, lists and labels of a table's cells."""

import dataclasses
from collections.abc import Sequence

from shardsmith.core.batch import Piece
from shardsmith.layouts.layout import OpenedSource
from shardsmith.options import Options
from shardsmith.schema.labels.from_indicators import GatheredPiece
from shardsmith.schema.list_cells import ListCellsPiece
from shardsmith.schema.missing import BlankedPiece, columns_named_by


def with_missing_values(pieces: Sequence[Piece], options: Options) -> Sequence[Piece]:
    """Returns pieces that follow `na_values`."""
    if not options.na_values:
        return pieces
    return [BlankedPiece(piece, options.na_values) for piece in pieces]


def with_lists_and_labels(source: OpenedSource, options: Options, has_hook: bool) -> OpenedSource:
    """Returns a source whose pieces follow `list_separator` and `label_columns`."""
    pieces_by_split = {}
    for split, pieces in source.pieces.items():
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
