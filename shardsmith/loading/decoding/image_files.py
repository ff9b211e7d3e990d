"""Decodes an image file to the pixels that TensorFlow gives. The libraries release the GIL."""

import contextlib
import io
import logging
import struct
from typing import Any, TypeAlias

import imagecodecs
import numpy as np
import simplejpeg
from PIL import Image, ImageSequence

from shardsmith.loading.decoding.nesting import fits
from shardsmith.schema.types import Shape
from shardsmith.sources.media.image_files import bmp, libjpeg

_log = logging.getLogger("shardsmith")

File: TypeAlias = Any  # A memoryview, which imagecodecs takes although its annotations omit it.

# What the libraries raise for a file that they cannot read.
ERRORS = (
    ValueError,
    OSError,
    RuntimeError,
    SyntaxError,
    EOFError,
    IndexError,
    struct.error,
    Image.DecompressionBombError,
)

_JPEG = b"\xff\xd8\xff"
_PNG = b"\x89PNG"
_PNG_HEADER = struct.Struct(">16xIIBB")  # Width, height, bits and colour type.
_PNG_CHANNELS = {0: 1, 4: 2, 2: 3, 6: 4}  # By colour type, apart from palettes.
_JPEG_SPACES = {1: "GRAY", 3: "RGB"}
_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "WEBP")
_MOST_PIXELS_IN_A_BYTE = 8 * 1032  # One bit each, at the best ratio that deflate can reach.
_HARMLESS_PIXELS = 2**24  # Any file may claim this many, since WebP packs a blank image tighter.
_GREY_WEIGHTS = np.array([9797, 19234, 3737])  # As libpng has them, in 32,768ths.


def shape_of(file: File, declared: Shape) -> tuple[int, ...]:
    """Returns the shape that a file decodes to, from its header if the channels are declared."""
    if len(declared) == 3 and declared[-1]:
        height, width = _height_and_width(file)
        shape: tuple[int, ...] = (height, width, declared[-1])
    else:
        pixels = _decode(file, declared)
        shape = (*pixels.shape[:-1], declared[-1] or _png_channels(file) or pixels.shape[-1])
    _check_shape(shape, declared)
    return shape


def decode_into(file: File, out: np.ndarray) -> None:
    """Decodes a file to the shape and dtype of `out`, with no copy if the file has those too."""
    if out.dtype == np.float32:  # TFDS stores the four bytes of a float as four channels.
        out = out.view(np.uint8)
    if out.ndim == 3 and (_jpeg_into(file, out) or _png_into(file, out)):
        return
    pixels = _with_channels(_decode(file, out.shape), out.shape[-1])
    _check_shape(pixels.shape, out.shape)
    if pixels.itemsize > out.itemsize:
        pixels = pixels >> 8
    elif pixels.itemsize < out.itemsize:
        pixels = pixels * np.uint16(257 if file[:4] == _PNG else 256)  # As TensorFlow does.
    out[...] = pixels


def _check_shape(shape: tuple[int, ...], declared: Shape) -> None:
    if not fits(shape, declared):
        raise ValueError(f"its shape is {shape}, where {declared} is declared")


def _height_and_width(file: File) -> tuple[int, int]:
    """Returns the size that a header claims, unless the file is too short to be that large."""
    height = width = 0
    if file[:3] == _JPEG:
        with contextlib.suppress(ValueError, KeyError):
            height, width, _, _ = simplejpeg.decode_jpeg_header(file)
    elif file[:4] == _PNG:
        width, height, _, _ = _PNG_HEADER.unpack_from(file)
    if not height * width:
        height, width = bmp.plain_shape(file) or _open(file).size[::-1]
    if height * width > max(len(file) * _MOST_PIXELS_IN_A_BYTE, _HARMLESS_PIXELS):
        raise ValueError(f"{len(file):,} bytes cannot hold {height:,} by {width:,} pixels")
    return height, width


def _png_channels(file: File) -> int | None:
    """Returns the channels that a PNG stores, or None for a palette or another format."""
    return _PNG_CHANNELS.get(_PNG_HEADER.unpack_from(file)[-1]) if file[:4] == _PNG else None


def _open(file: File) -> Image.Image:
    try:
        return Image.open(io.BytesIO(file), formats=_PILLOW_FORMATS)
    except Image.UnidentifiedImageError:
        raise ValueError("it is no JPEG, PNG, BMP, GIF or WebP") from None


def _jpeg_into(file: File, out: np.ndarray) -> bool:
    """Decodes a flawless JPEG that needs no conversion, and tells whether the file was one."""
    if file[:3] != _JPEG or out.dtype != np.uint8 or out.shape[-1] not in _JPEG_SPACES:
        return False
    try:
        height, width, space, _ = simplejpeg.decode_jpeg_header(file)
        if (height, width) != out.shape[:2] or space in ("CMYK", "YCCK"):
            return False
        # TensorFlow uses libjpeg's fast integer DCT, and its smooth upsampling.
        simplejpeg.decode_jpeg(file, _JPEG_SPACES[out.shape[-1]], fastdct=True, buffer=out)
    except (ValueError, KeyError):
        return False
    return True


def _png_into(file: File, out: np.ndarray) -> bool:
    """Decodes a PNG that needs no conversion, and tells whether the file was one."""
    if file[:4] != _PNG:
        return False
    width, height, bits, colour_type = _PNG_HEADER.unpack_from(file)
    if (height, width, _PNG_CHANNELS.get(colour_type)) != out.shape or bits != 8 * out.itemsize:
        return False
    try:
        imagecodecs.png_decode(file, out=out[..., 0] if colour_type == 0 else out)
    except ValueError:  # A transparent colour adds a channel, for which there is no room.
        return False
    return True


def _decode(file: File, declared: Shape) -> np.ndarray:
    """Returns the pixels of any file, as grey or RGB, and with alpha if it has that."""
    _height_and_width(file)
    if file[:4] == _PNG:
        return np.atleast_3d(imagecodecs.png_decode(file))
    if bmp.plain_shape(file):
        return imagecodecs.bmp_decode(file)
    image = _open(file)
    if file[:3] == _JPEG:
        return _decode_unusual_jpeg(file, image, declared[-1])
    mode = "L" if image.mode == "L" else "RGBA" if image.mode == "RGBA" else "RGB"
    if len(declared) == 4:
        return np.stack([frame.convert("RGB") for frame in ImageSequence.Iterator(image)])
    return np.atleast_3d(image.convert(mode))


def _decode_unusual_jpeg(file: File, image: Image.Image, channels: int | None) -> np.ndarray:
    """Decodes a JPEG in CMYK, with rare subsampling, or with a flaw that TensorFlow bears with."""
    image.load()  # This refuses a file that is cut short, which simplejpeg would fill with grey.
    try:
        libjpeg.reads_to_the_end(bytes(file))
    except ValueError as complaint:
        _log.warning("A JPEG has lost some of its pixels (%s). It is used as it is.", complaint)
    is_grey = image.mode == "L" or channels == 1
    space = "CMYK" if image.mode == "CMYK" else "GRAY" if is_grey else "RGB"
    try:
        pixels = simplejpeg.decode_jpeg(file, space, fastdct=True, strict=False)
    except (ValueError, KeyError):
        return np.atleast_3d(image.convert("L" if is_grey else "RGB"))
    if space != "CMYK":
        return pixels
    light = (pixels if "adobe" in image.info else 255 - pixels).astype(np.uint16)
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def _with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Converts between grey and RGB, and drops alpha or adds an opaque one."""
    if pixels.shape[-1] == channels:
        return pixels
    colours, alpha = np.split(pixels, [3 if pixels.shape[-1] >= 3 else 1], axis=-1)
    if channels >= 3 and colours.shape[-1] == 1:
        colours = np.repeat(colours, 3, axis=-1)
    elif channels < 3 and colours.shape[-1] == 3:
        rounding = 1 << 14 if pixels.dtype == np.uint16 else 0
        colours = ((colours @ _GREY_WEIGHTS + rounding) >> 15).astype(pixels.dtype)[..., None]
    if channels in (1, 3):
        return colours
    if not alpha.shape[-1]:
        alpha = np.full_like(colours[..., :1], np.iinfo(pixels.dtype).max)
    return np.concatenate([colours, alpha], axis=-1)
