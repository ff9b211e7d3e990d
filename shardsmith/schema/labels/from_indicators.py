"""Gathers columns of 0 and 1, one for each class, into the label that `label_columns` names."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, WrappedPiece
from shardsmith.core.names import resolve_name
from shardsmith.errors import DataError, Problem, suggestion
from shardsmith.schema import types
from shardsmith.schema.conform import conform
from shardsmith.schema.misfits import Misfits, reject_misfits
from shardsmith.schema.types import Feature

_INDICATOR = types.number_feature(bool)
_NO_INDICATOR = "a column of label_columns must hold 0 or 1. Mend it."
_NO_VALUE = "it has no value, though others of label_columns have. Write 0 or 1."
_SEVERAL = "several of its columns hold 1. Mend the row, or make it multi_hot in features."


@dataclasses.dataclass(frozen=True)
class GatheredPiece(WrappedPiece):
    """A piece that has labels in place of their columns.

    Attributes:
        label_columns: The columns of each label. Their names are its classes.
        declared: The features of the labels, among others.
    """

    label_columns: Mapping[str, Sequence[str]]
    declared: dict[str, Feature]

    def read(self) -> Batch:
        batch = self.piece.read()
        for name, classes in self.label_columns.items():
            feature = self.declared[resolve_name(name, self.declared)]
            batch = _gather(batch, name, classes, is_single=types.is_label(feature))
        return batch


def _gather(batch: Batch, name: str, classes: Sequence[str], is_single: bool) -> Batch:
    """Replaces the columns of one label. A row that has none of their values has no label."""
    sources = [resolve_name(column, batch.columns) for column in classes]
    others = {key: column for key, column in batch.columns.items() if key not in sources}
    found = tuple(source for source in sources if source in batch.columns)
    if not found:
        return batch
    if resolve_name(name, others) in others:
        reason = "there is such a column already. Give the label another name in label_columns."
        raise DataError(Problem(batch.origin.file, reason, column=name))

    is_set, is_unlabelled, misfits = _read_indicators(batch, sources)
    counts = is_set.sum(axis=1)
    names = pa.array(classes, arrays.TEXT)
    if is_single:
        misfits[name] = dict.fromkeys(np.flatnonzero(counts > 1).tolist(), _SEVERAL)
        labels = names.take(pa.array(is_set.argmax(axis=1), mask=counts == 0))
    else:
        items = names.take(np.nonzero(is_set)[1])
        labels = arrays.nest(arrays.offsets_of(counts), items, pa.array(is_unlabelled))
    columns = others | {name: Column(labels)}
    batch = dataclasses.replace(batch, columns=columns, left_out=batch.left_out + found)
    return reject_misfits(batch, misfits, advice="")


def _read_indicators(
    batch: Batch, sources: Sequence[str]
) -> tuple[np.ndarray, np.ndarray, dict[str, Misfits]]:
    """Returns the columns as a matrix, a mask of the rows with no values, and the misfits."""
    absent = Column(pa.nulls(batch.length))
    columns = [conform(batch.columns.get(name, absent), _INDICATOR, loose=True) for name in sources]
    is_set = np.column_stack([values.fill_null(False) for values, _ in columns])
    is_missing = np.column_stack([values.is_null() for values, _ in columns])
    is_unlabelled = is_missing.sum(axis=1) == len(sources)

    misfits = {}
    for index, name in enumerate(sources):
        reason = _NO_VALUE
        if name not in batch.columns:
            reason = f"label_columns names it, but it is absent. {suggestion(name, batch.columns)}"
        gaps = np.flatnonzero(is_missing[:, index] & ~is_unlabelled).tolist()
        misfits[name] = dict.fromkeys(gaps, reason)
        misfits[name] |= dict.fromkeys(columns[index].misfits, _NO_INDICATOR)
    return is_set, is_unlabelled, misfits
