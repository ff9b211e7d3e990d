"""Waits until local files are on the disk, so that a power cut cannot undo a build."""

import errno
import os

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
