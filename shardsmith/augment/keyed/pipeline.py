"""Plans the stages of a `Compose` for each example, and runs them in turn."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.augment.compose import Compose
from shardsmith.augment.coordinates import check_boxes, check_keypoints
from shardsmith.augment.flip_pairs import too_few_message
from shardsmith.augment.keyed.arrays import Arrays
from shardsmith.augment.keyed.graph_stage import GraphStage
from shardsmith.augment.keyed.planning import Planner
from shardsmith.augment.keyed.runtime import Graph
from shardsmith.augment.keyed.splitting import split_into_stages
from shardsmith.augment.keyed.stage import Specs, Stage
from shardsmith.augment.keyed.warp_stage import WarpStage, suits_kernels
from shardsmith.augment.kinds import COORDINATES, RASTERS
from shardsmith.augment.tensors import Requirements
from shardsmith.errors import DataError


class Pipeline:
    """Gives each example what `compose(example, seed=(seed, position))` gives it.

    Boxes are not dropped here: each has the share of it that is in view as a fifth column.

    Args:
        compose: The steps.
        specs: The targets of one example.
        kinds: The kind of each target.
        fills: The value of each raster where it has no source.
        seed: What an example's key is made from, with its position.

    Attributes:
        changed: The targets that the steps change, as they leave them.
        partners: How many of the examples before its own an example's result depends on.
        rasters: The names of the targets that are made of cells.
        planner: Works out new sizes from old ones.
    """

    def __init__(
        self,
        compose: Compose,
        specs: Specs,
        kinds: Mapping[str, str],
        fills: Mapping[str, Any],
        seed: int,
    ) -> None:
        self._kinds = kinds
        self._stages: list[Stage] = []
        self.changed: Specs = {}
        for steps in split_into_stages(compose):
            current = specs | self.changed
            stage_class = WarpStage if suits_kernels(steps, current, kinds) else GraphStage
            self._stages.append(stage_class(steps, current, kinds, fills))
            self.changed |= self._stages[-1].changed
        self.partners = sum(stage.partners for stage in self._stages)
        self.rasters = [name for name, kind in kinds.items() if kind in RASTERS]
        self.planner = Planner(self._stages, self.rasters, seed)

        self._flipped = compose.flipped if compose.moves else {}
        self._entry_shapes = {
            name: specs[name].shape[1:] for name in self.changed if kinds[name] in COORDINATES
        }
        self._requirements = Requirements()
        self._test_coordinates = Graph(
            self._coordinate_conditions,
            {name: tf.TensorSpec([None, None, *each]) for name, each in self._entry_shapes.items()},
        )

    def __call__(
        self, targets: dict[str, Arrays], positions: np.ndarray, places: np.ndarray
    ) -> dict[str, Arrays]:
        """Returns the changed targets of the examples that have all their partners.

        Args:
            targets: Every target of one example or more.
            positions: The position of each example in the stream.
            places: For each example, how many of the rows before it may be its partners.
        """
        self._check_coordinates(targets)
        sizes = np.stack([targets[name].shapes[:, :2] for name in self.rasters], axis=1)
        keys, plans, _ = self.planner(sizes, positions)
        targets = {name: targets[name] for name in self.changed}
        remaining = np.arange(len(positions))
        for stage, whole_plan in zip(self._stages, plans, strict=True):
            plan = {name: entries[remaining] for name, entries in whole_plan.items()}
            rows = np.flatnonzero(places >= stage.partners)
            changed = stage.run(targets, keys[remaining], plan, rows)
            if stage.partners:
                targets = {name: targets[name].take(rows) for name in targets.keys() - changed}
                places = places[rows] - stage.partners
                remaining = remaining[rows]
            targets |= changed
        return {name: arrays.writable() for name, arrays in targets.items()}

    def _check_coordinates(self, targets: dict[str, Arrays]) -> None:
        """Refuses boxes and keypoints that are plainly not fractions of their picture."""
        if not self._entry_shapes:
            return
        for name, flipped in self._flipped.items():
            counts = targets[name].shapes[:, -2]
            if ((counts > 0) & (counts < len(flipped))).any():
                raise DataError(too_few_message(name, flipped))
        padded = {name: targets[name].padded(each)[0] for name, each in self._entry_shapes.items()}
        self._requirements.check(self._test_coordinates(padded))

    def _coordinate_conditions(self, coordinates: dict[str, tf.Tensor]) -> tuple[tf.Tensor, ...]:
        with self._requirements.deferred() as conditions:
            for name, values in coordinates.items():
                if self._kinds[name] == "boxes":
                    check_boxes(name, values[..., :4])
                else:
                    check_keypoints(name, values)
        return tuple(conditions)
