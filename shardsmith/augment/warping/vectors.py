"""Turns vectors and directions as a warp turns the picture. Lengths stay as they are.

A vector is (right, up). A direction is in degrees, clockwise from up.
"""

import math
from typing import NamedTuple

import tensorflow as tf

from shardsmith.augment.tensors import Size, as_floats, float32
from shardsmith.augment.warping.warp import Points, Warp, cell_centres


class _Jacobian(NamedTuple):
    """Holds how many cells a cell's source moves along y and x, for a step down or across."""

    y_down: tf.Tensor
    y_across: tf.Tensor
    x_down: tf.Tensor
    x_across: tf.Tensor


def turn_vectors(vectors: tf.Tensor, warp: Warp, old_size: Size, new_size: Size) -> tf.Tensor:
    """Turns [batch, height, width, 2] vectors, which have been moved to their new cells."""
    jacobian = _jacobian(warp, old_size, new_size, vectors.dtype)
    right, up = _turn(vectors[..., 0], vectors[..., 1], jacobian, warp.is_exact)
    return tf.stack([right, up], axis=-1)


def directions_as_vectors(directions: tf.Tensor) -> tf.Tensor:
    """Returns unit vectors, which can be interpolated. Halfway from 350 to 10 is not 180."""
    radians = as_floats(directions) * (math.pi / 180)
    return tf.concat([tf.sin(radians), tf.cos(radians)], axis=-1)


def vectors_as_directions(vectors: tf.Tensor) -> tf.Tensor:
    """Returns the directions of vectors, from 0 up to 360."""
    return _degrees(vectors[..., 0], vectors[..., 1]) % 360 % 360  # A tiny negative gives 360.


def turn_directions_exactly(
    directions: tf.Tensor, warp: Warp, old_size: Size, new_size: Size
) -> tf.Tensor:
    """Turns directions by an exact warp, without the rounding that trigonometry would add."""
    directions = as_floats(directions)
    jacobian = _jacobian(warp, old_size, new_size, directions.dtype)
    zeros = tf.zeros_like(directions[..., 0])
    ones = tf.ones_like(zeros)
    north = tf.round(_degrees(*_turn(zeros, ones, jacobian, is_exact=True)))
    east = tf.round(_degrees(*_turn(ones, zeros, jacobian, is_exact=True)))
    handedness = tf.sign(180 - (east - north) % 360)  # A mirror makes it -1.
    return (north + directions * handedness) % 360


def _degrees(right: tf.Tensor, up: tf.Tensor) -> tf.Tensor:
    return tf.atan2(right, up)[..., None] * (180 / math.pi)


def _turn(
    right: tf.Tensor, up: tf.Tensor, jacobian: _Jacobian, is_exact: bool
) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the new (right, up) of vectors, by the inverse of the Jacobian."""
    down = -up
    determinant = jacobian.y_down * jacobian.x_across - jacobian.y_across * jacobian.x_down
    handedness = tf.sign(determinant)  # Its size only scales lengths, which are restored below.
    new_down = (jacobian.x_across * down - jacobian.y_across * right) * handedness
    new_right = (jacobian.y_down * right - jacobian.x_down * down) * handedness
    if not is_exact:
        stretch = tf.sqrt(tf.math.divide_no_nan(down**2 + right**2, new_down**2 + new_right**2))
        new_down *= stretch
        new_right *= stretch
    return new_right, -new_down


def _jacobian(warp: Warp, old_size: Size, new_size: Size, dtype: tf.DType) -> _Jacobian:
    """Measures the warp's slopes across each cell of the output."""
    y, x = cell_centres(new_size)
    half_height = 0.5 / float32(new_size.height)
    half_width = 0.5 / float32(new_size.width)
    below = _source_in_cells(Points(y + half_height, x), warp, old_size)
    above = _source_in_cells(Points(y - half_height, x), warp, old_size)
    right = _source_in_cells(Points(y, x + half_width), warp, old_size)
    left = _source_in_cells(Points(y, x - half_width), warp, old_size)
    slopes = [below.y - above.y, right.y - left.y, below.x - above.x, right.x - left.x]
    if warp.is_exact:
        slopes = [tf.round(slope) for slope in slopes]
    return _Jacobian(*(tf.cast(slope, dtype) for slope in slopes))


def _source_in_cells(points: Points, warp: Warp, old_size: Size) -> Points:
    for link in warp.links_from_output():
        points = link.backward(points)
    return Points(points.y * float32(old_size.height), points.x * float32(old_size.width))
