"""Resamples rasters of any sizes with kernels, by the rules of `warping/interpolation.py`.

The kernels share their first arguments:

- `old` and `new` are flat values, and each example's start and [height, width, channels].
- `matrices` is [examples, count, 3, 3], in the order in which `operations` uses them.
- `operations` lists what takes the centre of a new cell to its source (`sources.py`).
- `fill` is the value of the cells that have no source.
"""

from typing import Any, TypeAlias

import numpy as np

from shardsmith.augment.keyed.sources import (
    HALF,
    ONE,
    cell_at,
    find_sources,
    neighbours,
    row_of_points,
)
from shardsmith.core.intrinsics import WORD_BYTES, copy_bytes, load_word, store_word
from shardsmith.core.kernels import kernel, subroutine

Rasters: TypeAlias = tuple[np.ndarray, np.ndarray, np.ndarray]

MOST_BYTE_CHANNELS = WORD_BYTES // 2  # `blend_bytes` reads two cells as one word.

_index = np.uint64  # An unsigned index spares Numba its test for counting from the end.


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
        source, old_height, old_width, channels = raster_of(old, example)
        target, height, width, _ = raster_of(new, example)
        ys, xs, exists = row_of_points(width)
        cells = np.empty(width, np.int64)
        first = down = across = 0
        is_even = False  # Whether the sources of all the rows that are left lie at even steps.
        for row in range(height):
            line = target[row * width * channels :][: width * channels]
            if is_even:
                _copy_evenly(source, first + row * down, across, channels, line)
                continue
            find_sources(row, height, matrices[example], operations, ys, xs, exists)
            for column in range(width):
                cells[column] = cell_at(ys[column], xs[column], old_height, old_width) * channels
            for channel in range(channels):
                for column in range(width):
                    value = source[_index(cells[column] + channel)]
                    line[_index(column * channels + channel)] = value if exists[column] else fill
            # What an exact warp shows is a rectangle, so its corners tell whether any is filled.
            if is_exact and row == 0 and exists[0] and exists[-1]:
                find_sources(height - 1, height, matrices[example], operations, ys, xs, exists)
                first, across = cells[0], cells[min(1, width - 1)] - cells[0]
                last = cell_at(ys[0], xs[0], old_height, old_width) * channels
                down = (last - first) // max(1, height - 1)
                end = last + across * (width - 1)
                is_even = exists[0] and exists[-1] and 0 <= end < len(source)
                is_even &= cells[-1] == first + across * (width - 1)
                is_even &= last == first + down * (height - 1)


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
        source, old_height, old_width, channels = raster_of(old, example)
        target, height, width, _ = raster_of(new, example)
        ys, xs, exists = row_of_points(width)
        firsts, belows, rights = _row_of_corners(width)
        for row in range(height):
            find_sources(row, height, matrices[example], operations, ys, xs, exists)
            _find_corners(ys, xs, old_height, old_width, channels, firsts, belows, rights)
            for column in range(width):
                weights = _weights(belows[column], rights[column])
                down = old_width * channels if belows[column] else 0
                across = channels if rights[column] else 0
                for channel in range(channels):
                    at = firsts[column] + channel
                    values = (
                        source[_index(at)],
                        source[_index(at + across)],
                        source[_index(at + down)],
                        source[_index(at + down + across)],
                    )
                    mean = _mean(values, weights)
                    if has_gaps and np.isnan(mean):
                        nearest = cell_at(ys[column], xs[column], old_height, old_width)
                        if not np.isnan(source[nearest * channels + channel]):
                            mean = _mean_without_gaps(values, weights)
                    at = (row * width + column) * channels + channel
                    target[_index(at)] = mean if exists[column] else fill


@kernel(_steps)
def blend_bytes(
    old: Rasters, new: Rasters, matrices: np.ndarray, operations: np.ndarray, fill: Any
) -> None:
    """Blends like `blend_floats`, and rounds. It takes a cell's channels at once, for speed."""
    for example in range(len(matrices)):
        raster, old_height, old_width, channels = raster_of(old, example)
        target, height, width, _ = raster_of(new, example)
        source = with_spare_word(raster)
        ys, xs, exists = row_of_points(width)
        firsts, belows, rights = _row_of_corners(width)
        tops, bottoms = np.empty(width, np.uint64), np.empty(width, np.uint64)
        cells = np.empty(width, np.uint32)
        line = np.empty(width * channels + WORD_BYTES, np.uint8)
        filled = np.uint32(np.int64(fill) * 0x01010101)
        cell_bits = np.uint64(8 * channels)
        target[:] = fill
        for row in range(height):
            find_sources(row, height, matrices[example], operations, ys, xs, exists)
            start, stop = without_filled_ends(exists)
            count, shown = stop - start, exists[start:stop]
            _find_corners(
                ys[start:stop],
                xs[start:stop],
                old_height,
                old_width,
                channels,
                firsts,
                belows,
                rights,
            )
            for column in range(count):
                down = old_width * channels if belows[column] > 0 else 0
                tops[column] = load_word(source, firsts[column])
                bottoms[column] = load_word(source, firsts[column] + down)
            for column in range(count):
                top, bottom = tops[column], bottoms[column]
                corners = (top, top >> cell_bits, bottom, bottom >> cell_bits)
                cell = _blend_channels(corners, _weights(belows[column], rights[column]))
                cells[column] = cell if shown[column] else filled
            for column in range(count):
                store_word(line, column * channels, cells[column])
            copy_bytes(target, (row * width + start) * channels, line, 0, count * channels)


@subroutine
def with_spare_word(raster: np.ndarray) -> np.ndarray:
    """Returns a copy of some bytes, in which a word may be read at the last of them."""
    source = np.empty(len(raster) + WORD_BYTES, np.uint8)
    copy_bytes(source, 0, raster, 0, len(raster))
    return source


@subroutine
def without_filled_ends(exists: np.ndarray) -> tuple[int, int]:
    """Returns the first cell of a row that has a source, and the one after the last."""
    start, stop = 0, len(exists)
    while start < stop and not exists[_index(start)]:
        start += 1
    while start < stop and not exists[_index(stop - 1)]:
        stop -= 1
    return start, stop


@subroutine
def raster_of(rasters: Rasters, example: int) -> tuple[np.ndarray, int, int, int]:
    """Returns an example's values, height, width and channels."""
    values, starts, shapes = rasters
    height, width, channels = shapes[example, 0], shapes[example, 1], shapes[example, 2]
    return values[starts[example] :][: height * width * channels], height, width, channels


@subroutine
def _copy_evenly(
    source: np.ndarray, first: int, step: int, channels: int, line: np.ndarray
) -> None:
    """Copies cells that lie `step` values apart. The first two cases are the quickest."""
    if step == channels:
        for at in range(len(line)):
            line[at] = source[_index(first + at)]
    elif step == -1:
        for at in range(len(line)):
            line[at] = source[_index(first - at)]
    else:
        for channel in range(channels):
            for column in range(len(line) // channels):
                value = source[_index(first + column * step + channel)]
                line[_index(column * channels + channel)] = value


@subroutine
def _row_of_corners(width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.empty(width, np.int64), np.empty(width, np.float32), np.empty(width, np.float32)


@subroutine
def _find_corners(
    ys: np.ndarray,
    xs: np.ndarray,
    height: int,
    width: int,
    channels: int,
    firsts: np.ndarray,
    belows: np.ndarray,
    rights: np.ndarray,
) -> None:
    """Finds the first of the four cells around each point, and the weights of the far sides."""
    for point in range(len(ys)):
        row, belows[point] = neighbours(ys[point], height)
        column, rights[point] = neighbours(xs[point], width)
        firsts[point] = (np.int64(row) * width + np.int64(column)) * channels


@subroutine
def _weights(below: Any, right: Any) -> tuple[Any, ...]:
    above, left = ONE - below, ONE - right
    return above * left, above * right, below * left, below * right


@subroutine
def _mean(values: tuple[Any, ...], weights: tuple[Any, ...]) -> Any:
    top = values[0] * weights[0] + values[1] * weights[1]
    return top + values[2] * weights[2] + values[3] * weights[3]


@subroutine
def _mean_without_gaps(values: tuple[Any, ...], weights: tuple[Any, ...]) -> Any:
    total = total_weight = np.float64(0)
    for corner in range(4):
        if weights[corner] > 0 and not np.isnan(values[corner]):
            total += np.float64(values[corner]) * weights[corner]
            total_weight += weights[corner]
    return total / total_weight


@subroutine
def _blend_channels(corners: tuple[Any, ...], weights: tuple[Any, ...]) -> Any:
    """Blends four cells, each of which has its channels as the lowest bytes of a word."""
    cell = np.uint32(0)
    for shift in range(0, 8 * MOST_BYTE_CHANNELS, 8):
        values = (
            _byte(corners[0], shift),
            _byte(corners[1], shift),
            _byte(corners[2], shift),
            _byte(corners[3], shift),
        )
        rounded = np.uint32(np.int32(_mean(values, weights) + HALF))
        cell = np.uint32(cell | np.uint32(rounded << np.uint32(shift)))
    return cell


@subroutine
def _byte(word: Any, shift: int) -> Any:
    low_half = np.uint32(word & np.uint64(0xFFFFFFFF))
    return np.float32(np.int32((low_half >> np.uint32(shift)) & np.uint32(0xFF)))
