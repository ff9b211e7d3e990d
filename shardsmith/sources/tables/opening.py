"""Opens tables of any format, and tables in memory, as pieces that tasks can read."""

import collections
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from shardsmith.core.tasks import Task, Workspace, run_bundled
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem, bad_file
from shardsmith.options import Options
from shardsmith.sources import growth, unread_formats
from shardsmith.sources.archives import shown_name
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.tables import formats, in_memory, job_folders
from shardsmith.sources.tables.python.row_stream import RowStream
from shardsmith.sources.tables.table_format import OpenedTable, TableFormat
from shardsmith.sources.tables.text.recognising import UNIT_ADVICE
from shardsmith.sources.tables.text_format import TextFormat
from shardsmith.storage import paths


class Table(NamedTuple):
    """Names a table that is yet to be opened.

    Attributes:
        location: Its file. For a table in memory, this is what messages call it.
        split: The split that its rows belong to, if that is known.
        rows: The table itself, if it is in memory or Python yields it.
        partition: The values of the columns that its folders' names give.
    """

    location: str
    split: str | None = None
    rows: "pa.Table | RowStream | None" = None
    partition: dict[str, str | None] | None = None


class _OpenedFile(NamedTuple):
    table: OpenedTable
    memo: growth.Memo


def table_files(files: Iterable[SourceFile]) -> list[SourceFile]:
    """Returns the files that some table format claims, without likely copies of the others."""
    claimed = [(file, each) for file in files if (each := formats.format_claiming(file))]
    originals = [file for file, table_format in claimed if not table_format.is_often_a_copy]
    return originals or [file for file, _ in claimed]


def refuse_idle_format_options(tables: Sequence[Table], options: Options) -> None:
    """Refuses an option that belongs to a format which none of the tables has."""
    given = options.given()
    for table_format in formats.FORMATS:
        for name in given.keys() & set(table_format.own_options):
            if not any(t.rows is None and format_of(t.location) is table_format for t in tables):
                suffixes = ", ".join(table_format.suffixes)
                raise DataError(f"{name} is for tables of {suffixes}, and there is none. Omit it.")


def table_suffixes() -> list[str]:
    """Returns the suffixes of the table formats, for messages."""
    return [suffix for table_format in formats.FORMATS for suffix in table_format.suffixes]


def format_of(location: str) -> TableFormat | None:
    """Returns the format that claims a file, if any does."""
    return formats.format_claiming(_file_at(location))


def may_lack_header(location: str) -> bool:
    """Tells whether a file's format leaves it open if the first row names the columns."""
    table_format = format_of(location)
    return table_format is None or table_format.may_lack_header


def is_guessed_to_be_delimited(table: Table, options: Options) -> bool:
    """Tells whether a table will be read as delimited text, though nothing says that it is."""
    if table.rows is not None or options.names_table_shape() or format_of(table.location):
        return False
    table_format = formats.format_reading(_file_at(table.location), options)
    return table_format is not None and table_format.may_lack_header


def open_tables(
    tables: Sequence[Table], options: Options, workspace: Workspace
) -> list[OpenedTable]:
    """Cuts each table into pieces, which begin and end between rows.

    Raises:
        DataError: If a table cannot be opened, or has no rows. A part of a job's output may have
            none, if another table of its split has some.
    """
    locations = [str(table.location) for table in tables if table.rows is None]
    opened_files = iter(_open_files(locations, options, workspace))
    opened_tables = []
    for table in tables:
        if table.rows is None:
            opened_tables.append(next(opened_files))
        elif isinstance(table.rows, RowStream):
            opened_tables.append(table.rows.open(workspace.new_path("python")))
        else:
            opened_tables.append(in_memory.open_table(table.rows, table.location, options))
    empty = [
        table for table, opened in zip(tables, opened_tables, strict=True) if not opened.pieces
    ]
    counts = collections.Counter(table.split for table in tables)
    splits_with_rows = counts - collections.Counter(table.split for table in empty)
    for table in empty:
        if table.split not in splits_with_rows or not job_folders.is_part(str(table.location)):
            reason = "there are no rows. Fill it, or leave it out."
            file = shown_name(table.location)
            raise bad_file(file, reason, line=1)
    return opened_tables


def _open_files(
    locations: Sequence[str], options: Options, workspace: Workspace
) -> list[OpenedTable]:
    """Opens the files in tasks, and then lets each format finish its own files."""
    tasks = []
    indices_by_format = collections.defaultdict(list)
    for index, location in enumerate(locations):
        table_format = formats.format_reading(_file_at(location), options)
        size, scratch = paths.size(location), workspace.new_path("source")
        call = partial(_open_file, table_format, location, size, options, scratch)
        tasks.append(Task(call, size, is_io_bound=True))
        if table_format is not None:
            indices_by_format[table_format].append(index)

    opened = _raise_errors(run_bundled(workspace.run, "Opening", tasks))
    tables = [file.table for file in opened]
    for table_format, indices in indices_by_format.items():
        finished = table_format.finish([tables[index] for index in indices], options, workspace)
        for index, table in zip(indices, finished, strict=True):
            tables[index] = table
            if isinstance(table_format, TextFormat):
                memo = opened[index].memo | table_format.memo(table)
                growth.remember(locations[index], memo, workspace)
    return tables


def _open_file(
    table_format: TableFormat | None, location: str, size: int, options: Options, scratch: Path
) -> _OpenedFile | DataError:
    """Opens one file. An error is returned, so that all the bad files can be named at once."""
    try:
        if table_format is None:
            unread_formats.refuse([SourceFile(shown_name(location), location)])
            reason = (
                f"the name does not tell the format. Use one of {', '.join(table_suffixes())}, "
                f"or set delimiter if it is delimited text. For prose, {UNIT_ADVICE}."
            )
            raise DataError(Problem(shown_name(location), reason))
        # Opening looks at a file's start many times, and a small file is little else.
        with paths.holding({location: size} if size <= tuning.piece_bytes else {}):
            if not isinstance(table_format, TextFormat):
                return _OpenedFile(table_format.open(location, options, scratch), {})
            table, text = table_format.open_with_text(location, options, scratch)
            return _OpenedFile(table, growth.memo_of_text(location, text))
    except DataError as error:
        return error


def _raise_errors(outcomes: Sequence[_OpenedFile | DataError]) -> list[_OpenedFile]:
    """Raises all the errors as one. If there are none, returns the files."""
    errors = [outcome for outcome in outcomes if isinstance(outcome, DataError)]
    if errors:
        distinct_messages = dict.fromkeys(str(error) for error in errors)
        problems = [problem for error in errors for problem in error.problems]
        raise DataError("\n".join(distinct_messages), problems)
    return [outcome for outcome in outcomes if not isinstance(outcome, DataError)]


def _file_at(location: str) -> SourceFile:
    return SourceFile(name=location, location=location)
