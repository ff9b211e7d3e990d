"""The form in which decoded examples wait to be padded: one flat array for each feature."""

import dataclasses
from typing import TypeAlias

import numpy as np

from shardsmith.core.structure import Place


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


Columns: TypeAlias = dict[Place, Column]
