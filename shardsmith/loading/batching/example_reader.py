"""Reads and decodes the examples that a plan picks, from one dataset or from several."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from shardsmith.core.structure import Place
from shardsmith.loading.columns import Columns, FlatColumn
from shardsmith.loading.decoding.decoder import Decoder
from shardsmith.loading.decoding.faults import BadRecord
from shardsmith.loading.order.steps import Steps
from shardsmith.loading.records.block_cache import BlockCache
from shardsmith.loading.records.split import SplitRecords
from shardsmith.shards.records import Records


class ExampleReader:
    """Gives the examples of some steps, during one pass. Threads can share it.

    Attributes:
        record_bytes: About how large a stored record is.
    """

    def __init__(
        self,
        splits: Sequence[SplitRecords | BlockCache],
        decoders: Sequence[Decoder],
        record_bytes: int = 0,
    ) -> None:
        """Takes the records and the decoder of each dataset."""
        self.record_bytes = record_bytes
        self._splits = splits
        self._decoders = decoders

    def decode(self, steps: Steps, rows: np.ndarray) -> Columns:
        """Returns the examples at these rows of the steps."""
        parts = list(self._by_source([each.decode for each in self._decoders], steps, rows))
        if len(parts) == 1:
            return parts[0]
        order = _interleaving(steps.sources[rows])
        return {
            place: FlatColumn.concatenate([part[place] for part in parts]).take(order)
            for place in parts[0]
        }

    def measure(self, steps: Steps) -> dict[Place, np.ndarray]:
        """Returns the sizes of all the steps' examples, for each feature whose shape varies."""
        measures = [each.measure for each in self._decoders]
        parts = list(self._by_source(measures, steps, np.arange(len(steps.numbers))))
        if len(parts) == 1:
            return parts[0]
        order = _interleaving(steps.sources)
        return {place: np.concatenate([part[place] for part in parts])[order] for place in parts[0]}

    def locate(self, steps: Steps, row: int) -> str:
        """Names the shard and the position of a row's record."""
        return self._splits[steps.sources[row]].locate(int(steps.numbers[row]))

    def close(self) -> None:
        """Lets go of the shards."""
        for split in self._splits:
            split.close()

    def _by_source(
        self, methods: Sequence[Callable[[Records], Any]], steps: Steps, rows: np.ndarray
    ) -> Iterator[Any]:
        """Yields what a method of each dataset's decoder makes of that dataset's rows."""
        for source, (split, method) in enumerate(zip(self._splits, methods, strict=True)):
            own_rows = rows if len(self._splits) == 1 else rows[steps.sources[rows] == source]
            try:
                yield method(split.read(steps.numbers[own_rows]))
            except BadRecord as error:
                raise error.at(self.locate(steps, own_rows[error.row])) from None


def _interleaving(sources: np.ndarray) -> np.ndarray:
    """Returns where each row lies once the rows are grouped by their dataset."""
    places = np.empty(len(sources), np.int64)
    places[np.argsort(sources, kind="stable")] = np.arange(len(sources))
    return places
