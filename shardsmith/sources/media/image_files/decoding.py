"""Reads the numbers that an image file stores, each format with a library that keeps them."""

import dataclasses
import io
import re

import numpy as np
from PIL import Image, ImageOps

from shardsmith.sources.media.image_files.netpbm import read_netpbm
from shardsmith.sources.media.image_files.opening import open_image, raw_mode
from shardsmith.sources.media.image_files.stored_image import (
    BYTE_MAX,
    WIDE_MAX,
    Alpha,
    Colours,
    StoredImage,
)
from shardsmith.sources.media.image_files.tiff import read_tiff
from shardsmith.sources.media.image_files.unusual_bmp import read_bmp

_WIDE_PNG = re.compile(rb"\x89PNG.{8}IHDR.{8}\x10", re.DOTALL)  # The last byte is its depth.
_SHALLOW_GREY = re.compile(r"L;(?P<bits>[24])")  # As a raw mode.
_DEEP_AVIF = re.compile(rb"av1C\x81.[\x40-\x7f\xc0-\xff]", re.DOTALL)  # Has `high_bitdepth` set.
_AVIF_HEADER_BYTES = 4096
_COLOURS_OF_MODE = {
    **dict.fromkeys(["1", "L", "LA"], Colours.GREY),
    **dict.fromkeys(["P", "PA"], Colours.PALETTE),
    **dict.fromkeys(["RGB", "RGBA"], Colours.RGB),
    "CMYK": Colours.CMYK,
}
_CUT_TO_8_BITS = (
    "an AVIF of 10 or 12 bits a channel was cut to 8 for {name!r}. "
    "To keep them, save it as a 16-bit PNG or TIFF."
)


def read_unusual(data: bytes) -> StoredImage | None:
    """Returns the image in a file whose picture Pillow could misread, or None for any other.

    Raises:
        UnreadableFile: If such a file cannot be read.
    """
    return read_tiff(data) or read_bmp(data) or read_netpbm(data) or _read_wide_png(data)


def read_stored(data: bytes) -> StoredImage:
    """Returns the image in any file: a palette's indices, and 0 and 1 for single bits.

    Raises:
        UnreadableFile: If it cannot be read.
    """
    if unusual := read_unusual(data):
        return unusual
    with open_image(data) as image:
        return dataclasses.replace(
            _from_pillow(image), is_lossy=_is_lossy(image, data), cautions=cautions_of(image, data)
        )


def cautions_of(image: Image.Image, data: bytes) -> tuple[str, ...]:
    """Returns a warning for anything that Pillow loses of a file."""
    is_cut = image.format == "AVIF" and _DEEP_AVIF.search(data, 0, _AVIF_HEADER_BYTES)
    return (_CUT_TO_8_BITS,) if is_cut else ()


def _from_pillow(image: Image.Image) -> StoredImage:
    file_format, shallow = image.format, _SHALLOW_GREY.match(raw_mode(image))
    image = ImageOps.exif_transpose(image)
    if image.mode in ("LAB", "YCbCr"):
        image = image.convert("RGB")
    values, greatest = np.asarray(image), None
    if image.mode == "1":
        values, greatest = (values != 0).astype(np.uint8), 1
    elif shallow:  # Pillow has stretched it.
        greatest = (1 << int(shallow["bits"])) - 1
        values = values // (BYTE_MAX // greatest)

    colours = _COLOURS_OF_MODE.get(image.mode)
    alpha = Alpha.STRAIGHT if image.mode in ("LA", "PA", "RGBA") else None
    if colours and not alpha and image.has_transparency_data:
        values, alpha = np.dstack([values, image.convert("RGBA").getchannel("A")]), Alpha.KEYED
    return StoredImage(values, file_format, colours, greatest, alpha, _palette(image))


def _palette(image: Image.Image) -> np.ndarray | None:
    if image.mode not in ("P", "PA"):
        return None
    return np.resize(np.array(image.getpalette() or [0], np.uint8), (256, 3))


def _is_lossy(image: Image.Image, data: bytes) -> bool:
    if image.format == "WEBP":
        return b"VP8L" not in data  # The chunk of a lossless image.
    return image.format in ("JPEG", "MPO", "AVIF")


def _read_wide_png(data: bytes) -> StoredImage | None:
    """Returns all 16 bits of each channel.

    Pillow keeps only the high bytes of colour. Told the other byte order, it keeps the low.
    """
    if not _WIDE_PNG.match(data):
        return None
    with open_image(data) as image:
        bands = raw_mode(image).partition(";")[0]
        values = np.asarray(ImageOps.exif_transpose(image)).astype(np.uint16)
        if bands == "LA":  # Its four bytes fit the four channels as they are.
            values = values[..., [0, 3]] << 8 | _decode_as(data, "RGBA")[..., [1, 3]]
        elif bands != "I":
            values = values << 8 | _decode_as(data, f"{bands};16L")
        clear_colour = image.info.get("transparency")

    alpha = Alpha.STRAIGHT if bands in ("LA", "RGBA") else None
    if clear_colour is not None and alpha is None:
        is_visible = (np.atleast_3d(values) != clear_colour).any(axis=-1)
        values, alpha = np.dstack([values, is_visible * np.uint16(WIDE_MAX)]), Alpha.KEYED
    colours = Colours.RGB if bands.startswith("RGB") else Colours.GREY
    return StoredImage(values, "PNG", colours, alpha=alpha)


def _decode_as(data: bytes, mode: str) -> np.ndarray:
    """Decodes a PNG as if its pixels were packed in another raw mode."""
    image = Image.open(io.BytesIO(data))
    image.tile = [tile._replace(args=mode) for tile in image.tile]
    return np.asarray(ImageOps.exif_transpose(image))
