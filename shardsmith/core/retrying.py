"""Tries work again after a fault that may pass, such as a dropped connection."""

import errno
import logging
import threading
from collections.abc import Callable
from typing import TypeVar

from shardsmith.core.tuning import tuning
from shardsmith.errors import Outage, PipelineFailure, StoreError

Result = TypeVar("Result")

_PASSING_ERRORS = frozenset(
    {
        errno.EAGAIN,
        errno.EBUSY,
        errno.ECONNABORTED,
        errno.ECONNREFUSED,
        errno.ECONNRESET,
        errno.EHOSTDOWN,
        errno.EHOSTUNREACH,
        errno.EIO,
        errno.ENETDOWN,
        errno.ENETRESET,
        errno.ENETUNREACH,
        errno.ENOTCONN,
        errno.ESTALE,
        errno.ETIMEDOUT,
    }
)


def may_pass(error: BaseException) -> bool:
    """Tells whether an error may be one of a disk or a network, and gone at the next try."""
    if not isinstance(error, OSError) or isinstance(error, Outage):
        return False
    # Clients of remote storage give no number. Other classes with none tell of a file's content.
    is_unexplained = type(error) is OSError and error.errno is None
    is_of_network = isinstance(error, ConnectionError | TimeoutError)
    return is_unexplained or is_of_network or error.errno in _PASSING_ERRORS


def passing_cause(error: BaseException | None) -> OSError | None:
    """Returns the fault behind an error, if its number shows that it may pass."""
    while error is not None:
        if isinstance(error, OSError) and error.errno in _PASSING_ERRORS:
            return error
        error = error.__cause__
    return None


def is_resumable(error: BaseException) -> bool:
    """Tells whether the work that was done before an error is worth keeping for the next build."""
    return isinstance(error, PipelineFailure | StoreError) or may_pass(error)


def retry(call: Callable[[], Result], called_off: threading.Event | None = None) -> Result:
    """Returns what `call` does. After a fault that may pass, it waits and calls it again.

    Args:
        call: Work that can be done twice to the same effect.
        called_off: An event that ends the waiting, once the result is no longer wanted.

    Raises:
        Outage: The fault outlasted all the tries.
    """
    waits = iter(tuning.retry_seconds)
    while True:
        try:
            return call()
        except OSError as error:
            if not may_pass(error):
                raise
            seconds = next(waits, None)
            if seconds is not None:
                logging.getLogger("shardsmith").info("Trying again in %g s: %s", seconds, error)
            if seconds is None or (called_off or threading.Event()).wait(seconds):
                advice = "The fault lasted through every try. The same command resumes a build."
                raise Outage(error.errno, f"{error}\n{advice}") from error
