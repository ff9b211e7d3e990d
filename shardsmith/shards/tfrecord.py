"""TFRecord framing: length, its checksum, the bytes, their checksum."""

import numpy as np

from shardsmith.core.arrays import new_bytes
from shardsmith.core.intrinsics import HAS_CRC32C, copy_bytes, crc32c_step, load_word, store_word
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.shards.records import Records

FRAME_BYTES = 16


def _crc32c_tables() -> np.ndarray:
    """Row `k` is the checksum of each byte followed by `k` zeros, to take eight at a time."""
    first = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        first = first >> 1 ^ (first & 1) * np.uint32(0x82F63B78)
    tables = [first]
    for _ in range(7):
        tables.append(tables[-1] >> 8 ^ first[tables[-1] & 0xFF])
    return np.stack(tables)


_TABLES = _crc32c_tables()


def frame(records: Records) -> np.ndarray:
    out = new_bytes(records.sizes.sum() + FRAME_BYTES * len(records))
    _frame(out, records.data, records.starts, records.sizes)
    return out


@kernel(steps=lambda *_: 1 << 60)
def _frame(out: np.ndarray, data: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> None:
    at = 0
    for row, size in enumerate(sizes):
        start = starts[row]
        store_word(out, at, size)
        store_word(out, at + 8, _masked_crc(out, at, at + 8))
        copy_bytes(out, at + 12, data, start, size)
        store_word(out, at + 12 + size, _masked_crc(data, start, start + size))
        at += size + FRAME_BYTES


@subroutine
def _masked_crc(data: np.ndarray, at: int, stop: int) -> np.uint32:
    crc = _crc(np.uint64(0xFFFFFFFF), data, at, stop) ^ np.uint64(0xFFFFFFFF)
    return np.uint32((crc >> np.uint64(15) | crc << np.uint64(17)) + np.uint64(0xA282EAD8))


@subroutine
def _crc_by_instruction(crc: np.uint64, data: np.ndarray, at: int, stop: int) -> np.uint64:
    while at + 8 <= stop:
        crc = crc32c_step(crc, load_word(data, at))
        at += 8
    for rest in range(at, stop):
        crc = crc32c_step(crc, data[np.uint64(rest)])
    return crc


@subroutine
def _crc_by_table(crc: np.uint64, data: np.ndarray, at: int, stop: int) -> np.uint64:
    byte, eight = np.uint64(0xFF), np.uint64(8)
    while at + 8 <= stop:
        word, crc = load_word(data, at) ^ crc, np.uint64(0)
        for table in range(8):
            crc ^= _TABLES[7 - table, word >> np.uint64(8 * table) & byte]
        at += 8
    for rest in range(at, stop):
        crc = _TABLES[0, (crc ^ data[np.uint64(rest)]) & byte] ^ crc >> eight
    return crc


_crc = _crc_by_instruction if HAS_CRC32C else _crc_by_table
