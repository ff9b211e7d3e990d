"""Writes and reads runs: scratch files of records that have been dealt into piles by rank.

A run has one segment for each pile, so a pile is one read from each of its runs, and no file is
ever held open. In a segment, each record is stored as

    8 bytes of rank, <position>, <size>, its bytes
"""

import dataclasses
import itertools
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from shardsmith.core.arrays import new_bytes, offsets_of
from shardsmith.core.intrinsics import copy_bytes, load_word, prefetch, store_word
from shardsmith.core.kernels import kernel
from shardsmith.shards.encode.wire import get_varint, put_varint, varint_size
from shardsmith.shards.records import Records
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_ranges

FORMAT = 5  # Of runs, packing and the journal. A build resumes only from its own.
RANK_BITS = 64

_RANK_BYTES = RANK_BITS // 8
_SEGMENT = np.dtype([("start", "i8"), ("size", "i8"), ("count", "i4"), ("checksum", "u4")])
_PREFETCH_ROWS = 16
_PREFETCH_BYTES = 1024


class RankedRecords(NamedTuple):
    """Holds records of any content, each with two numbers.

    Attributes:
        ranks: The 64-bit hash that decides each record's pile.
        positions: Where each came in the source, which tells apart those of one rank.
        records: Their bytes.
    """

    ranks: np.ndarray
    positions: np.ndarray
    records: Records


class Run(NamedTuple):
    """Names a run's file, and says where each pile's segment lies in it."""

    file: str
    segments: np.ndarray


def write_run(path: Path, ranked: RankedRecords, bits: range) -> Run:
    """Deals records into a pile for each value of some bits of rank, counted from the top."""
    ranks, positions, records = ranked
    pile_count = 1 << len(bits)
    piles = (ranks >> np.uint64(RANK_BITS - bits.stop)).view(np.int64)
    piles &= pile_count - 1
    counts, sizes = _measure_piles(piles, pile_count, positions, records.sizes)
    offsets = offsets_of(sizes)
    data = new_bytes(offsets[-1])
    _deal(
        data, offsets.copy(), piles, ranks, positions, records.data, records.starts, records.sizes
    )
    paths.write_bytes(path, data.data)

    segments = np.empty(pile_count, _SEGMENT)
    segments["start"] = offsets[:-1]
    segments["size"] = sizes
    segments["count"] = counts
    segments["checksum"] = _checksums(data, sizes)
    return Run(os.fspath(path), segments)


@dataclasses.dataclass(frozen=True)
class Pile:
    """Stands for the records whose ranks start with the same bits: a segment in each of some runs.

    Attributes:
        files: The path of each run.
        segments: The pile's segment in each.
    """

    files: np.ndarray
    segments: np.ndarray

    def __len__(self) -> int:
        return int(self.segments["count"].sum())

    def in_runs(self, runs: slice | np.ndarray) -> "Pile":
        """Returns the share of the pile that lies in some of its runs."""
        return Pile(self.files[runs], self.segments[runs])

    def read(self) -> RankedRecords:
        """Returns the records, in the order in which they were dealt."""
        filled = self.in_runs(self.segments["count"] > 0)
        starts, sizes = filled.segments["start"].copy(), filled.segments["size"]
        data = read_ranges(filled.files.tolist(), starts, starts + sizes)
        # The kernels check no bounds, so they must never see damaged bytes.
        damaged = filled.files[_checksums(data, sizes) != filled.segments["checksum"]]
        if len(damaged):
            raise OSError(f"The scratch file {damaged[0]} is damaged. Build again.")
        ranks, positions, record_starts, record_sizes = _find_records(data, len(self))
        return RankedRecords(ranks, positions, Records(data, record_starts, record_sizes))


def _checksums(data: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns 32 bits of a digest of each segment. They lie end to end."""
    view = data.data
    bounds = itertools.pairwise(offsets_of(sizes).tolist())
    digests = [xxhash.xxh3_64_intdigest(view[start:stop]) >> 32 for start, stop in bounds]
    return np.array(digests, np.uint32)


@kernel(steps=lambda piles, *_: 3 * len(piles))
def _measure_piles(
    piles: np.ndarray, pile_count: int, positions: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each pile's number of records, and of bytes."""
    counts = np.zeros(pile_count, np.int64)
    totals = np.zeros(pile_count, np.int64)
    for row, pile in enumerate(piles):
        counts[pile] += 1
        totals[pile] += _RANK_BYTES + varint_size(positions[row])
        totals[pile] += varint_size(sizes[row]) + sizes[row]
    return counts, totals


@kernel(steps=lambda out, cursors, piles, *_: 8 * len(piles) + len(out) // 8000)
def _deal(
    out: np.ndarray,
    cursors: np.ndarray,
    piles: np.ndarray,
    ranks: np.ndarray,
    positions: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    sizes: np.ndarray,
) -> None:
    """Writes each record at the cursor of its pile, and moves that cursor on."""
    last_row = len(piles) - 1
    for row, pile in enumerate(piles):
        prefetch(out, cursors[piles[min(row + _PREFETCH_ROWS, last_row)]])
        store_word(out, cursors[pile], ranks[row])
        offset = put_varint(out, cursors[pile] + _RANK_BYTES, positions[row])
        offset = put_varint(out, offset, sizes[row])
        copy_bytes(out, offset, data, starts[row], sizes[row])
        cursors[pile] = offset + sizes[row]


@kernel(steps=lambda data, count: 5 * count)
def _find_records(
    data: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Returns the rank, position, start and size of each record."""
    ranks = np.empty(count, np.uint64)
    positions = np.empty(count, np.int64)
    starts = np.empty(count, np.int64)
    sizes = np.empty(count, np.int64)
    offset = 0
    for row in range(count):
        prefetch(data, offset + _PREFETCH_BYTES)
        ranks[row] = load_word(data, offset)
        positions[row], offset = get_varint(data, offset + _RANK_BYTES)
        sizes[row], starts[row] = get_varint(data, offset)
        offset = starts[row] + sizes[row]
    return ranks, positions, starts, sizes
