"""Opens the tables of a source, or in an append only what is new in them."""

import collections
import json

import xxhash

from shardsmith.core.earlier import Earlier
from shardsmith.core.tasks import Workspace
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT
from shardsmith.options import Options
from shardsmith.sources.tables.opening import Table, open_tables
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.storage import paths

_SPLITS_MEMO = "splits_of_tables"


def open_new_tables(
    tables: list[Table], options: Options, workspace: Workspace
) -> list[tuple[Table, OpenedTable]]:
    """Returns each table that has rows which the dataset lacks, with those rows."""
    workspace.findings.memos[_SPLITS_MEMO] = _digest_splits(tables)
    if earlier := workspace.earlier:
        old = [table for table in tables if not is_new(table, earlier)]
        _refuse_moved_tables(old, earlier)
        tables = [table for table in tables if is_new(table, earlier)]
    return list(zip(tables, open_tables(tables, options, workspace), strict=True))


def is_new(table: Table, earlier: Earlier | None) -> bool:
    """Tells whether a dataset has nothing of a table."""
    if earlier is None:
        return True
    if table.rows is not None:
        return table.location not in earlier.sources
    return earlier.is_new(table.location)


def _refuse_moved_tables(old: list[Table], earlier: Earlier) -> None:
    if earlier.memos.get(_SPLITS_MEMO) not in (None, _digest_splits(old)):
        raise earlier.refusal("The source puts some of the earlier tables in other splits.")


def _digest_splits(tables: list[Table]) -> dict[str, str]:
    """Returns a digest of the names of each split's files."""
    names = collections.defaultdict(list)
    for table in tables:
        if table.rows is None:
            names[table.split or DEFAULT_SPLIT].append(paths.absolute(table.location))
    return {
        split: xxhash.xxh3_64_hexdigest(json.dumps(sorted(own)).encode())
        for split, own in names.items()
    }
