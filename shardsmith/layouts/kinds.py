"""Tells from the names of a source's files whether they are rows, media or pairs."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from shardsmith.errors import DataError
from shardsmith.layouts.annotated.finding import FoundAnnotations
from shardsmith.layouts.pairing.missed_pairs import question_about_pairs
from shardsmith.layouts.pairing.usual_names import recognise_patterns
from shardsmith.layouts.rows import OPTIONS_HARMLESS_TO_TABLES
from shardsmith.layouts.sidecars.finding import Sidecars
from shardsmith.layouts.steps.usual_runs import recognise_runs
from shardsmith.options import FIELDS, Options
from shardsmith.sources.listing import Listing
from shardsmith.sources.media import registry
from shardsmith.sources.media.audio import AudioMedia
from shardsmith.sources.media.grid import GridMedia
from shardsmith.sources.media.image import ImageMedia
from shardsmith.sources.tables.opening import table_files
from shardsmith.storage import paths

# "images" is the files layout, whatever the medium.
LayoutKind: TypeAlias = Literal["table", "images", "pairs", "any"]

# So few pictures or recordings, beside so much table, only illustrate it.
FEW_FILES = 5
_LARGE_TABLE_BYTES = 1 << 20


def recognise_kind(
    listing: Listing, options: Options
) -> tuple[LayoutKind, Mapping[str, str] | None]:
    """Returns the kind of layout that the files call for, and the patterns of any pairs."""
    if options.images:
        return "images", None
    if options.files:
        return "table", None
    if options.pairs:
        return "pairs", options.pairs
    if options.variables or options.along:
        return "table", None
    if patterns := recognise_patterns(listing.files):
        names_annotations = options.metadata is not None and _has_annotations(listing, options)
        return ("images", None) if names_annotations else ("pairs", patterns)
    if _is_mainly_media(listing, options):
        _ask_about_missed_pairs(listing, options)
        return "images", None
    if grids := listing.with_suffix(GridMedia.suffixes):
        return "pairs", {"grid": "{id}" + min(file.suffix for file in grids)}
    return "table", None


def recognise_paired_arrays(listing: Listing, options: Options) -> Mapping[str, str] | None:
    """Returns the patterns of paired array files, unless other files may be the data."""
    if options.files or not (runs := recognise_runs(listing.files)):
        return None
    is_chosen = options.variables or options.along
    return runs if is_chosen or not (holds_media(listing) or table_files(listing.files)) else None


def has_tables_beside_recordings(listing: Listing, options: Options) -> bool:
    """Tells whether a source's media are recordings, and its tables may be meant in their place."""
    given = options.given().keys() - OPTIONS_HARMLESS_TO_TABLES
    if any(FIELDS[name].metadata["group"] in ("audio", "images", "joining") for name in given):
        return False
    media = listing.with_suffix(registry.standalone_suffixes())
    are_recordings = all(file.suffix in AudioMedia.suffixes for file in media)
    return are_recordings and bool(table_files(listing.files))


def holds_media(listing: Listing) -> bool:
    """Tells whether any of the files are images, sounds or grids."""
    return bool(listing.with_suffix(registry.media_suffixes()) or recognise_patterns(listing.files))


def _ask_about_missed_pairs(listing: Listing, options: Options) -> None:
    """Asks if pictures look like pairs, and nothing else says which of them are examples."""
    pictures = listing.with_suffix(ImageMedia.suffixes)
    question = question_about_pairs(pictures)
    if question is None or options.metadata is not None or options.label_pattern:
        return
    others = Sidecars.find(listing, pictures, pictures, options).hidden_from(listing)
    if not table_files(others.files) and not _has_annotations(listing, options):
        raise DataError(question)


def _is_mainly_media(listing: Listing, options: Options) -> bool:
    count = len(listing.with_suffix(registry.standalone_suffixes()))
    if not count:
        return False
    if count > FEW_FILES or options.metadata is not None:
        return True
    table_bytes = sum(paths.size(file.location) for file in table_files(listing.files))
    return table_bytes < _LARGE_TABLE_BYTES or _has_annotations(listing, options)


def _has_annotations(listing: Listing, options: Options) -> bool:
    return bool(FoundAnnotations.find(listing, options, listing.with_suffix(ImageMedia.suffixes)))
