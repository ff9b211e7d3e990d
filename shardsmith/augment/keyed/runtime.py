"""Calls TensorFlow graphs on NumPy arrays, on the CPU."""

import contextlib
import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.core.structure import leaves, with_leaves
from shardsmith.errors import DataError

_EXECUTOR = "SINGLE_THREADED_EXECUTOR"  # It runs ops in turn. Callers have threads of their own.
_FAILED_CHECK = re.compile(r"assertion failed: \[(.*)\]")


def spare_gpus() -> None:
    """Keeps TensorFlow from taking the memory of every GPU, as it does when it starts."""
    # Once TensorFlow has started or been configured, its devices are the program's own choice.
    with contextlib.suppress(RuntimeError, ValueError):
        for gpu in tf.config.get_visible_devices("GPU"):
            tf.config.experimental.set_memory_growth(gpu, True)


class Graph:
    """A function that is traced once, and takes and returns NumPy arrays. Threads may share it.

    Its results are read-only views of TensorFlow's memory.

    Args:
        function: Takes and returns tensors, which may lie in dicts and tuples.
        *specs: Describe its arguments.
    """

    def __init__(self, function: Callable[..., Any], *specs: Any) -> None:
        self._process = os.getpid()
        self._places = list(leaves(specs))

        def flat_function(*tensors: tf.Tensor) -> list[tf.Tensor]:
            results = function(*with_leaves(specs, dict(zip(self._places, tensors, strict=True))))
            self._form = with_leaves(results, dict.fromkeys(leaves(results)))
            return list(leaves(results).values())

        with tf.device("CPU"), tf.experimental.function_executor_type(_EXECUTOR):
            self._function = trace(flat_function, *leaves(specs).values())
        self._function.add_to_graph()

    def __call__(self, *arguments: Any) -> Any:
        if os.getpid() != self._process:
            raise DataError(
                "augment runs on TensorFlow, which would hang in a forked process. Iterate in the "
                "process that made the batches, or start workers with spawn."
            )
        function, by_place = self._function, leaves(arguments)
        try:
            # Calling the function itself would spend 0.3 ms in Python, to check the arguments.
            with tf.device("CPU"):
                results = tf.raw_ops.StatefulPartitionedCall(
                    args=[*(by_place[place] for place in self._places), *function.captured_inputs],
                    Tout=[output.dtype for output in function.outputs],
                    f=function,
                    executor_type=_EXECUTOR,
                )
        except tf.errors.InvalidArgumentError as error:
            if failed := _FAILED_CHECK.search(error.message):
                raise DataError(failed[1]) from None
            raise
        arrays = [np.asarray(memoryview(result)) for result in results]
        return with_leaves(self._form, dict(zip(leaves(self._form), arrays, strict=True)))


def trace(function: Callable[..., Any], *specs: Any) -> Any:
    """Returns the graph of a function, for arguments that fit these specs."""
    return tf.function(function, autograph=False).get_concrete_function(*specs)
