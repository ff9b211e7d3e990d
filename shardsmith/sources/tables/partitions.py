"""Reads the columns that Spark and Hive keep in folders' names: `language=en/part-0.parquet`."""

import dataclasses
import urllib.parse

import pyarrow as pa

from shardsmith.core.arrays import TEXT
from shardsmith.core.batch import Batch, Column, Notation, WrappedPiece

_MISSING = "__HIVE_DEFAULT_PARTITION__"


def partition_of(name: str) -> dict[str, str | None]:
    """Returns the value, by column, that the folders in a file's name give to all its rows."""
    partition = {}
    for folder in name.split("/")[:-1]:
        column, _, value = folder.partition("=")
        if column and value:
            unquoted = None if value == _MISSING else urllib.parse.unquote(value)
            partition[urllib.parse.unquote(column)] = unquoted
    return partition


@dataclasses.dataclass(frozen=True)
class PartitionedPiece(WrappedPiece):
    """Adds a partition's columns to the rows of a piece, unless the file has them itself."""

    partition: dict[str, str | None]

    def read(self) -> Batch:
        batch = self.piece.read()
        columns = dict(batch.columns)
        for name, value in self.partition.items():
            if name not in columns:
                values = pa.repeat(pa.scalar(value, TEXT), batch.length)
                columns[name] = Column(values, Notation.CELL)
        return dataclasses.replace(batch, columns=columns)
