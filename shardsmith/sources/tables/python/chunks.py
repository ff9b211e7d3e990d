"""Makes Arrow tables of some Python rows, or of slices of columns."""

import bisect
import dataclasses
import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.field_paths import column_of
from shardsmith.core.names import resolve_name
from shardsmith.errors import DataError, Problem
from shardsmith.options import Options
from shardsmith.schema.types import Shape
from shardsmith.sources.tables.arrow_types import FieldPath
from shardsmith.sources.tables.frames import table_from_frame
from shardsmith.sources.tables.python.snapshots import snapshot
from shardsmith.sources.tables.python.values import CONVERSION_ERRORS, ValueConverter, by_key


@dataclasses.dataclass
class RowChunk:
    """Holds consecutive rows of a Python source, and what their Arrow types do not show.

    Attributes:
        table: The rows.
        shapes: The shapes of NumPy arrays.
        images: The columns of Pillow images.
        json_columns: The columns whose values have no type in common, and are JSON text.
    """

    table: pa.Table
    shapes: dict[FieldPath, Shape] = dataclasses.field(default_factory=dict)
    images: list[str] = dataclasses.field(default_factory=list)
    json_columns: list[str] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True)
class ChunkMaker:
    """Converts the values of the source that messages call `name`."""

    name: str
    options: Options

    def of_rows(self, rows: list[dict[Any, Any]], first_row: int) -> RowChunk:
        """Converts snapshots of rows. Messages count them from `first_row`."""
        try:
            columns = by_key(rows)
        except ValueError as error:
            raise DataError(Problem(self.name, f"{error}. Give each column one key.")) from None
        return self._convert(columns, len(rows), first_row)

    def of_columns(self, columns: Mapping[Any, Any], start: int, stop: int) -> RowChunk:
        """Converts the rows from `start` to `stop` of a dict of columns."""
        slices = {str(key): self._slice(str(key), columns[key], start, stop) for key in columns}
        return self._convert(slices, stop - start, start + 1)

    def _slice(self, name: str, column: Any, start: int, stop: int) -> Any:
        """Returns part of a column as Arrow values if it has a type, and else as snapshots."""
        if isinstance(column, pd.Series | pd.Index | pd.Categorical):
            series = pd.Series(column).iloc[start:stop].reset_index(drop=True)
            if series.dtype != object:
                return table_from_frame(series.to_frame(name), self.name, None)[name]
            return snapshot(series.tolist())[0]
        part = column[start:stop]
        if isinstance(part, pa.Array | pa.ChunkedArray):
            return part
        if hasattr(part, "__arrow_c_stream__"):
            return pa.chunked_array(part)
        copy, _ = snapshot(part)
        if not isinstance(copy, np.ndarray):
            return copy
        if copy.ndim == 1:
            return pa.array(copy)
        return pa.FixedShapeTensorArray.from_numpy_ndarray(copy) if copy.size else list(copy)

    def _convert(self, columns: dict[str, Any], length: int, first_row: int) -> RowChunk:
        wanted = {column_of(name, columns) for name in self.options.columns or columns}
        declared = self._declared_types(columns)
        chunk, converted = RowChunk(pa.table({})), {}
        for name, values in columns.items():
            if not isinstance(values, list):
                converted[name] = values
                continue
            converter = ValueConverter()
            try:
                if "json" in declared.get(name, ()):
                    raise ValueError("JSON cannot spell it")  # If it can, this is never shown.
                converted[name] = converter.convert(values, (name,), is_column=True)
            except CONVERSION_ERRORS as error:
                # As JSON, they get the errors, the declared types and the skipping that files do.
                if (texts := _as_json(values)) is not None and name in declared:
                    converted[name] = texts
                    chunk.json_columns.append(name)
                elif name in wanted:
                    raise self._misfit(name, values, first_row, error, texts is not None) from None
            else:
                chunk.shapes |= converter.shapes
                chunk.images += converter.images
        no_columns = pa.table({"": pa.nulls(length)}).select([])
        chunk.table = pa.table(converted) if converted else no_columns
        return chunk

    def _declared_types(self, columns: dict[str, Any]) -> dict[str, list[str]]:
        """Returns the types that the options give to each column, or to its parts."""
        declared: dict[str, list[str]] = {}
        for path, spec in (self.options.features or {}).items():
            name = resolve_name(path, columns)
            if name not in columns:
                name = resolve_name(path.partition("/")[0], columns)
            declared.setdefault(name, []).extend(re.findall(r"\w+", str(spec)))
        return declared

    def _misfit(
        self, name: str, values: list[Any], first_row: int, error: Exception, is_json: bool
    ) -> DataError:
        """Returns the error that blames the first value which does not fit those before it."""

        def fails(last: int) -> bool:
            try:
                ValueConverter().convert(values[: last + 1], (name,), is_column=True)
            except CONVERSION_ERRORS:
                return True
            return False

        index = bisect.bisect_left(range(len(values)), True, key=fails)
        declaring = (
            f"declare its type in features, as in {name}=text or {name}=json, " if is_json else ""
        )
        reason = (
            f"no type holds this column's values: {error}. "
            f"Convert them, {declaring}or set columns to leave it out."
        )
        row = first_row + index if index < len(values) else None
        return DataError(Problem(self.name, reason, row=row, column=name))


def _as_json(values: list[Any]) -> pa.Array | None:
    """Returns values as JSON text, or None if JSON cannot spell them."""
    encode = json.JSONEncoder(ensure_ascii=False, default=_as_json_value).encode
    try:
        return pa.array(list(map(encode, values)), arrays.TEXT)
    except (TypeError, ValueError):
        return None


def _as_json_value(value: object) -> Any:
    if isinstance(value, np.ndarray | np.integer | np.floating | np.bool_):
        return value.tolist()
    raise TypeError
