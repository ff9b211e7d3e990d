"""Knows the folders that Spark, Hive, Delta Lake and Iceberg write: their parts and their logs."""

import collections
import posixpath
import re

from shardsmith.errors import DataError, Problem
from shardsmith.sources.listing import SourceFile
from shardsmith.storage import paths

_LOG_FOLDER = re.compile(r"(^|/)(_spark_metadata|_delta_log|_change_data)/")
_PART = re.compile(r"part[-._]([mr]-)?\d|\d{6}_\d")
_LOG_ENTRY = re.compile(r"(?P<folder>(.*/)?)(_delta_log/\d+|metadata/[^/]+\.metadata)\.json")
_FIRST_DELTA_COMMIT = f"_delta_log/{0:020}.json"


def is_log(file: SourceFile) -> bool:
    """Tells whether a file records the changes to a table, and holds none of its rows."""
    return _LOG_FOLDER.search(file.name) is not None


def is_part(location: str) -> bool:
    """Tells whether a file is named as one task's output. A task may well have had no rows."""
    return _PART.match(posixpath.basename(location)) is not None


def refuse_tables_with_history(chosen: list[SourceFile], every: list[SourceFile]) -> None:
    """Raises a `DataError` if some of the chosen files may hold rows that a log has deleted."""
    logs = collections.defaultdict(list)
    for file in every:
        if match := _LOG_ENTRY.fullmatch(file.name):
            logs[match["folder"]].append(file)
    for folder, entries in logs.items():
        within = [file for file in chosen if file.name.startswith(folder)]
        if within and not _only_adds_files(entries):
            reason = (
                "this is part of a Delta or Iceberg table, whose files may hold deleted rows. Read "
                "that with its own library, and build from the Arrow table or a Parquet copy."
            )
            raise DataError(Problem(within[0].name, reason))


def _only_adds_files(entries: list[SourceFile]) -> bool:
    """Tells whether a log is Delta's, goes back to its start, and never removed a file."""
    if not any(entry.name.endswith(_FIRST_DELTA_COMMIT) for entry in entries):
        return False
    return not any(b'"remove"' in paths.read_bytes(entry.location) for entry in entries)
