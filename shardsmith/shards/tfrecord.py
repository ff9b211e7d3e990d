"""Frames records for a TFRecord file, and finds and verifies the frames in one.

Each record is its length, a checksum of the length, its bytes, and a checksum of those.
"""

import numpy as np

from shardsmith.core.arrays import new_bytes
from shardsmith.core.intrinsics import WORD_BYTES, copy_bytes, load_word, prefetch, store_word
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.shards.crc32c import crc32c
from shardsmith.shards.records import Records

_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 4
HEADER_BYTES = _LENGTH_BYTES + _CHECKSUM_BYTES
FRAME_BYTES = HEADER_BYTES + _CHECKSUM_BYTES  # What framing adds to a record.

_MASK_DELTA = np.uint64(0xA282EAD8)
_SCAN_AHEAD_BYTES = 2048


def frame(records: Records) -> np.ndarray:
    """Returns the bytes that a TFRecord file has for these records."""
    out = new_bytes(records.sizes.sum() + FRAME_BYTES * len(records))
    _write_frames(out, records.data, records.starts, records.sizes)
    return out


@kernel(steps=lambda out, data, starts, sizes: 12 * len(sizes) + len(out) // 4000)
def _write_frames(out: np.ndarray, data: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> None:
    header = 0
    for row, size in enumerate(sizes):
        start = starts[row]
        body = header + HEADER_BYTES
        store_word(out, header, size)
        store_word(out, header + _LENGTH_BYTES, _masked_crc(out, header, header + _LENGTH_BYTES))
        copy_bytes(out, body, data, start, size)
        store_word(out, body + size, _masked_crc(data, start, start + size))
        header += size + FRAME_BYTES


def find_ends(data: np.ndarray, start: int, most: int) -> np.ndarray:
    """Returns where each of at most `most` frames ends, from the one at `start` on.

    It stops before a frame that is not whole in `data`, or whose header is damaged.
    """
    ends = np.empty(most, np.int64)
    return ends[: _find_ends(data, start, ends)]


@kernel(steps=lambda data, start, ends: 8 * len(ends))
def _find_ends(data: np.ndarray, start: int, ends: np.ndarray) -> int:
    for row in range(len(ends)):
        room = len(data) - start - FRAME_BYTES
        if room < 0 or has_damaged_header(data, start) or load_word(data, start) > np.uint64(room):
            return row
        prefetch(data, start + _SCAN_AHEAD_BYTES)
        start += int(np.int64(load_word(data, start))) + FRAME_BYTES
        ends[row] = start
    return len(ends)


@subroutine
def is_sound(data: np.ndarray, start: int, stop: int) -> bool:
    """Tells whether `data[start:stop]` is one frame, with both of its checksums right."""
    if stop - start < FRAME_BYTES or has_damaged_header(data, start):
        return False
    if load_word(data, start) != np.uint64(stop - start - FRAME_BYTES):
        return False
    return _ends_with_its_checksum(data, start + HEADER_BYTES, stop)


@subroutine
def has_damaged_header(data: np.ndarray, start: int) -> bool:
    """Tells whether a whole header lies at `start`, and has the wrong checksum."""
    stop = start + HEADER_BYTES
    return stop <= len(data) and not _ends_with_its_checksum(data, start, stop)


@subroutine
def _ends_with_its_checksum(data: np.ndarray, start: int, stop: int) -> bool:
    stored = load_word(data, stop - WORD_BYTES) >> np.uint64(32)  # It reads nothing past `stop`.
    return bool(stored == _masked_crc(data, start, stop - _CHECKSUM_BYTES))


@subroutine
def _masked_crc(data: np.ndarray, start: int, stop: int) -> np.uint32:
    """Returns a checksum as TFRecord stores it: rotated, and with a constant added."""
    crc = crc32c(data, start, stop)
    rotated = (crc >> np.uint64(15)) | (crc << np.uint64(17))
    return np.uint32(rotated + _MASK_DELTA)
