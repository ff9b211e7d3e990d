"""Opens one side of a comparison: a dataset's folder, whoever built it."""

import dataclasses
import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.arrays import offsets_of
from shardsmith.core.structure import name_of
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, StoreError
from shardsmith.loading.decoding.decoder import connectors
from shardsmith.loading.records.local import LocalReader
from shardsmith.loading.records.other_formats import ArrayRecords, ParquetRecords
from shardsmith.loading.records.parts import RecordReader, ShardPart
from shardsmith.loading.records.remote import RemoteReader
from shardsmith.loading.records.split import shard_parts, stamp_shards
from shardsmith.schema.labels.stored_classes import class_names
from shardsmith.shards import ownership
from shardsmith.shards.manifest import FILE_NAME, Manifest
from shardsmith.storage import paths
from shardsmith.storage.data_dir import (
    dataset_folder,
    read_info,
    refuse_spoiled_metadata,
    versions_in,
)
from shardsmith.storage.tfds_files import INFO_FILE

_NAME = re.compile(r"\w+(/[\w.-]+)?(:[\d.*]+)?")
_SAMPLED_STRETCHES = 16  # Of each split. They are spread out, in case it is not shuffled.


class StoredDataset:
    """Numbers a dataset's examples split after split, and opens no shard until one is read.

    Attributes:
        leaves: The place, the connector and the enclosing lists' lengths of each feature, by path.
        counts: The number of examples in each split.
        bounds: The number of each split's first example, and then that of all the examples.
    """

    def __init__(self, folder: Path, manifest: Manifest | None) -> None:
        self.folder, self.manifest = folder, manifest
        self.info = _read_description(folder)
        self.options = manifest.options if manifest else {}
        self.leaves = {name_of(leaf[0]): leaf for leaf in connectors(self.info.features)}
        self.counts = {str(name): each.num_examples for name, each in self.info.splits.items()}
        self.bounds = offsets_of(np.array(list(self.counts.values()), np.int64))

    def __len__(self) -> int:
        return int(self.bounds[-1])

    @functools.cached_property
    def classes(self) -> dict[str, list[str]]:
        """The classes of each label, vector and mask. A mask with no names may have colours."""
        colours = self.manifest.mask_colours if self.manifest else {}
        named = {
            name: class_names(feature) or colours.get(name, [])
            for name, (_, feature, _) in self.leaves.items()
        }
        return {name: classes for name, classes in named.items() if classes}

    @functools.cached_property
    def reader(self) -> RecordReader:
        """Reads examples by their numbers."""
        if self.info.file_format == tfds.core.FileFormat.PARQUET:
            return ParquetRecords(self._parts)
        if self.info.file_format == tfds.core.FileFormat.ARRAY_RECORD:
            return ArrayRecords(self._parts)
        return (RemoteReader if paths.is_remote(self.folder) else LocalReader)(self._parts)

    @functools.cached_property
    def size(self) -> int:
        """The bytes of all the shards."""
        return sum(part.shard.size for part in self._parts)

    def close(self) -> None:
        """Lets go of the shards."""
        if "reader" in vars(self):
            self.reader.close()

    def split_numbers(self, numbers: np.ndarray) -> np.ndarray:
        """Returns which of the splits each example is in."""
        return np.searchsorted(self.bounds, numbers, side="right") - 1

    def stretches(self, share: float = 1) -> Iterator[range]:
        """Yields ranges that fit in memory, and cover about this share of every split."""
        most = self.examples_at_once
        for first, count in zip(self.bounds.tolist(), self.counts.values(), strict=False):
            stride = most if share >= 1 else max(1, min(most, count // _SAMPLED_STRETCHES))
            length = int(np.ceil(stride * min(share, 1)))
            for start in range(first, first + count, stride):
                yield range(start, min(start + length, first + count))

    @property
    def examples_at_once(self) -> int:
        """How many examples take little memory."""
        return max(1, min(tuning.scan_examples, tuning.scan_bytes * len(self) // max(1, self.size)))

    @functools.cached_property
    def _parts(self) -> list[ShardPart]:
        splits = [split for split in self.info.splits.values() if split.num_examples]
        instructions = [each for split in splits for each in split.file_instructions]
        stamps = stamp_shards(self.info.name, instructions)
        shards = self.manifest.shards if self.manifest else []  # A draft has no such file yet.
        listed = {shard.name: dataclasses.asdict(shard) for shard in shards}
        listings = dict.fromkeys(map(os.path.dirname, stamps), listed)
        return shard_parts(self.info.name, instructions, stamps, listings)


def open_dataset(name: str, data_dir: paths.Location | None) -> StoredDataset:
    """Opens `name[/config][:version]`, or a folder: that of a version, or the one above it."""
    folder = paths.as_path(_folder_of(name, data_dir))
    has_manifest = paths.exists(folder / FILE_NAME) and ownership.is_ours(folder)
    return StoredDataset(folder, Manifest.read(folder) if has_manifest else None)


def _read_description(folder: Path) -> tfds.core.DatasetInfo:
    refuse_spoiled_metadata(str(folder))
    try:
        return read_info(str(folder))
    except StoreError:
        raise
    except Exception as error:  # TFDS has many kinds, as for a connector that is not imported.
        reason = str(error).strip().partition("\n")[0]
        raise DataError(f"TFDS cannot open {folder}: {reason}") from error


def _folder_of(name: str, data_dir: paths.Location | None) -> str:
    place = paths.as_path(name)
    if paths.exists(place / INFO_FILE):
        return paths.absolute(place)
    if not _NAME.fullmatch(name):
        return _latest_within(place)
    try:
        return dataset_folder(name, data_dir)
    except DataError:
        if paths.is_folder(place) and versions_in(place):
            return _latest_within(place)
        raise


def _latest_within(place: Path) -> str:
    if versions := versions_in(place):
        return paths.absolute(place / versions[-1])
    raise DataError(
        f"{place} holds no built dataset. Give a dataset's name, or the folder that has its "
        f"{INFO_FILE}."
    )
