"""Finds the digests that occur more than once, through piles on disk as a shuffle uses them."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.builders.part import Part
from shardsmith.core import arrays
from shardsmith.core.tasks import Task, Workspace
from shardsmith.shards.records import Records
from shardsmith.shards.shuffle.partition import INDEX_BYTES, Partition, choose_bits, refine
from shardsmith.shards.shuffle.runs import Pile, RankedRecords, Run, write_run

Result = TypeVar("Result")

_ROW_BITS = 32
_SPLIT_BITS = 10


def addresses_of(part: int, rows: np.ndarray, split: int) -> np.ndarray:
    """Returns a number for each of some examples, which rises in the order of the source."""
    return (rows << _SPLIT_BITS) + (part << _ROW_BITS + _SPLIT_BITS | split)


def splits_at(addresses: np.ndarray) -> np.ndarray:
    """Returns the number of each example's split."""
    return addresses & (1 << _SPLIT_BITS) - 1


def rows_at(addresses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the number of each example's part, and its row in that part's piece."""
    return np.divmod(addresses >> _SPLIT_BITS, 1 << _ROW_BITS)


def places_at(addresses: np.ndarray) -> np.ndarray:
    """Returns the numbers that were given as rows of part 0, however large they are."""
    return addresses >> _SPLIT_BITS


@dataclasses.dataclass(frozen=True)
class DigestPiles:
    """Deals digests so that equal ones meet, however many there are.

    Attributes:
        bits: Those of a digest that choose its pile.
    """

    bits: range

    @classmethod
    def of(cls, parts: Sequence[Part], workspace: Workspace) -> Self:
        """Returns enough piles for the examples of some parts."""
        count = sum(len(positions) for part in parts for positions in part.positions.values())
        return cls.for_count(count, workspace)

    @classmethod
    def for_count(cls, count: int, workspace: Workspace) -> Self:
        """Returns enough piles for about so many digests."""
        return cls(choose_bits(count * INDEX_BYTES, workspace.scratch))

    def deal(
        self, path: Path, digests: np.ndarray, addresses: np.ndarray, details: np.ndarray | None
    ) -> Run:
        """Writes a run. Any `details` have an item of one size for each example."""
        zeros = np.zeros(len(digests), np.int64)
        records = Records(np.empty(0, np.uint8), zeros, zeros)
        if details is not None:
            starts = np.arange(len(details)) * details.itemsize
            records = Records(details.view(np.uint8), starts, zeros + details.itemsize)
        return write_run(path, RankedRecords(digests, addresses, records), self.bits)

    def with_repeats(
        self, runs: list[Run], use: Callable[[RankedRecords], Result], workspace: Workspace
    ) -> Iterator[Result]:
        """Calls `use`, in a task for each pile, with the examples whose digest another has too."""
        partitions = refine(Partition(runs, self.bits), workspace)
        piles = [pile for partition in partitions for pile in partition.piles]
        tasks = [Task(partial(_use_repeats, use, pile), len(pile) * INDEX_BYTES) for pile in piles]
        return workspace.run("Comparing", tasks)


def _use_repeats(use: Callable[[RankedRecords], Result], pile: Pile) -> Result:
    digests, addresses, details = pile.read()
    ordered = np.sort(digests)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    # A table of their low bits rules out most others, far sooner than a search does.
    is_suspect = np.zeros(1 << 16, bool)
    is_suspect[repeated.astype(np.uint16)] = True
    rows = np.flatnonzero(is_suspect.take(digests.astype(np.uint16)))
    rows = rows[arrays.to_numpy(pc.is_in(pa.array(digests[rows]), pa.array(repeated)))]
    return use(RankedRecords(digests[rows], addresses[rows], details[rows]))
