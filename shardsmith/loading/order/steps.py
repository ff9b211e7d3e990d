"""Cuts a stream into global batches, one for each step of training."""

import dataclasses
from typing import NamedTuple, Protocol

import numpy as np

from shardsmith.errors import DataError, counted
from shardsmith.loading.order.streams import Stream


class Steps(NamedTuple):
    """Holds some consecutive global batches.

    Attributes:
        bounds: Batch `i` has the rows from `bounds[i]` up to `bounds[i + 1]`.
        positions: For each row, how many examples all hosts together take before it.
        sources: Which dataset each row is from.
        numbers: Which record of that dataset it is.
    """

    bounds: np.ndarray
    positions: np.ndarray
    sources: np.ndarray
    numbers: np.ndarray


class Batcher(Protocol):
    """Says which positions of a stream share a batch. Step 0 begins at the schedule's start."""

    @property
    def step_count(self) -> int | None:
        """The number of steps, or None if they go on for ever."""

    def steps(self, first: int, stop: int, skipped_epochs: int) -> Steps:
        """Returns those steps from `first` up to `stop` that exist, moved on by some epochs."""


@dataclasses.dataclass(frozen=True)
class Schedule:
    """Says how much of a stream is taken, and in what portions.

    Attributes:
        batch_size: The number of examples in a full global batch.
        epochs: The number of epochs, or None for no end.
        start: The number of examples that were taken before.
        drops_short: Whether a batch that is not full is left out.
    """

    batch_size: int
    epochs: int | None
    start: int
    drops_short: bool

    def check_start(self, end: int) -> None:
        """Raises a DataError if the start lies past the position at which the last epoch ends."""
        if self.start > end:
            raise DataError(
                f"start is {self.start:,}, but the last epoch ends after "
                f"{counted(end, 'example')}. Give a smaller start, or more epochs."
            )


class ConsecutiveBatches:
    """Makes each batch of the next examples of a stream, also across the end of an epoch."""

    def __init__(self, stream: Stream, schedule: Schedule) -> None:
        self.step_count: int | None = None
        self._stream = stream
        self._schedule = schedule
        self._end: int | None = None
        if schedule.epochs is None:
            return
        self._end = schedule.epochs * stream.epoch_size
        schedule.check_start(self._end)
        if schedule.drops_short and self._end < schedule.batch_size:
            raise DataError(
                f"last='drop' leaves nothing, as a global batch of {schedule.batch_size:,} is more "
                f"than {counted(self._end, 'example')}. Give a smaller batch_size, or last='pad'."
            )
        spare = 0 if schedule.drops_short else schedule.batch_size - 1
        self.step_count = (self._end - schedule.start + spare) // schedule.batch_size

    def steps(self, first: int, stop: int, skipped_epochs: int) -> Steps:
        first, stop = clip_steps(first, stop, self.step_count)
        edges = self._schedule.start + np.arange(first, stop + 1) * self._schedule.batch_size
        if self._end is not None:
            edges = np.minimum(edges, self._end)
        positions = np.arange(edges[0], edges[-1]) + skipped_epochs * self._stream.epoch_size
        return Steps(edges - edges[0], positions, *self._stream.at(positions))


def clip_steps(first: int, stop: int, step_count: int | None) -> tuple[int, int]:
    """Returns the part of a range of steps that exists."""
    if step_count is not None:
        stop = min(stop, step_count)
    return min(first, stop), stop
