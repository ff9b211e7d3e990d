"""Finds what a sheet says beyond its cells' values, which openpyxl drops when it streams rows."""

import dataclasses
import zipfile
from typing import IO, NamedTuple, Self
from xml.etree import ElementTree

_NAMESPACE = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
_ROW, _MERGE = (_NAMESPACE + name for name in ("row", "mergeCell"))
_VALUE, _FORMULA, _INLINE_TEXT = (_NAMESPACE + name for name in ("v", "f", "is"))
_TRUE = ("1", "true")


class CellRange(NamedTuple):
    """A block of cells. Its edges belong to it, and are numbered from 1."""

    left: int
    top: int
    right: int
    bottom: int


@dataclasses.dataclass
class CellCount:
    """Counts some cells, and remembers where the first one is."""

    count: int = 0
    row: int = 0
    column: int = 0

    def add(self, row: int, column: int) -> None:
        if not self.count:
            self.row, self.column = row, column
        self.count += 1

    @property
    def first(self) -> str:
        """The first cell's name, such as B7."""
        from openpyxl.utils import get_column_letter

        return f"{get_column_letter(self.column)}{self.row}"


@dataclasses.dataclass
class SheetSurvey:
    """What one pass over the XML of a sheet shows.

    Attributes:
        width: The number of the last column that has a value. A sheet's own claim may be wrong.
        merges: The blocks of merged cells.
        formulas: The cells that have a formula.
        without_result: Those that have no result.
        with_zero: Those whose result is 0.
    """

    width: int = 0
    merges: list[CellRange] = dataclasses.field(default_factory=list)
    formulas: CellCount = dataclasses.field(default_factory=CellCount)
    without_result: CellCount = dataclasses.field(default_factory=CellCount)
    with_zero: CellCount = dataclasses.field(default_factory=CellCount)

    @classmethod
    def of(cls, xml: IO[bytes]) -> Self:
        """Surveys a sheet, and holds one row of it at a time."""
        from openpyxl.utils import range_boundaries

        survey = cls()
        row = 0
        for _, element in ElementTree.iterparse(xml):
            if element.tag == _ROW:
                row = int(float(element.get("r", row + 1)))
                survey._add_row(element, row)
                element.clear()
            elif element.tag == _MERGE:
                edges = range_boundaries(element.attrib["ref"])
                survey.merges.append(CellRange(*map(int, edges)))
        return survey

    def _add_row(self, cells: ElementTree.Element, row: int) -> None:
        from openpyxl.utils import coordinate_to_tuple

        column = 0
        for cell in cells:
            name = cell.get("r")
            column = coordinate_to_tuple(name)[1] if name else column + 1
            value = cell.findtext(_VALUE)
            if cell.find(_FORMULA) is not None:
                self._add_formula(value, cell.get("t", "n"), row, column)
            elif not value and cell.find(_INLINE_TEXT) is None:
                continue
            self.width = max(self.width, column)

    def _add_formula(self, result: str | None, cell_type: str, row: int, column: int) -> None:
        self.formulas.add(row, column)
        if cell_type == "n" and result == "0":
            self.with_zero.add(row, column)
        elif not result and cell_type == "n":  # Empty text is a result.
            self.without_result.add(row, column)


def awaits_calculation(workbook: zipfile.ZipFile) -> bool:
    """Tells whether a workbook says that the results of its formulas are not to be trusted.

    Libraries that cannot compute say so, and store 0. openpyxl reports this of every workbook.
    """
    for name in workbook.namelist():
        if name.endswith("/workbook.xml"):
            settings = ElementTree.fromstring(workbook.read(name)).find(f"{_NAMESPACE}calcPr")
            if settings is not None:
                is_skipped_on_save = settings.get("calcOnSave", "1") not in _TRUE
                return settings.get("fullCalcOnLoad") in _TRUE or is_skipped_on_save
    return False
