"""The form in which sources hand rows to the rest of a build."""

import dataclasses
import enum
from collections.abc import Callable, Mapping
from typing import Any, Literal, Protocol, Self

import numpy as np
import pyarrow as pa

from shardsmith.core.arrays import single_array
from shardsmith.errors import DataError, Problem


class Notation(enum.Enum):
    """How a source wrote a column's values, which decides how they get their type."""

    BINARY = enum.auto()  # Typed, every bit meant: Parquet, DataFrames.
    DECIMAL = enum.auto()  # Typed, but with numbers parsed from digits: JSON.
    CELL = enum.auto()  # Text that may spell anything: CSV.
    JSON = enum.auto()  # JSON text, for values that Arrow could not give one type.


@dataclasses.dataclass(frozen=True)
class Column:
    values: pa.Array
    notation: Notation = Notation.BINARY


def columns_of(table: pa.Table, notation: Notation) -> dict[str, Column]:
    return {name: Column(single_array(table[name]), notation) for name in table.column_names}


@dataclasses.dataclass(frozen=True)
class Origin:
    """Where rows came from. Their numbers are worked out only when a message needs them."""

    file: str
    unit: Literal["line", "row"]
    numbers: Callable[[], np.ndarray]  # From 1; 0 where unknown.

    def problems(
        self, rows: np.ndarray, reasons: list[str], column: str | None = None
    ) -> list[Problem]:
        places: list[Any] = [{self.unit: at or None} for at in self.numbers()[rows].tolist()]
        return [
            Problem(self.file, reason, column=column, **place)
            for place, reason in zip(places, reasons, strict=True)
        ]

    def error(self, row: int, reason: str, column: str | None = None) -> DataError:
        return DataError(self.problems(np.array([row]), [reason], column)[0])


@dataclasses.dataclass(frozen=True)
class Batch:
    """Rows, a column at a time, and the problems of the rows that were left out."""

    columns: Mapping[str, Column]
    length: int
    origin: Origin
    problems: tuple[Problem, ...] = ()
    left_out: tuple[str, ...] = ()  # Columns that the user did not ask for.

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these rising positions."""
        if len(rows) == self.length:
            return self
        columns = {
            name: Column(column.values.take(rows), column.notation)
            for name, column in self.columns.items()
        }
        origin = dataclasses.replace(self.origin, numbers=lambda: self.origin.numbers()[rows])
        return dataclasses.replace(self, columns=columns, length=len(rows), origin=origin)

    def reject_rows(self, rows: np.ndarray, reasons: list[str], column: str | None = None) -> Self:
        """Without these rows, and with a problem for each."""
        return (
            self.drop_rows(rows, self.origin.problems(rows, reasons, column)) if len(rows) else self
        )

    def drop_rows(self, rows: np.ndarray, problems: list[Problem]) -> Self:
        kept = self.take(np.delete(np.arange(self.length), rows)) if len(rows) else self
        return dataclasses.replace(kept, problems=(*self.problems, *problems))


class Piece(Protocol):
    """A part of a source that one task reads. It pickles, and reads the same every time."""

    @property
    def size(self) -> int:
        """About how many bytes it reads."""

    @property
    def is_costly_to_read(self) -> bool:
        """Whether storing its batch is cheaper than reading it a second time."""

    def read(self) -> Batch: ...


@dataclasses.dataclass(frozen=True)
class WrappedPiece:
    """The base of pieces that read another, and change its batch."""

    piece: Piece

    @property
    def size(self) -> int:
        return self.piece.size

    @property
    def is_costly_to_read(self) -> bool:
        return self.piece.is_costly_to_read
