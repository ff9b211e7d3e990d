"""Steps that change the light and the colours of images."""

import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.scene import Scene
from shardsmith.augment.steps.base import Range
from shardsmith.augment.steps.value_step import AmountStep, Names, weigh_gaps
from shardsmith.errors import DataError

_LUMA = (0.299, 0.587, 0.114)  # The shares of red, green and blue in grey.


class _ImageStep(AmountStep):
    """The base of the steps that change images by a factor around 1."""

    def __init__(self, amount: Range = 0.2, *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range(amount, centre=1, minimum=0)

    def _default_targets(self, scene: Scene) -> list[str]:
        return scene.names_of("image")


class _RgbStep(_ImageStep):
    """The base of the steps that need red, green and blue."""

    def _check_target(self, name: str, values: tf.Tensor) -> None:
        channels = values.shape[-1]
        if channels != 3:
            raise DataError(
                f"{self.name} needs RGB, and {name!r} has {channels} channels. Set only."
            )


class Brightness(_ImageStep):
    """Multiplies values by a random factor.

    Args:
        amount: 0.2 is a factor from 0.8 to 1.2. A pair gives the factors themselves.
        p: The probability that an example gets it.
        only: The targets that it touches. By default the images.
    """

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return values * self._draw_amount(values, draw)


class Contrast(_ImageStep):
    """Multiplies each channel's distance from its mean by a random factor.

    Args:
        amount: 0.2 is a factor from 0.8 to 1.2. A pair gives the factors themselves.
        p: The probability that an example gets it.
        only: The targets that it touches. By default the images.
    """

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        known, weights = weigh_gaps(values)
        total = tf.reduce_sum(known, axis=(1, 2), keepdims=True)
        mean = total / tf.reduce_sum(weights, axis=(1, 2), keepdims=True)
        return (values - mean) * self._draw_amount(values, draw) + mean


class Gamma(_ImageStep):
    """Raises values to a random power. A negative value keeps its sign.

    Args:
        amount: 0.2 is a power from 0.8 to 1.2. A pair gives the powers themselves.
        p: The probability that an example gets it.
        only: The targets that it touches. By default the images.
    """

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        return tf.sign(values) * tf.abs(values) ** self._draw_amount(values, draw)


class Saturation(_RgbStep):
    """Multiplies the distance from grey by a random factor.

    Args:
        amount: 0.2 is a factor from 0.8 to 1.2. A pair gives the factors themselves.
        p: The probability that an example gets it.
        only: The targets that it touches, which must be RGB. By default the images.
    """

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        grey = tf.reduce_sum(values * _LUMA, axis=-1, keepdims=True)
        return (values - grey) * self._draw_amount(values, draw) + grey


class Hue(_RgbStep):
    """Turns the colour wheel by a random angle.

    Args:
        amount: The most that it turns either way, as a share of a full turn, or a range of shares.
        p: The probability that an example gets it.
        only: The targets that it touches, which must be RGB. By default the images.
    """

    def __init__(self, amount: Range = 0.05, *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range(amount)

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        hsv = tf.image.rgb_to_hsv(values)
        hue = (hsv[..., :1] + self._draw_amount(values, draw)) % 1
        return tf.image.hsv_to_rgb(tf.concat([hue, hsv[..., 1:]], axis=-1))
