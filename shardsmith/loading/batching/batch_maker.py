"""Makes one host's batches for some steps: it decodes, augments, transforms and pads them."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from shardsmith.core.structure import Place, leaves
from shardsmith.loading.batching.example_reader import ExampleReader
from shardsmith.loading.batching.hosts import Host
from shardsmith.loading.batching.prefetch import Chunk
from shardsmith.loading.batching.transformer import Transformer
from shardsmith.loading.columns import Columns
from shardsmith.loading.features.selection import Selection
from shardsmith.loading.order.steps import Steps
from shardsmith.loading.padding.padder import Padder

if TYPE_CHECKING:
    from shardsmith.loading.batching.mosaic_augmenter import AnyAugmenter

_OBJECT_BYTES = 128  # About what Python adds to an array, or to a short text.
_SAMPLED_TEXTS = 16


@dataclasses.dataclass(frozen=True)
class BatchMaker:
    """Holds the stages between records and batches. It can be pickled, and shared by threads."""

    host: Host
    augmenter: "AnyAugmenter | None"
    transformer: Transformer | None
    padder: Padder
    selection: Selection

    def make(self, reader: ExampleReader, steps: Steps) -> Chunk:
        """Returns this host's batch for each of the steps."""
        rows, bounds = self.host.share(steps.bounds)
        decoded, columns = read_and_augment(reader, steps, self.host, self.augmenter)
        if self.transformer is not None:
            positions = steps.positions[rows]
            columns = self.transformer(columns, positions, lambda i: reader.locate(steps, rows[i]))
        least_sizes = self._global_sizes(reader, steps, decoded)
        batches = self.padder.pad_each(columns, bounds, least_sizes, self.host.filled_size)

        size = reader.record_bytes * len(rows if least_sizes is None else steps.numbers)
        size += sum(_memory_of(column.values) for column in decoded.values())
        size += len(batches) * sum(map(_memory_of, leaves(batches[-1]).values()))
        if self.selection.keys is not None:
            batches = [self.selection.arrange(batch) for batch in batches]
        ends = steps.positions[steps.bounds[1:] - 1] + 1
        return Chunk(batches, ends.tolist(), size)

    def _global_sizes(
        self, reader: ExampleReader, steps: Steps, decoded: Columns
    ) -> dict[Place, np.ndarray] | None:
        """Returns the sizes that all hosts pad each batch to, unless its own examples tell them."""
        # What a transform makes of another host's example cannot be known without running it.
        if not self.padder.free_places or self.transformer is not None:
            return None
        if self.augmenter is None and self.host.hosts == 1:
            return None
        if self.augmenter is not None and self.host.hosts == 1 and not self.augmenter.partners:
            sizes = self.augmenter.sizes_of(decoded)  # This saves reading the records again.
        else:
            sizes = reader.measure(steps)
        if self.augmenter is not None:
            sizes = self.augmenter.measure(sizes, steps.positions, steps.bounds)
        return {
            place: np.maximum.reduceat(sizes[place], steps.bounds[:-1])
            for place in self.padder.free_places
        }


def read_and_augment(
    reader: ExampleReader, steps: Steps, host: Host, augmenter: "AnyAugmenter | None"
) -> tuple[Columns, Columns]:
    """Returns the examples that a host reads for some steps, and its own once augmented."""
    rows, bounds = host.share(steps.bounds, augmenter.partners if augmenter else 0)
    decoded = reader.decode(steps, rows)
    if augmenter is None:
        return decoded, decoded
    return decoded, augmenter(decoded, steps.positions[rows], bounds)


def _memory_of(array: Any) -> int:
    """Estimates the bytes that an array takes, with the texts that it points to."""
    if not array.dtype.hasobject or not array.size:
        return array.nbytes + _OBJECT_BYTES
    sample = array.ravel()[:: max(array.size // _SAMPLED_TEXTS, 1)]
    return array.size * (sum(map(len, sample)) // len(sample) + _OBJECT_BYTES // 2)
