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


def read_ranges(
    paths: Sequence[str], starts: np.ndarray, offsets: np.ndarray, out: np.ndarray
) -> bool:
    """Does the work of `Storage.read_ranges`, and returns whether every range was read in full."""
    return _read_all(out, offsets, *_c_strings(paths), starts, 0)


def read_files(paths: Sequence[str], offsets: np.ndarray, out: np.ndarray) -> bool:
    """Does the work of `Storage.read_files`."""
    starts = np.zeros(len(paths), np.int64)
    # Asking for one byte more shows whether a file has grown.
    return _read_all(out, offsets, *_c_strings(paths), starts, 1)


def _c_strings(paths: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Returns the paths end to end, each closed by a zero byte, and where those bytes are."""
    names = np.frombuffer(os.fsencode("\0".join([*paths, ""])), np.uint8)
    return names, np.flatnonzero(names == 0)


@kernel(steps=lambda out, offsets, *_: 10 * len(offsets))
def _read_all(
    out: np.ndarray,
    offsets: np.ndarray,
    names: np.ndarray,
    name_ends: np.ndarray,
    starts: np.ndarray,
    extra: int,
) -> bool:
    """Asks each file for `extra` bytes too many, and tells whether all gave just those expected."""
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
