"""Reads a table's rows in their final types, beside the columns that they are sorted by."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Self

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Piece
from shardsmith.layouts.sequences.grouping import Grouping
from shardsmith.layouts.sorting import orders
from shardsmith.layouts.sorting.orders import Order
from shardsmith.layouts.splits.from_rows import Divider
from shardsmith.schema.scan import Scan
from shardsmith.schema.schema import Schema

# The names of the sorted table's columns start with these, so that none can clash with another.
KEY, ORDER, VALUE = "key:", "order:", "value:"
_POSITION = "position"
_FILE_BITS = 24  # These number the files that one piece joins.
_SORT_COLUMN_BYTES = 8


def columns_in(table: pa.Table, prefix: str) -> list[pa.Array]:
    """Returns the columns of a sorted table that have one role."""
    names = [name for name in table.column_names if name.startswith(prefix)]
    return [arrays.single_array(table[name]) for name in names]


def values_in(table: pa.Table, name: str) -> pa.Array:
    """Returns one of the source's columns from a sorted table."""
    is_key = KEY + name in table.column_names
    return arrays.single_array(table[(KEY if is_key else VALUE) + name])


@dataclasses.dataclass(frozen=True)
class Keying:
    """Makes a table to be sorted of each batch.

    Attributes:
        schema: The features of single rows.
        grouping: The columns that place a row.
        orders: How each column of the order is compared.
    """

    schema: Schema
    grouping: Grouping
    orders: Mapping[str, Order]

    @classmethod
    def of(cls, schema: Schema, grouping: Grouping, first: Batch) -> Self:
        """Returns the keying for a source that begins with this batch."""
        values = schema.cast_columns(first)
        chosen = {
            name: orders.choose_order(
                name, schema.table.fields[name].feature, values[name], first.origin
            )
            for name in grouping.order
        }
        return cls(schema, grouping, chosen)

    def table(self, batch: Batch, first_file: int, first_row: int) -> pa.Table:
        """Returns the rows, led by the columns to sort by. The position among them breaks ties."""
        values = self.schema.cast_columns(batch)
        for name in self.grouping.columns:
            _refuse_missing(batch, name, values[name])
        columns = {KEY + name: orders.comparable(values.pop(name)) for name in self.grouping.keys}
        if not self.grouping.keys:
            columns[KEY] = pa.array((first_file << _FILE_BITS) + _file_numbers(batch))
        for name, order in self.orders.items():
            feature = self.schema.table.fields[name].feature
            parts = orders.sortable(name, feature, values[name], batch.origin, order)
            columns |= {f"{ORDER}{number}:{name}": part for number, part in enumerate(parts)}
        columns[_POSITION] = pa.array(np.arange(first_row, first_row + batch.length))
        return pa.table(columns | {VALUE + name: each for name, each in values.items()})

    def sort_columns(self, first: Batch) -> list[str]:
        """Returns the names of the columns to sort by."""
        return [name for name in self.table(first, 0, 0).column_names if not name.startswith(VALUE)]


def _file_numbers(batch: Batch) -> np.ndarray:
    if batch.origin.later_files:
        return batch.origin.file_numbers()
    return np.zeros(batch.length, np.int64)


def _refuse_missing(batch: Batch, name: str, values: pa.Array) -> None:
    """Refuses the values that only their column's type shows to be missing, such as n/a."""
    is_missing = arrays.to_numpy(values.is_null(nan_is_null=True))
    if is_missing.any():
        reason = (
            "the value is missing, so the row has no place in a sequence. Fill it in. To leave "
            "out rows that have a word such as n/a, put it in na_values and set bad_rows to skip."
        )
        raise batch.origin.error(int(is_missing.argmax()), reason, name)


@dataclasses.dataclass(frozen=True)
class KeyedRows:
    """The rows that one piece has for one split.

    Attributes:
        piece: What reads them.
        rows: How many they are.
        size: About how many bytes they take.
        keying: What makes their table.
        split: Their split.
        divider: What picks them out by a column, unless all of the piece's rows are theirs.
        first_file: A number for the piece's first file, which all the pieces of that file share.
        first_row: How many rows earlier pieces have.
        first_divided: How many of those the divider divides too.
    """

    piece: Piece
    rows: int
    size: int
    keying: Keying
    split: str
    divider: Divider | None
    first_file: int
    first_row: int
    first_divided: int

    def read(self) -> pa.Table:
        """Reads the rows as a table to be sorted."""
        batch = self.piece.read()
        if self.divider is not None:
            batch = batch.take(self.divider.divide(batch, self.first_divided)[self.split])
        return self.keying.table(batch, self.first_file, self.first_row)


def keyed_rows(
    scanned: Scan, dividers: Mapping[str, Divider], keying: Keying
) -> Iterator[KeyedRows]:
    """Yields the rows of every piece, in source order."""
    file, file_number, first_row = None, 0, 0
    extra_bytes = _SORT_COLUMN_BYTES * (1 + len(keying.grouping.columns))
    for source_split, pieces in scanned.pieces.items():
        divider, start = dividers.get(source_split), first_row
        for piece in pieces:
            file_number += piece.file != file
            file = piece.file
            counts = piece.split_counts.rows if piece.split_counts else {source_split: piece.rows}
            for split, rows in counts.items():
                if rows:  # The size is that of the whole piece, which has to be read.
                    size = piece.size + extra_bytes * rows
                    own = divider and divider.for_piece(first_row - start)
                    firsts = (file_number, first_row, first_row - start)
                    yield KeyedRows(piece.piece, rows, size, keying, split, own, *firsts)
            first_row += piece.rows
