"""Draws what every stage will do to each example, from its position and its sizes alone."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.keyed.runtime import Graph, trace
from shardsmith.augment.keyed.stage import Plan, Stage
from shardsmith.augment.tensors import Size, deferred_requirements
from shardsmith.errors import DataError

_BLOCK = 128  # XLA compiles for one number of examples, so they are planned this many at a time.


class Plans(NamedTuple):
    """Holds what is drawn for some examples.

    Attributes:
        keys: The key of each example's `Draw`.
        stages: The plan of each stage.
        sizes: The heights and widths after the last stage, as [examples, rasters, 2].
    """

    keys: np.ndarray
    stages: list[Plan]
    sizes: np.ndarray


class Planner:
    """Plans one example after another in a compiled loop, so that all are rounded alike.

    Sizes are values to that loop, not shapes, so it is compiled only once.
    """

    def __init__(self, stages: Sequence[Stage], rasters: Sequence[str], seed: int) -> None:
        self._stages = stages
        self._rasters = rasters
        self._seed = np.uint64(seed % 2**64).astype(np.int64)
        self._messages: list[str] = []
        sizes_shape = [len(rasters), 2]
        self._plan_example = trace(
            self._plan, tf.TensorSpec(sizes_shape, tf.int32), tf.TensorSpec([], tf.int64)
        )
        self._graph = Graph(
            self._plan_block,
            tf.TensorSpec([_BLOCK, *sizes_shape], tf.int32),
            tf.TensorSpec([_BLOCK], tf.int64),
            compiles=True,
        )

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
        blocks = []
        for start in range(0, count, _BLOCK):
            rows = np.minimum(np.arange(start, start + _BLOCK), count - 1)
            blocks.append(
                self._graph(sizes[rows].astype(np.int32), positions[rows].astype(np.int64))
            )
        plans, conditions = tf.nest.map_structure(
            lambda *parts: np.concatenate(parts)[:count], *blocks
        )
        for holds, message in zip(conditions, self._messages, strict=True):
            if not holds.all():
                raise DataError(message)
        return plans

    def _plan_block(self, sizes: tf.Tensor, positions: tf.Tensor) -> Any:
        outputs = self._plan_example.structured_outputs
        return tf.map_fn(
            lambda example: self._plan_example(*example),
            (sizes, positions),
            fn_output_signature=tf.nest.map_structure(tf.TensorSpec.from_tensor, outputs),
        )

    def _plan(self, sides: tf.Tensor, position: tf.Tensor) -> tuple[Plans, list[tf.Tensor]]:
        """Returns the plans of one example, and whether it meets each of the steps' conditions."""
        keys = Draw.seeded(tf.stack([self._seed, position]), 1).keys
        sizes = {name: Size(*tf.unstack(sides[index])) for index, name in enumerate(self._rasters)}
        plans = []
        with deferred_requirements() as requirements:
            for stage in self._stages:
                plan, sizes = stage.plan(Draw(keys), sizes)
                plans.append(plan)
        self._messages = [message for _, message in requirements]
        new_sides = tf.stack([tf.stack(sizes[name]) for name in self._rasters])
        return Plans(keys[0], plans, new_sides), [condition for condition, _ in requirements]
