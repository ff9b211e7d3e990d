"""Starts and ends the threads that read and make batches."""

import threading
from concurrent.futures import ThreadPoolExecutor

_PREFIX = "shardsmith-batches"


def start_pool(threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, _PREFIX)


def end_pool(pool: ThreadPoolExecutor) -> None:
    """Drops the tasks that have not begun, and waits for the rest."""
    # The garbage collector may end a loop in any of these threads, which the rest may wait for.
    may_wait = not threading.current_thread().name.startswith(_PREFIX)
    pool.shutdown(wait=may_wait, cancel_futures=True)
