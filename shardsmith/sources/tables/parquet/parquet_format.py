"""Reads Parquet files."""

import dataclasses
import io
import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import MB, tuning
from shardsmith.errors import Problem
from shardsmith.options import Options
from shardsmith.sources.archives import shown_name
from shardsmith.sources.tables import arrow_types
from shardsmith.sources.tables.decoded_size import decoded_size
from shardsmith.sources.tables.pandas_metadata import PandasMetadata
from shardsmith.sources.tables.parquet import int96
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.sources.tables.unpacking import gather_batches, reading_as, store_tables
from shardsmith.storage import paths
from shardsmith.storage.stored_piece import StoredPiece

_PIECES_PER_TASK = 8  # Each task reads the file's footer again.
_PROBE_ROWS = 64
_MAX_BATCH_ROWS = 1024  # No size is known before the rows are read, and theirs may jump.


@dataclasses.dataclass(frozen=True)
class _RowGroups:
    """Names the row groups of a file that one task unpacks.

    Attributes:
        location: The file.
        numbers: The numbers of the groups.
        first_row: The number of their first row in the file, from 1.
        size: Their bytes without compression. Dictionaries may hide many more.
        int96_unit: The unit in which to read INT96.
        scratch: The start of the names of the pieces' files.
    """

    location: str
    numbers: range
    first_row: int
    size: int
    int96_unit: str
    scratch: Path


class ParquetFormat(TableFormat[Any]):
    """Unpacks a file into pieces, since one row group can be far larger than a batch should be.

    A small file is unpacked as it opens. A large one has `_RowGroups` for pieces until `finish`.
    """

    suffixes = (".parquet", ".pq")

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable[Any]:
        file = shown_name(location)
        if not paths.size(location):
            return OpenedTable([], warnings=[f"{file} has no bytes. Write it again, or remove it."])
        with reading_as("Parquet", location) as stream:
            reader = _open_reader(stream)
            arrow_types.check_column_names(reader.schema_arrow.names, file)
            pandas = PandasMetadata.of(reader.schema_arrow, reader.metadata.num_rows, file)
            unit, warnings = "ns", list(pandas.warnings)
            if any(column.physical_type == "INT96" for column in reader.schema):
                unit, rounded = int96.choose_unit(partial(_open_reader, stream))
                reader = _open_reader(stream, unit)
                warnings += [_rounding_warning(file, name) for name in rounded]
            groups = _cut_between_groups(reader.metadata, location, unit, scratch)
            if len(groups) == 1:
                return _unpack(reader, groups[0], options)._replace(warnings=warnings)
            return OpenedTable(groups, warnings=warnings)

    def finish(
        self, tables: Sequence[OpenedTable[Any]], options: Options, workspace: Workspace
    ) -> Sequence[OpenedTable[StoredPiece]]:
        """Unpacks the row groups of the large files side by side."""
        packed = [[p for p in table.pieces if isinstance(p, _RowGroups)] for table in tables]
        tasks = [
            Task(partial(_open_and_unpack, groups, options), groups.size)
            for groups in itertools.chain(*packed)
        ]
        unpacked = iter(list(workspace.run("Unpacking", tasks)))
        return [
            _joined(table, [next(unpacked) for _ in groups]) if groups else table
            for table, groups in zip(tables, packed, strict=True)
        ]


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


def _cut_between_groups(
    metadata: pq.FileMetaData, location: str, int96_unit: str, scratch: Path
) -> list[_RowGroups]:
    """Shares out a file's row groups among tasks."""
    numbers = range(metadata.num_row_groups)
    groups = [metadata.row_group(number) for number in numbers]
    sizes = [group.total_byte_size for group in groups]
    first_rows = list(itertools.accumulate((group.num_rows for group in groups), initial=1))
    return [
        _RowGroups(location, numbers[items], first_rows[items.start], size, int96_unit, scratch)
        for items, size in group_by_size(sizes, _PIECES_PER_TASK * tuning.piece_bytes, len(sizes))
    ]


def _open_and_unpack(groups: _RowGroups, options: Options) -> OpenedTable[StoredPiece]:
    with reading_as("Parquet", groups.location) as stream:
        return _unpack(_open_reader(stream, groups.int96_unit), groups, options)


def _unpack(
    reader: pq.ParquetFile, groups: _RowGroups, options: Options
) -> OpenedTable[StoredPiece]:
    """Writes the rows of some groups to scratch files, and surveys them on the way."""
    file, schema = shown_name(groups.location), reader.schema_arrow
    pandas = PandasMetadata.of(schema, reader.metadata.num_rows, file)
    tables = (
        rows.replace_schema_metadata(schema.metadata)
        for rows in _read_tables(reader, groups.numbers)
    )
    return store_tables(tables, file, groups.first_row, pandas, options, groups.scratch)


def _joined(
    table: OpenedTable[Any], parts: Sequence[OpenedTable[StoredPiece]]
) -> OpenedTable[StoredPiece]:
    """Returns a file's table with the pieces and the declarations of all its parts."""
    surveys = [part.declarations for part in parts if part.declarations]
    for later in surveys[1:]:
        surveys[0].add(later)
    pieces = [piece for part in parts for piece in part.pieces]
    return table._replace(pieces=pieces, declarations=surveys[0] if surveys else None)


def _read_tables(reader: pq.ParquetFile, groups: range) -> Iterator[pa.Table]:
    """Reads some row groups in tables that take about `tuning.piece_bytes` of memory."""
    rows_per_piece = max(1, tuning.piece_bytes // _estimate_row_bytes(reader, groups))
    if any(map(_has_dictionary, reader.schema_arrow.types)):
        # Arrow copies the whole dictionary into each batch, so these must be few.
        yield from (pa.table(batch) for batch in _batches(reader, groups, rows_per_piece))
    else:
        yield from gather_batches(_batches(reader, groups, min(rows_per_piece, _MAX_BATCH_ROWS)))


def _estimate_row_bytes(reader: pq.ParquetFile, numbers: range) -> int:
    """Guesses a row's size from the footer, which dictionaries mislead, and from the first rows."""
    groups = [reader.metadata.row_group(number) for number in numbers]
    sizes = [group.total_byte_size // group.num_rows for group in groups if group.num_rows]
    if sum(group.num_rows for group in groups) > _PROBE_ROWS:
        probe = next(_batches(reader, numbers, _PROBE_ROWS))
        sizes.append(decoded_size(pa.table(probe)) // probe.num_rows)
    return max([1, *sizes])


def _batches(reader: pq.ParquetFile, groups: range, row_count: int) -> Iterator[pa.RecordBatch]:
    """Reads some row groups in batches of at most `row_count` rows."""
    if not any(map(_nests_dictionary, reader.schema_arrow.types)):
        yield from reader.iter_batches(row_count, row_groups=groups, use_threads=False)
        return
    for group in groups:  # Arrow cannot join such values across groups.
        yield from reader.iter_batches(row_count, row_groups=[group], use_threads=False)


def _has_dictionary(type_: pa.DataType) -> bool:
    return pa.types.is_dictionary(type_) or _nests_dictionary(type_)


def _nests_dictionary(type_: pa.DataType) -> bool:
    return any(_has_dictionary(type_.field(index).type) for index in range(type_.num_fields))
