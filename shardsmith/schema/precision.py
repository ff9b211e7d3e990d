"""Decides whether float32 can hold numbers without losing a digit that the user wrote."""

import numpy as np
import pyarrow as pa

from shardsmith.core.arrays import read_only, to_numpy
from shardsmith.core.kernels import kernel

_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # All exact.
_TINY, _HUGE = 1e-12, 1e16


def fits_float32(values: np.ndarray, *, written: bool) -> bool:
    """Whether every value survives: to its last decimal if `written`, else to its last bit."""
    values = read_only(np.ascontiguousarray(values, np.float64))
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    if not written:
        return np.array_equal(narrow, values, equal_nan=True)
    if not _survive_rounding(values):
        return False
    sizes = np.abs(values)
    extreme = ((sizes < _TINY) | (sizes >= _HUGE)) & (narrow != values)
    shortest = pa.array(narrow[extreme]).cast(pa.string()).cast(pa.float64())
    return np.array_equal(to_numpy(shortest), values[extreme])


@kernel(steps=lambda *_: 1 << 60)
def _survive_rounding(values: np.ndarray) -> bool:
    """Whether each value of ordinary size is its float32, rounded to some number of decimals."""
    for value in values:
        narrow = np.float64(np.float32(value))
        if narrow == value or not _TINY <= abs(value) < _HUGE:
            continue
        for scale in _POWERS_OF_TEN:
            if np.rint(narrow * scale) / scale == value:
                break
        else:
            return False
    return True
