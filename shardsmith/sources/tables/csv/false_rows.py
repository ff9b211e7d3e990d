"""Rows of a spreadsheet that are no examples: empty ones, repeated headers and totals."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.errors import short_repr
from shardsmith.sources.tables.csv.dialects import NUMBER

_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|totale|totaal|average|mean|合计|合計|итого)"
    r"( \(.*\))?:?",
    re.IGNORECASE,
)
_LAST_ROWS = 3


def without_false_rows(batch: Batch, header: Sequence[str], is_last: bool) -> Batch:
    """For tables of two columns or more."""
    batch = batch.drop_rows(_rows_like(batch, [""] * len(header)), [])
    repeats = _rows_like(batch, header)
    batch = batch.reject_rows(repeats, ["the header comes again. Remove it."] * len(repeats))
    if not is_last or batch.length < 3:
        return batch
    first = max(2, batch.length - _LAST_ROWS)
    tails = zip(*(each.values[first:].to_pylist() for each in batch.columns.values()), strict=True)
    labels = {
        row: label for row, cells in enumerate(tails, first) if (label := _total_label(cells))
    }
    reasons = [
        f"{short_repr(label)} looks like a totals row. Remove it, or move it up if it is data."
        for label in labels.values()
    ]
    return batch.reject_rows(np.array([*labels], int), reasons)


def _rows_like(batch: Batch, cells: Sequence[str]) -> np.ndarray:
    """Each column narrows the search, so that the first is usually the only one read."""
    rows = None
    for column, cell in zip(batch.columns.values(), cells, strict=True):
        values = column.values if rows is None else column.values.take(rows)
        found = np.flatnonzero(arrays.to_numpy(pc.equal(values, cell)))
        if not len(rows := found if rows is None else rows[found]):
            break
    return np.empty(0, int) if rows is None else rows


def _total_label(cells: Sequence[str]) -> str | None:
    filled = [cell.strip() for cell in cells if cell.strip()]
    is_total = (
        len(filled) > 1 and _TOTAL.fullmatch(filled[0]) and all(map(NUMBER.fullmatch, filled[1:]))
    )
    return filled[0] if is_total else None
