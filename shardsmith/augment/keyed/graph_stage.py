"""Runs any steps, on one example after another, in a loop within a TensorFlow graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.augment.compose import Compose
from shardsmith.augment.draws import Draw
from shardsmith.augment.keyed.arrays import Arrays
from shardsmith.augment.keyed.runtime import Graph
from shardsmith.augment.keyed.splitting import single_steps
from shardsmith.augment.keyed.stage import Plan, Specs, Stage
from shardsmith.augment.kinds import COORDINATES
from shardsmith.augment.tensors import Requirements, Size, pad_entries
from shardsmith.core.filling import round_up
from shardsmith.errors import DataError

# Counts of boxes and keypoints are rounded up to this, so that XLA need not compile for each.
_COORDINATES_AT_A_TIME = 256


class GraphStage(Stage):
    """Runs steps in TensorFlow. XLA compiles them once, for one example, if its sizes are fixed."""

    def __init__(
        self, steps: Compose, specs: Specs, kinds: Mapping[str, str], fills: Mapping[str, Any]
    ) -> None:
        super().__init__(steps, specs, kinds, fills)
        self._coordinates = [name for name in self.changed if kinds[name] in COORDINATES]
        has_fixed_shapes = all(
            specs[name].shape.is_fully_defined()
            for name in self.changed
            if name not in self._coordinates
        )
        # `Compose` leaves mixing uncompiled, as XLA would skip its checks. Here they are deferred.
        has_ops = all(step.compiles or step.needs_batch for step in single_steps(steps))
        compiles = has_ops and has_fixed_shapes and (self.is_static or not steps.moves)
        self._requirements = Requirements()
        self._transform = tf.function(self._run_window, autograph=False, jit_compile=compiles)
        keeps_types = all(spec == specs[name] for name, spec in self.changed.items())
        self._can_skip = keeps_types and not (steps.moves or steps.needs_batch)
        numbers = tf.TensorSpec([None], tf.int64)
        flat_specs = {
            name: (
                tf.TensorSpec([None], specs[name].dtype),
                numbers,
                tf.TensorSpec([None, specs[name].shape.rank], tf.int64),
            )
            for name in self.changed
        }
        self._graph = Graph(self._run_rows, flat_specs, tf.TensorSpec([None], tf.uint64), numbers)

    def plan(self, draw: Draw, sizes: dict[str, Size]) -> tuple[dict[str, Any], dict[str, Size]]:
        scene, is_chosen = self.rehearse(draw, sizes)
        return {"is_chosen": is_chosen} if self._can_skip else {}, scene.sizes

    def run(
        self, targets: dict[str, Arrays], keys: np.ndarray, plan: Plan, rows: np.ndarray
    ) -> dict[str, Arrays]:
        targets = {name: targets[name] for name in self.changed}
        if not self._can_skip or plan["is_chosen"].all():
            return self._call_graph(targets, keys, rows)
        chosen = np.flatnonzero(plan["is_chosen"])
        results = {name: arrays.take(chosen) for name, arrays in targets.items()}
        if len(chosen):
            results = self._call_graph(results, keys[chosen], np.arange(len(chosen)))
        return {name: arrays.put(chosen, results[name]) for name, arrays in targets.items()}

    def _call_graph(
        self, targets: dict[str, Arrays], keys: np.ndarray, rows: np.ndarray
    ) -> dict[str, Arrays]:
        for name, arrays in targets.items():
            self._check_partners(name, arrays.shapes, rows)
        flat = {name: (each.values, each.offsets, each.shapes) for name, each in targets.items()}
        return {name: Arrays(*result) for name, result in self._graph(flat, keys, rows).items()}

    def _check_partners(self, name: str, shapes: np.ndarray, rows: np.ndarray) -> None:
        for distance in range(1, self.partners + 1):
            differing = rows[(shapes[rows] != shapes[rows - distance]).any(axis=1)]
            if len(differing):
                one, other = shapes[[differing[0], differing[0] - distance]].tolist()
                advice = "First resize or crop every example to one size, with p=1."
                raise DataError(
                    f"The steps cannot mix examples whose {name!r} has the shapes {tuple(one)} and "
                    f"{tuple(other)}. {advice if name in self.rasters else 'Make it multi-hot.'}"
                )

    # The graph.

    def _run_rows(self, flat: dict[str, Any], keys: tf.Tensor, rows: tf.Tensor) -> dict[str, Any]:
        """Returns the flat values and the shapes of each changed target."""

        def run_row(row: tf.Tensor) -> dict[str, Any]:
            first = row - self.partners
            windows = {}
            for name, (values, offsets, shapes) in flat.items():
                shape = tf.concat([[self.partners + 1], shapes[row]], axis=0)
                window = tf.reshape(values[offsets[first] : offsets[row + 1]], shape)
                windows[name] = tf.ensure_shape(window, self.window_spec(self.specs[name]).shape)
            counts = {name: tf.shape(windows[name])[1] for name in self._coordinates}
            for name, count in counts.items():
                spare = round_up(count + 1, _COORDINATES_AT_A_TIME) - count
                windows[name] = pad_entries(windows[name], spare)
            window_keys = tf.ensure_shape(keys[first : row + 1], [self.partners + 1])
            results, conditions = self._transform(windows, window_keys)
            self._requirements.check(conditions)
            results |= {name: results[name][:count] for name, count in counts.items()}
            return {
                name: (tf.reshape(new, [-1]), tf.shape(new, tf.int64)[None])
                for name, new in results.items()
            }

        def add_row(index: tf.Tensor, lists: Any) -> tuple[tf.Tensor, Any]:
            results = run_row(rows[index])
            return index + 1, tf.nest.map_structure(
                lambda each, result: each.write(index, result), lists, results
            )

        count = tf.size(rows)
        lists = {
            name: (
                tf.TensorArray(spec.dtype, count, infer_shape=False, element_shape=[None]),
                tf.TensorArray(tf.int64, count, element_shape=[1, spec.shape.rank]),
            )
            for name, spec in self.changed.items()
        }
        _, lists = tf.while_loop(lambda index, _: index < count, add_row, (0, lists))
        return tf.nest.map_structure(lambda each: each.concat(), lists)

    def _run_window(self, windows: dict[str, tf.Tensor], keys: tf.Tensor) -> Any:
        """Returns the changed targets, and whether each of the steps' conditions holds."""
        blanks = {  # For the targets that the steps leave alone.
            name: tf.zeros([side or 1 for side in self.window_spec(spec).shape], spec.dtype)
            for name, spec in self.specs.items()
            if name not in windows
        }
        with self._requirements.deferred() as conditions:
            return self.transform(windows | blanks, keys), conditions
