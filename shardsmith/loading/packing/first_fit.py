"""Decides which sequences share a packed row, from their lengths alone."""

import dataclasses

import numpy as np

from shardsmith.core.arrays import offsets_of, positions_in_runs
from shardsmith.core.kernels import kernel
from shardsmith.core.tuning import tuning


@dataclasses.dataclass(frozen=True)
class PackedRows:
    """Lists the examples of each row.

    Attributes:
        numbers: The examples' record numbers, row after row.
        bounds: Row `i` has those from `bounds[i]` up to `bounds[i + 1]`.
        token_count: How many tokens the rows hold together.
    """

    numbers: np.ndarray
    bounds: np.ndarray
    token_count: int

    def __len__(self) -> int:
        return len(self.bounds) - 1

    def members(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Returns the record numbers of some rows, and the bounds of each row among them."""
        starts = self.bounds[rows].astype(np.int64)
        counts = self.bounds[rows + 1].astype(np.int64) - starts
        numbers = self.numbers[np.repeat(starts, counts) + positions_in_runs(counts)]
        return numbers.astype(np.int64), offsets_of(counts)


def plan_rows(lengths: np.ndarray, row_length: int, kept: np.ndarray | None = None) -> PackedRows:
    """Packs sequences into rows by first-fit decreasing, a window of neighbours at a time.

    Windows keep a row's records close together in the shards. The rows are in the order of their
    first examples, and the examples of a row are in stored order.

    Args:
        lengths: The length of every example. One that is longer than a row counts as a full row.
        row_length: The most tokens that a row holds.
        kept: The rising numbers of the examples to pack, or None for all.
    """
    count = len(lengths if kept is None else kept)
    numbers = np.empty(count, np.min_scalar_type(len(lengths)))
    bounds = [np.zeros(1, numbers.dtype)]
    token_count = 0
    for start in range(0, count, tuning.pack_window_examples):
        stop = min(start + tuning.pack_window_examples, count)
        window = np.arange(start, stop) if kept is None else kept[start:stop]
        window_lengths = np.minimum(lengths[window].astype(np.int64), row_length)
        rows = _row_of_each(window_lengths, row_length)
        numbers[start:stop] = window[np.argsort(rows, kind="stable")]
        sizes = np.bincount(rows)
        bounds.append((start + sizes[sizes > 0].cumsum()).astype(numbers.dtype))
        token_count += int(window_lengths.sum())
    return PackedRows(numbers, np.concatenate(bounds), token_count)


def _row_of_each(lengths: np.ndarray, row_length: int) -> np.ndarray:
    """Returns each sequence's row, which goes by the position of its first sequence."""
    by_length = np.argsort(lengths, kind="stable")
    rows = np.empty_like(by_length)
    rows[by_length] = _fill_rows(lengths[by_length], row_length)
    firsts = np.full(len(rows), len(rows))
    np.minimum.at(firsts, rows, np.arange(len(rows)))
    return firsts[rows]


@kernel(steps=lambda lengths, _: 5 * len(lengths))
def _fill_rows(lengths: np.ndarray, row_length: int) -> np.ndarray:
    """Fills one row after another with the longest sequences that fit. `lengths` must rise."""
    rows = np.empty(len(lengths), np.int64)
    # Sequences count from 1 here. One that is placed points to a shorter one, and 0 is none.
    shorter = np.arange(len(lengths) + 1)
    row, room, placed = 0, row_length, 0
    while placed < len(lengths):
        longest = np.searchsorted(lengths, room, side="right")
        while shorter[longest] != longest:
            shorter[longest] = shorter[shorter[longest]]  # This halves the path for the next time.
            longest = shorter[longest]
        if longest == 0:
            row, room = row + 1, row_length
            continue
        rows[longest - 1] = row
        room -= lengths[longest - 1]
        shorter[longest] = longest - 1
        placed += 1
    return rows
