"""Groups signatures that are alike, in about the time that it takes to sort them.

Each round sorts the images by a hash that copies mostly share, and compares only neighbours. So
the work is the same however many images look alike, where buckets of equal hashes would make it
quadratic. Copies that one round parts meet in another.
"""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from shardsmith.core.linking import link
from shardsmith.core.tuning import tuning
from shardsmith.sources.media.near_copies.signatures import SIDE, are_alike, brightness, has_detail

_HASHES = 24
_NEIGHBOURS = 4
_HASH_BITS = 64
_MOST_UNEQUAL_BITS = 12  # Hashes of unrelated images differ in about half of their bits.
_FREQUENCIES = 8  # Along each side.
_MOST_ORIGINALS = 32  # No more than these are looked for in one chain.


def group_copies(signatures: np.ndarray) -> np.ndarray:
    """Returns for each row the first that a chain of copies ties it to, which may be itself."""
    firsts = np.arange(len(signatures))
    rows = np.flatnonzero(_in_batches(has_detail, signatures, firsts))
    for first, second in itertools.pairwise(_in_batches(_hashes, signatures, rows).T):
        order = _sorting_order(first)
        # Among many images, even unrelated neighbours share much of the first hash.
        sorted_rows, hashes = rows[order], second[order]
        for gap in range(1, _NEIGHBOURS + 1):
            close = np.bitwise_count(hashes[:-gap] ^ hashes[gap:]) <= _MOST_UNEQUAL_BITS
            pairs = np.stack([sorted_rows[:-gap][close], sorted_rows[gap:][close]])
            pairs = pairs[:, firsts[pairs[0]] != firsts[pairs[1]]]
            firsts = link(firsts, *pairs[:, _in_batches(are_alike, signatures, *pairs)])
    return firsts


def find_originals(signatures: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """Returns for each row an earlier one that it is a copy of, and that is no copy, or itself.

    The frames of a slow film make one chain, though its ends are not alike. This cuts it up.

    Args:
        signatures: A row for each example.
        firsts: What `group_copies` makes of them.
    """
    originals = np.arange(len(signatures))
    rest = np.flatnonzero(np.bincount(firsts)[firsts] > 1)
    for _ in range(_MOST_ORIGINALS):
        _, starts, chains = np.unique(firsts[rest], return_index=True, return_inverse=True)
        leaders = rest[starts][chains]
        is_copy = _in_batches(are_alike, signatures, rest, leaders)
        originals[rest[is_copy]] = leaders[is_copy]
        rest = rest[~is_copy]
    return originals


def _in_batches(
    function: Callable[..., np.ndarray], signatures: np.ndarray, *rows: np.ndarray
) -> np.ndarray:
    """Applies a function to some rows of the signatures, a few at a time."""
    size = tuning.compared_signatures
    starts = range(0, max(1, len(rows[0])), size)
    return np.concatenate(
        [function(*(signatures[each[start : start + size]] for each in rows)) for start in starts]
    )


def _sorting_order(hashes: np.ndarray) -> np.ndarray:
    """Sorts by the leading bits, and then by position. A stable argsort is far slower."""
    low_bits = np.uint64((1 << len(hashes).bit_length()) - 1)
    return np.sort(hashes & ~low_bits | np.arange(len(hashes), dtype=np.uint64)) & low_bits


def _hashes(signatures: np.ndarray) -> np.ndarray:
    """Returns the hashes of each image. A bit tells on which side of a plane the image lies."""
    waves, planes = _projections()
    sides = brightness(signatures).sum(axis=1).astype(float) @ waves @ planes > 0
    return np.packbits(sides, axis=1).view(">u8").astype(np.uint64)


@functools.cache
def _projections() -> tuple[np.ndarray, np.ndarray]:
    """Returns the slowest cosine waves over the cells, and random planes among those."""
    steps = np.arange(_FREQUENCIES)
    along_side = np.cos(np.outer(np.arange(SIDE) + 0.5, steps) * np.pi / SIDE)
    # Slow waves are the strongest in any photo, and would decide every bit if left so.
    waves = np.kron(along_side, along_side) * np.hypot.outer(steps, steps).ravel()
    # Unlike a Generator, RandomState gives the same numbers in every version of NumPy.
    planes = np.random.RandomState(0).standard_normal((_FREQUENCIES**2, _HASHES * _HASH_BITS))
    return waves, planes
