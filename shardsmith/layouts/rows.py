"""Makes one example of each row of some tables."""

from functools import partial

from shardsmith.core.batch import Piece
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts import cell_options
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.splits import from_names, leaks
from shardsmith.layouts.transform import apply_hook
from shardsmith.options import FIELDS, Options
from shardsmith.schema.declared import declared_features
from shardsmith.sources.tables.opening import Table, open_tables
from shardsmith.sources.tables.partitions import PartitionedPiece

_OPTION_GROUPS_FOR_FILES = ("joining", "images", "grids")
_OPTIONS_HARMLESS_TO_TABLES = ("id_column", "unmatched", "follow_links")


def layout_of_tables(
    tables: list[Table], findings: Findings, options: Options, hook: Hook | None
) -> Layout:
    """Returns the layout of some tables. Opening it reports the findings of their choice."""
    for name in options.given():
        is_for_files = FIELDS[name].metadata["group"] in _OPTION_GROUPS_FOR_FILES
        if is_for_files and name not in _OPTIONS_HARMLESS_TO_TABLES:
            raise DataError(
                f"{name} is for images and grids, and this source was read as a table. "
                "Leave it out, or set images or pairs to say where those files are."
            )
    return Layout(tables, partial(_open, tables, findings, options, hook))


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
    tables: list[Table],
    findings: Findings,
    options: Options,
    hook: Hook | None,
    workspace: Workspace,
) -> OpenedSource:
    workspace.findings.merge(findings)
    files = [table for table in tables if table.rows is None]
    splits = [table.split or from_names.DEFAULT_SPLIT for table in files]
    leaks.warn_of_shared_files([table.location for table in files], splits, workspace)
    return open_rows(tables, options, hook, workspace)
