"""Makes global batches of examples whose lengths are alike."""

import bisect
import os
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shardsmith.core.arrays import offsets_of, positions_in_runs
from shardsmith.core.findings import log_warning
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, counted
from shardsmith.loading.order.groups import count_members, group_by_id, id_dtype
from shardsmith.loading.order.steps import Schedule, Steps, clip_steps
from shardsmith.loading.order.streams import Epochs, Stream


class _Mark(NamedTuple):
    """Counts the steps and the examples that come before an epoch."""

    step: int
    position: int


class _Layout(NamedTuple):
    """Lists the batches of one epoch.

    Attributes:
        places: The places within the epoch, a bucket after another.
        starts: Where each batch begins in `places`.
        bounds: How many examples come before each batch, and how many there are in all.
    """

    places: np.ndarray
    starts: np.ndarray
    bounds: np.ndarray


class BucketedBatches:
    """Deals each epoch of a stream into buckets, and gives a batch whenever a bucket has one.

    What is left in the buckets ends the epoch, as short batches. So examples stay near their
    places in the stream, and a shuffle in blocks still reads few blocks at a time.

    Args:
        stream: The examples.
        schedule: How many to take.
        lengths: For each source, the length of each of its examples.
        bounds: The longest length of each bucket but the last.
    """

    def __init__(
        self,
        stream: Stream,
        schedule: Schedule,
        lengths: Sequence[np.ndarray],
        bounds: Sequence[int],
    ) -> None:
        self._stream = stream
        self._schedule = schedule
        self._bucket_count = len(bounds) + 1
        self._buckets = np.concatenate([_find_buckets(each, bounds) for each in lengths])
        self._source_starts = offsets_of(np.array([len(each) for each in lengths]))
        self._marks = [_Mark(0, 0)]
        self._layouts: dict[int, _Layout] = {}
        self._locks: dict[int, threading.Lock] = {}  # By process: a fork may copy one that is held.

        first_sizes = self._bucket_sizes(0)
        if schedule.drops_short:
            _check_buckets_fill(first_sizes, schedule.batch_size)
        self._add_mark(first_sizes)
        end = None if schedule.epochs is None else self._mark(schedule.epochs)
        if end is not None:
            schedule.check_start(end.position)
        self._first_step = self._step_at(schedule.start)
        self.step_count = None if end is None else end.step - self._first_step

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_layouts": {}, "_locks": {}}

    def steps(self, first: int, stop: int, skipped_epochs: int) -> Steps:
        first, stop = clip_steps(first, stop, self.step_count)
        # Otherwise every thread would lay out a new epoch for itself.
        with self._locks.setdefault(os.getpid(), threading.Lock()):
            skipped = self._first_step + self._mark(skipped_epochs).step
            bounds, positions, in_stream = self._find_rows(first + skipped, stop + skipped)
        return Steps(bounds, positions, *self._stream.at(in_stream))

    def _find_rows(self, step: int, stop: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the bounds of some batches, and their rows' positions here and in the stream."""
        nothing = np.zeros(0, np.int64)
        sizes, positions, in_stream = [nothing], [nothing], [nothing]
        while step < stop:
            epoch = self._find_epoch("step", step)
            mark, layout = self._mark(epoch), self._layout(epoch)
            starts = layout.starts[step - mark.step : stop - mark.step]
            bounds = layout.bounds[step - mark.step : stop - mark.step + 1]
            sizes.append(np.diff(bounds))
            positions.append(mark.position + np.arange(bounds[0], bounds[-1]))
            places = layout.places[np.repeat(starts, sizes[-1]) + positions_in_runs(sizes[-1])]
            in_stream.append(epoch * self._stream.epoch_size + places.astype(np.int64))
            step += len(starts)
        batch_bounds = offsets_of(np.concatenate(sizes))
        return batch_bounds, np.concatenate(positions), np.concatenate(in_stream)

    def _step_at(self, position: int) -> int:
        """Returns the step that begins at a position."""
        epoch = self._find_epoch("position", position)
        mark = self._mark(epoch)
        if position == mark.position:
            return mark.step
        bounds = mark.position + self._layout(epoch).bounds
        batch = int(np.searchsorted(bounds, position))
        if bounds[batch] != position:
            raise DataError(
                f"With buckets, start must be where a batch begins, as at {bounds[batch - 1]:,} or "
                f"{bounds[batch]:,}, not {position:,}. Resume from `position`, with the same "
                "buckets, seed and global batch size."
            )
        return mark.step + batch

    def _find_epoch(self, unit: str, value: int) -> int:
        """Returns the epoch that has a "step" or a "position"."""
        if isinstance(self._stream, Epochs):
            return value // getattr(self._mark(1), unit)
        while getattr(self._marks[-1], unit) <= value:
            self._mark(len(self._marks))
        return bisect.bisect_right(self._marks, value, key=lambda mark: getattr(mark, unit)) - 1

    def _mark(self, epoch: int) -> _Mark:
        # Epochs that have the same examples fill the buckets alike. Those of a balance or a mix
        # do not, so each of them is counted.
        if isinstance(self._stream, Epochs) and epoch > 1:
            steps, examples = self._mark(1)
            return _Mark(epoch * steps, epoch * examples)
        while len(self._marks) <= epoch:
            self._add_mark(self._bucket_sizes(len(self._marks) - 1))
        return self._marks[epoch]

    def _add_mark(self, sizes: np.ndarray) -> None:
        """Counts the batches of one more epoch, whose buckets have these sizes."""
        full, left_over = np.divmod(sizes, self._schedule.batch_size)
        if self._schedule.drops_short:
            sizes, left_over = sizes - left_over, left_over[:0]
        steps = int(full.sum() + np.count_nonzero(left_over))
        last = self._marks[-1]
        self._marks.append(_Mark(last.step + steps, last.position + int(sizes.sum())))

    def _bucket_sizes(self, epoch: int) -> np.ndarray:
        return count_members(self._buckets_in(epoch), self._bucket_count)

    def _layout(self, epoch: int) -> _Layout:
        if epoch not in self._layouts:
            # Another thread may still be at the end of the epoch before.
            self._layouts = {at: kept for at, kept in self._layouts.items() if abs(at - epoch) == 1}
            self._layouts[epoch] = self._lay_out(epoch)
        return self._layouts[epoch]

    def _lay_out(self, epoch: int) -> _Layout:
        size = self._schedule.batch_size
        places, offsets = group_by_id(self._buckets_in(epoch), self._bucket_count)
        full, left_over = np.divmod(np.diff(offsets), size)
        starts = np.repeat(offsets[:-1], full) + positions_in_runs(full) * size
        starts = starts[np.argsort(places[starts + size - 1])]
        sizes = np.full(len(starts), size)
        if not self._schedule.drops_short:
            starts = np.append(starts, (offsets[1:] - left_over)[left_over > 0])
            sizes = np.append(sizes, left_over[left_over > 0])
        return _Layout(places, starts, offsets_of(sizes))

    def _buckets_in(self, epoch: int) -> np.ndarray:
        """Returns the bucket of the example at each place of an epoch."""
        size = self._stream.epoch_size
        buckets = np.empty(size, self._buckets.dtype)
        for start in range(0, size, tuning.scan_examples):
            stop = min(start + tuning.scan_examples, size)
            sources, numbers = self._stream.at(epoch * size + np.arange(start, stop))
            buckets[start:stop] = self._buckets[self._source_starts[sources] + numbers]
        return buckets


def _check_buckets_fill(sizes: np.ndarray, batch_size: int) -> None:
    """Tells of the buckets whose every batch would be dropped as short."""
    mend = "Give a smaller batch_size, or fewer buckets."
    if sizes.max() < batch_size:
        raise DataError(
            f"last='drop' leaves nothing, as no bucket fills a global batch of {batch_size:,}. "
            + mend
        )
    if lost := int(sizes[sizes < batch_size].sum()):
        log_warning(
            f"last='drop' leaves out whole buckets, with {counted(lost, 'example')}, as they fill "
            f"no global batch of {batch_size:,}. {mend}"
        )


def _find_buckets(lengths: np.ndarray, bounds: Sequence[int]) -> np.ndarray:
    """Returns each length's bucket. A length that equals a bound is in the bucket below it."""
    buckets = np.zeros(len(lengths), id_dtype(len(bounds) + 1))
    for bound in bounds:
        buckets += lengths > bound
    return buckets
