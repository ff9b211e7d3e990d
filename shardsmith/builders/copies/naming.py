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
        opening = ":" if count == 1 else ", such as"
        return f"{opening} {self._name(copy)} and {self._name(original)}."

    def _name(self, address: int) -> str:
        [part], rows = rows_at(np.array([address]))
        batch = self.parts[part].piece.read()
        for column in _FILE_IDENTIFIERS:
            if self.has_files and column in batch.columns:
                return str(batch.columns[column].values[rows[0]])
        [(file, number)] = batch.origin.places(rows)
        return f"{file}, {batch.origin.unit} {number}"
