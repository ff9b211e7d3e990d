"""Reads a split in whole blocks, ahead of their use, and keeps a bounded number of them."""

import collections
import os
import threading
from concurrent.futures import Future

import numpy as np

from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, StoreError
from shardsmith.loading.order.blocks import Blocks, BlockShuffle, block_length
from shardsmith.loading.order.permutation import NoShuffle, Shuffle
from shardsmith.loading.records.buffers import group_rows, join_records
from shardsmith.loading.records.remote_files import REQUESTS_AT_A_TIME
from shardsmith.loading.records.split import SplitRecords
from shardsmith.loading.thread_pools import end_pool, start_pool
from shardsmith.shards.records import Records

_WINDOWS_KEPT = 3  # The one in use, the next, and the last, which a slow thread may still need.
_LEAST_SHARE = 2  # A host that wants fewer of a block's records fetches them one by one.


def reader_for(
    records: SplitRecords, shuffle: Shuffle, hosts: int = 1, sources: int = 1
) -> "SplitRecords | BlockCache":
    """Returns the quickest way for one host to read records in the order of a shuffle.

    Args:
        records: The split.
        shuffle: Its order.
        hosts: How many hosts share each global batch.
        sources: How many datasets are mixed, and so share the memory.
    """
    capacity = _WINDOWS_KEPT * max(tuning.window_blocks // sources, 1)
    if block_length(records) < _LEAST_SHARE * hosts:
        return records
    if isinstance(shuffle, BlockShuffle):
        return BlockCache(records, shuffle.blocks, capacity, windows_ahead=1)
    if isinstance(shuffle, NoShuffle) and records.is_remote:
        blocks = _InOrder(len(records), block_length(records), per_window=1)
        ahead = min(REQUESTS_AT_A_TIME, capacity // _WINDOWS_KEPT)
        return BlockCache(records, blocks, _WINDOWS_KEPT * ahead, ahead)
    return records


class _InOrder(Blocks):
    """Makes the whole split one stripe, which is read from its start to its end."""

    def after(self, blocks: np.ndarray, jumps: np.ndarray | int = 1) -> np.ndarray:
        return blocks + jumps


class BlockCache:
    """Serves records from blocks in memory, while threads fetch those of the next window.

    It is safe in threads, and belongs to one pass over the data.
    """

    def __init__(
        self, records: SplitRecords, blocks: Blocks, capacity: int, windows_ahead: int
    ) -> None:
        self.locate = records.locate
        self._records = records
        self._blocks = blocks
        self._capacity = capacity
        self._jumps = np.arange(1, windows_ahead + 1)[:, None]
        self._cached = collections.OrderedDict[int, Future[Records]]()  # The longest unused first.
        self._lock = threading.Lock()
        self._pool = start_pool(REQUESTS_AT_A_TIME)
        self._process = os.getpid()
        self._fault: StoreError | None = None

    def read(self, numbers: np.ndarray) -> Records:
        """Returns the records with these numbers, in a buffer of their own."""
        if len(numbers) == 0 or os.getpid() != self._process:  # A fork leaves the threads behind.
            return self._records.read(numbers)
        blocks, places = np.divmod(numbers, self._blocks.length)
        groups = group_rows(blocks)
        futures = self._request(np.array([blocks[rows[0]] for rows in groups]))
        parts = []
        for future, rows in zip(futures, groups, strict=True):
            try:
                parts.append(future.result()[places[rows]])
            except DataError:  # The block's damage may lie in records that are not wanted yet.
                parts.append(self._records.read(numbers[rows]))
        return join_records(parts, groups)

    def close(self) -> None:
        """Ends the threads, drops the blocks, and closes the split."""
        if os.getpid() == self._process:
            self._pool.shutdown(wait=False, cancel_futures=True)
            self._records.close()  # This ends any wait between two tries.
            end_pool(self._pool)
        self._records.close()
        self._cached = collections.OrderedDict()

    def _request(self, blocks: np.ndarray) -> list[Future[Records]]:
        """Has these blocks fetched, and then those that follow them, unless they are cached."""
        following = self._blocks.after(blocks, self._jumps).ravel()
        with self._lock:
            futures = [self._future_of(block) for block in blocks.tolist()]
            for block in following[following < self._blocks.count].tolist():
                self._future_of(block)
            while len(self._cached) > self._capacity:
                self._cached.popitem(last=False)
        return futures

    def _future_of(self, block: int) -> Future[Records]:
        if block not in self._cached:
            self._cached[block] = self._pool.submit(self._fetch, block)
        self._cached.move_to_end(block)
        return self._cached[block]

    def _fetch(self, block: int) -> Records:
        if self._fault is not None:
            raise self._fault  # Else each block in the queue would wait out the fault in its turn.
        start = block * self._blocks.length
        stop = min(start + self._blocks.length, self._blocks.records)
        try:
            return self._records.read(np.arange(start, stop))
        except StoreError as fault:
            self._fault = fault
            raise
