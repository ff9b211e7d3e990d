"""Shuffles without storing an order: any place of a permutation is computed from a key.

The positions that users store in checkpoints depend on every constant here.
"""

import math
from typing import Protocol

import numpy as np

from shardsmith.core.kernels import kernel
from shardsmith.core.splitmix import GOLDEN_RATIO, mix

_HALF_WORD = np.uint64(32)


class Shuffle(Protocol):
    """Orders the examples of an epoch."""

    @property
    def description(self) -> str:
        """A sentence for the user."""

    def permute(self, places: np.ndarray, count: int, key: int) -> np.ndarray:
        """Returns what the permutation of `range(count)` that a key picks has at these places."""

    def within(self, numbers: np.ndarray) -> "Shuffle":
        """Returns the shuffle for a subset, which has the examples of these rising numbers."""


class NoShuffle:
    """Leaves examples in their stored order."""

    description = "The examples come in their stored order."

    def permute(self, places: np.ndarray, count: int, key: int) -> np.ndarray:
        return places

    def within(self, numbers: np.ndarray) -> Shuffle:
        return self


class FullShuffle:
    """Puts any example at any place with the same chance."""

    description = "All the examples are shuffled together, anew for each epoch."

    def permute(self, places: np.ndarray, count: int, key: int) -> np.ndarray:
        return permute_each(places, count, key)

    def within(self, numbers: np.ndarray) -> Shuffle:
        return self


def derive_key(*parts: int) -> int:
    """Hashes some whole numbers, in their order, to a key that fits an int64."""
    key = np.zeros(1, np.int64)
    for part in parts:
        key = derive_keys(key, np.array([int(part) % 2**64], np.uint64))
    return int(key[0])


def derive_keys(keys: np.ndarray | int, parts: np.ndarray) -> np.ndarray:
    """Hashes one more number into each key, as `derive_key` does with its last part."""
    mixed = mix(np.atleast_1d(keys).astype(np.uint64) + GOLDEN_RATIO)
    return (mix(mixed ^ parts.astype(np.uint64)) >> np.uint64(1)).view(np.int64)


def permute_each(
    places: np.ndarray, counts: np.ndarray | int, keys: np.ndarray | int
) -> np.ndarray:
    """Looks up each place in a permutation of its own, of `range(count)` and picked by its key."""
    places = np.array(places, np.int64)
    counts = np.full(len(places), counts, np.int64)
    # From a place outside its range, the walk below might never come to an end.
    if ((places < 0) | (places >= counts)).any():
        raise IndexError("A place lies outside its permutation.")
    _encipher(places, counts, np.full(len(places), keys, np.uint64))
    return places


@kernel(steps=lambda places, *_: 40 * len(places))
def _encipher(places: np.ndarray, counts: np.ndarray, keys: np.ndarray) -> None:
    """Replaces each place by its image under a Feistel cipher.

    The cipher permutes the cells of a square that has a few more than `count` of them. It is
    applied again until it gives a cell below `count`, which is known as cycle walking.
    """
    for row in range(len(places)):
        count = counts[row]
        # With an odd side every round would be an even permutation.
        side = np.int64(math.sqrt(count)) // 2 * 2 + 2
        # A round mixes less in a small square.
        rounds = 32 if side < 16 else 12 if side < 256 else 6
        left, right = places[row] // side, places[row] % side
        while True:
            round_key = keys[row]
            for _ in range(rounds):
                round_key += GOLDEN_RATIO
                noise = mix(round_key ^ np.uint64(right)) >> _HALF_WORD
                shifted = left + np.int64(noise * np.uint64(side) >> _HALF_WORD)
                left, right = right, shifted - side if shifted >= side else shifted
            if left * side + right < count:
                break
        places[row] = left * side + right
