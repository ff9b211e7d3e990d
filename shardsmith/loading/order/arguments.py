"""Checks the arguments of `batches` that decide the order."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from shardsmith.errors import DataError, short_repr
from shardsmith.loading.option_checks import check_batch_size, is_whole_number
from shardsmith.loading.order.steps import Schedule

if TYPE_CHECKING:
    import pandas as pd

Where: TypeAlias = Callable[["pd.DataFrame"], Any]

_POSITIONS = 1 << 62  # Sums of positions must fit an int64.


def check_host(host: Any) -> tuple[int, int]:
    """Returns this host's rank and the number of hosts. None stands for a lone host."""
    if host is None:
        return 0, 1
    is_pair = isinstance(host, tuple | list) and len(host) == 2
    if not (is_pair and all(map(is_whole_number, host)) and 0 <= host[0] < host[1]):
        raise DataError(
            "host must be (rank, hosts), with a rank from 0 to hosts - 1, as in (0, 8), "
            f"not {short_repr(host)}."
        )
    return int(host[0]), int(host[1])


def check_shuffle(shuffle: Any, seed: Any) -> None:
    """Raises a DataError unless these name a shuffle and its seed."""
    is_named = isinstance(shuffle, str) and shuffle in ("full", "blocks")
    if not (is_named or isinstance(shuffle, bool | np.bool_)):
        raise DataError(
            f"shuffle must be False, True, 'full' or 'blocks', not {short_repr(shuffle)}."
        )
    if not (is_whole_number(seed) and 0 <= int(seed) < 2**64):
        raise DataError(
            f"seed must be a whole number from 0 to 2**64 - 1, not {short_repr(seed)}. "
            "Give the same one on every host, and when you resume."
        )


def make_schedule(batch_size: Any, hosts: int, epochs: Any, start: Any, last: Any) -> Schedule:
    """Returns the schedule that these arguments ask for, or raises a DataError."""
    check_batch_size(batch_size)
    if epochs is not None and not (is_whole_number(epochs) and epochs > 0):
        raise DataError(
            f"epochs must be a whole number above 0, or None for no end, not {short_repr(epochs)}."
        )
    if not (is_whole_number(start) and 0 <= start < _POSITIONS):
        raise DataError(
            "start must be the number of examples that all hosts have taken, as `position` gives "
            f"it, not {short_repr(start)}."
        )
    if not (isinstance(last, str) and last in ("short", "drop", "pad")):
        raise DataError(f"last must be 'short', 'drop' or 'pad', not {short_repr(last)}.")
    return Schedule(
        batch_size=int(batch_size) * hosts,
        epochs=None if epochs is None else int(epochs),
        start=int(start),
        drops_short=last == "drop",
    )
