"""Copies the rows that were found in a JSON document, as a run of objects."""

import contextlib
import dataclasses
import itertools
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from shardsmith.errors import counted, short_repr
from shardsmith.options import Options
from shardsmith.sources.tables.arrow_types import check_column_names
from shardsmith.sources.tables.json import json_array, reshaping
from shardsmith.sources.tables.json.json_array import MARK, Cut
from shardsmith.sources.tables.json.locating import Form, FoundRows, first_members, question
from shardsmith.sources.tables.json.outline import members_of
from shardsmith.sources.tables.json.reshaping import Texts
from shardsmith.sources.text_files import MAX_COLUMNS, MAX_ROW_BYTES, Span, write_copy

_PEEK_BYTES = 4096
_ROWS_SAMPLED = 20


class CopiedRows(NamedTuple):
    """Holds rows as `json_array.unwrap` writes them.

    Attributes:
        span: The copy.
        id_name: The column that was made of their keys, or of an index.
        width: How many values each had, if they were lists.
        used: The keys beside the rows that were read too.
    """

    span: Span
    id_name: str | None = None
    width: int | None = None
    used: tuple[str, ...] = ()


def copy_rows(rows: FoundRows, options: Options, copy: str) -> CopiedRows:
    """Writes the rows to `copy`, each as an object."""
    if rows.form is Form.KEYED:
        return _copy_keyed(rows.span, copy)
    if rows.form is Form.COLUMNS:
        return _copy_columns(rows.span, copy)
    first = rows.span.read(_PEEK_BYTES).tobytes().lstrip()[1:].lstrip()[:1]
    if first == b"[":
        return _copy_lists(rows, options, copy)
    if first != b"{" and len(options.column_names or ()) == 1:
        return _copy_whole_items(rows.span, options, copy)
    return CopiedRows(json_array.unwrap(rows.span, copy))


def _write(span: Span, rows: Texts, copy: str) -> Span:
    written = write_copy(span.file, copy, reshaping.as_blocks(rows))
    return dataclasses.replace(written, first_line=span.first_line)


def _free_name(taken: Sequence[str]) -> str:
    """Returns a name for the ids that no column has."""
    names = itertools.chain(["id", "key"], (f"key_{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _copy_whole_items(span: Span, options: Options, copy: str) -> CopiedRows:
    (name,) = options.column_names or ()
    return CopiedRows(_write(span, reshaping.whole_items(span, name), copy))


def _copy_keyed(span: Span, copy: str) -> CopiedRows:
    values = itertools.islice(first_members(span).values(), _ROWS_SAMPLED)
    objects = [value.located() for value in values if value.head.startswith(b"{")]
    name = _free_name([key for each in objects for key in first_members(each)])
    return CopiedRows(_write(span, reshaping.keyed_rows(span, name), copy), name)


def _copy_columns(span: Span, copy: str) -> CopiedRows:
    members = list(itertools.islice(members_of(span), MAX_COLUMNS + 1))
    names = [name for name, _ in members]
    check_column_names(names, span.file)
    openers = {value.head[:1] for _, value in members}
    if openers not in ({b"["}, {b"{"}):
        reason = "columns must all be lists, or all objects. Set records to '*' for a row a key."
        raise question(span, reason)
    columns = [members[0][1].located(), *(value.span for _, value in members[1:])]
    id_name = None
    if openers == {b"["}:
        lists = reshaping.rows_of_lists(columns)
    else:
        if not reshaping.only_count_rows(reshaping.keys_of(columns[0])):
            id_name = _free_name(names)
            names.append(id_name)
        lists = reshaping.rows_of_objects(columns, keeps_keys=id_name is not None)
    return CopiedRows(_write(columns[0], reshaping.named_cells(lists, names), copy), id_name)


def _copy_lists(rows: FoundRows, options: Options, copy: str) -> CopiedRows:
    """Copies rows that are lists, under the names that the options or the file give their cells."""
    span = rows.span
    lists = reshaping.items_of(span, Cut.CELLS)
    chunk = next(lists)
    lists = itertools.chain([chunk], lists)
    first, *later = [_parse(text) for text in chunk[:_ROWS_SAMPLED].to_pylist()]
    if not isinstance(first, list):
        raise question(span, "the first row is not JSON. Mend it, or export the file again.")
    if len(options.column_names or ()) == 1 and not options.header:
        return _copy_whole_items(span, options, copy)

    stated = _stated_names(rows)
    used = ["columns"] if stated else []
    names = options.column_names or stated
    has_header = options.header
    if has_header is None:
        has_header = not names and _is_header(first, later, span)
    if has_header:
        header_lines, lists = reshaping.without_first(lists)
        span = dataclasses.replace(span, first_line=span.first_line + header_lines)
    names = list(names or _names_of_cells(first, has_header))
    if len(names) != len(first) or not names:
        raise question(
            span,
            f"the first row has {counted(len(first), 'value')}, and there are names for "
            f"{len(names)}. Set column_names to a name for each, or to one for the whole list.",
        )

    width, id_name = len(names), None
    index = rows.beside.get("index")
    if stated and index and index.is_list and not has_header:
        used.append("index")
        if not reshaping.only_count_rows(reshaping.items_of(index.span)):
            id_name = _free_name(names)
            names.append(id_name)
            lists = reshaping.with_last_cell(lists, reshaping.items_of(index.span), span)
    check_column_names(names, span.file)
    written = _write(span, reshaping.named_cells(lists, names), copy)
    return CopiedRows(written, id_name, width, tuple(used))


def _parse(text: bytes) -> Any:
    """Returns a value, or None if it is no JSON. Reading the rows will say what is wrong."""
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text.replace(MARK, b",").decode(errors="replace"))
    return None


def _stated_names(rows: FoundRows) -> list[str] | None:
    """Returns the names that lie beside the rows under `columns`, where pandas writes them."""
    value = rows.beside.get("columns")
    names = _parse(value.span.read(MAX_ROW_BYTES).tobytes()) if value else None
    if not isinstance(names, list) or not all(isinstance(name, str | int) for name in names):
        return None
    return list(map(str, names))


def _names_of_cells(first: list[Any], is_header: bool) -> list[str]:
    cells = first if is_header else [""] * len(first)
    return [
        f"column_{number}" if cell in ("", None) else str(cell)
        for number, cell in enumerate(cells, 1)
    ]


def _is_header(first: list[Any], later: list[Any], span: Span) -> bool:
    """Tells whether the first row names the columns, or asks if the types do not show it."""
    if not all(isinstance(cell, str) for cell in first):
        return False
    columns = zip(*(row for row in later if isinstance(row, list)), strict=False)
    for column in columns:
        kinds = {type(cell) for cell in column} - {type(None)}
        if kinds and str not in kinds:
            return True
    raise question(
        span,
        f"the rows are lists, and the first, {short_repr(first)}, is like the rest. Set header to "
        "true if it names the columns. If not, set column_names to a name for each value, or to "
        "one name for the whole list.",
    )
