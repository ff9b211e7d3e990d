"""Reads from many files in one go. In Python, threads would fight over the GIL at every call."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.storage import local_reads, paths


def read_files(locations: Sequence[str], sizes: Sequence[int]) -> pa.Array:
    """The files' bytes. `sizes` are what they are expected to have."""
    offsets = arrays.offsets_of(np.asarray(sizes, np.int64))
    data = _read_locally(locations, np.zeros(len(sizes), np.int64), offsets, to_the_end=True)
    if data is None:
        return pa.array(map(paths.read_bytes, locations), arrays.BYTES)
    return arrays.binary_array(offsets, data)


def read_ranges(locations: Sequence[str], starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """One range of each file, end to end."""
    offsets = arrays.offsets_of(stops - starts)
    if (data := _read_locally(locations, starts, offsets, to_the_end=False)) is not None:
        return data
    data = arrays.new_bytes(offsets[-1])
    for location, start, part in zip(locations, starts, np.split(data, offsets[1:-1]), strict=True):
        with paths.reading(location) as stream:
            stream.seek(int(start))
            if stream.readinto(part.data) != len(part):
                raise OSError(f"{location} is cut short. Build again.")
    return data


def _read_locally(
    locations: Sequence[str], starts: np.ndarray, offsets: np.ndarray, to_the_end: bool
) -> np.ndarray | None:
    """None if anything is remote or amiss, which Python can then read or put into words."""
    if any(map(paths.is_remote, locations)):
        return None
    data = arrays.new_bytes(offsets[-1] + 1)
    is_read = local_reads.read_into(data, offsets, locations, starts, int(to_the_end))
    return data[:-1] if is_read else None
