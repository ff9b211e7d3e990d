"""Holds the rows of any source, taken together, to the limits on columns and on nesting.

Readers refuse what would harm them, but each sees only one piece, and only of its own format.
"""

import itertools
from collections.abc import Iterator

from shardsmith.errors import DataError, Problem
from shardsmith.schema.profile import Profile
from shardsmith.schema.scan import Scan
from shardsmith.sources.text_files import (
    MAX_COLUMNS,
    MAX_DEPTH,
    is_too_sparse,
    too_many_columns,
    too_sparse,
)


def check_table_limits(scan: Scan) -> None:
    """Refuses a table that has too many columns or keys, is too sparse, or is nested too deep."""
    if len(set(_keys(scan.profile))) > MAX_COLUMNS:
        raise too_many_columns(next(reversed(scan.columns_of_file)), None)
    pieces = itertools.chain(*scan.pieces.values())
    held_cells = sum(piece.rows * len(scan.columns_of_file[piece.file]) for piece in pieces)
    if is_too_sparse(scan.profile.present * len(scan.profile.fields), held_cells):
        raise too_sparse(next(reversed(scan.columns_of_file)))
    for name, column in scan.profile.fields.items():
        if 1 + _depth(column) > MAX_DEPTH:  # The row itself is a record.
            file = next(file for file, names in scan.columns_of_file.items() if name in names)
            reason = f"the column is nested deeper than the limit of {MAX_DEPTH}. Flatten it."
            raise DataError(Problem(file, reason, column=name))


def _keys(profile: Profile) -> Iterator[str]:
    yield from profile.fields
    for child in _children(profile):
        yield from _keys(child)


def _depth(profile: Profile) -> int:
    return max((1 + _depth(child) for child in _children(profile)), default=0)


def _children(profile: Profile) -> list[Profile]:
    return [*profile.fields.values(), *([profile.items] if profile.items else [])]
