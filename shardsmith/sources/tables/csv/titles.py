"""Tells a title, or the details of an export, from the header that stands below it."""

import re
from collections.abc import Sequence

from shardsmith.sources.tables.csv.samples import FILE_NAME, VALUE, Row, Sample

_MAX_TITLE_ROWS = 30
_WORDY = re.compile(r"#|.*:|(\S+\s+){2}\S")  # A comment, a label with a colon, or three words.
_COLUMN_NAME = re.compile(r"[a-z_][a-z_0-9]*")


def count_title_rows(sample: Sample) -> int:
    """Returns how many rows stand above the header. On weak signs, the first row is the header."""
    for count in range(1, min(len(sample.rows) - 1, _MAX_TITLE_ROWS)):
        table = Sample(sample.rows[count:])
        if _begins_with_names(table) and _is_title(sample.rows[:count], table):
            return count
    return 0


def may_be_header(sample: Sample, title_rows: int) -> bool:
    """Tells whether what was taken for a title could just as well be the header and some rows."""
    table = Sample(sample.rows[title_rows:])
    first_width = len(sample.rows[0].filled_cells)
    is_set_apart = table.rows[0].line > sample.rows[title_rows - 1].line + 1
    if is_set_apart or first_width < 2 or len(sample.rows[0].cells) != table.width:
        return False
    return first_width >= len(table.rows[0].filled_cells) or not table.has_word_above_values()


def _begins_with_names(table: Sample) -> bool:
    """Tells whether the first row has distinct words for all the columns, or for all but one."""
    names = table.rows[0].filled_cells
    if any(VALUE.fullmatch(name) or FILE_NAME.fullmatch(name) for name in names):
        return False
    column_count = max(len(row.filled_cells) for row in table.rows)
    are_distinct = len(set(names)) == len(names)
    return are_distinct and len(names) >= max(2, column_count - 1)


def _is_title(above: Sequence[Row], table: Sample) -> bool:
    """Tells whether the rows above what could be a table are no part of it."""
    first = above[0]
    header = table.rows[0]
    first_width = len(first.filled_cells)
    header_width = len(header.filled_cells)
    is_wordy = _WORDY.match(first.filled_cells[0]) is not None
    is_set_apart = header.line > above[-1].line + 1

    if any(len(row.filled_cells) >= header_width for row in above):
        # Rows as wide as the header need strong signs, since they may be the table's own.
        if not table.has_word_above_values():
            return False
        could_be_header = first_width >= header_width and not any(map(VALUE.fullmatch, first.cells))
        return is_wordy or (is_set_apart and not could_be_header)

    if is_wordy:
        return True
    if len(first.cells) == len(header.cells) and not first.cells[0]:
        return False  # This may be a header whose first column has no name.
    if is_set_apart:
        return True
    if 2 * first_width > header_width:
        return False
    is_above_wide_table = header_width > 2 and not _COLUMN_NAME.fullmatch(first.cells[0])
    return is_above_wide_table or table.has_word_above_values()
