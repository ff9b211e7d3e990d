"""Writes the shards of one split from the keys and examples that a generator yields."""

import itertools
import pickle
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.builders.generators import key_orders
from shardsmith.builders.generators.batch_encoders import batch_encoder
from shardsmith.builders.generators.collectors import CollectorTally
from shardsmith.builders.generators.losses import Losses
from shardsmith.builders.writing import write_shards
from shardsmith.core.tasks import Workspace
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, counted, short_repr
from shardsmith.options import Options
from shardsmith.shards.encode.encoder import Unencodable
from shardsmith.shards.encode.packing import ExampleKey
from shardsmith.shards.manifest import Shard
from shardsmith.shards.shuffle.runs import RankedRecords, Run, write_run
from shardsmith.shards.shuffle.sorted_piles import SortedPiles
from shardsmith.storage import paths

_KEY_WIDTH = 200  # A key is often a long path.


class SplitWriter:
    """Reads a generator once, deals its examples into runs, and sorts those into shards."""

    def __init__(
        self,
        split: str,
        info: tfds.core.DatasetInfo,
        config: tfds.download.DownloadConfig,
        workspace: Workspace,
        losses: Losses,
    ) -> None:
        self._split = split
        self._info = info
        self._workspace = workspace
        self._ignores_duplicates = config.ignore_duplicates
        self._tally = CollectorTally(losses)
        self._encoder = batch_encoder(info.features, self._tally)
        self._order = (
            key_orders.AscendingOrder()
            if info.disable_shuffling or config.nondeterministic_order
            else key_orders.HashedOrder(split, workspace)
        )
        self._runs: list[Run] = []
        self._key_files: list[Path] = []  # They are read only to name a repeated key.
        self._packing_keys: tuple[ExampleKey, ...] = ()
        self._size = 0

    def write(self, examples: Iterable[Any], options: Options, folder: Path) -> list[Shard]:
        """Writes the split into `folder`, and makes it the only one that the info has."""
        for keys in self._batches(itertools.islice(examples, options.max_examples_per_split)):
            self._write_run(keys)
        if not self._runs:
            raise DataError(f"Split {self._split!r} has no examples. Yield some, or leave it out.")
        partitions = self._order.partitions(self._runs, self._workspace)
        piles = SortedPiles(partitions, self._size, self._packing_keys, key_orders.sort_by_rank)
        try:
            shards = write_shards(
                {self._split: piles}, self._info, options, folder, self._workspace
            )
        except key_orders.RepeatedRank as repeat:
            raise self._repeated_key_error(*repeat.args) from None
        paths.remove_files(self._key_files)
        return shards[self._split]

    def _batches(self, examples: Iterable[Any]) -> Iterator[list[Any]]:
        """Adds examples to the encoder, and yields their keys whenever it holds a batch."""
        plain_key, add, tally = self._order.plain_key, self._encoder.add, self._tally
        seen: set[Any] | None = set() if self._ignores_duplicates else None
        keys: list[Any] = []
        dropped = 0
        for number, pair in enumerate(examples):
            try:
                key, example = pair
                key = plain_key(key, number)
                if seen is not None:
                    if key in seen:
                        dropped += 1
                        continue
                    seen.add(key)
                add(example)
            except Exception as error:
                raise self._example_error(number, pair, error) from error
            keys.append(key)
            if tally.size >= tuning.piece_bytes:
                yield keys
                keys, tally.size = [], 0
        if keys:
            yield keys
        if dropped:
            self._workspace.findings.warn(
                f"ignore_duplicates left {counted(dropped, 'example')} out of {self._split!r}. "
                "To keep them, give each a key of its own."
            )

    def _write_run(self, keys: list[Any]) -> None:
        try:
            encoded = self._encoder.take()
        except Unencodable as error:
            place = f"Split {self._split!r}, key {_spell(keys[error.row])}"
            raise DataError(f"{place}: {error.reason}") from None
        ranked = RankedRecords(*self._order.ranks(keys), encoded.pack())
        self._runs.append(write_run(self._workspace.new_path("run"), ranked, self._order.bits))
        self._key_files.append(self._workspace.new_path("keys"))
        paths.write_bytes(self._key_files[-1], pickle.dumps(keys))
        self._packing_keys = encoded.keys
        self._size += int(encoded.sizes.sum())

    def _example_error(self, number: int, pair: Any, error: Exception) -> DataError:
        place = f"Split {self._split!r}, example {number + 1:,}"
        if not isinstance(pair, tuple | list) or len(pair) != 2:
            return DataError(f"{place}: Yield a key and an example, and not {short_repr(pair)}.")
        fields = reversed(getattr(error, "__notes__", []))
        reason = " ".join([*fields, *str(error).split()])
        return DataError(f"{place}, key {short_repr(pair[0], _KEY_WIDTH)}: {reason}")

    def _repeated_key_error(self, high: np.uint64, low: np.int64) -> DataError:
        numbers: list[int] = []
        first = 1
        for file in self._key_files:
            keys = pickle.loads(paths.read_bytes(file))
            highs, lows = self._order.ranks(keys)
            for row in np.flatnonzero((highs == high) & (lows == low))[:2].tolist():
                key = keys[row]
                numbers.append(first + row)
            first += len(keys)
        return DataError(
            f"Split {self._split!r}: examples {numbers[0]:,} and {numbers[1]:,} have the same key, "
            f"{_spell(key)}. Give each a key of its own."
        )


def _spell(plain_key: bytes | int) -> str:
    key = plain_key.decode(errors="replace") if isinstance(plain_key, bytes) else plain_key
    return short_repr(key, _KEY_WIDTH)
