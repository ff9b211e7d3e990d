"""Reads prose as a row for each line, paragraph or file."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Origin, Piece
from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.options import Options
from shardsmith.sources import text_files
from shardsmith.sources.archives import shown_name
from shardsmith.sources.tables.text import lines
from shardsmith.sources.tables.text.lines import Lines
from shardsmith.sources.text_files import Span
from shardsmith.storage import bulk_reads

TEXT_FEATURE = "text"
_GZIP_RATIO = 8  # Prose seldom packs better than this.
_LINE_FEED = pa.scalar(b"\n", arrays.BYTES)


class Document(NamedTuple):
    """Names a file of prose. `values` holds what all its rows share, such as their label."""

    location: str
    size: int
    values: Mapping[str, str | None]

    @property
    def text_size(self) -> int:
        """About how many bytes it has, once it is unpacked."""
        return self.size * (_GZIP_RATIO if text_files.is_gzipped(self.location) else 1)


def open_prose(
    documents: Sequence[Document], unit: str, options: Options, workspace: Workspace
) -> list[Piece]:
    """Returns the pieces of some files, in order: small files together, and large ones in parts."""

    def is_large(document: Document) -> bool:
        return document.text_size > tuning.piece_bytes

    tasks = [
        Task(partial(_cut, each, unit, options.encoding, workspace.new_path("source")), each.size)
        for each in filter(is_large, documents)
    ]
    texts = list(workspace.run("Opening", tasks)) if tasks else []
    parts = iter(lines.with_line_numbers(texts, workspace))

    pieces: list[Piece] = []
    for are_large, run in itertools.groupby(documents, is_large):
        neighbours = list(run)
        if are_large:
            for document in neighbours:
                pieces += [_PartOfFile(span, unit, document.values) for span in next(parts)]
        else:
            sizes = [document.text_size for document in neighbours]
            groups = group_by_size(sizes, tuning.piece_bytes, tuning.small_files_per_task)
            for items, size in groups:
                pieces.append(_SmallFiles(neighbours[items], size, unit, options.encoding))
    return pieces


def _cut(document: Document, unit: str, encoding: str, scratch: Path) -> list[Span]:
    span = text_files.open_whole_text(document.location, encoding, scratch)
    if unit != "file":
        separator = text_files.LINE_END if unit == "line" else lines.BLANK_LINE
        return lines.cut_between(span, separator, unit)
    if len(span) > text_files.MAX_ROW_BYTES:
        raise lines.too_long(span.file, unit)
    return [span]


@dataclasses.dataclass(frozen=True)
class _PartOfFile:
    """Reads some whole lines or paragraphs of a large file."""

    span: Span
    unit: str
    values: Mapping[str, str | None]
    is_costly_to_read = False

    @property
    def size(self) -> int:
        return len(self.span)

    def read(self) -> Batch:
        texts = lines.text_of_span(self.span)
        return _rows_of(texts, self.unit, [self.span.file], [self.values], self.span.first_line)


@dataclasses.dataclass(frozen=True)
class _SmallFiles:
    """Reads many whole files at once."""

    documents: Sequence[Document]
    size: int
    unit: str
    encoding: str
    is_costly_to_read = True

    def read(self) -> Batch:
        locations, sizes, values = zip(*self.documents, strict=True)
        problems: list[Problem] = []
        if all(text_files.is_plain(location, self.encoding) for location in locations):
            texts = bulk_reads.read_files(locations, sizes)
        else:
            texts, problems = self._unpack()
        texts = lines.without_byte_order_marks(texts)
        is_read = arrays.to_numpy(texts.is_valid())
        files = [shown_name(location) for location in itertools.compress(locations, is_read)]
        kept_values = list(itertools.compress(values, is_read))
        batch = _rows_of(texts.drop_null(), self.unit, files, kept_values, first_line=1)
        return dataclasses.replace(batch, problems=(*problems, *batch.problems))

    def _unpack(self) -> tuple[pa.Array, list[Problem]]:
        """Returns each file as UTF-8, or as null with a problem that says why."""
        texts: list[bytes | None] = []
        problems = []
        for document in self.documents:
            try:
                texts.append(text_files.whole_text(document.location, self.encoding))
            except DataError as error:
                texts.append(None)
                problems.append(dataclasses.replace(error.problems[0], kind=ProblemKind.BAD_FILE))
        return pa.array(texts, arrays.BYTES), problems


def _rows_of(
    texts: pa.Array,
    unit: str,
    files: Sequence[str],
    values: Sequence[Mapping[str, str | None]],
    first_line: int,
) -> Batch:
    """Returns the rows of some texts, given the file and the further values of each."""
    units = _cut_into_units(texts, unit)
    numbers = units.numbers + first_line
    problems = []
    if faults := lines.find_undecodable(units.values):
        for row, (lines_before, reason) in faults.items():
            line = int(numbers[row]) + lines_before
            problems.append(Problem(files[units.owners[row]], reason, line=line))
        is_sound = ~np.isin(np.arange(len(numbers)), list(faults))
        units, numbers = units.where(is_sound), numbers[is_sound]

    columns = {TEXT_FEATURE: Column(units.values.view(arrays.TEXT))}
    for name in values[0] if values else ():
        by_file = pa.array([each[name] for each in values], arrays.TEXT)
        columns[name] = Column(by_file.take(units.owners))
    origin = Origin.of_lines(files, units.owners, numbers)
    return Batch(columns, len(numbers), origin, tuple(problems))


def _cut_into_units(texts: pa.Array, unit: str) -> Lines:
    """Returns the lines, paragraphs or files, each numbered as its first line is."""
    if unit == "file":
        owners = np.arange(len(texts))
        return Lines(lines.with_plain_line_ends(texts), owners, np.zeros_like(owners))
    if unit == "line":
        return Lines.of(texts)
    filled = Lines.of(texts).without_blanks()
    offsets = filled.block_offsets()
    paragraphs = pc.binary_join(arrays.nest(offsets, filled.values), _LINE_FEED)
    return Lines(paragraphs, filled.owners[offsets[:-1]], filled.numbers[offsets[:-1]])
