"""Warns when an append is given rows from Python that its dataset seems to have already."""

import numpy as np
import pyarrow as pa

from shardsmith.core.batch import Batch
from shardsmith.core.tasks import Workspace
from shardsmith.sources.fingerprints import fingerprint_table
from shardsmith.sources.tables.opening import Table
from shardsmith.sources.tables.table_format import OpenedTable

# For each table from Python so far, how many of its rows were digested, and the digest.
STARTS_MEMO = "first_rows"
_ROWS_DIGESTED = 10


def warn_of_repeated_rows(opened: list[tuple[Table, OpenedTable]], workspace: Workspace) -> None:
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
