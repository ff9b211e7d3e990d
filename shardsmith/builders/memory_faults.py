"""Puts into words the ways in which a process learns that it has reached a cap on its memory."""

import contextlib
import errno
from collections.abc import Iterator

from shardsmith.errors import DataError

# How Python's `RuntimeError` starts when there is no room for a thread's stack, or for a lock.
_PYTHON_FAULTS = ("can't start new thread", "can't allocate")


@contextlib.contextmanager
def explaining_lack_of_memory() -> Iterator[None]:
    """Turns a request for memory that was refused into advice."""
    try:
        yield
    except (MemoryError, OSError, RuntimeError) as error:
        if not _is_lack_of_memory(error):
            raise
        raise DataError(
            "The system refused shardsmith more memory or threads. Raise the limit that it runs "
            "under, such as `ulimit -v`, or set workers=1."
        ) from error


def _is_lack_of_memory(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or str(error).startswith(_PYTHON_FAULTS)
