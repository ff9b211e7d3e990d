"""Shuffles data that is slow to read at random, a window of blocks at a time.

The positions that users store in checkpoints depend on the sizes that are used here.
"""

import dataclasses
import functools
import math
from typing import Self

import numpy as np

from shardsmith.core.arrays import offsets_of
from shardsmith.core.findings import log_warning
from shardsmith.core.resource_limits import available_memory
from shardsmith.core.tuning import GB, tuning
from shardsmith.errors import counted
from shardsmith.loading.order.permutation import (
    FullShuffle,
    NoShuffle,
    Shuffle,
    derive_key,
    derive_keys,
)
from shardsmith.loading.records.split import SplitRecords

_BOOKKEEPING_BYTES = 16  # A record in memory also has its start and its size.
_GOLDEN_SECTION = (math.sqrt(5) - 1) / 2


def shuffle_for(records: SplitRecords, choice: bool | str = True, streams: int = 1) -> Shuffle:
    """Picks a shuffle by the size and the storage of the data, and never by the machine.

    Args:
        records: The split to shuffle.
        choice: The user's `shuffle` argument.
        streams: How many datasets or classes are drawn from at once. They share one window.
    """
    if not choice:
        return NoShuffle()
    if choice == "full":
        return FullShuffle()
    if choice != "blocks" and not records.is_remote and records.size <= tuning.full_shuffle_bytes:
        _warn_if_memory_is_short(records)
        return FullShuffle()
    blocks = Blocks(len(records), block_length(records), tuning.window_blocks // streams)
    if blocks.length == 1 or blocks.per_window == 0:
        return FullShuffle()  # Blocks would save no reads.
    return BlockShuffle(blocks)


def block_length(records: SplitRecords) -> int:
    """Returns how many records of the mean size make a block."""
    record_bytes = records.size // max(len(records), 1) + _BOOKKEEPING_BYTES
    return max(tuning.block_bytes // record_bytes, 1)


def _warn_if_memory_is_short(records: SplitRecords) -> None:
    if records.size > (memory := available_memory()):
        log_warning(
            f"The split has {records.size / GB:.1f} GB, and this process may use "
            f"{memory / GB:.1f} GB of memory, so a full shuffle will wait for the disk. Set "
            "shuffle='blocks' on every host to read it faster, or 'full' to keep this order."
        )


@dataclasses.dataclass(frozen=True)
class Blocks:
    """Cuts a split into stripes, and those into blocks. A window has one block of each stripe.

    So every window samples the whole split evenly, even one that is sorted by class. From window
    to window, each stripe jumps on by the same stride, which lets a reader tell what comes next.

    Attributes:
        records: The number of records in the split.
        length: The number of records in a block.
        per_window: The most blocks that a window may have.
    """

    records: int
    length: int
    per_window: int

    @functools.cached_property
    def count(self) -> int:
        return -(-self.records // self.length)

    @functools.cached_property
    def windows(self) -> int:
        """The number of windows in an epoch, which is that of the blocks in a stripe."""
        return max(-(-self.count // self.per_window), 1)

    @functools.cached_property
    def stripes(self) -> int:
        return -(-self.count // self.windows)

    @functools.cached_property
    def stride(self) -> int:
        """A jump that reaches every block of a stripe, and spreads any few jumps evenly over it."""
        stride = round(self.windows * _GOLDEN_SECTION)
        while math.gcd(stride, self.windows) != 1:
            stride += 1
        return stride

    def first_window(self, key: int) -> np.ndarray:
        """Draws a block from each stripe. The last stripe's may lie past the end of the split."""
        stripes = np.arange(self.stripes)
        return stripes * self.windows + derive_keys(key, stripes) % self.windows

    def after(self, blocks: np.ndarray, jumps: np.ndarray | int = 1) -> np.ndarray:
        """Returns the blocks that take the place of these, some windows later."""
        stripes, places = np.divmod(blocks, self.windows)
        return stripes * self.windows + (places + jumps * self.stride) % self.windows


@dataclasses.dataclass(frozen=True, eq=False)
class BlockShuffle:
    """Deals the blocks into windows, and shuffles the examples within each window.

    Attributes:
        blocks: How the split is cut up.
        kept_before: For a subset, how many of its examples lie before each block, and in all.
    """

    blocks: Blocks
    kept_before: np.ndarray | None = None

    @property
    def description(self) -> str:
        if self.blocks.windows == 1:
            return FullShuffle.description
        return (
            f"Examples are shuffled within windows of {counted(self.blocks.stripes, 'block')} "
            f"from all over the split, drawn anew for each epoch. A block has "
            f"{self.blocks.length:,} examples."
        )

    def within(self, numbers: np.ndarray) -> Self:
        """Returns the shuffle for the examples with these rising numbers, on the same blocks."""
        starts = np.arange(0, self.blocks.records, self.blocks.length, dtype=numbers.dtype)
        kept_before = np.append(np.searchsorted(numbers, starts), len(numbers))
        return dataclasses.replace(self, kept_before=kept_before)

    def permute(self, places: np.ndarray, count: int, key: int) -> np.ndarray:
        if self.blocks.windows == 1:
            return FullShuffle().permute(places, count, key)
        first_blocks = self.blocks.first_window(key)
        window_starts = _window_starts(self, key)
        windows = np.searchsorted(window_starts, places, "right") - 1
        numbers = np.empty(len(places), np.int64)
        for window in np.unique(windows):
            rows = windows == window
            blocks = self.blocks.after(first_blocks, window)
            offsets = offsets_of(self._sizes(blocks))
            picks = FullShuffle().permute(
                places[rows] - window_starts[window], offsets[-1], derive_key(key, window)
            )
            stripes = np.searchsorted(offsets, picks, "right") - 1
            numbers[rows] = picks + (self._starts(blocks) - offsets[:-1])[stripes]
        return numbers

    def _starts(self, blocks: np.ndarray) -> np.ndarray:
        """Returns how many examples lie before each block."""
        if self.kept_before is None:
            return np.minimum(blocks * self.blocks.length, self.blocks.records)
        return self.kept_before[np.minimum(blocks, self.blocks.count)]

    def _sizes(self, blocks: np.ndarray) -> np.ndarray:
        return self._starts(blocks + 1) - self._starts(blocks)


@functools.lru_cache(maxsize=256)
def _window_starts(shuffle: BlockShuffle, key: int) -> np.ndarray:
    """Returns the place in an epoch at which each window starts."""
    blocks = shuffle.blocks
    windows = np.arange(blocks.windows)
    stripes = (blocks.after(first, windows) for first in blocks.first_window(key))
    return offsets_of(sum(map(shuffle._sizes, stripes), np.zeros_like(windows)))
