"""Tables that bring their own types: Parquet files, Arrow tables and pandas DataFrames."""

import collections
import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from shardsmith import arrays
from shardsmith.batch import Batch, Column, Notation, Origin
from shardsmith.errors import DataError, Problem

_INDEX_COLUMN = "__index_level_"


@dataclasses.dataclass(frozen=True)
class StoredPiece:
    """Rows in an Arrow file of the build's own."""

    file: str
    path: Path
    first_row: int
    size: int
    costly = False

    def read(self) -> Batch:
        with pa.OSFile(str(self.path)) as stream:
            table = pa.ipc.open_stream(stream).read_all()
        return _numbered_batch(table, self.file, self.first_row)


@dataclasses.dataclass(frozen=True)
class MemoryPiece:
    file: str
    table: pa.Table
    first_row: int
    costly = False

    @property
    def size(self) -> int:
        return self.table.nbytes

    def read(self) -> Batch:
        return _numbered_batch(self.table, self.file, self.first_row)


def cut_table(table: pa.Table, file: str, size: int) -> list[MemoryPiece]:
    step = max(1, table.num_rows * size // max(table.nbytes, 1))
    return [
        MemoryPiece(file, table.slice(start, step), start + 1)
        for start in range(0, table.num_rows, step)
    ]


def cut_parquet(path: Path, size: int, copy: Path) -> list[StoredPiece]:
    """Unpacks a file into pieces, since one row group can be far larger than a batch should be."""
    pieces: list[StoredPiece] = []
    try:
        with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            names = [name for name in file.schema_arrow.names if not name.startswith(_INDEX_COLUMN)]
            # Dictionary encoding hides the true size of a row, so measure some.
            probe = next(file.iter_batches(64, use_threads=False), None)
            step = max(1, probe.num_rows * size // max(probe.nbytes, 1)) if probe else 1
            first_row = 1
            for number, rows in enumerate(file.iter_batches(step, use_threads=False)):
                stored = copy.with_suffix(f".{number}")
                _check_names(rows.schema.names, str(path))
                rows = rows.select(names)
                with pa.ipc.new_stream(str(stored), rows.schema) as writer:
                    writer.write_batch(rows)
                pieces.append(StoredPiece(str(path), stored, first_row, rows.nbytes))
                first_row += rows.num_rows
    except (pa.ArrowException, OSError) as error:
        if getattr(error, "errno", None):
            raise
        reason = f"this cannot be read as Parquet ({error}). Write or fetch the file again."
        raise DataError(Problem(str(path), reason)) from None
    return pieces


def table_from_frame(frame: pd.DataFrame, file: str) -> pa.Table:
    """The frame's columns, and its index where that has a name."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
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
            columns[name] = Column(_plain(arrays.whole(table[name])), notation)
        except TypeError as error:
            reason = f"no feature can hold the type {error}. Convert it, or leave the column out."
            raise DataError(Problem(file, reason, column=name)) from None
    return columns


def _numbered_batch(table: pa.Table, file: str, first_row: int) -> Batch:
    origin = Origin(file, "row", lambda: first_row + np.arange(table.num_rows))
    return Batch(plain_columns(table, file, Notation.BINARY), table.num_rows, origin)


def _check_names(names: list[str], file: str) -> None:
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
        return arrays.nest(offsets, _plain(items), arrays.nulls_of(array))
    if types.is_struct(type_):
        fields = {name: _plain(field) for name, field in arrays.fields_of(array).items()}
        return arrays.record(fields, arrays.nulls_of(array)) if fields else array
    if types.is_timestamp(type_):
        return _iso_8601(array)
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


def _iso_8601(times: pa.Array) -> pa.Array:
    text = times.cast(pa.timestamp(times.type.unit)).cast(arrays.TEXT)
    text = pc.replace_substring_regex(text, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
    zone = "Z" if times.type.tz else ""
    return pc.replace_substring_regex(text, r"^(\S+) (\S+)$", rf"\1T\2{zone}")
