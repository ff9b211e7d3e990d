"""Merges a split's runs into shards with TFDS's counts and bounds."""

import dataclasses
import itertools
import math
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from tensorflow_datasets.core.utils import shard_utils

from shardsmith import paths
from shardsmith.arrays import offsets_of
from shardsmith.errors import DataError
from shardsmith.shards import formats, tfrecord
from shardsmith.shards.runs import Records, Run, read_sorted

SLICE_BYTES = 4 << 20
WINDOW_BYTES = 40 << 20  # How much of a shard is sorted at a time.
_BLOCK_BYTES = 1 << 19  # How much is written at a time: small enough to stay in the cache.
_BLOCKS_AN_EVICTION = 8
# Beyond this share of the memory, Linux makes writers wait for the disk in any case.
_CACHE_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 5


def slice_bits_for(size: int) -> int:
    return min(max(1, (size // SLICE_BYTES).bit_length()), 20)


@dataclasses.dataclass
class Spill:
    """The runs of one split."""

    slice_bits: int
    runs: list[Run] = dataclasses.field(default_factory=list)

    def __post_init__(self) -> None:
        self.totals = np.zeros((1 << self.slice_bits, 2), np.int64)  # Examples and bytes a slice.

    def add(self, run: Run, totals: np.ndarray) -> None:
        self.runs.append(run)
        self.totals[run.slices.start : run.slices.stop] += totals

    @property
    def count(self) -> int:
        return int(self.totals[:, 0].sum())

    @property
    def size(self) -> int:
        return int(self.totals[:, 1].sum())


@dataclasses.dataclass(frozen=True)
class Shard:
    name: str
    examples: int
    size: int
    checksum: str


@dataclasses.dataclass(frozen=True)
class _Window:
    slices: range
    count: int
    size: int
    wanted: slice  # The first and last slices may be shared with a neighbouring shard.


@dataclasses.dataclass(frozen=True)
class ShardWriter:
    """The task that writes one shard."""

    path: Path
    file_format: str
    examples: int
    runs: list[Run]
    windows: list[_Window]
    fits_in_cache: bool

    def __call__(self) -> Shard:
        with paths.staging(self.path) as local:
            blocks = self._blocks() if self.fits_in_cache else _evicting(local, self._blocks())
            checksum, size = formats.WRITERS[self.file_format](local, blocks), paths.size(local)
        return Shard(self.path.name, self.examples, size, checksum)

    def _blocks(self) -> Iterator[Records]:
        for window in self.windows:
            records = read_sorted(self.runs, window.slices)[window.wanted]
            step = max(1, _BLOCK_BYTES * window.count // window.size)
            for start in range(0, len(records), step):
                yield records[start : start + step]


def _evicting(local: str, blocks: Iterator[Records]) -> Iterator[Records]:
    """Left in the page cache, shards would push out the runs that are still to be read."""
    for count, block in enumerate(blocks, 1):
        yield block
        if count % _BLOCKS_AN_EVICTION == 0:
            paths.evict(local)


def plan_shards(
    spill: Spill, folder: Path, template: Any, file_format: str, config: Any
) -> list[ShardWriter]:
    """`template` is TFDS's `ShardedFileTemplate`, and `config` its `ShardConfig`."""
    count = _shard_count(spill, template.split, config)
    bounds = [0, *shard_utils.get_shard_boundaries(spill.count, count)]
    before = offsets_of(spill.totals[:, 0]), offsets_of(spill.totals[:, 1])
    firsts, ends = np.array([(run.slices.start, run.slices.stop) for run in spill.runs]).T
    writers, fits = [], spill.size <= _CACHE_BYTES
    for index, (start, stop) in enumerate(itertools.pairwise(bounds)):
        windows = list(_windows(start, stop, *before))
        overlaps = (firsts < windows[-1].slices.stop) & (ends > windows[0].slices.start)
        runs = [spill.runs[at] for at in np.flatnonzero(overlaps)]
        name = template.sharded_filepath(shard_index=index, num_shards=count).name
        writers.append(ShardWriter(folder / name, file_format, stop - start, runs, windows, fits))
    return writers


def _shard_count(spill: Spill, split: str, config: Any) -> int:
    count = config.get_number_shards(spill.size, spill.count)
    if count > spill.count:
        raise DataError(
            f"Split {split!r} has {spill.count:,} examples, too few for {count:,} shards. "
            "Lower num_shards."
        )
    # TFDS takes a size limit, but computes with its default whatever it was given.
    if not config.num_shards and config.max_shard_size != shard_utils.DEFAULT_MAX_SHARD_SIZE:
        size = spill.size + spill.count * tfrecord.FRAME_BYTES
        count = min(max(count, math.ceil(size / config.max_shard_size)), spill.count)
    return count


def _windows(start: int, stop: int, counts: np.ndarray, sizes: np.ndarray) -> Iterator[_Window]:
    """Covers the examples from `start` to `stop`, given the totals before each slice."""
    end = int(np.searchsorted(counts, stop))
    while start < stop:
        first = int(np.searchsorted(counts, start, side="right")) - 1
        last = int(np.searchsorted(sizes, sizes[first] + WINDOW_BYTES, side="right")) - 1
        last = min(max(last, first + 1), end)
        low, high = int(counts[first]), int(counts[last])
        wanted = slice(start - low, min(stop, high) - low)
        yield _Window(range(first, last), high - low, int(sizes[last] - sizes[first]), wanted)
        start = high
