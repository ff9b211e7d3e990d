"""Says where in the source some examples are."""

import functools
from collections.abc import Sequence

import numpy as np

from shardsmith.builders.copies.piles import addresses_of, places_at, rows_at, splits_at
from shardsmith.builders.part import Part
from shardsmith.errors import counted

_FILE_IDENTIFIERS = ("file_name", "id")


class ExampleNames:
    """Words messages about the examples of some parts, which may be files."""

    def __init__(self, parts: Sequence[Part], has_files: bool) -> None:
        self.parts = parts
        self.has_files = has_files
        # To read a piece, and to number its lines, takes a while.
        self._read = functools.lru_cache(2)(lambda part: parts[part].piece.read())

    def counted(self, count: int) -> str:
        """Returns a number of examples, as in "2 rows"."""
        return counted(count, "file" if self.has_files else "row")

    def pair(self, copy: int, original: int, count: int) -> str:
        """Returns the end of a sentence, with the first of `count` copies and its original."""
        return f"{_lead_in(count)} {self._name(copy)} and {self._name(original)}."

    def single(self, copy: int, count: int) -> str:
        """Returns the end of a sentence, with the first of `count` copies."""
        return f"{_lead_in(count)} {self._name(copy)}."

    def locate(self, splits: Sequence[str], address: int) -> int:
        """Turns an address that has an example's place in its split into one that has its row."""
        number, place = int(splits_at(np.array(address))), int(places_at(np.array(address)))
        for index, part in enumerate(self.parts):
            if place < (count := len(part.positions.get(splits[number], ()))):
                rows = part.divide(self._read(index))[splits[number]]
                return int(addresses_of(index, rows[part.skipped + place], number))
            place -= count
        raise IndexError(address)

    def _name(self, address: int) -> str:
        [part], rows = rows_at(np.array([address]))
        batch = self._read(int(part))
        for column in _FILE_IDENTIFIERS:
            if self.has_files and column in batch.columns:
                return str(batch.columns[column].values[rows[0]])
        [(file, number)] = batch.origin.places(rows)
        return f"{file}, {batch.origin.unit} {number}"


def _lead_in(count: int) -> str:
    return ":" if count == 1 else ", such as"
