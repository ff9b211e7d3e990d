"""Finds, within a kernel, where each cell of a new row comes from, as `warping/rasters.py` does.

A row is worked through in several passes, each simple enough for the processor's vectors.
"""

from typing import Any

import numpy as np

from shardsmith.core.kernels import subroutine

# What can be done to a point on the way to its source. The first two use up a matrix each.
MULTIPLY, PROJECT, FILL, REFLECT, CLIP = range(5)

HALF, ONE = np.float32(0.5), np.float32(1)
_ZERO, _TWO = np.float32(0), np.float32(2)
_BITS = 10  # Positions are rounded to 1/1024 of a cell.
_SUBDIVISIONS = np.float32(1 << _BITS)
_FRACTION = (1 << _BITS) - 1
_FARTHEST = np.float32(2**31 - 128)  # The largest float32 that an int32 holds.


@subroutine
def row_of_points(width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Returns room for the y and the x of each source in a row, and for whether it exists."""
    return np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.bool_)


@subroutine
def find_sources(
    row: int,
    height: int,
    matrices: np.ndarray,
    operations: np.ndarray,
    ys: np.ndarray,
    xs: np.ndarray,
    exists: np.ndarray,
) -> None:
    """Follows the centres of a row of new cells back to their sources, from 0 to 1."""
    width = len(ys)
    for column in range(width):
        ys[column] = (np.float32(row) + HALF) / np.float32(height)
        xs[column] = (np.float32(np.int32(column)) + HALF) / np.float32(width)
        exists[column] = True
    used = 0
    for operation in operations:
        if operation <= PROJECT:
            _multiply(matrices[used], operation == PROJECT, ys, xs)
            used += 1
        elif operation == REFLECT:
            for column in range(width):
                ys[column] = abs(ys[column] - _TWO * np.floor(ys[column] * HALF + HALF))
                xs[column] = abs(xs[column] - _TWO * np.floor(xs[column] * HALF + HALF))
        else:
            for column in range(width):
                y, x = clip(ys[column], ONE), clip(xs[column], ONE)
                exists[column] &= (operation == CLIP) | ((y == ys[column]) & (x == xs[column]))
                ys[column], xs[column] = y, x


@subroutine
def cell_at(y: Any, x: Any, height: int, width: int) -> Any:
    """Returns the number of the cell in which a point lies."""
    row = min(np.int32(clip(y * np.float32(height), _FARTHEST)), np.int32(height - 1))
    column = min(np.int32(clip(x * np.float32(width), _FARTHEST)), np.int32(width - 1))
    return np.int64(row) * width + np.int64(column)


@subroutine
def neighbours(position: Any, length: int) -> tuple[Any, Any]:
    """Returns the cell before a position on one axis, and the weight of the cell after it.

    The weight is 0 if the cell after it would be past the edge.
    """
    from_first_centre = (position * np.float32(length) - HALF) * _SUBDIVISIONS + HALF
    last = np.int32(min((length - 1) << _BITS, 2**31 - 1))
    rounded = min(np.int32(clip(from_first_centre, _FARTHEST)), last)
    return np.int32(rounded >> _BITS), np.float32(np.int32(rounded & _FRACTION)) / _SUBDIVISIONS


@subroutine
def _multiply(matrix: np.ndarray, is_projective: bool, ys: np.ndarray, xs: np.ndarray) -> None:
    y_row = (matrix[0, 0], matrix[0, 1], matrix[0, 2])
    x_row = (matrix[1, 0], matrix[1, 1], matrix[1, 2])
    depth_row = (matrix[2, 0], matrix[2, 1], matrix[2, 2])
    for column in range(len(ys)):
        y, x = ys[column], xs[column]
        new_y = y_row[0] * y + y_row[2] + y_row[1] * x
        new_x = x_row[0] * y + x_row[2] + x_row[1] * x
        if is_projective:
            depth = depth_row[0] * y + depth_row[2] + depth_row[1] * x
            new_y, new_x = new_y / depth, new_x / depth
        ys[column], xs[column] = new_y, new_x


@subroutine
def clip(value: Any, highest: Any) -> Any:
    """Holds a value from 0 to `highest`. NaN becomes 0, so that no index is ever wild."""
    value = value if value > _ZERO else _ZERO
    return value if value < highest else highest
