"""Checks that the files of a table agree on their columns, with each other and the options."""

import collections
from collections.abc import Iterable

from shardsmith.core.field_paths import column_of
from shardsmith.core.findings import Findings
from shardsmith.core.names import lookalikes, resolve_name
from shardsmith.errors import DataError, Problem, list_some, suggestion
from shardsmith.schema.scan import Scan


def check_columns(scan: Scan, named_columns: Iterable[str], findings: Findings) -> None:
    """Refuses columns that look like mistakes, and notes those that some files lack.

    Args:
        scan: What the files hold.
        named_columns: The columns that the options name.
        findings: Where the notes go.
    """
    _refuse_unknown_columns(scan, named_columns)
    _refuse_two_spellings(scan)
    _refuse_unrelated_files(scan)
    _note_absent_columns(scan, findings)


def _refuse_unknown_columns(scan: Scan, named_columns: Iterable[str]) -> None:
    known = [*scan.profile.paths(), *sorted(scan.left_out_columns)]
    for name in named_columns:
        is_left_out = column_of(name, scan.left_out_columns) in scan.left_out_columns
        if resolve_name(name, known) not in known and not is_left_out:
            reason = f"the options name this column, but no file has it. {suggestion(name, known)}"
            raise DataError(Problem(next(iter(scan.columns_of_file)), reason, line=1, column=name))


def _refuse_two_spellings(scan: Scan) -> None:
    """Refuses names such as `Label` and `label`, unless one file has both."""
    for spellings in lookalikes(scan.profile.fields):
        if any(columns.issuperset(spellings) for columns in scan.columns_of_file.values()):
            continue
        file_of = {name: file for file, names in scan.columns_of_file.items() for name in names}
        first, second = spellings[:2]
        reason = f"{file_of[first]} spells this column {first!r}. Give both one spelling."
        raise DataError(Problem(file_of[second], reason, line=1, column=second))


def _refuse_unrelated_files(scan: Scan) -> None:
    (first_file, first_columns), *others = scan.columns_of_file.items()
    for file, columns in others:
        if first_columns and columns and first_columns.isdisjoint(columns):
            reason = f"it shares no column with {first_file}. Give it that header, or leave it out."
            raise DataError(Problem(file, reason, line=1))


def _note_absent_columns(scan: Scan, findings: Findings) -> None:
    files_lacking = collections.defaultdict(list)
    for file, columns in scan.columns_of_file.items():
        if absent := tuple(name for name in scan.profile.fields if name not in columns):
            files_lacking[absent].append(file)
    for absent, files in files_lacking.items():
        more = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        findings.note(f"No {list_some(absent)} in {files[0]}{more}: the values there are missing.")
