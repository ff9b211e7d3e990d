"""Reads pandas DataFrames and Arrow tables."""

import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core.batch import Batch
from shardsmith.errors import DataError, Problem
from shardsmith.sources.tables.arrow_types import numbered_batch


@dataclasses.dataclass(frozen=True)
class MemoryPiece:
    file: str
    table: pa.Table
    first_row: int
    size: int
    is_costly_to_read = False

    def read(self) -> Batch:
        return numbered_batch(self.table, self.file, self.first_row)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # A slice would take its whole table along.
        compact = self.table.take(np.arange(self.table.num_rows))
        return MemoryPiece, (self.file, compact, self.first_row, self.size)


def cut_table(table: pa.Table, file: str, size: int) -> list[MemoryPiece]:
    step = max(1, table.num_rows * size // max(table.nbytes, 1))
    slices = {start: table.slice(start, step) for start in range(0, table.num_rows, step)}
    return [MemoryPiece(file, rows, start + 1, rows.nbytes) for start, rows in slices.items()]


def as_table(rows: pd.DataFrame | pa.Table, name: str) -> pa.Table:
    return table_from_frame(rows, name) if isinstance(rows, pd.DataFrame) else rows


def table_from_frame(frame: pd.DataFrame, file: str) -> pa.Table:
    """The frame's columns, and its index unless that only numbers the rows."""
    has_labels = frame.index.names == [None] and len(frame) and frame.index.dtype.kind not in "iu"
    if has_labels or any(name not in (None, *frame.columns) for name in frame.index.names):
        frame = frame.reset_index()
    columns = []
    for name, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            reason = f"the values do not share one type ({error}). Convert the column first."
            raise DataError(Problem(file, reason, column=str(name))) from None
    return pa.table(columns, names=[str(name) for name in frame.columns])
