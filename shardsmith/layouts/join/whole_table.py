"""Reads the tables that are joined, metadata and lookups, whole into memory."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Column, Piece
from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name, with_resolved_keys
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, ProblemKind, suggestion
from shardsmith.layouts.join import key_matching
from shardsmith.layouts.layout import Hook
from shardsmith.layouts.rows import open_rows
from shardsmith.options import Options
from shardsmith.schema.conform import conform
from shardsmith.schema.scan import scan
from shardsmith.schema.types import Feature
from shardsmith.sources.tables.opening import Table

# A table with no split must not pass for `train`, which only the files can say.
_UNKNOWN_SPLIT = "?"


@dataclasses.dataclass(frozen=True)
class WholeTable:
    """A table in memory.

    Attributes:
        sources: The files or frames that it was read from.
        columns: The values in their final types, with nulls for gaps and names for classes.
        features: The columns' features.
        places: Each row's `file`, `unit`, `number` and `split`. The split may be "".
        findings: What reading it revealed. This counts only if the build goes on to use it.
        pieces: What it was read from, with the bad rows.
    """

    sources: Sequence[Table]
    columns: dict[str, pa.Array]
    features: dict[str, Feature]
    places: pd.DataFrame
    findings: Findings
    pieces: Sequence[Piece] = ()

    @classmethod
    def read(
        cls, sources: Sequence[Table], options: Options, hook: Hook | None, workspace: Workspace
    ) -> Self:
        """Reads some files or frames as one table, without its bad rows."""
        trial = dataclasses.replace(workspace, findings=Findings(), earlier=None)
        tables = [table._replace(split=table.split or _UNKNOWN_SPLIT) for table in sources]
        opened = open_rows(tables, dataclasses.replace(options, bad_rows="skip"), hook, trial)
        scanned = scan(opened.pieces, opened.declared, trial, skip_bad_rows=True)
        if not scanned.profile.fields:
            reason = "there are no rows, or they have no columns."
            raise DataError(Problem(sources[0].location, reason, kind=ProblemKind.BAD_FILE))
        schema = scanned.infer_schema(trial.findings)

        batches, places = [], []
        for split, pieces in scanned.pieces.items():
            for piece in pieces:
                batch = piece.piece.read()
                batches.append(schema.cast_columns(batch))
                place = {
                    "file": batch.origin.file,
                    "unit": batch.origin.unit,
                    "number": batch.origin.numbers(),
                    "split": "" if split == _UNKNOWN_SPLIT else split,
                }
                places.append(pd.DataFrame(place))
        features = {name: field.feature for name, field in schema.table.fields.items()}
        columns = {name: pa.concat_arrays([batch[name] for batch in batches]) for name in features}
        all_places = pd.concat(places, ignore_index=True)
        unchecked = [piece for pieces in opened.pieces.values() for piece in pieces]
        return cls(sources, columns, features, all_places, trial.findings, unchecked)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def file(self) -> str:
        """The file that messages name for the table as a whole."""
        return self.places.file.iloc[0]

    @functools.cached_property
    def texts(self) -> dict[str, pd.Series]:
        """The columns that could hold ids, as text."""
        return {
            name: key_matching.texts(values.cast(arrays.TEXT))
            for name, values in self.columns.items()
            if not (pa.types.is_nested(values.type) or arrays.is_bytes(values.type))
        }

    def keys_of_bad_rows(self, column: str) -> pd.DataFrame:
        """Reads the table again for each bad row's `file` and `key`, if the key can be read."""
        found = []
        for piece in self.pieces:
            batch = piece.read()
            good = self.places.number[self.places.file == batch.origin.file]
            rows = batch.cells_at(np.flatnonzero(~np.isin(batch.origin.numbers(), good)))
            for row in [*rows, *(row for cells in batch.dropped for row in cells())]:
                if (key := with_resolved_keys(row, [column]).get(column)) is not None:
                    found.append((batch.origin.file, str(key).strip('" \r\n')))
        return pd.DataFrame(found, columns=["file", "key"], dtype=object)

    def with_column(self, name: str, values: pa.Array, feature: Feature) -> Self:
        """Adds a column, or replaces one."""
        return dataclasses.replace(
            self, columns=self.columns | {name: values}, features=self.features | {name: feature}
        )

    def with_features(self, features: Mapping[str, Feature]) -> Self:
        """Gives some columns other types."""
        table = self
        for name, feature in features.items():
            values, _ = conform(Column(self.columns[name]), feature, loose=True)
            table = table.with_column(name, values, feature)
        return table

    def resolve_column(self, name: str, option: str) -> str:
        """Returns the table's own spelling of a column that an option names."""
        name = resolve_name(name, self.columns)
        if name not in self.columns:
            reason = f"{option} names a column that is not there. {suggestion(name, self.columns)}"
            raise DataError(Problem(self.file, reason, line=1, column=name))
        return name

    def problems_at(
        self, rows: Sequence[int] | np.ndarray, column: str, reason: str, kind: ProblemKind
    ) -> list[Problem]:
        """Returns a problem for each row. In `reason`, `{}` stands for its value in the column."""
        rows = np.unique(np.asarray(rows, np.int64))
        values = self.columns[column].take(rows).to_pylist()
        problems = []
        for place, value in zip(self.places.iloc[rows].itertuples(), values, strict=True):
            number = {place.unit: int(place.number) or None}
            text = reason.replace("{}", repr(value), 1)
            problems.append(Problem(place.file, text, column=column, kind=kind, **number))
        return problems
