"""Makes tables of the Python objects that are given as `metadata`, or as lookups."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from shardsmith.errors import DataError, Problem
from shardsmith.layouts.option_inputs import is_frame
from shardsmith.options import Options
from shardsmith.sources.tables.python.chunking import read_chunks
from shardsmith.sources.tables.python.chunks import ChunkMaker
from shardsmith.sources.tables.python.producers import is_column


def with_joined_tables(options: Options) -> Options:
    """Returns the options with an Arrow table in place of each dict or other object to join."""
    key = options.id_column or "id"
    metadata = _as_table(options.metadata, "the metadata table", key, "label")
    lookups = {}
    for column, given in (options.lookups or {}).items():
        settings = lookup_settings(given)
        if "table" in settings:
            key = settings.get("key", column)
            name = f"the table for {column}"
            settings["table"] = _as_table(settings["table"], name, key, f"{column}_value")
        lookups[column] = settings
    return dataclasses.replace(options, metadata=metadata, lookups=lookups or options.lookups)


def lookup_settings(given: Any) -> dict[str, Any]:
    """Returns a lookup as its settings. A dict that has none of their names is the table."""
    if isinstance(given, Mapping) and ("table" in given or given.keys() <= {"key", "values"}):
        return dict(given)
    return {"table": given}


def _as_table(value: Any, name: str, key: str, value_name: str) -> Any:
    """Reads all of a table. `key` and `value_name` name the two sides of a dict of entries."""
    if value is None or isinstance(value, str | os.PathLike) or is_frame(value):
        return value
    if isinstance(value, Mapping) and not _holds_columns(value):
        value = [_entry_as_row(*entry, name, key, value_name) for entry in value.items()]
    tables = [chunk.table for chunk in read_chunks(value, ChunkMaker(name, Options()))]
    if not tables:
        raise DataError(Problem(name, "there are no rows. Fill it, or leave it out."))
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowException as error:
        reason = f"a column's values do not share one type ({error}). Convert them."
        raise DataError(Problem(name, reason)) from None


def _holds_columns(mapping: Mapping[Any, Any]) -> bool:
    """Tells a dict of columns from one that gives a list to each file or id."""
    are_names = all(isinstance(key, str) and not set(key) & set("./") for key in mapping)
    values = mapping.values()
    return are_names and all(map(is_column, values)) and len(set(map(len, values))) == 1


def _entry_as_row(entry: Any, value: Any, name: str, key: str, value_name: str) -> dict[str, Any]:
    fields = value if isinstance(value, Mapping) else {value_name: value}
    if fields.get(key, entry) != entry:
        reason = f"the entry {entry!r} has another value in this field. Rename the field."
        raise DataError(Problem(name, reason, column=key))
    return {key: entry, **fields}
