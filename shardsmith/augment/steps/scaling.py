"""Steps that add to values or multiply them: at random for grids, or to normalize."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.value_step import AmountStep, Names, Step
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
        p: The probability that an example gets it.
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
        self.mean = np.asarray(mean, float)
        self.deviation = np.asarray(deviation, float)
        if not (self.deviation > 0).all():
            raise DataError("Normalize: deviation must be above 0.")

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return (values - self.mean) / self.deviation

    def _default_targets(self, scene: Scene) -> list[str]:
        return scene.names_of("image") or scene.names_of("grid")

    def _check_target(self, name: str, values: tf.Tensor) -> None:
        channels = values.shape[-1]
        if self.mean.size not in (1, channels) or self.deviation.size not in (1, channels):
            raise DataError(
                f"Normalize: {name!r} has {channels} channels. Give one number, or one for each."
            )

    def _to_stored_type(self, values: tf.Tensor, dtype: tf.DType, white: int | None) -> tf.Tensor:
        """Leaves the values as floats, since integers could not hold them."""
        return values
