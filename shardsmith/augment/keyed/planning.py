"""Draws what every stage will do to each example, from its position and its sizes alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.keyed.runtime import Graph, trace
from shardsmith.augment.keyed.stage import Plan, Stage
from shardsmith.augment.tensors import Requirements, Size
from shardsmith.core.structure import leaves, with_leaves
from shardsmith.errors import DataError

_BLOCK = 32  # XLA compiles for one number of examples, so they are planned this many at a time.


class Plans(NamedTuple):
    """Holds what is drawn for some examples.

    Attributes:
        keys: The key of each example's `Draw`.
        stages: The plan of each stage.
        sizes: The heights and widths after the last stage, as [examples, rasters, 2].
    """

    keys: np.ndarray
    stages: tuple[Plan, ...]
    sizes: np.ndarray


class Planner:
    """Plans one example after another in a compiled loop, so that all are rounded alike.

    Sizes are values to that loop, not shapes, so it is compiled only once.
    """

    def __init__(self, stages: Sequence[Stage], rasters: Sequence[str], seed: int) -> None:
        self._stages = stages
        self._rasters = rasters
        self._seed = np.uint64(seed % 2**64).astype(np.int64)
        self._requirements = Requirements()
        width = 1 + 2 * len(rasters)  # An example is its position, and the sides of its rasters.
        self._plan_example = trace(self._plan, tf.TensorSpec([width], tf.int64))
        block = tf.TensorSpec([_BLOCK, width], tf.int64)
        self._graph = Graph(tf.function(self._plan_block, autograph=False, jit_compile=True), block)

    def __call__(self, sizes: np.ndarray, positions: np.ndarray) -> Plans:
        """Plans one example or more, whose rasters have these [examples, rasters, 2] sizes.

        Raises:
            DataError: If a step does not suit the sizes of an example.
        """
        count = len(positions)
        if not sizes.all():
            row, raster, _ = np.argwhere(sizes == 0)[0]
            raise DataError(
                f"The example at position {positions[row]} has no cells in "
                f"{self._rasters[raster]!r}, so it cannot be augmented. Remove it from the dataset."
            )
        examples = np.column_stack([positions.astype(np.int64), sizes.reshape(count, -1)])
        blocks = [
            self._graph(examples.take(np.arange(start, start + _BLOCK), axis=0, mode="clip"))
            for start in range(0, count, _BLOCK)
        ]
        parts = [leaves(block) for block in blocks]
        joined = {at: np.concatenate([part[at] for part in parts])[:count] for at in parts[0]}
        plans, conditions = with_leaves(blocks[0], joined)
        self._requirements.check([holds.all() for holds in conditions])
        return plans

    def _plan_block(self, examples: tf.Tensor) -> Any:
        outputs = self._plan_example.structured_outputs
        specs = tf.nest.map_structure(tf.TensorSpec.from_tensor, outputs)
        return tf.map_fn(self._plan_example, examples, fn_output_signature=specs)

    def _plan(self, example: tf.Tensor) -> tuple[Plans, tuple[tf.Tensor, ...]]:
        """Returns the plans of one example, and whether it meets each of the steps' conditions."""
        keys = Draw.seeded(tf.stack([self._seed, example[0]]), 1).keys
        sides = tf.reshape(tf.cast(example[1:], tf.int32), [-1, 2])
        sizes = {name: Size(*tf.unstack(sides[index])) for index, name in enumerate(self._rasters)}
        plans = []
        with self._requirements.deferred() as conditions:
            for stage in self._stages:
                plan, sizes = stage.plan(Draw(keys), sizes)
                plans.append(plan)
        new_sides = tf.stack([tf.stack(sizes[name]) for name in self._rasters])
        return Plans(keys[0], tuple(plans), new_sides), tuple(conditions)
