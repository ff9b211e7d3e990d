"""Reads pandas DataFrames and Arrow tables."""

import dataclasses

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core.batch import Batch
from shardsmith.core.tuning import tuning
from shardsmith.options import Options
from shardsmith.schema.json_text import paths_with_json
from shardsmith.sources.tables.arrow_types import numbered_batch, without_unstorable_extras
from shardsmith.sources.tables.declarations import Declarations
from shardsmith.sources.tables.decoded_size import decoded_size
from shardsmith.sources.tables.frames import table_from_frame
from shardsmith.sources.tables.pandas_metadata import PandasMetadata
from shardsmith.sources.tables.table_format import OpenedTable


@dataclasses.dataclass(frozen=True)
class MemoryPiece:
    """Holds some rows of an Arrow table.

    Attributes:
        file: What messages call the whole table.
        table: The rows.
        first_row: The number of the first of them in the whole table, from 1.
        size: How many bytes they take once decoded.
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


def cut_table(table: pa.Table, file: str, size: int, first_row: int = 1) -> list[MemoryPiece]:
    """Cuts a table, which messages call `file`, into pieces of about `size` bytes once decoded."""
    total = decoded_size(table)
    if total <= 2 * size or table.num_rows <= 1:
        return [MemoryPiece(file, table, first_row, total)] if table.num_rows else []
    # Rows may differ widely in size, so each part is measured in its turn.
    step = max(1, table.num_rows * size // total)
    return [
        piece
        for start in range(0, table.num_rows, step)
        for piece in cut_table(table.slice(start, step), file, size, first_row + start)
    ]


def open_table(table: pa.Table, file: str, options: Options) -> OpenedTable[MemoryPiece]:
    """Cuts a table, which messages call `file`, into pieces, and finds what it declares."""
    pandas = PandasMetadata.of(table.schema, table.num_rows, file)
    table = without_unstorable_extras(pandas.restore(table), options.columns)
    pieces = cut_table(table, file, tuning.piece_bytes)
    declarations = Declarations.of(table, file) if pieces else None
    return OpenedTable(pieces, warnings=pandas.warnings, declarations=declarations)


def as_table(rows: pd.DataFrame | pa.Table, name: str, options: Options | None = None) -> pa.Table:
    """Returns either kind of table in memory as an Arrow table. Messages call it `name`."""
    if isinstance(rows, pd.DataFrame):
        options = options or Options()
        return table_from_frame(rows, name, options.columns, paths_with_json(options))
    return rows
