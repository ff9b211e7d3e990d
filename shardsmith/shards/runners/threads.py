"""Runs a build's tasks on this machine. Threads suffice, since tasks work outside the GIL."""

import collections
import dataclasses
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import tqdm

from shardsmith.core import resource_limits
from shardsmith.core.retrying import retry
from shardsmith.core.tasks import Result, Task
from shardsmith.core.tuning import MB

_PENDING_TASKS_PER_WORKER = 4  # There is a limit because results wait in memory for their turn.
_PROCESS_BYTES = 384 * MB  # What imports and compiling take, before any task runs.
_WORKER_BYTES = 160 * MB  # What an ordinary task takes.


def default_workers(task_memory: int = 0) -> int:
    """Returns one worker for each core, or as many as memory has room for if that is fewer."""
    room = (resource_limits.available_memory() - _PROCESS_BYTES) // max(_WORKER_BYTES, task_memory)
    return max(1, min(resource_limits.available_cores(), room))


def progress_bar(stage: str, tasks: Sequence[Task[Result]]) -> tqdm.tqdm:
    """Returns a bar that counts bytes. It shows only on a terminal, and not for a brief stage."""
    total = sum(task.size for task in tasks)
    return tqdm.tqdm(
        desc=stage, total=total, unit="B", unit_scale=True, leave=False, disable=None, delay=0.2
    )


@dataclasses.dataclass(frozen=True)
class ThreadRunner:
    """Runs tasks on `workers` threads, by default as many as cores and memory allow."""

    workers: int | None = None

    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        workers = 1  # Asking the machine takes longer than many a lone task.
        if len(tasks) > 1:
            workers = self.workers or default_workers(max(task.memory for task in tasks))
        pool = ThreadPoolExecutor(workers, thread_name_prefix="shardsmith")
        called_off = threading.Event()
        futures = _submit_ahead(pool, tasks, _PENDING_TASKS_PER_WORKER * workers, called_off)
        is_interrupted = False
        with progress_bar(stage, tasks) as bar:
            try:
                for task, future in zip(tasks, futures, strict=True):
                    result = future.result()
                    bar.update(task.size)
                    yield result
            except KeyboardInterrupt:
                is_interrupted = True
                raise
            finally:
                called_off.set()
                # After Ctrl-C, the user should not have to wait for the tasks that are running.
                pool.shutdown(wait=not is_interrupted, cancel_futures=True)


def _submit_ahead(
    pool: ThreadPoolExecutor, tasks: Sequence[Task[Result]], lead: int, called_off: threading.Event
) -> Iterator[Future[Result]]:
    """Yields each task's future in order, having submitted up to `lead` tasks beyond it."""
    pending: collections.deque[Future[Result]] = collections.deque()
    for task in tasks:
        pending.append(pool.submit(retry, task.call, called_off))
        if len(pending) > lead:
            yield pending.popleft()
    while pending:
        yield pending.popleft()
