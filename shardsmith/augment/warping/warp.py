"""Fuses neighbouring geometric steps into one warp, which is a chain of links.

Positions are (y, x), from 0 to 1, so one warp fits every resolution. Rasters follow the chain
backward, to find the source of each cell. Boxes and keypoints follow it forward.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import tensorflow as tf

from shardsmith.augment.borders import Border
from shardsmith.augment.tensors import Length, Size, float32

_INVERSION_STEPS = 8


class Points(NamedTuple):
    """Holds positions, as tensors of rank 3 with the batch first that broadcast together."""

    y: tf.Tensor
    x: tf.Tensor

    def are_in_view(self) -> tf.Tensor:
        return (self.y >= 0) & (self.y <= 1) & (self.x >= 0) & (self.x <= 1)

    def clipped(self) -> "Points":
        """Returns the nearest points that are in view."""
        return Points(tf.clip_by_value(self.y, 0, 1), tf.clip_by_value(self.x, 0, 1))

    def reflected(self) -> "Points":
        """Returns the points in view that mirrors at the edges would show here."""
        return Points(_reflect(self.y), _reflect(self.x))


class Link(Protocol):
    """One part of a warp."""

    def backward(self, points: Points) -> Points:
        """Returns where points of the output come from."""

    def forward(self, points: Points) -> Points:
        """Returns where points of the input go."""


@dataclasses.dataclass(frozen=True)
class Matrix:
    """An affine or projective map.

    Attributes:
        values: [batch, 3, 3], which takes (y, x, 1) from the output to the input.
        is_projective: Whether the last row may differ from (0, 0, 1).
    """

    values: tf.Tensor
    is_projective: bool = False

    def backward(self, points: Points) -> Points:
        y_row, x_row, depth_row = tf.unstack(self.values, axis=1)
        y = _apply_row(y_row, points)
        x = _apply_row(x_row, points)
        if not self.is_projective:
            return Points(y, x)
        depth = _apply_row(depth_row, points)
        return Points(y / depth, x / depth)

    def forward(self, points: Points) -> Points:
        return self.inverse().backward(points)

    def then(self, later: "Matrix") -> "Matrix":
        """Returns the one matrix that does this one's step and then a later one's."""
        product = tf.reduce_sum(self.values[..., None] * later.values[:, None], axis=2)
        return Matrix(product, self.is_projective or later.is_projective)

    def determinant(self) -> tf.Tensor:
        """Returns each example's determinant, which is negative for a map that mirrors."""
        first, second, third = tf.unstack(self.values, axis=1)
        return tf.reduce_sum(first * tf.linalg.cross(second, third), axis=1)

    def inverse(self) -> "Matrix":
        """Returns the inverse, whose columns are cross products of the rows."""
        first, second, third = tf.unstack(self.values, axis=1)
        columns = [
            tf.linalg.cross(second, third),
            tf.linalg.cross(third, first),
            tf.linalg.cross(first, second),
        ]
        determinant = self.determinant()[:, None, None]
        return Matrix(tf.stack(columns, axis=2) / determinant, self.is_projective)


class Wave(NamedTuple):
    """A plane wave. Each field is [batch, 1, 1], and rates are in radians for a whole side."""

    amplitude: tf.Tensor
    y_rate: tf.Tensor
    x_rate: tf.Tensor
    phase: tf.Tensor

    def value_at(self, points: Points) -> tf.Tensor:
        return self.amplitude * tf.sin(self.y_rate * points.y + self.phase + self.x_rate * points.x)


@dataclasses.dataclass(frozen=True)
class Waves:
    """A smooth displacement: along each axis, a sum of plane waves."""

    y_waves: Sequence[Wave]
    x_waves: Sequence[Wave]

    def backward(self, points: Points) -> Points:
        shift = self._shift(points)
        return Points(points.y + shift.y, points.x + shift.x)

    def forward(self, points: Points) -> Points:
        # No formula inverts it, but the waves are gentle enough for iteration to converge.
        estimate = points
        for _ in range(_INVERSION_STEPS):
            shift = self._shift(estimate)
            estimate = Points(points.y - shift.y, points.x - shift.x)
        return estimate

    def _shift(self, points: Points) -> Points:
        return Points(
            sum(wave.value_at(points) for wave in self.y_waves),
            sum(wave.value_at(points) for wave in self.x_waves),
        )


@dataclasses.dataclass(frozen=True)
class Window:
    """Marks an edge that later steps must not see past, such as a crop's. It moves nothing."""

    border: Border

    def backward(self, points: Points) -> Points:
        return points

    def forward(self, points: Points) -> Points:
        return points


@dataclasses.dataclass(frozen=True)
class Warp:
    """A run of geometric steps.

    Attributes:
        border: What shows beyond the edge of the input.
        links: What the steps added, in their order. Neighbouring matrices are multiplied.
        is_exact: Whether it moves only whole cells, so that nothing need be interpolated.
        most_shrinking: A bound on the factor by which it shrinks, known before the graph runs.
        antialias_above: The factor of shrinking above which cells are averaged.
    """

    border: Border
    links: tuple[Link, ...] = ()
    is_exact: bool = True
    most_shrinking: float = 1.0
    antialias_above: float = math.inf

    def then(self, link: Link, is_exact: bool) -> "Warp":
        """Returns this warp with a link added at the end."""
        last = self.links[-1] if self.links else None
        if isinstance(last, Matrix) and isinstance(link, Matrix):
            links: tuple[Link, ...] = (*self.links[:-1], last.then(link))
        else:
            links = (*self.links, link)
        return dataclasses.replace(self, links=links, is_exact=self.is_exact and is_exact)

    def shrunk(self, factor: float) -> "Warp":
        """Returns this warp with the note that a link may shrink by up to a factor."""
        return dataclasses.replace(self, most_shrinking=self.most_shrinking * factor)

    @property
    def may_antialias(self) -> bool:
        """Whether any example can shrink so much that its cells are averaged."""
        return self.most_shrinking > self.antialias_above

    def symmetry(self) -> tf.Tensor | None:
        """Returns [batch, 2, 2], from output to input, if all it does is to mirror and turn."""
        # A crop or a pad adds a window, so a lone exact matrix shifts nothing.
        if self.is_exact and len(self.links) == 1 and isinstance(self.links[0], Matrix):
            return self.links[0].values[:, :2, :2]
        return None

    def mirrors(self) -> tf.Tensor:
        """Marks the examples that end as their mirror image. Two mirrors undo each other."""
        is_mirrored = tf.constant([False])
        for link in self.links:
            if isinstance(link, Matrix):
                is_mirrored ^= link.determinant() < 0
        return is_mirrored

    def links_from_output(self) -> tuple[Link, ...]:
        """Returns the links from last to first, and then the edge of the input."""
        return (*reversed(self.links), Window(self.border))

    def links_from_input(self) -> tuple[Link, ...]:
        """Returns the links from first to last, and then the edge of the output."""
        return (*self.links, Window("fill"))


def cell_centres(size: Size) -> Points:
    """Returns the centre of every cell of a raster."""
    return Points(_centres(size.height)[None, :, None], _centres(size.width)[None, None, :])


def _centres(count: Length) -> tf.Tensor:
    return (float32(tf.range(count)) + 0.5) / float32(count)


def _reflect(position: tf.Tensor) -> tf.Tensor:
    nearest_even = 2 * tf.floor(position * 0.5 + 0.5)
    return tf.abs(position - nearest_even)


def _apply_row(row: tf.Tensor, points: Points) -> tf.Tensor:
    """Multiplies one row of each example's matrix by (y, x, 1)."""
    y_factor, x_factor, offset = tf.unstack(row[..., None, None], axis=1)
    # The offset is added while the sum is still one column, before x broadcasts it to every cell.
    return y_factor * points.y + offset + x_factor * points.x
