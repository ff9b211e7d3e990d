"""Parses many small files of JSON lines at once, since each parse has a fixed cost."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from shardsmith.core.arrays import read_only
from shardsmith.core.batch import Batch, Notation, Origin, columns_of
from shardsmith.core.joined_batches import MAX_WIDENING
from shardsmith.sources.tables.json.json_lines import JsonPiece, parse_objects
from shardsmith.sources.tables.json.scanning import find_rows, measure_shape


def read_as_one(pieces: Sequence[JsonPiece]) -> Batch | None:
    """Returns the rows of all the pieces, unless a row is bad or lacks a value.

    Only a reading of each file can tell which of them is at fault, or lacks a key.
    """
    texts = [piece.span.read().tobytes() + b"\n" for piece in pieces]
    data = read_only(np.frombuffer(b"".join(texts), np.uint8))
    shape = measure_shape(data)
    if shape.rows * shape.keys > MAX_WIDENING * shape.values:
        return None
    starts, stops, _ = find_rows(data, False)
    table = parse_objects(data, starts, stops, pieces[0].span.file)
    if table is None or any(column.null_count for column in table.columns):
        return None
    origins = [
        Origin(piece.span.file, "line", partial(_lines_of_rows, text, piece.span.first_line))
        for piece, text in zip(pieces, texts, strict=True)
    ]
    return Batch(columns_of(table, Notation.DECIMAL), table.num_rows, Origin.joining(origins))


def _lines_of_rows(text: bytes, first_line: int) -> np.ndarray:
    _, _, lines = find_rows(read_only(np.frombuffer(text, np.uint8)), False)
    return lines + first_line
