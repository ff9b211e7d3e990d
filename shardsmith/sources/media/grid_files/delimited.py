"""Reads a grid from text whose cells lie between delimiters, or are aligned with spaces."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.errors import UnreadableFile, counted
from shardsmith.options import Options
from shardsmith.schema.cells import Cell, classify
from shardsmith.sources.media.grid_files import headers
from shardsmith.sources.media.grid_files.grid import Grid
from shardsmith.sources.media.grid_files.tokenizer import SPACE, GridCells, tokenize
from shardsmith.sources.tables import spellings

_DELIMITERS = b"\t;|,"  # The comma is last, since it may mark decimals between the others.
_TAIL_BYTES = 1 << 16  # How much of the last line is searched for a delimiter.
_STARTS_LIKE_A_NUMBER = r"^\W*\d"
_LOOKS_LIKE_A_NUMBER = r"^\W*\d[\W\deE]*$"
_DECLARES_NO_DATA = re.compile(r"(no.?data|null|missing|fill)(.?values?)?\W+\d", re.IGNORECASE)
_NO_DATA_IN_TITLE = (
    "a line above the grid names a value for missing cells, and {name!r} has it as a number. "
    "To have NaN there, set nodata to that value."
)
_END_BYTES = len(b",\r\n")
_BLANK_ROWS_LEFT_OUT = (
    "rows of only blank cells were left out of {name!r}. "
    "If they are part of the grid, write NaN in them. If not, remove them."
)
_DASHES = r"^-+\s*$"
_DASHES_AS_GAPS = (
    "a line of dashes became a first row of NaN in {name!r}. "
    "If it gives units or underlines a header, remove it. If it is a row of gaps, write NaN."
)
_MARGIN_AS_GAPS = (
    "a first column of only blank cells became NaN in {name!r}. "
    "If it is a margin, remove it. If it is a column of gaps, write NaN."
)


def read_delimited(text: bytes, options: Options) -> Grid:
    """Returns the numbers in a text, without its titles, header and index."""
    delimiter = _find_delimiter(text)
    cells = tokenize(text, delimiter)
    widths = cells.widths
    if len(widths) == 0:
        return Grid(np.empty(0))
    if cells.decimals is None:
        cells.texts = _respell_numbers(cells.texts, options)
    elif (widths == widths[0]).all():
        values = cells.decimals.reshape(len(widths), -1)
        if not headers.may_have_labels(values, options):
            return Grid(values, cautions=_blank_row_cautions(text, delimiter, cells, 0))

    header = headers.find_header(cells, options)
    if header.row_count == len(widths):
        return Grid(np.empty(0))
    positions = _positions_below(header, cells)
    while positions.shape[1] > 1 and _is_spare_column(cells, positions[:, -1], header):
        positions = positions[:, :-1]
    if headers.has_index(cells, positions, header, options):
        positions = positions[:, 1:]
    values = cells.numbers(None if positions.size == len(cells.texts) else positions.ravel())
    cautions = _blank_row_cautions(text, delimiter, cells, header.row_count)
    if options.nodata is None and _declares_no_data(cells, header):
        cautions += (_NO_DATA_IN_TITLE,)
    if _starts_with_lone_dashes(cells, positions):
        cautions += (_DASHES_AS_GAPS,)
    if positions.size and _is_blank(cells, positions[:, 0]):
        cautions += (_MARGIN_AS_GAPS,)
    return Grid(values.reshape(positions.shape), header.is_in_doubt, cautions=cautions)


def _declares_no_data(cells: GridCells, header: headers.GridHeader) -> bool:
    """Tells whether a line above the data gives a no-data value, as GRASS's `null: -9999` does."""
    lines = (" ".join(cells.row(row).to_pylist()) for row in range(header.row_count))
    return any(map(_DECLARES_NO_DATA.search, lines))


def _blank_row_cautions(
    text: bytes, delimiter: int, cells: GridCells, header_rows: int
) -> tuple[str, ...]:
    """Cautions of lines of only delimiters below the header, as pandas writes a row of NaN."""
    mark = bytes([delimiter])
    has_skipped_lines = cells.lines[-1] > len(cells.lines) or mark in text[-_END_BYTES:]
    if delimiter == SPACE or not has_skipped_lines:
        return ()
    lines = text.splitlines()[cells.lines[header_rows - 1] if header_rows else 0 :]
    return (_BLANK_ROWS_LEFT_OUT,) if mark * (cells.widths[-1] - 1 or 1) in lines else ()


def _starts_with_lone_dashes(cells: GridCells, positions: np.ndarray) -> bool:
    """Tells whether the first row is all dashes, as units may be, and no later gap is a dash."""

    def count_dashes(rows: np.ndarray) -> int:
        return pc.match_substring_regex(cells.texts.take(rows.ravel()), _DASHES).true_count

    return 0 < count_dashes(positions[0]) == positions.shape[1] and not count_dashes(positions[1:])


def _find_delimiter(text: bytes) -> int:
    """Returns the delimiter of the last line, which is data where the first may be a title."""
    tail = text[-_TAIL_BYTES:].strip()
    last_line = tail[tail.rfind(b"\n") + 1 :].rpartition(b"\r")[2]
    return next((byte for byte in _DELIMITERS if byte in last_line), SPACE)


def _respell_numbers(texts: pa.Array, options: Options) -> pa.Array:
    """Rewrites numbers with decimal commas or thousands marks, as in a table. Labels stay."""
    words = texts.filter(classify(texts) == Cell.TEXT)
    if not pc.match_substring_regex(words, _STARTS_LIKE_A_NUMBER).true_count:
        return texts
    numerals = texts.filter(pc.match_substring_regex(texts, _LOOKS_LIKE_A_NUMBER))
    try:
        spelling = spellings.find_spellings({"": numerals}, options).get("")
    except spellings.Ambiguous as doubt:
        raise UnreadableFile(doubt.reason) from None
    if not isinstance(spelling, spellings.Numbers):
        return texts
    respelled, _ = spellings.respelled(texts, spelling)
    return respelled


def _positions_below(header: headers.GridHeader, cells: GridCells) -> np.ndarray:
    """Returns the position of each cell below the header, by row and column.

    Raises:
        UnreadableFile: If those rows differ in width.
    """
    widths = cells.widths[header.row_count :]
    odd_rows = np.flatnonzero(widths != widths[0])
    if len(odd_rows):
        row = odd_rows[0]
        raise UnreadableFile(
            f"line {cells.lines[header.row_count + row]} has {counted(widths[row], 'cell')}, "
            f"and the lines before it {widths[0]}. Give every row every cell."
        )
    positions = np.arange(cells.row_starts[header.row_count], len(cells.texts))
    return positions.reshape(len(widths), -1)


def _is_spare_column(cells: GridCells, column: np.ndarray, header: headers.GridHeader) -> bool:
    """Tells whether a last column is only there because every row ends on a delimiter."""
    if header.row_count and cells.row(header.row_count - 1)[-1].as_py():
        return False  # It has a label.
    return _is_blank(cells, column)


def _is_blank(cells: GridCells, column: np.ndarray) -> bool:
    if cells.texts[column[0]].as_py():
        return False
    return bool((classify(cells.texts.take(column)) == Cell.BLANK).all())
