"""The form in which decoded examples wait to be padded: one flat array for each feature."""

import dataclasses
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from shardsmith.core.arrays import offsets_of
from shardsmith.core.structure import Place

_LONG_EXAMPLE = 200  # Values. Above this, a slice for each example beats an index for each value.


@dataclasses.dataclass(frozen=True)
class FlatColumn:
    """Holds one feature of some examples, with no padding.

    The axes of an example's value, up to the last one whose size varies, are described by
    `offsets`, as in Arrow's nested lists. The axes after that are those of `values`.

    | Shape of one example | `offsets` | Shape of `values` |
    | --- | --- | --- |
    | `()` or `(3, 4)` | none | `(examples,)` or `(examples, 3, 4)` |
    | `(None, 4)` | one array | `(all rows, 4)` |
    | `(None, None)` or `(2, None)` | two arrays | `(all values,)` |

    Attributes:
        values: The values, in the feature's dtype. Text is an object array of `bytes`.
        offsets: For each of those axes, from the outside in, an int64 array with one entry more
            than there are lists on that axis. List `i` has the items from `offsets[i]` up to
            `offsets[i + 1]`. The first entry need not be 0.
    """

    values: np.ndarray
    offsets: tuple[np.ndarray, ...] = ()

    def __len__(self) -> int:
        return len(self.offsets[0]) - 1 if self.offsets else len(self.values)

    def rows(self, start: int, stop: int) -> "FlatColumn":
        """Returns some of the examples, and copies nothing."""
        if not self.offsets:
            return FlatColumn(self.values[start:stop])
        return FlatColumn(self.values, (self.offsets[0][start : stop + 1], *self.offsets[1:]))

    def take(self, rows: np.ndarray) -> "FlatColumn":
        """Returns a copy of the examples at these positions, in any order and with any repeats."""
        rows = np.asarray(rows, np.int64)
        if not self.offsets:
            return FlatColumn(self.values.take(rows, axis=0))
        starts, stops = self.offsets[0][:-1][rows], self.offsets[0][1:][rows]
        taken = [offsets_of(stops - starts)]
        for offsets in self.offsets[1:]:
            lists = _ranges(starts, stops)
            taken.append(offsets_of(offsets[lists + 1] - offsets[lists]))
            starts, stops = offsets[starts], offsets[stops]
        if taken[-1][-1] > _LONG_EXAMPLE * len(rows):
            spans = zip(starts.tolist(), stops.tolist(), strict=True)
            values = np.concatenate([self.values[start:stop] for start, stop in spans])
        else:
            values = self.values.take(_ranges(starts, stops), axis=0)
        return FlatColumn(values, tuple(taken))

    @staticmethod
    def concatenate(columns: Sequence["FlatColumn"]) -> "FlatColumn":
        """Returns the examples of one or more columns of a feature, one after another."""
        spans = [(0, len(column)) for column in columns]
        joined = []
        for axis in range(len(columns[0].offsets)):
            parts = [
                column.offsets[axis][start : stop + 1]
                for column, (start, stop) in zip(columns, spans, strict=True)
            ]
            joined.append(offsets_of(np.concatenate([np.diff(part) for part in parts])))
            spans = [(part[0], part[-1]) for part in parts]
        values = [
            column.values[start:stop] for column, (start, stop) in zip(columns, spans, strict=True)
        ]
        return FlatColumn(np.concatenate(values), tuple(joined))


Columns: TypeAlias = dict[Place, FlatColumn]


def varying_axes(shape: Sequence[int | None]) -> int:
    """Returns how many axes there are, up to the last one whose size varies."""
    return max((axis + 1 for axis, size in enumerate(shape) if size is None), default=0)


def offsets_of_shapes(shapes: np.ndarray) -> list[np.ndarray]:
    """Returns the offsets on each axis of tensors that lie end to end, given a shape for each."""
    offsets = []
    lists = np.ones(len(shapes), np.int64)
    for sizes in shapes.T:
        offsets.append(offsets_of(np.repeat(sizes, lists)))
        lists = lists * sizes
    return offsets


def with_offsets(column: FlatColumn, axis_count: int) -> FlatColumn:
    """Returns a column that has offsets for this many axes, also those whose size is fixed."""
    values, offsets = column.values, column.offsets
    while len(offsets) < axis_count:
        count, size, *inner_shape = values.shape
        offsets = (*offsets, np.arange(count + 1) * size)
        values = values.reshape(count * size, *inner_shape)
    return FlatColumn(values, offsets)


def largest_sizes(offsets: Sequence[np.ndarray], bounds: np.ndarray) -> np.ndarray:
    """Returns, for each group of examples between two bounds, its longest list on each axis."""
    sizes = np.zeros((len(bounds) - 1, len(offsets)), np.int64)
    for axis, axis_offsets in enumerate(offsets):
        lengths = np.diff(axis_offsets[bounds[0] : bounds[-1] + 1])
        has_lists = bounds[1:] > bounds[:-1]
        sizes[has_lists, axis] = np.maximum.reduceat(lengths, bounds[:-1][has_lists] - bounds[0])
        bounds = axis_offsets[bounds]
    return sizes


def _ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Returns the numbers from each start up to its stop, end to end."""
    offsets = offsets_of(stops - starts)
    return np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])
