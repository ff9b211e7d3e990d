"""CSV and TSV. Every cell is read as the text it is; types come later, from all rows."""

import codecs
import dataclasses
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from shardsmith.core.arrays import TEXT
from shardsmith.core.batch import Batch, Column, Notation, Origin, columns_of
from shardsmith.errors import DataError, Problem, counted, short_repr
from shardsmith.sources.tables.csv.false_rows import without_false_rows
from shardsmith.sources.tables.csv.quotes import Dialect
from shardsmith.sources.tables.spellings import Spelling, respelled
from shardsmith.sources.text_files import CR, LF, Span, count_lines

QUOTE_MEND = 'Double the quotes inside a quoted cell (""), or set quoting to false.'


@dataclasses.dataclass(frozen=True)
class DelimitedPiece:
    span: Span
    dialect: Dialect
    names: tuple[str, ...]  # "" for a column that must be empty, and is left out.
    file_stop: int  # Where the last piece's span stops.
    spellings: dict[str, Spelling] = dataclasses.field(default_factory=dict)
    notes: tuple[str, ...] = ()
    is_costly_to_read = False

    @property
    def size(self) -> int:
        return len(self.span)

    def read(self) -> Batch:
        batch = self._without_margins(self._read_cells())
        if len(batch.columns) > 1:
            batch = without_false_rows(batch, [*batch.columns], self.span.stop == self.file_stop)
        for name, spelling in self.spellings.items():
            values, misfits = respelled(batch.columns[name].values, spelling)
            reasons = [
                f"{short_repr(text)} does not fit among {spelling}. "
                "Mend it, or make the column text in features."
                for text in values.take(misfits).to_pylist()
            ]
            batch = dataclasses.replace(
                batch, columns={**batch.columns, name: Column(values, Notation.CELL)}
            )
            batch = batch.reject_rows(misfits, reasons, name)
        return batch

    def _without_margins(self, batch: Batch) -> Batch:
        for key in [str(at) for at, name in enumerate(self.names) if not name]:
            rows = np.flatnonzero(
                pc.binary_length(pc.ascii_trim_whitespace(batch.columns[key].values))
            )
            reason = (
                "a value stands in a column with no name. Name the column, or remove the value."
            )
            batch = batch.reject_rows(rows, [reason] * len(rows))
        pairs = zip(self.names, batch.columns.values(), strict=True)
        return dataclasses.replace(batch, columns={name: column for name, column in pairs if name})

    def _read_cells(self) -> Batch:
        data = self.span.read()
        quotes = self.dialect.enclosing_quotes(data)
        if len(quotes) % 2:
            line = self.span.first_line + count_lines(data[: quotes[-1]])
            reason = f"a quote opens here and never closes. {QUOTE_MEND}"
            raise DataError(Problem(self.span.file, reason, line=line))
        table, is_ragged = self._parse(data)
        layout = functools.cache(lambda: _Layout(self, data, quotes))
        origin = Origin(self.span.file, "line", lambda: layout().lines[layout().parsed])
        batch = Batch(columns_of(table, Notation.CELL), table.num_rows, origin)
        if is_ragged or len(self.dialect.stray_quotes(data, quotes)):
            return layout().without_malformed(batch)
        return batch

    def _parse(self, data: np.ndarray) -> tuple[pa.Table, bool]:
        """The rows with the right number of cells, and whether there were others."""
        is_ragged = False

        def skip(_: object) -> str:
            nonlocal is_ragged
            is_ragged = True
            return "skip"

        text = pa.py_buffer(data)
        try:
            # Checked here and not by the parser, which would pass over the rows that it skips.
            offsets = pa.py_buffer(np.array([0, len(data)]))
            pa.Array.from_buffers(TEXT, 1, [None, offsets, text]).validate(full=True)
        except pa.ArrowInvalid:
            self.span.decode(data)
            raise
        # As one block that ends a row, the text needs no search for quoted line breaks. And a
        # byte-order mark at its start is text, so Arrow gets another to drop.
        if data[-1] not in (LF, CR) or data[:3].tobytes() == codecs.BOM_UTF8:
            ending = b"" if data[-1] in (LF, CR) else b"\n"
            text = pa.py_buffer(codecs.BOM_UTF8 + data.tobytes() + ending)
        keys = [*map(str, range(len(self.names)))]
        table = pyarrow.csv.read_csv(
            text,
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(text) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char='"' if self.dialect.quoting else False,
                ignore_empty_lines=len(self.names) > 1,
                invalid_row_handler=skip,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, TEXT), check_utf8=False),
        )
        return table, is_ragged


class _Layout:
    """Where each row of a piece lies. Only messages need this."""

    def __init__(self, piece: DelimitedPiece, data: np.ndarray, quotes: np.ndarray) -> None:
        self.piece, self.data, self.quotes = piece, data, quotes
        self.stops, lines, cells = piece.dialect.rows(data, quotes)
        self.starts = np.append(0, self.stops[:-1])
        self.lines = piece.span.first_line + np.append(0, lines[:-1])
        self.cells = np.maximum(cells, 1) if len(piece.names) == 1 else cells
        self.parsed = self.cells == len(piece.names)

    def without_malformed(self, batch: Batch) -> Batch:
        strays = self.piece.dialect.stray_quotes(self.data, self.quotes)
        has_stray = np.zeros(len(self.stops), bool)
        has_stray[np.searchsorted(self.stops, strays, side="right")] = True
        malformed = np.flatnonzero(has_stray | (~self.parsed & (self.cells > 0)))
        blank = f"\r\n\t {self.piece.dialect.delimiter}".encode()
        problems = [
            self._problem(row, has_stray[row])
            for row in malformed.tolist()
            if self.data[self.starts[row] : self.stops[row]].tobytes().strip(blank)
        ]
        return batch.drop_rows(np.flatnonzero(has_stray[self.parsed]), problems)

    def _problem(self, row: int, has_stray: bool) -> Problem:
        names, cells = self.piece.names, int(self.cells[row])
        data = self.data[self.starts[row] : self.stops[row]]
        text = data.tobytes().decode().rstrip("\r\n")
        if has_stray:
            reason = f"text follows a closing quote in {short_repr(text)}. {QUOTE_MEND}"
        else:
            mend = (
                f"Quote cells that hold {self.piece.dialect.delimiter!r}, or set delimiter."
                if cells > len(names)
                else "Give the row every cell, even an empty one."
            )
            reason = (
                f"{counted(cells, 'cell')} where {len(names)} belong: {short_repr(text)}. {mend}"
            )
        if more := count_lines(data[: len(text.encode())]):
            reason += f" The row runs on for {counted(more, 'more line')}."
        column = names[min(cells, len(names) - 1)] if cells != len(names) else None
        return Problem(
            self.piece.span.file, reason, line=int(self.lines[row]), column=column or None
        )
