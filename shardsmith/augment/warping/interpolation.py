"""Reads [batch, height, width, channels] rasters at points that lie between their cells."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import tensorflow as tf

from shardsmith.augment.tensors import Length, Size, dimensions, float32
from shardsmith.augment.warping.warp import Points

_SUBDIVISIONS = 1024.0  # Of a cell. Rounding to these leaves a cell that has not moved exact.


class Cells(NamedTuple):
    """Holds a batch of rasters as one list of cells, so that their size need not be a shape.

    Attributes:
        values: [cells, channels], which may go on past the last example.
    """

    values: tf.Tensor
    batch_size: Length
    size: Size

    @classmethod
    def of(cls, raster: tf.Tensor) -> "Cells":
        batch_size, height, width, channels = dimensions(raster)
        values = tf.reshape(raster, [batch_size * height * width, channels])
        return cls(values, batch_size, Size(height, width))


class _Neighbour(NamedTuple):
    """Holds, for each point, a row or a column beside it, and the weight of that."""

    index: tf.Tensor
    weight: tf.Tensor


def nearest(raster: Cells, points: Points) -> tf.Tensor:
    """Returns the value of the cell in which each point lies."""
    height, width = raster.size
    rows = _cell_index(points.y * float32(height), height)
    columns = _cell_index(points.x * float32(width), width)
    return _gather(raster, rows, columns)


def bilinear(raster: Cells, points: Points) -> tf.Tensor:
    """Returns the weighted mean of the four cells around each point, as floats."""
    total = tf.zeros((), _float_type(raster))
    for values, weight in _four_neighbours(raster, points):
        total += values * weight
    return total


def bilinear_with_gaps(raster: Cells, points: Points) -> tf.Tensor:
    """Interpolates like `bilinear`, but keeps NaN from spreading.

    A point is NaN if its nearest cell is. Elsewhere, NaN takes no part in the mean.
    """
    dtype = _float_type(raster)
    zero = tf.zeros((), dtype)
    total = total_weight = zero
    for values, weight in _four_neighbours(raster, points):
        takes_part = ~tf.math.is_nan(values) & (weight > 0)
        weight = tf.where(takes_part, weight, zero)
        total += tf.where(takes_part, values, zero) * weight
        total_weight += weight
    is_gap = tf.math.is_nan(nearest(raster, points))
    return tf.where(is_gap, tf.constant(math.nan, dtype), total / total_weight)


def area_mean(raster: Cells, points: Points, spans: tf.Tensor, has_gaps: bool) -> tf.Tensor:
    """Returns the mean of a rectangle around each point. Spans of 1 give what `bilinear` does.

    Args:
        raster: The cells to read.
        points: The centres of the rectangles.
        spans: [batch, 2], the height and the width of each example's rectangles, in cells.
        has_gaps: Whether NaN is treated as in `bilinear_with_gaps`.
    """
    dtype = _float_type(raster)
    zero = tf.zeros((), dtype)
    height, width = raster.size
    y_span, x_span = tf.unstack(spans[..., None, None], axis=1)
    top = _rounded(points.y * float32(height) - y_span / 2)
    left = _rounded(points.x * float32(width) - x_span / 2)
    rows, columns = tf.unstack(tf.cast(tf.math.ceil(tf.reduce_max(spans, axis=0)), tf.int32) + 1)

    def add_cell(index: tf.Tensor, total: tf.Tensor, total_weight: tf.Tensor) -> tuple[Any, ...]:
        row = _covered_cell(top, y_span, index // columns, height)
        column = _covered_cell(left, x_span, index % columns, width)
        values = tf.cast(_gather(raster, row.index, column.index), dtype)
        weight = tf.cast(row.weight * column.weight, dtype)
        if raster.values.dtype.is_floating:  # Neither NaN nor infinity vanishes at a weight of 0.
            takes_part = (weight > 0) & ~(tf.math.is_nan(values) & has_gaps)
            values, weight = tf.where(takes_part, values, zero), tf.where(takes_part, weight, zero)
        return index + 1, total + values * weight, total_weight + weight

    closest = tf.cast(nearest(raster, points), dtype)
    start = (tf.constant(0), tf.zeros_like(closest), tf.zeros_like(closest))
    _, total, total_weight = tf.while_loop(
        lambda index, *_: index < rows * columns,
        lambda *state: tuple(map(_with_shape_of, add_cell(*state), state)),
        start,
        parallel_iterations=1,  # Each turn holds whole rasters.
    )
    return tf.where(tf.math.is_nan(closest), closest, total / total_weight)


def _with_shape_of(new: tf.Tensor, old: tf.Tensor) -> tf.Tensor:
    return tf.ensure_shape(new, old.shape)


def _covered_cell(start: tf.Tensor, span: tf.Tensor, step: tf.Tensor, length: Length) -> _Neighbour:
    """Returns the cell some steps into each stretch, and the share of it that is covered."""
    cell = tf.floor(start) + float32(step)
    covered = tf.minimum(cell + 1, start + span) - tf.maximum(cell, start)
    return _Neighbour(_cell_index(cell, length), tf.maximum(covered, 0)[..., None])


def _four_neighbours(raster: Cells, points: Points) -> Iterator[tuple[tf.Tensor, tf.Tensor]]:
    """Yields the values and the weights of each of the four cells around the points."""
    dtype = _float_type(raster)
    height, width = raster.size
    rows = _two_neighbours(points.y, height, dtype)
    columns = _two_neighbours(points.x, width, dtype)
    for row, column in itertools.product(rows, columns):
        values = tf.cast(_gather(raster, row.index, column.index), dtype)
        yield values, row.weight * column.weight


def _two_neighbours(position: tf.Tensor, length: Length, dtype: tf.DType) -> list[_Neighbour]:
    """Returns the cells before and after each position, along one axis."""
    rounded = _rounded(position * float32(length) - 0.5)
    before = tf.floor(rounded)
    weight_after = tf.cast(rounded - before, dtype)[..., None]
    return [
        _Neighbour(_cell_index(before, length), 1 - weight_after),
        _Neighbour(_cell_index(before + 1, length), weight_after),
    ]


def _rounded(position_in_cells: tf.Tensor) -> tf.Tensor:
    return tf.floor(position_in_cells * _SUBDIVISIONS + 0.5) * (1 / _SUBDIVISIONS)


def _float_type(raster: Cells) -> tf.DType:
    return tf.float64 if raster.values.dtype == tf.float64 else tf.float32


def _cell_index(position_in_cells: tf.Tensor, length: Length) -> tf.Tensor:
    return tf.clip_by_value(tf.cast(position_in_cells, tf.int32), 0, length - 1)


def _gather(raster: Cells, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Looks up cells of every example at once."""
    height, width = raster.size
    first_rows = tf.range(raster.batch_size)[:, None, None] * height
    return tf.gather(raster.values, (first_rows + rows) * width + columns)
