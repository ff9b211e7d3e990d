"""Holds a dataset's features, and makes any batch match them with no value missing."""

import dataclasses
from typing import Protocol

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column
from shardsmith.errors import DataError
from shardsmith.schema import presence, types
from shardsmith.schema.conform import conform, refuse_mixed_types
from shardsmith.schema.inference import InferredFeature
from shardsmith.schema.labels import multi_hot
from shardsmith.schema.labels.ids import to_class_ids
from shardsmith.schema.types import Feature, features
from shardsmith.upstream import sequence_length


class Loader(Protocol):
    """Stands between a column that refers to files, and the feature that holds their content."""

    @property
    def feature(self) -> Feature:
        """The feature that the content is stored as."""

    @property
    def has_fixed_size(self) -> bool:
        """Whether the content is a tensor that is stored in the same bytes for every file."""

    def load(self, references: pa.Array) -> pa.Array:
        """Returns the content of each file that is referred to."""


@dataclasses.dataclass(frozen=True)
class Schema:
    """The features of a dataset, and the way from a batch of rows to examples of them.

    Attributes:
        table: The columns' features, as the fields of one record.
        loaders: The loader of each column that refers to files, and by its path, as in
            "objects/mask", that of each such field in a list of records.
    """

    table: InferredFeature
    loaders: dict[str, Loader] = dataclasses.field(default_factory=dict)

    def features(self) -> Feature:
        """Returns the columns' features, with the flags that tell which values were present."""
        return _with_flags(self.table)

    @property
    def vector_bytes(self) -> int:
        """The size of an example's multi-hot vectors, which the size of its row does not show."""
        columns = [field.feature for field in self.table.fields.values()]
        return sum(column.feature.num_classes for column in columns if types.is_multi_hot(column))

    def field_loaders(self, name: str) -> dict[str, Loader]:
        """Returns the loaders of the fields within a column's records, by the fields' names."""
        items = self.table.fields[name].items
        paths = {f"{name}/{field}": field for field in (items.fields if items else ())}
        return {field: self.loaders[path] for path, field in paths.items() if path in self.loaders}

    def cast_columns(self, batch: Batch) -> dict[str, pa.Array]:
        """Returns every column in its final type, with nulls where values are missing."""
        columns = {}
        for name, field in self.table.fields.items():
            column = batch.columns.get(name) or Column(pa.nulls(batch.length))
            if name in self.loaders:
                columns[name] = self.loaders[name].load(column.values)
            else:
                columns[name], misfits = conform(column, field.feature, loose=False)
                refuse_mixed_types(batch, name, misfits)
            for inner_name, loader in self.field_loaders(name).items():
                columns[name] = arrays.with_changed_field(columns[name], inner_name, loader.load)
        return columns

    def to_examples(self, batch: Batch) -> pa.StructArray:
        """Returns a batch as examples of `features()`."""
        return _stored_values(arrays.struct_array(self.cast_columns(batch)), self.table)


def _depths_with_gaps(node: InferredFeature) -> list[int]:
    """Returns how many lists deep a column has missing values. It needs a flag for each depth."""
    depths = [0] if node.has_gaps else []
    if node.items is not None and not types.is_multi_hot(node.feature):
        depths += [depth + 1 for depth in _depths_with_gaps(node.items)]
    return depths


def _with_flags(node: InferredFeature) -> Feature:
    """Returns a feature with presence flags added to each of its records."""
    if types.is_multi_hot(node.feature):
        return multi_hot.vector_feature(node.feature.feature)
    if node.items is not None:
        return features.Sequence(_with_flags(node.items), sequence_length(node.feature))
    if not node.fields:
        return node.feature
    fields = {}
    for name, field in node.fields.items():
        fields[name] = _with_flags(field)
        for depth in _depths_with_gaps(field):
            flag = presence.flag_name(name, depth)
            if flag in node.fields or flag in fields:
                raise DataError(
                    f"Column {name!r} has missing values, but the name of its flag, {flag!r}, "
                    "is taken. Rename that column, or set columns to leave it out."
                )
            fields[flag] = presence.flag_feature(depth)
    return features.FeaturesDict(fields)


def _stored_values(values: pa.Array, node: InferredFeature) -> pa.Array:
    """Returns values as they are stored: with flags, with labels as ids, and with no nulls."""
    if types.is_multi_hot(node.feature):
        return multi_hot.to_vectors(values, node.feature.feature)
    if node.items is not None:
        offsets, items = _unnest(values, node)
        return arrays.nest(offsets, _stored_values(items, node.items))
    if node.fields:
        return _stored_records(values, node)
    if types.is_label(node.feature):
        return to_class_ids(values, node.feature)
    if values.null_count and types.is_tensor(node.feature):
        return _fill_nulls(values, node.feature)
    return values


def _stored_records(records: pa.Array, node: InferredFeature) -> pa.Array:
    fields = {}
    for name, values in arrays.fields_of(records).items():
        field = node.fields[name]
        fields[name] = _stored_values(values, field)
        for depth in _depths_with_gaps(field):
            fields[presence.flag_name(name, depth)] = _flag_values(values, field, depth)
    return arrays.struct_array(fields)


def _flag_values(values: pa.Array, node: InferredFeature, depth: int) -> pa.Array:
    """Returns whether each value that lies `depth` lists deep is present."""
    if depth == 0 or node.items is None:
        return values.is_valid()
    offsets, items = _unnest(values, node)
    return arrays.nest(offsets, _flag_values(items, node.items, depth - 1))


def _unnest(lists: pa.Array, node: InferredFeature) -> tuple[np.ndarray, pa.Array]:
    """Returns offsets and items. A missing list is empty, or all nulls if its length is fixed."""
    length = sequence_length(node.feature)
    if lists.null_count and length:
        lists = lists.fill_null(pa.scalar([None] * length, lists.type))
    return arrays.unnest(lists)


def _fill_nulls(values: pa.Array, tensor: Feature) -> pa.Array:
    """Puts NaN, 0 or an empty string in place of each null, in the shape of the tensor."""
    if values.type == pa.float16():  # Arrow has no kernel that fills these.
        return pa.array(arrays.to_numpy(values))
    dtype = np.dtype(tensor.np_dtype)
    element: float | str = ""
    if dtype.kind == "f":
        element = np.nan
    elif dtype.kind in "biu":
        element = 0
    filler = np.full([size or 0 for size in tensor.shape], element, dtype)
    return values.fill_null(pa.scalar(filler.tolist(), values.type))
