"""Reads from many local files in one call. In Python, threads would fight over the GIL at each."""

import os
from collections.abc import Sequence

import numpy as np
from numba import types

from shardsmith.core.intrinsics import compiled_form_of
from shardsmith.core.kernels import kernel

_c_open = types.ExternalFunction("open", types.int32(types.uintp, types.int32))
_c_close = types.ExternalFunction("close", types.int32(types.int32))
_c_pread = types.ExternalFunction(
    "pread", types.intp(types.int32, types.uintp, types.intp, types.int64)
)
_READ_ONLY = os.O_RDONLY


def read_into(
    out: np.ndarray, offsets: np.ndarray, paths: Sequence[str], starts: np.ndarray, extra: int = 0
) -> bool:
    """Fills `out[offsets[i] : offsets[i + 1]]` from `paths[i]`, reading from `starts[i]` on.

    It asks each file for `extra` bytes more, for which `out` must have room, and expects not to
    get them. So one extra byte shows whether a file has grown.

    Returns:
        Whether every read gave just the bytes expected. If not, Python can read the files again
        and put the fault into words.
    """
    names = np.frombuffer(os.fsencode("\0".join([*paths, ""])), np.uint8)
    name_ends = np.flatnonzero(names == 0)
    return _read_all(out, offsets, names, name_ends, starts, extra)


@kernel(steps=lambda out, offsets, *_: 10 * len(offsets))
def _read_all(
    out: np.ndarray,
    offsets: np.ndarray,
    names: np.ndarray,
    name_ends: np.ndarray,
    starts: np.ndarray,
    extra: int,
) -> bool:
    name_start = 0
    for index, start in enumerate(starts):
        name = names[name_start : name_ends[index] + 1]
        size = offsets[index + 1] - offsets[index]
        if _read_one(out[offsets[index] :], name, start, size + extra) != size:
            return False
        name_start = name_ends[index] + 1
    return True


def _read_one(out: np.ndarray, name: np.ndarray, start: int, size: int) -> int:
    """Reads from a file whose name ends in a zero byte. Returns the count, or -1 for a fault."""
    try:
        with open(name[:-1].tobytes(), "rb", buffering=0) as file:
            file.seek(start)
            return file.readinto(out[:size].data)
    except OSError:
        return -1


@compiled_form_of(_read_one)
def _read_one_in_c(out: np.ndarray, name: np.ndarray, start: int, size: int) -> int:
    descriptor = _c_open(name.ctypes.data, _READ_ONLY)
    count = _c_pread(descriptor, out.ctypes.data, size, start)  # It fails if `open` has failed.
    _c_close(descriptor)
    return count
