"""Converts Python values to Arrow, a level of nesting at a time, and never changes one to fit."""

import datetime
import decimal
import itertools
import math
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.schema.types import Shape
from shardsmith.sources.tables.arrow_types import FieldPath
from shardsmith.sources.tables.declarations import shared_shape
from shardsmith.sources.tables.frames import check_times
from shardsmith.sources.tables.python.snapshots import EncodedImage

_MISSING = frozenset({type(None), type(pd.NA), type(pd.NaT)})
_MAX_FIELDS = 10_000
# What messages call each family of values. Those of one family may share a column.
_FAMILIES: dict[str, Any] = {
    "text": str,
    "bytes": bytes,
    "true or false": bool | np.bool_,
    "a duration": np.timedelta64 | datetime.timedelta,
    "a number": int | float | np.integer | np.floating,
    "a decimal": decimal.Decimal,
    "a date or time": datetime.date | datetime.time | np.datetime64,
    "a list": list | np.ndarray,
    "a record": dict,
    "an image": EncodedImage,
}
# What Arrow and this module raise for values that make no array.
CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)


class ValueConverter:
    """Converts snapshots of values, and notes what their Arrow types do not show.

    Attributes:
        shapes: The shape of the NumPy arrays at each place.
        images: The columns of images.
    """

    def __init__(self) -> None:
        self.shapes: dict[FieldPath, Shape] = {}
        self.images: list[str] = []

    def convert(self, values: list[Any], path: FieldPath, is_column: bool = False) -> pa.Array:
        """Returns the values at a path as one array, or raises one of `CONVERSION_ERRORS`."""
        kinds = set(map(type, values))
        if kinds == {str}:
            return pa.array(values, arrays.TEXT)
        families = set(map(_family, kinds - _MISSING))
        has_stray_floats = float in kinds and len(families) > 1
        if has_stray_floats or kinds & (_MISSING - {type(None)}):
            values = [None if _is_missing(value, has_stray_floats) else value for value in values]
            kinds = set(map(type, values))
            families = set(map(_family, kinds - _MISSING))
        if len(families) > 1:
            raise ValueError(f"it mixes {' and '.join(sorted(families))}")
        nulls = pa.array([value is None for value in values]) if type(None) in kinds else None
        if kinds - _MISSING == {np.ndarray}:
            return self._tensors(values, path)
        if families == {"a list"}:
            return self._lists(values, path, nulls)
        if families == {"a record"}:
            return self._records(values, path, nulls)
        if families == {"an image"}:
            return self._images(values, path, is_column)
        if kinds & {set, frozenset}:
            raise ValueError("a set has no order, so pass it through sorted")
        return _scalars(values, kinds)

    def _lists(self, values: list[Any], path: FieldPath, nulls: pa.Array | None) -> pa.Array:
        lists = values if nulls is None else [() if each is None else each for each in values]
        offsets = arrays.offsets_of(np.fromiter(map(len, lists), np.int64, len(lists)))
        items = self.convert(list(itertools.chain.from_iterable(lists)), path)
        return arrays.nest(offsets, items, nulls)

    def _records(self, values: list[Any], path: FieldPath, nulls: pa.Array | None) -> pa.Array:
        records = values if nulls is None else [each or {} for each in values]
        fields = {
            name: self.convert(field, (*path, name)) for name, field in by_key(records).items()
        }
        return arrays.struct_array(fields, nulls) if fields else pa.array(values, pa.struct([]))

    def _tensors(self, values: list[Any], path: FieldPath) -> pa.Array:
        present = [value for value in values if value is not None]
        shapes = {value.shape for value in present}
        if len(set(map(len, shapes))) > 1:
            raise ValueError("its arrays differ in their number of axes")
        dtypes = {value.dtype for value in present}
        if len(dtypes) > 1:
            _check_promotion(present, dtypes)
        self.shapes[path] = shared_shape(shapes)
        tensors = arrays.nested_lists(present, fixes_sizes=present[0].ndim > 1)
        if len(present) == len(values):
            return tensors
        is_missing = np.array([value is None for value in values])
        return tensors.take(pa.array(np.cumsum(~is_missing) - 1, mask=is_missing))

    def _images(self, values: list[Any], path: FieldPath, is_column: bool) -> pa.Array:
        if not is_column:
            raise ValueError("an image within a list or a dict needs a column of its own")
        self.images.append(path[0])
        contents = pa.array([value and value.content for value in values], arrays.BYTES)
        return arrays.struct_array({"bytes": contents, "path": pa.nulls(len(values), arrays.TEXT)})


def by_key(records: list[dict[Any, Any]]) -> dict[str, list[Any]]:
    """Returns the values of each key of some dicts, with None where a dict lacks it."""
    keys = dict.fromkeys(itertools.chain.from_iterable(records))
    if len(keys) > _MAX_FIELDS:
        raise ValueError(f"its dicts have more than {_MAX_FIELDS:,} different keys")
    if len(set(map(str, keys))) < len(keys):
        raise ValueError("two keys are spelled alike")
    return {str(key): list(map(dict.get, records, itertools.repeat(key))) for key in keys}


def _family(kind: type) -> str:
    nouns = (noun for noun, kinds in _FAMILIES.items() if issubclass(kind, kinds))
    return next(nouns, kind.__name__)


def _is_missing(value: Any, counts_nan: bool) -> bool:
    """Tells whether a value marks a gap. Among values that are no numbers, pandas uses NaN."""
    return type(value) in _MISSING or (counts_nan and type(value) is float and math.isnan(value))


def _check_promotion(tensors: list[np.ndarray], dtypes: set[np.dtype]) -> None:
    """Raises an error if the type that NumPy would join some arrays in changes a value."""
    if np.dtype(bool) in dtypes:
        raise ValueError("it mixes true or false and a number")
    widest = pa.from_numpy_dtype(np.result_type(*dtypes))
    for tensor in tensors:
        pa.array(tensor.ravel()).cast(widest)


def _scalars(values: list[Any], kinds: set[type]) -> pa.Array:
    present_kinds = kinds - _MISSING
    if present_kinds == {np.datetime64}:  # Arrow takes every unit only from an array.
        return pa.array(np.array(values, "datetime64"), from_pandas=True)
    if len(present_kinds) > 1:  # Arrow would force NumPy's numbers into the type of one of them.
        values = [value.item() if isinstance(value, np.number) else value for value in values]
    try:
        converted = pa.array(values)
    except OverflowError:
        if present_kinds - {int, np.uint64}:
            raise
        converted = pa.array(values, pa.uint64())
    if isinstance(converted, pa.ChunkedArray):  # It has more than 2 GB.
        return pa.array(values, arrays.TEXT if arrays.is_text(converted.type) else arrays.BYTES)
    check_times(values, converted)
    return converted
