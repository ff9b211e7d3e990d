"""Applies the user's choice of columns and types to the rows of a piece."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from shardsmith.core.batch import Batch, Notation, WrappedPiece
from shardsmith.core.field_paths import column_of
from shardsmith.core.names import with_resolved_keys
from shardsmith.errors import short_repr
from shardsmith.schema import cells
from shardsmith.schema.conform import apply_declared
from shardsmith.schema.types import Feature


@dataclasses.dataclass(frozen=True)
class CheckedPiece(WrappedPiece):
    """A piece with its declared types applied, and without the rows that do not fit them.

    Attributes:
        declared: The features that the user declared, by column.
        columns: The columns to keep, or None for all.
        textless_columns: The columns in which a cell of text is a stray, and so a bad row.
    """

    declared: dict[str, Feature]
    columns: Sequence[str] | None
    textless_columns: Sequence[str] = ()

    def read(self, finds_losses: bool = False) -> Batch:
        """Reads the rows. With `finds_losses`, it warns of values that their types change."""
        batch = self.piece.read()
        if self.columns is not None:
            batch = _select_columns(batch, self.columns)
        for name in self.textless_columns:
            if name in batch.columns and batch.columns[name].notation is Notation.CELL:
                batch = _reject_stray_text(batch, name)
        return apply_declared(batch, with_resolved_keys(self.declared, batch.columns), finds_losses)


def _select_columns(batch: Batch, names: Sequence[str]) -> Batch:
    resolved = [column_of(name, batch.columns) for name in names]
    columns = {name: batch.columns[name] for name in resolved if name in batch.columns}
    left_out = (*batch.left_out, *(batch.columns.keys() - columns.keys()))
    return dataclasses.replace(batch, columns=columns, left_out=left_out)


def _reject_stray_text(batch: Batch, name: str) -> Batch:
    values = batch.columns[name].values
    rows = np.flatnonzero(cells.classify(values) == cells.Cell.TEXT)
    reasons = [
        f"{short_repr(text)} would turn the whole column into text. Mend it, remove the row if it "
        "holds units or totals, or make the column text in features. If it means missing, put it "
        "in na_values."
        for text in values.take(rows).to_pylist()
    ]
    return batch.reject_rows(rows, reasons, name)
