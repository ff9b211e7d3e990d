"""Defines the table formats that are read as text, and so can grow at their end."""

import abc
from pathlib import Path

from shardsmith.core.findings import Findings
from shardsmith.options import Options
from shardsmith.sources.growth import GrownText, Memo
from shardsmith.sources.tables.table_format import OpenedTable, PieceType, TableFormat
from shardsmith.sources.text_files import Span, open_as_utf8


class TextFormat(TableFormat[PieceType]):
    """Reads a file whose rows follow one another in a text, so that more may be added."""

    def open(self, location: str, options: Options, scratch: Path) -> OpenedTable[PieceType]:
        return self.open_with_text(location, options, scratch)[0]

    def open_with_text(
        self, location: str, options: Options, scratch: Path
    ) -> tuple[OpenedTable[PieceType], Span]:
        """Returns the opened table, and all of the file's text."""
        findings = Findings()
        text = self.read_text(location, options, scratch, findings)
        table = self.open_text(text, options, scratch)
        notes, warnings = [*findings.notes, *table.notes], [*findings.warnings, *table.warnings]
        return table._replace(notes=notes, warnings=warnings), text

    def read_text(self, location: str, options: Options, scratch: Path, findings: Findings) -> Span:
        """Returns all of a file's text. It may be a copy at `scratch`."""
        return open_as_utf8(location, options.encoding, scratch)

    @abc.abstractmethod
    def open_text(self, text: Span, options: Options, scratch: Path) -> OpenedTable[PieceType]:
        """Cuts the text that `read_text` gave into pieces."""

    @abc.abstractmethod
    def open_tail(self, text: GrownText, options: Options, scratch: Path) -> OpenedTable[PieceType]:
        """Opens the rows that were added, to be read as the old ones were. It needs no `finish`.

        Raises:
            DataError: If the new text changes the old rows.
        """

    def memo(self, table: OpenedTable[PieceType]) -> Memo:
        """Returns what `open_tail` could otherwise learn only by reading a large table again."""
        return {}
