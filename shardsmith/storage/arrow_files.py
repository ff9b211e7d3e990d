"""Keeps Arrow tables in scratch files."""

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.storage import paths


def store(table: pa.Table, path: paths.Location) -> None:
    """Writes a table as an Arrow stream."""
    with paths.writing(path) as stream, pa.ipc.new_stream(stream, table.schema) as writer:
        writer.write_table(table)


def restore(path: paths.Location) -> pa.Table:
    """Reads back a table that `store` wrote."""
    data = arrays.new_bytes(paths.size(path))
    with paths.reading(path) as stream:
        stream.readinto(data.data)
    return pa.ipc.open_stream(pa.py_buffer(data)).read_all()
