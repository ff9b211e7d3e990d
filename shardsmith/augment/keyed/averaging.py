"""Shrinks rasters with a kernel, as `area_mean` in `warping/interpolation.py` does."""

from typing import Any

import numpy as np

from shardsmith.augment.keyed.resampling import Rasters, raster_of
from shardsmith.augment.keyed.sources import HALF, cell_at, find_sources, row_of_points
from shardsmith.core.kernels import kernel, subroutine

_SUBDIVISIONS = np.float32(1024)  # Positions are rounded to these parts of a cell.

_index = np.uint64  # An unsigned index spares Numba its test for counting from the end.


@kernel(lambda old, new, *_: 5 * len(old[0]) + 20 * len(new[0]))
def average_areas(
    old: Rasters,
    new: Rasters,
    matrices: np.ndarray,
    operations: np.ndarray,
    fill: Any,
    spans: np.ndarray,
    has_gaps: bool,
    rounding: float,
) -> None:
    """Gives each new cell the mean of a rectangle around its source.

    The first arguments are those of the kernels in `resampling.py`. `spans` has the height and the
    width of each example's rectangles. `rounding` is added to each mean: 0.5 for integers.
    """
    for example in range(len(matrices)):
        source, old_height, old_width, channels = raster_of(old, example)
        target, height, width, _ = raster_of(new, example)
        y_span, x_span = spans[example, 0], spans[example, 1]
        ys, xs, exists = row_of_points(width)
        rows, y_weights = _room_for_cells(y_span)
        columns, x_weights = _room_for_cells(x_span)
        for row in range(height):
            find_sources(row, height, matrices[example], operations, ys, xs, exists)
            for column in range(width):
                first = (row * width + column) * channels
                if not exists[column]:
                    target[first : first + channels] = fill
                    continue
                y, x = ys[column], xs[column]
                down = _cover(y, y_span, old_height, old_width * channels, rows, y_weights)
                across = _cover(x, x_span, old_width, channels, columns, x_weights)
                for channel in range(channels):
                    total = total_weight = 0.0
                    for i in range(down):
                        for j in range(across):
                            value = np.float64(source[_index(rows[i] + columns[j] + channel)])
                            if not (has_gaps and np.isnan(value)):
                                weight = y_weights[i] * x_weights[j]
                                total += value * weight
                                total_weight += weight
                    nearest = source[cell_at(y, x, old_height, old_width) * channels + channel]
                    is_gap = has_gaps and np.isnan(nearest)
                    target[first + channel] = nearest if is_gap else total / total_weight + rounding


@subroutine
def _room_for_cells(span: Any) -> tuple[np.ndarray, np.ndarray]:
    return np.empty(int(span) + 2, np.int64), np.empty(int(span) + 2, np.float64)


@subroutine
def _cover(
    position: Any, span: Any, length: int, stride: int, offsets: np.ndarray, weights: np.ndarray
) -> int:
    """Lists where the cells that a stretch covers lie, and the share of each. Returns how many."""
    unrounded = position * np.float32(length) - span * HALF
    start = np.float64(np.floor(unrounded * _SUBDIVISIONS + HALF) / _SUBDIVISIONS)
    stop = start + np.float64(span)
    first = np.int64(np.floor(start))
    count = min(np.int64(np.ceil(stop)) - first, len(offsets))
    for step in range(count):
        cell = first + step
        offsets[step] = min(max(cell, 0), length - 1) * stride
        weights[step] = min(cell + 1, stop) - max(cell, start)
    return count
