"""Hands tensors to a hook as NumPy arrays, and keeps those that it returns as tensors."""

import numpy as np
import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.errors import DataError, Problem
from shardsmith.schema.types import Shape
from shardsmith.sources.tables.arrow_types import FieldPath
from shardsmith.sources.tables.python.values import CONVERSION_ERRORS, ValueConverter


def series_of_arrays(tensors: pa.Array) -> pd.Series:
    """Returns each row of nested lists as an array, which the hook may change in place."""
    cells = np.empty(len(tensors), object)  # pandas would try to stack a list of arrays.
    for row, tensor in enumerate(tensors):
        if tensor.is_valid:
            cells[row] = _as_array(tensor.values)
    return pd.Series(cells)


def _as_array(values: pa.Array) -> np.ndarray:
    shape = [len(values)]
    while arrays.is_list(values.type):
        items = values.flatten()
        shape.append(len(items) // max(len(values), 1))
        values = items
    return values.to_numpy(zero_copy_only=False, writable=True).reshape(shape)


def with_arrow_tensors(
    frame: pd.DataFrame, file: str
) -> tuple[pd.DataFrame, dict[FieldPath, Shape]]:
    """Converts the columns of arrays as a Python source does, and returns their shapes too."""
    converter, frame = ValueConverter(), frame.copy(deep=False)
    for position, (name, series) in enumerate(list(frame.items())):
        if series.dtype != object or set(map(_is_tensor, series.dropna())) != {True}:
            continue
        cells = [_widened(cell) if _is_tensor(cell) else None for cell in series]
        try:
            tensors = converter.convert(cells, (str(name),))
        except CONVERSION_ERRORS as error:
            reason = f"transform returned arrays that fit no one tensor: {error}. Make them alike."
            raise DataError(Problem(file, reason, column=str(name))) from None
        frame.isetitem(position, pd.arrays.ArrowExtensionArray(tensors))
    return frame, converter.shapes


def _is_tensor(cell: object) -> bool:
    return type(cell) is np.ndarray and cell.ndim > 0 and cell.dtype.kind in "biuf"


def _widened(tensor: np.ndarray) -> np.ndarray:
    return tensor.astype(np.float32) if tensor.dtype == np.float16 else tensor
