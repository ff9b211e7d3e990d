"""Tells a text grid's titles, header row and index column from its data."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.options import Options
from shardsmith.schema.cells import Cell, classify, parse
from shardsmith.schema.scalars import to_scalars
from shardsmith.sources.media.grid_files.tokenizer import GridCells

_STEP_TOLERANCE = 0.02  # Coordinates are often rounded, which makes their steps a little uneven.


class GridHeader(NamedTuple):
    """What lies above a grid's data.

    Attributes:
        row_count: The rows of titles and column labels.
        shows_index: Whether the labels leave room for an index column.
        is_in_doubt: Whether the first row was taken for data, but could be labels.
    """

    row_count: int
    shows_index: bool
    is_in_doubt: bool


def find_header(cells: GridCells, options: Options) -> GridHeader:
    """Finds the rows above the data. The options overrule any guess about the labels."""
    width = cells.widths[-1]
    last_row = len(cells.lines) - 1
    title_count = 0
    while title_count < last_row and _is_title(cells.row(title_count), width):
        title_count += 1

    top_row = cells.row(title_count)
    left_column = cells.texts.take(cells.row_starts[title_count + 1 : -1])
    has_corner = width > 2 and _starts_with_corner(top_row, left_column)
    has_labels = options.header if options.grid_header is None else options.grid_header
    if has_labels is None:
        has_labels = has_corner or _holds_labels(top_row, beside=cells.row(title_count + 1))
    if not has_labels:
        return GridHeader(title_count, shows_index=False, is_in_doubt=has_labels is None)
    shows_index = has_corner or len(top_row) == width - 1
    return GridHeader(title_count + 1, shows_index, is_in_doubt=False)


def has_index(
    cells: GridCells, positions: np.ndarray, header: GridHeader, options: Options
) -> bool:
    """Tells whether the first column below the header holds labels.

    Args:
        positions: The position among `cells` of each cell below the header, by row and column.
    """
    if options.grid_index is not None:
        return options.grid_index
    if header.shows_index:
        return True
    left_column = cells.texts.take(positions[:, 0])
    return _holds_labels(left_column, beside=cells.texts.take(positions[0, 1:])) is True


def may_have_labels(values: np.ndarray, options: Options) -> bool:
    """Tells, without looking at any text, whether the rules here could find labels in numbers."""
    if options.grid_header or options.grid_index or options.header:
        return True
    return values[0, :2].tolist() == [0, 1] or values[:2, 0].tolist() == [0, 1]


def _is_title(row: pa.Array, width: int) -> bool:
    """Tells whether a row starts with words, and is too short to label the columns."""
    kinds = classify(row)
    is_short = len(row) < width - 1 or (kinds[1:] == Cell.BLANK).all()
    return width > 1 and is_short and kinds[0] == Cell.TEXT


def _starts_with_corner(top_row: pa.Array, left_column: pa.Array) -> bool:
    """Tells whether a row's first cell heads an index: a blank or a word, next to labels."""
    kinds = classify(top_row)
    if kinds[0] == Cell.TEXT:
        if (kinds[1:] == Cell.TEXT).any():
            return False
        # Among plain data, it is a stray word.
        return _is_axis(top_row[1:]) or _is_axis(left_column)
    if kinds[0] != Cell.BLANK:
        return False
    has_gaps = (kinds[1:] <= Cell.GAP).any() or (classify(left_column) <= Cell.GAP).any()
    return not has_gaps and _is_axis(top_row[1:]) and _is_axis(left_column)


def _is_axis(texts: pa.Array) -> bool:
    """Tells whether cells are words, or numbers in even steps."""
    values, misfits = to_scalars(texts, pa.float64(), loose=True)
    if misfits:
        return True
    steps = np.diff(arrays.to_numpy(values))
    return bool(steps.all() and np.allclose(steps, steps[:1], rtol=_STEP_TOLERANCE))


def _holds_labels(edge: pa.Array, beside: pa.Array) -> bool | None:
    """Tells whether a row or column is words, or counts from 0 beside decimals.

    Returns:
        None if it counts from 0 beside other integers, since it may then be data.
    """
    kinds = classify(edge)
    if (kinds == Cell.TEXT).any():
        return bool((kinds[kinds != Cell.BLANK] == Cell.TEXT).all())
    if len(edge) < 2 or (kinds != Cell.INTEGER).any():
        return False
    integers = arrays.to_numpy(parse(edge, kinds == Cell.INTEGER, pa.int64()))
    if not np.array_equal(integers, np.arange(len(integers))):
        return False
    if len(beside) and (classify(beside) != Cell.INTEGER).all():
        return True
    return None
