"""Copies records from several buffers into one."""

from collections.abc import Sequence

import numpy as np

from shardsmith.core.arrays import new_bytes, offsets_of, read_only
from shardsmith.core.intrinsics import copy_bytes
from shardsmith.core.kernels import kernel
from shardsmith.shards.records import Records


def group_rows(keys: np.ndarray) -> list[np.ndarray]:
    """Returns the rows that have each key. Both the keys and their rows are in rising order."""
    keys = keys - keys.min()
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def join_records(groups: Sequence[Records], rows: Sequence[np.ndarray]) -> Records:
    """Returns a copy of some groups of records, given the rows that each group's are to have."""
    offsets = offsets_of(np.concatenate([group.sizes for group in groups]))
    data = new_bytes(offsets[-1])
    first = 0
    for group in groups:
        copy_records(group, data, offsets[first:])
        first += len(group)
    order = np.concatenate(rows)
    starts, sizes = np.empty((2, len(order)), np.int64)
    starts[order], sizes[order] = offsets[:-1], np.diff(offsets)
    return Records(data, starts, sizes)


def copy_records(records: Records, out: np.ndarray, offsets: np.ndarray) -> None:
    """Copies each record to its offset in `out`."""
    _copy_each(read_only(records.data), records.starts, records.sizes, out, offsets)


@kernel(steps=lambda data, starts, *_: 2 * len(starts))
def _copy_each(
    data: np.ndarray, starts: np.ndarray, sizes: np.ndarray, out: np.ndarray, offsets: np.ndarray
) -> None:
    for row, size in enumerate(sizes):
        copy_bytes(out, offsets[row], data, starts[row], size)
