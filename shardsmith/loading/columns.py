"""The form in which decoded examples wait to be padded: one flat array for each feature."""

import dataclasses
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from shardsmith.core.structure import Place

_LONG_EXAMPLE = 200  # Values. Above this, a slice for each example beats an index for each value.


@dataclasses.dataclass(frozen=True)
class Column:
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

    def rows(self, start: int, stop: int) -> "Column":
        """Returns some of the examples, and copies nothing."""
        if not self.offsets:
            return Column(self.values[start:stop])
        return Column(self.values, (self.offsets[0][start : stop + 1], *self.offsets[1:]))

    def take(self, rows: np.ndarray) -> "Column":
        """Returns a copy of the examples at these positions, in any order and with any repeats."""
        rows = np.asarray(rows, np.int64)
        if not self.offsets:
            return Column(self.values.take(rows, axis=0))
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
        return Column(values, tuple(taken))

    @staticmethod
    def concatenate(columns: Sequence["Column"]) -> "Column":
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
        return Column(np.concatenate(values), tuple(joined))


Columns: TypeAlias = dict[Place, Column]


def offsets_of(sizes: np.ndarray) -> np.ndarray:
    """Returns where lists of these sizes begin if they lie end to end, and where the last ends."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:])
    return offsets


def _ranges(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Returns the numbers from each start up to its stop, end to end."""
    offsets = offsets_of(stops - starts)
    return np.repeat(starts - offsets[:-1], stops - starts) + np.arange(offsets[-1])
