"""Calls TensorFlow graphs on NumPy arrays, on the CPU."""

import contextlib
import os
import re
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from shardsmith.errors import DataError

_FAILED_CHECK = re.compile(r"assertion failed: \[(.*)\]")


def spare_gpus() -> None:
    """Keeps TensorFlow from taking the memory of every GPU, as it does when it starts."""
    # Once TensorFlow has started or been configured, its devices are the program's own choice.
    with contextlib.suppress(RuntimeError, ValueError):
        for gpu in tf.config.get_visible_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


class Graph:
    """A function that is traced once, and takes and returns NumPy arrays. Threads may share it.

    Args:
        function: Takes and returns tensors, which may be nested.
        *specs: Describe its arguments.
        compiles: Whether XLA compiles it.
    """

    def __init__(self, function: Callable[..., Any], *specs: Any, compiles: bool = False) -> None:
        self._process = os.getpid()
        with tf.device("CPU"):
            self._function = trace(function, *specs, compiles=compiles)

    def __call__(self, *arguments: Any) -> Any:
        if os.getpid() != self._process:
            raise DataError(
                "augment runs on TensorFlow, which would hang in a forked process. Iterate in the "
                "process that made the batches, or start workers with spawn."
            )
        try:
            with tf.device("CPU"):
                results = self._function(*tf.nest.map_structure(tf.convert_to_tensor, arguments))
        except tf.errors.InvalidArgumentError as error:
            if failed := _FAILED_CHECK.search(error.message):
                raise DataError(failed[1]) from None
            raise
        return tf.nest.map_structure(lambda result: result.numpy(), results)


def trace(function: Callable[..., Any], *specs: Any, compiles: bool = False) -> Any:
    """Returns the graph of a function, for arguments that fit these specs."""
    return tf.function(function, autograph=False, jit_compile=compiles).get_concrete_function(
        *specs
    )
