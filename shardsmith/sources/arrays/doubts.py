"""Finds the numbers of an array file that may not be what was meant."""

import numpy as np

from shardsmith.errors import Problem
from shardsmith.schema.precision import LARGEST_EXACT_FLOAT64
from shardsmith.sources.arrays.fields import ArrayField
from shardsmith.sources.arrays.series import Series

_NEVER_WRITTEN = 9.969209968386869e36  # NetCDF's own fill value, in floats of either size.


def first_doubt(field: ArrayField, steps: np.ndarray) -> tuple[int, str] | None:
    """Returns the first step whose numbers may not be what was meant, and the warning for it."""
    if steps.dtype not in (np.float32, np.float64):
        return None
    stored_types = [variable.array.dtype for variable in field.variables]
    if any(dtype.kind in "iu" and dtype.itemsize == 8 for dtype in stored_types):
        is_doubtful = np.abs(steps) >= LARGEST_EXACT_FLOAT64
        reason = (
            "integers this large are rounded, since a fill value, a scale or another channel "
            "makes them floats. To keep them, save and read the variable without those."
        )
    else:
        is_doubtful = steps == _NEVER_WRITTEN
        reason = (
            "cells hold 9.97e36, which NetCDF puts where nothing was written. To have NaN there, "
            "give the variable that number as its missing_value."
        )
    rows = np.flatnonzero(is_doubtful.reshape(len(steps), -1).any(axis=1))
    return (int(rows[0]), reason) if len(rows) else None


def doubts_at_ends(series: Series, nodata: float | None) -> list[str]:
    """Returns a warning for each field whose first or last step is in doubt.

    Cells that a mask left unwritten are in every step, and a run that stopped early lacks its
    last. So these two steps spare reading a whole file twice.
    """
    ends = sorted({0, series.length - 1}) if series.length else []
    warnings = []
    for name, field in series.fields.items():
        for step in ends:
            values = series.read(name, step, step + 1)
            if nodata is not None and values.dtype.kind == "f":
                values = np.where(values == nodata, np.nan, values)
            if doubt := first_doubt(field, values):
                warnings.append(str(Problem(series.file, doubt[1], column=name)))
                break
    return warnings
