"""Reads the candidates for metadata, and ranks those that name the files."""

import dataclasses
from collections.abc import Sequence

import pandas as pd

from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError, ProblemKind
from shardsmith.layouts.join import key_column, key_matching
from shardsmith.layouts.join.candidates import USUAL_NAMES, Candidate
from shardsmith.layouts.join.file_ids import IdRule
from shardsmith.layouts.join.key_column import Key
from shardsmith.layouts.join.missing_header import lacks_header
from shardsmith.layouts.join.whole_table import WholeTable
from shardsmith.layouts.layout import Hook
from shardsmith.layouts.splits.from_metadata import is_split_list
from shardsmith.options import Options


@dataclasses.dataclass(frozen=True)
class Metadata:
    """A table whose key column names some of the files."""

    candidate: Candidate
    table: WholeTable
    key: Key
    has_header: bool


def read_metadata(
    candidates: Sequence[Candidate],
    file_paths: pd.Series,
    id_rules: Sequence[IdRule],
    options: Options,
    hook: Hook | None,
    workspace: Workspace,
) -> list[Metadata]:
    """Returns the tables that name files, best first. Lists of splits come last.

    Raises:
        DataError: If there are tables, and none names a file.
    """
    matched, errors = [], []
    for candidate in candidates:
        try:
            matched.append(_read(candidate, file_paths, id_rules, options, hook, workspace))
        except DataError as error:
            errors.append(error)
    has_only_lists = all(is_split_list(metadata.table) for metadata in matched)
    if errors and (not matched or (has_only_lists and options.id_column)):
        raise errors[0] if options.metadata is not None else _with_way_out(errors[0])
    most = max((metadata.key.match_count for metadata in matched), default=0)

    def order_of_merit(metadata: Metadata) -> tuple[bool, bool, int, int]:
        count = metadata.key.match_count
        wins_by_name = USUAL_NAMES.search(metadata.candidate.name) and 2 * count >= most
        return is_split_list(metadata.table), not wins_by_name, -count, -len(metadata.table.columns)

    return sorted(matched, key=order_of_merit)


def _read(
    candidate: Candidate,
    file_paths: pd.Series,
    id_rules: Sequence[IdRule],
    options: Options,
    hook: Hook | None,
    workspace: Workspace,
) -> Metadata:
    if lacks_header(candidate.tables[0], file_paths, id_rules, options, workspace):
        options = dataclasses.replace(options, header=False)
    table = WholeTable.read(candidate.tables, options, hook, workspace)
    columns = table.texts
    if options.id_column:
        name = table.resolve_column(options.id_column, "id_column")
        columns = {name: columns.get(name, key_matching.texts([]))}
    key = key_column.find_key(file_paths, columns, id_rules)
    if key is None:
        raise key_column.no_match_error(file_paths, columns, table.file, options.id_pattern)
    return Metadata(candidate, table, key, has_header=options.header is not False)


def _with_way_out(error: DataError) -> DataError:
    """Adds advice to the error of a file that does not open: it may not be meant as a table."""
    if all(problem.kind != ProblemKind.BAD_FILE for problem in error.problems):
        return error
    mend = "If it does not describe the files, set metadata to a table that does, or to ''."
    return DataError(f"{error}\n{mend}", error.problems)
