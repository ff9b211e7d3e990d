"""Cuts the text of a grid into cells, and reads those that are short decimals on the way.

All cells go into one column, since Arrow's CSV reader pays for each column of each file.
"""

import dataclasses
import functools

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.kernels import kernel, subroutine
from shardsmith.errors import UnreadableFile, short_repr
from shardsmith.schema.scalars import to_scalars
from shardsmith.sources.text_files import CR, LF

SPACE = ord(" ")  # As a delimiter, it stands for any run of spaces and tabs.
_TAB, _QUOTE, _MINUS, _POINT, _ZERO, _NINE, _N, _A = b'\t"-.09na'
_LOWER_CASE_BIT = 0x20
_EXACT_DIGITS = 15  # Both sides of the division are then exact, so it rounds rightly.
_POWERS_OF_TEN = 10.0 ** np.arange(_EXACT_DIGITS + 1)


@dataclasses.dataclass
class GridCells:
    """The cells of a text, row after row. Rows that hold nothing are left out.

    Attributes:
        packed: The bytes of all cells, without their quotes and leading spaces.
        offsets: Where each cell starts in `packed`, and then the end.
        row_starts: The position among the cells of each row's first cell, and then the end.
        lines: The line of the file that each row is on.
        decimals: The value of every cell, if all of them are short decimals or `nan`.
    """

    packed: np.ndarray
    offsets: np.ndarray
    row_starts: np.ndarray
    lines: np.ndarray
    decimals: np.ndarray | None

    @functools.cached_property
    def texts(self) -> pa.Array:
        """The cells as text. A grid of plain decimals never needs them."""
        return arrays.binary_array(self.offsets, self.packed).view(arrays.TEXT)

    @property
    def widths(self) -> np.ndarray:
        """The number of cells in each row."""
        return self.row_starts[1:] - self.row_starts[:-1]

    def row(self, index: int) -> pa.Array:
        """Returns the texts of a row. The row after the last is empty."""
        if index == len(self.lines):
            return self.texts[:0]
        return self.texts[self.row_starts[index] : self.row_starts[index + 1]]

    def numbers(self, positions: np.ndarray | None = None) -> np.ndarray:
        """Returns the values of the cells at some positions, or of all. A gap is NaN.

        Raises:
            UnreadableFile: If one of those cells is not a number.
        """
        if self.decimals is not None:
            return self.decimals if positions is None else self.decimals[positions]
        texts = self.texts if positions is None else self.texts.take(positions)
        try:
            return arrays.to_numpy(texts.cast(pa.float64()))
        except pa.ArrowInvalid:
            values, misfits = to_scalars(texts, pa.float64(), loose=True)
        if misfits:
            first = min(misfits)
            raise self._not_a_number(first if positions is None else positions[first])
        return arrays.to_numpy(values)

    def _not_a_number(self, position: int) -> UnreadableFile:
        row = np.searchsorted(self.row_starts, position, side="right") - 1
        return UnreadableFile(
            f"line {self.lines[row]}, cell {position - self.row_starts[row] + 1}: "
            f"{short_repr(self.texts[position].as_py())} is not a number. "
            "Mend it, or set grid_header or grid_index if it is a label."
        )


def tokenize(text: bytes, delimiter: int, first_line: int = 1) -> GridCells:
    """Cuts a text into cells. Quotes can hide a delimiter, but not a line end."""
    data = np.frombuffer(text + b"\n", np.uint8)
    packed = arrays.new_bytes(len(data))
    offsets = arrays.new_bytes(8 * (len(data) + 1)).view(np.int64)
    decimals = arrays.new_bytes(8 * (len(data) // 2 + 1)).view(np.float64)
    row_starts, lines, decimal_count = _tokenize(data, delimiter, packed, offsets, decimals)
    cell_count = int(row_starts[-1])
    return GridCells(
        packed=packed,
        offsets=offsets[: cell_count + 1],
        row_starts=row_starts,
        lines=lines + first_line,
        decimals=decimals[:cell_count] if decimal_count == cell_count else None,
    )


@kernel(steps=lambda data, *_: 2 * len(data))
def _tokenize(
    data: np.ndarray, delimiter: int, packed: np.ndarray, offsets: np.ndarray, decimals: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Copies each cell's text to `packed` and `offsets`, and each short decimal to `decimals`.

    `data` must end on a line end, which is what stops every loop over a cell.

    Returns:
        The cell that each row starts at, the rows' lines from 0, and the number of decimals.
    """
    row_starts = [0]
    lines = [0]  # The last item of both lists is that of the row being read.
    position = size = cell_count = decimal_count = 0
    offsets[0] = 0
    while position < len(data):
        while True:  # Over the cells of a line.
            cell_start = size
            length, value, is_decimal = _copy_decimal(data, position, packed, size)
            position += length
            size += length
            separator = data[np.uint64(position)]
            if is_decimal and _ends_cell(separator, delimiter):
                decimals[np.uint64(decimal_count)] = value
                decimal_count += 1
            else:
                position, size = _copy_text(data, position, delimiter, packed, cell_start, size)
                separator = data[np.uint64(position)]
            if size > cell_start or delimiter != SPACE:
                cell_count += 1
                offsets[np.uint64(cell_count)] = size
            if _ends_line(separator):
                break
            position += 1

        if size > offsets[row_starts[-1]]:
            row_starts.append(cell_count)
            lines.append(lines[-1])
        else:  # The row holds nothing, so its cells are dropped.
            cell_count = row_starts[-1]
        if separator == CR or position == 0 or data[position - 1] != CR:
            lines[-1] += 1
        position += 1
    return np.array(row_starts), np.array(lines)[:-1], decimal_count


@subroutine
def _copy_decimal(
    data: np.ndarray, start: int, packed: np.ndarray, size: int
) -> tuple[int, float, bool]:
    """Copies as much of a cell as could be a decimal, such as `-1.25` or `nan`.

    Indices are made unsigned, so that Numba leaves out its test for negative ones.

    Returns:
        The number of bytes copied, their value, and whether that value is exact.
    """
    is_negative = data[np.uint64(start)] == _MINUS
    packed[np.uint64(size)] = _MINUS  # Without a sign, the first digit replaces it.
    sign_length = length = int(is_negative)
    mantissa = np.int64(0)
    point = -1
    while True:
        byte = data[np.uint64(start + length)]
        if _ZERO <= byte <= _NINE:
            mantissa = mantissa * 10 + (np.int64(byte) - _ZERO)
        elif byte == _POINT and point < 0:
            point = length
        else:
            break
        packed[np.uint64(size + length)] = byte
        length += 1

    digits = length - sign_length - int(point >= 0)
    if 0 < digits <= _EXACT_DIGITS:
        places = length - point - 1 if point >= 0 else 0
        value = mantissa / _POWERS_OF_TEN[np.uint64(places)]
    elif length == sign_length and _spells_nan(data, start + length):
        for _ in range(len("nan")):
            packed[np.uint64(size + length)] = data[np.uint64(start + length)]
            length += 1
        value = np.nan
    else:
        return length, 0.0, False
    return length, -value if is_negative else value, True


@subroutine
def _copy_text(
    data: np.ndarray, position: int, delimiter: int, packed: np.ndarray, cell_start: int, size: int
) -> tuple[int, int]:
    """Copies the rest of a cell. Returns where it ends in `data`, and where in `packed`."""
    in_quotes = False
    while True:
        byte = data[np.uint64(position)]
        if _ends_line(byte) or (not in_quotes and _ends_cell(byte, delimiter)):
            return position, size
        if byte == _QUOTE:
            in_quotes = not in_quotes
        elif size > cell_start or (byte != SPACE and byte != _TAB):
            packed[np.uint64(size)] = byte
            size += 1
        position += 1


@subroutine
def _spells_nan(data: np.ndarray, start: int) -> bool:
    return (
        data[start] | _LOWER_CASE_BIT == _N
        and data[start + 1] | _LOWER_CASE_BIT == _A
        and data[start + 2] | _LOWER_CASE_BIT == _N
    )


@subroutine
def _ends_cell(byte: int, delimiter: int) -> bool:
    return byte == delimiter or _ends_line(byte) or (delimiter == SPACE and byte == _TAB)


@subroutine
def _ends_line(byte: int) -> bool:
    return (byte == LF) | (byte == CR)
