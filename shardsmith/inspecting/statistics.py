"""Statistics of every feature, from one pass in constant memory."""

import collections
import dataclasses
import math
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.inspecting.reading import batches, leaf_features
from shardsmith.schema import types
from shardsmith.schema.types import Feature
from shardsmith.storage import paths
from shardsmith.storage.data_dir import open_builder

_BINS = 48
_DEEPEST_FLAG = 8


@dataclasses.dataclass(frozen=True)
class Statistics:
    """Of one feature. What does not apply to it is None or empty.

    Attributes:
        count: Values that are present: rows, items of sequences, cells of grids, or pixels.
        missing: Those that are NaN, label -1, or false in the feature's `_present` flag.
        minimum: Of the finite numbers, like the next three. Images have one for each channel.
        maximum: The largest.
        mean: The average.
        deviation: The standard deviation, over `count` and not `count - 1`.
        histogram: How many values there are from each bin's start up to the next's.
        classes: How many there are of each class, or of each id in a mask.
        lengths: How many examples have each length: items of a sequence, or bytes of text.
    """

    count: int
    missing: int
    minimum: Any
    maximum: Any
    mean: Any
    deviation: Any
    histogram: dict[float, int]
    classes: dict[str, int]
    lengths: dict[int, int]

    def buckets(self, count: int) -> list[int]:
        """Bounds for `load(buckets=...)` that part the examples into about `count` equal groups."""
        totals = np.cumsum([*self.lengths.values()])
        ends = np.searchsorted(totals, totals[-1] * np.arange(1, count) / count)
        return sorted({[*self.lengths][end] for end in ends})


def statistics(
    name: Any, split: str = "train", *, data_dir: paths.Location | None = None
) -> dict[str, Statistics]:
    """Reads a split of a built dataset. The keys are features' names, such as "objects/bbox"."""
    builder = open_builder(name, data_dir)
    features = leaf_features(builder.info.features)
    flags = {flag for name in features for flag in _flag_names(name)}
    tallies = {name: _Tally(feature) for name, feature in features.items() if name not in flags}
    for batch in batches(builder, split):
        for key in tallies.keys() & batch.keys():
            tallies[key].add(batch[key], _flags_of(key, batch))
    return {name: tally.result() for name, tally in tallies.items()}


def _flags_of(name: str, batch: dict[str, Any]) -> dict[int, np.ndarray]:
    """By how many lists deep each looks."""
    flags = [batch[key] for key in _flag_names(name) if key in batch]
    return {flag.shape.rank - 1: _flat(flag).numpy().ravel() for flag in flags}


def _flag_names(name: str) -> list[str]:
    return [f"{name}{'_item' * depth}_present" for depth in range(_DEEPEST_FLAG)]


def _flat(values: Any) -> tf.Tensor:
    return values.flat_values if isinstance(values, tf.RaggedTensor) else values


class _Tally:
    def __init__(self, feature: Feature) -> None:
        self.feature = feature
        is_image = isinstance(feature, tfds.features.Image)
        self.has_classes = (
            types.is_label(feature)
            or (is_image and types.is_mask(feature))
            or feature.np_dtype == np.bool_
        )
        self.has_channels = is_image and not self.has_classes
        self.count = self.missing = 0
        self.classes: collections.Counter[int] = collections.Counter()
        self.lengths: collections.Counter[int] = collections.Counter()
        self.moments, self.histogram = _Moments(), _Histogram()

    def add(self, batch: Any, flags: dict[int, np.ndarray]) -> None:
        flat = _flat(batch)
        is_text = flat.dtype == tf.string
        values = (tf.strings.length(flat) if is_text else flat).numpy()
        innermost = batch.shape.rank - 1 - len(self.feature.shape)
        self.missing += sum(int((~flag).sum()) for flag in flags.values())
        if innermost in flags and None not in self.feature.shape:
            is_present = flags[innermost]
            values = values.reshape(len(is_present), -1 if values.size else 0)[is_present]
        values = values.reshape(-1, values.shape[-1] if self.has_channels else 1)
        if values.dtype.kind == "f" or types.is_label(self.feature):
            is_gap = (np.isnan(values) if values.dtype.kind == "f" else values < 0).any(axis=1)
            values, self.missing = values[~is_gap], self.missing + int(is_gap.sum())
        self.count += len(values)
        is_one_image = not innermost and isinstance(self.feature, tfds.features.Image)
        if isinstance(batch, tf.RaggedTensor) and not is_one_image:
            _count(self.lengths, batch.row_lengths().numpy())
        elif is_text:
            _count(self.lengths, values)
        if self.has_classes:
            _count(self.classes, values)
        elif not is_text:
            self._add_numbers(values)

    def _add_numbers(self, values: np.ndarray) -> None:
        if values.dtype.kind == "f":
            values = values[np.isfinite(values).all(axis=1)]
        if len(values):
            self.moments.add(values)
            self.histogram.add(values)

    def result(self) -> Statistics:
        figures = [
            each.tolist() if self.has_channels else each.item() for each in self.moments.figures()
        ]
        low, high, mean, deviation = figures or [None] * 4
        classes = {str(id_): count for id_, count in sorted(self.classes.items())}
        if types.is_label(self.feature):
            classes = {name: self.classes[id_] for id_, name in enumerate(self.feature.names)}
        lengths = dict(sorted(self.lengths.items()))
        return Statistics(
            self.count,
            self.missing,
            low,
            high,
            mean,
            deviation,
            self.histogram.bins(),
            classes,
            lengths,
        )


class _Moments:
    """Merged batch by batch about the running mean, which keeps large values from cancelling."""

    def __init__(self) -> None:
        self.count = 0
        self.ends: list[np.ndarray] = []
        self.mean: Any = 0.0
        self.squares: Any = 0.0

    def add(self, values: np.ndarray) -> None:
        channels = np.ascontiguousarray(values.T)
        ends = np.column_stack([*self.ends, channels.min(axis=1), channels.max(axis=1)])
        self.ends = [ends.min(axis=1), ends.max(axis=1)]
        shift = channels.mean(axis=1, dtype=float) - self.mean
        share = len(values) / (self.count + len(values))
        self.squares += (
            channels.var(axis=1, dtype=float) * len(values) + shift**2 * self.count * share
        )
        self.mean, self.count = self.mean + shift * share, self.count + len(values)

    def figures(self) -> list[np.ndarray]:
        return [*self.ends, self.mean, np.sqrt(self.squares / self.count)] if self.count else []


class _Histogram:
    """Bins are a power of two wide, so that when the range grows they merge exactly."""

    def __init__(self) -> None:
        self.counts: collections.Counter[int] = collections.Counter()
        self.width, self.low, self.high = 2.0**-100, math.inf, -math.inf

    def add(self, values: np.ndarray) -> None:
        self.low = min(self.low, float(values.min()))
        self.high = max(self.high, float(values.max()))
        finest = max(
            self.high / _BINS - self.low / _BINS,
            max(-self.low, self.high) * 2.0**-40,
            self.width,
            values.dtype.kind != "f",
        )
        width = 2.0 ** math.ceil(math.log2(finest))
        earlier, self.counts = self.counts, collections.Counter()
        for index, count in earlier.items():
            self.counts[math.floor(index * self.width / width)] += count
        self.width = width
        _count(self.counts, np.floor(values / np.float64(width)))

    def bins(self) -> dict[float, int]:
        indices = range(min(self.counts), max(self.counts) + 1) if self.counts else ()
        return {index * self.width: self.counts[index] for index in indices}


def _count(counter: collections.Counter[int], values: np.ndarray) -> None:
    if values.size:
        low = int(values.min())
        counts = np.bincount(values.astype(np.int64).ravel() - low)
        counter.update({low + at: int(counts[at]) for at in np.flatnonzero(counts).tolist()})
