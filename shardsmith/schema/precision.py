"""Decides which types can hold numbers without losing a digit that the user wrote."""

import numpy as np
import pyarrow as pa

from shardsmith.core.arrays import read_only, to_numpy
from shardsmith.core.kernels import kernel, subroutine

# Up to these sizes, a float holds every integer.
LARGEST_EXACT_FLOAT32 = 2**24
_LARGEST_EXACT_FLOAT64 = 2**53

_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])  # All that float64 holds.

# Between these sizes, those powers reach every digit of a float32.
_SMALLEST_ORDINARY = 1e-12
_LARGEST_ORDINARY = 1e16


def exact_integer_type(lowest: int, highest: int) -> np.dtype | None:
    """Returns the 64-bit type that holds a range of integers, or None if neither does."""
    if lowest >= -(2**63) and highest < 2**63:
        return np.dtype(np.int64)
    if lowest >= 0 and highest < 2**64:
        return np.dtype(np.uint64)
    return None


def fits_float64(lowest: int, highest: int) -> bool:
    """Tells whether float64 holds every integer in a range."""
    return max(-lowest, highest) <= _LARGEST_EXACT_FLOAT64


def fits_float32(values: np.ndarray, *, is_decimal: bool) -> bool:
    """Tells whether every value survives being stored as float32.

    Args:
        values: Numbers of any type.
        is_decimal: Whether they were parsed from digits. Then they must survive to their last
            decimal, and otherwise to their last bit.
    """
    values = read_only(np.ascontiguousarray(values, np.float64))
    with np.errstate(over="ignore"):
        narrowed = values.astype(np.float32)
    if not is_decimal:
        return np.array_equal(narrowed, values, equal_nan=True)
    return _ordinary_values_survive(values) and _extreme_values_survive(values, narrowed)


def _extreme_values_survive(values: np.ndarray, narrowed: np.ndarray) -> bool:
    """Tells whether each tiny or huge value is what its float32 prints as. Printing is slow."""
    sizes = np.abs(values)
    is_extreme = (sizes < _SMALLEST_ORDINARY) | (sizes >= _LARGEST_ORDINARY)
    is_in_doubt = is_extreme & (narrowed != values)
    printed = pa.array(narrowed[is_in_doubt]).cast(pa.string())
    return np.array_equal(to_numpy(printed.cast(pa.float64())), values[is_in_doubt])


@kernel(steps=lambda values: 4 * len(values))
def _ordinary_values_survive(values: np.ndarray) -> bool:
    """Tells whether each value of ordinary size is its float32, rounded to some decimals."""
    for value in values:
        narrowed = np.float64(np.float32(value))
        if narrowed == value or not _SMALLEST_ORDINARY <= abs(value) < _LARGEST_ORDINARY:
            continue
        if not _rounds_to(narrowed, value):
            return False
    return True


@subroutine
def _rounds_to(narrowed: np.float64, value: np.float64) -> bool:
    """Tells whether some number of decimals rounds `narrowed` to `value`."""
    for scale in _POWERS_OF_TEN:  # noqa: SIM110  Numba cannot compile `any` of a generator.
        if np.rint(narrowed * scale) / scale == value:
            return True
    return False
