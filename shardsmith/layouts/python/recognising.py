"""Tells rows in Python from the names of files, and a dict of columns from a dict of splits."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from shardsmith.errors import DataError, list_some
from shardsmith.layouts.splits.from_names import SPLIT_WORDS
from shardsmith.sources.tables.python.producers import is_column, is_tabular

# It has a suffix, or it has no spaces and a slash or a star.
_LIKE_A_PATH = re.compile(r".*\.[A-Za-z]\w{0,7}|\S*[/*]\S*")


def is_python_source(source: object) -> bool:
    """Tells whether a source is one table that Python holds or yields. It reads nothing of it."""
    if isinstance(source, str | bytes | os.PathLike):
        return False
    if isinstance(source, Mapping):
        return _is_dict_of_columns(source)
    if isinstance(source, list | tuple):
        return bool(source) and not _names_files(source[0])
    has_items = isinstance(source, Iterable) or hasattr(source, "__getitem__")
    return has_items or callable(source) or is_tabular(source)


def _names_files(item: object) -> bool:
    """Tells whether the first item of a list is a path, or more lists or splits of paths."""
    if isinstance(item, list | tuple) and not hasattr(item, "_asdict"):
        return all(map(_names_files, item))
    return isinstance(item, str | os.PathLike)


def _is_dict_of_columns(mapping: Mapping[Any, Any]) -> bool:
    values = list(mapping.values())
    if not values or not all(map(is_column, values)):
        return False
    if not all(isinstance(value, list | tuple) for value in values):
        return True
    firsts = [value[0] for value in values if value]
    if any(map(is_tabular, firsts)):
        return False
    if not all(isinstance(first, Mapping) or _may_be_split(first) for first in firsts):
        return True
    if any(str(key).lower() in SPLIT_WORDS for key in mapping):
        return False
    if not all(isinstance(first, Mapping) or _is_like_path(first) for first in firsts):
        return True
    are_records = bool(firsts) and all(isinstance(first, Mapping) for first in firsts)
    if are_records and len(set(map(len, values))) == 1:
        raise DataError(
            f"The keys {list_some(map(str, mapping))} may name splits or columns. For splits, "
            "pass each list through iter. For columns, pass the dict through pyarrow.table."
        )
    return False


def _may_be_split(first: object) -> bool:
    """Tells whether a list that starts so may be files, or rows that are no dicts."""
    is_row = hasattr(first, "_asdict") or hasattr(first, "__dataclass_fields__")
    return is_row or _names_files(first)


def _is_like_path(item: object) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and all(map(_is_like_path, item))
    if not isinstance(item, str):
        return isinstance(item, os.PathLike)
    if _LIKE_A_PATH.fullmatch(item):
        return True

    return os.path.exists(item)  # noqa: PTH110, since Path raises for text that is too long.
