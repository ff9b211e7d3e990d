"""Finds an index that fits a local shard, or makes one and keeps it in the user's cache."""

import contextlib
import io
import os
import tempfile
from pathlib import Path
from typing import IO

import numpy as np
import xxhash

from shardsmith.core.arrays import read_only
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError
from shardsmith.loading.caching import cache_folder
from shardsmith.loading.records.mapping import map_file
from shardsmith.loading.records.parts import ShardFile
from shardsmith.shards import index, tfrecord
from shardsmith.storage.local import unfinished_file


def find_index(shard: ShardFile, status: os.stat_result) -> np.ndarray | None:
    """Returns the bytes of the index beside a shard, or else in the cache, if one fits."""
    if shard.index_path and shard.checksum:
        stored = _read_if_fitting(shard.index_path, shard, bytes.fromhex(shard.checksum))
        if stored is not None:
            return stored
    cached = _cached_path(shard)
    return _read_if_fitting(str(cached), shard, _tag(status)) if cached else None


def make_index(shard: ShardFile, data: np.ndarray, status: os.stat_result) -> np.ndarray:
    """Returns the bytes of a new index, which is made from the shard's bytes.

    It goes to the cache. Failing that it goes to a temporary file, and failing that to memory.
    Processes that make it at once each write a file of their own, and the last one stays.

    Raises:
        DataError: If the shard is damaged, or has too few or too many records.
    """
    if shard.size > index.LARGEST_SHARD_BYTES:
        raise DataError(f"The shard {shard.path} has over 1 TB. Build with a higher num_shards.")

    def write_and_map(path: str) -> np.ndarray:
        with Path(path).open("wb") as stream:
            _write_index(stream, shard, data, _tag(status))
        return map_file(path)[0]

    if cached := _cached_path(shard):
        with contextlib.suppress(OSError), unfinished_file(str(cached.parent)) as path:
            cached.parent.mkdir(exist_ok=True)
            content = write_and_map(path)
            Path(path).replace(cached)
            return content
    with contextlib.suppress(OSError), unfinished_file(tempfile.gettempdir()) as path:
        return write_and_map(path)
    stream = io.BytesIO()
    _write_index(stream, shard, data, _tag(status))
    return read_only(np.frombuffer(stream.getbuffer(), np.uint8))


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
    name = xxhash.xxh3_128_hexdigest(os.fsencode(os.path.realpath(shard.path)))
    return folder / "indexes" / f"{name}.index" if folder else None


def _tag(status: os.stat_result) -> bytes:
    """Returns what any write to a shard changes, even one that restores its size and date."""
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return xxhash.xxh3_128_digest(repr(stamp).encode())
