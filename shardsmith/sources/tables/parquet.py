"""Reads Parquet files."""

import dataclasses

import pyarrow as pa
import pyarrow.parquet as pq

from shardsmith.core.batch import Batch
from shardsmith.errors import DataError, Problem
from shardsmith.sources.archives import shown_name
from shardsmith.sources.tables.arrow_types import check_column_names, numbered_batch
from shardsmith.storage import paths
from shardsmith.storage.arrow_files import restore, store

_INDEX_COLUMN = "__index_level_"


@dataclasses.dataclass(frozen=True)
class UnpackedPiece:
    """Rows in an Arrow file of the build's own."""

    file: str
    path: paths.Location
    first_row: int
    size: int
    is_costly_to_read = False

    def read(self) -> Batch:
        return numbered_batch(restore(self.path), self.file, self.first_row)


def cut_parquet(location: str, size: int, copy: paths.Location) -> list[UnpackedPiece]:
    """Unpacks a file into pieces, since one row group can be far larger than a batch should be."""
    pieces: list[UnpackedPiece] = []
    name, first_row = shown_name(location), 1
    try:
        with paths.reading(location) as stream:
            file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            check_column_names(file.schema_arrow.names, name)
            kept = [each.name for each in file.schema_arrow if not _numbers_rows(each)]
            # Dictionary encoding hides the true size of a row, so measure some.
            probe = next(file.iter_batches(64, use_threads=False), None)
            step = max(1, probe.num_rows * size // max(probe.nbytes, 1)) if probe else 1
            for rows in file.iter_batches(step, use_threads=False):
                store(pa.table(rows.select(kept)), stored := f"{copy}.{first_row}")
                pieces.append(UnpackedPiece(name, stored, first_row, rows.nbytes))
                first_row += rows.num_rows
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        reason = f"this cannot be read as Parquet ({error}). Write or fetch the file again."
        raise DataError(Problem(name, reason)) from None
    return pieces


def _numbers_rows(column: pa.Field) -> bool:
    return column.name.startswith(_INDEX_COLUMN) and pa.types.is_integer(column.type)
