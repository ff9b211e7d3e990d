"""Refuses examples that are too large to be held in memory."""

import collections
import contextlib
from collections.abc import Sequence
from functools import partial

import numpy as np

from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import MB, tuning
from shardsmith.errors import DataError
from shardsmith.layouts.sequences.keyed_rows import KEY, KeyedRows
from shardsmith.layouts.sequences.remarks import describe_row
from shardsmith.layouts.sorting.blocks import join_tables

MAX_EXAMPLE_BYTES = 256 * MB  # An example is held whole, several times over, to be encoded.
_SUSPECT_SHARE = 1 / 4


def refuse_if_giant(size: float, example: str, mend: str) -> None:
    """Raises an error if an example of this many bytes is too large."""
    if size > MAX_EXAMPLE_BYTES:
        raise DataError(
            f"{example} is too large: the limit is {MAX_EXAMPLE_BYTES // MB} MB an example. {mend}"
        )


def refuse_if_giant_group(size: float, key: str) -> None:
    """Raises an error if a group of this many bytes is too large."""
    refuse_if_giant(size, f"The group {key}", "Set window to cut it, or add a column to group_by.")


def refuse_evident_giant(parts: Sequence[KeyedRows], workspace: Workspace) -> None:
    """Looks through the first rows for as long as one key has many, which spares sorting them."""
    sizes = np.array([part.size for part in parts])
    if sizes.sum() <= MAX_EXAMPLE_BYTES:
        return
    first_sizes = sizes[sizes.cumsum() - sizes < MAX_EXAMPLE_BYTES / _SUSPECT_SHARE].tolist()
    tasks = [
        Task(partial(_weigh_commonest_key, parts[items]), size)
        for items, size in group_by_size(first_sizes, tuning.piece_bytes, len(parts))
    ]
    bytes_by_key: dict[tuple[object, ...], float] = collections.defaultdict(float)
    with contextlib.closing(workspace.run("Weighing groups", tasks)) as results:
        for key, description, share, size in results:
            bytes_by_key[key] += share * size
            refuse_if_giant_group(bytes_by_key[key], description)
            if share < _SUSPECT_SHARE:
                return


def _weigh_commonest_key(parts: Sequence[KeyedRows]) -> tuple[tuple[object, ...], str, float, int]:
    """Returns the commonest key, its description, its share of the rows, and their bytes."""
    table = join_tables([part.read() for part in parts])
    names = [name for name in table.column_names if name.startswith(KEY)]
    counts = table.group_by(names, use_threads=False).aggregate([([], "count_all")])
    row = int(counts["count_all"].to_numpy().argmax())
    key = tuple(counts[name][row].as_py() for name in names)
    description = describe_row(counts, row, [name.removeprefix(KEY) for name in names])
    return key, description, counts["count_all"][row].as_py() / len(table), table.nbytes
