"""Gathers Python examples into Arrow columns, with a collector for each feature.

A collector copies a value at once, because a generator may reuse its buffer or close its file.
It takes the usual values itself, and has the feature's own connector convert any other.
"""

import abc
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import tensorflow_datasets as tfds

from shardsmith import upstream
from shardsmith.builders.generators.losses import Losses
from shardsmith.core import arrays
from shardsmith.errors import list_some, short_repr
from shardsmith.schema import types
from shardsmith.schema.types import Feature, features

_VALUE_BYTES = 32  # About what Python takes for one small value in a list.


@dataclasses.dataclass
class CollectorTally:
    """Holds what the collectors of a dataset share: the bytes that they hold, and the losses."""

    losses: Losses
    size: int = 0


class Collector(abc.ABC):
    """Gathers the values of one feature.

    Attributes:
        stored: A plain feature that TFDS stores as it does the real one. It fits `take`'s columns.
    """

    stored: Feature

    @abc.abstractmethod
    def add(self, value: Any) -> None:
        """Adds a value, or raises an error if TFDS would refuse it."""

    def add_all(self, values: list[Any]) -> None:
        """Adds the items of a sequence."""
        for value in values:
            self.add(value)

    @abc.abstractmethod
    def take(self) -> pa.Array:
        """Returns the values that were added since the last call."""


def collector_for(feature: Feature, path: str, tally: CollectorTally) -> Collector:
    """Returns the collector of the values that a generator yields for a feature."""
    if types.is_record(feature):
        return _Records(feature, collector_for, path, tally)
    if types.is_sequence(feature):
        items = collector_for(feature.feature, path, tally)
        return _Sequences(items, upstream.sequence_length(feature), tally)
    if types.is_tensor(feature) and not feature.shape and upstream.is_plain(feature):
        kind = np.dtype(feature.np_dtype).kind
        return (_Numbers if kind in "biuf" else _Strings)(feature, path, tally)
    if types.is_label(feature):
        return _Labels(feature, path, tally)
    return _Converted(feature, path, tally)


def _collector_of_encoded(spec: Any, path: str, tally: CollectorTally) -> Collector:
    """Returns the collector of what a connector makes, which its serialised info describes."""
    if isinstance(spec, Mapping):
        return _Records(spec, _collector_of_encoded, path, tally)
    rank = spec.sequence_rank or 0
    collector: Collector = _Tensors(spec.shape[rank:], np.dtype(spec.np_dtype), path, tally)
    for length in reversed(spec.shape[:rank]):
        collector = _Sequences(collector, length, tally)
    return collector


class _Records(Collector):
    def __init__(
        self,
        fields: Any,
        collect: Callable[[Any, str, CollectorTally], Collector],
        path: str,
        tally: CollectorTally,
    ) -> None:
        prefix = f"{path}/" if path else ""
        self._fields = {name: collect(part, prefix + name, tally) for name, part in fields.items()}
        self._adders = [(name, field.add) for name, field in self._fields.items()]
        self._names = set(self._fields)
        self._size = _VALUE_BYTES * len(self._fields)
        self._tally = tally
        self.stored = features.FeaturesDict({n: f.stored for n, f in self._fields.items()})

    def add(self, value: Any) -> None:
        if type(value) is not dict and not isinstance(value, Mapping):
            raise TypeError(f"{short_repr(value)} is not a dict.")
        if value.keys() != self._names:
            raise ValueError(self._describe_mismatch(value))
        self._tally.size += self._size
        for name, add in self._adders:
            try:
                add(value[name])
            except Exception as error:
                error.add_note(f"In {name!r}:")
                raise

    def take(self) -> pa.Array:
        return arrays.struct_array({name: field.take() for name, field in self._fields.items()})

    def _describe_mismatch(self, value: Mapping[Any, Any]) -> str:
        if missing := [name for name in self._fields if name not in value]:
            return f"It lacks {list_some(missing)}, which _info declares."
        extra = [name for name in value if name not in self._fields]
        return f"It has {list_some(extra)}, which _info does not declare."


class _Sequences(Collector):
    def __init__(self, items: Collector, length: int | None, tally: CollectorTally) -> None:
        self._items = items
        self._length = length
        self._lengths: list[int] = []
        self._tally = tally
        self.stored = features.Sequence(items.stored)

    def add(self, value: Any) -> None:
        items = value if type(value) is list else upstream.sequence_items(value)
        if self._length not in (None, len(items)):
            raise ValueError(f"It has {len(items)} items, and _info declares {self._length}.")
        self._lengths.append(len(items))
        self._tally.size += _VALUE_BYTES * len(items)
        self._items.add_all(items)

    def take(self) -> pa.Array:
        lengths, self._lengths = self._lengths, []
        return arrays.nest(arrays.offsets_of(np.array(lengths, np.int64)), self._items.take())


class _Tensors(Collector):
    """Gathers encoded values, each as the flat list that a tf.Example has of it."""

    def __init__(
        self, shape: types.Shape, dtype: np.dtype, path: str, tally: CollectorTally
    ) -> None:
        self._shape = shape
        self._dtype = dtype
        self._path = path
        self._tally = tally
        self._is_text = dtype.kind in "OSU"
        self._values: list[Any] = []
        self.stored = features.Tensor(shape=(None,), dtype=dtype.type)

    def add(self, value: Any) -> None:
        self._values.append(self.elements_of(value))

    def elements_of(self, value: Any) -> np.ndarray:
        """Returns a flat copy of a value, checked and cast as TFDS's serialiser does."""
        array = np.array(value, object if self._is_text else self._dtype)
        if array.shape != self._shape:
            tfds.core.utils.assert_shape_match(array.shape, self._shape)
        if self._is_text:
            array = np.array([_as_bytes(item) for item in array.flat], object)
            self._tally.size += sum(map(len, array))
        else:
            self._tally.losses.check_cast(self._path, value, self._dtype)
        self._tally.size += array.nbytes
        return array.ravel()

    def column_of(self, elements: Any) -> pa.Array:
        """Returns elements in the type of the list that stores them."""
        if self._is_text:
            return pa.array(elements, arrays.BYTES)
        numbers = np.asarray(elements, self._dtype)
        if self._dtype == np.float64:
            self._tally.losses.check_precision(self._path, numbers)
        with np.errstate(over="ignore"):
            return pa.array(numbers.astype(np.float32 if self._dtype.kind == "f" else np.int64))

    def take(self) -> pa.Array:
        values, self._values = self._values, []
        offsets = arrays.offsets_of(np.array([len(value) for value in values], np.int64))
        return arrays.nest(offsets, self.column_of(np.concatenate(values) if values else []))


def _as_bytes(value: Any) -> bytes:
    if not isinstance(value, str | bytes):
        raise TypeError(f"{short_repr(value)} is neither text nor bytes.")
    return value.encode() if isinstance(value, str) else value


class _Converted(Collector):
    """Gathers what a connector of any kind makes of each value."""

    def __init__(self, feature: Feature, path: str, tally: CollectorTally) -> None:
        self._feature = feature
        self._path = path
        self._losses = tally.losses
        self._is_cast = type(feature) in (features.Tensor, features.Scalar)
        self._encoded = _collector_of_encoded(feature.get_serialized_info(), path, tally)
        self.stored = self._encoded.stored

    def add(self, value: Any) -> None:
        encoded = self._feature.encode_example(value)
        if self._is_cast:
            self._losses.check_cast(self._path, value, np.dtype(self._feature.np_dtype))
        self._encoded.add(encoded)

    def take(self) -> pa.Array:
        return self._encoded.take()


class _Scalars(Collector):
    """Gathers single values in a list. Subclasses spare the usual ones a call to the connector."""

    def __init__(self, feature: Feature, path: str, tally: CollectorTally) -> None:
        self._feature = feature
        self._path = path
        self._tally = tally
        self._dtype = np.dtype(feature.np_dtype)
        self._tensors = _Tensors((), self._dtype, path, tally)
        self._values: list[Any] = []
        self.stored = features.Tensor(shape=(), dtype=self._dtype.type)

    def take(self) -> pa.Array:
        values, self._values = self._values, []
        return self._tensors.column_of(values)

    def _add_converted(self, value: Any) -> None:
        self._values.append(self._tensors.elements_of(self._feature.encode_example(value)).item())
        self._tally.losses.check_cast(self._path, value, self._dtype)


class _Strings(_Scalars):
    def add(self, value: Any) -> None:
        if type(value) is str:
            self._values.append(value.encode())
            self._tally.size += len(value)
        else:
            self._add_converted(value)


class _Numbers(_Scalars):
    def __init__(self, feature: Feature, path: str, tally: CollectorTally) -> None:
        super().__init__(feature, path, tally)
        self._type = type(self._dtype.type(0).item())
        self._least, self._most = self._limits()

    def add(self, value: Any) -> None:
        if type(value) is self._type and self._least <= value <= self._most:
            self._values.append(value)
        elif type(value) is self._dtype.type:
            self._values.append(value.item())
        else:
            self._add_converted(value)

    def add_all(self, values: list[Any]) -> None:
        is_usual = set(map(type, values)) == {self._type}
        if is_usual and self._least <= min(values) and max(values) <= self._most:
            self._values += values
        else:
            super().add_all(values)

    def _limits(self) -> tuple[float, float]:
        if self._dtype.kind == "b":
            return False, True
        limits = np.finfo(self._dtype) if self._dtype.kind == "f" else np.iinfo(self._dtype)
        return self._type(limits.min), self._type(limits.max)


class _Labels(_Scalars):
    def add(self, value: Any) -> None:
        class_id = self._feature.encode_example(value)
        if type(class_id) is int:
            self._values.append(class_id)
        else:
            self._add_converted(value)
