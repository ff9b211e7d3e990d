"""Defines the base of the steps that move every target alike, by a matrix.

Such a step touches no target: it only adds its matrix to the scene's warp. How each kind of
target follows the warp is in `shardsmith.augment.warping`.
"""

import abc
import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Operation, narrow
from shardsmith.augment.tensors import Number, Size, float32
from shardsmith.augment.warping.warp import Matrix, Window


@dataclasses.dataclass(frozen=True)
class Move:
    """Describes what a geometric step does to a batch.

    Attributes:
        matrix: [batch, 3, 3], which takes (y, x, 1) from the output to the input.
        is_exact: Whether it moves only whole cells.
        sizes: The new size of each raster, or None if they stay.
        resized: Marks the examples that get those sizes, or is None if all do.
        is_projective: Whether the matrix has perspective.
        crops: Whether later steps must not see past the new edge.
        pads: Whether the fill shows past the old edge, whatever the border is.
        most_shrinking: A bound on the factor by which it shrinks, known before the graph runs.
    """

    matrix: tf.Tensor
    is_exact: bool = False
    sizes: dict[str, Size] | None = None
    resized: tf.Tensor | None = None
    is_projective: bool = False
    crops: bool = False
    pads: bool = False
    most_shrinking: float = 1.0

    def apply(self, scene: Scene, chosen: tf.Tensor | None, step_name: str) -> None:
        """Adds the move to a scene, for the chosen examples or for all."""
        matrix = self.matrix
        resized = self.resized
        if chosen is not None:
            matrix = tf.where(chosen[:, None, None], matrix, tf.eye(3))
            resized = narrow(resized, chosen)
        if self.pads:
            scene.extend_warp(Window("fill"))
        scene.extend_warp(Matrix(matrix, self.is_projective), is_exact=self.is_exact)
        scene.warp = scene.warp.shrunk(self.most_shrinking)
        if self.sizes is not None:
            scene.resize(self.sizes, resized, step_name)
        if self.crops:
            scene.extend_warp(Window(scene.border))


class Geometric(Operation):
    """The base of the steps that are a matrix, and so fuse with their neighbours."""

    moves = True

    @abc.abstractmethod
    def move(self, scene: Scene, draw: Draw) -> Move:
        """Draws a move for each example, without changing the scene."""

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        self.move(scene, draw).apply(scene, chosen, self.name)


def affine_matrix(draw: Draw, *, y: Sequence[Number], x: Sequence[Number]) -> tf.Tensor:
    """Returns a [batch, 3, 3] matrix that says where each point of the output comes from.

    Args:
        draw: Gives the size of the batch.
        y: The factors of a point's y, its x and 1, whose sum is the y of its source.
        x: The same, for the x of its source.
    """
    zeros = tf.zeros_like(draw.keys, tf.float32)
    entries = [zeros + entry for entry in (*y, *x, 0, 0, 1)]
    return tf.reshape(tf.stack(entries, axis=1), [-1, 3, 3])


def aspect_ratio(size: Size) -> tf.Tensor:
    """Returns the width over the height."""
    return float32(size.width) / float32(size.height)
