"""Steps that spoil a part of what an input shows."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from shardsmith.augment.draws import Draw
from shardsmith.augment.steps.base import Range
from shardsmith.augment.steps.value_step import AmountStep, Names, weigh_gaps
from shardsmith.augment.tensors import Length, dimensions, float32, raster_size

_SMALLEST_SIGMA = 1e-3  # The kernel divides by it.
_KERNEL_RADIUS_IN_SIGMAS = 3
# A rectangle's height is its area to such a power, so that neither side passes 1.
_HEIGHT_POWER_RANGE = (0.25, 0.75)


class Noise(AmountStep):
    """Adds Gaussian noise. Each target gets its own.

    Args:
        deviation: The standard deviation, or a range to draw it from. Images go from 0 to 1.
        p: The probability that an example gets it.
        only: The targets that it touches. By default the images, or else the first grid.
    """

    def __init__(self, deviation: Range = 0.02, *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range(_as_pair(deviation), minimum=0)

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        noise = tf.cast(draw.normal(dimensions(values)[1:]), values.dtype)
        return values + noise * self._draw_amount(values, draw)

    def _draw_for_target(self, draw: Draw) -> Draw:
        return draw.fork()


class Blur(AmountStep):
    """Blurs with a Gaussian kernel. NaN stays where it is, and takes no part.

    Args:
        sigma: The kernel's standard deviation in cells, or a range to draw it from.
        p: The probability that an example gets it.
        only: The targets that it touches. By default the images, or else the first grid.
    """

    def __init__(self, sigma: Range = (0.1, 1.5), *, p: float = 1.0, only: Names = None) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range(_as_pair(sigma), minimum=0)

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        sigmas = tf.maximum(self._draw_amount(values, draw), _SMALLEST_SIGMA)
        _, largest_sigma = self.bounds
        radius = math.ceil(_KERNEL_RADIUS_IN_SIGMAS * largest_sigma)
        known, weights = weigh_gaps(values)
        blurred = _gaussian_sums(known, sigmas, radius) / _gaussian_sums(weights, sigmas, radius)
        return tf.where(tf.math.is_nan(values), values, blurred)


class Erase(AmountStep):
    """Covers a random rectangle with one value.

    Args:
        area: The rectangle's share of the whole, or a range to draw it from.
        value: What covers it. Images go from 0 to 1.
        p: The probability that an example gets it.
        only: The targets that it touches. By default the images, or else the first grid.
    """

    def __init__(
        self, area: Range = (0.02, 0.25), value: float = 0.0, *, p: float = 0.5, only: Names = None
    ) -> None:
        super().__init__(p=p, only=only)
        self.bounds = self._range(_as_pair(area), minimum=0)
        self.value = value

    def transform(self, values: tf.Tensor, draw: Draw) -> tf.Tensor:
        size = raster_size(values)
        area = draw.uniform(*self.bounds)
        height = area ** draw.uniform(*_HEIGHT_POWER_RANGE)
        rows = _random_span(height, size.height, draw)
        columns = _random_span(area / height, size.width, draw)
        is_covered = rows[:, :, None, None] & columns[:, None, :, None]
        return tf.where(is_covered, tf.constant(self.value, values.dtype), values)


def _as_pair(amount: Range) -> tuple[float, float]:
    return amount if isinstance(amount, Sequence) else (amount, amount)


def _gaussian_sums(values: tf.Tensor, sigmas: tf.Tensor, radius: int) -> tf.Tensor:
    """Sums the cells around each cell, with Gaussian weights that are not normalized.

    Each example has its own kernel, so the examples become the channels of one convolution.
    """
    batch_size, height, width, channels = dimensions(values)
    distances = np.arange(-radius, radius + 1)[:, None] / tf.repeat(sigmas[:, 0, 0, 0], channels)
    kernel = tf.exp(-0.5 * distances**2)[..., None]
    planes = tf.transpose(values, [1, 2, 0, 3])
    planes = tf.reshape(planes, [1, height, width, batch_size * channels])
    planes = tf.pad(planes, [[0, 0], [radius, radius], [radius, radius], [0, 0]])
    planes = tf.nn.depthwise_conv2d(planes, kernel[:, None], [1, 1, 1, 1], "VALID")  # Down.
    planes = tf.nn.depthwise_conv2d(planes, kernel[None], [1, 1, 1, 1], "VALID")  # Across.
    return tf.transpose(tf.reshape(planes, [height, width, batch_size, channels]), [2, 0, 1, 3])


def _random_span(share: tf.Tensor, length: Length, draw: Draw) -> tf.Tensor:
    """Marks a run of cells that covers a share of an axis, as [batch, length]."""
    centres = (tf.range(length, dtype=tf.float32) + 0.5) / float32(length)
    offsets = centres - draw.uniform(0, 1 - share)[:, None]
    return (offsets >= 0) & (offsets < share[:, None])
