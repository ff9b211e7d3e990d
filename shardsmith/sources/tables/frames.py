"""Converts pandas DataFrames to Arrow tables, and refuses what Arrow would change on the way."""

import datetime
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.field_paths import column_of, leads_into
from shardsmith.errors import DataError, Problem
from shardsmith.sources.tables.arrow_types import leaves
from shardsmith.sources.tables.pandas_metadata import with_ordered_categories
from shardsmith.sources.text_files import MAX_DEPTH


def table_from_frame(
    frame: pd.DataFrame, file: str, wanted: Sequence[str] | None, json_paths: Sequence[str] = ()
) -> pa.Table:
    """Converts a frame's columns, and its index too unless that only numbers the rows.

    Args:
        frame: The frame.
        file: What messages call it.
        wanted: The `columns` option. A column that it leaves out need not be convertible.
        json_paths: The columns and fields that hold free-form values.
    """
    named_series = [*_index_columns(frame), *((str(name), part) for name, part in frame.items())]
    all_names = [name for name, _ in named_series]
    needed = {column_of(name, all_names) for name in wanted or all_names}
    names, columns = [], []
    for name, series in named_series:
        if name in needed and series.dtype == object:
            series = _without_masks(series, file, name)
        try:
            if series.dtype == object and leads_into(json_paths, name):
                series = _as_json_text(series)
            columns.append(_to_arrow(series))
            names.append(name)
        except (pa.ArrowException, OverflowError, TypeError, ValueError) as error:
            if name in needed:
                reason = (
                    f"the values do not share one type ({error}). "
                    "Convert the column first, or set columns to leave it out."
                )
                raise DataError(Problem(file, reason, column=name)) from None
    return pa.table(columns, names=names)


def _as_json_text(objects: pd.Series) -> pd.Series:
    """Writes values as JSON, unless all are text. Arrow would give each dict the others' keys."""
    if pd.api.types.infer_dtype(objects) == "string":
        return objects
    return objects.map(lambda value: json.dumps(value, default=_as_list), na_action="ignore")


def _as_list(value: object) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"JSON cannot hold a {type(value).__name__}")
    return value.tolist()


def _index_columns(frame: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """Returns the levels of the index as named columns, or none if they hold no data."""
    levels = [frame.index.get_level_values(number) for number in range(frame.index.nlevels)]
    new_levels = {
        number: level for number, level in enumerate(levels) if not _repeats_column(level, frame)
    }
    if not any(map(_holds_data, new_levels.values())):
        return []
    columns = []
    for number, level in new_levels.items():
        if level.name is None:  # These are the names that `reset_index` gives.
            name = "index" if len(levels) == 1 and "index" not in frame else f"level_{number}"
        else:
            name = f"{level.name}_index" if level.name in frame else str(level.name)
        columns.append((name, level.to_series()))
    return columns


def _repeats_column(level: pd.Index, frame: pd.DataFrame) -> bool:
    column = None if level.name is None else frame.get(level.name)
    return isinstance(column, pd.Series) and level.equals(pd.Index(column))


def _holds_data(level: pd.Index) -> bool:
    """Tells whether a level of an index has a name, or labels that are no integers."""
    return level.name is not None or (len(level) > 0 and level.dtype.kind not in "iu")


def _without_masks(objects: pd.Series, file: str, name: str) -> pd.Series:
    """Puts NaN in the gaps of masked arrays, since Arrow would take the numbers under the mask."""

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(field) for key, field in value.items()}
        if isinstance(value, list | tuple):
            return list(map(filled, value))
        if value is np.ma.masked:  # This is what a masked array gives for one masked item.
            return None
        if not np.ma.is_masked(value):
            return value
        if value.dtype.kind != "f":
            reason = "it has masked values, and only floats have NaN. Call filled on each array."
            raise DataError(Problem(file, reason, column=name))
        return value.filled(np.nan)

    if not _holds_masks(objects.tolist()):
        return objects
    return pd.Series(list(map(filled, objects)), dtype=object)


def _holds_masks(values: list[Any]) -> bool:
    """Searches lists and dicts for masked arrays, a whole level of nesting at a time."""
    for _ in range(MAX_DEPTH):
        kinds = set(map(type, values))
        if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):
            return True
        if not any(issubclass(kind, dict | list | tuple) for kind in kinds):
            break
        lists = [value for value in values if isinstance(value, list | tuple)]
        fields = [value.values() for value in values if isinstance(value, dict)]
        values = list(itertools.chain(*lists, *fields))
    return False


def _to_arrow(series: pd.Series) -> pa.Array | pa.ChunkedArray:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype != object:
        return with_ordered_categories(pa.array(series, from_pandas=True))
    if len(series) and _is_matrix(series.iloc[0]) and all(map(_is_matrix, series)):
        return arrays.nested_lists(series.tolist())
    values = pa.array(series, from_pandas=True)
    if isinstance(values, pa.Array):
        check_times(series, values)
    return values


def _is_matrix(value: object) -> bool:
    """Tells whether a value is an array of several axes, which Arrow does not convert."""
    return isinstance(value, np.ndarray) and value.ndim > 1


def check_times(objects: Iterable[Any], converted: pa.Array) -> None:
    """Raises `ValueError` if Arrow has changed a date or a time, to fit it to the first one."""
    paths = {path for path, leaf in leaves(converted, ()) if pa.types.is_temporal(leaf.type)}
    for path in paths:
        kinds = {_kind_of_time(value) for value in _values_at(objects, path) if not pd.isna(value)}
        if len(kinds) > 1:
            raise ValueError(f"it mixes {' and '.join(sorted(kinds))}")


def _values_at(values: Iterable[Any], path: tuple[str, ...]) -> Iterator[Any]:
    """Yields the scalars that some fields lead to, within any lists."""
    for value in values:
        if isinstance(value, list | tuple | set | np.ndarray):
            yield from _values_at(value, path)
        elif isinstance(value, dict) and path:
            yield from _values_at([value.get(path[0])], path[1:])
        else:
            yield value


def _kind_of_time(value: object) -> str:
    if isinstance(value, pd.Timestamp) and value.nanosecond:
        raise ValueError("nanoseconds need a column of datetime64")
    if isinstance(value, datetime.time) and value.tzinfo:
        raise ValueError("a time of day cannot keep its zone")
    if isinstance(value, datetime.datetime):
        return "times with a zone" if value.tzinfo else "times with no zone"
    return f"{type(value).__name__} values"
