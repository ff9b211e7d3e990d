"""Checks image files, and gives their pixels as a viewer shows them."""

import contextlib
import functools
import io
import math
import re
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from PIL import ExifTags, Image, ImageOps

from shardsmith.core import arrays
from shardsmith.errors import short_repr
from shardsmith.sources.media.image_files import bmp, jpeg, libjpeg

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"}
    | {".ppm", ".pgm", ".pbm"}
)
MAX_PIXELS = 170_000_000  # TensorFlow decodes up to 2**29 bytes, which is 179 million RGB pixels.

_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
_JPEG_FORMATS = ("JPEG", "MPO")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L")
_WIDE_COLOUR = re.compile(r"(RGB|RGBA|LA);16([BLN])")
_MODE_OF_CHANNELS = {1: "L", 3: "RGB", 4: "RGBA"}
_MOST_MASK_COLOURS = 256


class UnreadableFile(Exception):
    """A file cannot be used. The message says why, and how to mend it."""


class ImageFacts(NamedTuple):
    """What an image file holds."""

    shape: tuple[int, int]  # Height and width, upright.
    channels: int  # 1 or 3, alpha aside.
    is_wide: bool  # Has 16 bits a channel.
    is_transparent: bool
    verbatim: str | None  # Its format, if TensorFlow and Pillow both decode the file rightly.
    colours: frozenset[tuple[int, int, int]] = frozenset()  # Of a mask that is stored as colours.
    has_one_bit: bool = False  # Of a mask.


def inspect_image(data: bytes) -> ImageFacts:
    """Reads the whole file, so that nothing is left for training to fail on."""
    with _opened(data) as image:
        turn = _orientation(image)
        shape = image.size if turn > 4 else image.size[::-1]
        is_wide = _is_wide(image)
        is_whole = image.format not in _JPEG_FORMATS or libjpeg.reads_to_the_end(data)
        verbatim = _verbatim_format(image, data) if is_whole and turn == 1 and not is_wide else None
        channels = 1 if image.mode in _GREY_MODES else 3
        if verbatim == "png":  # Loading passes over checksums that TensorFlow insists on.
            Image.open(io.BytesIO(data)).verify()
        if verbatim in ("png", None):  # The others have been checked.
            image.draft(None, (1, 1))
            image.load()
        if image.mode == "F" or (image.mode == "I" and not _fits_16_bits(image)):
            raise UnreadableFile(
                "its values are floats, or too wide for 16 bits. "
                "Read it as a grid: name it in pairs, and make it float32 in features."
            )
        is_transparent = (
            not verbatim
            and image.has_transparency_data
            and image.convert("RGBA").getchannel("A").getextrema()[0] != 255
        )
    return ImageFacts(shape, channels, is_wide, is_transparent, verbatim)


def ordinary_pictures(files: pa.Array) -> list[ImageFacts | None]:
    """What `inspect_image` would say of flawless JPEG and BMP files, sooner. None for others."""
    contents = arrays.memoryviews_of(files)
    if not any(content[:2] == b"\xff\xd8" for content in contents):  # Spares compiling.
        return [*map(_ordinary_bmp, contents)]
    return [
        _ordinary_jpeg(content, *facts) or _ordinary_bmp(content)
        for content, facts in zip(contents, jpeg.survey(files).tolist(), strict=True)
    ]


def _ordinary_jpeg(
    data: memoryview, height: int, width: int, channels: int, has_metadata: int
) -> ImageFacts | None:
    if not channels or height * width > MAX_PIXELS or (has_metadata and not _is_upright(data)):
        return None
    return _ordinary(height, width, channels, "jpeg")


def _is_upright(data: memoryview) -> bool:
    with contextlib.suppress(UnreadableFile), _opened(data.tobytes()) as image:
        return _orientation(image) == 1
    return False


def _ordinary_bmp(data: memoryview) -> ImageFacts | None:
    shape = bmp.plain_shape(data)
    return _ordinary(*shape, 3, "bmp") if shape and math.prod(shape) <= MAX_PIXELS else None


@functools.lru_cache(maxsize=4096)  # Files that are alike share one.
def _ordinary(height: int, width: int, channels: int, image_format: str) -> ImageFacts:
    return ImageFacts((height, width), channels, False, False, image_format)


def inspect_mask(data: bytes) -> ImageFacts:
    picture = inspect_image(data)
    with _opened(data) as image:
        if image.format == "JPEG":
            raise UnreadableFile(
                "JPEG blurs class ids. Save masks as PNG, or make it an image in features."
            )
        if image.mode in ("RGBA", "LA") and _hides_a_class(image):
            raise UnreadableFile("its classes differ only in alpha. Save that channel as the mask.")
        if image.mode in (*_GREY_MODES, "P", "PA"):
            return picture._replace(has_one_bit=image.mode == "1")
        counts = image.convert("RGB").getcolors(_MOST_MASK_COLOURS)
    if counts is None:
        raise UnreadableFile(
            f"it has over {_MOST_MASK_COLOURS} colours, too many for a mask. "
            "If it is a picture, make it an image in features."
        )
    return picture._replace(colours=frozenset(colour for _, colour in counts))


def _hides_a_class(mask: Any) -> bool:
    """Whether some colour is both clear and visible."""
    pixels = [pixel for _, pixel in mask.getcolors(_MOST_MASK_COLOURS**2) or ()]
    clear = {pixel[:-1] for pixel in pixels if not pixel[-1]}
    return any(pixel[-1] and pixel[:-1] in clear for pixel in pixels)


def image_pixels(data: bytes, channels: int, is_wide: bool = False) -> np.ndarray:
    """Height by width by channels. Without an alpha channel, white shows through."""
    with _opened(data) as image:
        if _is_wide(image):
            return _with_channels(_wide_pixels(image, data), channels)
        image = ImageOps.exif_transpose(image)
        if channels < 4 and image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        pixels = np.atleast_3d(image.convert(_MODE_OF_CHANNELS[channels]))
    return pixels.astype(np.uint16) * 257 if is_wide else pixels


def stored_values(data: bytes) -> np.ndarray:
    """The numbers in the file, upright: a palette's indices, and 0 and 1 for single bits."""
    with _opened(data) as image:
        image = ImageOps.exif_transpose(image)
        values = np.asarray(image.getchannel(0) if image.mode in ("LA", "PA") else image)
    return (values != 0).astype(np.uint8) if values.dtype == bool else values


def encoded(pixels: np.ndarray, image_format: str, quality: int) -> bytes:
    stream = io.BytesIO()
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.save(stream, image_format, quality=quality, compress_level=3)
    return stream.getvalue()


def resized(pixels: np.ndarray, shape: tuple[int, int], is_mask: bool) -> np.ndarray:
    method = Image.Resampling.NEAREST if is_mask else Image.Resampling.BICUBIC
    if pixels.dtype == np.uint8 and pixels.shape[-1] > 1:
        return np.asarray(Image.fromarray(pixels).resize(shape[::-1], method))
    planes = [Image.fromarray(pixels[..., channel]) for channel in range(pixels.shape[-1])]
    return np.dstack([plane.resize(shape[::-1], method) for plane in planes])


@contextlib.contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    too_large = f"it has more than the limit of {MAX_PIXELS:,} pixels. Cut it up, or shrink it."
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise UnreadableFile(too_large)
        # A phone's MPO is a JPEG with previews after it.
        if image.format != "MPO" and getattr(image, "is_animated", False):
            raise UnreadableFile("it has several frames. Save each as a file of its own.")
        yield image
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableFile(too_large) from None
    except Image.UnidentifiedImageError:
        content = f"it begins {short_repr(data[:24])}" if data else "it is empty"
        raise UnreadableFile(f"not an image: {content}. Fetch it again, or remove it.") from None
    except (OSError, SyntaxError, ValueError, EOFError, IndexError, struct.error) as error:
        raise UnreadableFile(f"damaged ({error}). Fetch it again, or remove it.") from None


def _orientation(image: Any) -> int:
    if image.format == "TIFF" or not image.info.keys() & {"exif", "xmp"}:
        return 1  # Pillow turns a TIFF itself.
    turn = image.getexif().get(ExifTags.Base.Orientation)
    return turn if turn in range(1, 9) else 1


def _verbatim_format(image: Any, data: bytes) -> str | None:
    if image.mode not in ("RGB", "L") or "transparency" in image.info:
        return None
    if image.format in _JPEG_FORMATS:
        return "jpeg"
    if image.format == "PNG":
        return "png" if _raw_mode(image) == image.mode and b"eXIf" not in data else None
    return "bmp" if bmp.plain_shape(data) else None


def _raw_mode(image: Any) -> str:
    """How the file packs a pixel."""
    arguments = image.tile[0].args if image.tile else ""
    return arguments if isinstance(arguments, str) else str(arguments[0])


def _is_wide(image: Any) -> bool:
    return image.mode.startswith("I") or _WIDE_COLOUR.fullmatch(_raw_mode(image)) is not None


def _fits_16_bits(image: Any) -> bool:
    low, high = image.getextrema()
    return low >= 0 and high < 1 << 16


def _wide_pixels(image: Any, data: bytes) -> np.ndarray:
    """Pillow keeps only the high bytes of colour. Told the other byte order, it keeps the low."""
    packing = _WIDE_COLOUR.fullmatch(_raw_mode(image))
    if packing is None:
        return np.atleast_3d(ImageOps.exif_transpose(image)).astype(np.uint16)
    again: Any = Image.open(io.BytesIO(data))
    is_grey = packing[1] == "LA"  # Its four bytes fit the four channels as they are.
    swapped = "RGBA" if is_grey else f"{packing[1]};16{'L' if packing[2] == 'B' else 'B'}"
    again.tile = [
        tile._replace(args=swapped if isinstance(tile.args, str) else (swapped, *tile.args[1:]))
        for tile in again.tile
    ]
    high, low = (np.asarray(ImageOps.exif_transpose(each)) for each in (image, again))
    return high.astype(np.uint16) << 8 | (low[..., [1, 1, 1, 3]] if is_grey else low)


def _with_channels(pixels: np.ndarray, channels: int) -> np.ndarray:
    """What Pillow's `convert` does, for 16 bits."""
    full = np.iinfo(np.uint16).max
    colour = np.broadcast_to(pixels[..., :3], (*pixels.shape[:2], 3))
    alpha = pixels[..., 3:] if pixels.shape[-1] == 4 else np.full_like(pixels[..., :1], full)
    if channels == 4:
        return np.dstack([colour, alpha])
    seen = full - (full - colour) * (alpha / full)
    grey = seen @ np.array([[0.299], [0.587], [0.114]]) if channels == 1 else seen
    return np.rint(grey).astype(np.uint16)
