"""Reads NetCDF, HDF5 and `.npz` files as tables, with a row for each step of one axis."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Origin
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import list_some
from shardsmith.options import Options
from shardsmith.schema.labels.from_columns import LABEL_COLUMNS
from shardsmith.sources.archives import shown_name
from shardsmith.sources.arrays import comparing
from shardsmith.sources.arrays.decoding import TEXT
from shardsmith.sources.arrays.doubts import first_doubt
from shardsmith.sources.arrays.files import ARRAY_SUFFIXES
from shardsmith.sources.arrays.named_splits import arrays_by_split
from shardsmith.sources.arrays.selection import WHOLE_FILE
from shardsmith.sources.arrays.series import Series, arrays_in, series_of
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables.declarations import Declarations
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat


@dataclasses.dataclass(frozen=True)
class StepsPiece:
    """Stands for some consecutive steps of a file."""

    series: Series
    start: int
    stop: int

    @property
    def size(self) -> int:
        step_bytes = sum(field.step_bytes for field in self.series.fields.values())
        return (self.stop - self.start) * step_bytes

    @property
    def is_costly_to_read(self) -> bool:
        # h5py decompresses under one lock for all threads, so that is done only once.
        fields = self.series.fields.values()
        return any(each.array.is_compressed for field in fields for each in field.variables)

    def read(self) -> Batch:
        series, start, stop = self.series, self.start, self.stop
        values = _step_labels(series, start, stop)
        values |= {name: series.read(name, start, stop) for name in series.fields}
        columns = {name: Column(_as_lists(steps)) for name, steps in values.items()}
        origin = Origin(series.file, "row", lambda: np.arange(start, stop) + 1)
        batch = Batch(columns, stop - start, origin)
        for name, field in series.fields.items():
            if doubt := first_doubt(field, values[name]):
                batch = batch.warn(*doubt, name)
        return batch


class ArrayFormat(TableFormat[StepsPiece]):
    """Reads files of named arrays."""

    suffixes = ARRAY_SUFFIXES

    def claims(self, file: SourceFile) -> bool:
        return False  # Beside tables or images, such a file is more often a model than data.

    def accepts(self, file: SourceFile, options: Options) -> bool:
        return file.suffix in self.suffixes

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable[StepsPiece]:
        found = arrays_in(location, scratch)
        by_split = arrays_by_split(found, options)
        findings, pieces, splits = Findings(), [], []
        declarations = Declarations(shown_name(location), {}, is_numpy=True)
        for split, own in by_split.items() or [("", found)]:
            unused_path = scratch.with_name(f"{scratch.name}-{split}")
            series = series_of(location, own, options.variables, options.along, unused_path)
            findings.merge(Findings(list(series.notes), list(series.warnings)))
            _declare(series, declarations)
            for start in range(0, series.length, series.piece_steps):
                stop = min(start + series.piece_steps, series.length)
                pieces.append(StepsPiece(series, start, stop))
                splits.append(split)
        if by_split:
            findings.note(
                f"Took the splits {list_some(by_split)} from the names of the arrays. "
                "If they mean none, set splits_from_names to false."
            )
        return OpenedTable(
            pieces, findings.notes, findings.warnings, declarations, splits if by_split else ()
        )

    def finish(
        self, tables: Sequence[OpenedTable[StepsPiece]], options: Options, workspace: Workspace
    ) -> Sequence[OpenedTable[StepsPiece]]:
        every = [piece.series for table in tables for piece in table.pieces if not piece.start]
        comparing.compare_files(every, options, workspace)
        return tables


def _step_labels(series: Series, start: int, stop: int) -> dict[str, np.ndarray]:
    """Returns the column that tells examples apart, unless it is one of the file's variables."""
    if series.along == WHOLE_FILE:
        stem = SourceFile(name=series.file, location=series.file).stem
        return {"id": np.array([stem], TEXT)}
    return {} if series.coordinate in series.fields else {series.coordinate: np.arange(start, stop)}


def _declare(series: Series, declarations: Declarations) -> None:
    for name, labels in _step_labels(series, 0, 0).items():
        declarations.types[name] = _as_lists(labels).type
    for name, field in series.fields.items():
        declarations.types[name] = _as_lists(np.empty((0, *field.shape), field.dtype)).type
        is_label = not field.shape and name.lower() in LABEL_COLUMNS  # As in any table.
        if field.dtype != TEXT and not is_label:
            declarations.shapes[name,] = field.shape


def _as_lists(steps: np.ndarray) -> pa.Array:
    """Returns a row for each step. Lists of a fixed size need no offsets."""
    nested = pa.array(steps.ravel(), arrays.TEXT if steps.dtype == TEXT else None)
    for size in reversed(steps.shape[1:]):
        nested = pa.FixedSizeListArray.from_arrays(nested, size)
    return nested
