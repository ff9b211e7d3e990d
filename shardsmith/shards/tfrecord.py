"""Frames records for a TFRecord file.

Each record is its length, a checksum of the length, its bytes, and a checksum of those.
"""

import numpy as np

from shardsmith.core.arrays import new_bytes
from shardsmith.core.intrinsics import copy_bytes, store_word
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.shards.crc32c import crc32c
from shardsmith.shards.records import Records

_LENGTH_BYTES = 8
_CHECKSUM_BYTES = 4
_HEADER_BYTES = _LENGTH_BYTES + _CHECKSUM_BYTES
FRAME_BYTES = _HEADER_BYTES + _CHECKSUM_BYTES  # What framing adds to a record.

_MASK_DELTA = np.uint64(0xA282EAD8)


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
        body = header + _HEADER_BYTES
        store_word(out, header, size)
        store_word(out, header + _LENGTH_BYTES, _masked_crc(out, header, header + _LENGTH_BYTES))
        copy_bytes(out, body, data, start, size)
        store_word(out, body + size, _masked_crc(data, start, start + size))
        header += size + FRAME_BYTES


@subroutine
def _masked_crc(data: np.ndarray, start: int, stop: int) -> np.uint32:
    """Returns a checksum as TFRecord stores it: rotated, and with a constant added."""
    crc = crc32c(data, start, stop)
    rotated = (crc >> np.uint64(15)) | (crc << np.uint64(17))
    return np.uint32(rotated + _MASK_DELTA)
