"""Turns the faults of a build's disks into advice."""

import contextlib
import errno
import tempfile
from collections.abc import Iterator
from pathlib import Path

from shardsmith.errors import DataError
from shardsmith.storage import paths
from shardsmith.storage.locks import READ_ONLY_ERRORS

_NO_ROOM_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextlib.contextmanager
def explaining_lost_scratch(work: Path) -> Iterator[None]:
    """Turns a file that is missing from the work folder into advice."""
    try:
        yield
    except FileNotFoundError as error:
        if not str(error.filename).startswith(f"{work}/"):
            raise
        raise DataError(f"The scratch file {error.filename} is gone. Build again.") from None


@contextlib.contextmanager
def explaining_write_faults(target: Path, scratch: Path | None) -> Iterator[None]:
    """Turns a write that found no room, or was not allowed, into advice."""
    try:
        yield
    except OSError as error:
        if scratch is not None and (advice := _scratch_advice(error, target, scratch)):
            raise DataError(advice) from None
        if error.errno in READ_ONLY_ERRORS and _is_for_writing(error.filename, target):
            raise DataError(
                f"Cannot write to {target.parent}: {error.strerror}. "
                "Set data_dir to a folder that you may write to."
            ) from None
        if error.errno not in _NO_ROOM_ERRORS:
            raise
        raise DataError(
            f"Cannot write to {target.parent}: {error.strerror}. A build needs room for twice "
            "the dataset, beside any earlier one. Free some, or set data_dir."
        ) from None


def _scratch_advice(error: OSError, target: Path, scratch: Path) -> str | None:
    """Returns the message for a fault that a scratch folder away from the dataset may have."""
    if error.errno in _NO_ROOM_ERRORS:
        other = tempfile.gettempdir() if paths.is_remote(target) else target.parent
        return (
            f"Cannot write to {scratch.parent} or {other}: {error.strerror}. Free some room, or "
            "set scratch_dir to a larger disk."
        )
    is_within = f"{error.filename}/".startswith(f"{scratch}/")
    if is_within or str(error.filename) in map(str, scratch.parents):
        return (
            f"Cannot write to {scratch.parent}: {error.strerror}. "
            "Set scratch_dir to a folder that you may write to."
        )
    return None


def _is_for_writing(path: object, target: Path) -> bool:
    """Tells whether a path is one that a build makes or moves, and not one of a source."""
    folders = [str(folder) for folder in (target, *target.parents)]
    return str(path) in folders or str(path).startswith(f"{target.parent}/.{target.name}.")
