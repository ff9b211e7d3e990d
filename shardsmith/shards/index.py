"""The stored format of a shard's index, which says where each record starts.

All numbers are little-endian.

| Bytes           | Content                                                      |
| --------------- | ------------------------------------------------------------ |
| 8               | `SHARDIDX`                                                   |
| 8               | The version of the format                                    |
| 8               | The number of records                                        |
| 5 for each, + 5 | The offset of each record's frame, and then the shard's size |
| 16              | The tag, which tells this shard from others of its size      |
| 8               | The XXH3-64 of all that comes before                         |

Beside a shard, the tag is the shard's checksum, as the manifest has it.
"""

import struct
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
import xxhash

from shardsmith.core.intrinsics import WORD_BYTES, load_word
from shardsmith.core.kernels import subroutine
from shardsmith.shards.manifest import INDEX_MAGIC
from shardsmith.shards.records import Records
from shardsmith.shards.tfrecord import FRAME_BYTES

Number = TypeVar("Number", int, np.ndarray)

FORMAT_VERSION = 1
OFFSET_BYTES = 5
LARGEST_SHARD_BYTES = (1 << 8 * OFFSET_BYTES) - 1

_HEADER = struct.Struct("<8sQQ")
HEADER_BYTES = _HEADER.size
_TAG_BYTES = 16
_CHECKSUM_BYTES = 8
TRAILER_BYTES = _TAG_BYTES + _CHECKSUM_BYTES


def file_name(split: str, shard_number: int) -> str:
    """Names an index so that no pattern for shards, such as `*.tfrecord*`, matches it."""
    return f"{split}-{shard_number:05}.index"


def file_size(count: int) -> int:
    """Returns the size of the index of so many records."""
    return position_of(count + 1) + TRAILER_BYTES


def header(count: int) -> bytes:
    """Returns the bytes that the index of so many records starts with."""
    return _HEADER.pack(INDEX_MAGIC, FORMAT_VERSION, count)


@subroutine
def position_of(record: Number) -> Number:
    """Returns where, in an index, the offset of a record lies, or those of several."""
    return HEADER_BYTES + OFFSET_BYTES * record


@subroutine
def offset_of(index: np.ndarray, record: int) -> int:
    """Returns where a record's frame starts in the shard, given the bytes of the whole index."""
    return int(np.int64(load_word(index, position_of(record)) & np.uint64(LARGEST_SHARD_BYTES)))


def unpack_offsets(packed: np.ndarray) -> np.ndarray:
    """Returns, as int64, the offsets in a range of an index's bytes."""
    words = np.zeros((len(packed) // OFFSET_BYTES, WORD_BYTES), np.uint8)
    words[:, :OFFSET_BYTES] = packed.reshape(-1, OFFSET_BYTES)
    return words.view("<i8").ravel()


def fits(index: np.ndarray, count: int, shard_size: int, tag: bytes) -> bool:
    """Tells whether some bytes are a whole index, in this format, of just this shard."""
    return (
        len(index) == file_size(count)
        and index[:HEADER_BYTES].tobytes() == header(count)
        and offset_of(index, count) == shard_size
        and index[-TRAILER_BYTES:-_CHECKSUM_BYTES].tobytes() == tag
        and _has_its_checksum(index.data)
    )


def _has_its_checksum(index: memoryview) -> bool:
    return index[-_CHECKSUM_BYTES:] == _packed(xxhash.xxh3_64(index[:-_CHECKSUM_BYTES]))


class IndexWriter:
    """Writes the index of `count` records to a stream, a block of records at a time."""

    def __init__(self, stream: Any, count: int) -> None:
        self._stream = stream
        self._digest = xxhash.xxh3_64()
        self._write(header(count))
        self.add(np.zeros(1, np.int64))

    def add(self, ends: np.ndarray) -> None:
        """Adds records, given the offset at which the frame of each ends."""
        words = ends.astype("<i8", order="C", copy=False)
        low_bytes = np.ndarray(len(words), f"V{OFFSET_BYTES}", words, strides=WORD_BYTES)
        self._write(low_bytes.tobytes())

    def passing(self, blocks: Iterable[Records]) -> Iterator[Records]:
        """Yields all the blocks of a shard, and adds each on its way."""
        end = 0
        for records in blocks:
            if len(records):
                ends = end + np.cumsum(records.sizes + FRAME_BYTES, dtype=np.int64)
                self.add(ends)
                end = ends[-1]
            yield records

    def finish(self, tag: bytes) -> None:
        """Ends the index."""
        self._write(tag)
        self._stream.write(_packed(self._digest))

    def _write(self, content: bytes) -> None:
        self._digest.update(content)
        self._stream.write(content)


def _packed(digest: xxhash.xxh3_64) -> bytes:
    return digest.intdigest().to_bytes(_CHECKSUM_BYTES, "little")
