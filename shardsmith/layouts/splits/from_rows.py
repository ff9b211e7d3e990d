"""Divides rows among splits, in ways that adding rows never upsets."""

import dataclasses
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.core.kernels import kernel
from shardsmith.core.names import resolve_name
from shardsmith.errors import DataError, Problem, short_repr, suggestion
from shardsmith.layouts.splits.from_names import SPLIT_WORDS

Rows: TypeAlias = dict[str, np.ndarray]  # Of each split.

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


@dataclasses.dataclass(frozen=True)
class Fractions:
    """Each row has a point on a line, from its key or its position, and each split a stretch."""

    shares: Mapping[str, float]
    key: str | None  # The column to go by. If None, `id` where there is one.

    def by_key(self, batch: Batch) -> Rows | None:
        """None if the rows have no keys."""
        name = self.key or next((name for name in batch.columns if name.lower() == "id"), None)
        if name is None:
            return None
        return self._rows(hashed(*arrays.string_buffers(_keys(batch, name))))

    def by_position(self, first: int, count: int) -> Rows:
        """Steps of the golden ratio fill the line so evenly that splits get their exact share."""
        return self._rows(np.arange(first, first + count, dtype=np.uint64) * _GOLDEN_RATIO)

    def _rows(self, points: np.ndarray) -> Rows:
        """Sorting by name makes the order of the fractions irrelevant."""
        names = sorted(self.shares, reverse=True)
        ends = np.cumsum([self.shares[name] for name in names])[:-1]
        chosen = np.searchsorted(ends, (points >> np.uint64(11)) / 2**53, side="right")
        return {name: np.flatnonzero(chosen == names.index(name)) for name in self.shares}


@dataclasses.dataclass(frozen=True)
class SplitColumn:
    """Each row names its split."""

    key: str

    def by_key(self, batch: Batch) -> Rows:
        words = _keys(batch, self.key).cast(arrays.TEXT).dictionary_encode()
        splits = [SPLIT_WORDS.get(word.strip().lower()) for word in words.dictionary.to_pylist()]
        codes = arrays.to_numpy(words.indices)
        if None in splits:
            row = int(np.argmax(codes == splits.index(None)))
            reason = (
                f"{short_repr(words[row].as_py())} is not train, validation or test. To divide "
                "this column's groups by fractions, set splits, as in train=0.9,test=0.1."
            )
            raise batch.origin.error(row, reason, self.key)
        of_rows = np.array(splits)[codes]
        return {split: np.flatnonzero(of_rows == split) for split in splits if split}

    def by_position(self, first: int, count: int) -> Rows:
        return {}  # Only a piece with no rows has no keys.


Divider: TypeAlias = Fractions | SplitColumn


def _keys(batch: Batch, name: str) -> pa.Array:
    if (name := resolve_name(name, batch.columns)) not in batch.columns:
        reason = f"there is no such column to split by. {suggestion(name, batch.columns)}"
        raise DataError(Problem(batch.origin.file, reason, line=1, column=name))
    keys = batch.columns[name].values
    if pa.types.is_nested(keys.type):
        reason = "lists and records cannot key a split. Set split_by to a plain column."
        raise DataError(Problem(batch.origin.file, reason, column=name))
    return (keys if arrays.is_bytes(keys.type) else keys.cast(arrays.TEXT)).fill_null("")


@kernel(steps=lambda *_: 1 << 60)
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
