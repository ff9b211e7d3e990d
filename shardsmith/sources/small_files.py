"""Reads many small files in one go. In Python, threads would fight over the GIL at every call."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numba import types

from shardsmith import arrays, paths

_open = types.ExternalFunction("open", types.int32(types.uintp, types.int32))
_read = types.ExternalFunction("read", types.intp(types.int32, types.uintp, types.intp))
_close = types.ExternalFunction("close", types.int32(types.int32))


def read_files(locations: Sequence[str], sizes: Sequence[int]) -> pa.Array:
    """The files' bytes. `sizes` are what they are expected to have."""
    if locations and not any(map(paths.is_remote, locations)):
        names = "\0".join([*locations, ""]).encode(errors="surrogateescape")
        offsets = arrays.offsets_of(np.asarray(sizes))
        data = arrays.new_bytes(offsets[-1] + 1)
        if _read_all(np.frombuffer(names, np.uint8), offsets, data):
            return arrays.binary_array(offsets, data)
    return pa.array(map(paths.read_bytes, locations), arrays.BYTES)


@arrays.kernel
def _read_all(names: np.ndarray, offsets: np.ndarray, data: np.ndarray) -> bool:
    """False if anything is amiss, which Python can then put into words."""
    at = 0
    for index in range(len(offsets) - 1):
        descriptor, size = _open(names[at:].ctypes.data, 0), offsets[index + 1] - offsets[index]
        found = _read(descriptor, data[offsets[index] :].ctypes.data, size + 1)
        _close(descriptor)
        if found != size:
            return False
        while names[at]:
            at += 1
        at += 1
    return True
