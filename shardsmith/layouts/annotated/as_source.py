"""Builds from the images beside an annotation file that was given as the source."""

import dataclasses
import shlex

from shardsmith.errors import DataError
from shardsmith.layouts.annotated.finding import FoundAnnotations
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, list_files
from shardsmith.sources.media.image import ImageMedia
from shardsmith.storage import paths


def with_images(listing: Listing, options: Options) -> tuple[Listing, Options]:
    """Makes a lone annotation file the metadata of its folder. Other sources stay as they are.

    Raises:
        DataError: If the source has annotations, and neither it nor that folder has images.
    """
    is_lone_file = len(listing.files) == 1 and listing.files[0].is_named
    as_metadata = options
    if is_lone_file:
        as_metadata = dataclasses.replace(options, metadata=listing.files[0].name)
    found = FoundAnnotations.find(listing, as_metadata, images=[])
    if not found:
        return listing, options

    named = listing.root
    if is_lone_file:
        named, folder = listing.files[0].location, list_files(listing.root)
        if folder.with_suffix(ImageMedia.suffixes):
            return folder, as_metadata
    raise DataError(
        f"{named} has {found.choices[0].format.name} annotations, but their images are not "
        "there. Give the images as the source, as in: shardsmith build IMAGES --metadata "
        f"{shlex.quote(paths.absolute(named))}"
    )
