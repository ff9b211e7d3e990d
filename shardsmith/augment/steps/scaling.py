"""Steps that add to values or multiply them: at random for grids, or to normalize."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.value_step import AmountStep, Names, Step, white_level
from shardsmith.augment.tensors import dimensions, require
from shardsmith.errors import DataError


class _GridStep(AmountStep):
    """The base of the steps that change every grid of an example by one shared number."""

    def __init__(self, low: float, high: float, *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range((low, high))

    def _default_targets(self, scene: Scene) -> list[str]:
        return scene.names_of("grid")

    def _check_target(self, name: str, values: tf.Tensor) -> None:
        if not values.dtype.is_floating:
            raise DataError(
                f"{self.name} would round {name!r}, which is {values.dtype.name}. Make it float."
            )


class Offset(_GridStep):
    """Adds one random number to every grid of an example.

    Args:
        low: The least that it adds.
        high: The most that it adds.
        p: The probability that an example gets it.
        only: The targets that it touches, which must be floats. By default every grid.
    """

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return values + self._draw_amount(values, draw)


class Scale(_GridStep):
    """Multiplies every grid of an example by one random number.

    Args:
        low: The smallest factor.
        high: The largest factor.
        p: The probability that an example gets it.
        only: The targets that it touches, which must be floats. By default every grid.
    """

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return values * self._draw_amount(values, draw)


class Normalize(Step):
    """Gives `(values - mean) / deviation`, as floats. Images are taken as going from 0 to 1.

    Args:
        mean: One number, or one for each channel.
        deviation: One number above 0, or one for each channel.
        p: The probability that an example gets it. The others become floats too, and
            their images go from 0 to 1.
        only: The targets that it touches. By default the images, or else every grid.
    """

    def __init__(
        self,
        mean: float | Sequence[float] = 0.0,
        deviation: float | Sequence[float] = 1.0,
        *,
        p: float = 1.0,
        only: Names = None,
    ) -> None:
        super().__init__(p=p, only=only)
        self.mean = np.asarray(mean, float).ravel()
        self.deviation = np.asarray(deviation, float).ravel()
        if not np.isfinite([*self.mean, *self.deviation]).all():
            raise DataError(
                "Normalize: mean and deviation must be finite numbers. For a channel that has no "
                "values, give 0 and 1."
            )
        if not (self.deviation > 0).all():
            raise DataError(
                "Normalize: deviation must be above 0. For a channel that never varies, give 1."
            )

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return (values - self.mean) / self.deviation

    def _run(self, scene: Scene, draw: Draw, chosen: tf.Tensor | None) -> None:
        for name in self._target_names(scene):
            if white := white_level(scene.kinds[name], scene.values[name].dtype):
                self._warn_of_scaling(name, white, skips_examples=chosen is not None)
        super()._run(scene, draw, chosen)

    def _warn_of_scaling(self, name: str, white: int, skips_examples: bool) -> None:
        """Warns where it may come as a surprise that an image of integers is scaled first."""
        if self.mean.max() > 1:
            self._warn_once(
                f"Normalize takes {name!r} to go from 0 to 1, and its mean is {self.mean.max():g}. "
                f"Divide mean and deviation by {white}."
            )
        if skips_examples:
            self._warn_once(
                f"Normalize runs on only some examples, and turns {name!r} into floats from 0 to 1 "
                "in the others. Run it on all of them, or put a plain Normalize() before it."
            )

    def _default_targets(self, scene: Scene) -> list[str]:
        return scene.names_of("image") or scene.names_of("grid")

    def _check_target(self, name: str, values: tf.Tensor) -> None:
        channels = dimensions(values)[-1]
        for count in {self.mean.size, self.deviation.size} - {1}:
            require(
                channels == count,
                f"Normalize has {count} numbers, and {name!r} has another number of channels. Give "
                "one number or one for each channel, or set only to the targets that fit.",
            )

    def _to_stored_type(self, values: tf.Tensor, dtype: tf.DType, white: int | None) -> tf.Tensor:
        """Leaves the values as floats, since integers could not hold them."""
        return values
