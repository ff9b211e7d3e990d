"""Shrinks rasters with kernels, as `area_mean` in `warping/interpolation.py` does.

Their first arguments are those of the kernels in `resampling.py`. `spans` has the height and the
width, in old cells, that each example's new cells cover.
"""

from typing import Any

import numpy as np

from shardsmith.augment.keyed.resampling import (
    MOST_BYTE_CHANNELS,
    Rasters,
    raster_of,
    with_spare_word,
    without_filled_ends,
)
from shardsmith.augment.keyed.sources import HALF, ONE, cell_at, clip, find_sources, row_of_points
from shardsmith.core.intrinsics import load_word
from shardsmith.core.kernels import kernel, subroutine

_SUBDIVISIONS = np.float32(1024)  # Positions are rounded to these parts of a cell.

_WEIGHT_BITS = 12  # A byte times such a weight for each axis just fits 32 bits.

_index = np.uint64  # An unsigned index spares Numba its test for counting from the end.


def _steps(old: Rasters, new: Rasters, *_: Any) -> int:
    return 5 * len(old[0]) + 20 * len(new[0])


@kernel(_steps)
def average_floats(
    old: Rasters,
    new: Rasters,
    matrices: np.ndarray,
    operations: np.ndarray,
    fill: Any,
    spans: np.ndarray,
    has_gaps: bool,
) -> None:
    """Gives each new cell the mean of a rectangle around its source."""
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
                    target[first + channel] = nearest if is_gap else total / total_weight


@kernel(_steps)
def average_bytes(
    old: Rasters,
    new: Rasters,
    matrices: np.ndarray,
    operations: np.ndarray,
    fill: Any,
    spans: np.ndarray,
) -> None:
    """Averages like `average_floats`, and rounds. It takes a cell's channels at once, for speed."""
    for example in range(len(matrices)):
        raster, old_height, old_width, channels = raster_of(old, example)
        target, height, width, _ = raster_of(new, example)
        source = with_spare_word(raster)
        y_span, x_span = spans[example, 0], spans[example, 1]
        ys, xs, exists = row_of_points(width)
        rows, y_weights = _room_for_rows(y_span, width)
        columns, x_weights = _room_for_rows(x_span, width)
        cells = np.empty(width, np.uint32)
        totals = np.empty((MOST_BYTE_CHANNELS, width), np.uint32)
        target[:] = fill
        for row in range(height):
            find_sources(row, height, matrices[example], operations, ys, xs, exists)
            start, stop = without_filled_ends(exists)
            count, shown = stop - start, exists[start:stop]
            _cover_row(ys[start:stop], y_span, old_height, old_width * channels, rows, y_weights)
            _cover_row(xs[start:stop], x_span, old_width, channels, columns, x_weights)
            totals[:] = 1 << (2 * _WEIGHT_BITS - 1)  # A half, so that the means are rounded.
            for i in range(len(rows)):
                for j in range(len(columns)):
                    for column in range(count):
                        word = load_word(source, rows[i, column] + columns[j, column])
                        cells[column] = word & np.uint64(0xFFFFFFFF)
                    _add_cells(cells[:count], y_weights[i], x_weights[j], totals)
            line = target[(row * width + start) * channels :]
            for channel in range(channels):
                for column in range(count):
                    if shown[column]:
                        mean = totals[channel, column] >> np.uint32(2 * _WEIGHT_BITS)
                        line[_index(column * channels + channel)] = mean


@subroutine
def _add_cells(
    cells: np.ndarray, y_weights: np.ndarray, x_weights: np.ndarray, totals: np.ndarray
) -> None:
    """Adds each byte of each cell, with its weight, to the totals of its channel."""
    first, second, third, fourth = totals[0], totals[1], totals[2], totals[3]
    for column in range(len(cells)):
        cell, weight = np.int64(cells[column]), np.int64(y_weights[column]) * x_weights[column]
        first[column] += (cell & 0xFF) * weight
        second[column] += (cell >> 8 & 0xFF) * weight
        third[column] += (cell >> 16 & 0xFF) * weight
        fourth[column] += (cell >> 24) * weight


@subroutine
def _room_for_rows(span: Any, width: int) -> tuple[np.ndarray, np.ndarray]:
    shape = (int(np.ceil(span)) + 1, width)
    return np.empty(shape, np.int64), np.empty(shape, np.int32)


@subroutine
def _cover_row(
    positions: np.ndarray,
    span: Any,
    length: int,
    stride: int,
    offsets: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Does for a row what `_cover` does for a point, with whole weights that have one sum."""
    scale = np.float32(1 << _WEIGHT_BITS) / span
    for step in range(len(offsets)):
        for point in range(len(positions)):
            start = positions[point] * np.float32(length) - span * HALF
            cell = np.floor(start) + np.float32(step)
            before = np.int32(clip(cell - start, span) * scale + HALF)
            through = np.int32(clip(cell + ONE - start, span) * scale + HALF)
            number = min(np.int32(clip(cell, np.float32(length))), np.int32(length - 1))
            offsets[step, point] = np.int64(number) * stride
            weights[step, point] = through - before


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
    first = int(np.floor(start))
    count = min(int(np.ceil(stop) - first), len(offsets))
    for step in range(count):
        cell = first + step
        offsets[step] = min(max(cell, 0), length - 1) * stride
        weights[step] = min(cell + 1, stop) - max(cell, start)
    return count
