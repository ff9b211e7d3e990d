"""Finds, by their names, the tables that may describe some files."""

import collections
import dataclasses
import os
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa

from shardsmith.layouts.splits import from_names
from shardsmith.layouts.splits.of_tables import splits_of_metadata_files
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, SourceFile, refuse_links_out
from shardsmith.sources.media.registry import media_suffixes
from shardsmith.sources.tables import in_memory
from shardsmith.sources.tables.opening import Table, table_files

USUAL_NAMES = re.compile(r"metadata|labels|categories|annotations", re.IGNORECASE)

_MAX_CANDIDATES = 12


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One table, or one for each split or folder.

    Attributes:
        name: What the `metadata` option would call it.
        tables: Its files or frames.
    """

    name: str
    tables: list[Table]


def find_candidates(
    listing: Listing, options: Options, examples: Sequence[SourceFile], annotations: Collection[str]
) -> list[Candidate]:
    """Returns the table that `metadata` names, or else the source's tables, outermost first."""
    if options.metadata is not None:
        return [] if annotations else _named_candidates(listing, options)
    taken = {file.location for file in examples}.union(annotations)
    siblings = collections.defaultdict(list)  # Files that differ only in their split.
    for file in _tables_and_texts(listing.files):
        if file.location not in taken and _may_be_metadata(file):
            kind = file.suffix if file.split else from_names.without_split_words(file.name)
            siblings[kind].append(file)
    groups = _join_namesakes(list(siblings.values()), examples)
    groups = sorted(groups, key=lambda files: files[0].name.count("/"))[:_MAX_CANDIDATES]
    if not options.follow_links:
        refuse_links_out(file for files in groups for file in files)
    return [Candidate(_glob_of(files), _as_tables(files, options)) for files in groups]


def are_homes(folders: Iterable[str], examples: Iterable[SourceFile]) -> bool:
    """Tells whether several tables' folders each hold examples, and none holds another."""
    folders = set(folders)
    if len(folders) < 2 or any(folders.intersection(folders_above(each)) for each in folders):
        return False
    parents = {file.folder for file in examples}
    return folders <= parents.union(*map(folders_above, parents))


def folders_above(path: str) -> list[str]:
    """Returns the folders that hold a path in a source, from the source's own, which is ""."""
    parts = path.split("/") if path else []
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def is_contest_form(file: SourceFile) -> bool:
    """Tells whether a table is a contest's form for answers, whose labels are made up."""
    return "submission" in file.stem.lower()


def _join_namesakes(
    groups: list[list[SourceFile]], examples: Sequence[SourceFile]
) -> list[list[SourceFile]]:
    """Makes one group of tables that have one name, if each lies with examples of its own."""
    by_name = collections.defaultdict(list)
    for files in groups:
        by_name[from_names.without_split_words(posixpath.basename(files[0].name))].append(files)
    joined = []
    for namesakes in by_name.values():
        files = [file for group in namesakes for file in group]
        if len(namesakes) > 1 and are_homes((file.folder for file in files), examples):
            joined.append(files)
        else:
            joined += namesakes
    return joined


def named_tables(listing: Listing, value: Any, frame_name: str, options: Options) -> list[Table]:
    """Returns the tables that an option's value names. Of several, each may have its split."""
    if isinstance(value, pd.DataFrame | pa.Table):
        return [Table(frame_name, None, in_memory.as_table(value, frame_name))]
    files = listing.resolve(value)
    files = _tables_and_texts(files) or files
    if not options.follow_links:  # A link that the option names outright is the user's choice.
        refuse_links_out(file for file in files if not os.fspath(value).endswith(file.name))
    return _as_tables(files, options)


def _named_candidates(listing: Listing, options: Options) -> list[Candidate]:
    metadata: Any = options.metadata
    if isinstance(metadata, str) and not metadata:
        return []
    tables = named_tables(listing, metadata, "the metadata table", options)
    is_file = tables[0].rows is None
    return [Candidate(os.fspath(metadata) if is_file else tables[0].location, tables)]


def _tables_and_texts(files: list[SourceFile]) -> list[SourceFile]:
    media = media_suffixes()  # Asking each format about a million images would take long.
    files = [file for file in files if file.suffix not in media]
    tables = set(table_files(files))
    return [file for file in files if file.suffix == ".txt" or file in tables]


def _may_be_metadata(file: SourceFile) -> bool:
    stem = file.stem.lower()
    if is_contest_form(file):
        return False
    if file.suffix == ".txt":
        return stem in from_names.SPLIT_WORDS or USUAL_NAMES.search(stem) is not None
    return True


def _as_tables(files: list[SourceFile], options: Options) -> list[Table]:
    splits = splits_of_metadata_files(files, options)
    return [Table(file.location, split) for file, split in zip(files, splits, strict=True)]


def _glob_of(files: list[SourceFile]) -> str:
    """Returns a glob of sibling files, with a star for the word in which they differ."""
    names = [file.name for file in files]
    if len(names) == 1:
        return names[0]
    start = re.sub(r"[A-Za-z]+$", "", os.path.commonprefix(names))
    reversed_end = re.sub(r"[A-Za-z]+$", "", os.path.commonprefix([name[::-1] for name in names]))
    return f"{start}*{reversed_end[::-1]}"
