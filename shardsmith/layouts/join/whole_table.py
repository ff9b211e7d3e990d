"""Tables that are read whole, to be joined: metadata and lookups."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.names import resolve_name, with_resolved_keys
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, ProblemKind, suggestion
from shardsmith.layouts.join import key_matching
from shardsmith.layouts.layout import Hook
from shardsmith.layouts.rows import open_rows
from shardsmith.options import Options
from shardsmith.schema.inference import Inference
from shardsmith.schema.scan import CheckedPiece, scan
from shardsmith.schema.schema import Schema
from shardsmith.schema.types import Feature
from shardsmith.sources.tables.opening import Table


@dataclasses.dataclass
class WholeTable:
    """Columns in their final types, with nulls for missing values and names for classes."""

    columns: dict[str, pa.Array]
    features: dict[str, Feature]
    places: pd.DataFrame  # Of each row: file, unit, number and split.
    problems: list[Problem]  # Of the rows that were left out.
    notes: list[str]

    @classmethod
    def read(
        cls, tables: list[Table], options: Options, hook: Hook | None, workspace: Workspace
    ) -> Self:
        # A table with no split must not pass for `train`, which only the files can say.
        tables = [table._replace(split=table.split or "?") for table in tables]
        lenient = dataclasses.replace(options, bad_rows="skip")
        contents = open_rows(tables, [], lenient, hook, workspace)
        pieces = {
            split: [CheckedPiece(piece, contents.declared, None) for piece in pieces]
            for split, pieces in contents.pieces.items()
        }
        found = scan(pieces, {}, True, workspace)
        declared = {
            name: each
            for name, each in with_resolved_keys(contents.declared, found.profile.fields).items()
            if name in found.profile.fields
        }
        schema = Schema(Inference(contents.notes.append).table(found.profile, declared))
        typed, places = [], []
        for split, scanned in found.pieces.items():
            for batch in (each.piece.read() for each in scanned):
                typed.append(schema.cast_columns(batch))
                origin = batch.origin
                place = {"file": origin.file, "unit": origin.unit, "number": origin.numbers()}
                places.append(pd.DataFrame(place).assign(split=split.strip("?")))
        return cls(
            {name: pa.concat_arrays([each[name] for each in typed]) for name in typed[0]},
            {name: field.feature for name, field in schema.table.fields.items()},
            pd.concat(places, ignore_index=True),
            contents.skipped + found.problems,
            contents.notes,
        )

    def __len__(self) -> int:
        return len(self.places)

    @property
    def file(self) -> str:
        return self.places.file.iloc[0]

    def keys(self) -> dict[str, pd.Series]:
        """The columns that could hold ids, as text."""
        return {
            name: key_matching.texts(values.cast(arrays.TEXT))
            for name, values in self.columns.items()
            if not (pa.types.is_nested(values.type) or arrays.is_bytes(values.type))
        }

    def column_named(self, name: str, option: str) -> str:
        if (name := resolve_name(name, self.columns)) not in self.columns:
            reason = f"{option} names a column that is not there. {suggestion(name, self.columns)}"
            raise DataError(Problem(self.file, reason, line=1, column=name))
        return name

    def problems_at(
        self, rows: Sequence[int] | np.ndarray, column: str, reason: str, kind: ProblemKind
    ) -> list[Problem]:
        """`reason` has `{}` for the value."""
        rows = np.unique(np.asarray(rows, np.int64))
        values = self.columns[column].take(rows).to_pylist()
        places = self.places.iloc[rows].itertuples()
        return [
            Problem(
                place.file,
                reason.replace("{}", repr(value), 1),
                column=column,
                kind=kind,
                **{place.unit: int(place.number) or None},
            )
            for place, value in zip(places, values, strict=True)
        ]
