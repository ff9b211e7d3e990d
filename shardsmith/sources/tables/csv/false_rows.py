"""Leaves out the rows of a spreadsheet that are no examples: empty ones, headers and totals."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.errors import short_repr
from shardsmith.sources.tables.csv.samples import NUMBER

_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|合計|итого)"
    r"( \(.*\))?:?",
    re.IGNORECASE,
)
_MAX_TOTALS_ROWS = 3
_MIN_ROWS_ABOVE_TOTALS = 2


def without_false_rows(batch: Batch, ends_file: bool, follows_rows: bool) -> Batch:
    """Drops the empty rows of a batch, and rejects repeated headers and totals.

    Args:
        batch: Rows as they were written, in two columns or more.
        ends_file: Whether these are the last rows of their file, where totals stand.
        follows_rows: Whether they were appended to other rows.
    """
    header = list(batch.columns)
    batch = batch.drop_rows(_find_rows_equal_to(batch, [""] * len(header)), [])
    repeats = _find_rows_equal_to(batch, header)
    reason = "the header comes again. Remove it, or set header to false if the file has none."
    batch = batch.reject_rows(repeats, [reason] * len(repeats))
    first_row = 0 if follows_rows else _MIN_ROWS_ABOVE_TOTALS
    return _reject_totals(batch, first_row) if ends_file else batch


def _find_rows_equal_to(batch: Batch, cells: Sequence[str]) -> np.ndarray:
    """Returns the positions of the rows that have just these cells.

    Each column narrows the search, so that the first is usually the only one read.
    """
    first, *others = batch.columns.values()
    rows = np.flatnonzero(arrays.to_numpy(pc.equal(first.values, cells[0])))
    for column, cell in zip(others, cells[1:], strict=True):
        if not len(rows):
            break
        rows = rows[arrays.to_numpy(pc.equal(column.values.take(rows), cell))]
    return rows


def _reject_totals(batch: Batch, first_row: int) -> Batch:
    """Rejects those of the last rows that have a word like "Total", and then only numbers."""
    rows = []
    reasons = []
    for row in range(max(first_row, batch.length - _MAX_TOTALS_ROWS), batch.length):
        cells = [column.values[row].as_py().strip() for column in batch.columns.values()]
        filled = [cell for cell in cells if cell]
        if len(filled) < 2:
            continue
        label, *amounts = filled
        if _TOTAL.fullmatch(label) and all(NUMBER.fullmatch(amount) for amount in amounts):
            rows.append(row)
            reasons.append(
                f"{short_repr(label)} looks like a totals row. "
                "Remove it, or move it up if it is data."
            )
    return batch.reject_rows(np.array(rows, int), reasons)
