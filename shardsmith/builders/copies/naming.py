"""Says where in the source some examples are."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from shardsmith.builders.copies.piles import rows_at
from shardsmith.builders.part import Part
from shardsmith.errors import counted

_FILE_IDENTIFIERS = ("file_name", "id")


@dataclasses.dataclass(frozen=True)
class ExampleNames:
    """Words messages about the examples of some parts, which may be files."""

    parts: Sequence[Part]
    has_files: bool

    def counted(self, count: int) -> str:
        """Returns a number of examples, as in "2 rows"."""
        return counted(count, "file" if self.has_files else "row")

    def pair(self, copy: int, original: int, count: int) -> str:
        """Returns the end of a sentence, with the first of `count` copies and its original."""
        parts, rows = rows_at(np.array([copy, original]))
        if parts[0] == parts[1]:  # To read a piece, and to number its lines, takes a while.
            first, second = self._names(parts[0], rows)
        else:
            [first], [second] = self._names(parts[0], rows[:1]), self._names(parts[1], rows[1:])
        return f"{':' if count == 1 else ', such as'} {first} and {second}."

    def _names(self, part: int, rows: np.ndarray) -> list[str]:
        batch = self.parts[part].piece.read()
        for column in _FILE_IDENTIFIERS:
            if self.has_files and column in batch.columns:
                return list(map(str, batch.columns[column].values.take(rows)))
        origin = batch.origin
        return [f"{file}, {origin.unit} {number}" for file, number in origin.places(rows)]
