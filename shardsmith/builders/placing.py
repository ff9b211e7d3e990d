"""Gives each row its position in a split, and cuts the rows into parts."""

import collections
from collections.abc import Mapping

from shardsmith.builders.part import Part
from shardsmith.core.tuning import tuning
from shardsmith.layouts.splits.from_rows import Divider
from shardsmith.schema.scan import Scan, ScannedPiece
from shardsmith.schema.schema import Schema


def place_rows(
    scanned: Scan,
    dividers: dict[str, Divider],
    limit: int | None,
    stored: Mapping[str, int] | None = None,
    rows_divided: int = 0,
) -> tuple[list[Part], dict[str, int]]:
    """Gives the rows their positions, up to `limit` a split. Returns the parts and the counts.

    In an append they follow the `stored` examples, of which fractions divided `rows_divided`.
    """
    parts = []
    counts = collections.Counter(stored)
    for source_split, pieces in scanned.pieces.items():
        divider = dividers.get(source_split)
        first_row = rows_divided
        for piece in pieces:
            positions = {}
            for split, rows in _count_by_split(piece, source_split, divider, first_row).items():
                stop = min(counts[split] + rows, limit) if limit else counts[split] + rows
                positions[split] = range(counts[split], stop)
                counts[split] = stop
            if any(positions.values()):
                own = divider and divider.for_piece(first_row)
                parts.append(Part(piece.piece, piece.rows, piece.size, positions, own, first_row))
            first_row += piece.rows
    return parts, dict(counts)


def _count_by_split(
    piece: ScannedPiece, source_split: str, divider: Divider | None, first_row: int
) -> dict[str, int]:
    if divider is None:
        return {source_split: piece.rows}
    if piece.split_counts is not None:
        return piece.split_counts.rows
    return {split: len(rows) for split, rows in divider.by_position(first_row, piece.rows).items()}


def cut_to_fit(parts: list[Part], schema: Schema) -> list[Part]:
    """Limits parts by what their pieces' sizes do not show: missing values, and long vectors."""
    by_cells = tuning.piece_cells // len(schema.features())
    most = max(1, min(by_cells, tuning.vector_bytes // max(1, schema.vector_bytes)))
    return [smaller for part in parts for smaller in part.cut(most)]
