"""Reads the options that make sequences of rows, and says what features they give."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, WrappedPiece
from shardsmith.core.names import resolve_name
from shardsmith.errors import DataError
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.inference import InferredFeature
from shardsmith.schema.schema import Schema


@dataclasses.dataclass(frozen=True)
class Grouping:
    """Says which rows make a series, in what order, and how it is cut into examples.

    Attributes:
        keys: The columns whose values the rows of a series share. With none, a file is a series.
        order: The columns that a series is sorted by.
        window: The rows of an example, or None if a whole series is one.
        stride: The rows from the start of one window to the start of the next.
        kept: The columns or fields that examples keep, or None for all.
    """

    keys: tuple[str, ...]
    order: tuple[str, ...]
    window: int | None
    stride: int
    kept: Sequence[str] | None

    @classmethod
    def of(cls, options: Options) -> Self | None:
        """Returns what the options ask for, or None if each row is an example."""
        if options.stride and not options.window:
            raise DataError("stride is the step between windows. Set window too, or leave it out.")
        if not options.group_by and not options.window:
            if options.order_by:
                raise DataError(
                    "order_by sorts the rows within groups or windows. Set group_by or window "
                    "too, or leave it out."
                )
            return None
        window = options.window.steps("rows") if options.window else None
        stride = options.stride.steps("rows") if options.stride else window or 1
        keys, order = tuple(options.group_by or ()), tuple(options.order_by or ())
        return cls(keys, order, window, stride, options.columns)

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that place a row."""
        return self.keys + self.order

    def reading_options(self, options: Options) -> Options:
        """Returns options that also read the columns which place a row and are not kept."""
        if not self.kept:
            return options
        return dataclasses.replace(options, columns=[*dict.fromkeys([*self.kept, *self.columns])])

    def resolved(self, rows: Schema) -> Self:
        """Returns the grouping with its columns spelled as the table does, and checks them."""
        fields = rows.table.fields
        keys, order = (
            tuple(dict.fromkeys(resolve_name(name, fields) for name in names))
            for names in (self.keys, self.order)
        )
        for name in keys + order:
            if name in keys and name in order:
                raise DataError(
                    f"The rows of a group all have one {name!r}, so it cannot order them. "
                    "Leave it out of order_by or of group_by."
                )
            if types.is_nested(fields[name].feature) or name in rows.loaders:
                raise DataError(
                    f"{name!r} holds {types.describe(fields[name].feature)}, and group_by and "
                    "order_by need single numbers, dates or texts. Name another column."
                )
        return dataclasses.replace(self, keys=keys, order=order)

    def schema_of_examples(self, rows: Schema) -> Schema:
        """Returns the schema in which every kept column but the keys is a sequence."""
        kept = [resolve_name(name, rows.table.fields) for name in self.kept or rows.table.fields]
        fields = {}
        for name, field in rows.table.fields.items():
            if name in self.columns and name not in kept:
                continue
            if name in self.keys:
                fields[name] = field
                continue
            if name in rows.loaders or _has_open_shape(field):
                raise DataError(
                    f"{name!r} holds {types.describe(field.feature)}, which cannot be made a "
                    "sequence. Set columns to leave it out."
                )
            items = types.features.Sequence(field.feature, self.window)
            fields[name] = InferredFeature(items, items=field)
        record = types.features.FeaturesDict({name: each.feature for name, each in fields.items()})
        return Schema(InferredFeature(record, fields=fields))


def _has_open_shape(field: InferredFeature) -> bool:
    """Tells whether a column has tensors of varying shape, which TFDS cannot read in a sequence."""
    if types.is_tensor(field.feature):
        return None in field.feature.shape
    return any(map(_has_open_shape, field.fields.values()))


@dataclasses.dataclass(frozen=True)
class PlaceablePiece(WrappedPiece):
    """A piece in which a row that lacks its key or its order is a bad row."""

    grouping: Grouping

    def read(self) -> Batch:
        batch = self.piece.read()
        for given in self.grouping.columns:
            name = resolve_name(given, batch.columns)
            if name not in batch.columns:
                continue
            option = "group_by" if given in self.grouping.keys else "order_by"
            rows = np.flatnonzero(_is_missing(batch.columns[name].values))
            reason = f"the value is missing, and {option} needs it. Fill it in."
            batch = batch.reject_rows(rows, [reason] * len(rows), name)
        return batch


def _is_missing(values: pa.Array) -> np.ndarray:
    if arrays.is_text(values.type):
        return arrays.to_numpy(pc.equal(pc.ascii_trim_whitespace(values), "").fill_null(True))
    return arrays.to_numpy(values.is_null(nan_is_null=True))
