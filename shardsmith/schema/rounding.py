"""Finds the numbers that a declared type of float rounds."""

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.schema import decimal_cells, precision, types
from shardsmith.schema.scalars import to_scalars
from shardsmith.schema.types import Feature, features

Rounding = tuple[int, str]  # A position in a column, and the warning for it.


def first_rounding(written: pa.Array, stored: pa.Array, feature: Feature) -> Rounding | None:
    """Returns the first value that lost a digit on its way to a feature.

    Args:
        written: The values, with their lists and records opened but their scalars untouched.
        stored: The same values in the feature's type.
        feature: The declared type.
    """
    if written.type == stored.type or type(feature) is features.BBoxFeature:
        return None  # A box is a share of its image, which TFDS keeps as float32.
    if arrays.is_list(stored.type) and arrays.is_list(written.type):
        offsets, items = arrays.unnest(stored)
        item_feature = feature.feature if types.is_sequence(feature) else feature
        if rounding := first_rounding(written.flatten(), items, item_feature):
            item, warning = rounding
            return int(np.searchsorted(offsets, item, side="right")) - 1, warning
    elif types.is_record(feature) and pa.types.is_struct(written.type):
        stored_fields = arrays.fields_of(stored)
        roundings = [
            first_rounding(field, stored_fields[name], feature[name])
            for name, field in arrays.fields_of(written).items()
            if name in stored_fields
        ]
        return min(filter(None, roundings), default=None)
    elif pa.types.is_floating(stored.type) and stored.null_count < len(stored):
        row = _first_rounded_scalar(written, arrays.to_numpy(stored))
        if row is not None:
            return row, _warning(stored.type)
    return None


def _first_rounded_scalar(written: pa.Array, stored: np.ndarray) -> int | None:
    if pa.types.is_integer(written.type):
        integers = arrays.to_numpy(written.fill_null(0))
        with np.errstate(invalid="ignore"):
            is_rounded = (stored.astype(integers.dtype) != integers) & ~np.isnan(stored)
        return int(is_rounded.argmax()) if is_rounded.any() else None
    if stored.dtype == np.float64:
        return (
            decimal_cells.first_rounded(written, stored) if arrays.is_text(written.type) else None
        )
    exact = arrays.to_numpy(to_scalars(written, pa.float64(), loose=True).values)
    return precision.first_changed(np.where(np.isnan(stored), np.nan, exact), stored)


def _warning(type_: pa.DataType) -> str:
    wider = "text, or int64 if it holds integers," if type_ == pa.float64() else "float64"
    return (
        f"{types.describe_element(type_)} rounds a number here, and any others like it. "
        f"To keep every digit, declare {wider} in features."
    )
