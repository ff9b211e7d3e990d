"""Makes missing values of those that the option `na_values` lists."""

import dataclasses
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Notation, WrappedPiece
from shardsmith.core.names import with_resolved_keys
from shardsmith.schema import cells
from shardsmith.schema.cells import Cell
from shardsmith.schema.scalars import to_scalars

# The texts that mean missing: in every column, or by column.
NaValues: TypeAlias = Sequence[str] | Mapping[str, Sequence[str]] | None


@dataclasses.dataclass(frozen=True)
class BlankedPiece(WrappedPiece):
    """A piece with nulls in place of the values that mean missing."""

    na_values: NaValues

    def read(self) -> Batch:
        return blank_batch(self.piece.read(), self.na_values)


def columns_named_by(na_values: NaValues) -> list[str]:
    """Returns the columns that have markers of their own."""
    return list(na_values) if isinstance(na_values, Mapping) else []


def markers_by_column(na_values: NaValues, names: Collection[str]) -> dict[str, Sequence[str]]:
    """Returns the markers of missing values, for each of these columns that has any."""
    if not isinstance(na_values, Mapping):
        return dict.fromkeys(names, na_values) if na_values else {}
    resolved = with_resolved_keys(na_values, names)
    return {name: markers for name, markers in resolved.items() if name in names}


def blank_batch(batch: Batch, na_values: NaValues) -> Batch:
    """Returns a batch with nulls in place of the values that mean missing."""
    columns = dict(batch.columns)
    for name, markers in markers_by_column(na_values, columns).items():
        columns[name] = blank_column(columns[name], markers)
    return dataclasses.replace(batch, columns=columns)


def blank_column(column: Column, markers: Sequence[str]) -> Column:
    """Makes a null of each value, item or field that is one of the markers.

    Outer spaces do not count. A marker that is a number stands for its value, so -9 matches -9.0.
    """
    texts = pc.ascii_trim(pa.array(markers, arrays.TEXT), " \t")
    blank = _blank_json if column.notation is Notation.JSON else _blank
    return dataclasses.replace(column, values=blank(column.values, texts))


def _blank(values: pa.Array, markers: pa.Array) -> pa.Array:
    if pa.types.is_fixed_size_list(values.type):
        size = values.type.list_size
        items = _blank(values.values.slice(values.offset * size, len(values) * size), markers)
        return pa.FixedSizeListArray.from_arrays(items, size, mask=arrays.null_mask(values))
    if arrays.is_list(values.type):
        offsets, items = arrays.unnest(values)
        return arrays.nest(offsets, _blank(items, markers), arrays.null_mask(values))
    if pa.types.is_struct(values.type) and values.type.num_fields:
        fields = {name: _blank(field, markers) for name, field in arrays.fields_of(values).items()}
        return arrays.struct_array(fields, arrays.null_mask(values))
    if arrays.is_text(values.type):
        is_marker = _find_texts(values, markers)
    elif pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        is_marker = _find_numbers(values, markers)
    else:
        return values
    if not is_marker.any():
        return values
    return values.take(pa.array(np.arange(len(values)), mask=is_marker))


def _find_texts(texts: pa.Array, markers: pa.Array) -> np.ndarray:
    trimmed = pc.ascii_trim(texts.cast(arrays.TEXT), " \t")
    is_marker = arrays.to_numpy(pc.is_in(trimmed, markers))
    numbers = markers.filter(cells.among(cells.classify(markers), Cell.INTEGER, Cell.DECIMAL))
    if len(numbers):
        is_equal = pc.is_in(cells.plain_spellings(trimmed), cells.plain_spellings(numbers))
        return is_marker | arrays.to_numpy(is_equal)
    return is_marker


def _find_numbers(numbers: pa.Array, markers: pa.Array) -> np.ndarray:
    wanted = to_scalars(cells.plain_spellings(markers), numbers.type, loose=True).values
    if pa.types.is_floating(numbers.type):
        values = arrays.to_numpy(numbers)
        has_nan_marker = pc.is_in(pc.ascii_lower(markers), pa.array(["nan"])).true_count > 0
        is_equal = np.isin(values, arrays.to_numpy(wanted.drop_null()))
        return is_equal | (np.isnan(values) & has_nan_marker)
    return arrays.to_numpy(pc.is_in(numbers, wanted.drop_null()))


def _blank_json(texts: pa.Array, markers: pa.Array) -> pa.Array:
    """Puts null for each marker within JSON texts. A text with none stays as it was written."""
    words = set(markers.to_pylist())
    floats = to_scalars(markers, pa.float64(), loose=True).values.to_pylist()
    integers = to_scalars(markers, pa.int64(), loose=True).values.to_pylist()
    numbers = {whole or number for whole, number in zip(integers, floats, strict=True)}

    def blank(value: Any) -> Any:
        if isinstance(value, list):
            return [blank(item) for item in value]
        if isinstance(value, dict):
            return {name: blank(field) for name, field in value.items()}
        if isinstance(value, str):
            return None if value.strip(" \t") in words else value
        return None if value in numbers and not isinstance(value, bool) else value

    blanked = []
    for text in texts.to_pylist():
        before = json.loads(text)
        after = blank(before)
        blanked.append(text if after == before else json.dumps(after))
    return pa.array(blanked, texts.type)
