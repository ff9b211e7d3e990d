"""Matches files to patterns such as `input_{id}.csv`."""

import posixpath
import re
from collections.abc import Mapping

from shardsmith.errors import DataError, list_some
from shardsmith.sources.arrays.files import ARRAY_SUFFIXES
from shardsmith.sources.listing import Listing, SourceFile, glob_regex

ID = "{id}"


def id_regex(pattern: str) -> str:
    """Returns a regex for paths that end with the pattern, whose first group is the id.

    Suffixes match in any letter case.
    """
    stem, suffix = posixpath.splitext(pattern.removeprefix("./"))
    if ID in suffix:
        stem, suffix = stem + suffix, ""
    regex, *after_ids = map(glob_regex, stem.split(ID))
    for index, text in enumerate(after_ids):
        regex += ("(.+)" if index == 0 else r"\1") + text
    return f"^(?:.*/)?{regex}(?i:{glob_regex(suffix)})$"


def files_by_pattern(listing: Listing, patterns: Mapping[str, str]) -> dict[str, list[SourceFile]]:
    """Returns each feature's files. One that fits several patterns goes to the longest.

    So `1_mask.png` goes to `{id}_mask.png`, and not to `{id}.png`.
    """
    files: dict[str, list[SourceFile]] = {}
    taken: set[SourceFile] = set()
    for name in sorted(patterns, key=lambda name: -len(patterns[name].replace(ID, ""))):
        pattern = patterns[name]
        if ".." in pattern.split("/") or posixpath.isabs(pattern):
            raise DataError(f"pairs: {pattern!r} leaves the source folder. Start it from there.")
        fits = re.compile(id_regex(pattern), re.DOTALL).match
        files[name] = [file for file in listing.files if fits(file.name) and file not in taken]
        if not files[name]:  # A file of arrays may hold several features.
            twins = (files[other] for other in files if patterns[other] == pattern)
            files[name] = next(filter(are_arrays, twins), [])
        if not files[name]:
            raise _wrong_count("No file", pattern, listing.root, listing.files)
        if ID not in pattern and len(files[name]) > 1 and not are_arrays(files[name]):
            raise _wrong_count("More than one file", pattern, listing.root, files[name])
        taken.update(files[name])
    return {name: files[name] for name in patterns}


def are_arrays(files: list[SourceFile]) -> bool:
    """Tells whether a feature's files are NetCDF, HDF5 or .npz, which may hold many steps."""
    return bool(files) and all(file.suffix in ARRAY_SUFFIXES for file in files)


def _wrong_count(count: str, pattern: str, root: str, files: list[SourceFile]) -> DataError:
    return DataError(
        f"pairs: {count} in {root} fits {pattern!r}. "
        f"There are {list_some(file.name for file in files)}. "
        "Write {id} for the part of the name that varies."
    )
