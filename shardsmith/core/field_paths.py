"""Matches paths such as `messages/role` with columns and fields. A name may hold a slash itself."""

from collections.abc import Collection, Iterable, Iterator, Mapping

import pyarrow as pa

from shardsmith.core.arrays import is_list
from shardsmith.core.names import Value, fold_name, resolve_name


def split_path(path: str, names: Collection[str]) -> tuple[str, str | None]:
    """Returns the name that a path begins with and the rest, or the path if it begins with none."""
    whole = resolve_name(path, names)
    head = path
    while whole not in names and "/" in head:
        head = head.rpartition("/")[0]
        if (name := resolve_name(head, names)) in names:
            return name, path[len(head) + 1 :]
    return whole, None


def column_of(path: str, columns: Collection[str]) -> str:
    """Returns the column that a name or a path leads into, or else the path itself."""
    return split_path(path, columns)[0]


def fields_named(by_path: Mapping[str, Value], columns: Collection[str]) -> dict[str, Value]:
    """Returns the entries that name a field within one of the columns."""
    return {
        path: value
        for path, value in by_path.items()
        if "/" in path and split_path(path, columns)[1] is not None
    }


def by_field(
    by_path: Mapping[str, Value], names: Collection[str]
) -> tuple[dict[str, Value], dict[str, dict[str, Value]]]:
    """Returns the entries for whole fields, and for each field those of the paths within it."""
    whole: dict[str, Value] = {}
    within: dict[str, dict[str, Value]] = {}
    for path, value in by_path.items():
        name, rest = split_path(path, names)
        if rest is None:
            whole[name] = value
        else:
            within.setdefault(name, {})[rest] = value
    return whole, within


def leads_into(paths: Iterable[str], name: str) -> bool:
    """Tells whether any of some paths names a column, or a field within it."""
    return any(f"{fold_name(path)}/".startswith(f"{fold_name(name)}/") for path in paths)


def paths_in_type(path: str, type_: pa.DataType) -> Iterator[str]:
    """Yields the paths of the fields that values of a type have, within any lists."""
    while is_list(type_):
        type_ = type_.value_type
    if pa.types.is_struct(type_):
        for field in type_:
            yield f"{path}/{field.name}"
            yield from paths_in_type(f"{path}/{field.name}", field.type)
