"""Finds the layout of a source, opening its archives if the examples lie within them."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Protocol, TypeAlias

from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, list_some
from shardsmith.layouts import files, pairs, prose, rows
from shardsmith.layouts.annotated import as_source
from shardsmith.layouts.kinds import (
    LayoutKind,
    has_tables_beside_recordings,
    holds_media,
    recognise_kind,
    recognise_paired_arrays,
)
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.option_inputs import existing_files, inputs_of_archives
from shardsmith.layouts.prose_files import prose_among
from shardsmith.layouts.python.joins import with_joined_tables
from shardsmith.layouts.python.recognising import is_python_source
from shardsmith.layouts.python.tables import tables_by_split
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT
from shardsmith.layouts.steps.layout import files_to_tile, layout_of_tiles
from shardsmith.layouts.table_choice import choose_tables
from shardsmith.options import Options
from shardsmith.sources import archives
from shardsmith.sources.arrays.files import ARRAY_SUFFIXES
from shardsmith.sources.listing import (
    Listing,
    SourceFile,
    list_files,
    refuse_links_out,
    suffix_of,
)
from shardsmith.sources.tables.opening import table_files, table_suffixes
from shardsmith.storage import paths


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


_SplitSource: TypeAlias = (
    "str | os.PathLike[str] | Iterable[Any] | Callable[[], Any] | _ArrowStream"
)
Source: TypeAlias = "_SplitSource | Mapping[str, _SplitSource] | Listing"


def find_layout(source: Source, options: Options, hook: Hook | None, kind: LayoutKind) -> Layout:
    """Returns the layout of whatever the user named, from the names of its files alone."""
    if options.images and options.metadata is None and _is_table(source):
        source, options = _table_as_metadata(source, options)
    if isinstance(source, list | tuple) and not source:
        raise DataError("The source is an empty list. Give it rows or files.")
    options = with_joined_tables(options)
    by_split: Mapping[str, Any] = {DEFAULT_SPLIT: source}
    if isinstance(source, Mapping) and not is_python_source(source):
        by_split = source
    if any(map(is_python_source, by_split.values())):
        _refuse_idle_array_options([], options)
        if options.text_unit:
            raise DataError("text_unit is for files of text, not for rows from Python.")
        layout = rows.layout_of_tables(*tables_by_split(by_split, options, hook), options, hook)
    else:
        listing = list_files(source)
        if kind in ("any", "images") and _may_be_only_annotations(listing, options):
            listing, options = as_source.with_images(listing, options)
        options = _locate_class_files(listing, options)
        if packed := _archives_to_open(listing, options, kind):
            if not options.follow_links:
                refuse_links_out(packed)
            opener = partial(_open_archives, listing, packed, options, hook, kind)
            loose = [file.location for file in table_files(listing.files)]
            layout = Layout(inputs_of_archives(listing, options), opener, growing_files=loose)
        else:
            layout = _find_loose_layout(listing, options, hook, kind)
    class_files = existing_files((options.class_names or {}).values())
    return dataclasses.replace(layout, tables=layout.tables + class_files)


def _may_be_only_annotations(listing: Listing, options: Options) -> bool:
    if options.text_unit:
        return False
    if options.files or options.images or options.pairs or options.metadata is not None:
        return False
    has_archives = any(archives.is_archive(file.name) for file in listing.files)
    return not has_archives and not holds_media(listing)


def _find_loose_layout(
    listing: Listing, options: Options, hook: Hook | None, kind: LayoutKind
) -> Layout:
    _refuse_idle_array_options(listing.with_suffix(ARRAY_SUFFIXES), options)
    if kind in ("any", "pairs") and not (options.pairs or options.images):
        if runs := recognise_paired_arrays(listing, options):
            return pairs.find_layout(listing, options, hook, runs)
        if tiled := files_to_tile(listing, options):
            return layout_of_tiles(listing, tiled, options, hook)
    if options.text_unit:
        if kind not in ("any", "table"):
            raise DataError("text_unit is for prose. Leave it out, or subclass TableBuilder.")
        return prose.find_layout(listing, options, hook)
    patterns = None
    if kind == "any":
        kind, patterns = recognise_kind(listing, options)
        if kind == "images" and has_tables_beside_recordings(listing, options):
            open_rows = partial(_open_beside_recordings, listing, options, hook)
            layout = files.find_layout(listing, options, hook, if_undescribed=open_rows)
            tables = [file.location for file in table_files(listing.files)]
            others = {*layout.other_files, *tables} - {table.location for table in layout.tables}
            return dataclasses.replace(layout, other_files=sorted(others))
    if kind == "images":
        return files.find_layout(listing, options, hook)
    if kind == "pairs":
        return pairs.find_layout(listing, options, hook, patterns)
    return rows.layout_of_tables(*choose_tables(listing, options), options, hook)


def _open_beside_recordings(
    listing: Listing, options: Options, hook: Hook | None, workspace: Workspace
) -> OpenedSource:
    """Opens the rows of tables that name none of the recordings beside them."""
    advice = "To read the recordings, set metadata to their table, or to '' if they have none."
    workspace.findings.warn(
        "Read the tables and left out the recordings, since no table was found to describe them. "
        f"If that is right, set files to a glob of the tables. {advice}"
    )
    try:
        return _find_loose_layout(listing, options, hook, "table").open(workspace)
    except DataError as error:
        raise DataError(f"{error}\n{advice}", error.problems) from None


def _refuse_idle_array_options(array_files: list[SourceFile], options: Options) -> None:
    if not array_files and (options.variables or options.along):
        raise DataError(
            "variables and along are for NetCDF, HDF5 and .npz files, and the source has none. "
            "Leave them out. To choose the columns of a table, set columns."
        )


def _archives_to_open(listing: Listing, options: Options, kind: LayoutKind) -> list[SourceFile]:
    """Returns the archives that the user named, and all of them if no examples lie loose."""
    packed = [file for file in listing.files if archives.is_archive(file.name)]
    if not packed:
        return []
    if options.text_unit:
        has_loose_examples = bool(prose_among(listing.files, options))
    elif kind == "table" or options.files:
        has_loose_examples = bool(table_files(listing.files))
    else:
        has_loose_examples = holds_media(listing)
    return [file for file in packed if file.is_named or not has_loose_examples]


def _open_archives(
    listing: Listing,
    packed: list[SourceFile],
    options: Options,
    hook: Hook | None,
    kind: LayoutKind,
    workspace: Workspace,
) -> OpenedSource:
    """Unpacks archives, and opens what they hold. One beside loose tables may be their backup."""
    unpacked = archives.unpacked(listing, packed, workspace)
    if workspace.earlier:  # A member is as new as its archive.
        name_of = partial(archives.source_file, archives=packed)
        earlier = dataclasses.replace(workspace.earlier, name_of=name_of)
        workspace = dataclasses.replace(workspace, earlier=earlier)
    has_loose_tables = table_files(listing.files) and not options.text_unit
    if has_loose_tables and not packed[0].is_named and not holds_media(unpacked):
        _warn_of_packed_tables(listing, unpacked, options, workspace.findings)
        return _open_found(_find_loose_layout(listing, options, hook, kind), workspace)
    if nested := _archives_to_open(unpacked, options, kind):
        raise DataError(
            f"An archive holds further archives: {list_some(file.name for file in nested)}. "
            "Unpack it and build from the folder, or set files to read only its tables."
        )
    return _open_found(_find_loose_layout(unpacked, options, hook, kind), workspace)


def _open_found(layout: Layout, workspace: Workspace) -> OpenedSource:
    """Opens a layout that was found too late to say which of its files an append may see change."""
    if earlier := workspace.earlier:
        fixed = set(layout.files).difference(layout.growing_files)
        if changed := sorted(filter(earlier.has_changed, fixed)):
            raise earlier.refusal(f"Earlier sources changed: {list_some(changed, width=200)}.")
    return layout.open(workspace)


def _warn_of_packed_tables(
    loose: Listing, unpacked: Listing, options: Options, findings: Findings
) -> None:
    """Warns if archives that were taken for backups hold tables that do not lie loose."""
    stems = {file.stem for file in table_files(loose.files)}
    missing = [file.location for file in table_files(unpacked.files) if file.stem not in stems]
    if missing and not options.files:
        findings.warn(
            f"Left out the packed tables {list_some(map(archives.shown_name, missing), 4)}. "
            "Unpack them, or set files to a glob of the tables to read."
        )


def _locate_class_files(listing: Listing, options: Options) -> Options:
    """Looks for each file of class names within the source first."""
    if not options.class_names:
        return options
    locations = {file.name: file.location for file in listing.files}
    class_names = {
        column: locations.get(names, names) if isinstance(names, str) else names
        for column, names in options.class_names.items()
    }
    return dataclasses.replace(options, class_names=class_names)


def _table_as_metadata(table: Any, options: Options) -> tuple[Source, Options]:
    """Makes the images the source. They lie beside the table, or where their glob says."""
    pattern = options.images or ""
    if not is_python_source(table):
        table = paths.absolute(paths.as_path(table))
        folder = paths.as_path(table).parent
        if list_files(folder).matching(pattern):
            return folder, dataclasses.replace(options, metadata=table)
    return pattern, dataclasses.replace(options, metadata=table, images=None)


def _is_table(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        return suffix_of(str(source)) in (*table_suffixes(), ".txt")
    return is_python_source(source)
