"""Computes statistics of every feature, from one pass in constant memory."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.inspecting.accumulators import Histogram, Moments, Summary, count_integers
from shardsmith.inspecting.channels import Channels, ChannelTally, is_grid_with_channels
from shardsmith.inspecting.reading import (
    MaybeRagged,
    batches,
    features_by_name,
    is_image,
    is_multi_hot_vector,
)
from shardsmith.schema import presence, types
from shardsmith.schema.keypoints import declared_keypoints
from shardsmith.schema.labels.stored_classes import class_names
from shardsmith.schema.types import Feature
from shardsmith.storage import paths
from shardsmith.storage.data_dir import open_builder

_DEEPEST_FLAG = 8  # How many lists deep to look for `_present` flags.


@dataclasses.dataclass(frozen=True)
class Statistics:
    """Holds the statistics of one feature. What does not apply to it is None or empty.

    Attributes:
        count: How many values are present: rows, items of sequences, cells of grids, pixels or
            keypoints.
        missing: How many are NaN, label -1, an unlabelled keypoint, or false in the feature's
            `_present` flag.
        minimum: The smallest finite number. For an image, this and the next three are lists
            with an entry for each channel.
        maximum: The largest finite number.
        mean: The average of the finite numbers.
        deviation: Their standard deviation, over `count` and not `count - 1`.
        histogram: How many values there are from each bin's start up to the next's.
        classes: How many there are of each class, or of each id in a mask.
        lengths: How many examples have each length: items of a sequence, or bytes of text.
        channels: The figures for each channel of an image, or of a grid with three or more axes.
            Those of keypoints are y and x.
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
    channels: Channels | None = None

    def buckets(self, count: int) -> list[int]:
        """Returns bounds for `load(buckets=...)` that make about `count` groups of equal size."""
        lengths = list(self.lengths)
        running_totals = np.cumsum(list(self.lengths.values()))
        group_ends = running_totals[-1] * np.arange(1, count) / count
        return sorted({lengths[index] for index in np.searchsorted(running_totals, group_ends)})


def statistics(
    name: Any, split: str = "train", *, data_dir: paths.Location | None = None
) -> dict[str, Statistics]:
    """Reads a split of a built dataset, and returns the statistics of its features.

    Args:
        name: The dataset's name, or its builder.
        split: The split to read.
        data_dir: Where the dataset lies, if not in the default data dir.

    Returns:
        The statistics by each feature's name, such as "objects/bbox". A `_present` flag has none
        of its own: it counts toward its feature's `missing`.
    """
    builder = open_builder(name, data_dir)
    tallies = Tallies(features_by_name(builder.info.features))
    for batch in batches(builder, split):
        tallies.add(batch)
    return tallies.results()


class Tallies:
    """Gathers the statistics of several features, batch by batch."""

    def __init__(self, features: Mapping[str, Feature]) -> None:
        flags = {flag for name in features for flag in _flag_names(name)}
        self._tallies = {name: _Tally(each) for name, each in features.items() if name not in flags}

    def add(self, batch: Mapping[str, MaybeRagged]) -> None:
        """Adds a batch, which may have other features too."""
        for name, tally in self._tallies.items():
            if name in batch:
                tally.add(batch[name], _flags_by_depth(name, batch))

    def results(self) -> dict[str, Statistics]:
        """Returns the statistics of all the batches so far."""
        return {name: tally.result() for name, tally in self._tallies.items()}


class _Tally:
    """Gathers the statistics of one feature, batch by batch."""

    def __init__(self, feature: Feature) -> None:
        self._feature = feature
        self._is_label = types.is_label(feature)
        self._is_image = is_image(feature)
        is_mask = self._is_image and types.is_mask(feature)
        self._has_classes = self._is_label or is_mask or feature.np_dtype == np.bool_
        self._has_pixels = self._is_image and not self._has_classes
        self._is_multi_hot = is_multi_hot_vector(feature)
        self._is_keypoints = declared_keypoints(feature) is not None
        has_channels = self._has_pixels or self._is_keypoints or is_grid_with_channels(feature)
        self._channels = ChannelTally() if has_channels else None
        self._count = 0
        self._missing = 0
        self._classes: collections.Counter[int] = collections.Counter()
        self._lengths: collections.Counter[int] = collections.Counter()
        self._moments = Moments()
        self._histogram = Histogram()

    def add(self, batch: MaybeRagged, flags: Mapping[int, np.ndarray]) -> None:
        """Adds a batch of the feature, with its `_present` flags by their depth."""
        if self._is_image and None in self._feature.shape and 0 in flags:
            batch = tf.ragged.boolean_mask(batch, flags[0])  # Filler has no pixels to count.
        is_text = batch.dtype == tf.string
        flat = _flat_values(batch)
        values = (tf.strings.length(flat) if is_text else flat).numpy()
        list_depth = batch.shape.rank - 1 - len(self._feature.shape)

        self._missing += sum(int((~is_present).sum()) for is_present in flags.values())
        if list_depth in flags and None not in self._feature.shape:
            values = _select_present(values, flags[list_depth])
        if self._is_multi_hot:
            self._classes.update(count_integers(np.nonzero(values)[-1]))
        if self._is_keypoints:
            values = self._count_and_drop_unlabelled(values)
        if self._channels:
            lengths = {values.shape[-1]} if self._is_keypoints else _last_axis_lengths(batch)
            self._channels.add(values, lengths)
        channels = values.shape[-1] if self._has_pixels else 1
        values = values.reshape(-1, channels)
        values = self._count_and_drop_gaps(values)
        self._count += len(values) // 2 if self._is_keypoints else len(values)

        # Images of different sizes make a ragged batch too, but their heights are no lengths.
        is_single_image = self._is_image and list_depth == 0
        if isinstance(batch, tf.RaggedTensor) and not is_single_image:
            self._lengths.update(count_integers(batch.row_lengths().numpy()))
        elif is_text:
            self._lengths.update(count_integers(values))

        if self._has_classes:
            self._classes.update(count_integers(values))
        elif not is_text:
            self._add_numbers(values)

    def result(self) -> Statistics:
        """Returns the statistics of all the batches so far."""
        channels = self._channels.result() if self._channels else None
        return Statistics(
            count=self._count,
            missing=self._missing,
            **self._figures(channels),
            histogram=self._histogram.bins(),
            classes=self._class_counts(),
            lengths=dict(sorted(self._lengths.items())),
            channels=channels,
        )

    def _count_and_drop_unlabelled(self, keypoints: np.ndarray) -> np.ndarray:
        """Counts unlabelled keypoints as missing, and returns the y and x of the others."""
        points = keypoints.reshape(-1, 3)
        is_labelled = points[:, 2] > 0
        self._missing += int((~is_labelled).sum())
        return points[is_labelled, :2]

    def _count_and_drop_gaps(self, values: np.ndarray) -> np.ndarray:
        """Counts NaN and negative labels as missing, and returns the other rows."""
        if values.dtype.kind == "f":
            is_gap = np.isnan(values).any(axis=1)
        elif self._is_label:
            is_gap = (values < 0).any(axis=1)
        else:
            return values
        self._missing += int(is_gap.sum())
        return values[~is_gap]

    def _add_numbers(self, values: np.ndarray) -> None:
        if values.dtype.kind == "f":
            values = values[np.isfinite(values).all(axis=1)]
        if not len(values):
            return
        self._histogram.add(values)
        if not self._has_pixels:  # The figures of an image are those of its channels.
            self._moments.add(values)

    def _figures(self, channels: Channels | None) -> dict[str, Any]:
        """Returns the minimum, the maximum, the mean and the deviation, by those names."""
        if self._has_pixels and channels and None not in channels.mean:
            return {name: getattr(channels, name) for name in Summary._fields}
        if summary := self._moments.summary():
            return {name: figure.item() for name, figure in summary._asdict().items()}
        return dict.fromkeys(Summary._fields)

    def _class_counts(self) -> dict[str, int]:
        """Returns the count of every class that has a name, and of each other id that occurs."""
        names = class_names(self._feature)
        counts = dict.fromkeys(names, 0)
        for class_id, count in sorted(self._classes.items()):
            name = names[class_id] if class_id < len(names) else str(class_id)
            counts[name] = counts.get(name, 0) + count
        return counts


def _flag_names(name: str) -> list[str]:
    """Returns the names that a feature's flags would have: its own, its items', and so on."""
    return [presence.flag_name(name, depth) for depth in range(_DEEPEST_FLAG)]


def _flags_by_depth(name: str, batch: Mapping[str, MaybeRagged]) -> dict[int, np.ndarray]:
    """Returns a feature's `_present` flags as flat arrays, by how many lists deep each looks."""
    flags = [batch[flag_name] for flag_name in _flag_names(name) if flag_name in batch]
    return {flag.shape.rank - 1: _flat_values(flag).numpy().ravel() for flag in flags}


def _select_present(values: np.ndarray, is_present: np.ndarray) -> np.ndarray:
    """Returns a row of values for each flag that is true."""
    values_per_flag = -1 if values.size else 0  # NumPy cannot infer a size from no values.
    return values.reshape(len(is_present), values_per_flag)[is_present]


def _last_axis_lengths(batch: MaybeRagged) -> set[int]:
    """Returns every length that the last axis has in a batch."""
    if isinstance(batch, tf.RaggedTensor) and batch.flat_values.shape.rank == 1:
        return set(np.unique(np.diff(batch.nested_row_splits[-1])).tolist())
    return {_flat_values(batch).shape[-1]}


def _flat_values(values: MaybeRagged) -> tf.Tensor:
    return values.flat_values if isinstance(values, tf.RaggedTensor) else values
