"""Reads records from local shards, which are mapped into memory with their indexes."""

import os
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shardsmith.core.tuning import tuning
from shardsmith.loading.records import local_kernels
from shardsmith.loading.records.index_cache import find_index, make_index
from shardsmith.loading.records.memory_map import map_file
from shardsmith.loading.records.parts import ShardFile, ShardPart, bounds_of
from shardsmith.shards.records import Records


class _MappedShard(NamedTuple):
    data: np.ndarray
    status: os.stat_result
    index_bytes: np.ndarray
    has_new_index: bool  # Whether the index was made from these very bytes, and so is right.


class _Mappings:
    """Holds mapped shards by the number of their part, and their addresses for the kernels.

    It never changes, so whoever holds it may use its addresses, whatever other threads do.
    """

    def __init__(self, table: np.ndarray, shards: dict[int, _MappedShard]) -> None:
        self.table = table
        self.shards = shards

    def adding(self, shards: dict[int, _MappedShard]) -> "_Mappings":
        table = self.table.copy()
        for part, shard in shards.items():
            local_kernels.enter(table, part, shard.data, shard.index_bytes)
        return _Mappings(table, self.shards | shards)


class LocalReader:
    """Gathers records from local shards. Each shard is mapped when it is first needed."""

    def __init__(self, parts: Sequence[ShardPart]) -> None:
        self._parts = parts
        self._bounds = bounds_of(parts)
        self._none_mapped = _Mappings(local_kernels.new_table([part.skip for part in parts]), {})
        self._mappings = self._none_mapped
        self._locks: dict[int, threading.Lock] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return LocalReader, (self._parts,)

    def read(self, numbers: np.ndarray) -> Records:
        """Returns a copy of the records of these numbers, with their checksums verified."""
        mappings = self._mappings
        while True:
            frames = local_kernels.locate(mappings.table, self._bounds, numbers)
            if not frames.are_mapped:
                mappings = self._map(np.unique(frames.parts).tolist(), mappings)
                continue
            records = local_kernels.gather(mappings.table, frames)
            if len(records) == len(numbers):
                return records
            # A record is called damaged only once the index is beyond doubt.
            bad_row = len(records)
            part = int(frames.parts[bad_row])
            if mappings.shards[part].has_new_index:
                shard, skip, _ = self._parts[part]
                raise shard.damaged(skip + int(numbers[bad_row] - self._bounds[part]))
            mappings = self._index_again(part, mappings)

    def close(self) -> None:
        """Unmaps the shards, as soon as the reads that are under way have ended."""
        self._mappings = self._none_mapped

    def _map(self, parts: list[int], held: _Mappings) -> _Mappings:
        """Returns mappings that have these parts, and keeps them for later reads."""
        with self._lock():
            mappings = self._mappings
            known = held.shards | mappings.shards
            shards = {
                part: known.get(part) or _map_shard(self._parts[part].shard) for part in parts
            }
            if len(mappings.shards.keys() | shards.keys()) > tuning.mapped_shards:
                mappings = self._none_mapped
            self._mappings = mappings = mappings.adding(shards)
        return mappings

    def _index_again(self, part: int, held: _Mappings) -> _Mappings:
        data, status, _, _ = held.shards[part]
        index = make_index(self._parts[part].shard, data, status)
        self._mappings = mappings = held.adding({part: _MappedShard(data, status, index, True)})
        return mappings

    def _lock(self) -> threading.Lock:
        """Returns this process's own lock. Its parent's may have been held during the fork."""
        return self._locks.setdefault(os.getpid(), threading.Lock())


def _map_shard(shard: ShardFile) -> _MappedShard:
    try:
        data, status = map_file(shard.path)
    except FileNotFoundError:
        raise shard.replaced() from None
    if (len(data), status.st_mtime_ns) != (shard.size, shard.date):
        raise shard.replaced()
    index = find_index(shard, status)
    if index is not None:
        return _MappedShard(data, status, index, has_new_index=False)
    return _MappedShard(data, status, make_index(shard, data, status), has_new_index=True)
