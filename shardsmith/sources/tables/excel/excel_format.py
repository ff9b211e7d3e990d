"""Reads a sheet of an `.xlsx` workbook, by writing it as CSV with a line for each row."""

import collections
import dataclasses
import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name
from shardsmith.core.tasks import Workspace
from shardsmith.errors import (
    DataError,
    Problem,
    bad_file,
    counted,
    list_some,
    suggestion,
)
from shardsmith.options import Options
from shardsmith.sources.archives import check_expansion, shown_name
from shardsmith.sources.growth import GrownText
from shardsmith.sources.tables.csv.delimited_format import (
    finish_delimited,
    open_delimited,
    open_delimited_tail,
)
from shardsmith.sources.tables.csv.pieces import DelimitedPiece
from shardsmith.sources.tables.csv.samples import NUMBER
from shardsmith.sources.tables.csv.tidying import csv_blocks
from shardsmith.sources.tables.excel.sheet_survey import (
    CellCount,
    CellRange,
    SheetSurvey,
    awaits_calculation,
)
from shardsmith.sources.tables.table_format import OpenedTable
from shardsmith.sources.tables.text_format import TextFormat
from shardsmith.sources.text_files import Span, write_copy
from shardsmith.storage import paths

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.cell import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

# What openpyxl raises for a file that is damaged, or is no workbook.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    SyntaxError,
    TypeError,
    ValueError,
)
_ZERO_PADDED_FORMAT = re.compile("0{2,}")  # It shows a code, such as 007.
_SPREADSHEET_DIGITS = 15  # A spreadsheet keeps no more of a number.
_ESCAPED_CONTROL = re.compile("_x(00[01][0-9A-Fa-f])_")  # As in `_x000D_`, which openpyxl leaves.
_RECALCULATE = "Open the file in a spreadsheet, have it recalculate, and save it."


class ExcelFormat(TextFormat[DelimitedPiece]):
    """Reads one sheet of a workbook, by the same rules as delimited text."""

    suffixes = (".xlsx",)
    may_lack_header = True

    def read_text(self, location: str, options: Options, scratch: Path, findings: Findings) -> Span:
        blocks = sheet_as_csv(location, options, findings)
        return write_copy(shown_name(location), scratch, blocks)

    def open_text(self, text: Span, options: Options, scratch: Path) -> OpenedTable[DelimitedPiece]:
        return open_delimited(text.trimmed(), _as_csv(options), scratch)

    def open_tail(
        self, text: GrownText, options: Options, scratch: Path
    ) -> OpenedTable[DelimitedPiece]:
        return open_delimited_tail(text, _as_csv(options), scratch)

    def finish(
        self, tables: Sequence[OpenedTable[DelimitedPiece]], options: Options, workspace: Workspace
    ) -> Sequence[OpenedTable[DelimitedPiece]]:
        return finish_delimited(tables, options, workspace)


def _as_csv(options: Options) -> Options:
    return dataclasses.replace(options, delimiter=",", quoting=True, multiline_cells=True)


def sheet_as_csv(location: str, options: Options, findings: Findings) -> Iterator[bytes]:
    """Yields blocks of CSV for the sheet that `options` names, or for the only one with values.

    Each warning begins with the file's name and a colon.
    """
    import openpyxl  # It is slow to import, and few builds need it.

    file = shown_name(location)
    warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles that it cannot keep.
    try:
        with paths.reading(location) as stream:
            archive = zipfile.ZipFile(stream)
            unpacked_size = sum(member.file_size for member in archive.infolist())
            check_expansion(file, paths.size(location), unpacked_size)
            is_uncalculated = awaits_calculation(archive)
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            if options.sheet is None:
                sheet = _filled_sheet(book, file, findings)
            else:
                sheet = _named_sheet(book, options.sheet, file)
            with sheet._get_source() as xml:  # openpyxl has no public way to a sheet's XML.
                survey = SheetSurvey.of(xml)
            _check_formulas(survey, is_uncalculated, file, findings)
            rows = _read_rows(sheet, survey.width, options, file, findings)
            yield from csv_blocks(_with_merged_cells(rows, survey.merges))
    except DataError:
        raise
    except _DAMAGE as error:
        reason = f"this cannot be read as a workbook ({error}). Save it as .xlsx, with no password."
        raise bad_file(file, reason) from None


def _named_sheet(book: "Workbook", name: str, file: str) -> "ReadOnlyWorksheet":
    """Returns the sheet that the user named."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    title = resolve_name(name, sheets)
    if title not in sheets:
        raise DataError(Problem(file, f"there is no sheet {name!r}. {suggestion(name, sheets)}"))
    return sheets[title]


def _filled_sheet(book: "Workbook", file: str, findings: Findings) -> "ReadOnlyWorksheet":
    """Returns the one sheet that has values. A hidden one counts only if no other has any."""
    filled = [sheet for sheet in book.worksheets if _has_values(sheet)]
    candidates = [sheet for sheet in filled if sheet.sheet_state == "visible"] or filled
    if len(candidates) > 1:
        titles = list_some(sheet.title for sheet in candidates)
        raise DataError(Problem(file, f"it has the sheets {titles}. Set sheet to one."))
    if hidden := [sheet.title for sheet in filled if sheet not in candidates]:
        findings.note(f"Left out the hidden sheets of {file}: {list_some(hidden)}.")
    return candidates[0] if candidates else book.worksheets[0]


def _has_values(sheet: "ReadOnlyWorksheet") -> bool:
    sheet.reset_dimensions()
    return any(value is not None for row in sheet.values for value in row)


def _check_formulas(
    survey: SheetSurvey, is_uncalculated: bool, file: str, findings: Findings
) -> None:
    """Refuses formulas that were never computed, and warns of those that may not have been."""
    missing, zeros = survey.without_result, survey.with_zero
    if missing.count:
        reason = f"the formula in {missing.first} has no result. {_RECALCULATE}"
        raise bad_file(file, reason, row=missing.row)
    if not is_uncalculated or not zeros.count:
        return
    if zeros.count == survey.formulas.count:
        reason = f"the formula in {zeros.first} was never computed, and holds 0. {_RECALCULATE}"
        raise bad_file(file, reason, row=zeros.row)
    findings.warn(
        f"{file}: {counted(zeros.count, 'formula')} with the result 0, from {zeros.first} on, "
        f"may never have been computed. {_RECALCULATE}"
    )


def _read_rows(
    sheet: "ReadOnlyWorksheet", width: int, options: Options, file: str, findings: Findings
) -> Iterator[list[str]]:
    """Yields the cells of each row as text."""
    sheet.reset_dimensions()  # Some programs write wrong dimensions, which would lose cells.
    decimal = options.decimal or "."
    markers = options.na_values if isinstance(options.na_values, list) else []
    errors = CellCount()
    for row in sheet.iter_rows():
        for cell in row:
            if cell.data_type == "e" and cell.value not in markers:
                errors.add(cell.row, cell.column)
        texts = [_cell_text(cell, decimal) for cell in row[:width]]
        yield texts + [""] * (width - len(texts))  # A stored row ends at its last value.
    if errors.count:
        findings.warn(
            f"{file}: it has an error such as #N/A in {counted(errors.count, 'cell')}, from "
            f"{errors.first} on. Among numbers it is missing, and among text it is text. "
            "Mend or empty those cells, or in a table list the errors in na_values, for every "
            "column."
        )


def _with_merged_cells(rows: Iterable[list[str]], merges: list[CellRange]) -> Iterator[list[str]]:
    """Gives every cell of a merged block the block's value. An empty row gets no cells.

    Text that spans columns above the table is a title, and stays in its first cell. A row with no
    value of its own only makes the row above it taller, unless the sheet has one column.
    """
    starting_at = collections.defaultdict(list)
    for block in merges:
        starting_at[block.top].append(block)
    open_blocks: list[tuple[CellRange, str]] = []
    is_in_table = False
    for number, cells in enumerate(rows, 1):
        new_blocks = [block for block in starting_at.get(number, ()) if block.left <= len(cells)]
        if not is_in_table and all(block.left == block.right for block in new_blocks):
            is_in_table = sum(map(bool, cells)) > 1
        open_blocks = [(block, value) for block, value in open_blocks if block.bottom >= number]
        for block in new_blocks:
            value = cells[block.left - 1]
            if is_in_table or block.left == block.right or NUMBER.fullmatch(value):
                open_blocks.append((block, value))
        if open_blocks and (any(cells) or len(cells) == 1):
            for block, value in open_blocks:
                for column in range(block.left - 1, min(block.right, len(cells))):
                    cells[column] = value
        yield cells if any(cells) else []


def _cell_text(cell: "ReadOnlyCell", decimal: str) -> str:
    """Writes a cell's value as a clean CSV file with this decimal mark would have it."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, str):
        return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), value)
    if isinstance(value, datetime.datetime):
        is_day = value.time() == datetime.time() and "h" not in cell.number_format.lower()
        return value.date().isoformat() if is_day else value.isoformat()
    if isinstance(value, datetime.timedelta):
        return _duration_text(value)
    if type(value) is int and _ZERO_PADDED_FORMAT.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, float):
        digits = str(value) if value.is_integer() else f"{value:.{_SPREADSHEET_DIGITS}g}"
        return digits.replace(".", decimal)
    return str(value)


def _duration_text(duration: datetime.timedelta) -> str:
    """Writes a duration as a sheet shows it, such as `26:05:00`."""
    hours, rest = divmod(abs(duration), datetime.timedelta(hours=1))
    sign = "-" if duration < datetime.timedelta() else ""
    return f"{sign}{hours}{str(rest).removeprefix('0')}"
