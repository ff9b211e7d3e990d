"""Defines `Step`, the base of the steps that change values and move nothing."""

import abc
from collections.abc import Sequence
from typing import TypeAlias

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.kinds import MASKS, RASTERS
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Operation
from shardsmith.augment.tensors import as_floats, as_type, per_example
from shardsmith.errors import DataError, list_some, suggestion

Names: TypeAlias = str | int | Sequence[str | int] | None


class Step(Operation):
    """Changes values, and moves nothing. Subclass it for a step of your own:

        class Fog(augment.Step):
            def transform(self, values, draw):
                return values + (1 - values) * draw.uniform(0, 0.5, shape=(1, 1, 1))

    Args:
        p: The probability that an example gets it.
        only: The targets that it touches. By default the images, or else the first grid.
    """

    def __init__(self, *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p)
        self.only = [only] if isinstance(only, str | int) else only

    @abc.abstractmethod
    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        """Returns new values for one target.

        Args:
            values: Floats of shape [batch, height, width, channels]. Images go from 0 to 1.
            draw: Has `uniform(low, high, shape)` and `normal(shape)`, which put the batch in front
                of `shape`. Every target gets the same numbers.
        """

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        scene.apply_warp()
        for name in self._target_names(scene):
            stored = scene.values[name]
            self._check_target(name, stored)
            white = white_level(scene.kinds[name], stored.dtype)
            old = as_floats(stored) if white is None else as_floats(stored) / white
            new = self.transform(old, self._draw_for_target(draw))
            if chosen is not None:
                new = tf.where(per_example(chosen, old), new, old)
            new = tf.ensure_shape(new, old.shape)
            scene.values[name] = self._to_stored_type(new, stored.dtype, white)

    def _target_names(self, scene: Scene) -> list[str]:
        """Returns the targets to change. A mask is never one, since its values are ids."""
        if self.only is None:
            names = self._default_targets(scene)
        else:
            names = [str(name) for name in self.only]
        if not names:
            raise DataError(
                f"{self.name} suits none of {list_some(scene.kinds)} by default. Set only."
            )
        changeable = [name for name in scene.names_of(*RASTERS) if scene.kinds[name] not in MASKS]
        for name in names:
            if name not in changeable:
                hint = suggestion(name, changeable)
                raise DataError(f"{self.name}: {name!r} is no target with values to change. {hint}")
        return names

    # Some built-in steps override these.

    def _default_targets(self, scene: Scene) -> list[str]:
        """Returns the targets to change if `only` is not set."""
        return scene.names_of("image") or scene.names_of("grid")[:1]

    def _check_target(self, name: str, values: tf.Tensor) -> None:
        """Refuses a target that the step cannot work on."""

    def _draw_for_target(self, draw: Draw) -> Draw:
        """Starts the draw afresh, so that every target gets the same numbers."""
        return Draw(draw.keys)

    def _to_stored_type(self, values: tf.Tensor, dtype: tf.DType, white: int | None) -> tf.Tensor:
        """Returns new values in the type and the scale that the target came in."""
        return as_type(values if white is None else values * white, dtype)


class AmountStep(Step):
    """The base of the steps that draw one amount for each example, within `bounds`."""

    bounds: tuple[float, float]

    def _draw_amount(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        """Returns amounts that broadcast against `values`."""
        return tf.cast(draw.uniform(*self.bounds), values.dtype)[:, None, None, None]


def weigh_gaps(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns values with 0 for NaN, and weights that are 0 there and 1 elsewhere."""
    is_gap = tf.math.is_nan(values)
    return tf.where(is_gap, tf.zeros_like(values), values), tf.cast(~is_gap, values.dtype)


def white_level(kind: str, dtype: tf.DType) -> int | None:
    """Returns the stored value that steps see as 1, or None for a target that is not scaled."""
    if kind == "image" and dtype.is_integer:
        return dtype.max
    return None
