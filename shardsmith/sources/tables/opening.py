"""The one way in for tables: from files and frames to pieces that tasks can read."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from shardsmith.core.batch import Piece
from shardsmith.core.tasks import Task, Workspace
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, ProblemKind
from shardsmith.options import Options
from shardsmith.sources.archives import shown_name
from shardsmith.sources.listing import SourceFile, suffix_of
from shardsmith.sources.tables import in_memory, parquet
from shardsmith.sources.tables.csv import quotes
from shardsmith.sources.tables.csv.headers import open_delimited
from shardsmith.sources.tables.csv.pieces import DelimitedPiece
from shardsmith.sources.tables.excel import sheet_as_csv
from shardsmith.sources.tables.json import json_array
from shardsmith.sources.tables.json.json_lines import JsonPiece, refuse_indented_object
from shardsmith.sources.text_files import LINE_END, open_text, write_copy
from shardsmith.storage import paths

DELIMITERS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_PARQUET_SUFFIXES = (".parquet", ".pq")
TYPED_SUFFIXES = (*_JSON_SUFFIXES, *_PARQUET_SUFFIXES)
TABLE_SUFFIXES = (*DELIMITERS, ".xlsx", *TYPED_SUFFIXES)


class Table(NamedTuple):
    location: str  # For one in memory, what messages call it.
    split: str | None = None
    rows: "pa.Table | None" = None  # If it is in memory.
    partition: dict[str, str | None] | None = None


class OpenedTable(NamedTuple):
    pieces: Sequence[Piece]
    notes: Sequence[str] = ()


def open_tables(
    tables: Sequence[Table], options: Options, workspace: Workspace
) -> list[OpenedTable]:
    """Cuts each table into pieces."""
    files = [table.location for table in tables if table.rows is None]
    pieces_of_files = iter(cut_files(files, options, workspace))
    opened = []
    for location, _, rows, _ in tables:
        pieces: list[Piece]
        if rows is None:
            pieces = next(pieces_of_files)
        else:
            pieces = [*in_memory.cut_table(rows, location, tuning.piece_bytes)]
        if not pieces:
            reason = "there are no rows. Fill it, or leave it out."
            raise DataError(
                Problem(shown_name(location), reason, line=1, kind=ProblemKind.BAD_FILE)
            )
        opened.append(OpenedTable(pieces, getattr(pieces[0], "notes", ())))
    return opened


def table_files(files: Iterable[SourceFile]) -> list[SourceFile]:
    """Returns the files that some table format claims."""
    return [file for file in files if file.suffix in TABLE_SUFFIXES]


def table_suffixes() -> list[str]:
    """Returns the suffixes of the table formats, for messages."""
    return list(TABLE_SUFFIXES)


def may_lack_header(location: str) -> bool:
    """Tells whether a file's format leaves it open if the first row names the columns."""
    return suffix_of(location) not in TYPED_SUFFIXES


def cut_files(
    locations: Sequence[paths.Location], options: Options, workspace: Workspace
) -> list[list[Piece]]:
    """Each file's pieces, which begin and end between rows."""
    cut = partial(_or_error, _cut_roughly, options, tuning.piece_bytes)
    tasks = [
        Task(
            partial(cut, str(each), workspace.new_path("source")),
            paths.size(each),
            is_io_bound=True,
        )
        for each in locations
    ]
    files = list(workspace.run("Opening", tasks))
    if errors := [each for each in files if isinstance(each, DataError)]:
        problems = [problem for error in errors for problem in error.problems]
        raise DataError("\n".join(dict.fromkeys(map(str, errors))), problems)
    uncertain = [pieces for pieces in files if len(pieces) > 1 and hasattr(pieces[0], "span")]
    surveying = [
        Task(
            partial(quotes.survey, piece.span, getattr(piece, "dialect", None)),
            piece.size,
            is_io_bound=True,
        )
        for piece in itertools.chain(*uncertain)
    ]
    surveys = iter(list(workspace.run("Finding rows", surveying)))
    for pieces in uncertain:
        found = list(itertools.islice(surveys, len(pieces)))
        spans = quotes.align([piece.span for piece in pieces], found)
        pieces[:] = [dataclasses.replace(pieces[0], span=span) for span in spans]
    return files


def _or_error(function: Callable[..., list], *arguments: Any) -> Any:
    """So that all the files that cannot be opened are named at once."""
    try:
        return function(*arguments)
    except DataError as error:
        return error


def _cut_roughly(options: Options, size: int, location: str, copy: Path) -> list:
    """A file's pieces. Those of a text file may still begin inside a quoted cell."""
    suffix = suffix_of(location)
    if suffix in _PARQUET_SUFFIXES:
        return parquet.cut_parquet(location, size, copy)
    if suffix not in (*TABLE_SUFFIXES, ".txt", ".dat") and options.delimiter is None:
        reason = (
            f"the name does not tell the format. Use one of {', '.join(TABLE_SUFFIXES)}, "
            "or set delimiter if it is delimited text."
        )
        raise DataError(Problem(shown_name(location), reason))
    if suffix == ".xlsx":
        rows = sheet_as_csv(location, options.sheet)
        span = write_copy(shown_name(location), copy, rows).trimmed()
        options = dataclasses.replace(options, delimiter=",", quoting=True)
    else:
        span = open_text(location, options.encoding, copy)
    if not len(span):
        return []
    piece: DelimitedPiece | JsonPiece
    separator = LINE_END
    if suffix not in _JSON_SUFFIXES:
        piece = open_delimited(span, options, DELIMITERS.get(suffix, ","), copy)
    elif json_array.is_array(span):
        piece = JsonPiece(json_array.unwrap(span, f"{copy}.rows"), from_array=True)
        separator = re.compile(json_array.SEPARATOR)
    else:
        refuse_indented_object(span)
        piece = JsonPiece(span)
    return [dataclasses.replace(piece, span=part) for part in piece.span.cut(size, separator)]
