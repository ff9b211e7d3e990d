"""Columns that Spark and Hive keep in the names of folders, as in `language=en/part-0.parquet`."""

import dataclasses
import urllib.parse

import pyarrow as pa

from shardsmith.core.arrays import TEXT
from shardsmith.core.batch import Batch, Column, Notation, WrappedPiece

_MISSING = "__HIVE_DEFAULT_PARTITION__"


def partition_of(name: str) -> dict[str, str | None]:
    folders = (folder.partition("=") for folder in name.split("/")[:-1])
    return {
        column: None if value == _MISSING else urllib.parse.unquote(value)
        for column, _, value in folders
        if column and value
    }


@dataclasses.dataclass(frozen=True)
class PartitionedPiece(WrappedPiece):
    partition: dict[str, str | None]

    def read(self) -> Batch:
        batch = self.piece.read()
        added = {
            name: Column(pa.repeat(pa.scalar(value, TEXT), batch.length), Notation.CELL)
            for name, value in self.partition.items()
            if name not in batch.columns
        }
        return dataclasses.replace(batch, columns={**batch.columns, **added})
