"""Runs a build's tasks on this machine. They spend their time outside the GIL."""

import collections
import concurrent.futures
import dataclasses
import os
from collections.abc import Generator, Sequence

import tqdm

from shardsmith.core.tasks import Result, Task


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def progress_bar(stage: str, tasks: Sequence[Task[Result]]) -> tqdm.tqdm:
    total = sum(task.size for task in tasks)
    return tqdm.tqdm(
        desc=stage, total=total, unit="B", unit_scale=True, leave=False, disable=None, delay=0.2
    )


@dataclasses.dataclass(frozen=True)
class ThreadRunner:
    workers: int | None = None

    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        workers = self.workers or available_cores()
        pool = concurrent.futures.ThreadPoolExecutor(workers, "shardsmith")
        pending: collections.deque[tuple[concurrent.futures.Future[Result], int]]
        pending = collections.deque()
        is_interrupted = False
        with progress_bar(stage, tasks) as bar:

            def oldest() -> Result:
                future, size = pending.popleft()
                result = future.result()
                bar.update(size)
                return result

            try:
                for task in tasks:
                    pending.append((pool.submit(task.call), task.size))
                    if len(pending) > 4 * workers:  # Results wait in memory.
                        yield oldest()
                while pending:
                    yield oldest()
            except KeyboardInterrupt:
                is_interrupted = True
                raise
            finally:
                pool.shutdown(wait=not is_interrupted, cancel_futures=True)
