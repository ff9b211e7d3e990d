"""Checks an image from end to end, and says what it holds."""

import io
from typing import NamedTuple

import numpy as np
from PIL import Image

from shardsmith.errors import UnreadableFile
from shardsmith.schema.precision import LARGEST_EXACT_FLOAT64
from shardsmith.sources.media.image_files import bmp, jpeg, libjpeg
from shardsmith.sources.media.image_files.decoding import cautions_of, read_stored, read_unusual
from shardsmith.sources.media.image_files.opening import (
    SEVERAL_FRAMES,
    SIDEWAYS,
    UPRIGHT,
    declared_orientation,
    open_image,
    orientation,
    raw_mode,
)
from shardsmith.sources.media.image_files.stored_image import BYTE_MAX, StoredImage

JPEG_FORMATS = ("JPEG", "MPO")
_GREY_MODES = ("1", "L", "LA")


class StoredNumbers(NamedTuple):
    """What an image's file stores, for a feature that keeps its numbers as they are.

    Attributes:
        bands: How many numbers each pixel has.
        dtype: Their type.
        is_picture: Whether they make a picture, or the class ids of a mask.
        has_spare_bands: Whether that picture would leave some of them out.
        has_gaps: Whether the file marks any of them as no data.
        has_huge_integers: Whether float64 would round any of them.
    """

    bands: int
    dtype: np.dtype
    is_picture: bool
    has_spare_bands: bool
    has_gaps: bool
    has_huge_integers: bool


class ImageFacts(NamedTuple):
    """What an image file holds.

    Attributes:
        shape: Its height and width, once it is upright.
        channels: 1 or 3. Alpha is not counted.
        is_wide: Whether it has more than 8 bits a channel.
        is_transparent: Whether any pixel is less than opaque.
        verbatim: Its format, if TensorFlow and Pillow both decode the file rightly as it is.
        colours: The colours of a mask that is stored as colours.
        values: The distinct values of a mask, unless its pixels are colours other than grey.
        shades: The colours that a grey or palette mask shows, if `mask_colors` is set and each
            value has its own.
        is_shallow: Whether a grey mask has a value below 255 for white, as one of 1 bit does.
        numbers: What it stores. An ordinary picture has None.
        cautions: What the user must be warned of. `{name}` stands for the feature's name.
        orientation: The EXIF orientation that turns it upright.
    """

    shape: tuple[int, int]
    channels: int
    is_wide: bool
    is_transparent: bool
    verbatim: str | None
    colours: frozenset[tuple[int, int, int]] = frozenset()
    values: tuple[float, ...] = ()
    shades: frozenset[tuple[int, int, int]] = frozenset()
    is_shallow: bool = False
    numbers: StoredNumbers | None = None
    cautions: tuple[str, ...] = ()
    orientation: int = UPRIGHT


def inspect_image(data: bytes) -> ImageFacts:
    """Reads the whole of an image file, so that nothing is left for training to fail on.

    Raises:
        UnreadableFile: If it is damaged, or is no still image.
    """
    facts = _inspect_pixels(data)
    return facts if facts.verbatim else facts._replace(orientation=declared_orientation(data))


def _inspect_pixels(data: bytes) -> ImageFacts:
    if unusual := read_unusual(data):
        return _facts_of_picture(unusual)
    with open_image(data) as image:
        if image.mode == "F":
            return facts_of(read_stored(data))
        if orientation(image) in SIDEWAYS:
            shape = (image.width, image.height)
        else:
            shape = (image.height, image.width)
        channels = 1 if image.mode in _GREY_MODES else 3
        verbatim = verbatim_format(image, data)
        if verbatim in ("png", None):  # The others have been checked.
            image.draft(None, (1, 1))
            image.load()
        is_transparent = verbatim is None and _is_transparent(image)
        cautions = cautions_of(image, data)
    return ImageFacts(shape, channels, False, is_transparent, verbatim, cautions=cautions)


def _facts_of_picture(image: StoredImage) -> ImageFacts:
    """Takes one band of signed or wide integers for grey, if 16 bits hold them all."""
    facts = facts_of(image)
    is_wide_and_whole = facts.is_wide and image.gaps is None
    if facts.numbers and image.colours is None and is_wide_and_whole and image.fits_16_bit_grey:
        return facts._replace(channels=1, numbers=facts.numbers._replace(is_picture=True))
    return facts


def facts_of(image: StoredImage) -> ImageFacts:
    """Returns the facts of an image that has been decoded.

    Raises:
        UnreadableFile: If it has several frames.
    """
    values = image.bands
    if image.has_frames:
        raise UnreadableFile(
            f"{SEVERAL_FRAMES} To read them as one array of {'x'.join(map(str, values.shape))}, "
            "make it a type of number in features, such as float32."
        )
    numbers = StoredNumbers(
        bands=values.shape[-1] - image.has_alpha_apart,
        dtype=values.dtype,
        is_picture=image.colours is not None,
        has_spare_bands=image.has_spare_bands,
        has_gaps=image.gaps is not None,
        has_huge_integers=_has_huge_integers(image),
    )
    return ImageFacts(
        shape=(values.shape[0], values.shape[1]),
        channels=1 if image.is_grey else 3,
        is_wide=values.itemsize > 1,
        is_transparent=image.is_transparent,
        verbatim=None,
        numbers=numbers,
        cautions=image.cautions,
    )


def verbatim_format(image: Image.Image, data: bytes) -> str | None:
    """Returns the format of an 8-bit file that can be stored as it is. It checks a JPEG in full."""
    if image.format in JPEG_FORMATS and not _is_sound_jpeg(data):
        return None
    if orientation(image) != UPRIGHT:
        return None
    if image.mode not in ("RGB", "L") or "transparency" in image.info:
        return None
    if image.format in JPEG_FORMATS:
        return "jpeg"
    if image.format == "PNG" and raw_mode(image) == image.mode and b"eXIf" not in data:
        Image.open(io.BytesIO(data)).verify()  # Loading skips checksums that TensorFlow insists on.
        return "png"
    return "bmp" if bmp.plain_shape(data) else None


def _is_sound_jpeg(data: bytes) -> bool:
    """Tells whether TensorFlow is sure to decode a JPEG file.

    libjpeg also warns of metadata, such as a bad ICC marker, and is silent after that. The survey
    is asked then, so that a file's facts do not depend on which of the two met it first.
    """
    return libjpeg.reads_to_the_end(data) or jpeg.is_flawless(data)


def _is_transparent(image: Image.Image) -> bool:
    if not image.has_transparency_data:
        return False
    lowest_alpha, _ = image.convert("RGBA").getchannel("A").getextrema()
    return lowest_alpha != BYTE_MAX


def _has_huge_integers(image: StoredImage) -> bool:
    if image.values.dtype not in (np.int64, np.uint64):
        return False
    values = image.values if image.gaps is None else image.values[~image.gaps]
    return max(-int(values.min(initial=0)), int(values.max(initial=0))) > LARGEST_EXACT_FLOAT64
