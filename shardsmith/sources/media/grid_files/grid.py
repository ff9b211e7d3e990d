"""Defines the result that every reader of grid files returns."""

from typing import NamedTuple

import numpy as np


class Grid(NamedTuple):
    """The numbers of one file.

    Attributes:
        values: The numbers, without any header or index.
        may_have_header: Whether the first row is 0, 1, 2, ..., and nothing tells if that is data.
        gaps: Which cells the file marks as holding no data, if any do.
        cautions: What the user must be warned of. `{name}` stands for the feature's name.
    """

    values: np.ndarray
    may_have_header: bool = False
    gaps: np.ndarray | None = None
    cautions: tuple[str, ...] = ()
