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
_LANE_BYTES = 512


def crc32c(data: np.ndarray, start: int, stop: int) -> np.uint64:
    """Returns the checksum of `data[start:stop]`, in the low 32 bits."""
    return np.uint64(google_crc32c.value(data[start:stop].tobytes()))


@subroutine
def crc32c_by_instruction(data: np.ndarray, start: int, stop: int) -> np.uint64:
    """Computes `crc32c` with the processor's own instruction."""
    crc = _ALL_ONES
    # The instruction takes three cycles, but one can start in each. So three lanes run at once.
    while start + 3 * _LANE_BYTES <= stop:
        second = third = np.uint64(0)
        for offset in range(start, start + _LANE_BYTES, WORD_BYTES):
            crc = crc32c_step(crc, load_word(data, offset))
            second = crc32c_step(second, load_word(data, offset + _LANE_BYTES))
            third = crc32c_step(third, load_word(data, offset + 2 * _LANE_BYTES))
        crc = _past_a_lane(_past_a_lane(crc) ^ second) ^ third
        start += 3 * _LANE_BYTES
    while start + WORD_BYTES <= stop:
        crc = crc32c_step(crc, load_word(data, start))
        start += WORD_BYTES
    for offset in range(start, stop):
        crc = crc32c_step(crc, data[np.uint64(offset)])
    return crc ^ _ALL_ONES


@subroutine
def _past_a_lane(crc: np.uint64) -> np.uint64:
    """Returns what a running checksum becomes after a lane of zeros."""
    moved = np.uint64(0)
    for index in range(4):
        moved ^= _LANE_TABLES[index, (crc >> np.uint64(8 * index)) & _LOW_BYTE]
    return moved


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


def _make_tables(rows: int) -> np.ndarray:
    """Returns a table whose row `k` has the checksum of each byte followed by `k` zeros."""
    first = np.arange(256, dtype=np.uint32)
    for _ in range(8):
        first = (first >> 1) ^ ((first & 1) * _POLYNOMIAL)
    tables = [first]
    while len(tables) < rows:
        tables.append((tables[-1] >> 8) ^ first[tables[-1] & 0xFF])
    return np.stack(tables)


_TABLES = _make_tables(WORD_BYTES)
_LANE_TABLES = _make_tables(_LANE_BYTES)[::-1][:4].copy()

compiled_form_of(crc32c)(crc32c_by_instruction if HAS_CRC32C else crc32c_by_table)
