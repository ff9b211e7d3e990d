"""One example for each row of some tables."""

from functools import partial

from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, list_some
from shardsmith.layouts.layout import Hook, Layout, OpenedSource
from shardsmith.layouts.splits.from_names import split_named_by
from shardsmith.layouts.transform import transformed
from shardsmith.options import FIELDS, Options
from shardsmith.schema.types import declared_features
from shardsmith.sources.listing import Listing
from shardsmith.sources.tables.opening import Table, open_tables, table_suffixes
from shardsmith.sources.tables.partitions import PartitionedPiece, partition_of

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
    for table, (pieces, table_notes) in zip(
        tables, open_tables(tables, options, workspace), strict=True
    ):
        contents.notes += [n for n in table_notes if n not in contents.notes]
        if table.partition:
            pieces = [PartitionedPiece(piece, table.partition) for piece in pieces]
        contents.pieces.setdefault(table.split or "train", []).extend(pieces)
    if hook is None:
        return contents
    return transformed(contents, hook, options.bad_rows == "skip", workspace)


def tables_in(listing: Listing, pattern: str | None) -> tuple[list[Table], list[str]]:
    """The tables of a source, and a note on the files that are not among them."""
    if pattern:
        files = listing.matching(pattern)
    else:
        files = [file for file in listing.files if file.is_named or file.suffix in table_suffixes()]
    if not files:
        wanted = f"that matches {pattern!r}" if pattern else f"of {', '.join(table_suffixes())}"
        raise DataError(f"{listing.root} has no file {wanted}. Set files to a glob of the tables.")
    splits = {file: file.split or split_named_by(file.name) for file in files}
    if not pattern and "train" in splits.values():
        files = [file for file in files if splits[file] or file.is_named]
    why = "with no table suffix or no split in the name (set files to choose)"
    notes = [] if pattern else listing.left_out(files, why)
    named = [file.name for file in files if splits[file] and not file.split]
    if named and "train" not in splits.values():
        notes.append(f"Took splits from the names {list_some(named)}. Rename those that mean none.")
    return [Table(f.location, splits[f], partition=partition_of(f.name)) for f in files], notes
