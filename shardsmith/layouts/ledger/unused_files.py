"""Finds the files that a dataset skipped, which an append lets the user mend or remove."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from shardsmith.layouts.ledger.entries import FILE
from shardsmith.sources.listing import suffix_of
from shardsmith.storage.ledger_file import read_ledger


def unused_files(folder: Path, sources: Collection[str], skipped: Iterable[str]) -> set[str]:
    """Returns the sources that certainly gave nothing to the examples of a dataset.

    Args:
        folder: Where the dataset lies.
        sources: The absolute paths of all its sources.
        skipped: The files that its problems name.
    """
    ledger = read_ledger(folder)
    if ledger is None:
        return set()
    columns = [ledger[name] for name in ledger.column_names if name.startswith(FILE)]
    used = {name for column in columns for name in column.drop_null().unique().to_pylist()}
    used_ends = {source: used.intersection(_ends(source)) for source in sources}
    if used != set().union(*used_ends.values()):  # Such as the members of an archive.
        return set()
    suffixes = set(map(suffix_of, [*used, *skipped]))
    return {name for name, ends in used_ends.items() if not ends and suffix_of(name) in suffixes}


def _ends(path: str) -> Iterator[str]:
    """Yields each name that a file could have within a source."""
    parts = path.replace(os.sep, "/").split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))
