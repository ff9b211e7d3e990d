"""Makes one example of each row of some tables."""

import dataclasses
import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from shardsmith.core.batch import Piece
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts import cell_options, embedded_images
from shardsmith.layouts.declared_types import TableRows, with_declared_types
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.media_columns import refuse_idle_options
from shardsmith.layouts.new_tables import is_new, open_new_tables
from shardsmith.layouts.repeated_rows import warn_of_repeated_rows
from shardsmith.layouts.sequences.grouping import Grouping, PlaceablePiece
from shardsmith.layouts.splits import from_names
from shardsmith.layouts.transform import apply_hook
from shardsmith.options import FIELDS, Options
from shardsmith.schema.declared import declared_features
from shardsmith.sources.archives import shown_name
from shardsmith.sources.tables.joining import join_small_files
from shardsmith.sources.tables.opening import (
    Table,
    is_guessed_to_be_delimited,
    open_tables,
    refuse_idle_format_options,
)
from shardsmith.sources.tables.partitions import PartitionedPiece
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.sources.tables.text.recognising import check_is_table
from shardsmith.sources.text_files import first_lines

_OPTION_GROUPS_FOR_FILES = ("joining", "grids")
OPTIONS_HARMLESS_TO_TABLES = ("id_column", "unmatched", "follow_links")


def layout_of_tables(
    tables: list[Table], findings: Findings, options: Options, hook: Hook | None
) -> Layout:
    """Returns the layout of some tables. Opening it reports the findings of their choice."""
    _refuse_options(_OPTION_GROUPS_FOR_FILES, options)
    refuse_idle_format_options(tables, options)
    return layout_of_rows(tables, partial(_open, tables, findings, hook), options)


def layout_of_rows(
    tables: list[Table], opener: Callable[[Options, Workspace], OpenedSource], options: Options
) -> Layout:
    """Returns the layout of the rows that `opener` gives, grouped if the options say so."""
    grouping = Grouping.of(options)
    if grouping is None:
        files = [table.location for table in tables if table.rows is None]
        growing = [] if options.text_unit == "file" else files
        return Layout(tables, partial(opener, options), growing_files=growing)
    open_table_rows = partial(opener, grouping.reading_options(options))
    return Layout(tables, lambda workspace: _grouped(open_table_rows(workspace), grouping))


def _grouped(source: OpenedSource, grouping: Grouping) -> OpenedSource:
    """Returns a source whose rows are to be made sequences."""
    pieces = {
        split: [PlaceablePiece(piece, grouping) for piece in own]
        for split, own in source.pieces.items()
    }
    named = [*source.named_columns, *grouping.columns]
    return dataclasses.replace(source, pieces=pieces, named_columns=named, grouping=grouping)


def _refuse_options(groups: Collection[str], options: Options) -> None:
    """Raises an error if an option of these groups is set, which would then do nothing."""
    for name in options.given():
        is_for_files = FIELDS[name].metadata["group"] in groups
        if is_for_files and name not in OPTIONS_HARMLESS_TO_TABLES:
            files = "audio" if FIELDS[name].metadata["group"] == "audio" else "images and grids"
            raise DataError(
                f"{name} is for {files}, and this source was read as a table. "
                "Leave it out, or set images or pairs to say where those files are."
            )


def open_rows(
    tables: list[Table], options: Options, hook: Hook | None, workspace: Workspace
) -> OpenedSource:
    """Cuts tables into pieces, which read as the hook leaves them if there is one."""
    opened = zip(tables, open_tables(tables, options, workspace), strict=True)
    source, _ = _read_as_declared(opened, options, hook, workspace)
    return source


def _read_as_declared(
    tables: Iterable[tuple[Table, OpenedTable]],
    options: Options,
    hook: Hook | None,
    workspace: Workspace,
) -> tuple[OpenedSource, list[TableRows]]:
    """Returns the source that the hook and the options make of tables, and each table's rows."""
    rows = []
    for table, opened in tables:
        for note in opened.notes:
            workspace.findings.note(note)
        for warning in opened.warnings:
            workspace.findings.warn(warning)
        pieces = opened.pieces
        if table.partition:
            pieces = [PartitionedPiece(piece, table.partition) for piece in pieces]
        own = cell_options.without_missing_categories(opened.declarations, options)
        for split, own_pieces in _by_split(pieces, opened.splits, table.split).items():
            rows.append(
                TableRows(split, cell_options.with_missing_values(own_pieces, options), own)
            )
    declarations = [table.declarations for table in rows]
    given = declared_features(embedded_images.without_image_features(options, declarations))
    if hook is not None:
        rows = apply_hook(rows, hook, given, options, workspace)
    source = with_declared_types(rows, given, options, workspace.findings)
    return cell_options.with_lists_and_labels(source, options, has_hook=hook is not None), rows


def _by_split(
    pieces: Sequence[Piece], stated: Sequence[str | None], default: str | None
) -> dict[str, list[Piece]]:
    """Groups a table's pieces by the splits that it states, or else puts them in its own."""
    by_split: dict[str, list[Piece]] = {}
    for piece, split in itertools.zip_longest(pieces, stated):
        by_split.setdefault(split or default or from_names.DEFAULT_SPLIT, []).append(piece)
    return by_split


def _open(
    tables: list[Table],
    findings: Findings,
    hook: Hook | None,
    options: Options,
    workspace: Workspace,
) -> OpenedSource:
    workspace.findings.merge(findings)
    new_tables = [table for table in tables if is_new(table, workspace.earlier)]
    _ask_about_prose(new_tables, options, workspace.findings)
    opened = open_new_tables(tables, options, workspace)
    if not opened:
        return OpenedSource({}, {}, is_only_new=True)
    warn_of_repeated_rows(opened, workspace)
    if hook is None:
        opened = join_small_files(opened, workspace)
    splits = [table.split or from_names.DEFAULT_SPLIT for table in tables]
    return as_only_new(source_of_tables(opened, options, hook, workspace), splits, workspace)


def as_only_new(source: OpenedSource, splits: Iterable[str], workspace: Workspace) -> OpenedSource:
    """Marks a source as fit for an append, given the splits of all its files, old and new."""
    pieces = source.pieces
    if workspace.earlier:  # Which split is divided depends on them all.
        pieces = {split: [] for split in splits} | dict(pieces)
    return dataclasses.replace(source, pieces=pieces, is_only_new=True)


def _ask_about_prose(tables: list[Table], options: Options, findings: Findings) -> None:
    """Asks for `text_unit` if a file such as a `.txt` may be no table."""
    for table in tables:
        if is_guessed_to_be_delimited(table, options):
            head = first_lines(table.location, options.encoding)
            for warning in check_is_table(head, shown_name(table.location)):
                findings.warn(warning)


def source_of_tables(
    opened: list[tuple[Table, OpenedTable]],
    options: Options,
    hook: Hook | None,
    workspace: Workspace,
) -> OpenedSource:
    """Returns the examples that the rows of some opened tables make."""
    source, rows = _read_as_declared(opened, options, hook, workspace)
    declarations = [table.declarations for table in rows]
    names = embedded_images.image_columns(declarations, options, workspace.findings)
    if not names:
        _refuse_options(["images", "audio"], options)
    columns = [embedded_images.media_of_column(name, declarations, options) for name in names]
    refuse_idle_options(columns, options)
    for media in columns:
        source = embedded_images.with_images(source, media, workspace)
    return source
