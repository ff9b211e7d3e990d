"""One example for each row of some tables."""

from functools import partial

from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.transform import transformed
from shardsmith.options import FIELDS, Options
from shardsmith.schema.types import declared_features
from shardsmith.sources.listing import Listing
from shardsmith.sources.tables.opening import Table, open_tables, tables_in
from shardsmith.sources.tables.partitions import PartitionedPiece

_FOR_FILES = ("joining", "images", "grids")  # Groups of options.
_HARMLESS = ("id_column", "unmatched", "follow_links")


def find(listing: Listing, options: Options, hook: Hook | None) -> Layout:
    return of_tables(*tables_in(listing, options.files), options, hook)


def of_tables(tables: list[Table], notes: list[str], options: Options, hook: Hook | None) -> Layout:
    for name in options.given():
        if FIELDS[name].metadata["group"] in _FOR_FILES and name not in _HARMLESS:
            raise DataError(
                f"{name} is for images and grids, and this source was read as a table. "
                "Leave it out, or set images or pairs to say where those files are."
            )
    return Layout(tables, partial(open_rows, tables, notes, options, hook))


def open_rows(
    tables: list[Table], notes: list[str], options: Options, hook: Hook | None, workspace: Workspace
) -> OpenedSource:
    contents = OpenedSource({}, declared_features(options), options.columns, notes=[*notes])
    for table, pieces in zip(tables, open_tables(tables, options, workspace), strict=True):
        contents.notes += [n for n in getattr(pieces[0], "notes", ()) if n not in contents.notes]
        if table.partition:
            pieces = [PartitionedPiece(piece, table.partition) for piece in pieces]
        contents.pieces.setdefault(table.split or "train", []).extend(pieces)
    if hook is None:
        return contents
    return transformed(contents, hook, options.bad_rows == "skip", workspace)
