"""Casts a grid's numbers to the type of its feature, and tells what that loses."""

import numpy as np

from shardsmith.core import arrays
from shardsmith.errors import UnreadableFile

_VISIBLE_ERROR = 0.005  # It shows in the second decimal place.
_FLOAT32_DIGITS = (7, 8, 9)  # The lengths at which programs print a float32.


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Returns the values in a type. A float may be rounded, and any other must be exact.

    Raises:
        UnreadableFile: If a value overflows a float, or does not fit another type.
    """
    if values.dtype == dtype:
        return values
    with np.errstate(all="ignore"):
        converted = values.astype(dtype)
    if dtype.kind == "f":
        is_misfit = np.isinf(converted)
        if is_misfit.any():
            is_misfit &= ~np.isinf(values)
    else:
        is_misfit = converted != values
    if is_misfit.any():
        place = np.argwhere(is_misfit)[0]
        advice = "Make it float64 in features"
        if dtype.kind == "f":
            advice += ", or set nodata if that value marks a gap"
        raise UnreadableFile(
            f"{values[tuple(place)]} at {place.tolist()} does not fit {dtype}. {advice}."
        )
    return converted


def rounding_caution(
    values: np.ndarray, converted: np.ndarray, is_text: bool, is_declared: bool
) -> str | None:
    """Returns a warning if a cast rounded more than the user can have expected.

    Args:
        values: The numbers as they were read.
        converted: What `cast` made of them.
        is_text: Whether they were written as decimals, which no float holds exactly.
        is_declared: Whether the user chose the type, and so accepts that fractions are rounded.
    """
    if converted.dtype.kind != "f":
        return None
    if values.itemsize < converted.itemsize or values.dtype == converted.dtype:
        return None
    keep = f"To keep them, set features to {{name}}={values.dtype.name}"
    is_rounded = False
    for rows in arrays.stripes(values):
        rounded = _rounded_values(values[rows], converted[rows], is_text)
        if _are_counts(rounded).any():
            return (
                f"large integers were rounded to fit {{name!r}}, which is {converted.dtype}. "
                f"{keep}."
            )
        is_rounded |= len(rounded) > 0
    if is_rounded and not is_declared:
        return (
            f"values were rounded to fit {{name!r}}, which is {converted.dtype}. {keep}. "
            f"To accept the rounding, set it to {{name}}={converted.dtype}."
        )
    return None


def _rounded_values(values: np.ndarray, converted: np.ndarray, is_text: bool) -> np.ndarray:
    """Returns the values that the cast changed. Of decimals, only visible changes count."""
    if is_text and _holds_two_decimals(converted):
        return values[:0]
    with np.errstate(all="ignore"):
        is_rounded = (converted.astype(values.dtype) != values) & ~np.isnan(converted)
    before, after = values[is_rounded], converted[is_rounded]
    return before[_loses_written_digits(before, after)] if is_text else before


def _holds_two_decimals(floats: np.ndarray) -> bool:
    """Tells whether all the numbers are small enough for their type to hold two decimal places."""
    largest = np.fmax.reduce(np.abs(floats), axis=None)
    with np.errstate(all="ignore"):
        return bool(np.spacing(largest) / 2 < _VISIBLE_ERROR)


def _loses_written_digits(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Tells which decimals changed visibly. One such as 6.02e23 still prints as it was written."""
    is_lost = np.abs(after - before) > _VISIBLE_ERROR
    with np.errstate(all="ignore"):
        exponents = np.floor(np.log10(np.abs(before)))
        for digits in _FLOAT32_DIGITS:
            unit = 10.0 ** (exponents + 1 - digits)
            is_lost &= ~np.isclose(np.rint(after / unit) * unit, before, rtol=1e-14, atol=0)
    return is_lost


def _are_counts(values: np.ndarray) -> np.ndarray:
    """Tells which values are integers. A float past 2**53 is whole only for want of digits."""
    if values.dtype.kind != "f":
        return np.ones(values.shape, bool)
    exact_integers = 2.0 ** (np.finfo(values.dtype).nmant + 1)
    return (values == np.rint(values)) & (np.abs(values) <= exact_integers)
