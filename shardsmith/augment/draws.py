"""Random numbers as a hash of a key and a count: the same with XLA as without, on any thread."""

import math
from collections.abc import Sequence
from typing import Any, Self

import tensorflow as tf

_GOLDEN_RATIO = 0x9E3779B97F4A7C15


class Draw:
    """Random numbers for a batch: new ones at each call, and separate ones for each example."""

    def __init__(self, keys: tf.Tensor) -> None:
        self.keys, self._calls = keys, 0

    @classmethod
    def seeded(cls, seed: tf.Tensor, count: Any) -> Self:
        key = tf.zeros((), tf.uint64)
        for part in tf.unstack(tf.cast(seed, tf.uint64)):
            key = _mixed(key + part + _word(_GOLDEN_RATIO))
        return cls(_mixed(key + _counters(count)))

    def fork(self) -> Self:
        self._calls += 1
        return type(self)(
            _mixed(tf.bitwise.bitwise_xor(self.keys, _word(self._calls * _GOLDEN_RATIO)))
        )

    def uniform(self, low: Any = 0.0, high: Any = 1.0, shape: Sequence[Any] = ()) -> tf.Tensor:
        """Floats of shape [batch, *shape], from `low` up to `high`."""
        bits = self.fork().keys
        if len(shape):
            counters = tf.reshape(_counters(math.prod(shape)), shape)
            bits = _mixed(tf.reshape(bits, [-1, *[1] * len(shape)]) + counters)
        fractions = tf.cast(tf.cast(tf.bitwise.right_shift(bits, _word(40)), tf.int32), tf.float32)
        return low + fractions * 2.0**-24 * (high - low)

    def normal(self, shape: Sequence[Any] = ()) -> tf.Tensor:
        radius = tf.sqrt(-2 * tf.math.log(1 - self.uniform(shape=shape)))
        return radius * tf.cos(self.uniform(0, 2 * math.pi, shape))

    def integer(self, count: Any) -> tf.Tensor:
        """From 0 to `count - 1`."""
        return tf.minimum(tf.cast(self.uniform() * tf.cast(count, tf.float32), tf.int32), count - 1)


def _word(number: int) -> tf.Tensor:
    return tf.constant(number % 2**64, tf.uint64)


def _counters(count: Any) -> tf.Tensor:
    return tf.cast(tf.range(1, count + 1), tf.uint64) * _word(_GOLDEN_RATIO)


def _mixed(bits: tf.Tensor) -> tf.Tensor:
    """SplitMix64's finish."""
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)]:
        shifted = tf.bitwise.right_shift(bits, _word(shift))
        bits = tf.bitwise.bitwise_xor(bits, shifted) * _word(factor)
    return bits
