"""Decides which types can hold numbers without losing a digit that the user wrote."""

import numpy as np
import pyarrow as pa

from shardsmith.core.arrays import read_only, to_numpy
from shardsmith.core.kernels import kernel, subroutine

# Up to these sizes, a float holds every integer.
LARGEST_EXACT_FLOAT32 = 2**24
LARGEST_EXACT_FLOAT64 = 2**53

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
    return max(-lowest, highest) <= LARGEST_EXACT_FLOAT64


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
    return first_changed(values, narrowed) is None


def first_changed(values: np.ndarray, narrowed: np.ndarray) -> int | None:
    """Returns the position of a float64 whose digits its narrower float does not give back."""
    values = read_only(values)
    narrowed = read_only(narrowed.astype(np.float32, copy=False))
    position = _first_ordinary_changed(values, narrowed)
    return int(position) if position >= 0 else _first_extreme_changed(values, narrowed)


def _first_extreme_changed(values: np.ndarray, narrowed: np.ndarray) -> int | None:
    """Finds a tiny or huge value that is not what its float32 prints as. Printing is slow."""
    sizes = np.abs(values)
    is_extreme = (sizes < _SMALLEST_ORDINARY) | (sizes >= _LARGEST_ORDINARY)
    in_doubt = np.flatnonzero(is_extreme & (narrowed != values))
    if not len(in_doubt):
        return None
    printed = pa.array(narrowed[in_doubt]).cast(pa.string())
    changed = in_doubt[to_numpy(printed.cast(pa.float64())) != values[in_doubt]]
    return int(changed[0]) if len(changed) else None


@kernel(steps=lambda values, _: 4 * len(values))
def _first_ordinary_changed(values: np.ndarray, narrowed: np.ndarray) -> int:
    """Finds a value of ordinary size that no rounding of its float32 gives, or returns -1."""
    for position in range(len(values)):
        value = values[position]
        stored = np.float64(narrowed[position])
        if stored == value or not _SMALLEST_ORDINARY <= abs(value) < _LARGEST_ORDINARY:
            continue
        if not _rounds_to(stored, value):
            return position
    return -1


@subroutine
def _rounds_to(narrowed: np.float64, value: np.float64) -> bool:
    """Tells whether some number of decimals rounds `narrowed` to `value`."""
    for scale in _POWERS_OF_TEN:  # noqa: SIM110  Numba cannot compile `any` of a generator.
        if np.rint(narrowed * scale) / scale == value:
            return True
    return False
