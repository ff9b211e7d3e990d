"""Finds the cells that lose something when they are read as floats: digits, or a code's form."""

import decimal
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays

_FLOAT64_DIGITS = 17  # So many tell any two floats apart, and programs print that many.
_SAFE_DIGITS = 15  # So many always survive.
# A column's cells come from one program, so a sample of each batch shows how it writes them.
_CELLS_SAMPLED = 8192
_CELLS_COMPARED = 32
_LEADING_ZERO_BOUNDS = np.array([0.001, 0.01, 0.1, 1])

_CODE_NAME = re.compile(r"(^|[\W_])(?i:id|key|code|sku|version)$|[a-z]I[dD]$")
_PADDED = r"^\s*[-+]?\d*\.\d*[1-9]0+\s*$"  # As 3.10 is.
_LETTERED = r"^\s*\d+[eE]\d+\s*$"  # As 12E3 is.
_POINT, _ZERO = b".0"


def first_rounded(texts: pa.Array, numbers: np.ndarray) -> int | None:
    """Returns the position of a text whose float64 does not give its digits back.

    Args:
        texts: Some cells.
        numbers: Their values as float64, with NaN for those that are no numbers.
    """
    lengths = np.diff(arrays.string_buffers(texts)[0])
    rows = np.flatnonzero((lengths > _SAFE_DIGITS) | np.isinf(numbers))[:_CELLS_SAMPLED]
    if not len(rows):
        return None
    sizes = np.abs(numbers[rows])
    leading_zeros = (sizes[:, np.newaxis] < _LEADING_ZERO_BOUNDS).sum(axis=1)
    most_digits = lengths[rows] - len(".") - (numbers[rows] < 0) - leading_zeros
    is_suspect = (most_digits > _FLOAT64_DIGITS) | (sizes >= 10**_SAFE_DIGITS)
    for row in rows[is_suspect & ~np.isnan(sizes)][:_CELLS_COMPARED].tolist():
        if _is_rounded(texts[row].as_py()):
            return row
    return None


def find_code(name: str, texts: pa.Array) -> str | None:
    """Returns a cell among decimals whose spelling seems to matter, as that of an id 3.10 does.

    It does if the column is named as codes are, or if another cell spells the number otherwise.
    """
    if _CODE_NAME.search(name.strip()):
        codes = texts.filter(pc.match_substring_regex(texts, f"{_PADDED}|{_LETTERED}"))
    elif _may_pad_unevenly(sample := texts[:_CELLS_SAMPLED]):
        padded = sample.filter(pc.match_substring_regex(sample, _PADDED))
        codes = padded.filter(pc.is_in(pc.ascii_rtrim(padded, "0 \t"), sample))
    else:
        return None
    return codes[0].as_py().strip() if len(codes) else None


def _is_rounded(text: str) -> bool:
    written = decimal.Decimal(text.strip())
    if not written.is_finite():
        return False
    number = float(written)
    digit_count = len("".join(map(str, written.as_tuple().digits)).strip("0"))
    has_long_whole_part = "e" not in text.lower() and abs(number) >= 10**_SAFE_DIGITS
    if digit_count <= _FLOAT64_DIGITS and not has_long_whole_part:
        return bool(np.isinf(number))
    return decimal.Decimal(f"{number:.{digit_count - 1}e}") != written


def _may_pad_unevenly(texts: pa.Array) -> bool:
    """Rules out, at little cost, the columns with no padding and those with fixed decimals."""
    offsets, data = arrays.string_buffers(texts)
    stops = offsets[1:][np.diff(offsets) >= len("0.0")]
    padded_stops = stops[(data[stops - 1] == _ZERO) & (data[stops - 2] != _POINT)]
    if not len(padded_stops):
        return False
    first = data[: padded_stops[0]][-_FLOAT64_DIGITS:].tobytes()
    point_from_end = len(first) - first.rfind(b".")
    return bool((data.take(stops - point_from_end, mode="clip") != _POINT).any())
