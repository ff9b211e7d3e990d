"""Steps that change values, and move nothing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Names, Range, Step
from shardsmith.augment.warping.rasters import dimensions
from shardsmith.errors import DataError

_LUMA = (0.299, 0.587, 0.114)


class _ByAmount(Step):
    """Draws one number for each example, which all its targets share."""

    bounds: tuple[float, float]

    def _amount(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return tf.cast(draw.uniform(*self.bounds), values.dtype)[:, None, None, None]


class _OnGrids(_ByAmount):
    def __init__(self, low: float, high: float, *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range((low, high))

    def _default_targets(self, scene: Scene) -> list[str]:
        return scene.named("grid")

    def _check(self, name: str, values: tf.Tensor) -> None:
        if not values.dtype.is_floating:
            raise DataError(
                f"{self.name} would round {name!r}, which is {values.dtype.name}. Make it float."
            )


class Offset(_OnGrids):
    """Adds one number, from `low` to `high`, to every grid."""

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return values + self._amount(values, draw)


class Scale(_OnGrids):
    """Multiplies every grid by one number, from `low` to `high`."""

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return values * self._amount(values, draw)


class _OnImages(_ByAmount):
    """A factor from `1 - amount` to `1 + amount`, or from a pair."""

    def __init__(self, amount: Range = 0.2, *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range(amount, centre=1, above=0)

    def _default_targets(self, scene: Scene) -> list[str]:
        return scene.named("image")


class Brightness(_OnImages):
    """Multiplies by a factor."""

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return values * self._amount(values, draw)


class Contrast(_OnImages):
    """Multiplies each channel's distance from its mean by a factor."""

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        known, weights = _without_gaps(values)
        total, count = (tf.reduce_sum(each, (1, 2), keepdims=True) for each in (known, weights))
        return (values - total / count) * self._amount(values, draw) + total / count


class Gamma(_OnImages):
    """Raises values to a power."""

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return tf.sign(values) * tf.abs(values) ** self._amount(values, draw)


class _OnColours(_OnImages):
    def _check(self, name: str, values: tf.Tensor) -> None:
        if values.shape[-1] != 3:
            raise DataError(
                f"{self.name} needs RGB, and {name!r} has {values.shape[-1]} channels. Set only."
            )


class Saturation(_OnColours):
    """Multiplies the distance from grey by a factor."""

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        grey = tf.reduce_sum(values * _LUMA, axis=-1, keepdims=True)
        return (values - grey) * self._amount(values, draw) + grey


class Hue(_OnColours):
    """Turns the colour wheel by up to `amount` of a full turn, either way."""

    def __init__(self, amount: Range = 0.05, *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range(amount)

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        hsv = tf.image.rgb_to_hsv(values)
        hue = (hsv[..., :1] + self._amount(values, draw)) % 1
        return tf.image.hsv_to_rgb(tf.concat([hue, hsv[..., 1:]], axis=-1))


class Noise(_ByAmount):
    """Adds Gaussian noise. `deviation` is a number, or a pair to draw it from."""

    def __init__(self, deviation: Range = 0.02, *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range(_pair(deviation), above=0)

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        noise = tf.cast(draw.normal(dimensions(values)[1:]), values.dtype)
        return values + noise * self._amount(values, draw)

    def _draw_for(self, draw: Draw) -> Draw:
        return draw.fork()


class Blur(_ByAmount):
    """A Gaussian blur that passes over NaN. `sigma`, in cells, is a number or a pair."""

    def __init__(self, sigma: Range = (0.1, 1.5), *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range(_pair(sigma), above=0)

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        sigma = tf.maximum(self._amount(values, draw), 1e-3)
        total, weights = (self._blurred(each, sigma) for each in _without_gaps(values))
        return tf.where(tf.math.is_nan(values), values, total / weights)

    def _blurred(self, values: tf.Tensor, sigma: tf.Tensor) -> tf.Tensor:
        """Each example has its own kernel, so examples become the channels of a convolution."""
        count, height, width, channels = dimensions(values)
        radius = math.ceil(3 * self.bounds[1])
        steps = np.arange(-radius, radius + 1)[:, None] / tf.repeat(sigma[:, 0, 0, 0], channels)
        kernel = tf.exp(-0.5 * steps**2)[..., None]
        planes = tf.reshape(
            tf.transpose(values, [1, 2, 0, 3]), [1, height, width, count * channels]
        )
        planes = tf.pad(planes, [[0, 0], [radius, radius], [radius, radius], [0, 0]])
        for line in (kernel[:, None], kernel[None]):
            planes = tf.nn.depthwise_conv2d(planes, line, [1, 1, 1, 1], "VALID")
        return tf.transpose(tf.reshape(planes, [height, width, count, channels]), [2, 0, 1, 3])


class Erase(_ByAmount):
    """Covers a rectangle with `value`. `area`, a share of the whole, is a number or a pair."""

    def __init__(
        self, area: Range = (0.02, 0.25), value: float = 0.0, *, p: float = 0.5, only: Names = None
    ) -> None:
        super().__init__(p=p, only=only)
        self.bounds, self.value = self._range(_pair(area), above=0), value

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        area = draw.uniform(*self.bounds)
        tall = area ** draw.uniform(0.25, 0.75)  # So that neither side passes 1.
        is_within = []
        for side, size in zip((tall, area / tall), dimensions(values)[1:3], strict=True):
            centres = (tf.range(size, dtype=tf.float32) + 0.5) / tf.cast(size, tf.float32)
            offsets = centres - draw.uniform(0, 1 - side)[:, None]
            is_within.append((offsets >= 0) & (offsets < side[:, None]))
        is_covered = is_within[0][:, :, None, None] & is_within[1][:, None, :, None]
        return tf.where(is_covered, tf.constant(self.value, values.dtype), values)


class Normalize(Step):
    """`(values - mean) / deviation` as floats, for the images (from 0 to 1), or else every grid."""

    def __init__(
        self,
        mean: float | Sequence[float] = 0.0,
        deviation: float | Sequence[float] = 1.0,
        *,
        p: float = 1.0,
        only: Names = None,
    ) -> None:
        super().__init__(p=p, only=only)
        self.mean, self.deviation = np.asarray(mean, float), np.asarray(deviation, float)
        if not (self.deviation > 0).all():
            raise DataError("Normalize: deviation must be above 0.")

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return (values - self.mean) / self.deviation

    def _default_targets(self, scene: Scene) -> list[str]:
        return scene.named("image") or scene.named("grid")

    def _check(self, name: str, values: tf.Tensor) -> None:
        if {self.mean.size, self.deviation.size} - {1, values.shape[-1]}:
            raise DataError(
                f"Normalize: {name!r} has {values.shape[-1]} channels. "
                "Give one number, or one for each."
            )

    def _stored(self, values: tf.Tensor, scale: Any, dtype: tf.DType) -> tf.Tensor:
        return values


def _pair(given: Range) -> tuple[float, float]:
    return given if isinstance(given, Sequence) else (given, given)


def _without_gaps(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Values with 0 for NaN, and weights that are 0 there and 1 elsewhere."""
    is_gap = tf.math.is_nan(values)
    return tf.where(is_gap, tf.zeros_like(values), values), tf.cast(~is_gap, values.dtype)
