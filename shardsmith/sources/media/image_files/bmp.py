"""Checks the BMP files that TensorFlow decodes rightly: uncompressed, with 24 bits a pixel."""

import struct

_FILE_HEADER_BYTES = 14
_INFO_HEADER_BYTES = (40, 52, 56, 108, 124)  # Of each version.
_HEADER = struct.Struct("<2s8xIIiiHHI")


def plain_shape(data: bytes | memoryview) -> tuple[int, int] | None:
    """The height and width of such a file. Any bytes are pixels, so only their number matters."""
    if len(data) < _HEADER.size:
        return None
    magic, start, info, width, height, planes, bits, packing = _HEADER.unpack_from(data)
    height, row = abs(height), (width * 3 + 3) // 4 * 4  # A negative height means top down.
    is_plain = (
        (magic, planes, bits, packing) == (b"BM", 1, 24, 0)
        and info in _INFO_HEADER_BYTES
        and start >= _FILE_HEADER_BYTES + info
        and min(height, width) > 0
        and len(data) == start + height * row  # TensorFlow refuses even one byte more.
    )
    return (height, width) if is_plain else None
