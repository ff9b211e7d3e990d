"""Runs a build's tasks on this machine. They spend their time outside the GIL."""

import collections
import concurrent.futures
import dataclasses
import os
from collections.abc import Generator, Sequence

import tqdm

from shardsmith.tasks import Result, Task


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclasses.dataclass(frozen=True)
class ThreadRunner:
    workers: int

    def __call__(self, stage: str, tasks: Sequence[Task[Result]]) -> Generator[Result, None, None]:
        total = sum(task.size for task in tasks)
        pool = concurrent.futures.ThreadPoolExecutor(self.workers, "shardsmith")
        pending: collections.deque[tuple[concurrent.futures.Future[Result], int]]
        pending = collections.deque()
        with tqdm.tqdm(
            desc=stage, total=total, unit="B", unit_scale=True, leave=False, disable=None, delay=0.2
        ) as bar:

            def oldest() -> Result:
                future, size = pending.popleft()
                result = future.result()
                bar.update(size)
                return result

            try:
                for task in tasks:
                    pending.append((pool.submit(task.call), task.size))
                    if len(pending) > 4 * self.workers:  # Results wait in memory.
                        yield oldest()
                while pending:
                    yield oldest()
            finally:
                pool.shutdown(cancel_futures=True)
