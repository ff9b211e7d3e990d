"""Defines a part: the rows that one task turns into examples."""

import dataclasses
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from shardsmith.core.batch import Batch, Origin, Piece
from shardsmith.errors import DataError, Problem
from shardsmith.layouts.splits.from_rows import Divider, RowsBySplit
from shardsmith.schema.schema import Schema


@dataclasses.dataclass(frozen=True)
class Part:
    """A piece, and the places that its rows take in the dataset.

    Attributes:
        piece: What reads the rows.
        rows: How many rows the scan found there.
        size: About how many bytes they take in memory.
        positions: The positions of its examples in each split, before any shuffle.
        divider: What puts its rows in splits, unless all of them go to one.
        first_row: The position of its first row, among the rows that the divider divides.
        skipped: How many of the piece's examples, in each split, belong to earlier parts.
    """

    piece: Piece
    rows: int
    size: int
    positions: dict[str, range]
    divider: Divider | None
    first_row: int
    skipped: int = 0

    def examples(self, schema: Schema) -> Iterator[tuple[str, pa.StructArray, Origin]]:
        """Reads the piece, and yields each split with its examples and where they came from."""
        for split, _, batch in self.batches():
            yield split, schema.to_examples(batch), batch.origin

    def batches(self) -> Iterator[tuple[str, np.ndarray, Batch]]:
        """Reads the piece, and yields each split with the numbers of its rows, and those rows."""
        batch = self.piece.read()
        if batch.length != self.rows:
            raise DataError(Problem(batch.origin.file, "the file changed while it was being read."))
        for split, rows in self.divide(batch).items():
            if positions := self.positions.get(split):
                chosen = rows[self.skipped :][: len(positions)]
                yield split, chosen, batch.take(chosen)

    def cut(self, most: int) -> Iterator["Part"]:
        """Yields parts that share the piece, and have at most `most` examples in a split."""
        for start in range(0, max(map(len, self.positions.values())), most):
            positions = {split: each[start:][:most] for split, each in self.positions.items()}
            yield dataclasses.replace(self, positions=positions, skipped=self.skipped + start)

    def divide(self, batch: Batch) -> RowsBySplit:
        """Returns the rows of each split, in the whole of the piece's batch."""
        if self.divider is None:
            return dict.fromkeys(self.positions, np.arange(batch.length))
        return self.divider.divide(batch, self.first_row)
