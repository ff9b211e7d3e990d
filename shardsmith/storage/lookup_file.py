"""Reads and writes the mappings that lie beside the shards, for `shardsmith.Lookup`."""

import json
from pathlib import Path
from typing import Any, TypeAlias

from shardsmith.errors import DataError
from shardsmith.storage import paths

FILE_NAME = "lookups.json"
FORMAT_VERSION = 1

# A table for each key column. A table has its columns by name: the keys first, then the values.
Lookups: TypeAlias = dict[str, dict[str, list[Any]]]


def write_lookups(folder: Path, lookups: Lookups) -> None:
    """Writes the lookups into a dataset's folder."""
    content = {"format_version": FORMAT_VERSION, "lookups": lookups}
    paths.write_bytes(folder / FILE_NAME, json.dumps(content).encode())


def read_lookups(folder: Path) -> Lookups:
    """Reads the lookups in a dataset's folder, which may have none."""
    if not paths.exists(folder / FILE_NAME):
        return {}
    content = json.loads(paths.read_bytes(folder / FILE_NAME))
    if content["format_version"] > FORMAT_VERSION:
        raise DataError(f"{folder} was built by a later shardsmith. Upgrade to read its lookups.")
    return content["lookups"]
