"""Runs a user's pandas hook over each batch of a table."""

import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core.batch import Batch, Notation, WrappedPiece
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts.layout import Hook, OpenedSource
from shardsmith.schema import types
from shardsmith.schema.scan import scan
from shardsmith.schema.schema import Schema
from shardsmith.sources.tables import arrow_types, in_memory


@dataclasses.dataclass(frozen=True)
class TransformedPiece(WrappedPiece):
    """A piece whose rows go through the hook, in the types that `schema` gives them."""

    schema: Schema
    hook: Hook
    is_costly_to_read = True  # The hook runs once a batch, so it need not be deterministic.

    def read(self) -> Batch:
        batch = self.piece.read()
        numbers = batch.origin.numbers()
        frame = _to_frame(batch, self.schema)
        frame.index = pd.Index(numbers)
        result = self.hook(frame)
        if not isinstance(result, pd.DataFrame):
            raise DataError(f"transform must return a DataFrame, not {type(result).__name__}.")
        table = in_memory.table_from_frame(result, batch.origin.file)
        columns = arrow_types.plain_columns(table, batch.origin.file, Notation.DECIMAL)
        result_numbers = _trace_rows(result, numbers)
        origin = dataclasses.replace(batch.origin, numbers=lambda: result_numbers)
        return Batch(columns if len(result) else {}, len(result), origin)


def apply_hook(
    source: OpenedSource, hook: Hook, skip_bad_rows: bool, workspace: Workspace
) -> OpenedSource:
    """Returns the source as the hook leaves it.

    The hook sees the same dtypes in every batch, which takes a scan of its own. Declared types
    describe what the hook returns, so only text, which keeps a cell as written, applies before.
    """
    declared_text = {
        name: feature
        for name, feature in source.declared.items()
        if types.describe(feature) == "text"
    }
    scanned = scan(source.pieces, declared_text, workspace, skip_bad_rows=skip_bad_rows)
    schema = scanned.infer_exact_schema()
    pieces = {
        split: [TransformedPiece(piece.piece, schema, hook) for piece in inputs if piece.rows]
        for split, inputs in scanned.pieces.items()
    }
    return dataclasses.replace(source, pieces=pieces)


def _trace_rows(result: pd.DataFrame, numbers: np.ndarray) -> np.ndarray:
    """Returns the line or row that each row came from, or zeros if the hook lost the index."""
    if result.index.dtype.kind == "i" and result.index.isin(numbers).all():
        return result.index.to_numpy()
    return np.zeros(len(result), np.int64)


def _to_frame(batch: Batch, schema: Schema) -> pd.DataFrame:
    columns = {}
    for name, values in schema.cast_columns(batch).items():
        if pa.types.is_nested(values.type):  # NumPy would make floats of integers beside nulls.
            columns[name] = pd.Series(values.to_pylist(), dtype=object)
        elif schema.table.fields[name].has_gaps and not pa.types.is_floating(values.type):
            exact = values.to_pandas(types_mapper=pd.ArrowDtype)
            columns[name] = exact.convert_dtypes(dtype_backend="numpy_nullable")
        else:
            columns[name] = values.to_pandas()
    return pd.DataFrame(columns)
