"""Keeps several Arrow tables in one scratch file, so that each can be read alone."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_ranges


class Block(NamedTuple):
    """Says where in a scratch file some rows lie, and how many bytes they take."""

    file: str
    start: int
    size: int
    rows: int

    def read(self) -> pa.Table:
        """Reads the rows."""
        return read_blocks([self])


def write_blocks(tables: Iterable[pa.Table], path: Path) -> list[Block]:
    """Writes tables one after another, each as an Arrow stream."""
    blocks = []
    start = 0
    with paths.writing(path) as file:
        for table in tables:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            data = sink.getvalue()
            file.write(memoryview(data))
            blocks.append(Block(os.fspath(path), start, data.size, len(table)))
            start += data.size
    return blocks


def read_blocks(blocks: Sequence[Block]) -> pa.Table:
    """Reads blocks as one table."""
    starts = np.array([block.start for block in blocks])
    sizes = np.array([block.size for block in blocks])
    data = read_ranges([block.file for block in blocks], starts, starts + sizes)
    stream = pa.BufferReader(pa.py_buffer(data))
    return join_tables([pa.ipc.open_stream(stream).read_all() for _ in blocks])


def join_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Lays tables end to end. A feature that only TFDS knows may differ in type among them."""
    return pa.concat_tables(tables, promote_options="permissive")
