"""From whatever the user named to a layout."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, list_some
from shardsmith.layouts import images, pair_patterns, pairs, rows
from shardsmith.layouts.layout import Finder, Hook, Layout, OpenedSource
from shardsmith.layouts.rows import tables_in
from shardsmith.options import Options, check_split_name
from shardsmith.sources import archives
from shardsmith.sources.listing import Listing, SourceFile, list_files, suffix_of
from shardsmith.sources.media.grid_files.reading import GRID_SUFFIXES
from shardsmith.sources.media.image_files.decoding import IMAGE_SUFFIXES
from shardsmith.sources.tables import in_memory
from shardsmith.sources.tables.opening import Table, table_suffixes
from shardsmith.storage import paths

_Part: TypeAlias = (
    "str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame | pa.Table"
)
Source: TypeAlias = "_Part | Mapping[str, _Part] | Listing"

# A few pictures beside this much table illustrate it.
_FEW_IMAGES, _LARGE_TABLES = 5, 1 << 20


def find_layout(source: Source, options: Options, hook: Hook | None, kind: Any) -> Layout:
    finders = {"table": rows.find, "images": images.find, "pairs": pairs.find, "any": recognise}
    finder = finders.get(kind, kind)
    if options.images and options.metadata is None and _is_table(source):
        source, options = _images_of_table(source, options)
    parts = source if isinstance(source, Mapping) else {"train": source}
    if any(isinstance(part, list | tuple) and any(map(_is_frame, part)) for part in parts.values()):
        raise DataError(
            "A list can hold only files. Join tables with pd.concat or pa.concat_tables, "
            "or give a mapping from split names to them."
        )
    if any(map(_is_frame, parts.values())):
        layout = rows.of_tables(_tables_by_split(parts, options), [], options, hook)
    else:
        listing = list_files(source)
        options = _with_class_files_of(listing, options)
        layout = _of_listing(listing, options, hook, finder)
    lists = [Table(os.fspath(each)) for each in _existing((options.class_names or {}).values())]
    return dataclasses.replace(layout, tables=layout.tables + lists)


def recognise(listing: Listing, options: Options, hook: Hook | None) -> Layout:
    """The finder for a source of any layout."""
    if options.images or options.files:
        return (images if options.images else rows).find(listing, options, hook)
    if options.pairs or pair_patterns.recognise(listing.files):
        return pairs.find(listing, options, hook)
    tables = listing.with_suffix(table_suffixes())
    if pictures := listing.with_suffix(IMAGE_SUFFIXES):
        size = sum(paths.size(table.location) for table in tables)
        if len(pictures) > _FEW_IMAGES or size < _LARGE_TABLES or options.metadata is not None:
            return images.find(listing, options, hook)
    if suffixes := {file.suffix for file in listing.with_suffix(GRID_SUFFIXES)}:
        alone = dataclasses.replace(options, pairs={"grid": "{id}" + min(suffixes)})
        return pairs.find(listing, alone, hook)
    return rows.find(listing, options, hook)


def _with_class_files_of(listing: Listing, options: Options) -> Options:
    """A file of class names is looked for within the source first."""
    files = {file.name: file.location for file in listing.files} if options.class_names else {}
    given = (options.class_names or {}).items()
    found = {
        column: files.get(each, each) if isinstance(each, str) else each for column, each in given
    }
    return dataclasses.replace(options, class_names=found) if found else options


def _of_listing(listing: Listing, options: Options, hook: Hook | None, finder: Finder) -> Layout:
    packed = _archives_to_open(listing, options, finder)
    if not packed:
        return finder(listing, options, hook)

    def open_unpacked(workspace: Workspace) -> OpenedSource:
        inner = archives.unpacked(listing, packed, workspace)
        loose = listing.with_suffix(table_suffixes())
        is_backup = loose and not packed[0].is_named and not _holds_examples(inner)
        if not is_backup and (nested := _archives_to_open(inner, options, finder)):
            raise DataError(
                f"An archive holds further archives: {list_some(file.name for file in nested)}. "
                "Unpack it and build from the folder, or set files to read only its tables."
            )
        return finder(listing if is_backup else inner, options, hook).open(workspace)

    specs = (options.lookups or {}).values()
    named = [options.metadata, *(s.get("table") if isinstance(s, Mapping) else s for s in specs)]
    inputs = [Table(file.location) for file in listing.files]
    inputs += [Table(os.fspath(each)) for each in _existing(named)]
    inputs += [
        Table("a table", None, in_memory.as_table(each, "a table"))
        for each in named
        if _is_frame(each)
    ]
    return Layout(inputs, open_unpacked)


def _archives_to_open(listing: Listing, options: Options, finder: Finder) -> list[SourceFile]:
    """Those that the user named, and those in a folder whose examples do not lie loose."""
    packed = [file for file in listing.files if archives.is_archive(file.name)]
    if not packed:
        return []
    wants_tables = finder is rows.find or options.files
    is_loose = listing.with_suffix(table_suffixes()) if wants_tables else _holds_examples(listing)
    return [file for file in packed if file.is_named or not is_loose]


def _holds_examples(listing: Listing) -> bool:
    files = listing.with_suffix(IMAGE_SUFFIXES | GRID_SUFFIXES)
    return bool(files or pair_patterns.recognise(listing.files))


def _images_of_table(table: Any, options: Options) -> tuple[Source, Options]:
    """A table as the source is the metadata. Its images lie beside it, or where the glob says."""
    pattern = options.images or ""
    if not _is_frame(table):
        table = paths.absolute(paths.as_path(table))
        folder = paths.as_path(table).parent
        if list_files(folder).matching(pattern):
            return folder, dataclasses.replace(options, metadata=table)
    return pattern, dataclasses.replace(options, metadata=table, images=None)


def _tables_by_split(parts: Mapping[str, Any], options: Options) -> list[Table]:
    tables = []
    for split, part in parts.items():
        check_split_name(split)
        if _is_frame(part):
            name = f"the {split} table"
            tables.append(Table(name, split, in_memory.as_table(part, name)))
        else:
            tables += tables_in(list_files({split: part}), options.files)[0]
    if not tables:
        raise DataError("The source names no table.")
    return tables


def _is_frame(source: object) -> bool:
    return isinstance(source, pd.DataFrame | pa.Table)


def _is_table(source: object) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return _is_frame(source) or (is_path and suffix_of(str(source)) in (*table_suffixes(), ".txt"))


def _existing(values: Any) -> list[Any]:
    named = [each for each in values if isinstance(each, str | os.PathLike) and os.fspath(each)]
    return [each for each in named if paths.exists(each) and not paths.is_folder(each)]
