"""Finds where the rows lie in a file that is one JSON object, if that is certain."""

import enum
import itertools
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

from shardsmith.core.names import SPLIT_WORDS, fold_name, resolve_name
from shardsmith.errors import DataError, bad_file, list_some, suggestion
from shardsmith.sources.tables.json.outline import OutlinedValue, members_of
from shardsmith.sources.text_files import Span

Members: TypeAlias = Mapping[str, OutlinedValue]

USUAL_KEYS = ("data", "rows", "records", "examples", "items", "results")
OTHER_READINGS = (
    "set records to '*' if each key holds a row, to '*/*' if each holds a column, or to '' if the "
    "object is one row"
)
_MOST_MEMBERS = 200  # An object with as many wraps nothing, so the rest need not be looked at.
_SAMPLED_MEMBERS = 4
_DEEPEST_SEARCH = 3
_LIST_OF_OBJECTS = re.compile(rb"\[\s*\{")
_LIST_OF_ROWS = re.compile(rb"\[\s*[\[{]")
_EMPTY_LIST = re.compile(rb"\[\s*\]")


class Form(enum.Enum):
    """Lists the ways in which a JSON value holds rows. Each value completes a note."""

    LIST = "each item as a row"
    KEYED = "each key as a row"
    COLUMNS = "each key as a column"


class FoundRows(NamedTuple):
    """Says where some rows lie.

    Attributes:
        span: The list or the object that holds them.
        form: How it holds them.
        path: The keys that lead to it.
        split: The split that its key names.
        beside: The other members of the object that it lies in.
        left_out: The paths of what lies around it, and is not read.
    """

    span: Span
    form: Form
    path: str = ""
    split: str | None = None
    beside: Members = {}
    left_out: tuple[str, ...] = ()


def locate_rows(document: Span, records: str | None, may_be_example: bool) -> list[FoundRows]:
    """Returns the rows of each split, or nothing if the object may well be one row.

    Args:
        document: The object.
        records: The option of that name.
        may_be_example: Whether the file has neighbours that suggest one example a file.

    Raises:
        DataError: If `records` leads nowhere, or if several lists may hold the rows.
    """
    if records is not None:
        return _named_rows(document, records)
    members = first_members(document)
    if splits := _rows_by_split(members):
        return splits
    form = _form_of(members)
    if form is not None and not may_be_example:
        return [FoundRows(document, form)]
    lists = list(_lists_within(members, _DEEPEST_SEARCH))
    if may_be_example and not any(fold_name(rows.path) in USUAL_KEYS for rows in lists):
        return []
    if len(lists) > 1:
        raise question(
            document,
            f"the rows may be under {list_some(rows.path for rows in lists)}. Set records to one "
            f"of these, or to several with commas to make each a split. Or {OTHER_READINGS}.",
        )
    return lists


def first_members(span: Span) -> Members:
    """Returns the members of an object, or the first of them if they are many."""
    return dict(itertools.islice(members_of(span), _MOST_MEMBERS))


def question(span: Span, reason: str) -> DataError:
    """Returns the error for a file whose rows cannot be told."""
    return bad_file(span.file, reason, line=span.first_line)


def _named_rows(span: Span, records: str) -> list[FoundRows]:
    """Follows the path that the user gave, from the object in `span`."""
    if records in ("*", "*/*"):
        return [FoundRows(span, Form.KEYED if records == "*" else Form.COLUMNS)]
    members = first_members(span)
    if (key := resolve_name(records, members)) in members:
        return _within(key, members, _rows_of_value(members[key]))
    if "," in records:
        paths = dict.fromkeys(path.strip() for path in records.split(","))
        found = [rows for path in paths for rows in _named_rows(span, path)]
        return [rows._replace(split=rows.split or _split_of(rows.path)) for rows in found]
    for mark in re.finditer(r"[/.]", records):
        key = resolve_name(records[: mark.start()], members)
        if key in members and members[key].head.startswith(b"{"):
            inner = _named_rows(members[key].located(), records[mark.end() :])
            return _within(key, members, inner)
    splits = [key for key in members if _is_split(key) and members[key].head.startswith(b"{")]
    if not splits:
        name = re.split(r"[/.]", records)[0]
        why = "holds no object" if name in members else "is no key here"
        raise question(span, f"records names {name!r}, which {why}. {suggestion(name, members)}")
    return [
        rows._replace(split=_split_of(key))
        for key in splits
        for rows in _within(key, members, _named_rows(members[key].located(), records))
    ]


def _rows_of_value(value: OutlinedValue) -> list[FoundRows]:
    """Returns the rows of a value that is known to hold some."""
    span = value.located()
    if value.head.startswith(b"["):
        return [FoundRows(span, Form.LIST)]
    found = locate_rows(span, None, may_be_example=False) if value.head.startswith(b"{") else []
    if not found:
        raise question(
            span,
            "this value is no list of rows. Set records to the key of one. For an object, end the "
            "path with /* if each of its keys holds a row, or with /*/* if each holds a column.",
        )
    return found


def _within(key: str, members: Members, found: list[FoundRows]) -> list[FoundRows]:
    """Returns the rows of one member, as they are seen from the object around it."""
    beside = {name: value for name, value in members.items() if name != key}
    return [
        rows._replace(
            path=f"{key}/{rows.path}" if rows.path else key,
            beside=rows.beside if rows.path else beside,
            left_out=(*beside, *(f"{key}/{path}" for path in rows.left_out)),
        )
        for rows in found
    ]


def _is_split(key: str) -> bool:
    return fold_name(key) in SPLIT_WORDS


def _split_of(path: str) -> str:
    key = path.rpartition("/")[2]
    return SPLIT_WORDS.get(fold_name(key), key)


def _rows_by_split(members: Members) -> list[FoundRows]:
    """Returns the rows of an object that is keyed by split, as `train` and `test_hard`."""
    lists = [key for key, value in members.items() if _LIST_OF_ROWS.match(value.head)]
    objects = [key for key, value in members.items() if value.head.startswith(b"{")]
    if not all(any(map(_is_split, re.split(r"[-_]", key))) for key in lists):
        return []
    found = {key: [FoundRows(members[key].located(), Form.LIST)] for key in lists}
    for key in filter(_is_split, objects):
        found[key] = locate_rows(members[key].located(), None, may_be_example=False)
    if not any(map(_is_split, found)) or not all(found.values()):
        return []
    return [
        rows._replace(split=_split_of(key))
        for key in found
        for rows in _within(key, members, found[key])
    ]


def _lists_within(members: Members, depth: int) -> Iterator[FoundRows]:
    """Yields the lists that may hold the rows. An empty one counts if it has a usual key."""
    for key, value in members.items():
        is_usual = fold_name(key) in USUAL_KEYS
        if _LIST_OF_OBJECTS.match(value.head) or (
            (is_usual or "columns" in members) and _LIST_OF_ROWS.match(value.head)
        ):
            if key not in ("columns", "index") or "data" not in members:  # These are pandas's.
                yield from _within(key, members, [FoundRows(value.located(), Form.LIST)])
        elif is_usual and _EMPTY_LIST.match(value.head):
            yield from _within(key, members, [FoundRows(value.located(), Form.LIST)])
        elif value.head.startswith(b"{") and depth > 1 and len(members) < _MOST_MEMBERS:
            inner = first_members(span := value.located())
            if key == "schema" and "fields" in inner:  # These describe the columns.
                continue
            form = _form_of(inner) if is_usual else None
            found = [FoundRows(span, form)] if form else _rows_by_split(inner)
            yield from _within(key, members, found or list(_lists_within(inner, depth - 1)))


def _form_of(members: Members) -> Form | None:
    """Tells whether an object's keys are ids or columns, if its first members leave no doubt."""
    kinds = {_kind(value) for value in members.values()} - {None}
    if kinds != {dict}:
        is_long = len(members) == _MOST_MEMBERS
        return Form.KEYED if is_long and len(kinds) == 1 and kinds != {list} else None
    objects = (value for value in members.values() if _kind(value))
    samples = [
        first_members(each.located()) for each in itertools.islice(objects, _SAMPLED_MEMBERS)
    ]
    first, *others = samples
    if not first or any(first.keys().isdisjoint(other) for other in others):
        return None
    has_same_keys = all(list(other) == list(first) for other in others)
    is_uniform = all(len(set(map(_kind, each.values())) - {None}) <= 1 for each in samples)
    if has_same_keys and is_uniform:  # Then each member may be a column.
        if _look_like_ids(first) != _look_like_ids(members):
            if _look_like_ids(first):
                return Form.COLUMNS
            return Form.KEYED if others else None
        if len({_kind(value) for each in samples for value in each.values()} - {None}) > 1:
            return Form.COLUMNS
        return None
    return Form.KEYED if others else None


def _look_like_ids(members: Members) -> bool:
    """Tells whether keys are very many, or all numbered, as the names of columns seldom are."""
    return len(members) == _MOST_MEMBERS or all(re.search(r"\d|\.\w{3,4}$", key) for key in members)


def _kind(value: OutlinedValue) -> type | None:
    """Returns the type of a value from its first byte. Any number is a float."""
    kinds = {b"{": dict, b"[": list, b'"': str, b"t": bool, b"f": bool, b"n": None}
    return kinds.get(value.head[:1], float)
