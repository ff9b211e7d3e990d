"""Finds an index that fits a shard, or makes one and keeps it in the user's cache."""

import contextlib
import io
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import xxhash

from shardsmith.core.arrays import read_only
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, StoreError
from shardsmith.loading.records.memory_map import map_file
from shardsmith.loading.records.parts import ShardFile
from shardsmith.loading.user_cache import cache_folder
from shardsmith.shards import index, tfrecord
from shardsmith.storage import paths
from shardsmith.storage.local import unfinished_file


def find_index(shard: ShardFile, status: os.stat_result) -> np.ndarray | None:
    """Returns the bytes of the index beside a shard, or else in the cache, if one fits."""
    if shard.index_path and shard.checksum:
        stored = _read_if_fitting(shard.index_path, shard, bytes.fromhex(shard.checksum))
        if stored is not None:
            return stored
    return cached_index(shard, _tag(status))


def cached_index(shard: ShardFile, tag: bytes) -> np.ndarray | None:
    """Returns the bytes of a shard's index in the cache, if there is one with this tag."""
    cached = _cached_path(shard)
    return _read_if_fitting(str(cached), shard, tag) if cached else None


def make_index(shard: ShardFile, data: np.ndarray, status: os.stat_result) -> np.ndarray:
    """Returns the bytes of a new index, which is made from the shard's bytes.

    Raises:
        DataError: If the shard is damaged, or has too few or too many records.
    """
    return keep_index(shard, lambda stream: _write_index(stream, shard, data, _tag(status)))


def keep_index(shard: ShardFile, write: Callable[[IO[bytes]], None]) -> np.ndarray:
    """Returns the bytes of the index that a function writes.

    It goes to the cache. Failing that it goes to a temporary file, and failing that to memory.
    Processes that make it at once each write a file of their own, and the last one stays.
    """
    if shard.size > index.LARGEST_SHARD_BYTES:
        raise DataError(f"The shard {shard.path} has over 1 TB. Build with a higher num_shards.")

    def write_and_map(path: str) -> np.ndarray:
        with Path(path).open("wb") as stream:
            write(stream)
        return map_file(path)[0]

    if cached := _cached_path(shard):
        with _unless_the_disk_fails(), unfinished_file(str(cached.parent)) as path:
            cached.parent.mkdir(exist_ok=True)
            content = write_and_map(path)
            Path(path).replace(cached)
            return content
    with _unless_the_disk_fails(), unfinished_file(tempfile.gettempdir()) as path:
        return write_and_map(path)
    stream = io.BytesIO()
    write(stream)
    return read_only(np.frombuffer(stream.getbuffer(), np.uint8))


@contextlib.contextmanager
def _unless_the_disk_fails() -> Iterator[None]:
    try:
        yield
    except StoreError:
        raise  # The shard cannot be fetched, wherever its index is to go.
    except OSError:
        pass


def _write_index(stream: IO[bytes], shard: ShardFile, data: np.ndarray, tag: bytes) -> None:
    writer = index.IndexWriter(stream, shard.examples)
    end = 0
    for first in range(0, shard.examples, tuning.index_block_records):
        wanted = min(tuning.index_block_records, shard.examples - first)
        ends = tfrecord.find_ends(data, end, wanted)
        end = int(ends[-1]) if len(ends) else end
        if len(ends) < wanted:
            fault = shard.damaged if tfrecord.has_damaged_header(data, end) else shard.cut_short
            raise fault(first + len(ends))
        writer.add(ends)
    if end < len(data):
        raise shard.too_long()
    writer.finish(tag)


def _read_if_fitting(path: str, shard: ShardFile, tag: bytes) -> np.ndarray | None:
    try:
        content, _ = map_file(path)
    except OSError:
        return None
    return content if index.fits(content, shard.examples, shard.size, tag) else None


def _cached_path(shard: ShardFile) -> Path | None:
    """Returns the place of a shard's index in the cache. That of a rebuilt shard takes it over."""
    folder = cache_folder()
    path = shard.path if paths.is_remote(shard.path) else os.path.realpath(shard.path)
    name = xxhash.xxh3_128_hexdigest(os.fsencode(path))
    return folder / "indexes" / f"{name}.index" if folder else None


def _tag(status: os.stat_result) -> bytes:
    """Returns what any write to a shard changes, even one that restores its size and date."""
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return xxhash.xxh3_128_digest(repr(stamp).encode())
