"""Says what the tags of a TIFF's page declare: colours, alpha, orientation and no data."""

import contextlib
import dataclasses
import re
from typing import Any

import numpy as np

from shardsmith.sources.media.image_files.opening import MIRRORED, SIDEWAYS, UPRIGHT, UPSIDE_DOWN
from shardsmith.sources.media.image_files.stored_image import BYTE_MAX, Alpha, Colours, StoredImage

_UNSIGNED = 1  # A value of SampleFormat.
_YCBCR, _LAB = 6, 8  # Values of PhotometricInterpretation, as are the first keys below.
_COLOURS_BY_KIND_AND_BITS = {
    **{(0, bits): Colours.WHITE_IS_ZERO for bits in range(1, 9)},
    **{(0, bits): Colours.GREY for bits in range(9, 17)},  # These are measurements, not ink.
    **{(1, bits): Colours.GREY for bits in range(1, 17)},
    **{(2, bits): Colours.RGB for bits in range(1, 17)},
    **{(3, bits): Colours.PALETTE for bits in range(1, 9)},
    **{(5, bits): Colours.CMYK for bits in (8, 16)},
    (_YCBCR, 8): Colours.RGB,  # The JPEG decoder has converted it.
}
_ALPHAS = {1: Alpha.PREMULTIPLIED, 2: Alpha.STRAIGHT, 999: Alpha.STRAIGHT}  # The last is Corel's.
_SCALING = re.compile(r'role="(scale|offset)"[^>]*>([^<]+)<')


def with_colours(image: StoredImage, page: Any) -> StoredImage:
    """Adds how the bands make a picture, unless they are only data."""
    bits = page.bitspersample
    colours = _COLOURS_BY_KIND_AND_BITS.get((page.photometric, bits))
    if colours is None or page.sampleformat != _UNSIGNED or page.samplesperpixel < colours.bands:
        return image
    has_extra_bands = page.samplesperpixel > colours.bands
    picture = dataclasses.replace(
        image,
        colours=colours,
        greatest=(1 << bits) - 1 if bits < 8 else None,
        alpha=_alpha(page, colours) if has_extra_bands and bits in (8, 16) else None,
        palette=_palette(page) if colours == Colours.PALETTE else None,
    )
    # Satellite scenes call their first band grey, and all the others extra.
    return image if picture.is_grey and picture.has_spare_bands else picture


def needs_pillow(page: Any) -> bool:
    """Tells whether a picture has colours or a compression that only Pillow turns into RGB."""
    if compression(page) in ("OJPEG", "THUNDERSCAN"):
        return True
    if page.photometric == _YCBCR:
        is_converted = compression(page) == "JPEG" and page.shaped[-1] == 3
        return page.bitspersample == 8 and not is_converted
    return page.photometric == _LAB and page.bitspersample == 8


def compression(page: Any) -> str:
    """Returns the name of a page's compression, or its number if it has no name."""
    return str(getattr(page.compression, "name", page.compression))


def is_lossy(page: Any) -> bool:
    """Tells whether a page is compressed as JPEG."""
    return compression(page) == "JPEG"


def no_data_value(page: Any) -> float | None:
    """Returns the value of GDAL's tag. `tifffile` gives 0 if that is absent or has an odd form."""
    text = str(page.tags.valueof("GDAL_NODATA", "")).replace(",", ".")
    for parse in (int, float):
        with contextlib.suppress(ValueError):
            return parse(text)
    return None


def is_scaled(page: Any) -> bool:
    """Tells whether GDAL's metadata says to multiply the numbers, or to add to them."""
    declared = _SCALING.findall(str(page.tags.valueof("GDAL_METADATA", "")))
    return any(float(text) != (1 if role == "scale" else 0) for role, text in declared)


def upright(values: np.ndarray, page: Any) -> np.ndarray:
    """Turns and flips an image as its orientation says."""
    orientation = page.tags.valueof("Orientation", UPRIGHT)
    if orientation in SIDEWAYS:
        values = values.swapaxes(0, 1)
    if orientation in UPSIDE_DOWN:
        values = values[::-1]
    if orientation in MIRRORED:
        values = values[:, ::-1]
    return values


def _alpha(page: Any, colours: Colours) -> Alpha | None:
    """Returns the kind of alpha in the first band after the colours, if that band is alpha."""
    if page.extrasamples:
        return _ALPHAS.get(page.extrasamples[0])
    # Old programs write RGBA with no such tag.
    is_rgba = (colours, page.samplesperpixel, page.bitspersample) == (Colours.RGB, 4, 8)
    return Alpha.STRAIGHT if is_rgba else None


def _palette(page: Any) -> np.ndarray:
    colours = page.colormap.T[:256]
    if colours.max() > BYTE_MAX:  # Otherwise it was written in 8 bits, which libtiff allows too.
        colours = colours >> 8
    return np.pad(colours.astype(np.uint8), [(0, 256 - len(colours)), (0, 0)])
