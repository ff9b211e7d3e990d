"""Parses JSON rows with Arrow, and notices where Arrow would change a value."""

import functools
import re

import numpy as np
import pyarrow as pa
import pyarrow.json

from shardsmith.core.arrays import count_fields, is_list, single_array, to_numpy
from shardsmith.schema.precision import LARGEST_EXACT_FLOAT64
from shardsmith.sources.tables.json.scanning import measure_shape
from shardsmith.sources.text_files import MAX_COLUMNS, MAX_DEPTH, is_too_sparse, too_sparse

_KEY = re.compile(rb'"([^"]*)"\s*:')
_LONG_INTEGER = re.compile(rb"[:\[,\s]-?\d{16,}[,\]}\s]")
_PROBE_BYTES = 16 << 10
_MAX_FIELDS = 2 * MAX_COLUMNS  # A key that holds a list counts twice: for it, and for its items.


def parse_with_arrow(data: np.ndarray, file: str) -> pa.Table | None:
    """Returns the rows of some JSON text, unless Arrow fails on them or would change a value.

    Raises:
        DataError: If the rows have hardly any of each other's keys.
    """
    # Deep nesting overflows Arrow's stack, and it takes memory for every key in every row.
    shape = measure_shape(data)
    if shape.depth > MAX_DEPTH or (shape.keys > MAX_COLUMNS // 2 and _has_too_many_keys(data)):
        return None
    if is_too_sparse(shape.rows * shape.keys, shape.values):
        raise too_sparse(file)
    try:
        # Arrow turns text that looks like a time into one. The first rows usually show where.
        table = _read_json(data, _schema_without_times(_probe_schema(data)))
        if corrected_schema := _schema_without_times(table.schema):
            table = _read_json(data, corrected_schema)
        table.validate(full=True)  # Arrow miscounts the nulls that begin a list, as in [null, 1].
    except (pa.ArrowException, UnicodeDecodeError):
        return None
    if table.num_columns > MAX_COLUMNS or count_fields(pa.struct(table.schema)) > _MAX_FIELDS:
        return None
    has_huge_float = any(_has_huge_float(single_array(column)) for column in table.columns)
    if has_huge_float and _LONG_INTEGER.search(data.tobytes()):
        return None
    return table


def _probe_schema(data: np.ndarray) -> pa.Schema:
    """Returns the schema of a long text's first rows. It is empty if there is none to be had."""
    head = data[:_PROBE_BYTES].tobytes()
    last_row_end = head.rfind(b"}\n")
    if last_row_end < 0:
        last_row_end = head.rfind(b"}\r\n")
    if last_row_end < 0 or len(data) <= _PROBE_BYTES:
        return pa.schema([])
    try:
        return _read_json(head[: last_row_end + 1]).schema
    except pa.ArrowException:
        return pa.schema([])


def _read_json(data: np.ndarray | bytes, schema: pa.Schema | None = None) -> pa.Table:
    return pyarrow.json.read_json(
        pa.BufferReader(pa.py_buffer(data)),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema),
    )


def _has_too_many_keys(data: np.ndarray) -> bool:
    return len(set(_KEY.findall(data.tobytes()))) > MAX_COLUMNS


@functools.lru_cache(maxsize=4)  # Small files mostly share one schema.
def _schema_without_times(schema: pa.Schema) -> pa.Schema | None:
    """Returns a schema with text in place of its timestamps, or None if it has no timestamps."""
    changed = pa.schema(_type_without_times(pa.struct(schema)))
    return None if changed == schema else changed


def _type_without_times(type_: pa.DataType) -> pa.DataType:
    if is_list(type_):
        return pa.list_(_type_without_times(type_.value_type))
    if pa.types.is_struct(type_):
        return pa.struct([field.with_type(_type_without_times(field.type)) for field in type_])
    return pa.string() if pa.types.is_timestamp(type_) else type_


def _has_huge_float(array: pa.Array) -> bool:
    """Tells whether a float is so large that it may be an integer which Arrow rounded."""
    if is_list(array.type):
        return _has_huge_float(array.flatten())
    if pa.types.is_struct(array.type):
        return any(_has_huge_float(field) for field in array.flatten())
    if not pa.types.is_floating(array.type):
        return False
    return bool((np.abs(to_numpy(array)) >= LARGEST_EXACT_FLOAT64).any())
