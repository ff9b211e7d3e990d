"""Waits until local files are on the disk, so that a power cut cannot undo a build."""

import contextlib
import errno
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

# What a system answers that cannot sync a file or a folder, or may not open one above the data.
_CANNOT_SYNC = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EACCES, errno.EROFS)


def sync(path: str) -> None:
    """Returns once a file's content, or the names in a folder, are on the disk."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_SYNC:
            raise


@contextlib.contextmanager
def meanwhile(paths: Iterable[str]) -> Iterator[None]:
    """Syncs files while the block runs, so that publishing waits for less."""
    with ThreadPoolExecutor(1) as pool:
        results = pool.map(sync, paths)
        yield
        list(results)
