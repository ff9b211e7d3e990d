"""Reads Parquet files."""

import dataclasses
import io
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from shardsmith.core.batch import Batch
from shardsmith.core.tuning import MB, tuning
from shardsmith.errors import DataError, Problem
from shardsmith.options import Options
from shardsmith.sources.archives import shown_name
from shardsmith.sources.tables import arrow_types, int96
from shardsmith.sources.tables.declarations import Declarations
from shardsmith.sources.tables.pandas_metadata import PandasMetadata
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.storage import paths
from shardsmith.storage.arrow_files import restore, store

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
        return arrow_types.numbered_batch(restore(self.path), self.file, self.first_row)


class ParquetFormat(TableFormat[UnpackedPiece]):
    """Unpacks a file into pieces, since one row group can be far larger than a batch should be."""

    suffixes = (".parquet", ".pq")

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable[UnpackedPiece]:
        file = shown_name(location)
        if not paths.size(location):
            return OpenedTable([], warnings=[f"{file} has no bytes. Write it again, or remove it."])
        try:
            with paths.reading(location) as stream:
                return _unpack(stream, file, options, scratch)
        except (pa.ArrowException, OSError) as error:
            if isinstance(error, OSError) and error.errno:
                raise  # The system failed, and the file may be sound.
            reason = f"this cannot be read as Parquet ({error}). Write or fetch the file again."
            raise DataError(Problem(file, reason)) from None


def _unpack(
    stream: io.BufferedReader, file: str, options: Options, scratch: Path
) -> OpenedTable[UnpackedPiece]:
    """Writes a file's rows to scratch files, and surveys them on the way."""
    reader = _open_reader(stream)
    arrow_types.check_column_names(reader.schema_arrow.names, file)
    pandas = PandasMetadata.of(reader.schema_arrow, reader.metadata.num_rows, file)
    warnings = list(pandas.warnings)
    if any(column.physical_type == "INT96" for column in reader.schema):
        unit, rounded = int96.choose_unit(partial(_open_reader, stream))
        reader = _open_reader(stream, unit)
        warnings += [_rounding_warning(file, name) for name in rounded]

    pieces = []
    declarations = None
    first_row = 1
    for batch in _piece_sized_batches(reader):
        rows = pa.Table.from_batches([batch]).replace_schema_metadata(reader.schema_arrow.metadata)
        rows = pandas.restore(rows, first_row - 1)
        rows = arrow_types.without_unwanted_misfits(rows, options.columns)
        if declarations is None:
            declarations = Declarations.of(rows, file)
        else:
            declarations.add_rows(rows)
        rows = _without_dictionaries(rows)
        path = f"{scratch}.{first_row}"
        store(rows, path)
        pieces.append(UnpackedPiece(file, path, first_row, rows.nbytes))
        first_row += batch.num_rows
    return OpenedTable(pieces, warnings=warnings, declarations=declarations)


def _open_reader(stream: io.BufferedReader, int96_unit: str = "ns") -> pq.ParquetFile:
    return pq.ParquetFile(
        stream,
        buffer_size=MB,
        pre_buffer=False,
        coerce_int96_timestamp_unit=int96_unit,
        page_checksum_verification=True,
    )


def _rounding_warning(file: str, column: str) -> str:
    reason = (
        "the times were cut to microseconds, since the file has some before 1678 or after 2261. "
        "To keep their nanoseconds, write them as text."
    )
    return str(Problem(file, reason, column=column))


def _piece_sized_batches(reader: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    """Reads a file in batches that take about `tuning.piece_bytes` of memory."""
    # Dictionary encoding hides the true size of a row, so measure some.
    probe = next(_batches(reader, _PROBE_ROWS), None)
    rows_per_batch = 1
    if probe is not None:
        size = _without_dictionaries(pa.Table.from_batches([probe])).nbytes
        rows_per_batch = max(1, probe.num_rows * tuning.piece_bytes // max(size, 1))
    return _batches(reader, rows_per_batch)


def _batches(reader: pq.ParquetFile, row_count: int) -> Iterator[pa.RecordBatch]:
    """Reads a file in batches of at most `row_count` rows."""
    if not any(map(_nests_dictionary, reader.schema_arrow.types)):
        yield from reader.iter_batches(row_count, use_threads=False)
        return
    for group in range(reader.num_row_groups):  # Arrow cannot join such values across groups.
        yield from reader.iter_batches(row_count, row_groups=[group], use_threads=False)


def _nests_dictionary(type_: pa.DataType) -> bool:
    children = [type_.field(index).type for index in range(type_.num_fields)]
    return any(pa.types.is_dictionary(child) or _nests_dictionary(child) for child in children)


def _without_dictionaries(rows: pa.Table) -> pa.Table:
    """Decodes dictionaries, since each batch would otherwise carry the whole of them."""
    for position, field in enumerate(rows.schema):
        if pa.types.is_dictionary(field.type):
            values = rows.column(position).cast(field.type.value_type)
            rows = rows.set_column(position, field.with_type(values.type), values)
    return rows.replace_schema_metadata()
