"""The form in which examples travel from the encoder to a shard."""

import dataclasses

import numpy as np


@dataclasses.dataclass(frozen=True)
class Records:
    """Strings of bytes that lie anywhere in one buffer."""

    data: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, part: slice | np.ndarray) -> "Records":
        return Records(self.data, self.starts[part], self.sizes[part])
