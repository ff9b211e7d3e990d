"""Decodes image files to arrays, and resizes and encodes such arrays."""

import io

import numpy as np
from PIL import Image, ImageOps

from shardsmith.sources.media.image_files.opening import (
    WIDE_COLOUR,
    has_wide_channels,
    open_image,
    raw_mode,
)

_MODE_OF_CHANNELS = {1: "L", 3: "RGB", 4: "RGBA"}
_WIDE_MAX = 0xFFFF
_WIDENING_FACTOR = _WIDE_MAX // 0xFF
_LUMA_WEIGHTS = np.array([[0.299], [0.587], [0.114]])  # Of red, green and blue, as in Pillow.
_PNG_COMPRESS_LEVEL = 3


def image_pixels(data: bytes, channels: int, is_wide: bool = False) -> np.ndarray:
    """Returns a file's upright pixels, as height by width by channels.

    Args:
        data: The file's content.
        channels: 1, 3 or 4. Without an alpha channel, white shows through.
        is_wide: Whether to scale a file of 8 bits a channel to 16.
    """
    with open_image(data) as image:
        if has_wide_channels(image):
            return _convert_wide_pixels(_read_wide_pixels(image, data), channels)
        image = ImageOps.exif_transpose(image)
        if channels < 4 and image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        pixels = np.atleast_3d(image.convert(_MODE_OF_CHANNELS[channels]))
    return pixels.astype(np.uint16) * _WIDENING_FACTOR if is_wide else pixels


def stored_values(data: bytes) -> np.ndarray:
    """Returns the numbers in a file, upright: a palette's indices, and 0 and 1 for single bits."""
    with open_image(data) as image:
        image = ImageOps.exif_transpose(image)
        if image.mode in ("LA", "PA"):
            image = image.getchannel(0)
        values = np.asarray(image)
    return (values != 0).astype(np.uint8) if values.dtype == bool else values


def encode_pixels(pixels: np.ndarray, image_format: str, quality: int) -> bytes:
    """Returns the content of a PNG or JPEG file. Only JPEG heeds `quality`."""
    stream = io.BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.save(stream, image_format, quality=quality, compress_level=_PNG_COMPRESS_LEVEL)
    return stream.getvalue()


def resize_pixels(pixels: np.ndarray, shape: tuple[int, int], is_mask: bool) -> np.ndarray:
    """Returns pixels at another height and width. A mask's class ids are never blended."""
    height, width = shape
    method = Image.Resampling.NEAREST if is_mask else Image.Resampling.BICUBIC
    if pixels.dtype == np.uint8 and pixels.shape[-1] > 1:
        return np.asarray(Image.fromarray(pixels).resize((width, height), method))
    # Pillow holds 16 bits only in images of one channel.
    planes = [Image.fromarray(pixels[..., channel]) for channel in range(pixels.shape[-1])]
    return np.dstack([plane.resize((width, height), method) for plane in planes])


def _read_wide_pixels(image: Image.Image, data: bytes) -> np.ndarray:
    """Returns all 16 bits of each channel.

    Pillow keeps only the high bytes of colour. Told the other byte order, it keeps the low.
    """
    packing = WIDE_COLOUR.fullmatch(raw_mode(image))
    if packing is None:
        return np.atleast_3d(ImageOps.exif_transpose(image)).astype(np.uint16)
    high_bytes = np.asarray(ImageOps.exif_transpose(image))
    if packing["bands"] == "LA":  # Its four bytes fit the four channels as they are.
        low_bytes = _decode_as(data, "RGBA")[..., [1, 1, 1, 3]]
    else:
        other_order = "L" if packing["byte_order"] == "B" else "B"
        low_bytes = _decode_as(data, f"{packing['bands']};16{other_order}")
    return high_bytes.astype(np.uint16) << 8 | low_bytes


def _decode_as(data: bytes, mode: str) -> np.ndarray:
    """Decodes a file as if its pixels were packed in another raw mode."""
    image = Image.open(io.BytesIO(data))
    image.tile = [
        tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))
        for tile in image.tile
    ]
    return np.asarray(ImageOps.exif_transpose(image))


def _convert_wide_pixels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Does for 16 bits what Pillow's `convert` does for 8."""
    colour = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
    has_alpha = pixels.shape[-1] == 4
    alpha = pixels[..., 3:] if has_alpha else np.full_like(pixels[..., :1], _WIDE_MAX)
    if channels == 4:
        return np.dstack([colour, alpha])
    on_white = _WIDE_MAX - (_WIDE_MAX - colour) * (alpha / _WIDE_MAX)
    if channels == 1:
        on_white = on_white @ _LUMA_WEIGHTS
    return np.rint(on_white).astype(np.uint16)
