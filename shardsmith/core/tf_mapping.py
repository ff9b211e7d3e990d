"""Maps a function over a `tf.data.Dataset`, for both loading and augmenting."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def mapped(dataset: tf.data.Dataset, function: Callable[[Any], Any]) -> tf.data.Dataset:
    """Maps in parallel and in order. `function` takes each element whole, even a tuple."""

    @tf.autograph.experimental.do_not_convert
    def call(*arguments: Any) -> Any:
        return function(whole_element(dataset, arguments))

    return dataset.map(call, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)


def whole_element(dataset: tf.data.Dataset, arguments: tuple[Any, ...]) -> Any:
    """Returns the element that tf.data passed to a function, which it spreads if it is a tuple."""
    is_spread = type(dataset.element_spec) is tuple  # A named tuple is not spread.
    return arguments if is_spread else arguments[0]
