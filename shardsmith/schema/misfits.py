"""Keeps track of the values that do not fit their feature."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from shardsmith.core.batch import Batch
from shardsmith.errors import short_repr

Misfits: TypeAlias = dict[int, str]  # Why each does not fit, by its position in an array.


class Converted(NamedTuple):
    """An array in a new type, and its misfits, whose places in it hold nothing of use."""

    values: pa.Array
    misfits: Misfits


def misfits_at(where: np.ndarray, values: pa.Array, reason: str) -> Misfits:
    """Returns a misfit for each value that a mask marks. `reason` follows the quoted value."""
    rows = np.flatnonzero(where)
    if len(rows) == 0:
        return {}
    marked = zip(rows.tolist(), values.take(rows).to_pylist(), strict=True)
    return {row: f"{short_repr(value)} {reason}." for row, value in marked}


def misfits_of_lists(item_misfits: Misfits, offsets: np.ndarray) -> Misfits:
    """Blames each list for the first misfit among its items."""
    rows = np.searchsorted(offsets, list(item_misfits), side="right") - 1
    blamed = list(zip(rows.tolist(), item_misfits.values(), strict=True))
    return dict(reversed(blamed))  # A dict keeps the last value of a key.


def reject_misfits(
    batch: Batch,
    by_column: Mapping[str, Misfits],
    advice: str = " Mend it, or change the type in features.",
) -> Batch:
    """Returns a batch without the rows that have misfits. The first of each is its problem."""
    problems = []
    bad_rows: set[int] = set()
    for name, misfits in by_column.items():
        if rows := [row for row in misfits if row not in bad_rows]:
            reasons = [misfits[row] + advice for row in rows]
            problems += batch.origin.problems(np.array(rows), reasons, name)
            bad_rows.update(rows)
    return batch.drop_rows(np.array(sorted(bad_rows)), problems)
