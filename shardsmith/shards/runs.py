"""Runs: files of serialised examples, grouped by rank, from which shards are merged.

The range of ranks is divided into equal slices. A run holds

    the number of examples and bytes before each slice that it spans, and after the last
    for each example, its rank and size
    the examples

so any range of slices is three short reads, and no file is ever held open.
"""

import dataclasses
import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shardsmith import paths
from shardsmith.arrays import kernel, new_bytes, offsets_of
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


def read_sorted(runs: Sequence[Run], slices: range, count: int, size: int) -> Records:
    """The `count` examples, of `size` bytes, that the runs hold in some slices, by rank."""
    entries, data = new_bytes(count * _ENTRY.itemsize), new_bytes(size)
    free_entries, free_data = entries.data, data.data
    for run in runs:
        if not (shared := _overlap(run.slices, slices)):
            continue
        marks = np.empty((len(shared) + 1, 2), np.int64)
        entries_start = (len(run.slices) + 1) * _MARK_BYTES
        with paths.reading(run.path) as stream:
            _fill(stream, (shared.start - run.slices.start) * _MARK_BYTES, marks.data.cast("B"))
            (first, start), (last, stop) = marks[0].tolist(), marks[-1].tolist()
            taken = (last - first) * _ENTRY.itemsize
            _fill(stream, entries_start + first * _ENTRY.itemsize, free_entries[:taken])
            data_start = entries_start + run.count * _ENTRY.itemsize
            _fill(stream, data_start + start, free_data[: stop - start])
        free_entries, free_data = free_entries[taken:], free_data[stop - start :]
    found = entries.view(_ENTRY)
    order = sort_ranks(found["high"], found["low"])
    sizes = found["size"].astype(np.int64)
    return Records(data, offsets_of(sizes)[order], sizes[order])


def _overlap(one: range, other: range) -> range:
    return range(max(one.start, other.start), min(one.stop, other.stop))


def _fill(stream: io.BufferedReader, offset: int, buffer: memoryview) -> None:
    stream.seek(offset)
    if stream.readinto(buffer) != len(buffer):
        raise OSError(f"The scratch file {stream.name} is cut short. Build again.")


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
