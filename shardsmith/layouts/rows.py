"""Makes one example of each row of some tables."""

from functools import partial

from shardsmith.core.batch import Piece
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts import cell_options
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.splits import from_names
from shardsmith.layouts.transform import apply_hook
from shardsmith.options import FIELDS, Options
from shardsmith.schema.declared import declared_features
from shardsmith.sources.listing import Listing
from shardsmith.sources.tables.opening import Table, open_tables, table_files, table_suffixes
from shardsmith.sources.tables.partitions import PartitionedPiece, partition_of

_OPTION_GROUPS_FOR_FILES = ("joining", "images", "grids")
_OPTIONS_HARMLESS_TO_TABLES = ("id_column", "unmatched", "follow_links")


def find_layout(listing: Listing, options: Options, hook: Hook | None) -> Layout:
    """Returns the layout of the tables in a listing."""
    tables, notes = tables_in(listing, options.files)
    return layout_of_tables(tables, notes, options, hook)


def layout_of_tables(
    tables: list[Table], notes: list[str], options: Options, hook: Hook | None
) -> Layout:
    """Returns the layout of some tables. Opening it makes the notes."""
    for name in options.given():
        is_for_files = FIELDS[name].metadata["group"] in _OPTION_GROUPS_FOR_FILES
        if is_for_files and name not in _OPTIONS_HARMLESS_TO_TABLES:
            raise DataError(
                f"{name} is for images and grids, and this source was read as a table. "
                "Leave it out, or set images or pairs to say where those files are."
            )
    return Layout(tables, partial(_open, tables, notes, options, hook))


def tables_in(listing: Listing, pattern: str | None) -> tuple[list[Table], list[str]]:
    """Returns the tables of a source, and notes on how they were chosen.

    Args:
        listing: The source's files.
        pattern: The `files` option.
    """
    if pattern:
        files = listing.matching(pattern)
    else:
        claimed = set(table_files(listing.files))
        files = [file for file in listing.files if file.is_named or file in claimed]
    if not files:
        sought = f"that matches {pattern!r}" if pattern else f"of {', '.join(table_suffixes())}"
        raise DataError(f"{listing.root} has no file {sought}. Set files to a glob of the tables.")
    splits = from_names.splits_of_tables(files, were_chosen=bool(pattern))
    notes = []
    if not pattern:
        why = "with no table suffix or no split in the name (set files to choose)"
        notes += listing.left_out(splits, why)
    notes += from_names.doubtful_split_notes(splits)
    tables = [
        Table(file.location, splits[file], partition=partition_of(file.name))
        for file in files
        if file in splits
    ]
    return tables, notes


def open_rows(
    tables: list[Table], options: Options, hook: Hook | None, workspace: Workspace
) -> OpenedSource:
    """Cuts tables into pieces, which read as the hook leaves them if there is one."""
    declared = declared_features(options)
    pieces: dict[str, list[Piece]] = {}
    for table, opened in zip(tables, open_tables(tables, options, workspace), strict=True):
        for note in opened.notes:
            workspace.findings.note(note)
        for warning in opened.warnings:
            workspace.findings.warn(warning)
        split_pieces = pieces.setdefault(table.split or from_names.DEFAULT_SPLIT, [])
        table_pieces = opened.pieces
        if table.partition:
            table_pieces = [PartitionedPiece(piece, table.partition) for piece in table_pieces]
        split_pieces += cell_options.with_missing_values(table_pieces, options)
    source = OpenedSource(pieces, declared, options.columns)
    if hook is not None:
        source = apply_hook(source, hook, options.bad_rows == "skip", workspace)
    return cell_options.with_lists_and_labels(source, options, has_hook=hook is not None)


def _open(
    tables: list[Table], notes: list[str], options: Options, hook: Hook | None, workspace: Workspace
) -> OpenedSource:
    for note in notes:
        workspace.findings.note(note)
    return open_rows(tables, options, hook, workspace)
