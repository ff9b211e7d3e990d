"""Moves the cells of images, masks, grids, vectors and directions with a warp."""

from typing import Any, NamedTuple

import tensorflow as tf

from shardsmith.augment.kinds import MASKS
from shardsmith.augment.tensors import Size, as_type, raster_size
from shardsmith.augment.warping import antialiasing, interpolation, vectors
from shardsmith.augment.warping.warp import Points, Warp, Window, cell_centres


class _Sources(NamedTuple):
    """Holds where each cell of the output comes from.

    Attributes:
        points: Positions in the input.
        exist: False for the cells that get the fill. None if no cell can.
    """

    points: Points
    exist: tf.Tensor | None


def warp_raster(raster: tf.Tensor, kind: str, warp: Warp, size: Size, fill: Any) -> tf.Tensor:
    """Returns a raster as a warp leaves it, in its own type.

    Args:
        raster: [batch, height, width, channels].
        kind: The kind of target that it is.
        warp: The steps to follow.
        size: The size of the result.
        fill: The value of cells that have no source.
    """
    old_size = raster_size(raster)
    symmetry = warp.symmetry()
    if symmetry is not None and old_size.is_static and size.is_static:
        warped = _mirror_and_turn(raster, symmetry, size)
        has_source = None
    else:
        points, has_source = _find_sources(warp, size)
        warped = _sample(raster, kind, points, warp, size)

    if kind == "vector":
        warped = vectors.turn_vectors(warped, warp, old_size, size)
    elif kind == "direction" and warp.is_exact:
        warped = vectors.turn_directions_exactly(warped, warp, old_size, size)
    elif kind == "direction":  # It was sampled as unit vectors.
        warped = vectors.vectors_as_directions(vectors.turn_vectors(warped, warp, old_size, size))

    if warped.dtype != raster.dtype:
        warped = as_type(warped, raster.dtype)
    if has_source is not None:
        warped = tf.where(has_source[..., None], warped, tf.constant(fill, raster.dtype))
    height, width = (side if isinstance(side, int) else None for side in size)
    return tf.ensure_shape(warped, [raster.shape[0], height, width, raster.shape[3]])


def _find_sources(warp: Warp, size: Size) -> _Sources:
    """Follows the centre of each output cell back through the warp."""
    points = cell_centres(size)
    exist = None
    has_moved = False  # Until they move, all the points are in view.
    for link in warp.links_from_output():
        if not isinstance(link, Window):
            points = link.backward(points)
            has_moved = True
        elif has_moved and link.border == "fill":
            exist = points.are_in_view() if exist is None else points.are_in_view() & exist
            points = points.clipped()
        elif has_moved and not warp.is_exact:  # An exact warp passes an edge only to pad.
            points = points.reflected() if link.border == "reflect" else points.clipped()
    return _Sources(points, exist)


def _sample(raster: tf.Tensor, kind: str, points: Points, warp: Warp, size: Size) -> tf.Tensor:
    """Reads a raster at some points, with the interpolation that suits its kind."""
    if warp.is_exact or kind in MASKS:
        return interpolation.nearest(raster, points)
    may_have_gaps = kind != "image" and raster.dtype.is_floating
    if kind == "direction":
        raster = vectors.directions_as_vectors(raster)
    bilinear = interpolation.bilinear_with_gaps if may_have_gaps else interpolation.bilinear
    if not warp.may_antialias:
        return bilinear(raster, points)
    spans = antialiasing.cell_spans(warp, raster_size(raster), size)
    return tf.cond(
        tf.reduce_any(spans > 1),
        lambda: interpolation.area_mean(raster, points, spans, may_have_gaps),
        lambda: bilinear(raster, points),
    )


def _mirror_and_turn(raster: tf.Tensor, symmetry: tf.Tensor, size: Size) -> tf.Tensor:
    """Moves whole rows, in about half the time that looking up each cell takes."""
    height, width = raster_size(raster)
    transposed = tf.transpose(raster, [0, 2, 1, 3])
    if height == width:  # Only squares can be transposed in one example and not in another.
        swaps_axes = symmetry[:, 0, 0, None, None, None] == 0
        raster = tf.where(swaps_axes, transposed, raster)
    elif height != size.height:
        raster = transposed
    runs_up, runs_left = tf.unstack(tf.reduce_sum(symmetry, axis=1) < 0, axis=1)
    rows = tf.range(size.height)
    raster = tf.gather(raster, tf.where(runs_up[:, None], rows[::-1], rows), batch_dims=1)
    return tf.where(runs_left[:, None, None, None], tf.reverse(raster, [2]), raster)
