"""Reads a sheet of an `.xlsx` workbook, by writing it as CSV with a line for each row."""

import dataclasses
import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shardsmith.core.names import resolve_name
from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, Problem, ProblemKind, list_some, suggestion
from shardsmith.options import Options
from shardsmith.sources.archives import check_expansion, shown_name
from shardsmith.sources.tables.csv.cuts import move_cuts_between_rows
from shardsmith.sources.tables.csv.delimited_format import open_delimited
from shardsmith.sources.tables.csv.pieces import DelimitedPiece
from shardsmith.sources.tables.csv.tidying import csv_blocks
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.sources.text_files import write_copy
from shardsmith.storage import paths

if TYPE_CHECKING:
    from openpyxl import Workbook
    from openpyxl.cell import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

# What openpyxl raises for a file that is damaged, or is no workbook.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError, TypeError, ValueError)
_ZERO_PADDED_FORMAT = re.compile("0{2,}")  # It shows a code, such as 007.
_SPREADSHEET_DIGITS = 15  # A spreadsheet keeps no more of a number.


class ExcelFormat(TableFormat[DelimitedPiece]):
    """Reads one sheet of a workbook, by the same rules as delimited text."""

    suffixes = (".xlsx",)
    may_lack_header = True

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable[DelimitedPiece]:
        span = write_copy(shown_name(location), scratch, sheet_as_csv(location, options.sheet))
        csv_options = dataclasses.replace(options, delimiter=",", quoting=True)
        return open_delimited(span.trimmed(), csv_options, ",", scratch)

    def finish(
        self, tables: Sequence[OpenedTable[DelimitedPiece]], workspace: Workspace
    ) -> Sequence[OpenedTable[DelimitedPiece]]:
        return move_cuts_between_rows(tables, workspace)


def sheet_as_csv(location: str, sheet: str | None) -> Iterator[bytes]:
    """Yields blocks of CSV for the sheet of this name, or else for the only one with values."""
    import openpyxl  # It is slow to import, and few builds need it.

    file = shown_name(location)
    warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles that it cannot keep.
    try:
        # A workbook shows either its formulas or their results, so it is opened twice.
        with paths.reading(location) as value_stream, paths.reading(location) as formula_stream:
            members = zipfile.ZipFile(value_stream).infolist()
            unpacked_size = sum(member.file_size for member in members)
            check_expansion(file, paths.size(location), unpacked_size)
            book = openpyxl.load_workbook(value_stream, read_only=True, data_only=True)
            values = _filled_sheet(book, file) if sheet is None else _named_sheet(book, sheet, file)
            formulas = openpyxl.load_workbook(formula_stream, read_only=True)[values.title]
            yield from csv_blocks(_read_rows(values, formulas, file))
    except DataError:
        raise
    except _DAMAGE as error:
        reason = f"this cannot be read as a workbook ({error}). Save it as .xlsx, with no password."
        raise DataError(Problem(file, reason, kind=ProblemKind.BAD_FILE)) from None


def _named_sheet(book: "Workbook", name: str, file: str) -> "ReadOnlyWorksheet":
    """Returns the sheet that the user named."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    title = resolve_name(name, sheets)
    if title not in sheets:
        raise DataError(Problem(file, f"there is no sheet {name!r}. {suggestion(name, sheets)}"))
    return sheets[title]


def _filled_sheet(book: "Workbook", file: str) -> "ReadOnlyWorksheet":
    """Returns the one visible sheet that has values, or the first sheet if none has."""
    filled = [
        sheet for sheet in book.worksheets if sheet.sheet_state == "visible" and _has_values(sheet)
    ]
    if len(filled) > 1:
        titles = list_some(sheet.title for sheet in filled)
        raise DataError(Problem(file, f"it has the sheets {titles}. Set sheet to one."))
    return filled[0] if filled else book.worksheets[0]


def _has_values(sheet: "ReadOnlyWorksheet") -> bool:
    sheet.reset_dimensions()
    return any(value is not None for row in sheet.values for value in row)


def _read_rows(
    values: "ReadOnlyWorksheet", formulas: "ReadOnlyWorksheet", file: str
) -> Iterator[list[str]]:
    """Yields the cells of each row as text, and no cells for an empty row."""
    # Some programs write wrong dimensions, which would lose cells.
    values.reset_dimensions()
    formulas.reset_dimensions()

    width = 0
    has_formulas = False
    for row in formulas.values:
        for column_number, value in enumerate(row, 1):
            if value is not None:
                width = max(width, column_number)
            if isinstance(value, str) and value.startswith("="):
                has_formulas = True

    formula_rows = formulas.iter_rows()
    for row in values.iter_rows():
        if has_formulas:
            _check_results(row, next(formula_rows), file)
        texts = [_cell_text(cell) for cell in row[:width]]
        if any(texts):
            yield texts + [""] * (width - len(texts))  # A stored row ends at its last value.
        else:
            yield []


def _check_results(
    results: Sequence["ReadOnlyCell"], formulas: Sequence["ReadOnlyCell"], file: str
) -> None:
    """Refuses a row in which a formula was never computed."""
    for result, formula in zip(results, formulas, strict=False):
        if formula.data_type == "f" and result.value is None and result.data_type == "n":
            reason = (
                f"the formula in {formula.coordinate} has no result. "
                "Open the file in a spreadsheet, and save it."
            )
            raise DataError(Problem(file, reason, row=formula.row, kind=ProblemKind.BAD_FILE))


def _cell_text(cell: "ReadOnlyCell") -> str:
    """Writes a cell's value as a clean CSV file would have it."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        is_day = value.time() == datetime.time() and "h" not in cell.number_format.lower()
        return value.date().isoformat() if is_day else value.isoformat()
    if type(value) is int and _ZERO_PADDED_FORMAT.fullmatch(cell.number_format):
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.{_SPREADSHEET_DIGITS}g}"
    return str(value)
