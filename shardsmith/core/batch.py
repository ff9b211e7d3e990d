"""The form in which sources hand rows to the rest of a build."""

import dataclasses
import enum
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, Self

import numpy as np
import pyarrow as pa

from shardsmith.core.arrays import single_array
from shardsmith.errors import DataError, Problem

_NUMBERS_PER_FILE = 1 << 48


class Notation(enum.Enum):
    """Says how a source wrote a column's values, which decides how they get their type."""

    BINARY = enum.auto()  # Typed, every bit meant: Parquet, DataFrames.
    DECIMAL = enum.auto()  # Typed, but with numbers parsed from digits: JSON.
    CELL = enum.auto()  # Text that may spell anything: CSV.
    JSON = enum.auto()  # JSON text, for values that Arrow could not give one type.


@dataclasses.dataclass(frozen=True)
class Column:
    """Holds a column's values as they were read, before they get their feature's type."""

    values: pa.Array
    notation: Notation = Notation.BINARY


def columns_of(table: pa.Table, notation: Notation) -> dict[str, Column]:
    """Returns the columns of an Arrow table by name, all in one notation."""
    return {name: Column(single_array(table[name]), notation) for name in table.column_names}


@dataclasses.dataclass(frozen=True)
class Origin:
    """Knows where a batch's rows came from, so that a message can point at them.

    Attributes:
        file: The source's name.
        unit: What the numbers count.
        numbers: Returns each row's number in the source, from 1, or 0 where that is unknown.
            It is called only when a message needs them.
        later_files: Further sources, if the batch joins several. The numbers then also tell the
            source, and `places` takes them apart.
    """

    file: str
    unit: Literal["line", "row"]
    numbers: Callable[[], np.ndarray]
    later_files: tuple[str, ...] = ()

    @classmethod
    def joining(cls, origins: Sequence[Self]) -> Self:
        """Returns the origin of some batches laid end to end. Each must have one source."""
        first, *later = origins

        def numbers() -> np.ndarray:
            shifted = [each.numbers() + n * _NUMBERS_PER_FILE for n, each in enumerate(origins)]
            return np.concatenate(shifted)

        return cls(first.file, first.unit, numbers, tuple(origin.file for origin in later))

    def file_numbers(self) -> np.ndarray:
        """Returns which source each row came from, counted from 0."""
        return self.numbers() // _NUMBERS_PER_FILE

    @classmethod
    def of_lines(cls, files: Sequence[str], owners: np.ndarray, lines: np.ndarray) -> Self:
        """Returns the origin of rows, given each one's line and the position of its file."""
        first, *later = files or [""]
        return cls(first, "line", lambda: lines + owners * _NUMBERS_PER_FILE, tuple(later))

    def places(self, rows: np.ndarray) -> list[tuple[str, int]]:
        """Returns the source and the number of each of these positions in the batch."""
        files = (self.file, *self.later_files)
        pairs = (divmod(number, _NUMBERS_PER_FILE) for number in self.numbers()[rows].tolist())
        return [(files[index], number) for index, number in pairs]

    def problems(
        self, rows: np.ndarray, reasons: list[str], column: str | None = None
    ) -> list[Problem]:
        """Returns a problem for each of these positions in the batch, with its reason."""
        return [
            self._problem(file, number or None, reason, column)
            for (file, number), reason in zip(self.places(rows), reasons, strict=True)
        ]

    def error(self, row: int, reason: str, column: str | None = None) -> DataError:
        """Returns the error that blames one position in the batch."""
        (problem,) = self.problems(np.array([row]), [reason], column)
        return DataError(problem)

    def _problem(self, file: str, number: int | None, reason: str, column: str | None) -> Problem:
        if self.unit == "line":
            return Problem(file, reason, line=number, column=column)
        return Problem(file, reason, row=number, column=column)


@dataclasses.dataclass(frozen=True)
class Batch:
    """Holds some rows of a source, a column at a time.

    Attributes:
        columns: The columns by name.
        length: The number of rows. There may be rows and no columns.
        origin: Where the rows came from.
        problems: Why other rows were left out.
        left_out: The names of the columns that the user did not ask for.
        warnings: What may be lost or misread in the rows that were kept. Of those with one column
            and reason, the user sees the first, so a reason should not quote a value.
        dropped: Functions that give what can be read of the rows that were left out.
    """

    columns: Mapping[str, Column]
    length: int
    origin: Origin
    problems: tuple[Problem, ...] = ()
    left_out: tuple[str, ...] = ()
    warnings: tuple[Problem, ...] = ()
    dropped: tuple[Callable[[], list[dict[str, Any]]], ...] = ()

    def cells_at(self, rows: np.ndarray) -> list[dict[str, Any]]:
        """Returns some rows, each with its values by column."""
        taken = {name: column.values.take(rows) for name, column in self.columns.items()}
        return pa.table(taken).to_pylist()

    def with_dropped(self, cells: Callable[[], list[dict[str, Any]]]) -> Self:
        """Returns the batch with a way to read some rows that were left out of it."""
        return dataclasses.replace(self, dropped=(*self.dropped, cells))

    def take(self, rows: np.ndarray) -> Self:
        """Returns a batch of the rows at these positions, which must be rising."""
        if len(rows) == self.length:
            return self
        columns = {
            name: Column(column.values.take(rows), column.notation)
            for name, column in self.columns.items()
        }
        origin = dataclasses.replace(self.origin, numbers=lambda: self.origin.numbers()[rows])
        return dataclasses.replace(self, columns=columns, length=len(rows), origin=origin)

    def reject_rows(self, rows: np.ndarray, reasons: list[str], column: str | None = None) -> Self:
        """Returns the batch without these rows, and with a problem made from each reason."""
        if len(rows) == 0:
            return self
        kept = self.drop_rows(rows, self.origin.problems(rows, reasons, column))
        return kept.with_dropped(lambda: self.cells_at(rows))

    def warn(self, row: int, reason: str, column: str | None = None) -> Self:
        """Returns the batch with a warning about one of its rows."""
        warnings = self.origin.problems(np.array([row]), [reason], column)
        return dataclasses.replace(self, warnings=(*self.warnings, *warnings))

    def drop_rows(self, rows: np.ndarray, problems: list[Problem]) -> Self:
        """Returns the batch without these rows, and with these problems added."""
        kept = self
        if len(rows) > 0:
            kept = self.take(np.delete(np.arange(self.length), rows))
        return dataclasses.replace(kept, problems=(*self.problems, *problems))


class Piece(Protocol):
    """Stands for the part of a source that one task reads.

    It can be pickled, and reads the same every time.
    """

    @property
    def size(self) -> int:
        """About how many bytes it reads."""

    @property
    def is_costly_to_read(self) -> bool:
        """Whether storing its batch is cheaper than reading it a second time."""

    def read(self) -> Batch:
        """Reads its rows."""


@dataclasses.dataclass(frozen=True)
class WrappedPiece:
    """Serves as the base of pieces that read another piece, and change its batch."""

    piece: Piece

    @property
    def size(self) -> int:
        return self.piece.size

    @property
    def is_costly_to_read(self) -> bool:
        return self.piece.is_costly_to_read
