"""Decides whether a source is rows, files or pairs, and finds its layout."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, Literal, Protocol, TypeAlias

from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, list_some
from shardsmith.layouts import files, pairs, prose, rows
from shardsmith.layouts.annotated import as_source
from shardsmith.layouts.annotated.finding import FoundAnnotations
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.option_inputs import existing_files, inputs_of_archives, is_frame
from shardsmith.layouts.pairing.missed_pairs import question_about_pairs
from shardsmith.layouts.pairing.usual_names import recognise_patterns
from shardsmith.layouts.prose_files import prose_among
from shardsmith.layouts.python_joins import with_joined_tables
from shardsmith.layouts.python_sources import is_python_source
from shardsmith.layouts.sidecars.finding import Sidecars
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT
from shardsmith.layouts.steps.layout import files_to_tile, layout_of_tiles
from shardsmith.layouts.steps.usual_runs import recognise_runs
from shardsmith.layouts.table_choice import ChosenTables, choose_tables
from shardsmith.option_values import check_split_name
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
from shardsmith.sources.media import registry
from shardsmith.sources.media.grid import GridMedia
from shardsmith.sources.media.image import ImageMedia
from shardsmith.sources.tables import in_memory
from shardsmith.sources.tables.opening import Table, table_files, table_suffixes
from shardsmith.sources.tables.python.row_stream import RowStream
from shardsmith.storage import paths


class _ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


_SplitSource: TypeAlias = (
    "str | os.PathLike[str] | Iterable[Any] | Callable[[], Any] | _ArrowStream"
)
Source: TypeAlias = "_SplitSource | Mapping[str, _SplitSource] | Listing"
# "images" is the files layout, whatever the medium.
LayoutKind: TypeAlias = Literal["table", "images", "pairs", "any"]

# So few pictures, beside so much table, only illustrate it.
_FEW_IMAGES = 5
_LARGE_TABLE_BYTES = 1 << 20
_OPTIONS_THAT_KEEP_ROWS = {
    *("max_examples_per_split", "columns", "features", "class_names", "na_values", "resize"),
    *("max_side", "shuffle", "num_shards", "file_format", "workers", "scratch_dir", "beam_options"),
}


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
        layout = rows.layout_of_tables(*_tables_by_split(by_split, options, hook), options, hook)
    else:
        listing = list_files(source)
        if kind in ("any", "images") and _may_be_only_annotations(listing, options):
            listing, options = as_source.with_images(listing, options)
        options = _locate_class_files(listing, options)
        if packed := _archives_to_open(listing, options, kind):
            if not options.follow_links:
                refuse_links_out(packed)
            opener = partial(_open_archives, listing, packed, options, hook, kind)
            layout = Layout(inputs_of_archives(listing, options), opener)
        else:
            layout = _find_loose_layout(listing, options, hook, kind)
    class_files = existing_files((options.class_names or {}).values())
    return dataclasses.replace(layout, tables=layout.tables + class_files)


def _may_be_only_annotations(listing: Listing, options: Options) -> bool:
    if options.text_unit:
        return False
    if options.files or options.images or options.pairs or options.metadata is not None:
        return False
    return not any(archives.is_archive(file.name) for file in listing.files) and not _holds_media(
        listing
    )


def _find_loose_layout(
    listing: Listing, options: Options, hook: Hook | None, kind: LayoutKind
) -> Layout:
    _refuse_idle_array_options(listing.with_suffix(ARRAY_SUFFIXES), options)
    if kind in ("any", "pairs") and not (options.pairs or options.images):
        if runs := _recognise_runs(listing, options):
            return pairs.find_layout(listing, options, hook, runs)
        if tiled := files_to_tile(listing, options):
            return layout_of_tiles(listing, tiled, options, hook)
    if options.text_unit:
        if kind not in ("any", "table"):
            raise DataError("text_unit is for prose. Leave it out, or subclass TableBuilder.")
        return prose.find_layout(listing, options, hook)
    patterns = None
    if kind == "any":
        kind, patterns = _recognise_kind(listing, options)
    if kind == "images":
        return files.find_layout(listing, options, hook)
    if kind == "pairs":
        return pairs.find_layout(listing, options, hook, patterns)
    return rows.layout_of_tables(*choose_tables(listing, options), options, hook)


def _refuse_idle_array_options(array_files: list[SourceFile], options: Options) -> None:
    if not array_files and (options.variables or options.along):
        raise DataError(
            "variables and along are for NetCDF, HDF5 and .npz files, and the source has none. "
            "Leave them out. To choose the columns of a table, set columns."
        )


def _recognise_kind(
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


def _recognise_runs(listing: Listing, options: Options) -> Mapping[str, str] | None:
    """Returns the patterns of paired array files, unless other files may be the data."""
    if options.files or not (runs := recognise_runs(listing.files)):
        return None
    is_chosen = options.variables or options.along
    return runs if is_chosen or not (_holds_media(listing) or table_files(listing.files)) else None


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
    if count > _FEW_IMAGES or options.metadata is not None:
        return True
    table_bytes = sum(paths.size(file.location) for file in table_files(listing.files))
    return table_bytes < _LARGE_TABLE_BYTES or _has_annotations(listing, options)


def _has_annotations(listing: Listing, options: Options) -> bool:
    return bool(FoundAnnotations.find(listing, options, listing.with_suffix(ImageMedia.suffixes)))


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
        has_loose_examples = _holds_media(listing)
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
    has_loose_tables = table_files(listing.files) and not options.text_unit
    if has_loose_tables and not packed[0].is_named and not _holds_media(unpacked):
        _warn_of_packed_tables(listing, unpacked, options, workspace.findings)
        return _find_loose_layout(listing, options, hook, kind).open(workspace)
    if nested := _archives_to_open(unpacked, options, kind):
        raise DataError(
            f"An archive holds further archives: {list_some(file.name for file in nested)}. "
            "Unpack it and build from the folder, or set files to read only its tables."
        )
    return _find_loose_layout(unpacked, options, hook, kind).open(workspace)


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


def _holds_media(listing: Listing) -> bool:
    return bool(listing.with_suffix(registry.media_suffixes()) or recognise_patterns(listing.files))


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


def _tables_by_split(
    by_split: Mapping[str, Any], options: Options, hook: Hook | None
) -> ChosenTables:
    tables, findings = [], Findings()
    for key, source in by_split.items():
        split = str(key)  # Hugging Face has a class for the names of splits.
        check_split_name(split)
        name = f"the {split} table"
        if is_frame(source):
            tables.append(Table(name, split, in_memory.as_table(source, name, options)))
        elif is_python_source(source):
            stream = RowStream(source, name, options, _rows_needed(options, hook))
            tables.append(Table(name, split, stream))
        else:
            chosen = choose_tables(list_files({split: source}), options)
            tables += chosen.tables
            findings.merge(chosen.findings)
    return ChosenTables(tables, findings)


def _rows_needed(options: Options, hook: Hook | None) -> int | None:
    """Returns how many rows of a stream make a trial, if each is sure to be one of its examples."""
    is_row_for_row = hook is None and options.given().keys() <= _OPTIONS_THAT_KEEP_ROWS
    return options.max_examples_per_split if is_row_for_row else None


def _is_table(source: object) -> bool:
    if isinstance(source, str | os.PathLike):
        return suffix_of(str(source)) in (*table_suffixes(), ".txt")
    return is_python_source(source)
