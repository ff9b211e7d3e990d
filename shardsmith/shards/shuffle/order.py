"""The order of shuffled examples. Each has a 128-bit rank, and a split is sorted by rank.

TFDS ranks an example by the MD5 of its split's name and its key. Here the key is the example's
position in its split, so the order does not depend on how the sources were cut up.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from shardsmith.shards.shuffle.md5 import md5_of_numbers

# It takes positions in a split, and returns the high and the low 64 bits of their ranks.
Ranking: TypeAlias = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


def ranking(split: str) -> Ranking:
    """Returns the function that ranks the examples of a split. It can be pickled."""
    return partial(_ranks, split)


def _ranks(split: str, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return md5_of_numbers(np.frombuffer(split.encode(), np.uint8), positions)


def order_by_rank(high: np.ndarray, positions: np.ndarray, ranking: Ranking) -> np.ndarray:
    """Returns the indices that sort examples, given their positions and high halves of rank."""
    # Each index takes the place of a rank's last bits, since `sort` is much quicker than `argsort`.
    index_mask = np.uint64((1 << len(high).bit_length()) - 1)
    keys = (high & ~index_mask) | np.arange(len(high), dtype=np.uint64)
    keys.sort()
    order = (keys & index_mask).view(np.int64)

    # The few examples that tie without those bits are ranked in full.
    ties_with_next = np.flatnonzero((keys[1:] ^ keys[:-1]) <= index_mask)
    if len(ties_with_next):
        ties = np.union1d(ties_with_next, ties_with_next + 1)
        tied_high, tied_low = ranking(positions[order[ties]])
        order[ties] = order[ties][np.lexsort((tied_low, tied_high))]
    return order
