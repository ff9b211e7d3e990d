"""The form in which examples travel from the encoder to a shard."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True)
class Records:
    """Holds strings of bytes that lie anywhere in one buffer, so that reordering copies none.

    Attributes:
        data: The buffer.
        starts: Where each record starts in it.
        sizes: The length of each record.
    """

    data: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, rows: slice | np.ndarray) -> "Records":
        return Records(self.data, self.starts[rows], self.sizes[rows])
