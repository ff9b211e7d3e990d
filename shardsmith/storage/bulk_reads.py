"""Reads from many files in one go. In Python, threads would fight over the GIL at every call."""

import os
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numba import types

from shardsmith.core import arrays
from shardsmith.core.kernels import kernel
from shardsmith.storage import paths

_open = types.ExternalFunction("open", types.int32(types.uintp, types.int32))
_close = types.ExternalFunction("close", types.int32(types.int32))
_pread = types.ExternalFunction(
    "pread", types.intp(types.int32, types.uintp, types.intp, types.int64)
)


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
    names = "\0".join([*locations, ""])
    if paths.is_remote(names):
        return None
    data = arrays.new_bytes(offsets[-1] + 1)
    is_read = _read(np.frombuffer(os.fsencode(names), np.uint8), starts, offsets, data, to_the_end)
    return data[:-1] if is_read else None


@kernel(steps=lambda *_: 1 << 60)
def _read(
    names: np.ndarray, starts: np.ndarray, offsets: np.ndarray, data: np.ndarray, to_the_end: bool
) -> bool:
    at = 0
    for index, start in enumerate(starts):
        descriptor, size = _open(names[at:].ctypes.data, 0), offsets[index + 1] - offsets[index]
        # Asking for one byte more shows whether the file has grown.
        found = _pread(descriptor, data[offsets[index] :].ctypes.data, size + to_the_end, start)
        _close(descriptor)
        if found != size:
            return False
        while names[at]:
            at += 1
        at += 1
    return True
