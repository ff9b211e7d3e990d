"""Resamples rasters of any sizes with kernels, by the rules of `warping/interpolation.py`.

Each kernel takes the same arguments:

- `old` and `new` are the values, offsets and shapes of `Arrays` of [height, width, channels].
- `matrices` is [examples, count, 3, 3], in the order in which `operations` uses them.
- `operations` lists what takes the centre of a new cell to its source.
- `fill` is the value of the cells that have no source.

A row's sources are found in separate passes, each simple enough for the processor's vectors.
"""

from typing import Any, TypeAlias

import numpy as np

from shardsmith.core.kernels import kernel, subroutine

Rasters: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]

MULTIPLY, PROJECT, FILL, REFLECT, CLIP = range(5)

_ZERO, _HALF, _ONE, _TWO = np.float32([0, 0.5, 1, 2])
_BITS = 10  # Positions are rounded to 1/1024 of a cell.
_WHOLE = 1 << _BITS
_SUBDIVISIONS = np.float32(_WHOLE)
_ROUNDING = _WHOLE * _WHOLE // 2
_FARTHEST = np.float32(2**31 - 128)  # The largest float32 that an int32 holds.


def _steps(_: Rasters, new: Rasters, *__: Any) -> int:
    return 20 * len(new[0])


@kernel(_steps)
def copy_cells(
    old: Rasters,
    new: Rasters,
    matrices: np.ndarray,
    operations: np.ndarray,
    fill: Any,
    is_exact: bool,
) -> None:
    """Gives each new cell the value of the cell in which its source lies."""
    for example in range(len(matrices)):
        source, old_height, old_width, channels = _raster(old, example)
        target, height, width, _ = _raster(new, example)
        ys, xs, exists = _row_of_points(width)
        cells = np.empty(width, np.int64)
        for row in range(height):
            _find_sources(row, height, matrices[example], operations, ys, xs, exists)
            for column in range(width):
                cell = _cell(ys[column], old_height) * old_width + _cell(xs[column], old_width)
                cells[column] = cell * channels
            line = target[row * width * channels :][: width * channels]
            for channel in range(channels):
                for column in range(width):
                    value = source[_index(cells[column] + channel)]
                    line[_index(column * channels + channel)] = value
            _fill_row(line, exists, channels, fill)


@kernel(_steps)
def blend_integers(
    old: Rasters, new: Rasters, matrices: np.ndarray, operations: np.ndarray, fill: Any, _: bool
) -> None:
    """Gives each new cell the rounded, weighted mean of the four cells around its source."""
    for example in range(len(matrices)):
        source, old_height, old_width, channels = _raster(old, example)
        target, height, width, __ = _raster(new, example)
        ys, xs, exists = _row_of_points(width)
        fine_ys, fine_xs = np.empty(width, np.int32), np.empty(width, np.int32)
        for row in range(height):
            _find_sources(row, height, matrices[example], operations, ys, xs, exists)
            _subdivide(ys, old_height, fine_ys)
            _subdivide(xs, old_width, fine_xs)
            line = target[row * width * channels :][: width * channels]
            for column in range(width):
                first, down, across, y, x = _corners(
                    fine_ys[column], fine_xs[column], old_width, channels
                )
                for channel in range(channels):
                    at = first + channel
                    top = np.int64(source[_index(at)]) * (_WHOLE - x)
                    top += np.int64(source[_index(at + across)]) * x
                    bottom = np.int64(source[_index(at + down)]) * (_WHOLE - x)
                    bottom += np.int64(source[_index(at + down + across)]) * x
                    total = top * (_WHOLE - y) + bottom * y + _ROUNDING
                    line[_index(column * channels + channel)] = total >> (2 * _BITS)
            _fill_row(line, exists, channels, fill)


@kernel(_steps)
def blend_floats(
    old: Rasters,
    new: Rasters,
    matrices: np.ndarray,
    operations: np.ndarray,
    fill: Any,
    has_gaps: bool,
) -> None:
    """Gives each new cell the weighted mean of the four cells around its source.

    With `has_gaps`, a cell is NaN if its nearest source is, and NaN takes no part elsewhere.
    """
    for example in range(len(matrices)):
        source, old_height, old_width, channels = _raster(old, example)
        target, height, width, _ = _raster(new, example)
        ys, xs, exists = _row_of_points(width)
        fine_ys, fine_xs = np.empty(width, np.int32), np.empty(width, np.int32)
        for row in range(height):
            _find_sources(row, height, matrices[example], operations, ys, xs, exists)
            _subdivide(ys, old_height, fine_ys)
            _subdivide(xs, old_width, fine_xs)
            line = target[row * width * channels :][: width * channels]
            for column in range(width):
                first, down, across, y, x = _corners(
                    fine_ys[column], fine_xs[column], old_width, channels
                )
                below, right = np.float32(y) / _SUBDIVISIONS, np.float32(x) / _SUBDIVISIONS
                above, left = _ONE - below, _ONE - right
                weights = (above * left, above * right, below * left, below * right)
                for channel in range(channels):
                    at = first + channel
                    values = (
                        source[_index(at)],
                        source[_index(at + across)],
                        source[_index(at + down)],
                        source[_index(at + down + across)],
                    )
                    mean = values[0] * weights[0] + values[1] * weights[1]
                    mean = mean + values[2] * weights[2] + values[3] * weights[3]
                    if has_gaps and np.isnan(mean):
                        cell = _cell(ys[column], old_height) * old_width
                        cell += _cell(xs[column], old_width)
                        mean = source[_index(cell * channels + channel)]
                        if not np.isnan(mean):
                            mean = _mean_without_gaps(values, weights)
                    line[_index(column * channels + channel)] = mean
            _fill_row(line, exists, channels, fill)


@subroutine
def _find_sources(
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
        ys[column] = (np.float32(row) + _HALF) / np.float32(height)
        xs[column] = (np.float32(np.int32(column)) + _HALF) / np.float32(width)
        exists[column] = True
    used = 0
    for operation in operations:
        if operation in (MULTIPLY, PROJECT):
            _multiply(matrices[used], operation == PROJECT, ys, xs)
            used += 1
        elif operation == REFLECT:
            for column in range(width):
                ys[column] = abs(ys[column] - _TWO * np.floor(ys[column] * _HALF + _HALF))
                xs[column] = abs(xs[column] - _TWO * np.floor(xs[column] * _HALF + _HALF))
        else:
            for column in range(width):
                y, x = _clip(ys[column], _ONE), _clip(xs[column], _ONE)
                exists[column] &= (operation == CLIP) | ((y == ys[column]) & (x == xs[column]))
                ys[column], xs[column] = y, x


@subroutine
def _multiply(matrix: np.ndarray, is_projective: bool, ys: np.ndarray, xs: np.ndarray) -> None:
    y_row = (matrix[0, 0], matrix[0, 1], matrix[0, 2])
    x_row = (matrix[1, 0], matrix[1, 1], matrix[1, 2])
    depth_row = (matrix[2, 0], matrix[2, 1], matrix[2, 2])
    for column in range(len(ys)):
        y, x = ys[column], xs[column]
        ys[column] = y_row[0] * y + y_row[2] + y_row[1] * x
        xs[column] = x_row[0] * y + x_row[2] + x_row[1] * x
        if is_projective:
            depth = depth_row[0] * y + depth_row[2] + depth_row[1] * x
            ys[column] /= depth
            xs[column] /= depth


@subroutine
def _subdivide(positions: np.ndarray, length: int, fine: np.ndarray) -> None:
    """Measures positions from the centre of the first cell, in subdivisions of a cell."""
    for column in range(len(positions)):
        position = (positions[column] * np.float32(length) - _HALF) * _SUBDIVISIONS + _HALF
        fine[column] = min(np.int32(_clip(position, _FARTHEST)), (length - 1) * _WHOLE)


@subroutine
def _corners(fine_y: int, fine_x: int, width: int, channels: int) -> tuple[int, int, int, int, int]:
    """Finds the four cells around a position.

    Returns:
        Where the first lies, how far on the one below and the one beside it lie, and the weights
        of those two. One that has no weight is not reached for, since it may be past the edge.
    """
    y, x = np.int64(fine_y), np.int64(fine_x)
    first = ((y >> _BITS) * width + (x >> _BITS)) * channels
    y, x = y & (_WHOLE - 1), x & (_WHOLE - 1)
    return first, width * channels if y else 0, channels if x else 0, y, x


@subroutine
def _mean_without_gaps(values: tuple[Any, ...], weights: tuple[Any, ...]) -> Any:
    total = total_weight = np.float64(0)
    for corner in range(4):
        if weights[corner] > 0 and not np.isnan(values[corner]):
            total += np.float64(values[corner]) * weights[corner]
            total_weight += weights[corner]
    return total / total_weight


@subroutine
def _fill_row(line: np.ndarray, exists: np.ndarray, channels: int, fill: Any) -> None:
    for column in range(len(exists)):
        if not exists[column]:
            for channel in range(channels):
                line[_index(column * channels + channel)] = fill


@subroutine
def _cell(position: Any, length: int) -> Any:
    return min(np.int64(np.int32(_clip(position * np.float32(length), _FARTHEST))), length - 1)


@subroutine
def _clip(value: Any, highest: Any) -> Any:
    """Holds a value from 0 to `highest`. NaN becomes 0, so that no index is ever wild."""
    value = value if value > _ZERO else _ZERO
    return value if value < highest else highest


@subroutine
def _index(number: Any) -> Any:
    """Makes an index unsigned, which spares Numba its test for counting from the end."""
    return np.uint64(number)


@subroutine
def _raster(rasters: Rasters, example: int) -> tuple[np.ndarray, int, int, int]:
    values, offsets, shapes = rasters
    raster = values[offsets[example] : offsets[example + 1]]
    return raster, shapes[example, 0], shapes[example, 1], shapes[example, 2]


@subroutine
def _row_of_points(width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.bool_)
