"""Reads an image file as a grid of the numbers that it stores."""

from shardsmith.sources.media.grid_files.grid import Grid
from shardsmith.sources.media.image_files.decoding import read_stored

_TRANSPARENCY_LEFT_OUT = (
    "{name!r} has the numbers of transparent pixels, and no alpha. If one value marks them, set "
    "nodata to it. Otherwise make it an image in features, and set channels to 4."
)


def read_image(data: bytes, has_nodata_option: bool = False) -> Grid:
    """Returns a file's bands. Only a TIFF, or an image in colour, has alpha among them."""
    image = read_stored(data)
    values, cautions = image.values, image.cautions
    if image.has_alpha_apart:
        values = values[..., 0] if values.shape[-1] == 2 else values[..., :-1]
        if image.is_transparent and not has_nodata_option:
            cautions += (_TRANSPARENCY_LEFT_OUT,)
    return Grid(values, gaps=image.gaps, cautions=cautions)
