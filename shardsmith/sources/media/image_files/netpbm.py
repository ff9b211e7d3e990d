"""Reads the numbers of PGM and PPM files, which Pillow stretches, and cuts to 8 bits in colour."""

import re

import numpy as np

from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.image_files.opening import SEVERAL_FRAMES, damaged, open_image
from shardsmith.sources.media.image_files.stored_image import (
    BYTE_MAX,
    WIDE_MAX,
    Colours,
    StoredImage,
)

_PLAIN, _BINARY = (b"P2", b"P3"), (b"P5", b"P6")
_ANOTHER_IMAGE = re.compile(rb"\s*P[1-6]\s")
_COMMENT = re.compile(rb"#[^\r\n]*")


def read_netpbm(data: bytes) -> StoredImage | None:
    """Returns the image in a PGM or PPM file, or None for any other file.

    Raises:
        UnreadableFile: If the file is too large, is damaged, or holds several images.
    """
    if not data.startswith(_PLAIN + _BINARY):
        return None
    with open_image(data) as image:  # Pillow reads only the header.
        colours = Colours.RGB if image.mode == "RGB" else Colours.GREY
        (tile,) = image.tile
        if tile.codec_name == "raw":
            greatest = WIDE_MAX if image.mode == "I" else BYTE_MAX
        else:
            greatest = tile.args[-1]
        dtype = np.dtype(np.uint16 if greatest > BYTE_MAX else np.uint8)
        count = image.height * image.width * colours.bands
        if data.startswith(_PLAIN):
            values, rest = _plain_numbers(data[tile.offset :], count, greatest)
        else:
            values = np.frombuffer(data, dtype.newbyteorder(">"), count, tile.offset)
            rest = data[tile.offset + values.nbytes :]
    if _ANOTHER_IMAGE.match(rest):
        raise UnreadableFile(SEVERAL_FRAMES)
    values = values.astype(dtype).reshape(image.height, image.width, -1)
    return StoredImage(
        values if colours == Colours.RGB else values[..., 0],
        "PPM",
        colours,
        greatest=None if greatest in (BYTE_MAX, WIDE_MAX) else greatest,
    )


def _plain_numbers(text: bytes, count: int, greatest: int) -> tuple[np.ndarray, bytes]:
    """Returns the first `count` numbers of a text, and what follows them."""
    words = _COMMENT.sub(b"", text).split(maxsplit=count)
    if len(words) < count:
        raise damaged("it is cut short")
    values = np.fromiter(map(int, words[:count]), np.float64, count)
    if values.min() < 0 or values.max() > greatest:
        raise damaged(f"its values are not all from 0 to {greatest}, as its header says")
    return values, b"".join(words[count:])
