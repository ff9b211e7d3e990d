"""Reads JSON objects as rows. Arrow parses them, and Python where Arrow cannot be exact."""

import dataclasses
import enum
import functools
import json
import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.core.arrays import TEXT, read_only
from shardsmith.core.batch import Batch, Column, Notation, Origin, columns_of
from shardsmith.core.field_paths import leads_into
from shardsmith.errors import Problem, counted, short_repr
from shardsmith.sources.tables.json.arrow_parsing import parse_with_arrow
from shardsmith.sources.tables.json.scanning import find_rows
from shardsmith.sources.text_files import (
    MAX_COLUMNS,
    MAX_DEPTH,
    Span,
    check_row_sizes,
    too_many_columns,
)

_OPEN, _CLOSE = b"{}"
_TOO_DEEP = f"the row is nested deeper than the limit of {MAX_DEPTH}. Flatten it."
_PLAIN_PAIR = re.compile(r'"([^"]*)"\s*:\s*("[^"]*"|[\d.]+)')


class Spacing(enum.Enum):
    """Lists what may stand between the rows of a piece."""

    LINES = enum.auto()
    SEPARATED = enum.auto()  # As in an unwrapped array.
    ONE_ROW = enum.auto()  # The piece is a whole file, and one object.


@dataclasses.dataclass(frozen=True)
class JsonPiece:
    """Reads some whole rows of a JSON file.

    Attributes:
        span: Where the rows lie.
        spacing: What stands between them.
        json_paths: The columns and fields that hold free-form values.
        width: How many values a row has, if the rows were lists.
    """

    span: Span
    spacing: Spacing
    json_paths: tuple[str, ...] = ()
    width: int | None = None
    is_costly_to_read = True

    @property
    def size(self) -> int:
        return len(self.span)

    def read(self) -> Batch:
        data = self.span.read()
        starts, stops, lines = find_rows(data, self.spacing is Spacing.SEPARATED)
        if self.spacing is Spacing.ONE_ROW:
            starts, stops, lines = starts[:1], stops[-1:], lines[:1]
        lines += self.span.first_line
        check_row_sizes(self.span, lambda: stops - starts)
        # Arrow would give free-form values each other's keys and types.
        table = None if self.json_paths else parse_objects(data, starts, stops, self.span.file)
        if table is not None:
            return self._batch(columns_of(table, Notation.DECIMAL), lines)
        self.span.decode(data)  # This raises if the text is not UTF-8.
        texts = [data[start:stop].tobytes() for start, stop in zip(starts, stops, strict=True)]
        batch = self._read_row_by_row(texts, lines)
        bad_rows = lines.searchsorted([problem.line or 0 for problem in batch.problems])
        bad_texts = [texts[row].decode() for row in bad_rows]
        return batch.with_dropped(lambda: [dict(_PLAIN_PAIR.findall(text)) for text in bad_texts])

    def _read_row_by_row(self, texts: list[bytes], lines: np.ndarray) -> Batch:
        """Parses each row in Python, and leaves out those that are wrong, each with a problem."""
        objects = {}
        problems = []
        keys: set[str] = set()
        free_form = functools.cache(functools.partial(leads_into, self.json_paths))
        for row, text in enumerate(texts):
            line = int(lines[row])
            try:
                value = _parse_value(text.decode().removeprefix("\ufeff"))
                objects[row] = self._as_row(value, text.decode())
                _check_depth(value, keys, free_form)
            except ValueError as error:
                objects.pop(row, None)
                problems.append(Problem(self.span.file, str(error), line=line))
            if len(keys) > MAX_COLUMNS:
                raise too_many_columns(self.span.file, line)

        good_lines = lines[list(objects)]
        rows = objects.values()
        names = dict.fromkeys(name for fields in rows for name in fields)
        free_names = set(filter(free_form, names))
        typed: dict[str, Column] = {}
        if problems or self.json_paths:  # These may be all that stopped Arrow.
            good = [
                _without(fields, free_names) if free_names else texts[row]
                for row, fields in objects.items()
            ]
            data = read_only(np.frombuffer(b"\n".join(good), np.uint8))
            table = parse_with_arrow(data, self.span.file)
            typed = {} if table is None else columns_of(table, Notation.DECIMAL)
        columns = {name: typed.get(name) or _column_of_json_text(rows, name) for name in names}
        return self._batch(columns, good_lines, problems)

    def _as_row(self, value: Any, text: str) -> dict[str, Any]:
        """Returns an object, and raises a `ValueError` for the user for any other value."""
        if isinstance(value, dict):
            return value
        if self.width is not None:
            raise ValueError(
                f"{short_repr(text)} is not a list of {counted(self.width, 'value')}, as the first "
                "row is. To keep each list whole, set column_names to one name."
            )
        advice = 'Write each row as {"name": value}.'
        if self.spacing is Spacing.SEPARATED:
            advice += " If no row is an object, set column_names to one name."
        raise ValueError(f"{short_repr(text)} is not an object. {advice}")

    def _batch(
        self, columns: dict[str, Column], lines: np.ndarray, problems: Sequence[Problem] = ()
    ) -> Batch:
        origin = Origin(self.span.file, "line", lambda: lines)
        return Batch(columns, len(lines), origin, tuple(problems))


def parse_objects(
    data: np.ndarray, starts: np.ndarray, stops: np.ndarray, file: str
) -> pa.Table | None:
    """Returns the rows at these places, if each is one object and Arrow reads them exactly."""
    # Arrow takes a bare `null` for a row, or crashes on it.
    if not (data[starts] == _OPEN).all() or not (data[stops - 1] == _CLOSE).all():
        return None
    table = parse_with_arrow(data, file)
    return table if table is not None and table.num_rows == len(starts) else None


def _without(fields: dict[str, Any], names: Collection[str]) -> bytes:
    return json.dumps({name: fields[name] for name in fields if name not in names}).encode()


def _column_of_json_text(objects: Collection[dict[str, Any]], name: str) -> Column:
    """Makes a column of one key's values as JSON text, so that their types may differ."""
    texts = [json.dumps(fields.get(name)) for fields in objects]
    return Column(pa.array(texts, TEXT), Notation.JSON)


def _parse_value(text: str) -> Any:
    """Parses one row, or raises a `ValueError` whose message is meant for the user."""
    try:
        value = _DECODER.decode(text)
        if "\\u" in text:
            json.dumps(value, ensure_ascii=False).encode()  # This fails on half a surrogate pair.
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not JSON at character {error.pos + 1} ({error.msg}): {short_repr(text)}. "
            "Write one object a line, or one array of objects."
        ) from None
    except UnicodeEncodeError:
        reason = f"a \\u escape is half of a pair in {short_repr(text)}. Remove it."
        raise ValueError(reason) from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    return value


def _check_depth(row: dict[str, Any], keys: set[str], is_free_form: Callable[[str], bool]) -> None:
    """Refuses a row that is nested too deep, and adds the keys that will be features to `keys`."""
    keys.update(row)
    for name, value in row.items():
        if isinstance(value, list | dict):
            try:
                depth = _measure_depth(value, set() if is_free_form(name) else keys)
            except RecursionError:
                depth = MAX_DEPTH
            if depth >= MAX_DEPTH:
                raise ValueError(_TOO_DEEP)


def dict_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Makes a dict of an object's fields, and refuses a key that is given twice."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the key {max(names, key=names.count)!r} is given twice. Keep one.")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=dict_without_repeats)


def _measure_depth(value: object, keys: set[str]) -> int:
    """Returns how deep lists and objects nest in a value, and adds the objects' keys to `keys`."""
    if isinstance(value, dict):
        keys.update(value)
        value = list(value.values())
    if not isinstance(value, list):
        return 0
    depths = (_measure_depth(item, keys) for item in value if isinstance(item, list | dict))
    return 1 + max(depths, default=0)
