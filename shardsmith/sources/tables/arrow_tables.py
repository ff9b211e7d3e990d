"""Tables that bring their own types: Parquet files, Arrow tables and pandas DataFrames."""

import collections
import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Notation, Origin
from shardsmith.errors import DataError, Problem
from shardsmith.sources.archives import shown_name
from shardsmith.sources.text_files import MAX_COLUMNS, too_many_columns
from shardsmith.storage import paths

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
        return _numbered_batch(restore(self.path), self.file, self.first_row)


@dataclasses.dataclass(frozen=True)
class MemoryPiece:
    file: str
    table: pa.Table
    first_row: int
    size: int
    is_costly_to_read = False

    def read(self) -> Batch:
        return _numbered_batch(self.table, self.file, self.first_row)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # A slice would take its whole table along.
        compact = self.table.take(np.arange(self.table.num_rows))
        return MemoryPiece, (self.file, compact, self.first_row, self.size)


def store(table: pa.Table, path: paths.Location) -> None:
    with paths.writing(path) as stream, pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)


def restore(path: paths.Location) -> pa.Table:
    data = arrays.new_bytes(paths.size(path))
    with paths.reading(path) as stream:
        stream.readinto(data.data)
    return pa.ipc.open_stream(pa.py_buffer(data)).read_all()


def cut_table(table: pa.Table, file: str, size: int) -> list[MemoryPiece]:
    step = max(1, table.num_rows * size // max(table.nbytes, 1))
    slices = {start: table.slice(start, step) for start in range(0, table.num_rows, step)}
    return [MemoryPiece(file, rows, start + 1, rows.nbytes) for start, rows in slices.items()]


def cut_parquet(location: str, size: int, copy: paths.Location) -> list[UnpackedPiece]:
    """Unpacks a file into pieces, since one row group can be far larger than a batch should be."""
    pieces: list[UnpackedPiece] = []
    name, first_row = shown_name(location), 1
    try:
        with paths.reading(location) as stream:
            file = pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            _check_names(file.schema_arrow.names, name)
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


def as_table(rows: pd.DataFrame | pa.Table, name: str) -> pa.Table:
    return table_from_frame(rows, name) if isinstance(rows, pd.DataFrame) else rows


def table_from_frame(frame: pd.DataFrame, file: str) -> pa.Table:
    """The frame's columns, and its index unless that only numbers the rows."""
    has_labels = frame.index.names == [None] and len(frame) and frame.index.dtype.kind not in "iu"
    if has_labels or any(name not in (None, *frame.columns) for name in frame.index.names):
        frame = frame.reset_index()
    columns = []
    for name, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            reason = f"the values do not share one type ({error}). Convert the column first."
            raise DataError(Problem(file, reason, column=str(name))) from None
    return pa.table(columns, names=[str(name) for name in frame.columns])


def plain_columns(table: pa.Table, file: str, notation: Notation) -> dict[str, Column]:
    """The columns in the few Arrow types that features can hold."""
    _check_names(table.column_names, file)
    columns = {}
    for name in table.column_names:
        try:
            columns[name] = Column(_plain(arrays.single_array(table[name])), notation)
        except TypeError as error:
            reason = f"no feature can hold the type {error}. Convert it, or leave the column out."
            raise DataError(Problem(file, reason, column=name)) from None
    return columns


def _numbered_batch(table: pa.Table, file: str, first_row: int) -> Batch:
    origin = Origin(file, "row", lambda: first_row + np.arange(table.num_rows))
    return Batch(plain_columns(table, file, Notation.BINARY), table.num_rows, origin)


def _check_names(names: list[str], file: str) -> None:
    if len(names) > MAX_COLUMNS:
        raise too_many_columns(file, None)
    for name, count in collections.Counter(names).items():
        if count > 1:
            raise DataError(
                Problem(file, f"{count} columns have this name. Rename them.", column=name)
            )


def _plain(array: pa.Array) -> pa.Array:
    type_, types = array.type, pa.types
    if isinstance(type_, pa.BaseExtensionType):
        if type_.extension_name.startswith("pandas."):
            raise TypeError(type_.extension_name)
        return _plain(array.storage)
    if types.is_dictionary(type_):
        return _plain(array.dictionary_decode())
    if types.is_map(type_):
        return _plain(array.cast(pa.list_(pa.struct([type_.key_field, type_.item_field]))))
    if arrays.is_list(type_):
        offsets, items = arrays.unnest(array)
        return arrays.nest(offsets, _plain(items), arrays.null_mask(array))
    if types.is_struct(type_):
        fields = {name: _plain(field) for name, field in arrays.fields_of(array).items()}
        return arrays.struct_array(fields, arrays.null_mask(array)) if fields else array
    if types.is_timestamp(type_):
        return iso_8601(array)
    if types.is_date(type_) or types.is_time(type_) or types.is_decimal(type_):
        return array.cast(arrays.TEXT)
    if types.is_string_view(type_):
        return array.cast(arrays.TEXT)
    if types.is_binary_view(type_) or types.is_fixed_size_binary(type_):
        return array.cast(arrays.BYTES)
    if types.is_float16(type_):
        return array.cast(pa.float32())
    is_number = types.is_integer(type_) or types.is_floating(type_) or types.is_boolean(type_)
    if is_number or types.is_null(type_) or arrays.is_text(type_) or arrays.is_bytes(type_):
        return array
    raise TypeError(type_)


def iso_8601(times: pa.Array) -> pa.Array:
    text = times.cast(pa.timestamp(times.type.unit)).cast(arrays.TEXT)
    text = pc.replace_substring_regex(text, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
    zone = "Z" if times.type.tz else ""
    return pc.replace_substring_regex(text, r"^(\S+) (\S+)$", rf"\1T\2{zone}")
