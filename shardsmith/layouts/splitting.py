"""Divides rows among splits by fractions, in a way that adding rows never upsets."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from shardsmith import arrays
from shardsmith.batch import Batch
from shardsmith.errors import DataError, Problem, suggestion
from shardsmith.names import resolved

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@dataclasses.dataclass(frozen=True)
class Fractions:
    """Each row has a point on a line, from its key or its position, and each split a stretch."""

    shares: Mapping[str, float]
    key: str | None  # The column to go by. If None, `id` where there is one.

    def key_points(self, batch: Batch) -> np.ndarray | None:
        """The points of rows that have keys."""
        name = self.key or next((name for name in batch.columns if name.lower() == "id"), None)
        if name is None:
            return None
        if (name := resolved(name, batch.columns)) not in batch.columns:
            reason = f"there is no such column to split by. {suggestion(name, batch.columns)}"
            raise DataError(Problem(batch.origin.file, reason, line=1, column=name))
        keys = batch.columns[name].values
        if pa.types.is_nested(keys.type):
            reason = "lists and records cannot key a split. Set split_by to a plain column."
            raise DataError(Problem(batch.origin.file, reason, column=name))
        keys = keys if arrays.is_bytes(keys.type) else keys.cast(arrays.TEXT)
        return hashed(*arrays.string_buffers(keys.fill_null("")))

    def position_points(self, first: int, count: int) -> np.ndarray:
        """Steps of the golden ratio fill the line so evenly that splits get their exact share."""
        return np.arange(first, first + count, dtype=np.uint64) * _GOLDEN_RATIO

    def rows(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """The rows of each split. Sorting by name makes the order of the fractions irrelevant."""
        names = sorted(self.shares, reverse=True)
        ends = np.cumsum([self.shares[name] for name in names])[:-1]
        chosen = np.searchsorted(ends, (points >> np.uint64(11)) / 2**53, side="right")
        return {name: np.flatnonzero(chosen == names.index(name)) for name in self.shares}


@arrays.kernel
def hashed(offsets: np.ndarray, data: np.ndarray) -> np.ndarray:
    """FNV-1a, then SplitMix64's finish. A change here would move users' rows between splits."""
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(hashes)):
        state = np.uint64(0xCBF29CE484222325)
        for at in range(offsets[row], offsets[row + 1]):
            state = (state ^ data[at]) * np.uint64(0x100000001B3)
        state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        hashes[row] = state ^ state >> np.uint64(31)
    return hashes
