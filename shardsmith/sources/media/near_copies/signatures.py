"""Sums up an image as a thumbnail, which re-encoding and resizing hardly change.

A signature is a row of bytes: the brightness of 16 by 16 cells, and then the colour of 4 by 4.
An example with several images has their signatures side by side.
"""

import numpy as np
from PIL import Image

from shardsmith.sources.media.image_files.opening import UPRIGHT, open_image, orientation
from shardsmith.sources.media.image_files.pixels import image_pixels, on_white

SIDE = 16
_COLOUR_SIDE = 4
_CELLS = SIDE**2
SIGNATURE_BYTES = _CELLS + 2 * _COLOUR_SIDE**2

_LEAST_DECODED_SIDE = 8 * SIDE
_JPEG_START = b"\xff\xd8"

# These are in levels of 255. Contrast is the standard deviation of the cells' brightness.
_LEAST_CONTRAST = 2
_ERROR_PER_CONTRAST = 0.08
_MOST_CELL_ERROR = 16
_MOST_COLOUR_ERROR = 8


def file_signature(data: bytes) -> np.ndarray:
    """Returns the signature of a file. A JPEG is decoded at as little as an eighth of its size."""
    if data.startswith(_JPEG_START):
        with open_image(data) as image:
            if orientation(image) == UPRIGHT:
                _, box = image.draft("RGB", (_LEAST_DECODED_SIDE,) * 2) or (None, None)
                return _signature(image.convert("RGB"), box)
    return pixel_signature(image_pixels(data, channels=3))


def pixel_signature(pixels: np.ndarray) -> np.ndarray:
    """Returns the signature of pixels of 8 or 16 bits, as height by width by channels."""
    if pixels.dtype == np.uint16:
        pixels = (pixels >> 8).astype(np.uint8)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    return _signature(on_white(image).convert("RGB"))


def brightness(signatures: np.ndarray) -> np.ndarray:
    """Returns the cells of each image of each example, less their mean."""
    cells = _by_image(signatures)[..., :_CELLS].astype(np.float32)
    return cells - cells.mean(axis=-1, keepdims=True)


def has_detail(signatures: np.ndarray) -> np.ndarray:
    """Tells of each example whether it shows enough to be known again."""
    return (brightness(signatures).std(axis=-1) >= _LEAST_CONTRAST).any(axis=-1)


def are_alike(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Tells of each pair of signatures whether they differ no more than those of copies do."""
    our_cells, their_cells = brightness(ours), brightness(theirs)
    contrast = np.minimum(our_cells.std(axis=-1), their_cells.std(axis=-1))
    errors = np.abs(_by_image(ours).astype(np.int16) - _by_image(theirs))
    return (
        ((our_cells - their_cells).std(axis=-1) <= _ERROR_PER_CONTRAST * contrast)
        & (errors[..., :_CELLS].max(axis=-1) <= _MOST_CELL_ERROR)
        & (errors[..., _CELLS:].max(axis=-1) <= _MOST_COLOUR_ERROR)
    ).all(axis=-1)


def _by_image(signatures: np.ndarray) -> np.ndarray:
    count, width = signatures.shape
    return signatures.reshape(count, width // SIGNATURE_BYTES, SIGNATURE_BYTES)


def _signature(
    image: Image.Image, box: tuple[float, float, float, float] | None = None
) -> np.ndarray:
    thumbnail = image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, box).convert("YCbCr")
    colours = np.asarray(thumbnail.reduce(SIDE // _COLOUR_SIDE))[..., 1:]
    return np.concatenate([np.asarray(thumbnail)[..., 0], colours], axis=None)
