"""Finds, by their names, the tables that may describe some files."""

import collections
import dataclasses
import os
import posixpath
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

from shardsmith.layouts.splits import from_names
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, SourceFile
from shardsmith.sources.tables import in_memory
from shardsmith.sources.tables.opening import Table, table_files

USUAL_NAMES = re.compile(r"metadata|labels|categories|annotations", re.IGNORECASE)

_MAX_CANDIDATES = 12
_CONTEST_FORM = "submission"  # A table with this in its name has made-up labels.


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One table, or one for each split.

    Attributes:
        name: What the `metadata` option would call it.
        tables: Its files or frames.
    """

    name: str
    tables: list[Table]


def find_candidates(
    listing: Listing, options: Options, examples: Iterable[SourceFile]
) -> list[Candidate]:
    """Returns the table that `metadata` names, or else the source's tables, outermost first."""
    if options.metadata is not None:
        return _named_candidates(listing, options.metadata)
    taken = {file.location for file in examples}
    siblings = collections.defaultdict(list)  # Files that differ only in their split.
    for file in _tables_and_texts(listing.files):
        if file.location not in taken and _may_be_metadata(file):
            kind = file.suffix if file.split else from_names.without_split_words(file.name)
            siblings[kind].append(file)
    groups = sorted(siblings.values(), key=lambda files: files[0].name.count("/"))
    return [Candidate(_glob_of(files), _as_tables(files)) for files in groups[:_MAX_CANDIDATES]]


def named_tables(listing: Listing, value: Any, frame_name: str) -> list[Table]:
    """Returns the tables that an option's value names. Of several, each may have its split."""
    if isinstance(value, pd.DataFrame | pa.Table):
        return [Table(frame_name, None, in_memory.as_table(value, frame_name))]
    files = listing.resolve(value)
    return _as_tables(_tables_and_texts(files) or files)


def _named_candidates(listing: Listing, metadata: Any) -> list[Candidate]:
    if isinstance(metadata, str) and not metadata:
        return []
    tables = named_tables(listing, metadata, "the metadata table")
    is_file = tables[0].rows is None
    return [Candidate(os.fspath(metadata) if is_file else tables[0].location, tables)]


def _tables_and_texts(files: list[SourceFile]) -> list[SourceFile]:
    tables = set(table_files(files))
    return [file for file in files if file.suffix == ".txt" or file in tables]


def _may_be_metadata(file: SourceFile) -> bool:
    stem = posixpath.splitext(posixpath.basename(file.name))[0].lower()
    if _CONTEST_FORM in stem:
        return False
    if file.suffix == ".txt":
        return stem in from_names.SPLIT_WORDS or USUAL_NAMES.search(stem) is not None
    return True


def _as_tables(files: list[SourceFile]) -> list[Table]:
    splits = from_names.splits_of_metadata_files(files)
    return [Table(file.location, split) for file, split in zip(files, splits, strict=True)]


def _glob_of(files: list[SourceFile]) -> str:
    """Returns a glob of sibling files, with a star for the word in which they differ."""
    names = [file.name for file in files]
    if len(names) == 1:
        return names[0]
    start = re.sub(r"[A-Za-z]+$", "", os.path.commonprefix(names))
    reversed_end = re.sub(r"[A-Za-z]+$", "", os.path.commonprefix([name[::-1] for name in names]))
    return f"{start}*{reversed_end[::-1]}"
