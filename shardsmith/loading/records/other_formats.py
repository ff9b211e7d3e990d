"""Reads records by number from Parquet and ArrayRecord shards, for tools that inspect them."""

import contextlib
import shutil
import tempfile
import threading
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shardsmith.core import arrays
from shardsmith.loading.records.buffers import group_rows, join_records
from shardsmith.loading.records.parts import ShardFile, ShardPart, bounds_of
from shardsmith.shards.records import Records
from shardsmith.storage import paths


class _LibraryReader:
    """Has a format's own library read each shard. The parts must be whole shards."""

    def __init__(self, parts: Sequence[ShardPart]) -> None:
        self._shards = [part.shard for part in parts]
        self._bounds = bounds_of(parts)
        self._cleanup = contextlib.ExitStack()

    def read(self, numbers: np.ndarray) -> Records:
        """Returns the records of these numbers, of which there must be some."""
        owners = np.searchsorted(self._bounds, numbers, side="right") - 1
        groups, read = group_rows(owners), []
        for rows in groups:
            owner = owners[rows[0]]
            shard = self._shards[owner]
            try:
                values = self._read_shard(shard, numbers[rows] - self._bounds[owner])
            except (pa.ArrowInvalid, RuntimeError, IndexError) as error:
                raise shard.unreadable(error) from None
            offsets, data = arrays.string_buffers(values)
            read.append(Records(data, offsets[:-1], np.diff(offsets)))
        return join_records(read, groups)

    def close(self) -> None:
        """Deletes any temporary files."""
        self._cleanup.close()

    def _read_shard(self, shard: ShardFile, numbers: np.ndarray) -> pa.Array:
        raise NotImplementedError


class ParquetRecords(_LibraryReader):
    """Reads the row groups that hold the records."""

    def _read_shard(self, shard: ShardFile, numbers: np.ndarray) -> pa.Array:
        with paths.reading(shard.path) as stream:
            file = pq.ParquetFile(stream)
            sizes = np.array(
                [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
            )
            bounds = arrays.offsets_of(sizes)
            owners = np.searchsorted(bounds, numbers, side="right") - 1
            groups, places = np.unique(owners, return_inverse=True)
            column = file.read_row_groups(groups.tolist(), ["data"])["data"].cast(arrays.BYTES)
        rows = arrays.offsets_of(sizes[groups])[places] + numbers - bounds[owners]
        return arrays.single_array(column.take(rows))


class ArrayRecords(_LibraryReader):
    """Reads local shards, and a temporary copy of any other, which the library cannot open."""

    def __init__(self, parts: Sequence[ShardPart]) -> None:
        super().__init__(parts)
        self._copies: dict[str, str] = {}
        self._lock = threading.Lock()

    def _read_shard(self, shard: ShardFile, numbers: np.ndarray) -> pa.Array:
        from array_record.python.array_record_module import ArrayRecordReader

        path = self._copy_of(shard.path) if paths.is_remote(shard.path) else shard.path
        with contextlib.closing(ArrayRecordReader(path, "readahead_buffer_size:0")) as reader:
            return pa.array(reader.read(numbers.tolist()), arrays.BYTES)

    def _copy_of(self, url: str) -> str:
        with self._lock:
            if url not in self._copies:
                copy = self._cleanup.enter_context(tempfile.NamedTemporaryFile())  # noqa: SIM115
                with paths.reading(url) as stream:
                    shutil.copyfileobj(stream, copy)
                copy.flush()
                self._copies[url] = copy.name
                self._cleanup.callback(self._copies.pop, url)
            return self._copies[url]
