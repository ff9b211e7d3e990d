"""Tells that a metadata table has no header, from a file's name or id in its first row."""

import contextlib
import dataclasses
import re
from collections.abc import Sequence

import pandas as pd

from shardsmith.core.tasks import Workspace
from shardsmith.errors import DataError
from shardsmith.layouts.join import key_column, key_matching
from shardsmith.layouts.join.file_ids import IdRule
from shardsmith.options import Options
from shardsmith.sources.listing import suffix_of
from shardsmith.sources.media import registry
from shardsmith.sources.tables.opening import Table, may_lack_header, open_tables


def lacks_header(
    table: Table,
    file_paths: pd.Series,
    id_rules: Sequence[IdRule],
    options: Options,
    workspace: Workspace,
) -> bool:
    """Tells whether a table's first row is data, where neither its format nor the user says."""
    if table.rows is not None or not may_lack_header(table.location):
        return False
    if options.header is not None or options.column_names is not None:
        return False
    columns = _read_first_rows(table, options, workspace)
    if not columns:
        return False
    first_row = [cell for cells in columns.values() for cell in key_matching.tidy(cells[:1])]
    if any(suffix_of(cell) in registry.standalone_suffixes() for cell in first_row):
        return True
    if len(columns) > 1 and first_row == [str(number) for number in range(len(columns))]:
        return False  # pandas writes this for columns with no names.
    if any(key_column.is_key_name(cell) and not re.search(r"\d", cell) for cell in first_row):
        return False
    return _first_key_is_data(columns, file_paths, id_rules)


def _read_first_rows(table: Table, options: Options, workspace: Workspace) -> dict[str, pd.Series]:
    """Returns the first rows as they are written, or nothing if they make no plain table."""
    as_written = dataclasses.replace(options, header=False, features=None, class_names=None)
    with contextlib.suppress(DataError):
        (opened,) = open_tables([table], as_written, workspace)
        batch = opened.pieces[0].read()
        if batch.length and not batch.problems:
            return {
                name: key_matching.texts(column.values) for name, column in batch.columns.items()
            }
    return {}


def _first_key_is_data(
    columns: dict[str, pd.Series], file_paths: pd.Series, id_rules: Sequence[IdRule]
) -> bool:
    """Tells whether the key column's first cell names a file, or is numbered like its second."""
    try:
        key = key_column.find_key(file_paths, columns, id_rules)
    except DataError:
        key = None
    cells = columns[key.column] if key else next(iter(columns.values()))
    first, first_two = key_matching.tidy(cells[:1]), key_matching.tidy(cells[:2])
    if first.empty:
        return False
    if key and len(key_matching.match_keys(key.id_rule.ids(file_paths, first), first)):
        return True
    forms = {re.sub(r"\d+", "0", cell) for cell in first_two}
    return len(forms) == 1 and "0" in forms.pop()
