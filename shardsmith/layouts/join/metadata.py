"""Chooses, among the tables that lie with some files, the one that describes them."""

import collections
import contextlib
import dataclasses
import os
import posixpath
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd
import pyarrow as pa

from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, ProblemKind
from shardsmith.layouts.join import key_matching
from shardsmith.layouts.join.whole_table import WholeTable
from shardsmith.layouts.layout import Hook
from shardsmith.layouts.splits.from_names import SPLIT_WORDS, split_named_by, without_split_words
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, SourceFile, suffix_of
from shardsmith.sources.media.image_files.decoding import IMAGE_SUFFIXES
from shardsmith.sources.tables import in_memory
from shardsmith.sources.tables.opening import Table, may_lack_header, open_tables, table_suffixes

_MOST_CANDIDATES = 12
_PLACEHOLDERS = re.compile(r"submission")  # A contest's form, with made-up labels.
_USUAL_NAMES = re.compile(r"metadata|labels|categories|annotations", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One table, or one for each split."""

    name: str  # As the `metadata` option would give it.
    tables: list[Table]


@dataclasses.dataclass(frozen=True)
class Choice:
    candidate: Candidate
    table: WholeTable
    key: key_matching.Key
    has_header: bool


def named_tables(listing: Listing, given: Any, name: str) -> list[Table]:
    """The tables that an option names. Of several, each may belong to a split."""
    if isinstance(given, pd.DataFrame | pa.Table):
        return [Table(name, None, in_memory.as_table(given, name))]
    files = listing.resolve(given)
    if len(files) > 1:
        files = [file for file in files if file.suffix in (*table_suffixes(), ".txt")] or files
    return _with_splits(files)


def candidates(listing: Listing, options: Options, used: Iterable[SourceFile]) -> list[Candidate]:
    if options.metadata is not None:
        if isinstance(options.metadata, str) and not options.metadata:
            return []
        tables = named_tables(listing, options.metadata, "the metadata table")
        is_file = tables[0].rows is None
        return [Candidate(os.fspath(options.metadata) if is_file else tables[0].location, tables)]
    taken = {file.location for file in used}
    siblings = collections.defaultdict(list)
    for file in listing.with_suffix({*table_suffixes(), ".txt"}):
        stem = posixpath.splitext(posixpath.basename(file.name))[0].lower()
        is_table = file.suffix != ".txt" or stem in SPLIT_WORDS or _USUAL_NAMES.search(stem)
        if is_table and file.location not in taken and not _PLACEHOLDERS.search(stem):
            siblings[(file.split and file.suffix) or without_split_words(file.name)].append(file)
    groups = sorted(siblings.values(), key=lambda files: files[0].name.count("/"))
    return [Candidate(_glob_of(files), _with_splits(files)) for files in groups[:_MOST_CANDIDATES]]


def choose(
    offered: list[Candidate],
    names: pd.Series,
    views: list[key_matching.View],
    options: Options,
    hook: Hook | None,
    workspace: Workspace,
) -> list[Choice]:
    """The tables that match files, best first.

    Raises:
        DataError: If there are tables, and none matches.
    """
    choices, errors = [], []
    for candidate in offered:
        try:
            choices.append(_matched(candidate, names, views, options, hook, workspace))
        except DataError as error:
            errors.append(error)
    if errors and (not choices or (all(map(is_split_list, choices)) and options.id_column)):
        raise errors[0] if options.metadata is not None else _of_a_found_table(errors[0])
    most = max((each.key.matches for each in choices), default=0)
    return sorted(
        choices,
        key=lambda each: (
            is_split_list(each),
            2 * each.key.matches < most or not _USUAL_NAMES.search(each.candidate.name),
            -each.key.matches,
            -len(each.table.columns),
        ),
    )


def _of_a_found_table(error: DataError) -> DataError:
    """A file that does not open as a table may not be meant for one."""
    if all(problem.kind != ProblemKind.BAD_FILE for problem in error.problems):
        return error
    mend = "If it does not describe the files, set metadata to a table that does, or to ''."
    return DataError(f"{error}\n{mend}", error.problems)


def is_split_list(choice: Choice) -> bool:
    """Whether its files only list the names in each split, as Pascal VOC's do."""
    return len(choice.table.columns) == 1 and choice.candidate.tables[0].split is not None


def plain_options(options: Options, **changes: Any) -> Options:
    """For a table that the options on layout do not describe."""
    kept = {
        name: getattr(options, name)
        for name in ("encoding", "decimal", "date_format", "features", "class_names")
    }
    return Options(**kept | changes)


def _matched(
    candidate: Candidate,
    names: pd.Series,
    views: list[key_matching.View],
    options: Options,
    hook: Hook | None,
    workspace: Workspace,
) -> Choice:
    first = candidate.tables[0]
    is_text = first.rows is None and may_lack_header(first.location)
    if is_text and options.header is None and options.column_names is None:
        raw = dataclasses.replace(options, header=False, features=None, class_names=None)
        cells = _first_cells(first, raw, workspace)
        if cells and _begins_with_data(cells, names, views):
            options = dataclasses.replace(options, header=False)
    table = WholeTable.read(candidate.tables, options, hook, workspace)
    keys = table.keys()
    if options.id_column:
        name = table.column_named(options.id_column, "id_column")
        keys = {name: keys.get(name, key_matching.texts([]))}
    if (key := key_matching.find_key(names, keys, views)) is None:
        raise key_matching.no_match(names, keys, table.file, options.id_pattern)
    return Choice(candidate, table, key, options.header is not False)


def _first_cells(table: Table, options: Options, workspace: Workspace) -> dict[str, pd.Series]:
    """The first rows as they are written. Nothing, if they do not make a plain table."""
    with contextlib.suppress(DataError):
        piece = open_tables([table], options, workspace)[0].pieces[0]
        if (batch := piece.read()).length and not batch.problems:
            return {name: key_matching.texts(each.values) for name, each in batch.columns.items()}
    return {}


def _begins_with_data(
    keys: dict[str, pd.Series], names: pd.Series, views: list[key_matching.View]
) -> bool:
    """Whether the first row is like the rest: a file's name or id stands where a header would."""
    top = {name: key_matching.tidy(values[:1]) for name, values in keys.items()}
    if any(suffix_of(cell) in IMAGE_SUFFIXES for cells in top.values() for cell in cells):
        return True
    if len(top) > 1 and [[*cells] for cells in top.values()] == [[str(n)] for n in range(len(top))]:
        return False  # What pandas writes for columns with no names.
    if any(
        key_matching.is_key_name(cell) and not re.search(r"\d", cell)
        for cells in top.values()
        for cell in cells
    ):
        return False
    try:
        key = key_matching.find_key(names, keys, views)
    except DataError:
        key = None
    column = key.column if key else next(iter(keys))
    cells = key_matching.tidy(keys[column][:2])
    if key and len(key_matching.pair_up(key.view.keys(names, cells[:1]), top[column])):
        return True
    shapes = {re.sub(r"\d+", "0", cell) for cell in cells}
    return len(top[column]) == 1 and len(shapes) == 1 and "0" in shapes.pop()


def _with_splits(files: list[SourceFile]) -> list[Table]:
    """A lone table's name gives no split: `test.csv` may well describe every file."""
    splits = [file.split or split_named_by(file.name) for file in files]
    return [
        Table(file.location, split if len(set(splits)) > 1 else file.split)
        for file, split in zip(files, splits, strict=True)
    ]


def _glob_of(files: list[SourceFile]) -> str:
    names = [file.name for file in files]
    if len(names) == 1:
        return names[0]
    start = re.sub(r"[A-Za-z]+$", "", os.path.commonprefix(names))
    end = re.sub(r"[A-Za-z]+$", "", os.path.commonprefix([name[::-1] for name in names]))
    return f"{start}*{end[::-1]}"
