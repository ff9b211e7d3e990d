"""Reads the candidates for metadata, and ranks those that name the files."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, ProblemKind
from shardsmith.layouts.join import key_column, key_matching
from shardsmith.layouts.join.candidates import USUAL_NAMES, Candidate
from shardsmith.layouts.join.file_ids import IdRule
from shardsmith.layouts.join.key_column import Key
from shardsmith.layouts.join.missing_header import lacks_header
from shardsmith.layouts.join.moved_paths import with_local_paths
from shardsmith.layouts.join.whole_table import WholeTable
from shardsmith.layouts.layout import Hook
from shardsmith.layouts.splits.from_metadata import is_split_list
from shardsmith.options import Options
from shardsmith.sources.archives import shown_name
from shardsmith.sources.listing import Listing, suffix_of
from shardsmith.storage import paths

_WAY_OUT = "If it does not describe the files, set metadata to a table that does, or to ''."


class FilesToMatch(NamedTuple):
    """The files that a table may name.

    Attributes:
        listing: The source that they are in.
        paths: Their absolute paths.
        id_rules: The ways to read an id from such a path.
    """

    listing: Listing
    paths: pd.Series
    id_rules: Sequence[IdRule]


@dataclasses.dataclass(frozen=True)
class Metadata:
    """A table whose key column names some of the files.

    Attributes:
        candidate: Where it came from.
        table: Its rows.
        key: The column that names the files, and how.
        has_header: Whether its first row named the columns.
        keys: That column, with local paths in place of those of another machine.
        folders: For each row, the folder of its table within the source.
    """

    candidate: Candidate
    table: WholeTable
    key: Key
    has_header: bool
    keys: pd.Series
    folders: pd.Series


class _NoMatch(DataError):
    """A table could be read, but names no file."""


def read_metadata(
    candidates: Sequence[Candidate],
    files: FilesToMatch,
    options: Options,
    hook: Hook | None,
    workspace: Workspace,
) -> list[Metadata]:
    """Returns the tables that name files, best first. Lists of splits come last.

    Raises:
        DataError: If there are tables, and none names a file.
    """
    matched, errors = [], {}
    for candidate in candidates:
        try:
            matched.append(_read(candidate, files, options, hook, workspace))
        except DataError as error:
            errors[candidate.name] = error
    _raise_if_labels_are_lost(errors, matched, options)
    most = max((metadata.key.match_count for metadata in matched), default=0)

    def order_of_merit(metadata: Metadata) -> tuple[bool, bool, int, int]:
        count = metadata.key.match_count
        wins_by_name = USUAL_NAMES.search(metadata.candidate.name) and 2 * count >= most
        return is_split_list(metadata.table), not wins_by_name, -count, -len(metadata.table.columns)

    return sorted(matched, key=order_of_merit)


def matches_only_in_header(metadata: Metadata, files: FilesToMatch) -> bool:
    """Tells whether only a table's first line names a file, as a header may by chance."""
    if metadata.has_header or len(metadata.keys) < 2:
        return False
    later = key_matching.tidy(metadata.keys[1:])
    return not len(key_matching.match_keys(metadata.key.id_rule.ids(files.paths, later), later))


def _raise_if_labels_are_lost(
    errors: dict[str, DataError], matched: list[Metadata], options: Options
) -> None:
    """Raises the error of the likeliest table, if no other table describes the files."""
    if not all(is_split_list(metadata.table) for metadata in matched):
        return
    for name in sorted(errors, key=lambda name: not USUAL_NAMES.search(name)):
        error = errors[name]
        # Text and JSON files are often no tables at all.
        is_table_of_labels = USUAL_NAMES.search(name) and suffix_of(name) not in (".txt", ".json")
        is_unreadable = not isinstance(error, _NoMatch)
        if not matched or options.id_column or (is_table_of_labels and is_unreadable):
            advises = options.metadata is None and (matched or _is_of_a_bad_file(error))
            raise DataError(f"{error}\n{_WAY_OUT}" if advises else str(error), error.problems)


def _is_of_a_bad_file(error: DataError) -> bool:
    """Tells whether a file did not open at all, and so may not be meant as a table."""
    return any(problem.kind == ProblemKind.BAD_FILE for problem in error.problems)


def _read(
    candidate: Candidate,
    files: FilesToMatch,
    options: Options,
    hook: Hook | None,
    workspace: Workspace,
) -> Metadata:
    if lacks_header(candidate.tables[0], files.paths, files.id_rules, options, workspace):
        options = dataclasses.replace(options, header=False)
    table = WholeTable.read(candidate.tables, options, hook, workspace)
    columns = table.texts
    if options.id_column:
        name = table.resolve_column(options.id_column, "id_column")
        columns = {name: columns.get(name, key_matching.texts([]))}

    folders = _folders_of_rows(table, files.listing)
    moved = _columns_of_moved_paths(columns, files, folders)
    key = key_column.find_key(files.paths, columns, files.id_rules)
    path_key = key_column.find_key(files.paths, moved, [IdRule(None)]) if moved else None
    if key and path_key and key.column != path_key.column:
        both = [columns[key.column], moved[path_key.column]]
        key_column.refuse_disagreement(files.paths, [key, path_key], both)
    elif path_key and (key is None or path_key.match_count >= key.match_count):
        key, columns = path_key, moved
    if key is None:
        error = key_column.no_match_error(files.paths, columns, table.file, options.id_pattern)
        raise _NoMatch(str(error))
    has_header = options.header is not False
    return Metadata(candidate, table, key, has_header, columns[key.column], folders)


def _columns_of_moved_paths(
    columns: dict[str, pd.Series], files: FilesToMatch, folders: pd.Series
) -> dict[str, pd.Series]:
    """Returns the columns that name files by their paths elsewhere, with local paths instead."""
    if IdRule(None) not in files.id_rules:
        return {}
    root = paths.absolute(files.listing.root)
    moved = {name: with_local_paths(columns[name], files.paths, root, folders) for name in columns}
    return {name: keys for name, keys in moved.items() if keys is not None}


def _folders_of_rows(table: WholeTable, listing: Listing) -> pd.Series:
    """Returns the folder of each row's table within the source, or "" if it is not in there."""
    locations = {source.location for source in table.sources}
    files = [file for file in listing.files if file.location in locations]
    folders = {shown_name(file.location): file.folder for file in files}
    return key_matching.texts(table.places.file.map(folders)).fillna("")
