"""Digests the values of a column, of any type. Ledgers store these, so they must not change."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import xxhash

from shardsmith.core import arrays
from shardsmith.core.splitmix import scramble

_ROWS_AT_A_TIME = 4096
_NULL = np.uint64(0x9E3779B97F4A7C15)


def digest_values(values: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Digests each value. The width of integers and the order of fields do not count."""
    chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
    digests = [
        _digest(chunk[start : start + _ROWS_AT_A_TIME])
        for chunk in chunks
        for start in range(0, len(chunk), _ROWS_AT_A_TIME)
    ]
    return np.concatenate([np.empty(0, np.uint64), *digests])


def combine(digests: Iterable[np.ndarray], length: int) -> np.ndarray:
    """Returns one digest for each row of several columns of digests."""
    combined = np.zeros(length, np.uint64)
    for column in digests:
        combined = scramble(combined + column)
    return combined


def _digest(values: pa.Array) -> np.ndarray:
    if values.null_count == len(values):
        return np.full(len(values), _NULL)
    if values.null_count:
        digests = np.full(len(values), _NULL)
        digests[arrays.to_numpy(values.is_valid())] = _digest(values.drop_null())
        return digests
    if arrays.is_list(values.type):
        offsets, items = arrays.unnest(values)
        places = arrays.positions_in_runs(np.diff(offsets)).astype(np.uint64)
        sums = np.zeros(len(items) + 1, np.uint64)
        np.cumsum(scramble(_digest(items) + places), out=sums[1:])
        return scramble(np.diff(sums[offsets]))
    if pa.types.is_struct(values.type):
        fields = arrays.fields_of(values)
        return combine((_digest(fields[name]) for name in sorted(fields)), len(values))
    if pa.types.is_floating(values.type):
        numbers = arrays.to_numpy(values).astype(np.float64)
        return scramble(np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64))
    if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        return scramble(arrays.to_numpy(values).astype(np.uint64))
    if not arrays.is_text(values.type) and not arrays.is_bytes(values.type):
        values = pa.array(map(repr, values.to_pylist()))  # Of a connector that only TFDS knows.
    coded = values.cast(arrays.BYTES).dictionary_encode()
    distinct = np.fromiter(map(xxhash.xxh3_64_intdigest, coded.dictionary.to_pylist()), np.uint64)
    return distinct[coded.indices.to_numpy()]
