"""A dataset's features, and the step that makes any batch match them with no value missing."""

import dataclasses
from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column
from shardsmith.errors import DataError
from shardsmith.schema import types
from shardsmith.schema.conform import conform, refuse_mixed_types
from shardsmith.schema.inference import InferredFeature
from shardsmith.schema.types import Feature, features
from shardsmith.upstream import sequence_length


class Loader(Protocol):
    """Stands between a column that refers to files, and the feature that holds their content."""

    @property
    def feature(self) -> Feature: ...

    def load(self, references: pa.Array) -> pa.Array: ...


@dataclasses.dataclass(frozen=True)
class Schema:
    table: InferredFeature
    loaders: dict[str, Loader] = dataclasses.field(default_factory=dict)

    def features(self) -> Feature:
        """The columns' features, with the flags that tell which values were present."""
        return _flagged(self.table)

    def cast_columns(self, batch: Batch) -> dict[str, pa.Array]:
        """Every column in its final type, with nulls where values are missing."""
        columns = {}
        for name, field in self.table.fields.items():
            column = batch.columns.get(name) or Column(pa.nulls(batch.length))
            if name in self.loaders:
                columns[name] = self.loaders[name].load(column.values)
            else:
                columns[name], misfits = conform(column, field.feature, loose=False)
                refuse_mixed_types(batch, name, misfits)
        return columns

    def to_examples(self, batch: Batch) -> pa.StructArray:
        """The batch as examples of `features()`."""
        return _filled(arrays.struct_array(self.cast_columns(batch)), self.table)


def _flags(name: str, node: InferredFeature) -> Iterator[tuple[str, int]]:
    """The name of each flag beside a column, and how many lists deep it looks."""
    level: InferredFeature | None = node
    depth = 0
    while level is not None:
        if level.has_gaps:
            yield f"{name}{'_item' * depth}_present", depth
        level, depth = level.items, depth + 1


def _flagged(node: InferredFeature) -> Feature:
    if node.items is not None:
        return features.Sequence(_flagged(node.items), sequence_length(node.feature))
    if not node.fields:
        return node.feature
    fields = {}
    for name, field in node.fields.items():
        fields[name] = _flagged(field)
        for flag, depth in _flags(name, field):
            if flag in node.fields or flag in fields:
                raise DataError(
                    f"Column {name!r} has missing values, but the name of its flag, {flag!r}, "
                    "is taken. Rename that column, or set columns to leave it out."
                )
            fields[flag] = types.number_feature(bool)
            for _ in range(depth):
                fields[flag] = features.Sequence(fields[flag])
    return features.FeaturesDict(fields)


def _filled(values: pa.Array, node: InferredFeature) -> pa.Array:
    if node.items is not None:
        offsets, items = _unnest(values, node)
        return arrays.nest(offsets, _filled(items, node.items))
    if node.fields:
        fields = {}
        for name, field in arrays.fields_of(values).items():
            fields[name] = _filled(field, node.fields[name])
            for flag, depth in _flags(name, node.fields[name]):
                fields[flag] = _presence(field, node.fields[name], depth)
        return arrays.struct_array(fields)
    if types.is_label(node.feature):
        ids = pc.index_in(values, pa.array(node.feature.names, arrays.TEXT))
        return ids.fill_null(-1).cast(pa.int64())
    if values.null_count and types.is_tensor(node.feature):
        if values.type == pa.float16():  # Arrow has no kernel that fills these.
            return pa.array(arrays.to_numpy(values))
        return values.fill_null(pa.scalar(_filler(node.feature), values.type))
    return values


def _presence(values: pa.Array, node: InferredFeature, depth: int) -> pa.Array:
    if not depth or node.items is None:
        return values.is_valid()
    offsets, items = _unnest(values, node)
    return arrays.nest(offsets, _presence(items, node.items, depth - 1))


def _unnest(lists: pa.Array, node: InferredFeature) -> tuple[np.ndarray, pa.Array]:
    """A missing list is empty, or all missing items if its length is fixed."""
    if lists.null_count and (length := sequence_length(node.feature)):
        lists = lists.fill_null(pa.scalar([None] * length, lists.type))
    return arrays.unnest(lists)


def _filler(tensor: Feature) -> Any:
    dtype = np.dtype(tensor.np_dtype)
    value = np.nan if dtype.kind == "f" else 0 if dtype.kind in "iub" else ""
    return np.full([size or 0 for size in tensor.shape], value, dtype).tolist()
