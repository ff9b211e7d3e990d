"""Parses delimited text. Every cell is read as the text it is; types come later, from all rows."""

import codecs
import dataclasses
import functools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from shardsmith.core.arrays import TEXT
from shardsmith.core.batch import Batch, Column, Notation, Origin, columns_of
from shardsmith.errors import DataError, Problem, short_repr
from shardsmith.schema.missing import NaValues, blank_batch
from shardsmith.sources.tables.csv.false_rows import without_false_rows
from shardsmith.sources.tables.csv.headers import Header
from shardsmith.sources.tables.csv.quotes import QUOTE_MEND, Dialect
from shardsmith.sources.tables.csv.row_map import RowMap
from shardsmith.sources.tables.csv.swallowed_rows import find_swallowed_rows
from shardsmith.sources.tables.spellings import Spelling, respelled
from shardsmith.sources.text_files import CR, LF, Span, check_row_sizes, count_lines
from shardsmith.storage import paths


@dataclasses.dataclass(frozen=True)
class DelimitedPiece:
    """Reads some whole rows of delimited text.

    Attributes:
        span: Where the rows lie.
        dialect: How their cells are set apart.
        header: What names their cells.
        file_stop: Where the span of the file's last piece stops.
        na_values: The cells that mean missing, and so need fit no spelling.
        spellings: For the columns that are not written plainly, how they are written.
        is_appended: Whether the rows were added to a file that a dataset has.
    """

    span: Span
    dialect: Dialect
    header: Header
    file_stop: int
    na_values: NaValues = None
    spellings: dict[str, Spelling] = dataclasses.field(default_factory=dict)
    is_appended: bool = False

    @property
    def is_costly_to_read(self) -> bool:
        """Whether the text is the user's own file in S3, which a build spares reads."""
        return self.span.path == self.span.file and paths.has_versions(self.span.path)

    @property
    def size(self) -> int:
        return len(self.span)

    def read(self) -> Batch:
        batch = self._name_columns(self._read_cells())
        if len(batch.columns) > 1:
            ends_file = self.span.stop == self.file_stop
            batch = without_false_rows(batch, ends_file, follows_rows=self.is_appended)
        batch = blank_batch(batch, self.na_values)
        for name, spelling in self.spellings.items():
            batch = _respell_column(batch, name, spelling)
        return batch

    def filled_margins(self) -> set[int]:
        """Returns the positions of the margins in which some row has a value."""
        batch = self._read_cells()
        return {index for index in self.header.margins if len(_filled_rows(batch, index))}

    def _read_cells(self) -> Batch:
        """Returns the well-formed rows, in columns that are named for their positions."""
        data = self.span.read()
        quotes = self.dialect.enclosing_quotes(data)
        if len(quotes) % 2:
            line = self.span.first_line + count_lines(data[: quotes[-1]])
            reason = f"a quote opens here and never closes. {QUOTE_MEND}"
            raise DataError(Problem(self.span.file, reason, line=line))
        check_row_sizes(
            self.span, lambda: np.diff(self.dialect.rows(data, quotes).stops, prepend=0)
        )
        self._check_utf8(data)
        table, is_ragged = self._parse(data)

        # Mapping the rows takes another pass, which only messages need.
        names = self.header.names
        row_map = functools.cache(lambda: RowMap(self.span, self.dialect, names, data, quotes))
        origin = Origin(self.span.file, "line", lambda: row_map().lines_of_parsed_rows())
        batch = Batch(columns_of(table, Notation.CELL), table.num_rows, origin)
        if len(quotes) and (
            doubt := find_swallowed_rows(self.span, self.dialect, batch, data, quotes)
        ):
            batch = dataclasses.replace(batch, warnings=(doubt,))
        if is_ragged or len(self.dialect.stray_quotes(data, quotes)):
            return row_map().without_malformed_rows(batch)
        return batch

    def _check_utf8(self, data: np.ndarray) -> None:
        """Checks all of the text. The parser would pass over the rows that it skips."""
        offsets = pa.py_buffer(np.array([0, len(data)]))
        try:
            pa.Array.from_buffers(TEXT, 1, [None, offsets, pa.py_buffer(data)]).validate(full=True)
        except pa.ArrowInvalid:
            self.span.decode(data)  # This raises an error that names the line.
            raise

    def _parse(self, data: np.ndarray) -> tuple[pa.Table, bool]:
        """Returns the rows with the right number of cells, and whether there were others."""
        is_ragged = False

        def skip_row(_: object) -> str:
            nonlocal is_ragged
            is_ragged = True
            return "skip"

        text = _as_one_block(data)
        keys = [str(index) for index in range(self.header.width)]
        table = pyarrow.csv.read_csv(
            text,
            pyarrow.csv.ReadOptions(column_names=keys, use_threads=False, block_size=len(text) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char='"' if self.dialect.quoting else False,
                ignore_empty_lines=self.header.width > 1,
                invalid_row_handler=skip_row,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(keys, TEXT), check_utf8=False),
        )
        return table, is_ragged

    def _name_columns(self, batch: Batch) -> Batch:
        """Gives the columns their names, and drops the margins and any row with a value in one."""
        reason = "a value stands in a column with no name. Name the column, or remove the value."
        names = self.header.names
        for index, name in enumerate(names):
            if not name:
                rows = _filled_rows(batch, index)
                batch = batch.reject_rows(rows, [reason] * len(rows))
        columns = {name: batch.columns[str(index)] for index, name in enumerate(names) if name}
        return dataclasses.replace(batch, columns=columns)


def _filled_rows(batch: Batch, index: int) -> np.ndarray:
    """Returns the rows that have a value in the column at some position."""
    cells = pc.ascii_trim_whitespace(batch.columns[str(index)].values)
    return np.flatnonzero(pc.binary_length(cells))


def _as_one_block(data: np.ndarray) -> pa.Buffer:
    """Prepares text for Arrow's parser, and copies it only if it must.

    As one block that ends a row, the text needs no search for quoted line breaks. And a byte-order
    mark at its start is text, so Arrow gets another to drop.
    """
    ends_row = data[-1] in (LF, CR)
    begins_with_mark = data[: len(codecs.BOM_UTF8)].tobytes() == codecs.BOM_UTF8
    if ends_row and not begins_with_mark:
        return pa.py_buffer(data)
    ending = b"" if ends_row else b"\n"
    return pa.py_buffer(codecs.BOM_UTF8 + data.tobytes() + ending)


def _respell_column(batch: Batch, name: str, spelling: Spelling) -> Batch:
    """Rewrites a column in the plain spelling, and rejects the rows that do not fit."""
    values, misfits = respelled(batch.columns[name].values, spelling)
    reasons = [
        f"{short_repr(text)} does not fit among {spelling}. "
        "Mend it, or make the column text in features."
        for text in values.take(misfits).to_pylist()
    ]
    columns = {**batch.columns, name: Column(values, Notation.CELL)}
    return dataclasses.replace(batch, columns=columns).reject_rows(misfits, reasons, name)
