"""Runs a user's pandas hook over each batch."""

import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core.batch import Batch, Notation, Piece, WrappedPiece
from shardsmith.core.names import with_resolved_keys
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts.layout import Hook, OpenedSource
from shardsmith.schema import types
from shardsmith.schema.inference import Inference
from shardsmith.schema.profile import Profile
from shardsmith.schema.scan import CheckedPiece, Scan, scan
from shardsmith.schema.schema import Schema
from shardsmith.schema.types import Feature
from shardsmith.sources.tables import arrow_types, in_memory


@dataclasses.dataclass(frozen=True)
class TransformedPiece(WrappedPiece):
    schema: Schema
    hook: Hook
    is_costly_to_read = True  # The hook runs once a batch, so it need not be deterministic.

    def read(self) -> Batch:
        batch = self.piece.read()
        frame = _to_frame(self.schema, batch)
        frame.index = pd.Index(lines := batch.origin.numbers())
        result = self.hook(frame)
        if not isinstance(result, pd.DataFrame):
            raise DataError(f"transform must return a DataFrame, not {type(result).__name__}.")
        table = in_memory.table_from_frame(result, batch.origin.file)
        is_traceable = result.index.dtype.kind == "i" and result.index.isin(lines).all()
        lines = result.index.to_numpy() if is_traceable else np.zeros(len(result), np.int64)
        columns = arrow_types.plain_columns(table, batch.origin.file, Notation.DECIMAL)
        origin = dataclasses.replace(batch.origin, numbers=lambda: lines)
        return Batch(columns if len(result) else {}, len(result), origin)


def transformed(
    contents: OpenedSource, hook: Hook, skip: bool, workspace: Workspace
) -> OpenedSource:
    """The hook sees the same dtypes in every batch, which takes a scan of its own."""
    as_text = {
        name: each for name, each in contents.declared.items() if types.describe(each) == "text"
    }
    checked = {
        split: [CheckedPiece(piece, as_text, None) for piece in pieces]
        for split, pieces in contents.pieces.items()
    }
    found = scan(checked, {}, skip, workspace)
    schema = _input_schema(found, as_text)
    pieces: dict[str, list[Piece]] = {
        split: [TransformedPiece(each.piece, schema, hook) for each in scanned if each.rows]
        for split, scanned in found.pieces.items()
    }
    return dataclasses.replace(
        contents, pieces=pieces, skipped=found.problems, skipped_count=found.problem_count
    )


def _input_schema(found: Scan, as_text: dict[str, Feature]) -> Schema:
    _widen(found.profile)
    as_text = with_resolved_keys(as_text, found.profile.fields)
    present = {name: each for name, each in as_text.items() if name in found.profile.fields}
    return Schema(Inference(lambda _: None, finds_labels=False).table(found.profile, present))


def _widen(profile: Profile) -> None:
    """Keeps decimals as float64, so that the hook computes with the values as written."""
    profile.needs_float64 = np.dtype("f8") in profile.dtypes or profile.needs_float64
    for inner in filter(None, [profile.items, *profile.fields.values()]):
        _widen(inner)


def _to_frame(schema: Schema, batch: Batch) -> pd.DataFrame:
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
