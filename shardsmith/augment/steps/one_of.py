"""Picks one of several steps for each example."""

import dataclasses
from collections.abc import Sequence

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene, same_sizes
from shardsmith.augment.steps.base import Group, Operation, narrow
from shardsmith.augment.steps.geometric import Geometric, Move
from shardsmith.errors import DataError


class OneOf(Group):
    """Gives each example one of several steps.

    Args:
        steps: The steps to pick from. The one that is picked still has its own `p`.
        weights: How likely each step is, relative to the others. By default they are equal.
        p: The probability that an example gets any of them.
    """

    def __init__(
        self, steps: Sequence[Operation], weights: Sequence[float] | None = None, *, p: float = 1.0
    ) -> None:
        super().__init__(steps, p)
        if weights is None:
            weights = [1.0] * len(self.steps)
        self.weights = [float(weight) for weight in weights]
        if len(self.weights) != len(self.steps) or not any(self.weights) or min(self.weights) < 0:
            raise DataError("OneOf needs steps, and a weight of 0 or more for each.")

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        picks = self._pick(draw)
        move = self._as_one_move(scene, draw, picks)
        if move is not None:
            move.apply(scene, chosen, self.name)
            return
        for index, step in enumerate(self.steps):
            step.run(scene, draw.fork(), narrow(chosen, picks == index))

    def _pick(self, draw: Draw) -> tf.Tensor:
        """Returns the index of a step for each example."""
        running_totals = tf.cumsum(self.weights)
        position = draw.uniform(0, running_totals[-1])
        is_past = position[:, None] >= running_totals[:-1]
        return tf.reduce_sum(tf.cast(is_past, tf.int32), axis=1)

    def _as_one_move(self, scene: Scene, draw: Draw, picks: tf.Tensor) -> Move | None:
        """Merges steps that all end at one size, or returns None if they do not.

        Run one by one, each would resize only a part of a batch, which is refused.
        """
        moves = [
            step.move(scene, draw.fork())
            for step in self.steps
            if isinstance(step, Geometric) and step.p == 1
        ]
        if len(moves) < len(self.steps) or not _end_at_one_size(moves):
            return None
        matrices = tf.stack([move.matrix for move in moves], axis=1)
        return dataclasses.replace(
            moves[0],
            matrix=tf.gather(matrices, picks, batch_dims=1),
            is_exact=all(move.is_exact for move in moves),
            crops=any(move.crops for move in moves),
            pads=any(move.pads for move in moves),
            most_shrinking=max(move.most_shrinking for move in moves),
        )


def _end_at_one_size(moves: Sequence[Move]) -> bool:
    """Tells whether all the moves give every example the same new sizes."""
    first_sizes = moves[0].sizes
    if first_sizes is None:
        return False
    return all(
        move.sizes is not None and move.resized is None and same_sizes(move.sizes, first_sizes)
        for move in moves
    )
