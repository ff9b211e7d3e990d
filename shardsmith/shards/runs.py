"""Runs: files of serialised examples, grouped by rank, from which shards are merged.

The range of ranks is divided into equal slices. A run holds

    the number of examples and bytes before each slice that it spans, and after the last
    for each example, its rank and size
    the examples

so any range of slices is three short reads, and no file is ever held open.
"""

import dataclasses
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from shardsmith import paths
from shardsmith.arrays import kernel, new_bytes, offsets_of
from shardsmith.bulk_reads import read_ranges
from shardsmith.shards.encoder import Encoded
from shardsmith.shards.order import sort_ranks

_ENTRY = np.dtype([("high", "<u8"), ("low", "<u8"), ("size", "<u4")])
_MARK_BYTES = 16


@dataclasses.dataclass(frozen=True)
class Run:
    path: Path
    count: int
    slices: range  # Those that may hold examples.


@dataclasses.dataclass(frozen=True)
class Records:
    """Serialised examples that lie anywhere in one buffer."""

    data: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray

    def __len__(self) -> int:
        return len(self.sizes)

    def __getitem__(self, part: slice) -> "Records":
        return Records(self.data, self.starts[part], self.sizes[part])


def write_run(
    path: Path, examples: Encoded, ranks: tuple[np.ndarray, np.ndarray], slice_bits: int
) -> tuple[Run, np.ndarray]:
    """Also returns the number of examples and bytes in each slice that it spans."""
    count = len(examples.sizes)
    entries = new_bytes(count * _ENTRY.itemsize).view(_ENTRY)
    first, last = (int(end) >> 64 - slice_bits for end in (ranks[0].min(), ranks[0].max()))
    slices = range(first, last + 1)
    marks, starts = _deal(*ranks, examples.sizes, slice_bits, first, len(slices), entries)
    data = new_bytes(marks[-1, 1])
    examples.write(data, starts)
    with paths.writing(path) as stream:
        stream.writelines([marks.data, entries.view(np.uint8).data, data.data])
    return Run(path, count, slices), np.diff(marks, axis=0)


def read_sorted(runs: Sequence[Run], slices: range) -> Records:
    """The examples that the runs hold in some slices, by rank."""
    runs = [
        run for run in runs if run.slices.start < slices.stop and slices.start < run.slices.stop
    ]
    read = partial(read_ranges, [os.fspath(run.path) for run in runs])
    firsts, spans, counts = np.array([(r.slices.start, len(r.slices), r.count) for r in runs]).T
    low, high = (np.clip(end - firsts, 0, spans) for end in (slices.start, slices.stop))
    marks = read(low * _MARK_BYTES, (high + 1) * _MARK_BYTES).view(np.int64).reshape(-1, 2)
    bounds = offsets_of(high + 1 - low)
    examples_before, bytes_before = marks[[bounds[:-1], bounds[1:] - 1]].transpose(2, 0, 1)
    entries_start = (spans + 1) * _MARK_BYTES
    starts, stops = entries_start + examples_before * _ENTRY.itemsize
    entries = read(starts, stops).view(_ENTRY)
    starts, stops = entries_start + counts * _ENTRY.itemsize + bytes_before
    data = read(starts, stops)
    order = sort_ranks(entries["high"], entries["low"])
    sizes = entries["size"].astype(np.int64)
    return Records(data, offsets_of(sizes)[order], sizes[order])


@kernel
def _deal(
    high: np.ndarray,
    low: np.ndarray,
    sizes: np.ndarray,
    slice_bits: int,
    first: int,
    slices: int,
    entries: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Fills `entries` slice by slice. Returns the marks, and where each example's bytes go."""
    shift = np.uint64(64 - slice_bits)
    marks = np.zeros((slices + 1, 2), np.int64)
    for row, rank in enumerate(high):
        following = np.int64(rank >> shift) - first + 1
        marks[following, 0] += 1
        marks[following, 1] += sizes[row]
    for index in range(1, len(marks)):
        marks[index, 0] += marks[index - 1, 0]
        marks[index, 1] += marks[index - 1, 1]
    free, starts = marks.copy(), np.empty(len(high), np.int64)
    for row, rank in enumerate(high):
        place = np.int64(rank >> shift) - first
        entry = entries[free[place, 0]]
        entry["high"], entry["low"], entry["size"] = rank, low[row], sizes[row]
        starts[row] = free[place, 1]
        free[place, 0] += 1
        free[place, 1] += sizes[row]
    return marks, starts
