"""Describes the stretches of shards that make up a split, and words their faults."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from shardsmith.errors import DataError
from shardsmith.shards.records import Records

_MEND = "Copy or build the dataset again."


class ShardFile(NamedTuple):
    """Describes a shard as it was when its split was opened.

    Attributes:
        path: Its absolute path, or its URL.
        examples: How many records it should have.
        size: Its size in bytes.
        date: The time of its last write, or in an object store its version.
        checksum: Its XXH3-128, if a manifest lists it.
        index_path: The index that was written with it, if a manifest lists one.
    """

    path: str
    examples: int
    size: int
    date: int
    checksum: str | None
    index_path: str | None

    def locate(self, record: int) -> str:
        """Names one of the shard's records, counted from 0, for a message."""
        return f"record {record} of {self.path}"

    def damaged(self, record: int) -> DataError:
        """Returns the error for a record whose checksum is wrong."""
        return DataError(f"The checksum of {self.locate(record)} is wrong. {_MEND}")

    def unreadable(self, error: Exception) -> DataError:
        """Returns the error for a shard that the library of its format refuses."""
        return DataError(f"The shard {self.path} cannot be read ({error}). {_MEND}")

    def cut_short(self, whole_records: int) -> DataError:
        """Returns the error for a shard that ends before its last record does."""
        return DataError(
            f"The shard {self.path} is cut short: it has {whole_records:,} of its "
            f"{self.examples:,} records. {_MEND}"
        )

    def too_long(self) -> DataError:
        """Returns the error for a shard that goes on after its last record."""
        return DataError(
            f"The shard {self.path} has more than its {self.examples:,} records. {_MEND}"
        )

    def replaced(self) -> DataError:
        """Returns the error for a shard that is no longer the one that is described here."""
        return DataError(
            f"The shard {self.path} was built again, changed or removed while it was being read. "
            "Open the dataset again."
        )


class ShardPart(NamedTuple):
    """Stands for `take` consecutive records of a shard, after its first `skip`."""

    shard: ShardFile
    skip: int
    take: int


class RecordReader(Protocol):
    """Reads a split's parts from one kind of storage. It pickles, and is safe in threads."""

    def read(self, numbers: np.ndarray) -> Records:
        """Returns verified records, given contiguous int64 numbers that are all in range."""

    def close(self) -> None:
        """Lets go of files and threads. A later `read` takes them up again."""


def bounds_of(parts: Sequence[ShardPart]) -> np.ndarray:
    """Returns the number of each part's first record, and then the number of all the records."""
    return np.cumsum([0, *(part.take for part in parts)], dtype=np.int64)
