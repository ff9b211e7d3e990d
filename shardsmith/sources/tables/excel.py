"""A sheet of an `.xlsx` workbook as CSV, with a line for each row."""

import datetime
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from shardsmith.core.names import resolve_name
from shardsmith.errors import DataError, Problem, ProblemKind, list_some, suggestion
from shardsmith.sources.archives import check_expansion, shown_name
from shardsmith.sources.tables.csv.tidying import csv_blocks
from shardsmith.storage import paths

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, SyntaxError, TypeError, ValueError)


def sheet_as_csv(location: str, sheet: str | None) -> Iterator[bytes]:
    import openpyxl

    file = shown_name(location)
    warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles that it cannot keep.
    try:
        with paths.reading(location) as one, paths.reading(location) as other:
            members = zipfile.ZipFile(one).infolist()
            check_expansion(file, paths.size(location), sum(each.file_size for each in members))
            values = _chosen(
                openpyxl.load_workbook(one, read_only=True, data_only=True), sheet, file
            )
            formulas = openpyxl.load_workbook(other, read_only=True)[values.title]
            yield from csv_blocks(_rows(values, formulas, file))
    except DataError:
        raise
    except _DAMAGE as error:
        reason = f"this cannot be read as a workbook ({error}). Save it as .xlsx, with no password."
        raise DataError(Problem(file, reason, kind=ProblemKind.BAD_FILE)) from None


def _chosen(book: Any, name: str | None, file: str) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if name is not None:
        if (title := resolve_name(name, sheets)) not in sheets:
            raise DataError(
                Problem(file, f"there is no sheet {name!r}. {suggestion(name, sheets)}")
            )
        return sheets[title]
    for sheet in sheets.values():
        sheet.reset_dimensions()
    filled = [
        title
        for title, sheet in sheets.items()
        if sheet.sheet_state == "visible"
        and any(cell is not None for row in sheet.values for cell in row)
    ]
    if len(filled) > 1:
        raise DataError(Problem(file, f"it has the sheets {list_some(filled)}. Set sheet to one."))
    return sheets[filled[0]] if filled else book.worksheets[0]


def _rows(values: Any, formulas: Any, file: str) -> Iterator[list[str]]:
    """Rows end at their last value, so each is filled up to the widest."""
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # Some programs write wrong ones, which would lose cells.
    width = uncomputed = 0
    for row in formulas.values:
        width = max([width, *(at for at, cell in enumerate(row, 1) if cell is not None)])
        uncomputed += any(isinstance(cell, str) and cell.startswith("=") for cell in row)
    written = formulas.iter_rows()
    for row in values.iter_rows():
        for cell, source in zip(row, next(written), strict=False) if uncomputed else ():
            if source.data_type == "f" and cell.value is None and cell.data_type == "n":
                reason = (
                    f"the formula in {source.coordinate} has no result. "
                    "Open the file in a spreadsheet, and save it."
                )
                raise DataError(Problem(file, reason, row=source.row, kind=ProblemKind.BAD_FILE))
        cells = [*map(_text, row[:width])]
        yield cells + [""] * (width - len(cells)) if any(cells) else []


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.datetime):
        is_day = value.time() == datetime.time() and "h" not in cell.number_format.lower()
        return (value.date() if is_day else value).isoformat()
    if type(value) is int and re.fullmatch("0{2,}", cell.number_format):  # A code, such as 007.
        return str(value).zfill(len(cell.number_format))
    if isinstance(value, float):
        return f"{value:.15g}" if value % 1 else str(value)  # What the spreadsheet itself keeps.
    return "" if value is None else str(value)
