"""Defines what every stage has: the shapes that it takes and gives, and a plan for an example."""

import abc
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from shardsmith.augment.compose import Compose
from shardsmith.augment.draws import Draw
from shardsmith.augment.keyed.arrays import Arrays
from shardsmith.augment.keyed.runtime import trace
from shardsmith.augment.keyed.splitting import replace_single_steps, single_steps
from shardsmith.augment.kinds import RASTERS
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Operation
from shardsmith.augment.tensors import Size

# Describes each target of one example. Rasters are [height, width, channels]. Boxes are
# [count, 5]: the last column is the share of the box that is still in view.
Specs: TypeAlias = dict[str, tf.TensorSpec]
# What is drawn for a stage before any values are read. Each entry has a row for each example.
Plan: TypeAlias = dict[str, np.ndarray]


class Stage(abc.ABC):
    """The base of the ways to run some neighbouring steps.

    Args:
        steps: The steps, as `split_into_stages` gives them.
        specs: The targets that they take.
        kinds: The kind of each target.
        fills: The value of each raster where it has no source.

    Attributes:
        partners: How many of the examples before its own an example's result depends on.
        changed: The targets that the steps change, as they leave them.
        is_static: Whether the size of every raster is known throughout.
    """

    def __init__(
        self, steps: Compose, specs: Specs, kinds: Mapping[str, str], fills: Mapping[str, Any]
    ) -> None:
        self.steps = steps
        self.specs = specs
        self.kinds = kinds
        self.fills = fills
        self.rasters = [name for name, kind in kinds.items() if kind in RASTERS]
        self.partners = sum(step.needs_batch for step in single_steps(steps))
        self.changed: Specs = {}
        self.is_static = False
        windows = {name: self.window_spec(spec) for name, spec in specs.items()}
        trace(self._try_out, windows, tf.TensorSpec([self.partners + 1], tf.uint64))

    @abc.abstractmethod
    def plan(self, draw: Draw, sizes: dict[str, Size]) -> tuple[dict[str, Any], dict[str, Size]]:
        """Returns one example's entries in the plan, and the new size of each of its rasters."""

    @abc.abstractmethod
    def run(
        self, targets: dict[str, Arrays], keys: np.ndarray, plan: Plan, rows: np.ndarray
    ) -> dict[str, Arrays]:
        """Returns the changed targets of `rows`. The other rows serve only as their partners."""

    def window_spec(self, spec: tf.TensorSpec) -> tf.TensorSpec:
        """Describes a target of an example and its partners."""
        return tf.TensorSpec([self.partners + 1, *spec.shape], spec.dtype)

    def transform(self, values: dict[str, tf.Tensor], keys: tf.Tensor) -> dict[str, tf.Tensor]:
        """Runs the steps on an example, which comes after its partners. Returns what changes."""
        boxes = [name for name, kind in self.kinds.items() if kind == "boxes"]
        before = values | {name: values[name][..., :4] for name in boxes}
        scene = Scene(
            before,
            self.kinds,
            self.fills,
            self.steps.border,
            self.steps.needs_batch,
            self.steps.antialias_above,
            self.steps.flipped,
        )
        scene.visibility = {name: values[name][..., 4] for name in boxes}
        self.steps.run(scene, Draw(keys))
        scene.apply_warp()
        self.is_static = scene.is_static
        changed = {name: new for name, new in scene.values.items() if new is not before[name]}
        for name in changed.keys() & boxes:
            changed[name] = tf.concat([changed[name], scene.visibility[name][..., None]], axis=2)
        return {name: new[-1] for name, new in changed.items()}

    def rehearse(self, draw: Draw, sizes: dict[str, Size]) -> tuple[Scene, tf.Tensor]:
        """Runs the steps on an example that has sizes, but no values.

        Returns:
            The scene, which has the new sizes and the warp, and whether any value would change.
        """
        choices = [tf.constant([False])]
        scene = Scene({}, {}, {}, self.steps.border, False, self.steps.antialias_above)
        for name in self.rasters:  # A side that is fixed stays an int, as it is in `transform`.
            sides = zip(self.specs[name].shape, sizes[name], strict=False)
            scene.sizes[name] = Size(*(side if fixed is None else fixed for fixed, side in sides))
        replace_single_steps(
            self.steps, lambda step: step if step.moves else _StandIn(step.p, choices)
        ).run(scene, draw)
        return scene, tf.reduce_any(choices)

    def _try_out(self, values: dict[str, tf.Tensor], keys: tf.Tensor) -> None:
        """Finds what the steps change, and lets them refuse what does not suit them."""
        for name, new in self.transform(values, keys).items():
            self.changed[name] = tf.TensorSpec(new.shape, new.dtype)


class _StandIn(Operation):
    """Takes the place of a step that changes values, and only notes whether it is chosen."""

    def __init__(self, p: float, choices: list[tf.Tensor]) -> None:
        super().__init__(p=p)
        self._choices = choices

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        self._choices.append(tf.constant([True]) if chosen is None else chosen)
