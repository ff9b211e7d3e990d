"""Lists the files and frames that options name, on which a build depends."""

import os
from collections.abc import Iterable, Mapping

import pandas as pd
import pyarrow as pa

from shardsmith.errors import DataError
from shardsmith.options import Options
from shardsmith.sources.listing import Listing, SourceFile, list_files
from shardsmith.sources.tables import in_memory
from shardsmith.sources.tables.opening import Table
from shardsmith.storage import paths


def inputs_of_archives(listing: Listing, options: Options) -> list[Table]:
    """Returns all that a build may depend on, while the archives' contents are unknown."""
    joined = [options.metadata]
    for lookup in (options.lookups or {}).values():
        joined.append(lookup.get("table") if isinstance(lookup, Mapping) else lookup)
    frames = [in_memory.as_table(table, "a table") for table in joined if is_frame(table)]
    return [
        *(Table(file.location) for file in listing.files),
        *existing_files(joined),
        *(Table(file.location) for file in _files_outside(options.metadata)),
        *(Table("a table", None, frame) for frame in frames),
    ]


def _files_outside(metadata: object) -> list[SourceFile]:
    """Returns the files of a folder or glob that `metadata` names, unless it means packed ones."""
    if not isinstance(metadata, str | os.PathLike) or not os.fspath(metadata):
        return []
    try:
        return [file for file in list_files(metadata).files if file.location != str(metadata)]
    except DataError:
        return []


def existing_files(values: Iterable[object]) -> list[Table]:
    """Returns those values of options that are the paths of files."""
    names = [os.fspath(value) for value in values if isinstance(value, str | os.PathLike)]
    return [
        Table(name) for name in names if name and paths.exists(name) and not paths.is_folder(name)
    ]


def is_frame(source: object) -> bool:
    """Tells whether a source is a table in memory."""
    return isinstance(source, pd.DataFrame | pa.Table)
