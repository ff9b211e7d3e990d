"""Finds the cells of a raster that hold its no-data value."""

import math

import numpy as np

from shardsmith.schema.precision import LARGEST_EXACT_FLOAT32

GAPS_ARE_NUMBERS = (
    "cells that are marked as no data stay numbers, since {name!r} holds integers. "
    "To have NaN there, set features to {name}=float32."
)

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_SIX_DIGITS = 1e-5  # The relative error of a number that C's `%g` has printed.


def cells_equal_to(values: np.ndarray, no_data: float) -> np.ndarray:
    """Tells which cells hold a no-data value, however many of its digits were written down.

    Programs keep that value as a float32, and print it to one length in a header and to another
    in the cells.
    """
    is_whole = math.isfinite(no_data) and no_data == int(no_data)
    if values.dtype.kind != "f":
        integers = values.view(np.uint8) if values.dtype == bool else values
        return integers == int(no_data) if is_whole else np.zeros(values.shape, bool)
    if math.isclose(abs(no_data), _FLOAT32_MAX, rel_tol=_SIX_DIGITS):
        return np.isclose(values, np.float64(no_data), rtol=_SIX_DIGITS)

    has_one_spelling = is_whole and abs(no_data) <= LARGEST_EXACT_FLOAT32
    precision = values.dtype if has_one_spelling or values.itemsize < 4 else np.dtype(np.float32)
    with np.errstate(over="ignore"):
        rounded = precision.type(no_data)
        if rounded == 0 or np.isinf(rounded):  # Rounding would make other numbers equal to it.
            return values == np.float64(no_data)
        return values.astype(precision, copy=False) == rounded


def any_of(*selections: np.ndarray | None) -> np.ndarray | None:
    """Returns the cells that are in any of some selections, or None if there is no such cell."""
    cells = None
    for selection in selections:
        if selection is not None and selection.any():
            cells = selection if cells is None else cells | selection
    return cells
