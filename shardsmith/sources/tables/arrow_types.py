"""Tables that bring their own types: Parquet files, Arrow tables and pandas DataFrames."""

import collections

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Notation, Origin
from shardsmith.errors import DataError, Problem
from shardsmith.sources.text_files import MAX_COLUMNS, too_many_columns


def plain_columns(table: pa.Table, file: str, notation: Notation) -> dict[str, Column]:
    """The columns in the few Arrow types that features can hold."""
    check_column_names(table.column_names, file)
    columns = {}
    for name in table.column_names:
        try:
            columns[name] = Column(_plain(arrays.single_array(table[name])), notation)
        except TypeError as error:
            reason = f"no feature can hold the type {error}. Convert it, or leave the column out."
            raise DataError(Problem(file, reason, column=name)) from None
    return columns


def numbered_batch(table: pa.Table, file: str, first_row: int) -> Batch:
    origin = Origin(file, "row", lambda: first_row + np.arange(table.num_rows))
    return Batch(plain_columns(table, file, Notation.BINARY), table.num_rows, origin)


def check_column_names(names: list[str], file: str) -> None:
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
