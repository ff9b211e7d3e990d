"""CRC-32C, the checksum of TFRecord files, for use in kernels."""

import google_crc32c
import numpy as np

from shardsmith.core.intrinsics import (
    HAS_CRC32C,
    WORD_BYTES,
    compiled_form_of,
    crc32c_step,
    load_word,
)
from shardsmith.core.kernels import subroutine

_POLYNOMIAL = np.uint32(0x82F63B78)
_ALL_ONES = np.uint64(0xFFFFFFFF)
_LOW_BYTE = np.uint64(0xFF)


def crc32c(data: np.ndarray, start: int, stop: int) -> np.uint64:
    """Returns the checksum of `data[start:stop]`, in the low 32 bits."""
    return np.uint64(google_crc32c.value(data[start:stop].tobytes()))


@subroutine
def crc32c_by_instruction(data: np.ndarray, start: int, stop: int) -> np.uint64:
    """Computes `crc32c` with the processor's own instruction."""
    crc = _ALL_ONES
    while start + WORD_BYTES <= stop:
        crc = crc32c_step(crc, load_word(data, start))
        start += WORD_BYTES
    for offset in range(start, stop):
        crc = crc32c_step(crc, data[np.uint64(offset)])
    return crc ^ _ALL_ONES


@subroutine
def crc32c_by_table(data: np.ndarray, start: int, stop: int) -> np.uint64:
    """Computes `crc32c` on any processor, eight bytes at a time."""
    crc = _ALL_ONES
    while start + WORD_BYTES <= stop:
        word = load_word(data, start) ^ crc
        crc = np.uint64(0)
        for index in range(WORD_BYTES):
            byte = (word >> np.uint64(8 * index)) & _LOW_BYTE
            crc ^= _TABLES[WORD_BYTES - 1 - index, byte]
        start += WORD_BYTES
    for offset in range(start, stop):
        byte = (crc ^ data[np.uint64(offset)]) & _LOW_BYTE
        crc = _TABLES[0, byte] ^ (crc >> np.uint64(8))
    return crc ^ _ALL_ONES


def _make_tables() -> np.ndarray:
    """Returns a table whose row `k` has the checksum of each byte followed by `k` zeros."""
    first = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        first = (first >> 1) ^ ((first & 1) * _POLYNOMIAL)
    tables = [first]
    while len(tables) < WORD_BYTES:
        tables.append((tables[-1] >> 8) ^ first[tables[-1] & 0xFF])
    return np.stack(tables)


_TABLES = _make_tables()

compiled_form_of(crc32c)(crc32c_by_instruction if HAS_CRC32C else crc32c_by_table)
