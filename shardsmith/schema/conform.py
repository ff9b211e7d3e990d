"""Converts a column to its feature's type and shape, keeping missing values as nulls."""

import dataclasses
import json
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.arrays import to_numpy
from shardsmith.core.batch import Batch, Column, Notation
from shardsmith.schema import json_values, rounding, scalars, types
from shardsmith.schema.json_text import to_json_texts
from shardsmith.schema.labels import multi_hot
from shardsmith.schema.labels.ids import to_class_names
from shardsmith.schema.misfits import (
    Converted,
    Misfits,
    misfits_at,
    misfits_of_lists,
    reject_misfits,
)
from shardsmith.schema.types import Feature, Shape
from shardsmith.upstream import sequence_length

_VECTORS_AS_CLASSES = (
    "multi_hot takes each 0 and 1 here for a class. If these lists are vectors already, "
    "make it uint8[N] in features, where N is their length."
)


def apply_declared(batch: Batch, declared: dict[str, Feature], finds_losses: bool) -> Batch:
    """Gives declared columns their types. Rows that do not fit become the batch's problems.

    With `finds_losses`, which takes time, values that a type changes become its warnings.
    """
    columns = dict(batch.columns)
    misfits_by_column = {}
    for name, column in batch.columns.items():
        if name in declared:
            (values, misfits_by_column[name]), loss = to_declared(
                column, declared[name], finds_losses
            )
            columns[name] = Column(values)
            if loss:
                batch = batch.warn(*loss, name)
        elif column.notation is Notation.JSON:
            values, misfits = json_values.parse_undeclared(column.values)
            refuse_mixed_types(batch, name, misfits)
            columns[name] = Column(values, Notation.DECIMAL)
    return reject_misfits(dataclasses.replace(batch, columns=columns), misfits_by_column)


def to_declared(
    column: Column, feature: Feature, finds_losses: bool
) -> tuple[Converted, tuple[int, str] | None]:
    """Gives values their declared type. Also returns the first that it changes, with a warning."""
    written, parsing_misfits = _parse_cells(column, feature)
    values, misfits = _convert(written, feature, loose=True)
    loss = _first_loss(written, values, feature) if finds_losses else None
    return Converted(values, misfits | parsing_misfits), loss


def _first_loss(written: pa.Array, stored: pa.Array, feature: Feature) -> tuple[int, str] | None:
    """Returns the first row whose value a declared type changes, and the warning for it."""
    if types.is_multi_hot(feature) and multi_hot.are_vectors(written):
        return 0, _VECTORS_AS_CLASSES
    return rounding.first_rounding(written, stored, feature)


def refuse_mixed_types(batch: Batch, name: str, misfits: Misfits) -> None:
    """Raises an error for the first misfit of a column whose type is not declared.

    Without a declared type it is open which rows are the bad ones, so none can be skipped.
    """
    if not misfits:
        return
    row = min(misfits)
    raise batch.origin.error(row, f"{misfits[row]} {advise_on_mixed_types(name)}", name)


def advise_on_mixed_types(name: str) -> str:
    """Returns the mend for a column or a field whose values differ in type."""
    return (
        "The column's values must share a type: mend this one, or declare the type in features, "
        f"as in {name}=text, or list[text] for lists. To keep any value, write {name}=json."
    )


def conform(column: Column, feature: Feature, loose: bool) -> Converted:
    """Converts a column to a feature's type and shape. A label's values become class names.

    Args:
        column: The values, and how their source wrote them.
        feature: What they are to become. One that only TFDS knows gets them as they are.
        loose: Whether text may spell numbers and numbers may become text, as a declared type asks.
    """
    values, parsing_misfits = _parse_cells(column, feature)
    values, misfits = _convert(values, feature, loose or column.notation is Notation.CELL)
    return Converted(values, misfits | parsing_misfits)


def _parse_cells(column: Column, feature: Feature) -> Converted:
    """Parses a column that holds JSON, or text in place of lists and records."""
    values = column.values
    is_json = column.notation is Notation.JSON
    if is_json and types.is_json(feature):
        return Converted(values, {})
    if is_json and not _is_convertible(feature):
        return Converted(pa.array([json.loads(text) for text in values.to_pylist()]), {})
    if is_json or (arrays.is_text(values.type) and types.is_nested(feature)):
        return json_values.parse_as_declared(values, feature)
    return Converted(values, {})


def _is_convertible(feature: Feature) -> bool:
    return types.is_nested(feature) or types.is_label(feature) or types.is_tensor(feature)


def _convert(values: pa.Array, feature: Feature, loose: bool) -> Converted:
    if types.is_label(feature):
        return to_class_names(values, feature)
    if types.is_json(feature) and loose:  # Otherwise they have been written as JSON already.
        return to_json_texts(values)
    if types.is_record(feature):
        return _to_records(values, feature, loose)
    if types.is_sequence(feature):
        lists = _open_lists(values, sequence_length(feature))
        return lists.with_items(_convert(lists.items, feature.feature, loose))
    if types.is_tensor(feature):
        tensors, misfits = _to_tensors(values, feature.shape, types.element_type(feature), loose)
        if feature.shape.count(None) > 1:
            misfits = _uneven_tensors(tensors) | misfits
        return Converted(tensors, misfits)
    return Converted(values, {})


class _OpenedLists(NamedTuple):
    """An array of lists, taken apart so that its items can be converted."""

    offsets: np.ndarray
    items: pa.Array
    nulls: pa.Array | None
    misfits: Misfits

    def with_items(self, items: Converted) -> Converted:
        """Puts the lists together again, around their converted items."""
        lists = arrays.nest(self.offsets, items.values, self.nulls)
        return Converted(lists, misfits_of_lists(items.misfits, self.offsets) | self.misfits)


def _open_lists(values: pa.Array, length: int | None) -> _OpenedLists:
    """Takes apart values that should be lists, and of a certain length if one is given."""
    misfits: Misfits = {}
    if not arrays.is_list(values.type):
        reason = "is not a list. If it is a list's only item, set list_separator"
        misfits = misfits_at(to_numpy(values.is_valid()), values, reason)
        values = pa.nulls(len(values), pa.large_list(pa.null()))
    offsets, items = arrays.unnest(values)
    if length is not None:
        has_other_length = (np.diff(offsets) != length) & to_numpy(values.is_valid())
        misfits |= misfits_at(has_other_length, values, f"does not have {length} items")
    return _OpenedLists(offsets, items, arrays.null_mask(values), misfits)


def _to_records(values: pa.Array, record: Feature, loose: bool) -> Converted:
    """Converts each field of records. A field that they lack is null."""
    misfits: Misfits = {}
    source_fields = {}
    if pa.types.is_struct(values.type):
        source_fields = arrays.fields_of(values)
    else:
        misfits = misfits_at(to_numpy(values.is_valid()), values, "is not a record")
    for name in sorted(source_fields.keys() - record.keys()):
        reason = f"has the field {name!r}, which is not declared"
        misfits |= misfits_at(to_numpy(source_fields[name].is_valid()), values, reason)
    fields = {}
    for name, feature in record.items():
        field = _convert(source_fields.get(name, pa.nulls(len(values))), feature, loose)
        fields[name] = field.values
        misfits |= {row: f"field {name!r}: {reason}" for row, reason in field.misfits.items()}
    return Converted(arrays.struct_array(fields, arrays.null_mask(values)), misfits)


def _to_tensors(values: pa.Array, shape: Shape, element: pa.DataType, loose: bool) -> Converted:
    """Converts nested lists to tensors. Only floats may be missing within one, as NaN."""
    if not shape:
        return scalars.to_scalars(values, element, loose)
    lists = _open_lists(values, shape[0])
    items, misfits = _to_tensors(lists.items, shape[1:], element, loose)
    if items.null_count and pa.types.is_floating(items.type):
        items = pa.array(to_numpy(items))  # Nulls become NaN.
    elif items.null_count:
        gaps = np.flatnonzero(to_numpy(items.is_null())).tolist()
        reason = "a tensor has a missing value; a list could hold it."
        misfits = dict.fromkeys(gaps, reason) | misfits
    return lists.with_items(Converted(items, misfits))


def _uneven_tensors(tensors: pa.Array) -> Misfits:
    """Finds the tensors whose lists at some depth differ in length."""
    reason = "the rows of a tensor differ in length."
    misfits: Misfits = {}
    bounds, lists = arrays.unnest(tensors)  # `bounds` says which of the lists each tensor has.
    while arrays.is_list(lists.type) and len(lists):
        lengths = to_numpy(pc.list_value_length(lists).fill_null(0))
        first_in_tensor = np.repeat(bounds[:-1], np.diff(bounds))
        uneven = np.flatnonzero(lengths != lengths[first_in_tensor]).tolist()
        misfits |= misfits_of_lists(dict.fromkeys(uneven, reason), bounds)
        offsets, lists = arrays.unnest(lists)
        bounds = offsets[bounds]
    return misfits
