"""Warns where one file of a source has decimal commas, and another has numbers like 1.500."""

from collections.abc import Sequence
from functools import partial

import pyarrow.compute as pc

from shardsmith.core.tasks import Workspace
from shardsmith.errors import Problem, short_repr
from shardsmith.sources.tables.csv.column_samples import map_pieces
from shardsmith.sources.tables.csv.pieces import DelimitedPiece
from shardsmith.sources.tables.spellings import Numbers
from shardsmith.sources.tables.table_format import OpenedTable

_MEMO = "file_with_decimal_commas"  # An append does not open it again.
_THOUSANDS_OR_DECIMALS = r"^\s*[-+]?[1-9]\d{0,2}\.\d{3}\s*$"


def warn_of_mixed_marks(
    tables: Sequence[OpenedTable[DelimitedPiece]], workspace: Workspace
) -> list[OpenedTable[DelimitedPiece]]:
    """Returns the tables, with a warning for the first number that another file puts in doubt."""
    pieces = [piece for table in tables for piece in table.pieces]
    stored = workspace.earlier.memos.get(_MEMO) if workspace.earlier else None
    with_commas = next((piece.span.file for piece in pieces if _has_decimal_commas(piece)), stored)
    if with_commas is not None:
        workspace.findings.memos[_MEMO] = with_commas
    others = [piece for piece in pieces if not _has_decimal_commas(piece)]
    if with_commas is None or not others:
        return list(tables)
    results = map_pieces(partial(_find_doubt, with_commas), others, workspace.run)
    doubts = [str(doubt) for doubt in results if doubt]
    return [tables[0]._replace(warnings=[*tables[0].warnings, *doubts[:1]]), *tables[1:]]


def _has_decimal_commas(piece: DelimitedPiece) -> bool:
    return Numbers(",") in piece.spellings.values()


def _find_doubt(other_file: str, piece: DelimitedPiece) -> Problem | None:
    """Finds a column in which every point could set thousands apart."""
    batch = piece.read()
    for name, column in batch.columns.items():
        in_doubt = pc.match_substring_regex(column.values, _THOUSANDS_OR_DECIMALS)
        if 0 < in_doubt.true_count == pc.match_substring(column.values, ".").true_count:
            row = pc.index(in_doubt, True).as_py()
            reason = (
                f"the point in {short_repr(column.values[row].as_py())} was taken to mark "
                f"decimals, but {other_file} has decimal commas. If it marks thousands, set "
                "decimal to ','."
            )
            return batch.origin.error(row, reason, name).problems[0]
    return None
