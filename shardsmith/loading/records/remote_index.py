"""Finds where records lie in a shard in an object store, by its index or by a new one."""

import logging
import os
import threading
from typing import IO, NamedTuple, Protocol

import numpy as np
import xxhash

from shardsmith.core.intrinsics import load_word
from shardsmith.core.tuning import tuning
from shardsmith.loading.records.index_cache import cached_index, keep_index
from shardsmith.loading.records.parts import ShardFile
from shardsmith.loading.records.remote_files import RemoteFile
from shardsmith.loading.records.stored_files import listed_shards
from shardsmith.shards import index, tfrecord


class ShardIndex(Protocol):
    def frames(self, records: np.ndarray, threads: int) -> np.ndarray:
        """Returns a row of where each frame starts and stops, given rising record numbers."""


class HeldIndex(NamedTuple):
    """An index that is in memory, or mapped from the cache."""

    content: np.ndarray

    def frames(self, records: np.ndarray, threads: int) -> np.ndarray:
        pairs = np.lib.stride_tricks.sliding_window_view(self.content, 2 * index.OFFSET_BYTES)
        return index.unpack_offsets(pairs[index.position_of(records)].ravel()).reshape(-1, 2)


class RangedIndex(NamedTuple):
    """An index that stays in the store, and of which only the wanted offsets are fetched."""

    file: RemoteFile

    def frames(self, records: np.ndarray, threads: int) -> np.ndarray:
        starts, stops = index.position_of(records), index.position_of(records + 2)
        fetched = self.file.fetch_each(starts, stops, threads)
        return index.unpack_offsets(fetched.data).reshape(-1, 2)


def find_index(
    shard: ShardFile, file: RemoteFile, may_hold: bool, called_off: threading.Event
) -> ShardIndex | None:
    """Returns the index in the cache, or else the one beside the shard, if one fits.

    Args:
        shard: The shard's description.
        file: The shard itself.
        may_hold: Whether there is memory to spare for the whole of a small index.
        called_off: An event that ends the waiting for a fault to pass.
    """
    stored = _stored_index(shard, may_hold, called_off)
    if stored is None and shard.index_path:
        # It may be that of a later build, which a stamp misses if both were in one second.
        folder, name = os.path.split(shard.path)
        if listed_shards(folder).get(name, {}).get("checksum") != shard.checksum:
            raise shard.replaced()
    cached = cached_index(shard, _tag(file))
    return stored if cached is None else HeldIndex(cached)


def make_index(shard: ShardFile, file: RemoteFile) -> HeldIndex:
    """Reads through a shard to make its index, and keeps that in the cache.

    Raises:
        DataError: If the shard is damaged, or has too few or too many records.
    """
    logging.getLogger("shardsmith").info("Reading %s once, to index it.", shard.path)

    def write(stream: IO[bytes]) -> None:
        writer = index.IndexWriter(stream, shard.examples)
        count = end = 0
        try:
            while count < shard.examples:
                ends = _next_ends(shard, file, count, end)
                writer.add(ends)
                count, end = count + len(ends), int(ends[-1])
            file.check_unchanged()
        except FileNotFoundError:  # It would be taken for a fault of the cache.
            raise shard.replaced() from None
        if end < shard.size:
            raise shard.too_long()
        writer.finish(_tag(file))

    return HeldIndex(keep_index(shard, write))


def _stored_index(
    shard: ShardFile, may_hold: bool, called_off: threading.Event
) -> ShardIndex | None:
    if not shard.index_path or not shard.checksum:
        return None
    tag, size = bytes.fromhex(shard.checksum), index.file_size(shard.examples)
    try:
        file = RemoteFile(shard.index_path, called_off)
    except FileNotFoundError:
        return None
    if file.stamp.size != size:
        return None
    if may_hold and size <= tuning.held_index_bytes:
        content = file.fetch(0, size)
        return HeldIndex(content) if index.fits(content, shard.examples, shard.size, tag) else None
    # Damage between its ends shows when an offset leads to no sound record.
    has_header = file.fetch(0, index.HEADER_BYTES).tobytes() == index.header(shard.examples)
    has_tag = file.fetch(size - index.TRAILER_BYTES, size).tobytes().startswith(tag)
    return RangedIndex(file) if has_header and has_tag else None


def _next_ends(shard: ShardFile, file: RemoteFile, count: int, start: int) -> np.ndarray:
    """Returns where some more frames end, after the `count` frames that end at `start`."""
    if start + tfrecord.FRAME_BYTES > shard.size:
        raise shard.cut_short(count)
    piece = file.fetch(start, min(start + tuning.request_bytes, shard.size))
    most = min(shard.examples - count, len(piece) // tfrecord.FRAME_BYTES)
    ends = tfrecord.find_ends(piece, 0, most)
    if len(ends):
        return start + ends
    if tfrecord.has_damaged_header(piece, 0):
        raise shard.damaged(count)
    # The record is longer than a request. Its header says how much to skip.
    end = start + tfrecord.FRAME_BYTES + int(load_word(piece, 0))
    if end > shard.size:
        raise shard.cut_short(count)
    return np.array([end])


def _tag(file: RemoteFile) -> bytes:
    return xxhash.xxh3_128_digest(file.version.encode())
