"""Defines `Batches`, the iterable that `shardsmith.batches` returns."""

import atexit
import contextlib
import dataclasses
import itertools
import sys
import weakref
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import tensorflow_datasets as tfds

from shardsmith.core.findings import log_warning
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError
from shardsmith.loading.batching.batch_maker import BatchMaker
from shardsmith.loading.batching.options import BatchOptions
from shardsmith.loading.batching.prefetch import Chunk, ChunkLimits, prefetch
from shardsmith.loading.batching.read_plan import ReadPlan
from shardsmith.loading.order.plan import StepPlan
from shardsmith.storage.data_dir import read_info

if TYPE_CHECKING:
    import tensorflow as tf

_PEEKED_BATCHES = 2  # A loop that takes no more than these was only a look at the data.
_MOST_CHUNK_STEPS = 1024

_loops: weakref.WeakSet[Generator[Any, None, None]] = weakref.WeakSet()


class Batches:
    """One host's batches. Every loop over it gives the same ones, and it can be pickled.

    Attributes:
        epoch_size: The number of examples in an epoch, over all hosts.
        fill_rate: With `pack`, the share of the rows' places that hold tokens.
        position: The number of examples that all hosts have taken, as of the last batch that was
            received. To resume, pass it as `start`.
    """

    def __init__(
        self, info: tfds.core.DatasetInfo, reads: ReadPlan, maker: BatchMaker, options: BatchOptions
    ) -> None:
        self.epoch_size = reads.plan.epoch_size
        self.fill_rate = reads.fill_rate
        self.position = int(options.start)
        self._info: tfds.core.DatasetInfo | None = info
        self._folder = info.data_dir
        self._reads = reads
        self._plan = reads.plan
        self._maker = maker
        # The plan has what the filter keeps, and a lambda could not be pickled.
        self._options = dataclasses.replace(options, where=None)
        self._warns_of_repeats = bool(options.shuffle)
        self._batches_taken = 0  # In the latest loop.

    @property
    def info(self) -> tfds.core.DatasetInfo:
        """TFDS's description of the dataset. In a mix, it is that of the first."""
        if self._info is None:
            self._info = read_info(self._folder)
        return self._info

    def __getstate__(self) -> dict[str, Any]:
        # The info would bring its builder along, and not every builder can be made anew.
        return vars(self) | {"_info": None}

    def __len__(self) -> int:
        if self._plan.step_count is None:
            raise TypeError("These batches have no length, as epochs=None repeats them for ever.")
        return self._plan.step_count

    def __bool__(self) -> bool:
        return self._plan.step_count != 0  # Python would ask `len`, which endless batches lack.

    def __repr__(self) -> str:
        count = self._plan.step_count
        steps = "no end" if count is None else f"{count:,} in all"
        rank, hosts, _ = self._maker.host
        host = f", for host {rank} of {hosts}" if hosts > 1 else ""
        return f"<Batches: {steps}{host}, at position {self.position:,}. {self._plan.description}>"

    def __iter__(self) -> Generator[Any, None, None]:
        _refuse_data_loader_workers()
        self._warn_of_repeated_order()
        self.position = int(self._options.start)
        self._batches_taken = 0
        return self._start_loop(self._plan)

    def as_dataset(self) -> "tf.data.Dataset":
        """Returns the batches as a `tf.data.Dataset`, which knows its shapes and its length.

        Its first pass gives the same batches as a loop. Each further pass, such as an epoch of
        Keras, goes on to the next epochs, and so has a new order and new random draws.
        """
        from shardsmith.loading.tf.from_batches import to_dataset

        options = self._options
        are_all_full = options.last != "short" or (not options.epochs and options.buckets is None)
        skipped_epochs = itertools.count(step=options.epochs or 1)
        return to_dataset(
            lambda: self._start_loop(self._plan.later(next(skipped_epochs))),
            self._maker,
            rows=options.batch_size if are_all_full else None,
            length=self._plan.step_count,
        )

    def _start_loop(self, plan: StepPlan) -> Generator[Any, None, None]:
        loop = self._run(plan)
        _loops.add(loop)
        return loop

    def _run(self, plan: StepPlan) -> Generator[Any, None, None]:
        maker = self._maker
        reader = self._reads.start_pass(maker.host.hosts)

        def make(first: int, stop: int) -> Chunk:
            return maker.make(reader, plan.steps(first, stop))

        limits = ChunkLimits(
            # A transform may be slow, and a loop that ends must wait for the chunks under way.
            steps=_MOST_CHUNK_STEPS if maker.transformer is None else 1,
            size=tuning.chunk_bytes if maker.augmenter is None else tuning.augmented_chunk_bytes,
        )
        chunks = prefetch(make, plan.step_count, self._options.workers, limits)
        with contextlib.closing(reader), contextlib.closing(chunks):
            for chunk in chunks:
                for batch, end in zip(chunk.batches, chunk.ends, strict=True):
                    self.position = end
                    self._batches_taken += 1
                    yield batch
                if chunk.error is not None:
                    raise chunk.error

    def _warn_of_repeated_order(self) -> None:
        was_used = self._batches_taken > _PEEKED_BATCHES
        was_finished = 0 < self._batches_taken == self._plan.step_count
        if self._warns_of_repeats and (was_used or was_finished):
            self._warns_of_repeats = False
            log_warning(
                "This loop over the batches repeats the order of the last one. For a new order in "
                "each epoch, set epochs and loop once, or call batches again with seed=epoch."
            )


def _refuse_data_loader_workers() -> None:
    """Raises in one of a PyTorch DataLoader's several workers, each of which would read it all."""
    torch_data = sys.modules.get("torch.utils.data")
    worker = torch_data.get_worker_info() if torch_data else None
    if worker is not None and worker.num_workers > 1:
        raise DataError(
            f"Each of this DataLoader's {worker.num_workers} workers would give the same batches. "
            "Set num_workers=0, as batches has threads of its own, or use shardsmith.data_source."
        )


@atexit.register
def _end_loops() -> None:
    """Ends the loops that are under way, before Python takes apart the modules that they need."""
    for loop in list(_loops):
        with contextlib.suppress(ValueError):  # A daemon thread is running it.
            loop.close()
