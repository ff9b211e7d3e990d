"""Chooses the unit in which to read INT96, the timestamps of Spark, Hive and Impala.

They have nanoseconds and any year. Arrow's nanoseconds reach only from 1677 to 2262, and wrap
around beyond that.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shardsmith.core import arrays
from shardsmith.sources.tables.arrow_types import leaves

_NANOSECONDS_PER_MICROSECOND = 1000
_MOST_MICROSECONDS = 2**63 // _NANOSECONDS_PER_MICROSECOND - 1  # Nanoseconds overflow past it.


def choose_unit(open_in_unit: Callable[[str], pq.ParquetFile]) -> tuple[str, list[str]]:
    """Returns the finest unit that reaches all of a file's times, and the columns that it rounds.

    Args:
        open_in_unit: Opens the file, so that it reads INT96 in the given unit.
    """
    fine, coarse = open_in_unit("ns"), open_in_unit("us")
    pairs = zip(fine.schema_arrow, coarse.schema_arrow, strict=True)
    names = [field.name for field, other in pairs if field.type != other.type]
    has_far_times = False
    rounded = []
    for name in names:
        has_nanoseconds = False
        for nanoseconds, microseconds in _counts_in_both_units(fine, coarse, name):
            has_far_times |= bool((np.abs(microseconds) > _MOST_MICROSECONDS).any())
            # The product wraps around just as the nanoseconds did.
            has_nanoseconds |= bool(
                (microseconds * _NANOSECONDS_PER_MICROSECOND != nanoseconds).any()
            )
        if has_nanoseconds:
            rounded.append(name)
    return ("us", rounded) if has_far_times else ("ns", [])


def _counts_in_both_units(
    fine: pq.ParquetFile, coarse: pq.ParquetFile, name: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for times, others in zip(_leaves_of(fine, name), _leaves_of(coarse, name), strict=True):
        if times.type != others.type:
            yield _counts(times), _counts(others)


def _leaves_of(reader: pq.ParquetFile, name: str) -> Iterator[pa.Array]:
    for rows in reader.iter_batches(columns=[name], use_threads=False):
        for _, leaf in leaves(rows[name], (name,)):
            yield leaf


def _counts(times: pa.Array) -> np.ndarray:
    return arrays.to_numpy(times.drop_null().cast(pa.int64()))
