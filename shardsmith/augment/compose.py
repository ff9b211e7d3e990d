"""Puts steps together, and runs them on examples, batches and datasets."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import RASTERS, Scene, same_sizes
from shardsmith.augment.steps.base import Operation
from shardsmith.augment.steps.geometric import Geometric, Move, make_move
from shardsmith.augment.targets import Targets, check_kinds
from shardsmith.augment.warping.rasters import dimensions
from shardsmith.augment.warping.warp import Border
from shardsmith.errors import DataError, short_repr
from shardsmith.loading.tf.mapping import mapped


class _Group(Operation):
    def __init__(self, steps: Sequence[Operation], p: float) -> None:
        super().__init__(p=p)
        self.steps = [*steps]
        for step in self.steps:
            if not isinstance(step, Operation):
                raise DataError(
                    f"{self.name} takes steps, such as augment.Flip(), not {short_repr(step)}."
                )
        self.needs_batch = any(step.needs_batch for step in self.steps)

    @property
    def compiles(self) -> bool:
        return all(step.compiles for step in self.steps)

    def _nested(self) -> Iterator["Compose"]:
        for step in self.steps:
            yield from [step] if isinstance(step, Compose) else []
            yield from step._nested() if isinstance(step, _Group) else []


class OneOf(_Group):
    """Gives each example one of the steps, by their `weights` or with equal chances."""

    def __init__(
        self, steps: Sequence[Operation], weights: Sequence[float] | None = None, *, p: float = 1.0
    ) -> None:
        super().__init__(steps, p)
        self.weights = [1.0] * len(self.steps) if weights is None else [*map(float, weights)]
        if (
            len(self.weights) != len(self.steps)
            or min(self.weights, default=-1) < 0
            or not any(self.weights)
        ):
            raise DataError("OneOf needs steps, and a weight of 0 or more for each.")

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        ends = tf.cumsum(self.weights)
        picks = tf.reduce_sum(tf.cast(draw.uniform(0, ends[-1])[:, None] >= ends[:-1], tf.int32), 1)
        if move := self._as_one_move(scene, draw, picks):
            return make_move(scene, move, chosen, self.name)
        for index, step in enumerate(self.steps):
            is_picked = picks == index
            step.run(scene, draw.fork(), is_picked if chosen is None else is_picked & chosen)
        return None

    def _as_one_move(self, scene: Scene, draw: Draw, picks: tf.Tensor) -> Move | None:
        """Steps that all end at one size can share a batch, though each touches only a part."""
        moves = [
            s.move(scene, draw.fork()) for s in self.steps if isinstance(s, Geometric) and s.p == 1
        ]
        if len(moves) < len(self.steps) or not all(
            move.sizes and move.resized is None and same_sizes(move.sizes, moves[0].sizes or {})
            for move in moves
        ):
            return None
        return dataclasses.replace(
            moves[0],
            matrix=tf.gather(tf.stack([move.matrix for move in moves], 1), picks, batch_dims=1),
            is_exact=all(move.is_exact for move in moves),
            crops=any(move.crops for move in moves),
        )


class Compose(_Group):
    """Steps in turn, with the same random choices for every target.

    Args:
        steps: Neighbouring geometric ones are fused into one resampling.
        targets: The kind of each feature to transform, by its name or its position in a tuple:
            "image", "mask", "grid", "vector", "direction", "boxes", "box_labels", "keypoints" or
            "label". Other features pass through. A `Compose` within another needs none.
        border: What shows beyond the edge: "reflect", "edge" or "fill". By default "reflect",
            unless there is a `fill`, or boxes, keypoints, vectors or directions to make untrue.
        fill: For some targets, the value where there is no source. By default 0; in grids, NaN.
        min_visibility: Boxes that have no more than this share in view are dropped.
        p: The probability that an example gets the steps at all.
    """

    def __init__(
        self,
        steps: Sequence[Operation],
        targets: Mapping[Any, str] | None = None,
        *,
        border: Border | None = None,
        fill: Mapping[Any, Any] | None = None,
        min_visibility: float = 0.0,
        p: float = 1.0,
    ) -> None:
        super().__init__(steps, p)
        if targets is not None:
            check_kinds(targets)
        if border not in (None, "reflect", "edge", "fill"):
            raise DataError(f"border is 'reflect', 'edge' or 'fill', not {short_repr(border)}.")
        if not isinstance(fill, Mapping | None):
            raise DataError(
                f"fill maps targets to values, as in {{'mask': 255}}, not {short_repr(fill)}."
            )
        self.targets, self.fill = dict(targets or {}), fill or {}
        self.min_visibility = min_visibility
        may_mirror = {*self.targets.values()} <= {"image", "mask", "grid", "label"}
        self.border: Border = border or ("reflect" if may_mirror and not fill else "fill")
        given = {
            "targets": targets,
            "border": border,
            "fill": fill,
            "min_visibility": min_visibility,
        }
        self._given = {name: value for name, value in given.items() if value}
        for inner in self._nested():
            for name, value in inner._given.items():
                if targets is not None and value != given[name]:
                    raise DataError(f"A Compose within another cannot differ in {name}.")

    def __call__(self, data: Any, seed: Any, *, batched: bool | None = None) -> Any:
        """Transforms an example or a batch. The result depends only on `data` and `seed`.

        Args:
            data: A dict or a tuple of features.
            seed: An integer, or several, such as `(seed, step)`.
            batched: Whether `data` is a batch, if its shapes leave that open.
        """
        check_kinds(self.targets)
        found = Targets(data, self.targets, batched)
        fills, scenes = found.fills(self.fill), []

        @tf.autograph.experimental.do_not_convert
        def transform(values: dict[str, tf.Tensor], seed: tf.Tensor) -> Any:
            scene = Scene(dict(values), found.kinds, fills, self.border, found.is_batched)
            scenes.append(scene)
            self.run(scene, Draw.seeded(seed, dimensions(values[scene.named(*RASTERS)[0]])[0]))
            scene.settle()
            return scene.values, {
                name: share > self.min_visibility for name, share in scene.shares.items()
            }

        parts = seed if isinstance(seed, Sequence) else tf.unstack(tf.reshape(seed, [-1]))
        arguments = found.values, tf.stack([tf.cast(part, tf.int64) for part in parts])
        if self.compiles and not tf.executing_eagerly():
            # XLA fuses everything into a few loops, but compiles again for each new size.
            tf.function(transform, autograph=False).get_concrete_function(*arguments)
            transform = tf.function(transform, autograph=False, jit_compile=scenes[0].is_static)
        return found.put_back(*transform(*arguments))

    def apply(
        self,
        dataset: tf.data.Dataset,
        seed: int | None = None,
        *,
        epoch: int | None = None,
        batched: bool | None = None,
    ) -> tf.data.Dataset:
        """Transforms a dataset of examples or of batches, in parallel and in order.

        Args:
            dataset: Dicts or tuples of features.
            seed: Makes every run give the same draws. Each pass over the dataset has new ones.
            epoch: Fixes the draws to those of one numbered epoch, as for resuming training.
            batched: Whether the elements are batches, if their shapes leave that open.
        """
        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=epoch is None)
        return mapped(
            tf.data.Dataset.zip(seeds, dataset),
            lambda pair: self(pair[1], (pair[0], epoch or 0, self.needs_batch), batched=batched),
        )

    def around_batching(self) -> tuple["Compose", "Compose | None"]:
        """The steps for single examples, and those from the first that needs a batch."""
        if not self.needs_batch:
            return self, None
        steps = self._flat_steps()
        first = [step.needs_batch for step in steps].index(True)
        early, late = copy.copy(self), copy.copy(self)
        early.steps, early.needs_batch, late.steps = steps[:first], False, steps[first:]
        return early, late

    def _flat_steps(self) -> list[Operation]:
        steps = []
        for step in self.steps:
            steps += step._flat_steps() if isinstance(step, Compose) and step.p == 1 else [step]
        return steps

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        for step in self.steps:
            step.run(scene, draw.fork(), chosen)
