"""Orders examples by their keys, as TFDS does: by a hash of each, or by the keys themselves.

A run has two numbers for each example. Here they are the halves of a 128-bit rank.
"""

import abc
import hashlib
from typing import Any

import numpy as np

from shardsmith import upstream
from shardsmith.core.tasks import Workspace
from shardsmith.core.tuning import tuning
from shardsmith.shards.shuffle.partition import Partition, choose_bits, refine
from shardsmith.shards.shuffle.runs import RANK_BITS, Run

_SIGN_BIT = 1 << (RANK_BITS - 1)
_FIRST_PILES_SHARE = 4  # The size of a split is unknown, so it is dealt as if it filled 4 piles.


class RepeatedRank(Exception):
    """Says that two examples have one rank, whose halves are the arguments."""


def sort_by_rank(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    """Returns the indices that sort the examples of a pile, and refuses a repeated rank."""
    order = np.argsort(high)
    if not (np.diff(high[order]) == 0).any():
        return order
    order = np.lexsort((low.view(np.uint64), high))
    repeats = order[1:][(np.diff(high[order]) == 0) & (np.diff(low[order]) == 0)]
    if len(repeats):
        raise RepeatedRank(high[repeats[0]], low[repeats[0]])
    return order


class KeyOrder(abc.ABC):
    """Ranks the examples of one split.

    Attributes:
        bits: The bits of rank by which its runs are dealt.
    """

    bits: range

    @abc.abstractmethod
    def plain_key(self, key: Any, number: int) -> Any:
        """Returns the form in which the key of the example with this number is compared."""

    @abc.abstractmethod
    def ranks(self, keys: list[Any]) -> tuple[np.ndarray, np.ndarray]:
        """Returns the high and the low halves of the ranks of the next plain keys."""

    @abc.abstractmethod
    def partitions(self, runs: list[Run], workspace: Workspace) -> list[Partition]:
        """Returns the runs as piles that fit in memory, in order of rank."""


class HashedOrder(KeyOrder):
    """Shuffles examples by the MD5 of their split's name and their key."""

    def __init__(self, split: str, workspace: Workspace) -> None:
        self.bits = choose_bits(_FIRST_PILES_SHARE * tuning.pile_bytes, workspace.scratch)
        self._salt = upstream.key_bytes(split)

    def plain_key(self, key: Any, number: int) -> bytes:
        return b"%d" % key if type(key) is int else upstream.key_bytes(key)

    def ranks(self, keys: list[bytes]) -> tuple[np.ndarray, np.ndarray]:
        digests = [hashlib.md5(self._salt + key, usedforsecurity=False).digest() for key in keys]
        halves = np.frombuffer(b"".join(digests), ">u8").reshape(-1, 2)
        return halves[:, 0].astype(np.uint64), halves[:, 1].astype(np.int64)

    def partitions(self, runs: list[Run], workspace: Workspace) -> list[Partition]:
        return refine(Partition(runs, self.bits), workspace)


class AscendingOrder(KeyOrder):
    """Sorts examples by their integer keys. Any other key stands for the example's number."""

    bits = range(0)

    def __init__(self) -> None:
        self._least, self._most = 2 * _SIGN_BIT, -1
        self._is_sorted = True

    def plain_key(self, key: Any, number: int) -> int:
        if not isinstance(key, int):
            return number
        if not -_SIGN_BIT <= key < _SIGN_BIT:
            raise ValueError("With disable_shuffling, a key must fit an int64. Use smaller keys.")
        return key

    def ranks(self, keys: list[int]) -> tuple[np.ndarray, np.ndarray]:
        high = np.array(keys, np.int64).view(np.uint64) ^ np.uint64(_SIGN_BIT)
        self._is_sorted &= int(high[0]) > self._most and bool((high[1:] > high[:-1]).all())
        self._least = min(self._least, int(high.min()))
        self._most = max(self._most, int(high.max()))
        return high, np.zeros(len(keys), np.int64)

    def partitions(self, runs: list[Run], workspace: Workspace) -> list[Partition]:
        if self._is_sorted:
            return [Partition([run], self.bits) for run in runs]
        shared_bits = RANK_BITS - (self._least ^ self._most).bit_length()
        return refine(Partition(runs, range(shared_bits, shared_bits)), workspace)
