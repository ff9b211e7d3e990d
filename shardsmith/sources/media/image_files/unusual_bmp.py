"""Decodes the BMP files that Pillow refuses or misreads."""

import io
import struct

import numpy as np
from PIL import Image

from shardsmith.sources.media.image_files.opening import damaged, open_image
from shardsmith.sources.media.image_files.stored_image import Alpha, Colours, StoredImage
from shardsmith.sources.media.size_limit import check_size

_HEADER = struct.Struct("<2s8xIIii2xHI")
_FILE_HEADER_BYTES = 14
_SHORTEST_INFO_BYTES = 40  # OS/2's older header has other fields.
_INFO_BYTES_WITH_ALPHA = 56
_MASKS_START = 54  # They lie here in every version of the header.
_BIT_FIELDS, _ALPHA_BIT_FIELDS = 3, 6  # Kinds of compression.


def read_bmp(data: bytes) -> StoredImage | None:
    """Returns the image in a BMP file that Pillow would get wrong, or None for any other.

    Raises:
        UnreadableFile: If the file is too large, or is damaged.
    """
    if not data.startswith(b"BM") or len(data) < _MASKS_START + 4:
        return None
    _, start, info_bytes, width, height, bits, compression = _HEADER.unpack_from(data)
    if info_bytes < _SHORTEST_INFO_BYTES or width <= 0 or height == 0:
        return None
    check_size(abs(height), width)
    if bits <= 8:
        return _with_short_grey_palette(data, bits, _FILE_HEADER_BYTES + info_bytes)
    has_fields = compression in (_BIT_FIELDS, _ALPHA_BIT_FIELDS) and bits in (16, 32)
    if not has_fields or _pillow_opens(data):
        return None

    has_alpha_mask = compression == _ALPHA_BIT_FIELDS or info_bytes >= _INFO_BYTES_WITH_ALPHA
    row_bytes = (width * bits + 31) // 32 * 4
    if max(start + abs(height) * row_bytes, _MASKS_START + 16) > len(data):
        raise damaged("it is cut short")
    rows = np.frombuffer(data, np.uint8, abs(height) * row_bytes, start).reshape(-1, row_bytes)
    words = rows.view(f"<u{bits // 8}")[:, :width].astype(np.uint32)
    *masks, alpha_mask = struct.unpack_from("<4I", data, _MASKS_START)
    if has_alpha_mask and alpha_mask:
        masks.append(alpha_mask)
    return _from_bit_fields(words[::-1] if height > 0 else words, masks)  # Most run bottom up.


def _from_bit_fields(words: np.ndarray, masks: list[int]) -> StoredImage:
    """Stretches each channel to 8 bits, or to 16 if any of them has more than 8."""
    dtype = np.uint16 if max(mask.bit_count() for mask in masks) > 8 else np.uint8
    full = np.iinfo(dtype).max
    channels = [np.rint((words & mask) / max(mask, 1) * full).astype(dtype) for mask in masks]
    alpha = Alpha.STRAIGHT if len(masks) == 4 else None
    return StoredImage(np.dstack(channels), "BMP", Colours.RGB, alpha=alpha)


def _with_short_grey_palette(data: bytes, bits: int, palette_start: int) -> StoredImage | None:
    """Reads a file such as one of 8 bits a pixel that has only black and white.

    Pillow drops a grey palette, and then takes the bits of a pixel from the number of colours.
    """
    with open_image(data) as image:
        mode = image.mode
    if mode == "P" or (mode, bits) in (("1", 1), ("L", 8)):
        return None
    tinted = data[:palette_start] + b"\xff" + data[palette_start + 1 :]  # Black becomes blue.
    with open_image(tinted) as image:
        indices = np.asarray(image)
    return StoredImage(indices, "BMP", Colours.GREY, greatest=1 if mode == "1" else None)


def _pillow_opens(data: bytes) -> bool:
    try:
        Image.open(io.BytesIO(data), formats=["BMP"])
    except OSError:
        return False
    return True
