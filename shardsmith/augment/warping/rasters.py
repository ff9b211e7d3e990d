"""Applies a warp to each kind of target."""

import math
from typing import Any

import tensorflow as tf

from shardsmith.augment.warping.warp import Size, Warp, Window

_SUBDIVISIONS = 1024.0  # Of a cell. Rounding to these leaves a cell that has not moved exact.
_OUTLINE = [(y / 4, x / 4) for y in range(5) for x in range(5) if y in (0, 4) or x in (0, 4)]


def dimensions(values: tf.Tensor) -> list[Any]:
    """Ints where they are known, else tensors."""
    return [
        tf.shape(values)[axis] if size is None else size for axis, size in enumerate(values.shape)
    ]


def as_floats(values: tf.Tensor) -> tf.Tensor:
    return values if values.dtype == tf.float64 else tf.cast(values, tf.float32)


def as_type(floats: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    if dtype.is_unsigned:
        return tf.cast(tf.clip_by_value(floats + 0.5, 0, dtype.max), dtype)
    return (
        tf.cast(floats, dtype) if dtype.is_floating else tf.saturate_cast(tf.round(floats), dtype)
    )


def warped(values: tf.Tensor, kind: str, warp: Warp, size: Size, fill: Any) -> tf.Tensor:
    """`values` are [batch, height, width, channels]."""
    old = tuple(dimensions(values)[1:3])
    if warp.symmetry is not None and all(isinstance(side, int) for side in (*old, *size)):
        result, is_inside = _reoriented(values, warp.symmetry, size), None
    else:
        result, is_inside = _sampled(values, kind, warp, size)
    if kind == "vector":
        down, across = warp.turned(-result[..., 1], result[..., 0], old, size)
        result = tf.stack([across, -down], axis=-1)
    elif kind == "direction":
        result = _turned_directions(result, warp, old, size)
    result = result if result.dtype == values.dtype else as_type(result, values.dtype)
    if is_inside is not None:
        result = tf.where(is_inside[..., None], result, tf.constant(fill, values.dtype))
    known = [each if isinstance(each, int) else None for each in size]
    return tf.ensure_shape(result, [values.shape[0], *known, values.shape[3]])


def warped_boxes(boxes: tf.Tensor, warp: Warp) -> tuple[tf.Tensor, tf.Tensor]:
    """Boxes around the outlines' new places, and the share of each that is still in view."""
    share = tf.ones_like(boxes[..., 0])
    y, x = _outlines(boxes)
    for link in (*warp.links[1:], Window("fill")):
        if not isinstance(link, Window):
            y, x = link.forward(y, x)
            continue
        whole = tf.stack(
            [end(part, axis=2) for end in (tf.reduce_min, tf.reduce_max) for part in (y, x)], 2
        )
        boxes = tf.clip_by_value(whole, 0, 1)
        sides, full = (each[..., 2:] - each[..., :2] for each in (boxes, whole))
        is_in_view = tf.cast(boxes[..., :2] == whole[..., :2], tf.float32)  # If it has no area.
        share *= tf.reduce_prod(tf.where(full > 0, sides / full, is_in_view), axis=2)
        y, x = tf.clip_by_value(y, 0, 1), tf.clip_by_value(x, 0, 1)
    return boxes, share


def warped_points(points: tf.Tensor, warp: Warp) -> tf.Tensor:
    """A third column is visibility, and becomes 0 for a point that leaves the picture."""
    y, x = points[..., :1], points[..., 1:2]
    rest = points[..., 2:]
    for link in (*warp.links[1:], Window("fill")):
        y, x = link.forward(y, x)
        if isinstance(link, Window):
            rest *= tf.cast((y >= 0) & (y <= 1) & (x >= 0) & (x <= 1), rest.dtype)
    return tf.concat([y, x, rest], axis=2)


def _reoriented(values: tf.Tensor, symmetry: tf.Tensor, size: Size) -> tf.Tensor:
    """Moves whole rows, in about half the time that looking up each cell takes."""
    height, width = values.shape[1:3]
    swapped = tf.transpose(values, [0, 2, 1, 3])
    if height == width:
        values = tf.where(symmetry[:, 0, 0, None, None, None] == 0, swapped, values)
    elif height != size[0]:
        values = swapped
    runs_up, runs_left = tf.unstack(tf.reduce_sum(symmetry, axis=1) < 0, axis=1)
    rows = tf.range(size[0])
    values = tf.gather(values, tf.where(runs_up[:, None], rows[::-1], rows), batch_dims=1)
    return tf.where(runs_left[:, None, None, None], tf.reverse(values, [2]), values)


def _sampled(
    values: tf.Tensor, kind: str, warp: Warp, size: Size
) -> tuple[tf.Tensor, tf.Tensor | None]:
    """Also which cells have a source, if some may not."""
    y, x, is_inside = warp.sources(size)
    if warp.is_exact or kind == "mask":
        axes = zip((y, x), dimensions(values)[1:3], strict=True)
        cells = (_cell(place * tf.cast(count, tf.float32), count) for place, count in axes)
        return _at(values, *cells), is_inside
    has_gaps = kind != "image" and values.dtype.is_floating
    if kind == "direction":  # Halfway from 350 to 10 degrees is not 180.
        angles = as_floats(values) * (math.pi / 180)
        values = tf.concat([tf.sin(angles), tf.cos(angles)], axis=-1)
    return _bilinear(values, y, x, has_gaps), is_inside


def _outlines(boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    down, across = tf.unstack(tf.constant(_OUTLINE), axis=1)
    top, left, bottom, right = tf.split(boxes, 4, axis=2)
    return top + (bottom - top) * down, left + (right - left) * across


def _cell(position: tf.Tensor, size: Any) -> tf.Tensor:
    return tf.clip_by_value(tf.cast(position, tf.int32), 0, size - 1)


def _at(values: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    count, height, width, channels = dimensions(values)
    firsts = tf.range(count)[:, None, None] * height
    return tf.gather(tf.reshape(values, [-1, channels]), (firsts + rows) * width + columns)


def _bilinear(values: tf.Tensor, y: tf.Tensor, x: tf.Tensor, has_gaps: bool) -> tf.Tensor:
    """With gaps, a cell is NaN where its nearest source is, and NaN takes no part elsewhere."""
    dtype = tf.float64 if values.dtype == tf.float64 else tf.float32
    neighbours, nearest = [], []
    for place, size in zip((y, x), dimensions(values)[1:3], strict=True):
        scaled = place * tf.cast(size, tf.float32)
        position = tf.floor((scaled - 0.5) * _SUBDIVISIONS + 0.5) * (1 / _SUBDIVISIONS)
        weight = tf.cast(position - (before := tf.floor(position)), dtype)[..., None]
        neighbours.append([(_cell(before, size), 1 - weight), (_cell(before + 1, size), weight)])
        nearest.append(_cell(scaled, size))
    total = weights = tf.zeros((), dtype)
    for rows, row_weight in neighbours[0]:
        for columns, column_weight in neighbours[1]:
            found, weight = tf.cast(_at(values, rows, columns), dtype), row_weight * column_weight
            if has_gaps:
                counts = ~tf.math.is_nan(found) & (weight > 0)
                found, weight = (
                    tf.where(counts, each, tf.zeros((), dtype)) for each in (found, weight)
                )
            total, weights = total + found * weight, weights + weight
    if not has_gaps:
        return total
    return tf.where(
        tf.math.is_nan(_at(values, *nearest)), tf.constant(math.nan, dtype), total / weights
    )


def _turned_directions(found: tf.Tensor, warp: Warp, old: Size, new: Size) -> tf.Tensor:
    """Degrees clockwise from up. An exact warp gives them as they were; others as unit vectors."""

    def degrees(right: tf.Tensor, up: tf.Tensor) -> tf.Tensor:
        down, across = warp.turned(-up, right, old, new)
        return tf.atan2(across, -down)[..., None] * (180 / math.pi)

    if not warp.is_exact:
        return degrees(found[..., 0], found[..., 1]) % 360 % 360  # A tiny negative gives 360.
    zero = tf.zeros_like(as_floats(found[..., 0]))
    north, east = tf.round(degrees(zero, zero + 1)), tf.round(degrees(zero + 1, zero))
    return (north + as_floats(found) * tf.sign(180 - (east - north) % 360)) % 360
