"""Values that do not fit their feature, by position."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa

from shardsmith.errors import short_repr

Misfits: TypeAlias = dict[int, str]


def misfits_at(where: np.ndarray, values: pa.Array, why: str) -> Misfits:
    rows = np.flatnonzero(where)
    found = values.take(rows).to_pylist() if len(rows) else []
    return {
        row: f"{short_repr(value)} {why}." for row, value in zip(rows.tolist(), found, strict=True)
    }


def in_lists(misfits: Misfits, offsets: np.ndarray) -> Misfits:
    """Misfits among items, as misfits among the lists that hold them."""
    lists = np.searchsorted(offsets, list(misfits), side="right") - 1
    return dict(reversed(list(zip(lists.tolist(), misfits.values(), strict=True))))
