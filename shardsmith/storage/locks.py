"""Locks on local files, which keep two builds of one dataset apart."""

import contextlib
import errno
import logging
import os
from collections.abc import Iterator
from pathlib import Path

# What a file system without locks answers. A build goes ahead there all the same.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.ENOTSUP)


@contextlib.contextmanager
def holding(path: Path) -> Iterator[None]:
    """Holds a lock file until the block ends, or the process does, however it ends.

    Afterwards it removes the file, and any empty folders that it had to make for it.
    """
    new_folders = [parent for parent in path.parents if not parent.exists()]
    descriptor = None
    while descriptor is None:
        descriptor = _open_and_lock(path)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
        os.close(descriptor)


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
