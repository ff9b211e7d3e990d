"""The order of examples. Each has a 128-bit rank, and a split is sorted by rank.

TFDS ranks an example by the MD5 of its split's name and its key. Here the key is the example's
position in its split, so the order does not depend on how the sources were cut up.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from shardsmith.core.kernels import kernel
from shardsmith.shards.shuffle.md5 import md5_of_numbers


class Ranks(NamedTuple):
    """The high and the low 64 bits of some ranks."""

    high: np.ndarray
    low: np.ndarray


Ranking: TypeAlias = Callable[[np.ndarray], Ranks]  # It takes positions in a split.


def ranking(split: str, count: int, shuffle: bool) -> Ranking:
    """Returns the function that ranks a split of `count` examples. It can be pickled."""
    if shuffle:
        return partial(_shuffled_ranks, split)
    return partial(_source_order_ranks, count)


def _shuffled_ranks(split: str, positions: np.ndarray) -> Ranks:
    salt = np.frombuffer(split.encode(), np.uint8)
    return Ranks(*md5_of_numbers(salt, positions))


def _source_order_ranks(count: int, positions: np.ndarray) -> Ranks:
    """Returns ranks that keep source order, spread as evenly as hashes are."""
    high = positions.astype(np.uint64) * np.uint64((2**64 - 1) // count)
    return Ranks(high, np.zeros_like(high))


@kernel(steps=lambda ranks: 2 * len(ranks))
def sorted_ranks(ranks: np.ndarray) -> np.ndarray:
    """Sorts evenly spread numbers: deals them into bins, and then tidies within each bin."""
    # A bin's width is a power of two, and there are no more bins than numbers.
    least = ranks.min()
    mean_gap = (ranks.max() - least) // np.uint64(len(ranks))
    bin_bits = np.uint64(0)
    while bin_bits < 63 and mean_gap >> bin_bits:
        bin_bits += np.uint64(1)

    cursors = np.zeros(len(ranks) + 2, np.uint32)
    for rank in ranks:
        cursors[((rank - least) >> bin_bits) + np.uint64(1)] += 1
    for index in range(1, len(cursors)):
        cursors[index] += cursors[index - 1]

    out = np.empty_like(ranks)
    for rank in ranks:
        bin_number = (rank - least) >> bin_bits
        out[cursors[bin_number]] = rank
        cursors[bin_number] += 1

    # An insertion sort is quick here, since no number is far from its place.
    for index, rank in enumerate(out):
        while index > 0 and out[index - 1] > rank:
            out[index] = out[index - 1]
            index -= 1
        out[index] = rank
    return out
