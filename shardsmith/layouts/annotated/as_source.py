"""Builds from the images beside an annotation file that was given as the source."""

import dataclasses
import shlex

from shardsmith.errors import DataError
from shardsmith.layouts.annotated.finding import FoundAnnotations
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, list_files
from shardsmith.sources.media.image import ImageMedia
from shardsmith.sources.tables.annotations.yolo.finding import YAML_SUFFIXES, has_label_lines
from shardsmith.sources.tables.opening import table_files
from shardsmith.storage import paths

_MOST_FILES_OPENED = 12  # More are the parts of a table, which no build should open twice.


def with_images(listing: Listing, options: Options) -> tuple[Listing, Options]:
    """Makes a lone annotation file the metadata of its folder. Other sources stay as they are.

    Raises:
        DataError: If the source has annotations, and neither it nor that folder has images.
    """
    is_lone_file = len(listing.files) == 1 and listing.files[0].is_named
    named = listing.files[0].location if is_lone_file else listing.root
    is_yaml = is_lone_file and listing.files[0].suffix in YAML_SUFFIXES
    if not (is_yaml or _has_only_annotations(listing, options) or _has_only_labels(listing)):
        return listing, options
    if is_lone_file and (folder := list_files(listing.root)).with_suffix(ImageMedia.suffixes):
        return folder, dataclasses.replace(options, metadata=listing.files[0].name)
    raise DataError(
        f"{named} seems to describe images, and none lie with it. Give their folder as the "
        f"source, as in: shardsmith build IMAGES --metadata {shlex.quote(paths.absolute(named))}"
    )


def _has_only_annotations(listing: Listing, options: Options) -> bool:
    files = [file for file in listing.files if file.suffix != ".txt"]  # These may be any numbers.
    tables = {file.location for file in table_files(files)}
    if len(tables) > _MOST_FILES_OPENED:
        return False
    found = FoundAnnotations.find(Listing(listing.root, files), options, images=[])
    return bool(found) and tables.issubset(found.locations)


def _has_only_labels(listing: Listing) -> bool:
    """Tells whether a folder has YOLO's label files, and nothing that would be read as a table."""
    if any(file.is_named for file in listing.files) or table_files(listing.files):
        return False
    return has_label_lines(listing.with_suffix({".txt"}))
