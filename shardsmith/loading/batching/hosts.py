"""Finds one host's rows within global batches."""

from typing import NamedTuple

import numpy as np

from shardsmith.core.arrays import offsets_of, positions_in_runs


class HostRows(NamedTuple):
    """Picks rows of consecutive global batches.

    Attributes:
        rows: Their numbers, counted through all the batches.
        bounds: Those of batch `i` are `rows[bounds[i]:bounds[i + 1]]`.
    """

    rows: np.ndarray
    bounds: np.ndarray


class Host(NamedTuple):
    """Says which part of each global batch this process takes.

    Attributes:
        rank: This host's number, from 0.
        hosts: The number of hosts.
        filled_size: The number of rows that each batch is padded to. The hosts then fill theirs
            in turn. With None they share evenly, and the first take what is left over.
    """

    rank: int
    hosts: int
    filled_size: int | None

    def share(self, bounds: np.ndarray, partners: int = 0) -> HostRows:
        """Returns this host's rows of the global batches that have these bounds.

        Args:
            bounds: Global batch `i` has the rows from `bounds[i]` up to `bounds[i + 1]`.
            partners: How many of the rows before its own to add to each part that is not empty.
                The last row of a global batch counts as coming before its first.
        """
        if self.hosts == 1 and not partners:
            return HostRows(np.arange(bounds[-1]), bounds)
        sizes = np.diff(bounds)
        starts = self._first_rows(sizes, self.rank)
        counts = self._first_rows(sizes, self.rank + 1) - starts
        counts[counts > 0] += partners
        batches = np.repeat(np.arange(len(sizes)), counts)
        within = (starts[batches] - partners + positions_in_runs(counts)) % sizes[batches]
        return HostRows(bounds[batches] + within, offsets_of(counts))

    def _first_rows(self, sizes: np.ndarray, rank: int) -> np.ndarray:
        if self.filled_size is not None:
            return np.minimum(sizes, rank * self.filled_size)
        each, left_over = np.divmod(sizes, self.hosts)
        return each * rank + np.minimum(left_over, rank)
