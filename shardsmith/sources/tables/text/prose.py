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
from shardsmith.core.earlier import Earlier
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Task, Workspace, group_by_size, run_bundled
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.options import Options
from shardsmith.sources import growth, text_files
from shardsmith.sources.archives import shown_name
from shardsmith.sources.tables.text import lines
from shardsmith.sources.tables.text.lines import Lines
from shardsmith.sources.text_files import Span
from shardsmith.storage import bulk_reads, paths

TEXT_FEATURE = "text"
_GZIP_RATIO = 8  # Prose seldom packs better than this.
_MAX_FILES_READ_TWICE = 100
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
    cut = list(workspace.run("Opening", tasks)) if tasks else []
    parts = iter(lines.with_line_numbers([spans for spans, _ in cut], workspace))
    if unit != "file":
        for document, (_, memo) in zip(filter(is_large, documents), cut, strict=True):
            growth.remember(document.location, memo, workspace)
        _remember_small([each for each in documents if not is_large(each)], options, workspace)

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


def open_prose_tails(
    documents: Sequence[Document], options: Options, earlier: Earlier, workspace: Workspace
) -> list[Piece]:
    """Returns the pieces of the lines or paragraphs that were added to some changed files."""
    if not documents:
        return []
    unit = str(options.text_unit)
    readers = {each.location: partial(_read, each.location, options.encoding) for each in documents}
    tasks = [
        Task(partial(_cut_tail, text, unit), len(text.whole) - text.old_size)
        for text in growth.find_growth(readers, earlier, workspace)
    ]
    tails = lines.with_line_numbers(growth.run_or_refuse(tasks, workspace), workspace)
    return [
        _PartOfFile(span, unit, document.values)
        for document, spans in zip(documents, tails, strict=True)
        for span in spans
    ]


def _remember_small(documents: Sequence[Document], options: Options, workspace: Workspace) -> None:
    """Digests the texts that fingerprints do not tell, if they are few enough to read twice."""
    unknown = [
        each
        for each in documents
        if not text_files.is_plain(each.location, options.encoding)
        or paths.has_versions(each.location)
    ]
    if not 0 < len(unknown) <= _MAX_FILES_READ_TWICE:
        return
    tasks = [Task(partial(_memo_of, each, options.encoding), each.text_size) for each in unknown]
    for document, memo in zip(unknown, run_bundled(workspace.run, "Opening", tasks), strict=True):
        growth.remember(document.location, memo, workspace)


def _memo_of(document: Document, encoding: str) -> growth.Memo:
    try:
        return growth.memo_of_content(text_files.whole_text(document.location, encoding))
    except DataError:  # Reading its rows will report it.
        return {}


def _read(location: str, encoding: str, scratch: Path, _: Findings) -> Span:
    return text_files.open_as_utf8(location, encoding, scratch)


def _cut(
    document: Document, unit: str, encoding: str, scratch: Path
) -> tuple[list[Span], growth.Memo]:
    text = text_files.open_as_utf8(document.location, encoding, scratch)
    return _cut_span(text.without_mark(), unit), growth.memo_of_text(document.location, text)


def _cut_tail(text: growth.GrownText, unit: str) -> list[Span]:
    added = text.new_lines() if unit == "line" else text.new_blocks(unit)
    return _cut_span(added.without_mark(), unit)


def _cut_span(span: Span, unit: str) -> list[Span]:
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
