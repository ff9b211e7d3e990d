"""Locks on local files, which keep two builds of one dataset apart."""

import contextlib
import errno
import logging
import os
from collections.abc import Iterator
from pathlib import Path

# What a file system without locks answers. A build goes ahead there all the same.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)

READ_ONLY_ERRORS = (errno.EACCES, errno.EPERM, errno.EROFS)


@contextlib.contextmanager
def holding(path: Path) -> Iterator[None]:
    """Holds a lock file until the block ends, or the process does, however it ends.

    Afterwards it removes the file, and any empty folders that it had to make for it. In a folder
    that is read-only the block runs with no lock, since it can change nothing there.
    """
    new_folders = [parent for parent in path.parents if not parent.exists()]
    descriptor = _acquire(path)
    if descriptor is None:
        yield
        return
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            path.unlink(missing_ok=True)
            for folder in new_folders:
                folder.rmdir()
        os.close(descriptor)


def _acquire(path: Path) -> int | None:
    """Returns a descriptor of the locked file, or None if no file can be made in its folder."""
    descriptor = None
    try:
        while descriptor is None:
            descriptor = _open_and_lock(path)
    except OSError as error:
        if error.errno not in READ_ONLY_ERRORS or os.access(
            path.parent, os.W_OK, effective_ids=True
        ):
            raise
    return descriptor


def _open_and_lock(path: Path) -> int | None:
    """Returns a descriptor of the locked file, or None if its last holder has removed it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.suppress(FileNotFoundError), path.open("a") as file:
        _wait_for_lock(file.fileno())
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            return os.dup(file.fileno())
    return None


def _wait_for_lock(descriptor: int) -> None:
    import fcntl  # Windows has none, and needs none to load a dataset.

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        logging.getLogger("shardsmith").warning("Waiting for another build of this dataset.")
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
