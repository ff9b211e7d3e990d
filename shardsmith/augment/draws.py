"""Makes random numbers by hashing a key and a count.

Unlike TensorFlow's generators, a hash gives the same numbers with XLA as without, on any thread.
"""

import math
from collections.abc import Sequence
from typing import Self

import tensorflow as tf

from shardsmith.augment.tensors import Length, Number

_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # The step between SplitMix64's states.
_SPLITMIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1))  # Shift, factor.
_KEY_BITS = 64
_FRACTION_BITS = 24  # As many as a float32 holds exactly.


class Draw:
    """Gives a batch random numbers: new ones at each call, and separate ones for each example.

    The numbers depend on how many calls came before, so reordering a step's calls changes what
    a seed gives.

    Attributes:
        keys: A uint64 for each example.
    """

    def __init__(self, keys: tf.Tensor) -> None:
        self.keys = keys
        self._calls = 0

    @classmethod
    def seeded(cls, seed: tf.Tensor, batch_size: Length) -> Self:
        """Returns the draw of a batch. `seed` is a vector of integers."""
        key = tf.zeros((), tf.uint64)
        for part in tf.unstack(tf.cast(seed, tf.uint64)):
            key = _hash(key + part + _uint64(_GOLDEN_RATIO))
        return cls(_hash(key + _counters(batch_size)))

    def fork(self) -> Self:
        """Returns an independent draw, whose calls do not affect this one."""
        self._calls += 1
        salt = _uint64(self._calls * _GOLDEN_RATIO)
        return type(self)(_hash(tf.bitwise.bitwise_xor(self.keys, salt)))

    def uniform(
        self, low: Number = 0.0, high: Number = 1.0, shape: Sequence[Length] = ()
    ) -> tf.Tensor:
        """Returns floats of shape [batch, *shape], from `low` up to `high`."""
        bits = self.fork().keys
        if len(shape):
            counters = tf.reshape(_counters(math.prod(shape)), shape)
            bits = _hash(tf.reshape(bits, [-1] + [1] * len(shape)) + counters)
        top_bits = tf.bitwise.right_shift(bits, _uint64(_KEY_BITS - _FRACTION_BITS))
        fractions = tf.cast(tf.cast(top_bits, tf.int32), tf.float32) * 2.0**-_FRACTION_BITS
        return low + fractions * (high - low)

    def normal(self, shape: Sequence[Length] = ()) -> tf.Tensor:
        """Returns standard normal floats of shape [batch, *shape], by the Box-Muller transform."""
        radius = tf.sqrt(-2 * tf.math.log(1 - self.uniform(shape=shape)))
        return radius * tf.cos(self.uniform(0, 2 * math.pi, shape))

    def integer(self, count: Length) -> tf.Tensor:
        """Returns an integer from 0 to `count - 1` for each example."""
        scaled = self.uniform() * tf.cast(count, tf.float32)
        return tf.minimum(tf.cast(scaled, tf.int32), count - 1)


def _uint64(number: int) -> tf.Tensor:
    return tf.constant(number % 2**_KEY_BITS, tf.uint64)


def _counters(count: Length) -> tf.Tensor:
    """Returns distinct numbers to add to a key, one for each value that is drawn from it."""
    return tf.cast(tf.range(1, count + 1), tf.uint64) * _uint64(_GOLDEN_RATIO)


def _hash(bits: tf.Tensor) -> tf.Tensor:
    """Scrambles bits with SplitMix64's finalizer."""
    for shift, factor in _SPLITMIX_ROUNDS:
        shifted = tf.bitwise.right_shift(bits, _uint64(shift))
        bits = tf.bitwise.bitwise_xor(bits, shifted) * _uint64(factor)
    return bits
