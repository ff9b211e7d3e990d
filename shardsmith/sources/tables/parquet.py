"""Reads Parquet files."""

import dataclasses
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from shardsmith.core.batch import Batch
from shardsmith.core.tuning import MB, tuning
from shardsmith.errors import DataError, Problem
from shardsmith.options import Options
from shardsmith.sources.archives import shown_name
from shardsmith.sources.tables.arrow_types import check_column_names, numbered_batch
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.storage import paths
from shardsmith.storage.arrow_files import restore, store

_PANDAS_INDEX_PREFIX = "__index_level_"
_PROBE_ROWS = 64


@dataclasses.dataclass(frozen=True)
class UnpackedPiece:
    """Reads rows of the user's `file` from the Arrow file at `path`, which is the build's own."""

    file: str
    path: paths.Location
    first_row: int
    size: int
    is_costly_to_read = False

    def read(self) -> Batch:
        return numbered_batch(restore(self.path), self.file, self.first_row)


class ParquetFormat(TableFormat[UnpackedPiece]):
    """Unpacks a file into pieces, since one row group can be far larger than a batch should be."""

    suffixes = (".parquet", ".pq")

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable[UnpackedPiece]:
        file = shown_name(location)
        pieces = []
        first_row = 1
        try:
            with paths.reading(location) as stream:
                reader = pq.ParquetFile(stream, buffer_size=MB, pre_buffer=False)
                check_column_names(reader.schema_arrow.names, file)
                names = [field.name for field in reader.schema_arrow if not _numbers_rows(field)]
                for rows in _piece_sized_batches(reader):
                    path = f"{scratch}.{first_row}"
                    store(pa.table(rows.select(names)), path)
                    pieces.append(UnpackedPiece(file, path, first_row, rows.nbytes))
                    first_row += rows.num_rows
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, OSError) and error.errno:
                raise  # The system failed, and the file may be sound.
            reason = f"this cannot be read as Parquet ({error}). Write or fetch the file again."
            raise DataError(Problem(file, reason)) from None
        return OpenedTable(pieces)


def _piece_sized_batches(reader: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    """Reads a file in batches that take about `tuning.piece_bytes` of memory."""
    # Dictionary encoding hides the true size of a row, so measure some.
    probe = next(reader.iter_batches(_PROBE_ROWS, use_threads=False), None)
    rows_per_batch = 1
    if probe is not None:
        rows_per_batch = max(1, probe.num_rows * tuning.piece_bytes // max(probe.nbytes, 1))
    return reader.iter_batches(rows_per_batch, use_threads=False)


def _numbers_rows(field: pa.Field) -> bool:
    """Tells whether a column is an index of pandas that only numbers the rows."""
    return field.name.startswith(_PANDAS_INDEX_PREFIX) and pa.types.is_integer(field.type)
