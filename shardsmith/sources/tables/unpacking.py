"""Unpacks the rows of a typed file into scratch files, a piece at a time."""

import contextlib
import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem
from shardsmith.options import Options
from shardsmith.sources.archives import shown_name
from shardsmith.sources.tables import arrow_types
from shardsmith.sources.tables.declarations import Declarations
from shardsmith.sources.tables.in_memory import cut_table
from shardsmith.sources.tables.pandas_metadata import PandasMetadata
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.storage import paths
from shardsmith.storage.stored_piece import StoredPiece


@contextlib.contextmanager
def reading_as(format_name: str, location: str) -> Iterator[io.BufferedReader]:
    """Opens a file, and turns Arrow's complaints about it into advice."""
    try:
        with paths.reading(location) as stream:
            yield stream
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise  # The system failed, and the file may be sound.
        reason = f"this cannot be read as {format_name} ({error}). Write or fetch the file again."
        raise DataError(Problem(shown_name(location), reason)) from None


def store_tables(
    tables: Iterable[pa.Table],
    file: str,
    first_row: int,
    pandas: PandasMetadata,
    options: Options,
    scratch: Path,
) -> OpenedTable[StoredPiece]:
    """Stores a file's rows from `first_row` on, which counts from 1, and surveys them."""
    pieces = []
    declarations = None
    for rows in tables:
        rows = pandas.restore(rows, first_row - 1)
        rows = arrow_types.without_unstorable_extras(rows, options.columns)
        if declarations is None:
            declarations = Declarations.of(rows, file)
        else:
            declarations.add_rows(rows)
        for piece in cut_table(rows, file, tuning.piece_bytes, first_row):
            path = scratch.parent / f"{scratch.name}.{piece.first_row}"
            pieces.append(StoredPiece.store(piece.read(), path))
        first_row += rows.num_rows
    return OpenedTable(pieces, declarations=declarations)


def gather_batches(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Joins small batches into tables that take about `tuning.piece_bytes` of memory."""
    gathered, size = [], 0
    for batch in batches:
        gathered.append(batch)
        size += batch.get_total_buffer_size()
        if size >= tuning.piece_bytes:
            yield pa.Table.from_batches(gathered).combine_chunks()
            gathered, size = [], 0
    if gathered:
        yield pa.Table.from_batches(gathered).combine_chunks()
