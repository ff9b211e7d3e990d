"""Checks the BMP files that TensorFlow decodes rightly: uncompressed, with 24 bits a pixel."""

import struct
from typing import NamedTuple

_FILE_HEADER_BYTES = 14
_INFO_HEADER_BYTES = (40, 52, 56, 108, 124)  # Of each version.
_HEADER_LAYOUT = struct.Struct("<2s8xIIiiHHI")


class _Header(NamedTuple):
    """The fields that all those versions start with."""

    magic: bytes
    pixels_start: int
    info_bytes: int
    width: int
    height: int  # Negative if the rows run from the top down.
    planes: int
    bits_per_pixel: int
    compression: int


def plain_shape(data: bytes | memoryview) -> tuple[int, int] | None:
    """Returns the height and width of an uncompressed 24-bit BMP, or None for any other file.

    Any bytes are valid pixels, so it is enough to check how many there are.
    """
    if len(data) < _HEADER_LAYOUT.size:
        return None
    header = _Header._make(_HEADER_LAYOUT.unpack_from(data))
    height = abs(header.height)
    row_bytes = (header.width * 3 + 3) // 4 * 4  # Each row is padded to a multiple of 4.
    is_plain = (
        header.magic == b"BM"
        and header.planes == 1
        and header.bits_per_pixel == 24
        and header.compression == 0
        and header.info_bytes in _INFO_HEADER_BYTES
        and header.pixels_start >= _FILE_HEADER_BYTES + header.info_bytes
        and min(height, header.width) > 0
        # TensorFlow refuses even one byte more.
        and len(data) == header.pixels_start + height * row_bytes
    )
    return (height, header.width) if is_plain else None
