"""Puts steps together, and runs them on examples, batches and datasets."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.augment import borders
from shardsmith.augment.borders import Border
from shardsmith.augment.draws import Draw
from shardsmith.augment.feature_kinds import keypoint_layouts, targets_of
from shardsmith.augment.flip_pairs import FlipPairs, flipped_keypoints
from shardsmith.augment.kinds import check_kinds
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Chain, Group, Operation
from shardsmith.augment.steps.filling import check_fill_steps, fill_gaps
from shardsmith.augment.steps.mosaic import around_joining, check_mosaics
from shardsmith.augment.strays import stray_warnings
from shardsmith.augment.targets import Targets
from shardsmith.augment.tensors import dimensions
from shardsmith.augment.tiling import join_batch
from shardsmith.augment.warping import antialiasing
from shardsmith.core.tf_mapping import mapped
from shardsmith.errors import DataError, short_repr
from shardsmith.schema.keypoints import KeypointLayout
from shardsmith.schema.types import Feature


class Compose(Chain):
    """Runs steps in turn, with the same random choices for every target.

    Args:
        steps: The steps, in order. Neighbouring geometric ones are fused into one resampling.
        targets: The kind of each feature to transform, by its name or its position in a tuple:
            "image", "mask", "grid", "vector", "direction", "boxes", "box_labels", "keypoints",
            "object_masks" or "label". Other features pass through. By default they come from the
            dataset's features, in `load`, `batches` and `for_features`.
        border: What shows beyond the edge: "reflect", "edge" or "fill". By default "reflect",
            unless there is a `fill`, or boxes, keypoints, vectors or directions to make untrue.
        fill: For some targets, the value where there is no source. By default 0; in grids, NaN.
        min_visibility: Boxes that have no more than this share in view are dropped.
        antialias: Whether a picture that shrinks is averaged over the area of each new cell. By
            default it is once it shrinks to under half, where interpolation would skip cells.
        flip_pairs: The keypoints that swap in a mirror, as in [(1, 2), (3, 4)], or such a list
            for each target by its name. By default, those that the dataset declares.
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
        antialias: bool | None = None,
        flip_pairs: FlipPairs | None = None,
        p: float = 1.0,
    ) -> None:
        super().__init__(steps, p)
        check_mosaics(self)
        check_fill_steps(self)
        borders.check_border(border, fill)
        if isinstance(flip_pairs, np.ndarray):
            flip_pairs = flip_pairs.tolist()
        if flip_pairs and not self.mirrors:
            self._warn_once("flip_pairs has no effect, since none of the steps mirrors.")
        self.targets: dict[Any, str] = {}
        self.fill = fill or {}
        self.border = border or borders.default_border((), bool(fill))
        self.min_visibility = min_visibility
        self.antialias_above = antialiasing.threshold(antialias)
        self._layouts: dict[str, KeypointLayout] = {}
        self._settings: dict[str, Any] = {
            "targets": targets,
            "border": border,
            "fill": fill,
            "min_visibility": min_visibility,
            "antialias": antialias is not None and self.antialias_above,
            "flip_pairs": flip_pairs,
        }
        if targets is not None:
            self._set_targets(targets)

    def for_features(self, features: tfds.core.DatasetInfo | Feature) -> "Compose":
        """Returns these steps with what a dataset declares: its targets, and its flip pairs.

        Targets and pairs that were given stay as they are.

        Args:
            features: The dataset's `info`, or its features.

        Raises:
            DataError: If the features leave open how one of them must move.
        """
        if isinstance(features, tfds.core.DatasetInfo):
            features = features.features
        if not isinstance(features, tfds.features.FeatureConnector):
            raise DataError(
                f"for_features takes builder.info or its features, not {short_repr(features)}."
            )
        fitted = self.with_targets(self.targets or targets_of(features, self))
        fitted._layouts = keypoint_layouts(features)
        return fitted

    def with_targets(self, targets: Mapping[Any, str]) -> "Compose":
        """Returns a copy that has these targets."""
        other = copy.copy(self)
        other._set_targets(targets)
        return other

    @property
    def flipped(self) -> dict[str, tuple[int, ...]]:
        """What each keypoint becomes in a mirror, for the targets of which that is known."""
        names = [str(name) for name, kind in self.targets.items() if kind == "keypoints"]
        layouts = {name: self._layouts.get(name) for name in names}
        return flipped_keypoints(self._settings["flip_pairs"], layouts)

    @property
    def poses(self) -> set[str]:
        """The keypoints in which each place of the list is known to have a meaning of its own."""
        return self.flipped.keys() | self._layouts.keys()

    def __call__(self, data: Any, seed: Any, *, batched: bool | None = None) -> Any:
        """Transforms an example or a batch. The result depends only on `data` and `seed`.

        Args:
            data: A dict or a tuple of features.
            seed: An integer, or several, such as `(seed, step)`.
            batched: Whether `data` is a batch, if its shapes leave that open.

        Returns:
            The same structure as `data`, with new values for the targets.
        """
        if not self.targets:
            raise DataError(
                "Only load and batches tell a Compose its targets. Here, call "
                "steps.for_features(builder.info) first, with source.features for a data_source. "
                "Or give targets, as in {'image': 'image'}."
            )
        if halves := around_joining(self):
            before, after = halves
            data = before(data, seed, batched=batched) if before.steps else data
            data = join_batch(data, self.targets, self.poses, batched)
            return after(data, tf.concat([_seed_vector(seed), [1]], axis=0), batched=True)
        targets = Targets(data, self.targets, batched)
        if self.moves:
            targets.check_coordinates(self.flipped)  # Compiled steps would skip the checks.
        self.warn_of_stray_features(targets)
        values, kept_boxes = self._transform(targets, _seed_vector(seed))
        data = targets.put_back(targets.values | values, kept_boxes if self.moves else {})
        return fill_gaps(self, self.targets, data)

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

        def transform_element(seeded_element: tuple[tf.Tensor, Any]) -> Any:
            element_seed, element = seeded_element
            # `needs_batch` gives the two halves of `around_batching` different draws.
            return self(element, (element_seed, epoch or 0, self.needs_batch), batched=batched)

        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=epoch is None)
        return mapped(tf.data.Dataset.zip(seeds, dataset), transform_element)

    def around_batching(self) -> tuple["Compose", "Compose | None"]:
        """Splits the steps at the first that needs a batch.

        With `p` below 1, all the steps wait for the batch, so that one draw decides on them all.

        Returns:
            The steps for single examples, and those for batches, or None if there are none.
        """
        if not self.needs_batch:
            return self, None
        steps = self.flat_steps()
        first_mixing = next(index for index, step in enumerate(steps) if step.needs_batch)
        split = first_mixing if self.p == 1 else 0
        return self.with_steps(steps[:split]), self.with_steps(steps[split:])

    def warn_of_stray_features(self, targets: Targets) -> None:
        """Warns of features that are no targets, and that the steps would make untrue."""
        unpaired = {name: each for name, each in self._layouts.items() if name not in self.flipped}
        for sentence in stray_warnings(self, targets, unpaired):
            self._warn_once(sentence)

    def kinds_in_use(self, targets: Targets) -> dict[str, str]:
        """Returns the kind of each target that the steps may need."""
        # Only mixing needs the labels, and XLA would refuse those that are text.
        is_needed = {"label": self.needs_batch, "object_masks": self.needs_batch or self.moves}
        return {name: kind for name, kind in targets.kinds.items() if is_needed.get(kind, True)}

    def _transform(self, targets: Targets, seed: tf.Tensor) -> Any:
        """Runs the steps, compiled where that pays. Returns new values, and the boxes to keep."""
        fills = borders.fill_values(self.fill, targets.values, targets.kinds)
        kinds = self.kinds_in_use(targets)
        inputs = {name: targets.values[name] for name in kinds}
        traced_scenes = []

        @tf.autograph.experimental.do_not_convert
        def transform(values: dict[str, tf.Tensor], seed: tf.Tensor) -> Any:
            scene = Scene(
                values,
                kinds,
                fills,
                self.border,
                targets.is_batched,
                self.antialias_above,
                self.flipped,
            )
            traced_scenes.append(scene)
            batch_size = dimensions(values[scene.first_raster])[0]
            self.run(scene, Draw.seeded(seed, batch_size))
            scene.apply_warp()
            kept_boxes = {
                name: visibility > self.min_visibility
                for name, visibility in scene.visibility.items()
            }
            return scene.values, kept_boxes

        if tf.executing_eagerly() or not self.compiles:
            return transform(inputs, seed)
        # XLA fuses everything into a few loops, but compiles again for each new size. A trial
        # trace shows whether the sizes are fixed.
        tf.function(transform, autograph=False).get_concrete_function(inputs, seed)
        graph = tf.function(transform, autograph=False, jit_compile=traced_scenes[0].is_static)
        return graph(inputs, seed)

    def _set_targets(self, targets: Mapping[Any, str]) -> None:
        """Takes the targets, and settles and checks whatever depends on them."""
        check_kinds(targets)
        if not self.min_visibility < 1 and "boxes" in targets.values():
            raise DataError(
                f"A min_visibility of {self.min_visibility} would drop every box. To keep only "
                "whole boxes, give 0.999."
            )
        self.targets = dict(targets)
        self._settings = self._settings | {"targets": targets}
        default_border = borders.default_border(targets.values(), bool(self.fill))
        self.border = self._settings["border"] or default_border
        self._check_inner_settings()

    def _check_inner_settings(self) -> None:
        """Refuses a setting of an inner `Compose` that would be ignored in favour of this one's."""
        for inner in _inner_composes(self):
            for name, value in inner._settings.items():
                if value and value != self._settings[name]:
                    raise DataError(f"A Compose within another cannot differ in {name}.")


def _inner_composes(group: Group) -> Iterator[Compose]:
    """Yields every `Compose` within a group, at any depth."""
    for step in group.steps:
        if isinstance(step, Compose):
            yield step
        if isinstance(step, Group):
            yield from _inner_composes(step)


def _seed_vector(seed: Any) -> tf.Tensor:
    """Returns a seed of one integer or several as a vector of int64."""
    parts = seed if isinstance(seed, Sequence) else tf.unstack(tf.reshape(seed, [-1]))
    return tf.stack([tf.cast(part, tf.int64) for part in parts])
