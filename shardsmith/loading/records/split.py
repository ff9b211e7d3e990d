"""Gives the serialised records of a split by their numbers, wherever its shards lie."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow_datasets as tfds
import xxhash

from shardsmith.errors import DataError
from shardsmith.loading.records.local import LocalReader
from shardsmith.loading.records.parts import RecordReader, ShardFile, ShardPart, bounds_of
from shardsmith.loading.records.remote import RemoteReader
from shardsmith.loading.records.split_syntax import split_info
from shardsmith.loading.records.stored_files import (
    check_builder_is_current,
    check_size,
    listed_shards,
)
from shardsmith.shards.records import Records
from shardsmith.storage import paths
from shardsmith.storage.interface import Stamp


class SplitRecords:
    """The records of a split, numbered shard after shard, as TFDS's slices count them.

    It pickles, is safe in threads and after a fork, and opens a shard when that is first read.

    Attributes:
        parts: The stretches of shards that the split is made of.
        bounds: The number of each part's first record, and then the length of the split.
        size: About how many bytes the records have.
        is_remote: Whether they lie in an object store.
        fingerprint: A key for caches, which changes when the shards or the slice do.
    """

    def __init__(self, parts: Sequence[ShardPart]) -> None:
        self.parts = tuple(parts)
        self.bounds = bounds_of(parts)
        self.size = sum(shard.size * take // shard.examples for shard, _, take in parts)
        self.is_remote = any(paths.is_remote(part.shard.path) for part in parts)
        self.fingerprint = xxhash.xxh3_128_hexdigest(ascii(self.parts).encode())
        self._reader: RecordReader = (RemoteReader if self.is_remote else LocalReader)(self.parts)

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def read(self, numbers: np.ndarray) -> Records:
        """Returns a copy of some records. The numbers may come in any order, and may repeat.

        Raises:
            DataError: If a record or its shard is damaged, or the dataset was built again.
            IndexError: If the split has no record of one of the numbers.
        """
        numbers = np.require(numbers, np.int64, ["C_CONTIGUOUS", "WRITEABLE"])
        if len(numbers) and numbers.view(np.uint64).max() >= len(self):  # A negative one wraps.
            outside = numbers[(numbers < 0) | (numbers >= len(self))]
            raise IndexError(f"There is no record {outside[0]} in a split of {len(self):,}.")
        return self._reader.read(numbers)

    def locate(self, number: int) -> str:
        """Names a record's shard and its position there, for a message."""
        part_number = int(np.searchsorted(self.bounds, number, side="right")) - 1
        shard, skip, _ = self.parts[part_number]
        return shard.locate(skip + int(number - self.bounds[part_number]))

    def close(self) -> None:
        """Lets go of the shards. A later `read` opens them again."""
        self._reader.close()


def open_split(builder: tfds.core.DatasetBuilder, split: Any) -> SplitRecords:
    """Returns the records of a split, which is given in TFDS's syntax, as "train[:10%]+test".

    Raises:
        DataError: If there is no such split, the dataset is not stored as TFRecord, or a shard is
            missing or has the wrong size.
    """
    _check_is_tfrecord(builder.info)
    instructions = split_info(builder.info, split).file_instructions
    # The stamps come first. A build that ends after them is then noticed as a shard is opened.
    stamps = stamp_shards(builder.name, instructions)
    check_builder_is_current(builder)
    listings = {folder: listed_shards(folder) for folder in set(map(os.path.dirname, stamps))}
    return SplitRecords(shard_parts(builder.name, instructions, stamps, listings))


def shard_parts(
    dataset_name: str,
    instructions: Sequence[Any],
    stamps: Mapping[str, Stamp],
    listings: Mapping[str, Mapping[str, Any]],
) -> list[ShardPart]:
    """Describes what TFDS's file instructions name, given what each folder's manifest lists."""
    parts = []
    for instruction in instructions:
        path = _path_of(instruction)
        folder, name = os.path.split(path)
        stamp, listed = stamps[path], listings[folder].get(name, {})
        check_size(dataset_name, path, stamp.size, listed)
        shard = ShardFile(
            path=path,
            examples=instruction.examples_in_shard,
            size=stamp.size,
            date=stamp.date,
            checksum=listed.get("checksum"),
            index_path=f"{folder}/{listed['index']['name']}" if listed.get("index") else None,
        )
        parts.append(ShardPart(shard, instruction.skip, instruction.take))
    return parts


def _check_is_tfrecord(info: tfds.core.DatasetInfo) -> None:
    if info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
        raise DataError(
            f"{info.name} is stored as {info.file_format.value}, and shardsmith reads only "
            "tfrecord. Read it with tfds.data_source, or build it with file_format='tfrecord'."
        )


def stamp_shards(dataset_name: str, instructions: Sequence[Any]) -> dict[str, Stamp]:
    """Returns the stamp of each shard. An object store gives a whole folder's in one listing."""
    shard_paths = list(map(_path_of, instructions))
    stamps = {}
    for folder in set(map(os.path.dirname, shard_paths)):
        listing = paths.storage_for(folder).list_files(folder, recursive=False) or {}
        stamps.update({f"{folder}/{name}": stamp for name, stamp in listing.items()})
    for path in shard_paths:
        try:
            stamps[path] = stamps.get(path) or paths.stamp(path)
        except FileNotFoundError:
            raise DataError(
                f"The shard {path} is missing. Copy or build {dataset_name} again."
            ) from None
    return stamps


def _path_of(instruction: Any) -> str:
    return paths.absolute(os.fspath(instruction.filename))
