"""The one way that loading and augmenting map over a dataset."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def mapped(dataset: tf.data.Dataset, function: Callable[[Any], Any]) -> tf.data.Dataset:
    """A parallel map that keeps order, and hands a tuple over whole."""
    is_spread = type(dataset.element_spec) is tuple

    @tf.autograph.experimental.do_not_convert
    def call(*parts: Any) -> Any:
        return function(parts if is_spread else parts[0])

    return dataset.map(call, num_parallel_calls=tf.data.AUTOTUNE, deterministic=True)
