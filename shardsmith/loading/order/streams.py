"""Defines a stream, which says what example is at each position, and the plainest kind of it."""

import dataclasses
from typing import NamedTuple, Protocol

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.loading.order.permutation import (
    FullShuffle,
    NoShuffle,
    Shuffle,
    derive_keys,
    permute_each,
)
from shardsmith.loading.records.split import SplitRecords


class Source(NamedTuple):
    """Holds a split to read, with all its features, and its weight in a mix."""

    name: str
    records: SplitRecords
    features: tfds.features.FeaturesDict
    weight: float = 1.0


class Stream(Protocol):
    """An endless sequence of examples, in which any position can be looked up."""

    @property
    def epoch_size(self) -> int:
        """The number of positions in an epoch."""

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns which source each position's example is from, and its number there."""


@dataclasses.dataclass(frozen=True)
class Epochs:
    """Gives each example of one source once an epoch.

    Attributes:
        epoch_size: The number of examples.
        shuffle: Orders each epoch.
        key: Picks the orders.
        kept: The examples' rising numbers, if they are not all those of the source.
    """

    epoch_size: int
    shuffle: Shuffle
    key: int
    kept: np.ndarray | None = None

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        epochs, places = np.divmod(positions, self.epoch_size)
        keys = derive_keys(self.key, epochs)
        if isinstance(self.shuffle, FullShuffle):  # One call, however many epochs there are.
            places = permute_each(places, self.epoch_size, keys)
        elif not isinstance(self.shuffle, NoShuffle):
            for key in np.unique(keys).tolist():
                rows = keys == key
                places[rows] = self.shuffle.permute(places[rows], self.epoch_size, key)
        numbers = places if self.kept is None else self.kept[places].astype(np.int64)
        return np.zeros(len(positions), np.int64), numbers
