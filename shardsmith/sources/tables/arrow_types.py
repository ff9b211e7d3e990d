"""Converts tables that bring their own types: Parquet files, Arrow tables and DataFrames."""

import collections

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Notation, Origin
from shardsmith.errors import DataError, Problem
from shardsmith.sources.text_files import MAX_COLUMNS, too_many_columns

# Each of these lists tests for the Arrow types that are treated alike.
_KEPT = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_boolean,
    pa.types.is_null,
    arrays.is_text,
    arrays.is_bytes,
)
_CAST_TO_TEXT = (pa.types.is_date, pa.types.is_time, pa.types.is_decimal, pa.types.is_string_view)
_CAST_TO_BYTES = (pa.types.is_binary_view, pa.types.is_fixed_size_binary)


def plain_columns(table: pa.Table, file: str, notation: Notation) -> dict[str, Column]:
    """Returns a table's columns in the few Arrow types that features can hold."""
    check_column_names(table.column_names, file)
    columns = {}
    for name in table.column_names:
        try:
            columns[name] = Column(_to_plain_type(arrays.single_array(table[name])), notation)
        except TypeError as error:
            reason = f"no feature can hold the type {error}. Convert it, or leave the column out."
            raise DataError(Problem(file, reason, column=name)) from None
    return columns


def numbered_batch(table: pa.Table, file: str, first_row: int) -> Batch:
    """Returns a table as a batch whose rows messages count from `first_row`."""
    origin = Origin(file, "row", lambda: first_row + np.arange(table.num_rows))
    return Batch(plain_columns(table, file, Notation.BINARY), table.num_rows, origin)


def check_column_names(names: list[str], file: str) -> None:
    """Refuses a table that has too many columns, or two with one name."""
    if len(names) > MAX_COLUMNS:
        raise too_many_columns(file, None)
    for name, count in collections.Counter(names).items():
        if count > 1:
            reason = f"{count} columns have this name. Rename them."
            raise DataError(Problem(file, reason, column=name))


def iso_8601(times: pa.Array) -> pa.Array:
    """Writes timestamps as text, like `2024-01-31T12:05:00.5`. With a zone, they are put in UTC."""
    text = times.cast(pa.timestamp(times.type.unit)).cast(arrays.TEXT)
    without_last_zeros = pc.replace_substring_regex(text, r"\.0+$|(\.\d*[1-9])0+$", r"\1")
    zone = "Z" if times.type.tz else ""
    return pc.replace_substring_regex(without_last_zeros, r"^(\S+) (\S+)$", rf"\1T\2{zone}")


def _to_plain_type(array: pa.Array) -> pa.Array:
    """Converts an array to numbers, booleans, text or bytes, or to lists and records of those.

    Raises:
        TypeError: If no feature can hold the values. Its message is their type.
    """
    type_ = array.type
    if isinstance(type_, pa.BaseExtensionType):
        if type_.extension_name.startswith("pandas."):
            raise TypeError(type_.extension_name)
        return _to_plain_type(array.storage)
    if pa.types.is_dictionary(type_):
        return _to_plain_type(array.dictionary_decode())
    if pa.types.is_map(type_):
        entry = pa.struct([type_.key_field, type_.item_field])
        return _to_plain_type(array.cast(pa.list_(entry)))
    if arrays.is_list(type_):
        offsets, items = arrays.unnest(array)
        return arrays.nest(offsets, _to_plain_type(items), arrays.null_mask(array))
    if pa.types.is_struct(type_):
        fields = {name: _to_plain_type(field) for name, field in arrays.fields_of(array).items()}
        return arrays.struct_array(fields, arrays.null_mask(array)) if fields else array
    return _to_plain_scalars(array)


def _to_plain_scalars(array: pa.Array) -> pa.Array:
    """Does the work of `_to_plain_type` for values that are not nested."""
    type_ = array.type
    if pa.types.is_timestamp(type_):
        return iso_8601(array)
    if pa.types.is_float16(type_):
        return array.cast(pa.float32())
    if any(is_type(type_) for is_type in _KEPT):
        return array
    if any(is_type(type_) for is_type in _CAST_TO_TEXT):
        return array.cast(arrays.TEXT)
    if any(is_type(type_) for is_type in _CAST_TO_BYTES):
        return array.cast(arrays.BYTES)
    raise TypeError(type_)
