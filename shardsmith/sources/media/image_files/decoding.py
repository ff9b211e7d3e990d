"""Gathers what images and masks use from this folder."""

from shardsmith.sources.media.image_files.facts import ImageFacts, inspect_image, inspect_mask
from shardsmith.sources.media.image_files.opening import IMAGE_SUFFIXES, UnreadableFile
from shardsmith.sources.media.image_files.ordinary import ordinary_pictures
from shardsmith.sources.media.image_files.pixels import (
    encoded,
    image_pixels,
    resized,
    stored_values,
)

__all__ = [
    "IMAGE_SUFFIXES",
    "ImageFacts",
    "UnreadableFile",
    "encoded",
    "image_pixels",
    "inspect_image",
    "inspect_mask",
    "ordinary_pictures",
    "resized",
    "stored_values",
]
