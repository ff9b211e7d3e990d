"""Checks a mask from end to end, and says whether it holds class ids, colours or other numbers."""

import numpy as np
from PIL import Image

from shardsmith.core import arrays
from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.image_files.decoding import read_stored
from shardsmith.sources.media.image_files.facts import (
    JPEG_FORMATS,
    ImageFacts,
    facts_of,
    verbatim_format,
)
from shardsmith.sources.media.image_files.opening import open_image
from shardsmith.sources.media.image_files.stored_image import (
    BYTE_MAX,
    Alpha,
    Colours,
    StoredImage,
)

MAX_COLOURS = 256
_MAX_VALUES = 1 << 16  # Only floats have more, and those are then no classes.
_BLURRED = "lossy compression may have blurred the class ids of {name!r}. Save masks as PNG."
_INVERTED = (
    "0 is declared to be white, so the ids of {name!r} count from black, and are the reverse of "
    "the stored numbers. To have those numbers, set features to {name}=uint8."
)
_ALPHA_LEFT_OUT = (
    "pixels of one colour differ in alpha, and are one class in {name!r}. "
    "If alpha tells classes apart, save that channel as the mask."
)


def inspect_mask(
    data: bytes, has_listed_values: bool = False, finds_shades: bool = False
) -> ImageFacts:
    """Reads the whole of a mask's file, and finds its values or its colours.

    Args:
        data: The file.
        has_listed_values: Whether any one band holds classes, even of floats or negative numbers.
        finds_shades: Whether to find the colours of a grey or palette file too.

    Raises:
        UnreadableFile: If it is no sound image, or its classes cannot be told apart.
    """
    image = read_stored(data)
    if image.format in JPEG_FORMATS:
        raise UnreadableFile(
            "JPEG blurs class ids. Save masks as PNG, or make it an image in features."
        )
    facts = facts_of(image)
    is_mask = _holds_classes(image) or (has_listed_values and image.bands.shape[-1] == 1)
    numbers = facts.numbers and facts.numbers._replace(is_picture=is_mask)
    if not is_mask:
        return facts._replace(numbers=numbers)
    colours = _colours_in(image) if has_colours(image) else frozenset()
    is_grey = all(red == green == blue for red, green, blue in colours)
    values = _values_in(mask_ids(image)) if is_grey else ()
    may_show_classes = finds_shades and not colours and not facts.is_wide and image.colours
    shades = _colours_in(image) if may_show_classes else frozenset()
    return facts._replace(
        verbatim=_verbatim_format(image, data) if not facts.is_wide else None,
        colours=colours,
        values=values,
        shades=shades if len(shades) == len(values) else frozenset(),
        is_shallow=image.is_grey and (image.greatest or BYTE_MAX) < BYTE_MAX,
        numbers=numbers,
        cautions=facts.cautions + _cautions_of(image),
    )


def has_colours(image: StoredImage) -> bool:
    """Tells whether a mask's pixels are colours, though they may all be grey."""
    return image.colours in (Colours.RGB, Colours.CMYK)


def mask_colours(image: StoredImage) -> np.ndarray:
    """Returns the red, green and blue that a mask shows, in 8 bits."""
    pixels = image.pixels()[..., :3]
    pixels = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
    return pixels if pixels.dtype == np.uint8 else (pixels >> 8).astype(np.uint8)


def mask_ids(image: StoredImage) -> np.ndarray:
    """Returns the ids of a mask that is grey or has a palette, by height, width and one channel."""
    if image.colours == Colours.CMYK or image.alpha == Alpha.PREMULTIPLIED:
        return image.pixels()[..., :1]
    if image.colours == Colours.WHITE_IS_ZERO:
        return (image.greatest or BYTE_MAX) - image.bands[..., :1]
    return image.bands[..., :1]


def _holds_classes(image: StoredImage) -> bool:
    """Tells whether a file's values could all be class ids, or colours of 8 bits."""
    values = image.bands
    if image.colours is None:
        return image.fits_16_bit_grey
    if not has_colours(image) or values.dtype == np.uint8:
        return True
    pixels = image.pixels()[..., :3]
    low_bytes = pixels & BYTE_MAX
    is_widened = (low_bytes == 0) | (low_bytes == pixels >> 8)
    return bool(is_widened.all() or (pixels == pixels[..., :1]).all())


def _verbatim_format(image: StoredImage, data: bytes) -> str | None:
    if image.format != "PNG":  # No other file of one channel is stored as it is.
        return None
    with open_image(data) as opened:
        return verbatim_format(opened, data)


def _values_in(ids: np.ndarray) -> tuple[float, ...]:
    """Returns the distinct values. Masks have long runs, so it sorts only the start of each."""
    starts = []
    for rows in arrays.stripes(ids):
        flat = ids[rows].ravel()
        starts += [flat[:1], np.unique(flat[1:][flat[1:] != flat[:-1]])]
    return tuple(np.unique(np.concatenate(starts))[:_MAX_VALUES].tolist())


def _colours_in(image: StoredImage) -> frozenset[tuple[int, int, int]]:
    histogram = Image.fromarray(mask_colours(image)).getcolors(MAX_COLOURS)
    if histogram is None:
        raise UnreadableFile(
            f"it has over {MAX_COLOURS} colours, too many for a mask. "
            "If it is a picture, make it an image in features."
        )
    return frozenset(colour for _, colour in histogram)


def _cautions_of(image: StoredImage) -> tuple[str, ...]:
    applies = {
        _BLURRED: image.is_lossy,
        _INVERTED: image.colours == Colours.WHITE_IS_ZERO,
        _ALPHA_LEFT_OUT: _varies_in_alpha(image),
    }
    return tuple(caution for caution in applies if applies[caution])


def _varies_in_alpha(image: StoredImage) -> bool:
    """Tells whether some colour has several degrees of alpha.

    Raises:
        UnreadableFile: If some colour is clear in one place and visible in another.
    """
    if image.alpha == Alpha.KEYED or not image.is_transparent:
        return False
    pixels = np.ascontiguousarray(image.pixels(), np.uint16)
    distinct = np.unique(pixels.view(np.uint64)).view(np.uint16).reshape(-1, 4).tolist()
    clear = {tuple(colour) for *colour, alpha in distinct if alpha == 0}
    visible = [tuple(colour) for *colour, alpha in distinct if alpha != 0]
    if not clear.isdisjoint(visible):
        raise UnreadableFile("its classes differ only in alpha. Save that channel as the mask.")
    return len(set(visible)) < len(visible)
