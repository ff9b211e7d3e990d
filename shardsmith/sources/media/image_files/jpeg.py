"""Checks ordinary JPEG files without the GIL, at a fraction of the cost of decoding them.

Damage shows in the segments and the Huffman codes, all of which are read here. What a decoder does
next is arithmetic that cannot fail. Only a flawless baseline file, grey or of three components, is
vouched for: on any other, a real decoder has the last word. Names follow ITU-T T.81.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.core.arrays import string_buffers
from shardsmith.core.intrinsics import copy_bytes, find_byte
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.sources.media.image_files import huffman

_SOF0, _DHT, _RST0, _SOI, _EOI, _SOS, _DQT, _DRI = 0xC0, 0xC4, 0xD0, 0xD8, 0xD9, 0xDA, 0xDB, 0xDD
_APP0, _APP15, _COM = 0xE0, 0xEF, 0xFE
_JFIF_BYTES = 14
_LONGEST_SIDE = 65_500  # libjpeg's limit.
_SAMPLINGS = (0x11, 0x12, 0x21, 0x22)
_HEIGHT, _WIDTH, _COMPONENTS, _HAS_METADATA = range(4)


def survey(files: pa.Array) -> np.ndarray:
    """Each file's height, width, components (0 if it is not vouched for) and if it has metadata."""
    return _survey(*string_buffers(files), huffman.new_tables())


@kernel(steps=lambda *_: 1 << 60)
def _survey(offsets: np.ndarray, data: np.ndarray, tables: np.ndarray) -> np.ndarray:
    found = np.zeros((len(offsets) - 1, 4), np.int64)
    for index in range(len(found)):
        if not _is_flawless(data[offsets[index] : offsets[index + 1]], tables, found[index]):
            found[index, _COMPONENTS] = 0
    return found


@subroutine
def _is_flawless(file: np.ndarray, tables: np.ndarray, facts: np.ndarray) -> bool:
    if len(file) < 2 or file[0] != 0xFF or file[1] != _SOI:
        return False
    at, frame, interval, quantisers, codes = 2, np.empty(0, np.int64), 0, 0, 0
    while at + 4 < len(file) and file[at] == 0xFF:
        marker, start, at = file[at + 1], at + 4, at + 2 + _pair(file, at + 2)
        if not start < at < len(file):
            return False
        if _APP0 <= marker <= _APP15 or marker == _COM:
            facts[_HAS_METADATA] |= marker != _APP0 or at - start != _JFIF_BYTES
            continue
        body = np.empty(at - start, np.int64)  # Numba makes floats of mixed signed and unsigned.
        for index in range(len(body)):
            body[index] = file[start + index]
        if marker == _DQT:
            quantisers |= _read_quantisers(body)
        elif marker == _DHT:
            codes |= huffman.define(body, tables)
        elif marker == _DRI and len(body) == 2:
            interval = _pair(body, 0)
        elif marker == _SOF0 and not len(frame):
            frame = body
        elif marker == _SOS and _is_ordinary(frame, body, quantisers, codes):
            facts[_HEIGHT], facts[_WIDTH] = _pair(frame, 1), _pair(frame, 3)
            facts[_COMPONENTS] = frame[5]
            return _is_whole_scan(file[at:], frame, body, interval, tables)
        else:
            return False
    return False


@subroutine
def _read_quantisers(body: np.ndarray) -> int:
    """Returns a bit for each table that it defines, or -1."""
    defined = 0
    for at in range(0, len(body), 65):
        if body[at] > 3 or at + 65 > len(body):
            return -1
        defined |= 1 << body[at]
    return defined


@subroutine
def _is_ordinary(frame: np.ndarray, scan: np.ndarray, quantisers: int, codes: int) -> bool:
    """Whether the one scan holds all of an 8-bit frame, by tables that have been defined."""
    count = scan[0]
    if count not in (1, 3) or len(scan) != 4 + 2 * count or len(frame) != 6 + 3 * count:
        return False
    height, width = _pair(frame, 1), _pair(frame, 3)
    is_ordinary = min(quantisers, codes, height - 1, width - 1) >= 0
    is_ordinary &= max(height, width) <= _LONGEST_SIDE and frame[0] == 8 and frame[5] == count
    is_ordinary &= scan[-3] == 0 and scan[-2] == 63 and scan[-1] == 0
    for index in range(count):
        name, sampling, quantiser = frame[6 + 3 * index], frame[7 + 3 * index], frame[8 + 3 * index]
        dc, ac = scan[2 + 2 * index] >> 4, scan[2 + 2 * index] & 15
        is_ordinary &= name == scan[1 + 2 * index] == frame[6] + index
        is_ordinary &= sampling == 0x11 or (index == 0 and sampling in _SAMPLINGS)
        is_ordinary &= max(quantiser, dc, ac) < 4
        is_ordinary &= quantisers >> quantiser & codes >> dc & codes >> 4 + ac & 1 == 1
    return is_ordinary


@subroutine
def _is_whole_scan(
    data: np.ndarray, frame: np.ndarray, scan: np.ndarray, interval: int, tables: np.ndarray
) -> bool:
    """Whether the data holds each MCU, each restart marker, the end marker, and nothing else."""
    across, down = (frame[7] >> 4, frame[7] & 15) if scan[0] > 1 else (1, 1)
    units = -(_pair(frame, 1) // (-8 * down)) * -(_pair(frame, 3) // (-8 * across))
    selectors = np.empty(across * down + scan[0] - 1, np.int64)  # Of each block of an MCU.
    for block in range(len(selectors)):
        selectors[block] = scan[2 + 2 * max(0, block + 1 - across * down)]
    bits, at = np.empty(len(data) + huffman.OVERRUN_BYTES, np.uint8), 0
    for index, first in enumerate(range(0, units, interval or units)):
        count = min(interval or units, units - first)
        size, at = _unstuff(data, at, bits)
        marker = _EOI if first + count == units else _RST0 + index % 8
        if at > len(data) or data[at - 1] != marker:
            return False
        if not huffman.holds_units(bits, size, count, selectors, tables):
            return False
    return at == len(data)


@subroutine
def _unstuff(data: np.ndarray, at: int, bits: np.ndarray) -> tuple[int, int]:
    """Copies up to a marker, less the zero after each 0xFF. Returns how much, and where it ends."""
    size = 0
    while True:
        mark = find_byte(data, at, 0xFF)
        if mark + 1 >= len(data):
            return size, mark + 2
        copy_bytes(bits, size, data, at, mark + 1 - at)
        size, at = size + mark + 1 - at, mark + 2
        if data[mark + 1]:
            return size - 1, at


@subroutine
def _pair(data: np.ndarray, at: int) -> Any:
    return np.int64(data[at]) << 8 | np.int64(data[at + 1])
