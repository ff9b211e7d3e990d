"""Runs an `augment.Compose` on columns, for `shardsmith.batches`. It imports TensorFlow."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.augment import Compose, borders
from shardsmith.augment.keyed.arrays import Arrays
from shardsmith.augment.keyed.pipeline import Pipeline
from shardsmith.augment.keyed.runtime import spare_gpus, trace
from shardsmith.augment.kinds import COORDINATES, PICTURES, RASTERS
from shardsmith.augment.objects import wrong_count_message
from shardsmith.augment.targets import Targets
from shardsmith.core.arrays import positions_in_runs
from shardsmith.core.structure import Place, nested
from shardsmith.errors import DataError
from shardsmith.loading import augment_targets
from shardsmith.loading.batching import augment_columns
from shardsmith.loading.columns import Columns, FlatColumn, with_offsets
from shardsmith.loading.features.leaves import Leaf
from shardsmith.loading.features.roles import Role, declared_roles
from shardsmith.loading.padding.anchors import declared_anchors, given_anchors
from shardsmith.loading.padding.rules import Padding


class Augmenter:
    """Augments examples with draws that depend only on the seed and on each one's position.

    It can be pickled, and threads may share it.

    Args:
        steps: The augmentation.
        features: All the features of the dataset.
        leaves: Those that are decoded.
        seed: Gives other draws.
        roles: The role of each feature that the user will get. No other is warned of.
        padding: The user's options, of which `boxes` and `keypoints` say what lies on what.

    Attributes:
        leaves: The features after the steps.
        anchors: The image on which each feature of boxes or keypoints lies.
        partners: How many of the rows before its own an example is mixed with.
        places: The features that the steps read or change.

    Raises:
        DataError: If the steps do not suit the features.
    """

    def __init__(
        self,
        steps: Compose,
        features: tfds.features.FeaturesDict,
        leaves: Mapping[Place, Leaf],
        seed: int,
        roles: Mapping[Place, Role] | None = None,
        padding: Padding | None = None,
    ) -> None:
        if not isinstance(steps, Compose):
            raise DataError(
                "augment takes an augment.Compose, which has the steps and their targets."
            )
        steps = augment_targets.fitted(steps, features, leaves, roles, padding or Padding())
        self.anchors = declared_anchors(features) | augment_targets.target_anchors(steps, leaves)
        augment_targets.warn_of_features_left_behind(
            steps,
            leaves,
            declared_roles(features) if roles is None else roles,
            given_anchors(padding or Padding(), leaves),
        )
        self._steps = steps
        self._stored = dict(leaves)
        self._seed = seed
        self._prepare()

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("anchors", "_steps", "_stored", "_seed")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare()

    def __call__(
        self, columns: Columns, positions: np.ndarray, bounds: np.ndarray | None = None
    ) -> Columns:
        """Returns augmented columns. Those that it is given stay as they are.

        Args:
            columns: The examples of some batches. Each batch starts with `partners` more rows:
                those before it in its global batch, taken as a ring. They are not returned.
            positions: The position of each row in the stream.
            bounds: Where each batch starts, and where the last ends. By default there is one.

        Raises:
            DataError: If the steps do not suit an example.
        """
        places = positions_in_runs(np.diff([0, len(positions)] if bounds is None else bounds))
        rows = np.flatnonzero(places >= self.partners)
        if not len(rows):
            return {place: _no_examples(leaf) for place, leaf in self.leaves.items()}
        targets = {name: self._take_target(name, columns) for name in self._kinds}
        picture = self._pipeline.rasters[0]
        for name in self._object_masks:
            targets[name] = augment_columns.masks_as_channels(
                name, targets[name], picture, targets[picture]
            )
        changed: Columns = {}
        in_view = {}
        for name, arrays in self._pipeline(targets, positions, places).items():
            if self._kinds[name] == "boxes":
                arrays, in_view[self._places[name][0]] = self._hide_boxes(arrays)
            elif name in self._object_masks:
                arrays = augment_columns.channels_as_masks(arrays)
            changed |= self._to_columns(name, arrays)
        if self.partners:
            columns = {
                place: changed[place] if place in changed else column.take(rows)
                for place, column in columns.items()
            }
        return self._drop_objects(columns | changed, in_view)

    def measure(
        self,
        sizes: Mapping[Place, np.ndarray],
        positions: np.ndarray,
        bounds: np.ndarray | None = None,
    ) -> dict[Place, np.ndarray]:
        """Works out the sizes after the steps, without any values, so that hosts can pad alike.

        Args:
            sizes: For each feature that varies, each example's largest size on each axis.
            positions: The position of each example in the stream.
            bounds: Those of the global batches. Only a `MosaicAugmenter` depends on them.

        Returns:
            The same for each feature that varies after the steps. Objects count even if they
            are dropped.
        """
        measured = {}
        for place, leaf in self._stored.items():
            fixed = np.array([size or 0 for size in leaf.shape], np.int64)
            measured[place] = sizes.get(place, np.broadcast_to(fixed, (len(positions), len(fixed))))
        rasters = [self._places[name] for name in self._pipeline.rasters]
        masks = [self._places[name][0] for name in self._object_masks]
        if len(positions) and any(None in self.leaves[places[0]].shape for places in rasters):
            # The masks of objects have the size of the first raster.
            pictures = [rasters[0][0] if at in masks else at for at, *_ in rasters]
            old_sides = np.stack([measured[place][:, :2] for place in pictures], axis=1)
            new_sides = self._pipeline.planner(old_sides, positions).sizes
            for index, places in enumerate(rasters):
                for place in places:
                    first = int(place in masks)
                    measured[place] = measured[place].copy()
                    measured[place][:, first : first + 2] = new_sides[:, index]
        varying = {place: leaf for place, leaf in self.leaves.items() if None in leaf.shape}
        for place, leaf in varying.items():  # Class ids that become one-hot gain an axis.
            gained = np.array(leaf.shape[measured[place].shape[1] :], np.int64)
            measured[place] = np.hstack([measured[place], np.tile(gained, (len(positions), 1))])
        return {place: measured[place] for place in varying}

    def sizes_of(self, columns: Columns) -> dict[Place, np.ndarray]:
        """Returns what `measure` takes, for examples that are decoded already."""
        varying = [place for place, leaf in self._stored.items() if None in leaf.shape]
        return {place: augment_columns.example_sizes(columns[place]) for place in varying}

    # Fitting the steps to the features.

    def _prepare(self) -> None:
        spare_gpus()
        specs = {
            place: tf.TensorSpec(each.shape, each.dtype) for place, each in self._stored.items()
        }
        trace(self._find_targets, nested(specs))
        self._pipeline = Pipeline(self._steps, self._specs, self._kinds, self._fills, self._seed)
        self.partners = self._pipeline.partners
        self.leaves = dict(self._stored)
        for name, spec in self._pipeline.changed.items():
            if self._kinds[name] in COORDINATES:
                continue
            for place in self._places[name]:
                stored = self._stored[place]
                rank = len(stored.shape) if self._kinds[name] in RASTERS else None
                shape = tuple(spec.shape[:rank])
                if name in self._object_masks:
                    picture = self.leaves[self._places[self._pipeline.rasters[0]][0]]
                    shape = (stored.shape[0], *picture.shape[:2], 1)[:rank]
                dtype = np.dtype(spec.dtype.as_numpy_dtype)
                self.leaves[place] = Leaf(shape, dtype, stored.ragged_axes if None in shape else 0)
        followers = [place for places in self._objects.values() for place in places]
        for place in followers:
            leaf = self.leaves[place]
            self.leaves[place] = leaf._replace(shape=(None, *leaf.shape[1:]))
        targets = [place for places in self._places.values() for place in places]
        self.places = list(dict.fromkeys([*targets, *followers]))

    def _find_targets(self, example: Any) -> None:
        """Checks the targets of a symbolic example, and notes their places and their forms."""
        targets = Targets(example, self._steps.targets, batched=False)
        self._steps.warn_of_stray_features(targets)
        self._places = targets.places
        self._fills = borders.fill_values(self._steps.fill, targets.values, targets.kinds)
        self._kinds = self._steps.kinds_in_use(targets)
        self._object_masks = [name for name, kind in self._kinds.items() if kind == "object_masks"]
        self._specs = {}
        self._objects: dict[Place, list[Place]] = {}  # What is dropped with each feature of boxes.
        for name, kind in self._kinds.items():
            values = targets.values[name]
            shape = [None, 5] if kind == "boxes" else values.shape[1:]
            self._specs[name] = tf.TensorSpec(shape, values.dtype)
            if kind == "boxes" and self._steps.moves:
                self._objects[self._places[name][0]] = targets.objects(name).places

    # Taking targets out, and putting them back.

    def _take_target(self, name: str, columns: Columns) -> Arrays:
        """Returns a target in the form that the pipeline takes."""
        first, *others = (augment_columns.to_arrays(columns[at], name) for at in self._places[name])
        values, shapes = first.values, first.shapes
        kind = self._kinds[name]
        if others:  # The two components of a vector become its channels.
            if not all(np.array_equal(other.shapes, shapes) for other in others):
                raise DataError(f"The components of {name!r} differ in size. Give them one size.")
            values = np.stack([values, *(other.values for other in others)], axis=1).ravel()
        if kind in PICTURES and shapes.shape[1] == 2:
            shapes = np.column_stack([shapes, np.full(len(shapes), 1 + len(others))])
        if kind in COORDINATES:
            values = values.astype(np.float32)
        if kind == "boxes":
            values = np.insert(values.reshape(-1, 4), 4, 1, axis=1).ravel()
            shapes = np.add(shapes, (0, 1))
        return Arrays(values, shapes)

    def _hide_boxes(self, arrays: Arrays) -> tuple[Arrays, np.ndarray]:
        """Returns boxes with zeros for those that are out of view, and marks the others."""
        boxes = arrays.values.reshape(-1, 5)
        in_view = boxes[:, 4] > self._steps.min_visibility
        visible = np.where(in_view[:, None], boxes[:, :4], 0)
        return Arrays(visible.ravel(), np.subtract(arrays.shapes, (0, 1))), in_view

    def _to_columns(self, name: str, arrays: Arrays) -> Columns:
        places = self._places[name]
        columns = {}
        for index, place in enumerate(places):
            leaf = self.leaves[place]
            values = np.ascontiguousarray(arrays.values[index :: len(places)], leaf.dtype)
            part = Arrays(values, arrays.shapes[:, : len(leaf.shape)])
            columns[place] = augment_columns.to_column(part, leaf)
        return columns

    def _drop_objects(self, columns: Columns, in_view: Mapping[Place, np.ndarray]) -> Columns:
        """Drops each object that has no box in view from all the features that describe it."""
        remaining: Columns = {}
        for box_place, places in self._objects.items():
            if box_place in remaining:  # It shares a record with earlier boxes.
                continue
            lists = {place: with_offsets(columns[place], 1) for place in places}
            counts = np.diff(lists[box_place].offsets[0])
            for place, column in lists.items():
                if not np.array_equal(np.diff(column.offsets[0]), counts):
                    raise DataError(wrong_count_message(place, box_place))
            marks = [in_view[place] for place in places if place in in_view]
            is_kept = functools.reduce(np.logical_or, marks)
            for place, column in lists.items():
                remaining[place] = augment_columns.keep_entries(column, is_kept)
        return columns | remaining


def _no_examples(leaf: Leaf) -> FlatColumn:
    shapes = np.empty((0, len(leaf.shape)), np.int64)
    return augment_columns.to_column(Arrays(np.empty(0, leaf.dtype), shapes), leaf)
