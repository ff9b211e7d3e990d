"""Tells whether the first row of delimited text is like the rest, and so may be no header."""

import re

from shardsmith.sources.tables.csv.samples import (
    COMPARED_ROWS,
    FILE_NAME,
    NUMBER,
    VALUE,
    Sample,
)

_DIGITS = re.compile(r"\d+")
_TRUTH_VALUES = {"true", "false"}


def looks_like_data(sample: Sample) -> bool:
    """Tells whether the first row has values, a sentence or classes where names should be."""
    if not sample.rows:
        return False
    cells = [cell for cell in sample.rows[0].cells if cell]
    if len(cells) > 1 and cells == [str(index) for index in range(len(cells))]:
        return False  # This is what pandas writes for columns with no names.
    if all(NUMBER.fullmatch(cell) for cell in cells):
        return True
    is_one_column = sample.width == 1 and len(cells) == 1
    if is_one_column and len(cells[0].split()) > 2:
        return True
    if sample.has_word_above_values():
        return False
    if any(NUMBER.fullmatch(top) for top in sample.tops_of_value_columns()):
        return True
    if _has_cell_shaped_like_its_column(sample):
        return True
    recurring = _recurring_cells(sample, len(sample.rows))
    if len(recurring) > 1 and 2 * len(recurring) > len(cells):
        return True
    has_phrase = any(" " in cell.strip() for cell in cells)
    return has_phrase and sample.width > 1 and bool(_recurring_cells(sample, COMPARED_ROWS))


def name_that_recurs(sample: Sample) -> str | None:
    """Returns a cell of the first row that comes again below, unless that row is surely names."""
    if not sample.rows or sample.has_word_above_values():
        return None
    return next(iter(_recurring_cells(sample, len(sample.rows))), None)


def _recurring_cells(sample: Sample, row_count: int) -> list[str]:
    """Returns the cells of the first row that come again in their columns, as classes do."""
    first = sample.rows[0].cells
    below = [row.cells for row in sample.rows[1 : 1 + row_count]]
    if len(first) > 1:
        below = [cells for cells in below if cells != first]  # A repeated header is a bad row.
    return [
        top
        for index, top in enumerate(first)
        if top.strip() and any(cells[index : index + 1] == [top] for cells in below)
    ]


def _has_cell_shaped_like_its_column(sample: Sample) -> bool:
    """Tells whether a date, id, file name or truth value stands above nothing but its like."""
    below = [row.cells for row in sample.rows[1 : 1 + COMPARED_ROWS]]
    for index, top in enumerate(sample.rows[0].cells):
        shape = _shape_of(top)
        if shape is None:
            continue
        column = [cells[index] for cells in below if index < len(cells) and cells[index].strip()]
        if column and all(_shape_of(cell) == shape for cell in column):
            return True
    return False


def _shape_of(cell: str) -> str | None:
    """Returns what a cell shares with others of its kind, or None if it is only words."""
    cell = cell.strip().lower()
    if cell in _TRUTH_VALUES:
        return "true"
    if FILE_NAME.fullmatch(cell) and not VALUE.fullmatch(cell):
        return "." + cell.rpartition(".")[2]
    return _DIGITS.sub("0", cell) if _DIGITS.search(cell) else None
