"""Fetches ranges of a file in an object store, in few requests and several at a time."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from shardsmith.core.arrays import offsets_of
from shardsmith.core.retrying import retry
from shardsmith.core.tuning import tuning
from shardsmith.errors import Outage
from shardsmith.loading.records.buffers import copy_records
from shardsmith.loading.thread_pools import start_pool
from shardsmith.shards.records import Records
from shardsmith.storage import paths

Result = TypeVar("Result")

REQUESTS_AT_A_TIME = 16  # Each thread also costs some megabytes in the allocators.


class RemoteFile:
    """Reads a file that must not change meanwhile. It is safe in threads.

    Args:
        path: Its URL.
        called_off: An event that ends the waiting for a fault to pass.

    Attributes:
        version: What tells the file's content from any other's.

    Raises:
        FileNotFoundError: From any method, if the file is gone or has been replaced.
    """

    def __init__(self, path: str, called_off: threading.Event) -> None:
        self._path = path
        self._storage = storage = paths.storage_for(path)
        self._called_off = called_off
        self.version = self._retry(lambda: storage.version(path))
        self.stamp = self._retry(lambda: storage.stamp(path))
        self._read_range = self._retry(lambda: storage.range_reader(path))

    def fetch(self, start: int, stop: int) -> np.ndarray:
        """Returns a range of bytes, from one request."""

        def attempt() -> np.ndarray:
            try:
                content = self._read_range(int(start), int(stop - start))
                if len(content) != stop - start:
                    raise OSError(f"The store gave only a part of a range of {self._path}.")
            except OSError:
                self._compare_version()  # The range may lie past the end of another file.
                raise
            return np.frombuffer(content, np.uint8)

        return self._retry(attempt)

    def fetch_each(self, starts: np.ndarray, stops: np.ndarray, threads: int) -> Records:
        """Returns some ranges, end to end. Their starts and their stops must both be rising."""
        sizes = stops - starts
        offsets = offsets_of(sizes)
        data = np.empty(offsets[-1], np.uint8)  # Arrow's pool would keep a heap for each thread.

        def fetch_together(rows: slice) -> None:
            first, last = starts[rows][0], stops[rows][-1]
            fetched = Records(self.fetch(first, last), starts[rows] - first, sizes[rows])
            copy_records(fetched, data, offsets[rows])

        in_threads(fetch_together, _neighbours(starts, stops), threads)
        return Records(data, offsets[:-1], sizes)

    def check_unchanged(self) -> None:
        """Makes sure that all that has been fetched so far was of one file."""
        self._retry(self._compare_version)

    def _compare_version(self) -> None:
        if self._storage.version(self._path) != self.version:
            raise FileNotFoundError(f"{self._path} was replaced.")

    def _retry(self, call: Callable[[], Result]) -> Result:
        try:
            return retry(call, self._called_off)
        except Outage as outage:  # Its advice is for a build.
            advice = "The fault lasted through every try. To resume, give the position as start."
            raise Outage(outage.errno, f"{outage.__cause__}\n{advice}") from None


def in_threads(action: Callable[[Any], Result], items: Sequence[Any], threads: int) -> list[Result]:
    """Acts on items side by side, but starts no thread for a single one."""
    if min(len(items), threads) <= 1:
        return [action(item) for item in items]
    with start_pool(threads) as pool:
        return list(pool.map(action, items))


def _neighbours(starts: np.ndarray, stops: np.ndarray) -> list[slice]:
    """Groups ranges that lie so close together that one request should fetch them."""
    is_far = starts[1:] - stops[:-1] > tuning.request_gap_bytes
    fills_request = np.diff((starts - starts[0]) // tuning.request_bytes) > 0
    cuts = (np.flatnonzero(is_far | fills_request) + 1).tolist()
    return list(map(slice, [0, *cuts], [*cuts, len(starts)]))
