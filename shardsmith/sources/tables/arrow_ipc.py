"""Reads Arrow's own files and streams, which Feather and Hugging Face's `datasets` write."""

import io
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from shardsmith.errors import DataError, Problem
from shardsmith.options import Options
from shardsmith.sources.archives import shown_name
from shardsmith.sources.tables import arrow_types
from shardsmith.sources.tables.pandas_metadata import PandasMetadata
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.sources.tables.unpacking import gather_batches, reading_as, store_tables
from shardsmith.storage.stored_piece import StoredPiece

_FILE_MAGIC = b"ARROW1"
_OLD_FEATHER_MAGIC = b"FEA1"


class ArrowFormat(TableFormat[StoredPiece]):
    """Unpacks a file a batch at a time. Its first bytes, not its suffix, tell it from a stream."""

    suffixes = (".arrow", ".arrows", ".feather", ".ipc")
    is_often_a_copy = True

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable[StoredPiece]:
        with reading_as("Arrow", location) as stream:
            return _unpack(stream, shown_name(location), options, scratch)


def _unpack(
    stream: io.BufferedReader, file: str, options: Options, scratch: Path
) -> OpenedTable[StoredPiece]:
    if stream.read(len(_OLD_FEATHER_MAGIC)) == _OLD_FEATHER_MAGIC:
        reason = "this is version 1 of Feather, which is not read. Load it and save it again."
        raise DataError(Problem(file, reason))
    schema, batches = _read(stream)
    arrow_types.check_column_names(schema.names, file)
    row_count = 0
    if b"pandas" in (schema.metadata or {}):  # Its index may be saved as a range of rows.
        row_count = sum(batch.num_rows for batch in batches)
        _, batches = _read(stream)
    pandas = PandasMetadata.of(schema, row_count, file)
    tables = gather_batches(map(_validated, batches))
    opened = store_tables(tables, file, 1, pandas, options, scratch)
    return opened._replace(warnings=pandas.warnings)


def _read(stream: io.BufferedReader) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """Reads a file or a stream from its start."""
    stream.seek(0)
    is_file = stream.read(len(_FILE_MAGIC)) == _FILE_MAGIC
    stream.seek(0)
    if is_file:
        reader = pa.ipc.open_file(stream)
        return reader.schema, map(reader.get_batch, range(reader.num_record_batches))
    batches = pa.ipc.open_stream(stream)
    return batches.schema, iter(batches)


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)  # Arrow trusts a file's offsets, and would read past its buffers.
    return batch
