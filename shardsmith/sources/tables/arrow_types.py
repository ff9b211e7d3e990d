"""Converts tables that bring their own types: Parquet files, Arrow tables and DataFrames."""

import collections
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Origin
from shardsmith.core.field_paths import column_of
from shardsmith.errors import DataError, Problem
from shardsmith.sources.text_files import MAX_COLUMNS, too_many_columns

# A column's name, and then the names of the fields that lead to some of its values.
FieldPath: TypeAlias = tuple[str, ...]

# Each of these lists tests for the Arrow types that are treated alike.
_KEPT = (
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_boolean,
    pa.types.is_null,
    arrays.is_text,
    arrays.is_bytes,
)
_CAST_TO_TEXT = (pa.types.is_decimal, pa.types.is_string_view)
_CAST_TO_BYTES = (pa.types.is_binary_view, pa.types.is_fixed_size_binary)
_PANDAS_EXTENSION = "pandas."  # Periods and intervals, whose storage means nothing alone.


class _Unstorable(Exception):
    """Says why no feature can hold some values."""

    @classmethod
    def of_type(cls, type_: object) -> "_Unstorable":
        return cls(f"no feature can hold the type {type_}.")

    def as_error(self, file: str, column: str) -> DataError:
        reason = f"{self} Convert it, or set columns to leave it out."
        return DataError(Problem(file, reason, column=column))


def plain_columns(table: pa.Table, file: str) -> dict[str, Column]:
    """Returns a table's columns in the few Arrow types that features can hold."""
    check_column_names(table.column_names, file)
    columns = {}
    for field, values in zip(table.schema, table.columns, strict=True):
        try:
            columns[field.name] = Column(_to_plain_column(field, values))
        except _Unstorable as fault:
            raise fault.as_error(file, field.name) from None
    return columns


def without_unstorable_extras(table: pa.Table, wanted: Sequence[str] | None) -> pa.Table:
    """Drops the columns that no feature can hold, if the `columns` option leaves them out.

    The others that it leaves out must stay, since a join, a split or a hook may need them.
    """
    if not wanted:
        return table
    names = {column_of(name, table.column_names) for name in wanted}
    kept = [
        index
        for index, field in enumerate(table.schema)
        if field.name in names or _is_storable(field, table.column(index))
    ]
    return table.select(kept)


def numbered_batch(table: pa.Table, file: str, first_row: int) -> Batch:
    """Returns a table as a batch whose rows messages count from `first_row`."""
    origin = Origin(file, "row", lambda: first_row + np.arange(table.num_rows))
    return Batch(plain_columns(table, file), table.num_rows, origin)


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


def leaves(array: pa.Array, path: FieldPath) -> Iterator[tuple[FieldPath, pa.Array]]:
    """Yields the scalars and tensors within a column's lists and records, in their own types."""
    if isinstance(array.type, pa.FixedShapeTensorType):
        yield path, array
        return
    array = _unwrapped(array)
    if _is_any_list(array.type):
        yield from leaves(array.flatten(), path)
    elif pa.types.is_struct(array.type):
        for name, field in arrays.fields_of(array).items():
            yield from leaves(field, (*path, name))
    else:
        yield path, array


def tensor_shape(type_: pa.FixedShapeTensorType) -> tuple[int, ...]:
    """Returns the shape that a tensor has for its user, in whatever order it is stored."""
    return tuple(type_.shape[axis] for axis in _axis_order(type_))


def with_items(lists: pa.Array, items: pa.Array) -> pa.Array:
    """Returns lists with other items in place of `lists.flatten()`."""
    offsets, _ = arrays.unnest(lists)
    return arrays.nest(offsets, items, arrays.null_mask(lists))


def _is_storable(field: pa.Field, values: pa.ChunkedArray) -> bool:
    try:
        _to_plain_column(field, values)
    except _Unstorable:
        return False
    return True


def _to_plain_column(field: pa.Field, values: pa.ChunkedArray) -> pa.Array:
    # Arrow leaves the name of an extension here if the process has not yet heard of it.
    extension = (field.metadata or {}).get(b"ARROW:extension:name", b"").decode()
    if extension.startswith(_PANDAS_EXTENSION):
        raise _Unstorable.of_type(extension)
    plain = _to_plain_type(arrays.single_array(values))
    length = getattr(field.type, "list_size", None)
    # TFDS cannot load a sequence of fixed length that lies within another.
    if length and not pa.types.is_nested(plain.type.value_type):
        return plain.cast(pa.list_(plain.type.value_type, length))
    return plain


def _to_plain_type(array: pa.Array) -> pa.Array:
    """Converts an array to numbers, booleans, text or bytes, or to lists and records of those."""
    array = _unwrapped(array)
    type_ = array.type
    if _is_any_list(type_):
        return with_items(array, _to_plain_type(array.flatten()))
    if pa.types.is_struct(type_):
        if len(set(type_.names)) < len(type_.names):
            raise _Unstorable("two fields of a record have one name.")
        fields = {name: _to_plain_type(field) for name, field in arrays.fields_of(array).items()}
        return arrays.struct_array(fields, arrays.null_mask(array)) if fields else array
    return _to_plain_scalars(array)


def _is_any_list(type_: pa.DataType) -> bool:
    return arrays.is_list(type_) or isinstance(type_, pa.ListViewType | pa.LargeListViewType)


def _unwrapped(array: pa.Array) -> pa.Array:
    """Returns the values that an encoding, a map or an extension type stands for."""
    type_ = array.type
    if isinstance(type_, pa.FixedShapeTensorType):
        return _tensors_as_lists(array)
    if isinstance(type_, pa.Bool8Type):
        return pc.not_equal(array.storage, 0)
    if isinstance(type_, pa.BaseExtensionType):
        if type_.extension_name.startswith(_PANDAS_EXTENSION):
            raise _Unstorable.of_type(type_.extension_name)
        return _unwrapped(array.storage)
    if pa.types.is_dictionary(type_):
        return _unwrapped(_without_views(array.dictionary).take(array.indices))
    if pa.types.is_run_end_encoded(type_):
        return _unwrapped(pc.run_end_decode(array))
    if pa.types.is_map(type_):
        return array.cast(pa.list_(pa.struct([type_.key_field, type_.item_field])))
    return array


def _without_views(array: pa.Array) -> pa.Array:
    """Copies views of text or bytes, since Arrow cannot `take` from those."""
    is_view = pa.types.is_string_view(array.type) or pa.types.is_binary_view(array.type)
    return _to_plain_scalars(array) if is_view else array


def _axis_order(type_: pa.FixedShapeTensorType) -> Sequence[int]:
    return type_.permutation or range(len(type_.shape))


def _tensors_as_lists(tensors: pa.Array) -> pa.Array:
    """Gives tensors, which Arrow stores flat, a level of lists for each axis."""
    type_ = tensors.type
    size = type_.storage_type.list_size
    shape = tensor_shape(type_)
    if not size or not shape:
        return tensors.storage
    items = tensors.storage.flatten()
    positions = np.arange(size).reshape(type_.shape).transpose(_axis_order(type_)).ravel()
    if (np.diff(positions) < 0).any():
        items = items.take(np.add.outer(np.arange(0, len(items), size), positions).ravel())
    for length in reversed(shape[1:]):
        items = pa.FixedSizeListArray.from_arrays(items, length)
    lengths = arrays.to_numpy(tensors.is_valid()) * shape[0]
    return arrays.nest(arrays.offsets_of(lengths), items, arrays.null_mask(tensors))


def _to_plain_scalars(array: pa.Array) -> pa.Array:
    """Converts values that are not nested to numbers, booleans, text or bytes."""
    type_ = array.type
    if pa.types.is_float16(type_):
        return array.cast(pa.float32())
    if any(is_type(type_) for is_type in _KEPT):
        return array
    if pa.types.is_timestamp(type_):
        return _within_calendar(iso_8601(array))
    if pa.types.is_date(type_) or pa.types.is_time(type_):
        return _within_calendar(array.cast(arrays.TEXT))
    if any(is_type(type_) for is_type in _CAST_TO_TEXT):
        return array.cast(arrays.TEXT)
    if any(is_type(type_) for is_type in _CAST_TO_BYTES):
        return array.cast(arrays.BYTES)
    raise _Unstorable.of_type(type_)


def _within_calendar(texts: pa.Array) -> pa.Array:
    """Refuses the dates for which Arrow wrote `<value out of range>`, such as SQL's infinity."""
    if pc.starts_with(texts, "<").true_count:
        raise _Unstorable("a date or time lies outside the calendar.")
    return texts
