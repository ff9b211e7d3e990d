"""Cuts a split's examples into shards with TFDS's counts and bounds, and writes them."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from tensorflow_datasets.core.utils import shard_utils

from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError
from shardsmith.shards import formats, tfrecord
from shardsmith.shards.manifest import Shard
from shardsmith.shards.records import Records
from shardsmith.storage import page_cache, paths, receipts

Reader = Callable[[], Iterator[Records]]


class Ordered(Protocol):
    """A split's serialised examples, in their final order."""

    @property
    def count(self) -> int: ...

    @property
    def size(self) -> int: ...

    def reader(self, start: int, stop: int) -> Reader:
        """For some of them, in blocks. It pickles, and carries only what those need."""

    def spent_by(self, start: int, stop: int) -> list[Path]:
        """Scratch files that these examples are the last to need."""


@dataclasses.dataclass(frozen=True)
class ShardWriter:
    """The task that writes one shard."""

    path: Path
    file_format: str
    examples: int
    read: Reader
    stays_cached: bool  # Not in a large split, which would push out what is still to be read.

    def __call__(self) -> Shard:
        with paths.staging(self.path) as local:
            blocks = self.read() if self.stays_cached else _evicting(local, self.read())
            checksum, size = formats.WRITERS[self.file_format](local, blocks), paths.size(local)
        receipts.hand_in(self.path, receipts.Receipt(size, checksum))
        return Shard(self.path.name, self.examples, size, checksum)


def _evicting(local: str, blocks: Iterator[Records]) -> Iterator[Records]:
    for count, block in enumerate(blocks, 1):
        yield block
        if count % tuning.blocks_per_eviction == 0:
            page_cache.write_behind(local)


def plan_shards(
    examples: Ordered, folder: Path, template: Any, file_format: str, config: Any
) -> list[ShardWriter]:
    """`template` is TFDS's `ShardedFileTemplate`, and `config` its `ShardConfig`."""
    total, size = examples.count, examples.size
    count = _shard_count(total, size, template.split, config)
    bounds = [0, *shard_utils.get_shard_boundaries(total, count)]
    return [
        ShardWriter(
            folder / template.sharded_filepath(shard_index=index, num_shards=count).name,
            file_format,
            stop - start,
            examples.reader(start, stop),
            stays_cached=size <= tuning.page_cache_bytes,
        )
        for index, (start, stop) in enumerate(itertools.pairwise(bounds))
    ]


def _shard_count(examples: int, size: int, split: str, config: Any) -> int:
    count = config.get_number_shards(size, examples)
    if count > examples:
        raise DataError(
            f"Split {split!r} has {examples:,} examples, too few for {count:,} shards. "
            "Lower num_shards."
        )
    # TFDS takes a size limit, but computes with its default whatever it was given.
    if not config.num_shards and config.max_shard_size != shard_utils.DEFAULT_MAX_SHARD_SIZE:
        framed = size + examples * tfrecord.FRAME_BYTES
        count = min(max(count, math.ceil(framed / config.max_shard_size)), examples)
    return count
