"""Makes batches ahead of their consumer, in threads, within a bound on memory.

A task makes a chunk of consecutive steps, so that small batches share the cost of a call.
"""

import collections
import os
import traceback
from collections.abc import Callable, Generator
from concurrent.futures import Future
from typing import Any, NamedTuple

from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, StoreError
from shardsmith.loading.thread_pools import end_pool, start_pool

_GROWTH = 4  # How many times as long as the last chunk the next may be.


class Chunk(NamedTuple):
    """Holds the batches of consecutive steps.

    Attributes:
        batches: This host's batch of each step.
        ends: The position after each step.
        size: The bytes of memory that it took to make them.
        error: What the step after these raised, if one failed.
    """

    batches: list[Any]
    ends: list[int]
    size: int
    error: Exception | None = None


class ChunkLimits(NamedTuple):
    """Holds the most steps that a chunk may have, and the most bytes that several may take."""

    steps: int
    size: int


MakeChunk = Callable[[int, int], Chunk]  # It takes the first step, and the one after the last.


def prefetch(
    make: MakeChunk, step_count: int | None, workers: int, limits: ChunkLimits
) -> Generator[Chunk, None, None]:
    """Yields chunks in order. Closing the generator ends its threads.

    Args:
        make: Makes one chunk.
        step_count: The number of steps in all, or None for no end.
        workers: The number of threads. With 0, each chunk is made when it is asked for.
        limits: How large one chunk may be.
    """
    schedule = _ChunkSchedule(step_count, workers, limits)
    if workers == 0:
        while not schedule.is_done:
            chunk = _make_until_error(make, *schedule.next_steps())
            schedule.adapt_to(chunk)
            yield chunk
        return

    process = os.getpid()
    pool = start_pool(workers)
    pending: collections.deque[Future[Chunk]] = collections.deque()

    def fill_queue() -> None:
        while not schedule.is_done and len(pending) < schedule.chunks_ahead:
            pending.append(pool.submit(_make_until_error, make, *schedule.next_steps()))

    try:
        fill_queue()
        while pending:
            chunk = pending.popleft().result()
            schedule.adapt_to(chunk)
            fill_queue()
            yield chunk
            if os.getpid() != process:
                raise DataError(
                    "This iterator was started before the process forked, and its threads stayed "
                    "behind. Start a new loop over the batches in this process."
                )
    finally:
        if os.getpid() == process:
            end_pool(pool)


class _ChunkSchedule:
    """Cuts the steps into chunks, whose length follows the memory that earlier ones took.

    It starts with one chunk of one step, which comes quickly and shows what a step takes.
    """

    def __init__(self, step_count: int | None, workers: int, limits: ChunkLimits) -> None:
        self.chunks_ahead = 1
        self._step_count = step_count
        self._workers = workers
        self._limits = limits
        self._next_step = 0
        self._chunk_steps = 1

    @property
    def is_done(self) -> bool:
        """Whether every step has been given out."""
        return self._next_step == self._step_count

    def next_steps(self) -> tuple[int, int]:
        """Returns the first step of the next chunk, and the step after its last."""
        first = self._next_step
        self._next_step += self._chunk_steps
        if self._step_count is not None:
            self._next_step = min(self._next_step, self._step_count)
        return first, self._next_step

    def adapt_to(self, chunk: Chunk) -> None:
        """Sets the length and the number of the next chunks from a finished one."""
        steps = max(len(chunk.batches), 1)
        step_bytes = max(chunk.size // steps, 1)
        fitting_steps = max(self._limits.size // step_bytes, 1)
        self._chunk_steps = min(fitting_steps, steps * _GROWTH, self._limits.steps)
        fitting_chunks = max(tuning.prefetch_bytes // (step_bytes * self._chunk_steps), 1)
        self.chunks_ahead = min(fitting_chunks, 2 * self._workers)


def _make_until_error(make: MakeChunk, first: int, stop: int) -> Chunk:
    """Makes a chunk. If a step fails, the chunk has the batches before it, and the error."""
    try:
        return make(first, stop)
    except Exception as error:
        # A store that is down has been tried for a minute already, and no one step is at fault.
        if stop - first == 1 or isinstance(error, StoreError):
            if isinstance(error, DataError):  # Its frames would keep the shards mapped.
                traceback.clear_frames(error.__traceback__)
            return Chunk([], [], 0, error)
    middle = (first + stop) // 2
    head = _make_until_error(make, first, middle)
    if head.error is not None:
        return head
    tail = _make_until_error(make, middle, stop)
    return Chunk(
        head.batches + tail.batches, head.ends + tail.ends, head.size + tail.size, tail.error
    )
