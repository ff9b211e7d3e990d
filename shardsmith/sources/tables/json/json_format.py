"""Opens files of JSON objects: one object a line, or one array of them."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import Path

from shardsmith.core.batch import Batch
from shardsmith.core.tasks import Workspace
from shardsmith.core.tuning import KB, tuning
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.options import Options
from shardsmith.sources.listing import suffix_of
from shardsmith.sources.tables.aligning import align_tables
from shardsmith.sources.tables.json import json_array, small_files
from shardsmith.sources.tables.json.json_lines import JsonPiece
from shardsmith.sources.tables.json.scanning import measure_shape
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.sources.text_files import Span, count_lines, is_too_sparse, open_text

_ARRAY_ROW_END = re.compile(json_array.SEPARATOR)
_INDENTED_OBJECT = re.compile(rb'\s*\{ *[\r\n]\s*"')
_PEEK_BYTES = 16 * KB
_PROBE_BYTES = 128 * KB
_MAX_SPLIT_FILES = 3  # With more files than splits, each may well be one example.


class JsonFormat(TableFormat[JsonPiece]):
    """Reads each JSON object as a row. The text, not the suffix, tells lines from an array."""

    suffixes = (".jsonl", ".ndjson", ".json")

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable[JsonPiece]:
        span = open_text(location, options.encoding, scratch)
        if not len(span):
            return OpenedTable([])
        head = span.read(_PEEK_BYTES).tobytes()
        if head.lstrip().startswith(b"["):
            rows = json_array.unwrap(span, f"{scratch}.rows")
            parts = rows.cut(_piece_bytes(rows), _ARRAY_ROW_END)
            return OpenedTable([JsonPiece(part, from_array=True) for part in parts])
        _refuse_indented_object(span, head)
        parts = span.cut(_piece_bytes(span))
        may_wrap_rows = len(parts) == 1 and suffix_of(location) == ".json"
        return OpenedTable([JsonPiece(part, may_wrap_rows=may_wrap_rows) for part in parts])

    def finish(
        self, tables: Sequence[OpenedTable[JsonPiece]], options: Options, workspace: Workspace
    ) -> Sequence[OpenedTable[JsonPiece]]:
        """Gives each piece the number of its first line, for messages."""
        if len(tables) > _MAX_SPLIT_FILES:
            tables = [_as_plain_rows(table) for table in tables]
        return align_tables(tables, _count_piece_lines, _number_lines, workspace)

    def can_join(self, piece: JsonPiece) -> bool:
        return not piece.from_array and not piece.may_wrap_rows

    def read_joined(self, pieces: Sequence[JsonPiece]) -> Batch | None:
        return small_files.read_as_one(pieces)


def _piece_bytes(span: Span) -> int:
    """Returns how much text makes a piece: less if rows lack many keys, which take memory too."""
    if len(span) <= _PROBE_BYTES:
        return tuning.piece_bytes
    shape = measure_shape(span.read(_PROBE_BYTES))
    cells = max(1, shape.rows * shape.keys)
    if is_too_sparse(cells * len(span) // _PROBE_BYTES, shape.values * len(span) // _PROBE_BYTES):
        return tuning.piece_bytes  # A whole piece shows if that holds, and is then refused.
    return min(tuning.piece_bytes, tuning.piece_cells * _PROBE_BYTES // cells)


def _refuse_indented_object(span: Span, head: bytes) -> None:
    """Refuses a text that is one object over several lines.

    Every line of it would be a bad row, or worse, one might pass for the only good one.
    """
    if _INDENTED_OBJECT.match(head):
        reason = (
            "an object is spread over several lines. Write one object a line, or one array of "
            "objects. If the rows lie under a key, save that list alone."
        )
        raise DataError(Problem(span.file, reason, line=span.first_line, kind=ProblemKind.BAD_FILE))


def _as_plain_rows(table: OpenedTable[JsonPiece]) -> OpenedTable[JsonPiece]:
    pieces = [dataclasses.replace(piece, may_wrap_rows=False) for piece in table.pieces]
    return table._replace(pieces=pieces)


def _count_piece_lines(piece: JsonPiece) -> int:
    return count_lines(piece.span.read())


def _number_lines(pieces: Sequence[JsonPiece], line_counts: Sequence[int]) -> list[JsonPiece]:
    """Makes each piece begin on the line where the one before it ends."""
    numbered = []
    line = pieces[0].span.first_line
    for piece, line_count in zip(pieces, line_counts, strict=True):
        span = dataclasses.replace(piece.span, first_line=line)
        numbered.append(dataclasses.replace(piece, span=span))
        line += line_count
    return numbered
