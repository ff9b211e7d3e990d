"""Asks the objects of other libraries for their rows, without importing those libraries."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.tuning import tuning

_STREAMED_ROWS = 1000  # A Hugging Face dataset of unknown size is read so many at a time.
_ROWS_WITH_FILES = 32
_FEATURES_OF_FILES = ("Image", "Audio")
# Polars's lazy frames, DuckDB's connections and ADBC's cursors give batches by these methods.
_BATCH_METHODS = ("collect_batches", "to_arrow_reader", "fetch_record_batch")
_TABLE_METHODS = ("__arrow_c_stream__", *_BATCH_METHODS)


def is_tabular(value: object) -> bool:
    """Tells whether an object gives Arrow batches. Its class is asked, as a frame may be lazy."""
    kind = type(value)
    is_series = hasattr(kind, "dtype")  # It has the stream interface too, for one column.
    return not is_series and any(hasattr(kind, name) for name in _TABLE_METHODS)


def is_column(value: object) -> bool:
    """Tells whether a value is a list, or an array of any library."""
    if isinstance(value, list | tuple | range | pa.Array | pa.ChunkedArray):
        return True
    if _is_hugging_face(value):
        return hasattr(value, "column_name")
    is_frame = hasattr(type(value), "columns")
    return not is_frame and hasattr(value, "__array__") and bool(getattr(value, "shape", ()))


def _is_hugging_face(value: object) -> bool:
    return any(kind.__module__.startswith("datasets.") for kind in type(value).__mro__)


def items_of(source: Any) -> Iterable[Any]:
    """Returns the rows, pandas frames or Arrow tables of a source."""
    if isinstance(source, pd.DataFrame | pa.Table):
        return [source]
    if _is_hugging_face(source) and hasattr(source, "with_format"):
        return _hugging_face_items(source)
    for name in _BATCH_METHODS:
        if hasattr(type(source), name):
            return getattr(source, name)()
    if is_tabular(source):
        reader = source
        if not isinstance(source, pa.RecordBatchReader):  # Wrapping one would hide its errors.
            reader = pa.RecordBatchReader.from_stream(source)
        return (pa.Table.from_batches([batch]) for batch in reader)
    if hasattr(source, "fetchmany") and getattr(source, "description", None):
        return _cursor_rows(source)
    if hasattr(source, "as_numpy_iterator"):  # A dataset of tf.data.
        return source.as_numpy_iterator()
    return source


def _cursor_rows(cursor: Any) -> Iterator[Any]:
    names = [column[0] for column in cursor.description]
    if len(set(names)) < len(names):
        yield pa.table([[None]] * len(names), names=names)  # This is refused, as in any table.
    for row in cursor:
        yield row if isinstance(row, dict) else dict(zip(names, row, strict=True))


def _hugging_face_items(dataset: Any) -> Iterator[Any]:
    """Yields a dataset's rows as tables, whose metadata has its features."""
    view = getattr(dataset, "format", {})
    if dataset.features is None or view.get("type") == "custom":  # Only its rows tell the types.
        yield from dataset
        return
    if view and not view["output_all_columns"]:
        dataset = dataset.select_columns(view["columns"])
    features = dataset.features
    with_files = [name for name in features if type(features[name]).__name__ in _FEATURES_OF_FILES]
    rows = _STREAMED_ROWS
    if with_files:
        rows = _ROWS_WITH_FILES
    elif view:
        rows = max(1, tuning.piece_bytes * len(dataset.data) // max(1, dataset.data.nbytes))
    metadata = features.arrow_schema.metadata
    for table in dataset.with_format("arrow").iter(rows):
        for name in with_files:
            position = table.column_names.index(name)
            table = table.set_column(position, name, _embedded(arrays.single_array(table[name])))
        yield table.replace_schema_metadata(metadata)


def _embedded(cells: pa.Array) -> pa.Array:
    """Reads the local files of the cells that hold only a path."""
    fields = arrays.fields_of(cells)
    if not fields["bytes"].null_count:
        return cells
    contents = [
        Path(path).read_bytes() if content is None and path and Path(path).is_file() else content
        for content, path in zip(
            fields["bytes"].to_pylist(), fields["path"].to_pylist(), strict=True
        )
    ]
    fields["bytes"] = pa.array(contents, fields["bytes"].type)
    return arrays.struct_array(fields, arrays.null_mask(cells))
