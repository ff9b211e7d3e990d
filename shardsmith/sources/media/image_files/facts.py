"""Checks an image or a mask from end to end, and says what it holds."""

import io
from typing import NamedTuple

from PIL import Image

from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.image_files import bmp, jpeg, libjpeg
from shardsmith.sources.media.image_files.opening import (
    SIDEWAYS,
    UPRIGHT,
    has_wide_channels,
    open_image,
    orientation,
    raw_mode,
)

_JPEG_FORMATS = ("JPEG", "MPO")
_GREY_MODES = ("1", "L", "LA", "I", "I;16", "I;16B", "I;16L")
_PALETTE_MODES = ("P", "PA")
_OPAQUE = 255
_MAX_MASK_COLOURS = 256


class ImageFacts(NamedTuple):
    """What an image file holds.

    Attributes:
        shape: Its height and width, once it is upright.
        channels: 1 or 3. Alpha is not counted.
        is_wide: Whether it has 16 bits a channel.
        is_transparent: Whether any pixel is less than opaque.
        verbatim: Its format, if TensorFlow and Pillow both decode the file rightly as it is.
        colours: The colours of a mask that is stored as colours.
        has_one_bit: Whether a mask has one bit a pixel.
    """

    shape: tuple[int, int]
    channels: int
    is_wide: bool
    is_transparent: bool
    verbatim: str | None
    colours: frozenset[tuple[int, int, int]] = frozenset()
    has_one_bit: bool = False


def inspect_image(data: bytes) -> ImageFacts:
    """Reads the whole of an image file, so that nothing is left for training to fail on.

    Raises:
        UnreadableFile: If it is damaged, or is no still image of 8 or 16 bits.
    """
    with open_image(data) as image:
        if orientation(image) in SIDEWAYS:
            shape = (image.width, image.height)
        else:
            shape = (image.height, image.width)
        channels = 1 if image.mode in _GREY_MODES else 3
        is_wide = has_wide_channels(image)
        verbatim = _verbatim_format(image, data)
        if verbatim == "png":  # Loading passes over checksums that TensorFlow insists on.
            Image.open(io.BytesIO(data)).verify()
        if verbatim in ("png", None):  # The others have been checked.
            image.draft(None, (1, 1))
            image.load()
        if not _fits_16_bits(image):
            raise UnreadableFile(
                "its values are floats, or too wide for 16 bits. "
                "Read it as a grid: name it in pairs, and make it float32 in features."
            )
        is_transparent = verbatim is None and _is_transparent(image)
    return ImageFacts(shape, channels, is_wide, is_transparent, verbatim)


def inspect_mask(data: bytes) -> ImageFacts:
    """Reads the whole of a mask's file, and finds its colours if it has no class ids.

    Raises:
        UnreadableFile: If it is no sound image, or its classes cannot be told apart.
    """
    facts = inspect_image(data)
    with open_image(data) as image:
        if image.format == "JPEG":
            raise UnreadableFile(
                "JPEG blurs class ids. Save masks as PNG, or make it an image in features."
            )
        if image.mode in ("RGBA", "LA") and _has_class_in_alpha(image):
            raise UnreadableFile("its classes differ only in alpha. Save that channel as the mask.")
        if image.mode in _GREY_MODES or image.mode in _PALETTE_MODES:
            return facts._replace(has_one_bit=image.mode == "1")
        histogram = image.convert("RGB").getcolors(_MAX_MASK_COLOURS)
    if histogram is None:
        raise UnreadableFile(
            f"it has over {_MAX_MASK_COLOURS} colours, too many for a mask. "
            "If it is a picture, make it an image in features."
        )
    return facts._replace(colours=frozenset(colour for _, colour in histogram))


def _verbatim_format(image: Image.Image, data: bytes) -> str | None:
    """Returns the format of a file that can be stored as it is. It checks any JPEG in full."""
    if image.format in _JPEG_FORMATS and not _is_sound_jpeg(data):
        return None
    if orientation(image) != UPRIGHT or has_wide_channels(image):
        return None
    if image.mode not in ("RGB", "L") or "transparency" in image.info:
        return None
    if image.format in _JPEG_FORMATS:
        return "jpeg"
    if image.format == "PNG":
        return "png" if raw_mode(image) == image.mode and b"eXIf" not in data else None
    return "bmp" if bmp.plain_shape(data) else None


def _is_sound_jpeg(data: bytes) -> bool:
    """Tells whether TensorFlow is sure to decode a JPEG file.

    libjpeg also warns of metadata, such as a bad ICC marker, and is silent after that. The survey
    is asked then, so that a file's facts do not depend on which of the two met it first.
    """
    return libjpeg.reads_to_the_end(data) or jpeg.is_flawless(data)


def _fits_16_bits(image: Image.Image) -> bool:
    if image.mode == "I":
        lowest, highest = image.getextrema()
        return lowest >= 0 and highest < 1 << 16
    return image.mode != "F"


def _is_transparent(image: Image.Image) -> bool:
    if not image.has_transparency_data:
        return False
    lowest_alpha, _ = image.convert("RGBA").getchannel("A").getextrema()
    return lowest_alpha != _OPAQUE


def _has_class_in_alpha(mask: Image.Image) -> bool:
    """Tells whether some colour is clear in one place and visible in another."""
    histogram = mask.getcolors(_MAX_MASK_COLOURS**2) or []
    clear_colours = {pixel[:-1] for _, pixel in histogram if pixel[-1] == 0}
    visible_colours = {pixel[:-1] for _, pixel in histogram if pixel[-1] != 0}
    return not clear_colours.isdisjoint(visible_colours)
