"""Moves the cells of images, masks, grids, vectors and directions with a warp."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from shardsmith.augment.kinds import MASKS
from shardsmith.augment.tensors import Size, as_type, raster_size
from shardsmith.augment.warping import antialiasing, interpolation, vectors
from shardsmith.augment.warping.interpolation import Cells
from shardsmith.augment.warping.warp import Points, Warp, Window, cell_centres

_FEWEST_COMPILED_CELLS = 160 * 160  # For a smaller result, compiling takes too long to pay back.
_FEWEST_PADDED_CELLS = 2**19  # Pictures up to this size share one compilation.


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
    if _gains_by_compiling(raster, kind, warp, size):
        warped = _warp_compiled(raster, kind, warp, size, fill)
    elif (symmetry := warp.symmetry()) is not None and old_size.is_static and size.is_static:
        warped = _turn_values(_mirror_and_turn(raster, symmetry, size), kind, warp, old_size, size)
        warped = warped if warped.dtype == raster.dtype else as_type(warped, raster.dtype)
    else:
        warped = _warp_cells(Cells.of(raster), kind, warp, size, fill)
    height, width = (side if isinstance(side, int) else None for side in size)
    return tf.ensure_shape(warped, [raster.shape[0], height, width, raster.shape[3]])


def _gains_by_compiling(raster: tf.Tensor, kind: str, warp: Warp, size: Size) -> bool:
    """Tells whether a graph interpolates single pictures of any sizes to one large size."""
    if tf.executing_eagerly() or warp.is_exact or kind not in ("image", "grid"):
        return False
    is_large = size.is_static and size.height * size.width >= _FEWEST_COMPILED_CELLS
    return is_large and raster.shape[0] == 1 and not raster_size(raster).is_static


def _warp_compiled(raster: tf.Tensor, kind: str, warp: Warp, size: Size, fill: Any) -> tf.Tensor:
    """Warps with XLA. It compiles for each shape, so the cells are padded to a power of 2."""
    values, batch_size, old_size = Cells.of(raster)
    count = tf.shape(values)[0]
    bits = tf.math.ceil(tf.math.log(tf.cast(count, tf.float64) + 0.5) / math.log(2))
    room = tf.maximum(tf.cast(2**bits, tf.int32), _FEWEST_PADDED_CELLS)
    cells = Cells(tf.pad(values, [[0, room - count], [0, 0]]), batch_size, old_size)

    def compiled(warp: Warp) -> Callable[[], tf.Tensor]:
        return tf.function(
            lambda: _warp_cells(cells, kind, warp, size, fill), autograph=False, jit_compile=True
        )

    if not warp.may_antialias:
        return compiled(warp)()
    # XLA fuses nothing across a branch, so this one is taken outside.
    is_averaged = tf.reduce_any(antialiasing.cell_spans(warp, old_size, size) > 1)
    without_averaging = dataclasses.replace(warp, antialias_above=math.inf)
    return tf.cond(is_averaged, compiled(warp), compiled(without_averaging))


def _warp_cells(cells: Cells, kind: str, warp: Warp, size: Size, fill: Any) -> tf.Tensor:
    """Looks up the source of every new cell."""
    dtype = cells.values.dtype
    points, has_source = _find_sources(warp, size)
    warped = _turn_values(_sample(cells, kind, points, warp, size), kind, warp, cells.size, size)
    if warped.dtype != dtype:
        warped = as_type(warped, dtype)
    if has_source is None:
        return warped
    return tf.where(has_source[..., None], warped, tf.constant(fill, dtype))


def _turn_values(moved: tf.Tensor, kind: str, warp: Warp, old_size: Size, size: Size) -> tf.Tensor:
    """Turns vectors and directions that are in their new places. Other kinds stay as they are."""
    if kind == "vector":
        return vectors.turn_vectors(moved, warp, old_size, size)
    if kind == "direction" and warp.is_exact:
        return vectors.turn_directions_exactly(moved, warp, old_size, size)
    if kind == "direction":  # It was sampled as unit vectors.
        return vectors.vectors_as_directions(vectors.turn_vectors(moved, warp, old_size, size))
    return moved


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


def _sample(raster: Cells, kind: str, points: Points, warp: Warp, size: Size) -> tf.Tensor:
    """Reads a raster at some points, with the interpolation that suits its kind."""
    if warp.is_exact or kind in MASKS:
        return interpolation.nearest(raster, points)
    may_have_gaps = kind != "image" and raster.values.dtype.is_floating
    if kind == "direction":
        raster = raster._replace(values=vectors.directions_as_vectors(raster.values))
    bilinear = interpolation.bilinear_with_gaps if may_have_gaps else interpolation.bilinear
    if not warp.may_antialias:
        return bilinear(raster, points)
    spans = antialiasing.cell_spans(warp, raster.size, size)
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
