"""Keeps a batch in a scratch file, if it is too costly to make twice."""

import dataclasses
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Notation, Origin
from shardsmith.storage import arrow_files


@dataclasses.dataclass(frozen=True)
class StoredPiece:
    """A piece that reads a stored batch. The file's last column holds the rows' numbers."""

    path: Path
    size: int
    origin: Origin
    notations: dict[str, Notation]
    is_costly_to_read = False

    @classmethod
    def store(cls, batch: Batch, path: Path) -> Self:
        """Writes a batch to `path`, and returns the piece that reads it back."""
        columns = [column.values for column in batch.columns.values()]
        columns.append(pa.array(batch.origin.numbers()))
        table = pa.table(columns, names=[str(index) for index in range(len(columns))])
        arrow_files.store(table, path)
        notations = {name: column.notation for name, column in batch.columns.items()}
        # The origin's function would keep the whole batch in memory.
        origin = dataclasses.replace(batch.origin, numbers=partial(np.empty, 0))
        return cls(path, table.nbytes, origin, notations)

    def read(self) -> Batch:
        *values, numbers = map(arrays.single_array, arrow_files.restore(self.path).columns)
        columns = map(Column, values, self.notations.values())
        origin = dataclasses.replace(self.origin, numbers=numbers.to_numpy)
        return Batch(dict(zip(self.notations, columns, strict=True)), len(numbers), origin)
