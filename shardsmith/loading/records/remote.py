"""Reads records from shards in an object store. It fetches little more than is asked for."""

import collections
import os
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from shardsmith.core.arrays import new_bytes
from shardsmith.core.kernels import kernel
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError
from shardsmith.loading.records.buffers import group_rows, join_records
from shardsmith.loading.records.parts import ShardFile, ShardPart, bounds_of
from shardsmith.loading.records.remote_files import REQUESTS_AT_A_TIME, RemoteFile, in_threads
from shardsmith.loading.records.remote_index import ShardIndex, find_index, make_index
from shardsmith.shards.index import file_size
from shardsmith.shards.records import Records
from shardsmith.shards.tfrecord import FRAME_BYTES, HEADER_BYTES, is_sound


class RemoteReader:
    """Fetches records by ranges, and neighbours in one request. No thread outlives a read."""

    def __init__(self, parts: Sequence[ShardPart]) -> None:
        self._parts = parts
        self._bounds = bounds_of(parts)
        index_bytes = sum(file_size(part.shard.examples) for part in parts)
        self._may_hold_indexes = index_bytes <= tuning.all_held_indexes_bytes
        # A forked process must use neither its parent's connections nor its locks.
        self._shards_by_process = collections.defaultdict[int, dict[str, _RemoteShard]](dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteReader, (self._parts,)

    def read(self, numbers: np.ndarray) -> Records:
        """Returns the records of these numbers, with their checksums verified."""
        if len(numbers) == 0:
            return Records(new_bytes(0), np.empty(0, np.int64), np.empty(0, np.int64))
        parts = np.searchsorted(self._bounds, numbers, "right") - 1
        groups = group_rows(parts)
        threads = REQUESTS_AT_A_TIME // len(groups)

        def read_from_shard(rows: np.ndarray) -> Records:
            part = parts[rows[0]]
            shard, skip, _ = self._parts[part]
            records, repeats = np.unique(numbers[rows], return_inverse=True)
            return self._open(shard).read(records - self._bounds[part] + skip, threads)[repeats]

        if len(groups) == 1:
            return read_from_shard(groups[0])
        return join_records(in_threads(read_from_shard, groups, REQUESTS_AT_A_TIME), groups)

    def close(self) -> None:
        """Forgets the shards and their indexes. Reads that are waiting out a fault give up."""
        for shard in list(self._shards_by_process.pop(os.getpid(), {}).values()):
            shard.called_off.set()

    def _open(self, shard: ShardFile) -> "_RemoteShard":
        shards = self._shards_by_process[os.getpid()]
        return shards.setdefault(shard.path, _RemoteShard(shard, self._may_hold_indexes))


class _RemoteShard:
    """Reads the records of one shard, which it opens at the first read."""

    def __init__(self, shard: ShardFile, may_hold_index: bool) -> None:
        self.called_off = threading.Event()
        self._shard = shard
        self._may_hold_index = may_hold_index
        self._lock = threading.Lock()
        self._file: RemoteFile | None = None
        self._found_index: ShardIndex | None = None
        self._new_index: ShardIndex | None = None

    def read(self, records: np.ndarray, threads: int) -> Records:
        """Returns the records of some rising numbers."""
        try:
            file = self._open()
            try:
                fetched = self._read(file, records, threads)
            except DataError:
                file.check_unchanged()  # What looks like damage may be another build's bytes.
                raise
            file.check_unchanged()  # Another build's records may also pass their checksums.
        except FileNotFoundError:
            raise self._shard.replaced() from None
        return fetched

    def _read(self, file: RemoteFile, records: np.ndarray, threads: int) -> Records:
        if self._found_index is not None and self._new_index is None:
            try:
                return self._fetch(file, self._found_index, records, threads)
            except DataError:  # A record is called damaged only once the index is beyond doubt.
                file.check_unchanged()
        with self._lock:
            self._new_index = self._new_index or make_index(self._shard, file)
        return self._fetch(file, self._new_index, records, threads)

    def _open(self) -> RemoteFile:
        shard = self._shard
        with self._lock:
            if self._file is None:
                file = RemoteFile(shard.path, self.called_off)
                if (file.stamp.size, file.stamp.date) != (shard.size, shard.date):
                    raise shard.replaced()
                self._found_index = find_index(shard, file, self._may_hold_index, self.called_off)
                self._file = file
            return self._file

    def _fetch(
        self, file: RemoteFile, index: ShardIndex, records: np.ndarray, threads: int
    ) -> Records:
        starts, stops = np.ascontiguousarray(index.frames(records, threads).T)
        next_starts = np.append(starts[1:], self._shard.size)
        is_misplaced = (starts + FRAME_BYTES > stops) | (stops > next_starts)
        if is_misplaced.any():
            raise self._shard.damaged(int(records[is_misplaced][0]))
        frames = file.fetch_each(starts, stops, threads)
        sound = _count_sound(frames.data, frames.starts, frames.sizes)
        if sound < len(records):
            raise self._shard.damaged(int(records[sound]))
        return Records(frames.data, frames.starts + HEADER_BYTES, frames.sizes - FRAME_BYTES)


@kernel(steps=lambda data, starts, sizes: 15 * len(starts) + len(data) // 3000)
def _count_sound(data: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> int:
    """Returns how many frames come before the first that is not sound."""
    for row, start in enumerate(starts):
        if not is_sound(data, start, start + sizes[row]):
            return row
    return len(starts)
