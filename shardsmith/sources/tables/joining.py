"""Makes one table of many small files, if their format can read them faster together."""

import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

from shardsmith.core.batch import Piece
from shardsmith.core.tasks import Task, Workspace, group_small
from shardsmith.sources.tables.opening import Table, format_of
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.storage.stored_piece import StoredPiece

Opened: TypeAlias = tuple[Table, OpenedTable]

_FEWEST_FILES = 8  # Fewer are not worth a task.


def join_small_files(tables: Sequence[Opened], workspace: Workspace) -> list[Opened]:
    """Returns the tables, with neighbours of one split joined under the name of the first."""
    tasks = {}
    start = 0
    for key, neighbours in itertools.groupby(tables, _joining_key):
        pieces = [opened.pieces for _, opened in neighbours]
        if key is not None:
            table_format, _ = key
            firsts = [each[0] for each in pieces]
            for items, size in group_small([piece.size for piece in firsts]):
                if len(firsts[items]) >= _FEWEST_FILES:
                    call = partial(_store, table_format, firsts[items], workspace.new_path("files"))
                    tasks[start + items.start, start + items.stop] = Task(call, size)
        start += len(pieces)
    if not tasks:
        return list(tables)

    joined = list(tables)
    results = zip(tasks, workspace.run("Joining", list(tasks.values())), strict=True)
    for (start, stop), piece in reversed(list(results)):
        if piece is not None:
            joined[start:stop] = [(tables[start][0], OpenedTable([piece]))]
    return joined


def _joining_key(each: Opened) -> tuple[TableFormat, str | None] | None:
    """Returns what a file must share with those that it joins, or None if it stays alone."""
    table, opened = each
    has_more_than_rows = table.partition or opened.notes or opened.warnings or opened.declarations
    if table.rows is not None or has_more_than_rows or len(opened.pieces) != 1:
        return None
    table_format = format_of(table.location)
    if table_format is None or not table_format.can_join(opened.pieces[0]):
        return None
    return table_format, table.split


def _store(table_format: TableFormat, pieces: Sequence[Piece], path: Path) -> Piece | None:
    batch = table_format.read_joined(pieces)
    return None if batch is None else StoredPiece.store(batch, path)
