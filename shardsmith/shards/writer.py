"""Cuts a split's examples into shards with TFDS's counts and bounds, and writes them."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Protocol, TypeAlias

from tensorflow_datasets.core.naming import ShardedFileTemplate
from tensorflow_datasets.core.utils import shard_utils

from shardsmith.errors import DataError
from shardsmith.shards import formats, index, tfrecord
from shardsmith.shards.manifest import IndexFile, Shard
from shardsmith.shards.records import Records
from shardsmith.storage import paths, receipts

Reader: TypeAlias = Callable[[], Iterator[Records]]  # It yields a shard's examples, in blocks.


class Ordered(Protocol):
    """Stands for a split's serialised examples, in their final order."""

    @property
    def count(self) -> int:
        """The number of examples."""

    @property
    def size(self) -> int:
        """Their bytes together."""

    def reader(self, start: int, stop: int) -> Reader:
        """Returns a reader of some of them. It pickles, and carries only what those need."""

    def spent_by(self, start: int, stop: int) -> list[str]:
        """Returns the scratch files that these examples are the last to need."""


@dataclasses.dataclass(frozen=True)
class ShardWriter:
    """Writes one shard and its index when it is called, as a task.

    Attributes:
        path: The shard's file.
        file_format: A key of `formats.WRITERS`.
        examples: How many examples the shard has.
        read: Yields them.
        index_name: The name of the index, if the format needs one.
    """

    path: Path
    file_format: str
    examples: int
    read: Reader
    index_name: str | None = None

    def __call__(self) -> Shard:
        if self.index_name is None:
            return self._write_shard(self.read())
        with paths.writing(self.path.parent / self.index_name) as stream:
            writer = index.IndexWriter(stream, self.examples)
            shard = self._write_shard(writer.passing(self.read()))
            writer.finish(tag=bytes.fromhex(shard.checksum))
        return dataclasses.replace(shard, index=IndexFile(self.index_name, *stream.receipt()))

    def _write_shard(self, blocks: Iterator[Records]) -> Shard:
        write = formats.WRITERS[self.file_format]
        with paths.staging(self.path) as local_path:
            checksum = write(local_path, blocks)
            size = paths.size(local_path)
        receipts.hand_in(self.path, receipts.Receipt(size, checksum))
        return Shard(self.path.name, self.examples, size, checksum)


def plan_shards(
    examples: Ordered,
    folder: Path,
    template: ShardedFileTemplate,
    file_format: str,
    config: shard_utils.ShardConfig,
    first: int = 0,
) -> list[ShardWriter]:
    """Returns a writer for each shard of a split.

    Args:
        examples: The split's examples.
        folder: Where the shards go.
        template: Names the split's files.
        file_format: A key of `formats.WRITERS`.
        config: The number or the size of shards that the user asked for.
        first: How many shards of earlier segments come before these.
    """
    shard_count = _count_shards(examples.count, examples.size, template.split, config)
    bounds = [0, *shard_utils.get_shard_boundaries(examples.count, shard_count)]
    writers = []
    for number, (start, stop) in enumerate(itertools.pairwise(bounds), first):
        name = template.sharded_filepath(shard_index=number, num_shards=first + shard_count).name
        reader = examples.reader(start, stop)
        index_name = index.file_name(template.split, number) if file_format == "tfrecord" else None
        writers.append(ShardWriter(folder / name, file_format, stop - start, reader, index_name))
    return writers


def _count_shards(examples: int, size: int, split: str, config: shard_utils.ShardConfig) -> int:
    """Returns the number of shards for a split of so many examples and bytes."""
    count = config.get_number_shards(size, examples)
    if count > examples:
        raise DataError(
            f"Split {split!r} has {examples:,} examples, too few for {count:,} shards. "
            "Lower num_shards."
        )
    # TFDS takes a size limit, but computes with its default whatever it was given.
    if not config.num_shards and config.max_shard_size != shard_utils.DEFAULT_MAX_SHARD_SIZE:
        framed_size = size + examples * tfrecord.FRAME_BYTES
        count_within_limit = math.ceil(framed_size / config.max_shard_size)
        count = min(max(count, count_within_limit), examples)
    return count
