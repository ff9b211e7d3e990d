"""Computes the figures for each channel of a grid. A gap in one channel leaves the others whole."""

import dataclasses

import numpy as np

from shardsmith.inspecting.accumulators import Moments
from shardsmith.schema import types
from shardsmith.schema.types import Feature

_FEWEST_AXES = 3  # The last of only two axes is a width.
_MOST_CHANNELS = 512  # Each is summed up on its own, so a very long last axis would be slow.


@dataclasses.dataclass(frozen=True)
class Channels:
    """Holds the figures of a grid or an image, each as a list with an entry for each channel.

    Attributes:
        count: How many values are present.
        missing: How many are NaN.
        minimum: The smallest finite number. This and the next three are None if there is none.
        maximum: The largest finite number.
        mean: The average of the finite numbers.
        deviation: Their standard deviation.
    """

    count: list[int]
    missing: list[int]
    minimum: list[float | None]
    maximum: list[float | None]
    mean: list[float | None]
    deviation: list[float | None]


def is_grid_with_channels(feature: Feature) -> bool:
    """Tells whether a feature is a tensor of numbers with an axis after its height and width."""
    if not types.is_tensor(feature) or len(feature.shape) < _FEWEST_AXES:
        return False
    return np.dtype(feature.np_dtype).kind in "iuf" and (feature.shape[-1] or 0) <= _MOST_CHANNELS


class ChannelTally:
    """Gathers the figures for each channel, as long as all examples have equally many."""

    def __init__(self) -> None:
        self._channel_counts: set[int] = set()
        self._cells = 0
        self._missing = np.zeros(1, np.int64)
        self._moments: list[Moments] = []

    def add(self, values: np.ndarray, channel_counts: set[int]) -> None:
        """Adds a batch's values in their stored order, and the lengths that its last axis has."""
        if not values.size:
            return
        self._channel_counts |= channel_counts
        if not self._has_channels():
            return
        (count,) = self._channel_counts
        channels = np.ascontiguousarray(values.reshape(-1, count).T)
        self._cells += channels.shape[1]
        self._moments = self._moments or [Moments() for _ in channels]
        are_floats = values.dtype.kind == "f"
        self._missing = self._missing + (
            np.isnan(channels).sum(axis=1) if are_floats else [0] * count
        )
        for moments, channel in zip(self._moments, channels, strict=True):
            finite = channel[np.isfinite(channel)] if are_floats else channel
            if finite.size:
                moments.add(finite[:, None])

    def result(self) -> Channels | None:
        """Returns the figures, or None if the examples have no one number of channels."""
        if not self._has_channels():
            return None
        summaries = [moments.summary() for moments in self._moments]
        return Channels(
            count=(self._cells - self._missing).tolist(),
            missing=self._missing.tolist(),
            minimum=[each.minimum.item() if each else None for each in summaries],
            maximum=[each.maximum.item() if each else None for each in summaries],
            mean=[each.mean.item() if each else None for each in summaries],
            deviation=[each.deviation.item() if each else None for each in summaries],
        )

    def _has_channels(self) -> bool:
        return len(self._channel_counts) == 1 and max(self._channel_counts) <= _MOST_CHANNELS
