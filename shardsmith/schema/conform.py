"""Converts a column to its feature's type and shape, keeping missing values as nulls."""

import dataclasses
import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.arrays import to_numpy
from shardsmith.core.batch import Batch, Column, Notation
from shardsmith.schema import json_values, scalars, types
from shardsmith.schema.misfits import Misfits, in_lists, misfits_at
from shardsmith.schema.types import Feature
from shardsmith.upstream import sequence_length


def apply_declared(batch: Batch, declared: dict[str, Feature]) -> Batch:
    """Gives declared columns their types. Rows that do not fit become the batch's problems."""
    columns = dict(batch.columns)
    found: dict[int, tuple[str, str]] = {}
    for name, column in batch.columns.items():
        if name in declared:
            values, misfits = conform(column, declared[name], loose=True)
            columns[name] = Column(values)
            found = {row: (name, reason) for row, reason in misfits.items()} | found
        elif column.notation is Notation.JSON:
            values, misfits = json_values.as_found(column.values)
            refuse_mixed_types(batch, name, misfits)
            columns[name] = Column(values, Notation.DECIMAL)
    batch = dataclasses.replace(batch, columns=columns)
    if not found:
        return batch
    problems = []
    for name in dict.fromkeys(name for name, _ in found.values()):
        rows = [row for row, (column_name, _) in found.items() if column_name == name]
        reasons = [f"{found[row][1]} Mend it, or change the type in features." for row in rows]
        problems += batch.origin.problems(np.array(rows), reasons, name)
    return batch.drop_rows(np.array(list(found)), problems)


def refuse_mixed_types(batch: Batch, name: str, misfits: Misfits) -> None:
    """Without a declared type it is open which rows are the bad ones, so none can be skipped."""
    if misfits:
        row = min(misfits)
        reason = (
            f"{misfits[row]} The column's values must share a type: mend this one, "
            f"or declare the type in features, as in {name}=text, or list[text] for lists."
        )
        raise batch.origin.error(row, reason, name)


def conform(column: Column, feature: Feature, loose: bool) -> tuple[pa.Array, Misfits]:
    values = column.values
    misfits: Misfits = {}
    if not _is_known(feature):
        if column.notation is Notation.JSON:
            values = pa.array([json.loads(text) for text in values.to_pylist()])
        return values, {}
    if column.notation is Notation.JSON or (arrays.is_text(values.type) and _is_nested(feature)):
        values, misfits = json_values.as_cells(values, feature)
    values, more = _conform(values, feature, loose or column.notation is Notation.CELL)
    return values, more | misfits


def _is_known(feature: Feature) -> bool:
    return _is_nested(feature) or types.is_label(feature) or types.is_tensor(feature)


def _is_nested(feature: Feature) -> bool:
    is_container = types.is_sequence(feature) or types.is_record(feature)
    return is_container or (types.is_tensor(feature) and bool(feature.shape))


def _conform(values: pa.Array, feature: Feature, loose: bool) -> tuple[pa.Array, Misfits]:
    if types.is_label(feature):
        return scalars.to_class_names(values, feature)
    if types.is_record(feature):
        return _to_records(values, feature, loose)
    if types.is_sequence(feature):
        offsets, items, nulls, misfits = _open_lists(values, sequence_length(feature))
        items, inner = _conform(items, feature.feature, loose)
        return arrays.nest(offsets, items, nulls), in_lists(inner, offsets) | misfits
    if types.is_tensor(feature):
        tensors, misfits = _to_tensors(values, feature.shape, types.element_type(feature), loose)
        return tensors, (_uneven(tensors) if feature.shape.count(None) > 1 else {}) | misfits
    return values, {}


def _open_lists(
    values: pa.Array, length: int | None
) -> tuple[np.ndarray, pa.Array, pa.Array | None, Misfits]:
    misfits: Misfits = {}
    if not arrays.is_list(values.type):
        misfits = misfits_at(to_numpy(values.is_valid()), values, "is not a list")
        values = pa.nulls(len(values), pa.large_list(pa.null()))
    offsets, items = arrays.unnest(values)
    if length is not None:
        is_wrong = (np.diff(offsets) != length) & to_numpy(values.is_valid())
        misfits |= misfits_at(is_wrong, values, f"does not have {length} items")
    return offsets, items, arrays.null_mask(values), misfits


def _to_records(values: pa.Array, feature: Feature, loose: bool) -> tuple[pa.Array, Misfits]:
    misfits: Misfits = {}
    if pa.types.is_struct(values.type):
        found = arrays.fields_of(values)
    else:
        found, misfits = {}, misfits_at(to_numpy(values.is_valid()), values, "is not a record")
    for name in found.keys() - feature.keys():
        why = f"has the field {name!r}, which is not declared"
        misfits |= misfits_at(to_numpy(found[name].is_valid()), values, why)
    fields = {}
    for name, field in feature.items():
        fields[name], inner = _conform(found.get(name, pa.nulls(len(values))), field, loose)
        misfits |= {row: f"field {name!r}: {reason}" for row, reason in inner.items()}
    return arrays.struct_array(fields, arrays.null_mask(values)), misfits


def _to_tensors(
    values: pa.Array, shape: tuple[int | None, ...], element: pa.DataType, loose: bool
) -> tuple[pa.Array, Misfits]:
    if not shape:
        return scalars.to_scalars(values, element, loose)
    offsets, items, nulls, misfits = _open_lists(values, shape[0])
    items, inner = _to_tensors(items, shape[1:], element, loose)
    if items.null_count and pa.types.is_floating(items.type):
        items = pa.array(to_numpy(items))  # Nulls become NaN.
    elif items.null_count:
        gaps = np.flatnonzero(to_numpy(items.is_null())).tolist()
        inner = dict.fromkeys(gaps, "a tensor has a missing value; a list could hold it.") | inner
    return arrays.nest(offsets, items, nulls), in_lists(inner, offsets) | misfits


def _uneven(tensors: pa.Array) -> Misfits:
    """Tensors whose lists at some depth differ in length."""
    misfits: Misfits = {}
    bounds, lists = arrays.unnest(tensors)
    while arrays.is_list(lists.type) and len(lists):
        lengths = to_numpy(pc.list_value_length(lists).fill_null(0))
        firsts = np.repeat(bounds[:-1], np.diff(bounds))
        odd = np.flatnonzero(lengths != lengths[firsts]).tolist()
        misfits |= in_lists(dict.fromkeys(odd, "the rows of a tensor differ in length."), bounds)
        offsets, lists = arrays.unnest(lists)
        bounds = offsets[bounds]
    return misfits
