"""Rules out nearly all the digests that no other split has.

Only the rest are dealt into piles. The sieves are Bloom filters of a limited size: one that is too
small for its dataset lets more through, and never misses a copy.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from shardsmith.builders.copies.kept_digests import DIGEST_BYTES, DigestFile, read_blocks
from shardsmith.builders.copies.piles import DigestPiles, addresses_of
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.core.tasks import Task, Workspace
from shardsmith.core.tuning import tuning
from shardsmith.shards.shuffle.runs import Run

_DIGESTS_PER_WORD = 4  # About 1% of other digests then get through.


def deal_suspects(
    held: Sequence[DigestFile], streamed: Sequence[DigestFile], workspace: Workspace
) -> tuple[DigestPiles, list[Run]]:
    """Deals every digest that a `held` file shares with any other file, and a few more.

    Their addresses have a digest's place in its file where others have a part and a row.
    """
    count = sum(file.examples for file in held)
    most_words = tuning.pile_bytes // 2 // DIGEST_BYTES  # There are two sieves.
    words = 1 << min(count // _DIGESTS_PER_WORD, most_words - 1).bit_length()
    piles = DigestPiles.for_count(count, workspace)
    deal = partial(_sift_and_deal, held, streamed, words, piles, workspace.new_path("digests"))
    size = DIGEST_BYTES * sum(file.examples for file in (*held, *streamed))
    [runs] = workspace.run("Comparing", [Task(deal, size, is_io_bound=True)])
    return piles, runs


def _sift_and_deal(
    held: Sequence[DigestFile],
    streamed: Sequence[DigestFile],
    words: int,
    piles: DigestPiles,
    path: Path,
) -> list[Run]:
    """Reads the held files twice, and the streamed ones once."""
    seen, shared = np.zeros(words, np.uint64), np.zeros(words, np.uint64)
    for _, _, digests in read_blocks(held):
        _add(shared, digests[_sift(seen, digests)])
        _add(seen, digests)
    runs: list[Run] = []
    for files, sieve in ((streamed, seen), (held, shared)):
        for split, first, digests in read_blocks(files):
            rows = np.flatnonzero(_sift(sieve, digests))
            suspects, addresses = digests[rows], addresses_of(0, first + rows, split)
            _add(shared, suspects)
            runs.append(
                piles.deal(path.parent / f"{path.name}-{len(runs)}", suspects, addresses, None)
            )
    return runs


@kernel(steps=lambda sieve, digests: 4 * len(digests))
def _add(sieve: np.ndarray, digests: np.ndarray) -> None:
    for digest in digests:
        word, bits = _marks(digest, len(sieve))
        sieve[word] |= bits


@kernel(steps=lambda sieve, digests: 4 * len(digests))
def _sift(sieve: np.ndarray, digests: np.ndarray) -> np.ndarray:
    """Tells which digests may have been added to a sieve."""
    passes = np.empty(len(digests), np.bool_)
    for row, digest in enumerate(digests):
        word, bits = _marks(digest, len(sieve))
        passes[row] = sieve[word] & bits == bits
    return passes


@subroutine
def _marks(digest: np.uint64, words: int) -> tuple[np.uint64, np.uint64]:
    """Returns the word of a sieve that stands for a digest, and three bits in it."""
    one, last = np.uint64(1), np.uint64(63)
    bits = one << (digest & last)
    bits |= one << (digest >> np.uint64(6) & last)
    bits |= one << (digest >> np.uint64(12) & last)
    return digest >> np.uint64(18) & np.uint64(words - 1), bits
