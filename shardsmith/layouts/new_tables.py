"""Opens the tables of a source, or in an append only what is new in them."""

import json
from collections.abc import Sequence

import xxhash

from shardsmith.core.earlier import Earlier
from shardsmith.core.tasks import Workspace
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT
from shardsmith.options import Options
from shardsmith.sources.archives import shown_name
from shardsmith.sources.tables.damaged_arrays import skip_damaged
from shardsmith.sources.tables.opening import Table, open_tables
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.sources.tables.tails import open_tails
from shardsmith.storage import paths

_PLACES_MEMO = "places_of_files"


def open_new_tables(
    tables: list[Table], options: Options, workspace: Workspace
) -> list[tuple[Table, OpenedTable]]:
    """Returns each table that has rows which the dataset lacks, with those rows."""
    earlier = workspace.earlier
    files = [table for table in tables if table.rows is None]
    keep_places([(file.location, file.split or DEFAULT_SPLIT) for file in files], workspace)
    tails = {}
    if earlier:
        changed = [file.location for file in files if earlier.has_changed(file.location)]
        tails = open_tails(changed, options, earlier, workspace)
    grown = [(file, tail) for file in files if (tail := tails.get(file.location)) and tail.pieces]
    new = [table for table in tables if is_new(table, earlier)]
    locations = (table.location for table in new if table.rows is None)
    damaged = skip_damaged(locations, options, workspace)
    new = [table for table in new if table.location not in damaged]
    return [*grown, *zip(new, open_tables(new, options, workspace), strict=True)]


def is_new(table: Table, earlier: Earlier | None) -> bool:
    """Tells whether a dataset has nothing of a table."""
    if earlier is None:
        return True
    if table.rows is not None:
        return table.location not in earlier.sources
    return earlier.is_new(table.location)


def keep_places(places: Sequence[tuple[str, str]], workspace: Workspace) -> None:
    """Remembers the split or class of each file, and refuses an append that would change one."""
    workspace.findings.memos[_PLACES_MEMO] = _digest_places(places)
    if earlier := workspace.earlier:
        old = [
            (earlier.former_names.get(paths.absolute(location), location), place)
            for location, place in places
            if not earlier.is_new(location)
        ]
        if earlier.memos.get(_PLACES_MEMO) not in (None, _digest_places(old)):
            raise earlier.refusal(
                "The source puts some of the earlier files in other splits or classes."
            )


def _digest_places(places: Sequence[tuple[str, str]]) -> str:
    named = sorted((shown_name(paths.absolute(location)), place) for location, place in places)
    return xxhash.xxh3_64_hexdigest(json.dumps(named).encode())
