"""Converts single values to a feature's type. What would change on the way is a misfit."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.arrays import BYTES, TEXT, to_numpy
from shardsmith.schema import cells, types
from shardsmith.schema.cells import Cell, among
from shardsmith.schema.misfits import Converted, Misfits, misfits_at

# Captures the minus and the digits of an integer that has a plus, leading zeros or `.0`.
_DECORATED_INTEGER = r"^\s*(?:\+|(-))?0*(\d+)(?:\.0*)?\s*$"


def to_scalars(values: pa.Array, target: pa.DataType, loose: bool) -> Converted:
    """Converts values to numbers, truth values, text or bytes.

    Args:
        values: An array of any type.
        target: The type to convert to.
        loose: Whether text may spell numbers and numbers may become text, as a declared type asks.
    """
    source = values.type
    if source == target or pa.types.is_null(source):
        return Converted(values.cast(target), {})
    if target in (TEXT, BYTES):
        return _to_strings(values, target, loose)
    if arrays.is_text(source) and loose:
        return _parse(values, target)
    involves_bool = pa.bool_() in (source, target)
    if pa.types.is_primitive(source) and (loose or not involves_bool):
        return _convert_numbers(values, target, as_written=values, may_round=loose)
    return _refuse_all(values, target)


def _to_strings(values: pa.Array, target: pa.DataType, loose: bool) -> Converted:
    """Converts values to text or bytes."""
    source = values.type
    if arrays.is_text(source) or (arrays.is_bytes(source) and target == BYTES):
        return Converted(values.cast(target), {})
    if loose and pa.types.is_primitive(source):
        return Converted(values.cast(TEXT).cast(target), {})
    if loose and arrays.is_bytes(source):
        return _decode_utf8(values)
    return _refuse_all(values, target)


def _decode_utf8(values: pa.Array) -> Converted:
    try:
        return Converted(values.cast(TEXT), {})
    except pa.ArrowInvalid:
        strings = values.fill_null(b"").to_pylist()
        is_bad = np.array([string.decode(errors="ignore").encode() != string for string in strings])
        texts = pc.if_else(is_bad, None, values).cast(TEXT)
        return Converted(texts, misfits_at(is_bad, values, "is not UTF-8"))


def _parse(texts: pa.Array, target: pa.DataType) -> Converted:
    """Parses texts as numbers or truth values. Blanks and words such as n/a become null."""
    kinds = cells.classify(texts)
    if pa.types.is_boolean(target):
        parsed = _parse_truth_values(texts, kinds)
    elif pa.types.is_floating(target):
        is_number = among(kinds, Cell.INTEGER, Cell.UNSIGNED, Cell.DECIMAL, Cell.CODE)
        parsed = cells.parse(texts, is_number, pa.float64())
    else:
        parsed = _parse_integers(texts, kinds, is_uint64=target == pa.uint64())
    values, misfits = _convert_numbers(parsed, target, as_written=texts, may_round=True)
    if parsed.null_count:
        is_unparsed = to_numpy(parsed.is_null()) & (kinds > Cell.GAP)
        misfits |= _type_misfits(is_unparsed, texts, target)
    return Converted(values, misfits)


def _parse_truth_values(texts: pa.Array, kinds: np.ndarray) -> pa.Array:
    """Parses true, false, 0 and 1. Any other text becomes null."""
    digits = pa.array(["0", "1"], texts.type)
    is_digit = to_numpy(pc.is_in(texts, digits))
    if (among(kinds, Cell.INTEGER, Cell.DECIMAL) & ~is_digit).any():  # Beside gaps, pandas has 1.0.
        texts = cells.plain_spellings(texts)
        is_digit = to_numpy(pc.is_in(texts, digits))
    return cells.parse(texts, (kinds == Cell.BOOL) | is_digit, pa.bool_())


def _parse_integers(texts: pa.Array, kinds: np.ndarray, is_uint64: bool) -> pa.Array:
    """Parses whole numbers as int64 or uint64. Any other text becomes null."""
    if among(kinds, Cell.DECIMAL, Cell.CODE).any():  # 7.0 and 007 are 7; 7.5 is not.
        texts = pc.replace_substring_regex(texts, _DECORATED_INTEGER, r"\1\2")
        kinds = cells.classify(texts)
    if not is_uint64:
        return cells.parse(texts, kinds == Cell.INTEGER, pa.int64())
    is_negative = to_numpy(pc.match_substring(texts, "-").fill_null(False))
    return cells.parse(texts, among(kinds, Cell.INTEGER, Cell.UNSIGNED) & ~is_negative, pa.uint64())


def _convert_numbers(
    values: pa.Array, target: pa.DataType, as_written: pa.Array, may_round: bool
) -> Converted:
    """Converts numbers or truth values to another such type.

    Args:
        values: What to convert.
        target: The type to convert to.
        as_written: The values as messages should quote them.
        may_round: Whether an integer may become the nearest float. A float always may.
    """
    if values.type == target:
        return Converted(values, {})
    is_float_target = pa.types.is_floating(target)
    is_null = to_numpy(values.is_null(nan_is_null=not is_float_target))
    if is_null.any():  # NumPy would make floats of integers beside nulls.
        values = pc.if_else(is_null, pa.scalar(0).cast(values.type), values)
    before = to_numpy(values)
    with np.errstate(all="ignore"):
        after = before.astype(target.to_pandas_dtype())
        if is_float_target and (may_round or before.dtype.kind == "f"):
            is_changed = np.isinf(after) & ~np.isinf(before)
        else:
            # The way back shows rounding, and the direct comparison shows a changed sign.
            is_changed = (after.astype(before.dtype) != before) | (after != before)
    if not (is_null | is_changed).any():
        return Converted(pa.array(after), {})
    converted = pa.array(after, mask=is_null | is_changed)
    return Converted(converted, _type_misfits(is_changed, as_written, target))


def _refuse_all(values: pa.Array, target: pa.DataType) -> Converted:
    """Makes a misfit of every value that is not null."""
    misfits = _type_misfits(to_numpy(values.is_valid()), values, target)
    return Converted(pa.nulls(len(values), target), misfits)


def _type_misfits(where: np.ndarray, values: pa.Array, target: pa.DataType) -> Misfits:
    return misfits_at(where, values, f"does not fit {types.describe_element(target)}")
