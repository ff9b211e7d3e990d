"""Reads from many files into one buffer, in the way that suits their storage."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.storage import paths
from shardsmith.storage.interface import Storage


def read_files(locations: Sequence[str], sizes: Sequence[int]) -> pa.Array:
    """Returns the bytes of each file. It is quickest if they still have the `sizes` given."""
    offsets = arrays.offsets_of(np.asarray(sizes, np.int64))
    data = arrays.new_bytes(offsets[-1] + 1)  # A storage needs one byte to spare.
    for storage, start, stop in _group_by_storage(locations):
        if not storage.read_files(locations[start:stop], offsets[start : stop + 1], data):
            return pa.array(map(paths.read_bytes, locations), arrays.BYTES)
    return arrays.binary_array(offsets, data[:-1])


def read_ranges(locations: Sequence[str], starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Returns one range of each file, end to end."""
    offsets = arrays.offsets_of(stops - starts)
    data = arrays.new_bytes(offsets[-1])
    for storage, start, stop in _group_by_storage(locations):
        storage.read_ranges(
            locations[start:stop], starts[start:stop], offsets[start : stop + 1], data
        )
    return data


class _Group(NamedTuple):
    """Neighbouring files that one storage holds."""

    storage: Storage
    start: int
    stop: int


def _group_by_storage(locations: Sequence[str]) -> Iterator[_Group]:
    start = 0
    for storage, members in itertools.groupby(locations, paths.storage_for):
        stop = start + len(list(members))
        yield _Group(storage, start, stop)
        start = stop
