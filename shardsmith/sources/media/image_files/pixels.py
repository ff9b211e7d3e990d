"""Decodes image files to the pixels of pictures, and resizes and encodes such arrays."""

import io

import numpy as np
from PIL import Image, ImageOps

from shardsmith.sources.media.image_files.decoding import read_unusual
from shardsmith.sources.media.image_files.opening import open_image
from shardsmith.sources.media.image_files.stored_image import BYTE_MAX, WIDE_MAX

_MODE_OF_CHANNELS = {1: "L", 3: "RGB", 4: "RGBA"}
_WIDENING_FACTOR = WIDE_MAX // BYTE_MAX
_LUMA_WEIGHTS = np.array([[0.299], [0.587], [0.114]])  # Of red, green and blue, as in Pillow.
_PNG_COMPRESS_LEVEL = 3


def image_pixels(data: bytes, channels: int, is_wide: bool = False) -> np.ndarray:
    """Returns a file's upright pixels, as height by width by channels.

    Args:
        data: The file's content.
        channels: 1, 3 or 4. Without an alpha channel, white shows through.
        is_wide: Whether to scale a file of 8 bits a channel to 16.
    """
    if unusual := read_unusual(data):
        pixels = unusual.pixels()
        if pixels.itemsize > 1:
            return _convert_wide_pixels(pixels.astype(np.uint16, copy=False), channels)
        pixels = _convert(_as_image(pixels), channels)
    else:
        with open_image(data) as image:
            pixels = _convert(ImageOps.exif_transpose(image), channels)
    return pixels.astype(np.uint16) * _WIDENING_FACTOR if is_wide else pixels


def encode_pixels(pixels: np.ndarray, image_format: str, quality: int) -> bytes:
    """Returns the content of a PNG or JPEG file. Only JPEG heeds `quality`."""
    stream = io.BytesIO()
    image = _as_image(pixels)
    image.save(stream, image_format, quality=quality, compress_level=_PNG_COMPRESS_LEVEL)
    return stream.getvalue()


def resize_pixels(pixels: np.ndarray, shape: tuple[int, int], is_mask: bool) -> np.ndarray:
    """Returns pixels at another height and width. A mask's class ids are never blended."""
    height, width = shape
    method = Image.Resampling.NEAREST if is_mask else Image.Resampling.BICUBIC
    if pixels.dtype == np.uint8 and pixels.shape[-1] > 1:
        return np.asarray(Image.fromarray(pixels).resize((width, height), method))
    # Pillow holds 16 bits and floats only in images of one channel.
    planes = [Image.fromarray(pixels[..., channel]) for channel in range(pixels.shape[-1])]
    return np.dstack([plane.resize((width, height), method) for plane in planes])


def on_white(image: Image.Image) -> Image.Image:
    """Returns an image with white behind whatever is transparent."""
    if not image.has_transparency_data:
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))


def _as_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def _convert(image: Image.Image, channels: int) -> np.ndarray:
    if channels < 4:
        image = on_white(image)
    return np.atleast_3d(image.convert(_MODE_OF_CHANNELS[channels]))


def _convert_wide_pixels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """Gives 16-bit pixels 1, 3 or 4 channels. Without alpha, white shows through."""
    if pixels.shape[-1] == channels:
        return pixels
    colour = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
    has_alpha = pixels.shape[-1] == 4
    alpha = pixels[..., 3:] if has_alpha else np.full_like(pixels[..., :1], WIDE_MAX)
    if channels == 4:
        return np.dstack([colour, alpha])
    opaque = WIDE_MAX - (WIDE_MAX - colour) * (alpha / WIDE_MAX)
    if channels == 1:
        opaque = opaque @ _LUMA_WEIGHTS
    return np.rint(opaque).astype(np.uint16)
