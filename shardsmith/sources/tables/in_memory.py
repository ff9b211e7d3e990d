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
    """Holds some rows of an Arrow table.

    Attributes:
        file: What messages call the whole table.
        table: The rows.
        first_row: The number of the first of them in the whole table, from 1.
        size: How many bytes they take.
    """

    file: str
    table: pa.Table
    first_row: int
    size: int
    is_costly_to_read = False

    def read(self) -> Batch:
        return numbered_batch(self.table, self.file, self.first_row)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        # A pickled slice would take its whole table along.
        compact = self.table.take(np.arange(self.table.num_rows))
        return MemoryPiece, (self.file, compact, self.first_row, self.size)


def cut_table(table: pa.Table, file: str, size: int) -> list[MemoryPiece]:
    """Cuts a table, which messages call `file`, into pieces of about `size` bytes."""
    rows_per_piece = max(1, table.num_rows * size // max(table.nbytes, 1))
    pieces = []
    for start in range(0, table.num_rows, rows_per_piece):
        rows = table.slice(start, rows_per_piece)
        pieces.append(MemoryPiece(file, rows, start + 1, rows.nbytes))
    return pieces


def as_table(rows: pd.DataFrame | pa.Table, name: str) -> pa.Table:
    """Returns either kind of table in memory as an Arrow table. Messages call it `name`."""
    return table_from_frame(rows, name) if isinstance(rows, pd.DataFrame) else rows


def table_from_frame(frame: pd.DataFrame, file: str) -> pa.Table:
    """Converts a frame's columns, and its index too unless that only numbers the rows."""
    if _index_holds_data(frame):
        frame = frame.reset_index()
    columns = []
    for name, series in frame.items():
        try:
            columns.append(pa.array(series, from_pandas=True))
        except (pa.ArrowException, OverflowError, UnicodeError) as error:
            reason = f"the values do not share one type ({error}). Convert the column first."
            raise DataError(Problem(file, reason, column=str(name))) from None
    return pa.table(columns, names=[str(name) for name in frame.columns])


def _index_holds_data(frame: pd.DataFrame) -> bool:
    """Tells whether the index has a name that no column has, or labels that are no integers."""
    if frame.index.names == [None]:
        return len(frame) > 0 and frame.index.dtype.kind not in "iu"
    return any(name not in (None, *frame.columns) for name in frame.index.names)
