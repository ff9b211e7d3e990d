"""Checks ordinary JPEG files without the GIL, at a fraction of the cost of decoding them.

Damage shows in the segments and the Huffman codes, all of which are read here. What a decoder does
next is arithmetic that cannot fail. Only a flawless baseline file, grey or of three components, is
vouched for: on any other, a real decoder has the last word. Names follow ITU-T T.81.

These loops only ever run compiled, since as Python they would be far slower than any decoder.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.arrays import string_buffers
from shardsmith.core.intrinsics import copy_bytes, find_byte
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.sources.media.image_files import huffman

# Markers. Each follows a byte of 0xFF.
_SOF0 = 0xC0  # Start of a baseline frame.
_DHT = 0xC4  # Define Huffman tables.
_RST0 = 0xD0  # The first of the eight restart markers, which are used in turn.
_SOI = 0xD8  # Start of image.
_EOI = 0xD9  # End of image.
_SOS = 0xDA  # Start of scan.
_DQT = 0xDB  # Define quantisation tables.
_DRI = 0xDD  # Define the restart interval.
_APP0 = 0xE0  # The first of the segments for applications. It holds the JFIF header.
_APP15 = 0xEF
_COM = 0xFE  # Comment.

# Offsets in a frame header. Each component then has an id, a sampling and a quantisation table.
_FRAME_PRECISION, _FRAME_HEIGHT, _FRAME_WIDTH, _FRAME_COUNT, _FRAME_COMPONENTS = 0, 1, 3, 5, 6
# Offsets in a scan header. Each component then has an id and a selector of Huffman tables.
_SCAN_COUNT, _SCAN_COMPONENTS = 0, 1
# The columns of a survey, in the order of `Frame`.
_HEIGHT, _WIDTH, _COMPONENTS, _HAS_METADATA = range(4)

_JFIF_BYTES = 14
_QUANTISER_BYTES = 1 + 64  # An id, and a value for each coefficient.
_LONGEST_SIDE = 65_500  # libjpeg's limit.
_BLOCK_SIDE = 8
_ONE_BLOCK = 0x11  # A sampling holds an MCU's blocks across in its high half, and down in its low.
_FIRST_COMPONENT_SAMPLINGS = (0x11, 0x12, 0x21, 0x22)

# What a decoder is charged, so that 300,000 steps last for 1,000 files or 250 MB.
_STEPS_PER_FILE = 300
_BYTES_PER_STEP = 850


class Frame(NamedTuple):
    """What the headers of a flawless file say. Metadata is any segment but the JFIF header."""

    height: int
    width: int
    components: int
    has_metadata: bool


def survey(files: pa.Array) -> list[Frame | None]:
    """Returns the frame of each file that is vouched for, and None for any other.

    Until a process has met enough JPEG files to be worth compiling for, none is vouched for.
    """
    steps = _decoder_steps(files)
    if steps == 0 or not _survey.add_work(steps):
        return [None] * len(files)
    return _frames(files)


def is_flawless(data: bytes) -> bool:
    """Tells whether one file is vouched for, even if that means waiting for the compiler."""
    (frame,) = _frames(pa.array([data], pa.large_binary()))
    return frame is not None


def _frames(files: pa.Array) -> list[Frame | None]:
    rows = _survey.compiled(*string_buffers(files), huffman.new_tables())
    return [Frame._make(row) if row[_COMPONENTS] else None for row in rows.tolist()]


def _decoder_steps(files: pa.Array) -> int:
    """Estimates the work of checking the JPEG files among these with a decoder."""
    is_jpeg = pc.starts_with(files, bytes([0xFF, _SOI]))
    sizes = pc.binary_length(files).filter(is_jpeg).to_numpy()
    return max(len(sizes) * _STEPS_PER_FILE, int(sizes.sum()) // _BYTES_PER_STEP)


@kernel(steps=lambda *_: 1 << 60)  # However it is called, it is compiled.
def _survey(offsets: np.ndarray, data: np.ndarray, tables: np.ndarray) -> np.ndarray:
    """Returns a row for each file, with 0 components if the file is not vouched for."""
    rows = np.zeros((len(offsets) - 1, 4), np.int64)
    for index in range(len(rows)):
        if not _survey_file(data[offsets[index] : offsets[index + 1]], tables, rows[index]):
            rows[index, _COMPONENTS] = 0
    return rows


@subroutine
def _survey_file(file: np.ndarray, tables: np.ndarray, row: np.ndarray) -> bool:
    """Fills in a file's row of the survey, and tells whether the file is flawless."""
    if len(file) < 2 or file[0] != 0xFF or file[1] != _SOI:
        return False
    frame = np.empty(0, np.int64)
    restart_interval = 0
    quantisers = code_tables = 0  # A bit for each table defined so far, or -1 after a bad one.
    stop = 2
    while stop + 4 < len(file) and file[stop] == 0xFF:
        marker = file[stop + 1]
        start = stop + 4  # After the marker and the length.
        stop += 2 + _read_uint16(file, stop + 2)
        if not start < stop < len(file):
            return False
        if _APP0 <= marker <= _APP15 or marker == _COM:
            if marker != _APP0 or stop - start != _JFIF_BYTES:
                row[_HAS_METADATA] = 1
            continue
        body = _widen(file[start:stop])
        if marker == _DQT:
            quantisers |= _read_quantisers(body)
        elif marker == _DHT:
            code_tables |= huffman.define(body, tables)
        elif marker == _DRI and len(body) == 2:
            restart_interval = _read_uint16(body, 0)
        elif marker == _SOF0 and len(frame) == 0:
            frame = body
        elif marker == _SOS and _is_ordinary(frame, body, quantisers, code_tables):
            row[_HEIGHT] = _read_uint16(frame, _FRAME_HEIGHT)
            row[_WIDTH] = _read_uint16(frame, _FRAME_WIDTH)
            row[_COMPONENTS] = frame[_FRAME_COUNT]
            return _is_whole_scan(file[stop:], frame, body, restart_interval, tables)
        else:
            return False
    return False


@subroutine
def _widen(data: np.ndarray) -> np.ndarray:
    """Copies bytes to signed integers, since Numba makes floats of mixed signed and unsigned."""
    wide = np.empty(len(data), np.int64)
    for index in range(len(data)):
        wide[index] = data[index]
    return wide


@subroutine
def _read_quantisers(body: np.ndarray) -> int:
    """Reads a DQT segment. Returns a bit for each table that it defines, or -1 if it is bad."""
    defined = 0
    for start in range(0, len(body), _QUANTISER_BYTES):
        if body[start] >= huffman.TABLES_OF_A_KIND or start + _QUANTISER_BYTES > len(body):
            return -1
        defined |= 1 << body[start]
    return defined


@subroutine
def _is_ordinary(frame: np.ndarray, scan: np.ndarray, quantisers: int, code_tables: int) -> bool:
    """Tells whether the one scan holds all of an 8-bit frame, by tables that have been defined."""
    count = scan[_SCAN_COUNT]
    if count not in (1, 3) or quantisers < 0 or code_tables < 0:
        return False
    if len(frame) != _FRAME_COMPONENTS + 3 * count or len(scan) != _SCAN_COMPONENTS + 2 * count + 3:
        return False
    if frame[_FRAME_PRECISION] != 8 or frame[_FRAME_COUNT] != count:
        return False
    height = _read_uint16(frame, _FRAME_HEIGHT)
    width = _read_uint16(frame, _FRAME_WIDTH)
    if not (0 < height <= _LONGEST_SIDE and 0 < width <= _LONGEST_SIDE):
        return False
    if scan[-3] != 0 or scan[-2] != 63 or scan[-1] != 0:  # Coefficients 0 to 63, with all bits.
        return False

    for index in range(count):
        in_frame = _FRAME_COMPONENTS + 3 * index
        in_scan = _SCAN_COMPONENTS + 2 * index
        if not frame[in_frame] == scan[in_scan] == frame[_FRAME_COMPONENTS] + index:
            return False  # The ids do not count up, in the same order in both headers.
        sampling = frame[in_frame + 1]
        if sampling != _ONE_BLOCK and (index > 0 or sampling not in _FIRST_COMPONENT_SAMPLINGS):
            return False
        quantiser = frame[in_frame + 2]
        if quantiser >= huffman.TABLES_OF_A_KIND or not quantisers & (1 << quantiser):
            return False
        if not huffman.is_defined(scan[in_scan + 1], code_tables):
            return False
    return True


@subroutine
def _is_whole_scan(
    data: np.ndarray, frame: np.ndarray, scan: np.ndarray, restart_interval: int, tables: np.ndarray
) -> bool:
    """Tells whether the data is each MCU, each restart marker, the end marker, and no more."""
    sampling = frame[_FRAME_COMPONENTS + 1] if scan[_SCAN_COUNT] > 1 else _ONE_BLOCK
    blocks_across = sampling >> 4
    blocks_down = sampling & 15
    unit_rows = _divide_up(_read_uint16(frame, _FRAME_HEIGHT), _BLOCK_SIDE * blocks_down)
    unit_columns = _divide_up(_read_uint16(frame, _FRAME_WIDTH), _BLOCK_SIDE * blocks_across)
    unit_count = unit_rows * unit_columns
    selectors = _block_selectors(scan, blocks_across * blocks_down)

    interval = restart_interval if restart_interval else unit_count
    codes = np.empty(len(data) + huffman.OVERRUN_BYTES, np.uint8)
    position = 0
    for index, first_unit in enumerate(range(0, unit_count, interval)):
        count = min(interval, unit_count - first_unit)
        size, position = _unstuff(data, position, codes)
        marker = _EOI if first_unit + count == unit_count else _RST0 + index % 8
        if position > len(data) or data[position - 1] != marker:
            return False
        if not huffman.holds_units(codes, size, count, selectors, tables):
            return False
    return position == len(data)


@subroutine
def _block_selectors(scan: np.ndarray, first_component_blocks: int) -> np.ndarray:
    """Returns the selector of each block of an MCU. The other components have one block each."""
    selectors = np.empty(first_component_blocks + scan[_SCAN_COUNT] - 1, np.int64)
    for block in range(len(selectors)):
        component = max(0, block + 1 - first_component_blocks)
        selectors[block] = scan[_SCAN_COMPONENTS + 2 * component + 1]
    return selectors


@subroutine
def _unstuff(data: np.ndarray, position: int, codes: np.ndarray) -> tuple[int, int]:
    """Copies up to the next marker, leaving out the zero that follows each 0xFF.

    Returns:
        The number of bytes in `codes`, and the position after the marker. If there is no marker,
        that position is past the end of `data`.
    """
    size = 0
    while True:
        escape = find_byte(data, position, 0xFF)
        if escape + 1 >= len(data):
            return size, escape + 2
        length = escape + 1 - position
        copy_bytes(codes, size, data, position, length)
        size += length
        position = escape + 2
        if data[escape + 1] != 0:
            return size - 1, position


@subroutine
def _read_uint16(data: np.ndarray, position: int) -> int:
    return int(np.int64(data[position]) << 8 | np.int64(data[position + 1]))


@subroutine
def _divide_up(dividend: int, divisor: int) -> int:
    return (dividend + divisor - 1) // divisor
