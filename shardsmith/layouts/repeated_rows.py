"""Warns when an append is given rows that its dataset seems to have already."""

import numpy as np
import pyarrow as pa

from shardsmith.core.batch import Batch
from shardsmith.core.tasks import Workspace
from shardsmith.errors import counted
from shardsmith.sources.fingerprints import fingerprint_table
from shardsmith.sources.tables.opening import Table
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.storage import paths

# For each table from Python so far, how many of its rows were digested, and the digest.
STARTS_MEMO = "first_rows"
_ROWS_DIGESTED = 10


def warn_of_repeated_rows(opened: list[tuple[Table, OpenedTable]], workspace: Workspace) -> None:
    """Warns of new files that are copies of earlier ones, and likewise of tables from Python."""
    _warn_of_copied_files([table.location for table, _ in opened if table.rows is None], workspace)
    _warn_of_known_starts(opened, workspace)


def _warn_of_copied_files(locations: list[str], workspace: Workspace) -> None:
    if workspace.earlier is None:
        return
    stored = {source.digest: name for name, source in workspace.earlier.sources.items()}
    digests = {name: workspace.digests.get(name) for name in map(paths.absolute, locations)}
    if copies := {name: stored[digest] for name, digest in digests.items() if digest in stored}:
        copy, original = next(iter(copies.items()))
        workspace.findings.warn(
            f"Appended {counted(len(copies), 'file')} with the same bytes as an earlier one, such "
            f"as {copy} and {original}. Remove the copies, and build without append."
        )


def _warn_of_known_starts(opened: list[tuple[Table, OpenedTable]], workspace: Workspace) -> None:
    """Warns of each table from Python that begins as an earlier one did, and records its start."""
    earlier_starts = workspace.earlier.memos.get(STARTS_MEMO, []) if workspace.earlier else []
    starts = []
    for table, contents in opened:
        if table.rows is None or not contents.pieces:
            continue
        batch = contents.pieces[0].read()
        counts = {count for count, _ in earlier_starts if count <= batch.length}
        if any(_start(batch, count) in earlier_starts for count in counts):
            workspace.findings.warn(
                f"The first rows of {table.location} were given before, and are stored again, "
                "since all rows from Python are new to an append. Give only the new ones. To "
                "remove the copies, build from all the rows without append."
            )
        starts.append(_start(batch, min(batch.length, _ROWS_DIGESTED)))
    if starts:
        workspace.findings.memos[STARTS_MEMO] = earlier_starts + starts


def _start(batch: Batch, count: int) -> list[int | str]:
    rows = np.arange(count)
    table = pa.table({name: column.values.take(rows) for name, column in batch.columns.items()})
    return [count, fingerprint_table("", table).digest]
