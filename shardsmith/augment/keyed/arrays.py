"""Holds one target of many examples, whose shapes may differ, in one flat array."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Self

import numpy as np

from shardsmith.core.arrays import new_bytes, offsets_of


@dataclasses.dataclass(frozen=True)
class Arrays:
    """Holds an array for each example, laid end to end.

    Attributes:
        values: All their values, on one axis. They are read-only if they belong to another.
        shapes: The shape of each array, as [examples, axes] of int64.
    """

    values: np.ndarray
    shapes: np.ndarray

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        """Where each array starts among the values, and where the last ends."""
        return offsets_of(self.shapes.prod(axis=1))

    def __getitem__(self, row: int) -> np.ndarray:
        """Returns a view of one example's array."""
        return self.values[self.offsets[row] : self.offsets[row + 1]].reshape(self.shapes[row])

    def writable(self) -> Self:
        """Returns these arrays if their values may be changed, or else a copy."""
        if self.values.flags.writeable:
            return self
        values = new_bytes(self.values.nbytes).view(self.values.dtype)
        values[:] = self.values
        return type(self)(values, self.shapes)

    def take(self, rows: np.ndarray) -> Self:
        """Returns a copy of some of the arrays."""
        parts = [self.values[self.offsets[row] : self.offsets[row + 1]] for row in rows]
        return type(self)(np.concatenate([self.values[:0], *parts]), self.shapes[rows])

    def put(self, rows: np.ndarray, new: Self) -> Self:
        """Replaces some arrays by others of their shapes, in place if the values are writable."""
        values = self.writable().values
        for row, start, stop in zip(rows, new.offsets, new.offsets[1:], strict=False):
            values[self.offsets[row] : self.offsets[row + 1]] = new.values[start:stop]
        return type(self)(values, self.shapes)

    def transposed(self, axes: Sequence[int]) -> Self:
        """Returns a copy in which each array has its axes in this order."""
        values = new_bytes(self.values.nbytes).view(self.values.dtype)
        for shape, start, stop in zip(self.shapes, self.offsets, self.offsets[1:], strict=False):
            array = self.values[start:stop].reshape(shape).transpose(axes)
            values[start:stop].reshape(array.shape)[...] = array
        return type(self)(values, self.shapes[:, axes])

    def padded(self, entry_shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Pads lists of boxes or keypoints with zeros.

        Returns:
            [examples, most entries, *entry_shape], and a mask of the entries that are real.
        """
        counts = self.shapes[:, 0]
        is_real = np.arange(counts.max(initial=1)) < counts[:, None]
        padded = np.zeros((*is_real.shape, *entry_shape), self.values.dtype)
        padded[is_real] = self.values.reshape(-1, *entry_shape)
        return padded, is_real
