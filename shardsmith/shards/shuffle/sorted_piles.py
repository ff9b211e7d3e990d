"""Reads a split's piles of packed examples in turn, and sorts each, to give the final order."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

import numpy as np

from shardsmith.core.arrays import offsets_of
from shardsmith.shards.encode.packing import ExampleKey, unpack
from shardsmith.shards.records import Records
from shardsmith.shards.shuffle.partition import Partition
from shardsmith.shards.shuffle.runs import Pile
from shardsmith.shards.writer import Reader

# It takes the ranks and the positions of a pile, and returns the indices that sort it.
Sorter: TypeAlias = Callable[[np.ndarray, np.ndarray], np.ndarray]


class SortedPiles:
    """Presents the piles of one split as `Ordered` examples."""

    def __init__(
        self,
        partitions: list[Partition],
        size: int,
        keys: tuple[ExampleKey, ...],
        sort: Sorter | None,
    ) -> None:
        """`size` is that of the serialised examples. With no `sort`, they stay as they lie."""
        self._partitions = partitions
        self._keys = keys
        self._sort = sort
        self._piles = [pile for partition in partitions for pile in partition.piles]
        self._pile_starts = offsets_of(np.array([len(pile) for pile in self._piles]))
        self._partition_stops = self._pile_starts[np.cumsum([len(p.piles) for p in partitions])]
        self.count = int(self._pile_starts[-1])
        self.size = size

    def reader(self, start: int, stop: int) -> Reader:
        first, last = np.searchsorted(self._pile_starts, [start, stop - 1], side="right") - 1
        shares = [
            (self._piles[index], slice(max(start - pile_start, 0), stop - pile_start))
            for index, pile_start in enumerate(self._pile_starts[first : last + 1].tolist(), first)
        ]
        return partial(_read_shard, shares, self._keys, self._sort)

    def spent_by(self, start: int, stop: int) -> list[str]:
        first, end = np.searchsorted(self._partition_stops, [start, stop], side="right")
        return [file for partition in self._partitions[first:end] for file in partition.files]


def _read_shard(
    shares: list[tuple[Pile, slice]], keys: tuple[ExampleKey, ...], sort: Sorter | None
) -> Iterator[Records]:
    """Yields a shard's serialised examples, given the rows that it has of each sorted pile."""
    for pile, rows in shares:
        yield from unpack(_read_sorted(pile, rows, sort), keys)


def _read_sorted(pile: Pile, rows: slice, sort: Sorter | None) -> Records:
    ranks, positions, records = pile.read()
    return records[sort(ranks, positions)[rows] if sort else rows]
