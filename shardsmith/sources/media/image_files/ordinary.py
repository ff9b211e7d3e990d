"""Vouches for flawless JPEG and BMP files, many at a time, without decoding them."""

import functools
import math

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.errors import UnreadableFile
from shardsmith.sources.media.image_files import bmp, jpeg
from shardsmith.sources.media.image_files.facts import ImageFacts
from shardsmith.sources.media.image_files.opening import UPRIGHT, open_image, orientation
from shardsmith.sources.media.size_limit import MAX_PIXELS


def ordinary_pictures(files: pa.Array) -> list[ImageFacts | None]:
    """Returns what `inspect_image` would say of each file, or None if it has to be asked.

    The first JPEG files of a process get None too: see `jpeg.survey`.
    """
    contents = arrays.memoryviews_of(files)
    return [
        _bmp_facts(content) if frame is None else _jpeg_facts(content, frame)
        for content, frame in zip(contents, jpeg.survey(files), strict=True)
    ]


def _jpeg_facts(content: memoryview, frame: jpeg.Frame) -> ImageFacts | None:
    if frame.height * frame.width > MAX_PIXELS:
        return None
    if frame.has_metadata and not _is_upright(content):
        return None
    return _shared_facts((frame.height, frame.width), frame.components, "jpeg")


def _is_upright(content: memoryview) -> bool:
    try:
        with open_image(content.tobytes()) as image:
            return orientation(image) == UPRIGHT
    except UnreadableFile:
        return False


def _bmp_facts(content: memoryview) -> ImageFacts | None:
    shape = bmp.plain_shape(content)
    if shape is None or math.prod(shape) > MAX_PIXELS:
        return None
    return _shared_facts(shape, 3, "bmp")


@functools.lru_cache(maxsize=4096)
def _shared_facts(shape: tuple[int, int], channels: int, image_format: str) -> ImageFacts:
    """Returns one object for all the files that are alike."""
    return ImageFacts(shape, channels, is_wide=False, is_transparent=False, verbatim=image_format)
