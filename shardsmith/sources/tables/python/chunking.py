"""Reads any Python source as chunks of about the size of a piece."""

import os
import sys
from collections.abc import Generator, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd
import pyarrow as pa

from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, list_some, short_repr
from shardsmith.sources.tables import in_memory
from shardsmith.sources.tables.python import producers
from shardsmith.sources.tables.python.chunks import ChunkMaker, RowChunk
from shardsmith.sources.tables.python.snapshots import snapshot

_TABLE_OVERHEAD_BYTES = 2048


def read_chunks(source: Any, maker: ChunkMaker, limit: int | None = None) -> Iterator[RowChunk]:
    """Yields the rows of a source in order, and asks for no more once it has `limit`."""
    if callable(source) and not isinstance(source, Iterable):
        source = source()
        if isinstance(source, Mapping) and any(map(_may_be_split, source.values())):
            reason = "the function returned a dict that may hold splits. Give that dict itself."
            raise DataError(Problem(maker.name, reason))
    if isinstance(source, Mapping):
        yield from _column_chunks(source, maker, limit or sys.maxsize)
        return
    is_iterable = isinstance(source, Iterable) or hasattr(source, "__getitem__")
    if isinstance(source, str) or not (is_iterable or producers.is_tabular(source)):
        reason = f"the function returned {short_repr(source)}. Have it yield or return the rows."
        raise DataError(Problem(maker.name, reason))
    try:
        yield from _Gatherer(maker, limit or sys.maxsize).gather(producers.items_of(source))
    finally:
        if isinstance(source, Generator):  # A later build must not take the rest for the whole.
            source.close()


def _may_be_split(value: Any) -> bool:
    if isinstance(value, list | tuple) and value:
        return isinstance(value[0], Mapping) or producers.is_tabular(value[0])
    return not producers.is_column(value)


def _column_chunks(columns: Mapping[Any, Any], maker: ChunkMaker, limit: int) -> Iterator[RowChunk]:
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        spelled = list_some(f"{name}: {len(column):,}" for name, column in columns.items())
        reason = f"the columns differ in length ({spelled}). Give each a value for every row."
        raise DataError(Problem(maker.name, reason))
    total, start, step = min(max(lengths, default=0), limit), 0, 16
    while start < total:
        stop = min(total, start + step)
        chunk = maker.of_columns(columns, start, stop)
        yield chunk
        fitting = step * tuning.piece_bytes // max(1, chunk.table.nbytes)
        start, step = stop, max(1, min(fitting, 16 * step))


class _Gatherer:
    """Collects rows, or small tables of one schema, until they fill a piece."""

    def __init__(self, maker: ChunkMaker, limit: int) -> None:
        self._maker = maker
        self._limit = limit
        self._count = 0  # Of all the rows so far, those that wait included.
        self._rows: list[dict[Any, Any]] = []
        self._tables: list[pa.Table] = []
        self._size = 0

    def gather(self, items: Iterable[Any]) -> Iterator[RowChunk]:
        """Yields the chunks of rows and tables, which may come in any mix."""
        for item in items:
            if type(item) is not dict and producers.is_tabular(item):
                yield from self._add_tables(item)
            else:
                if self._tables:
                    yield from self._flush()
                self._add_row(item)
            if self._size >= tuning.piece_bytes:
                yield from self._flush()
            if self._count >= self._limit:
                break
        yield from self._flush()

    def _add_row(self, item: Any) -> None:
        self._count += 1
        try:
            row, size = snapshot(item.to_dict() if type(item) is pd.Series else item)
        except RecursionError:
            raise self._bad_row("its values are nested too deeply. Flatten them.") from None
        if type(row) is not dict:
            raise self._bad_row(f"it is {short_repr(item)}, and not a dict. {_advice(item)}")
        self._rows.append(row)
        self._size += size

    def _add_tables(self, item: Any) -> Iterator[RowChunk]:
        if not isinstance(item, pd.DataFrame | pa.Table):
            for part in producers.items_of(item):
                yield from self._add_tables(part)
            return
        table = in_memory.as_table(item, self._maker.name, self._maker.options)
        table = table.slice(0, max(0, min(len(table), self._limit - self._count)))
        if not len(table):
            return
        is_alike = not self._tables or table.schema.equals(self._tables[0].schema, True)
        is_large = table.nbytes >= tuning.piece_bytes
        if self._rows or is_large or not is_alike:
            yield from self._flush()
        self._count += len(table)
        if is_large:
            yield RowChunk(table)
            return
        self._tables.append(_copied(table))
        self._size += table.nbytes + _TABLE_OVERHEAD_BYTES
        if self._size >= tuning.piece_bytes:
            yield from self._flush()

    def _flush(self) -> Iterator[RowChunk]:
        rows, tables = self._rows, self._tables
        self._rows, self._tables, self._size = [], [], 0
        if rows:
            yield self._maker.of_rows(rows, self._count - len(rows) + 1)
        if tables:
            yield RowChunk(pa.concat_tables(tables))

    def _bad_row(self, reason: str) -> DataError:
        return DataError(Problem(self._maker.name, reason, row=self._count))


def _copied(table: pa.Table) -> pa.Table:
    """Copies a table that must wait, since it may be a view of an array that is filled again."""
    columns = [pa.concat_arrays(column.chunks) for column in table.columns]
    return pa.Table.from_arrays(columns, schema=table.schema)


def _advice(item: Any) -> str:
    if isinstance(item, tuple) and len(item) == 2 and isinstance(item[1], Mapping):
        return "Yield the example without its key."
    if isinstance(item, str | os.PathLike):
        return "Give files as a list, or yield a dict such as {'text': value}."
    return "Yield a dict with a key for each column, a frame or an Arrow batch."
