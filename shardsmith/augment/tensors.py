"""Helps with tensors whose sizes may be known only when the graph runs."""

import contextlib
import contextvars
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import tensorflow as tf

from shardsmith.errors import DataError

Length: TypeAlias = int | tf.Tensor  # An int where it is known while tracing, or else a tensor.
Number: TypeAlias = float | tf.Tensor  # One for the whole batch, or one for each example.
MaybeRagged: TypeAlias = tf.Tensor | tf.RaggedTensor

_deferred = contextvars.ContextVar[tuple[list[tf.Tensor], list[str]]]("deferred")


class Size(NamedTuple):
    """Holds the height and the width of a raster, in cells."""

    height: Length
    width: Length

    @property
    def is_static(self) -> bool:
        """Whether both sides are known before the graph runs."""
        return isinstance(self.height, int) and isinstance(self.width, int)


def dimensions(values: tf.Tensor) -> list[Length]:
    """Returns the length of each axis."""
    return [
        tf.shape(values)[axis] if length is None else length
        for axis, length in enumerate(values.shape)
    ]


def raster_size(raster: tf.Tensor) -> Size:
    """Returns the size of a [batch, height, width, channels] tensor."""
    _, height, width, _ = dimensions(raster)
    return Size(height, width)


def float32(number: Number) -> tf.Tensor:
    return tf.cast(number, tf.float32)


def as_floats(values: tf.Tensor) -> tf.Tensor:
    """Casts values to the type to compute in: float32, unless they are float64."""
    return values if values.dtype == tf.float64 else float32(values)


def as_type(floats: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    """Casts computed floats back to a stored type. Integers are rounded, and held in range."""
    if dtype.is_floating:
        return tf.cast(floats, dtype)
    if dtype.is_unsigned:
        return tf.cast(tf.clip_by_value(floats + 0.5, 0, dtype.max), dtype)
    return tf.saturate_cast(tf.round(floats), dtype)


def per_example(values: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """Reshapes one value for each example, so that it broadcasts against the batch `like`."""
    return tf.reshape(values, [-1] + [1] * (like.shape.rank - 1))


def pad_entries(lists: tf.Tensor, spare: Length) -> tf.Tensor:
    """Adds entries of zeros at the end of each list of a [batch, count, ...] tensor."""
    return tf.pad(lists, [[0, 0], [0, spare]] + [[0, 0]] * (lists.shape.rank - 2))


def require(condition: bool | tf.Tensor, message: str) -> None:
    """Raises `DataError` if a condition is known to be false, or checks it when the graph runs."""
    holds = tf.get_static_value(condition) if tf.is_tensor(condition) else condition
    if holds is None and _deferred.get(None) is not None:
        conditions, messages = _deferred.get()
        conditions.append(condition)
        messages.append(message)
    elif holds is None:
        tf.Assert(condition, [message.replace("'", "")])  # It would escape the quotes.
    elif not holds:
        raise DataError(message)


class Requirements:
    """Moves the checks of `require` out of a function, since XLA would skip them."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    @contextlib.contextmanager
    def deferred(self) -> Iterator[list[tf.Tensor]]:
        """Lists the conditions that are required while the function is traced, for it to return."""
        conditions: list[tf.Tensor] = []
        self._messages = []
        token = _deferred.set((conditions, self._messages))
        try:
            yield conditions
        finally:
            _deferred.reset(token)

    def check(self, conditions: Iterable[bool | tf.Tensor]) -> None:
        """Requires the conditions that the function has returned."""
        for condition, message in zip(conditions, self._messages, strict=True):
            require(condition, message)
