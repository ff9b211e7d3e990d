"""Reads JSON objects as rows. Arrow parses them, and Python where Arrow cannot be exact."""

import dataclasses
import json
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from shardsmith.core.arrays import TEXT, read_only
from shardsmith.core.batch import Batch, Column, Notation, Origin, columns_of
from shardsmith.errors import Problem, short_repr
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
_ONE_EXAMPLE = (
    "the file is one object, which became one example. If the rows lie inside it, save them as "
    "one array of objects. If it is one row, name the file .jsonl."
)

_PLAIN_PAIR = re.compile(r'"([^"]*)"\s*:\s*("[^"]*"|[\d.]+)')


@dataclasses.dataclass(frozen=True)
class JsonPiece:
    """Reads some whole rows of a JSON file.

    Attributes:
        span: Where the rows lie.
        from_array: Whether they are the items of an unwrapped array. If not, each is a line.
        may_wrap_rows: Whether a lone object here may be a whole table, and no row of one.
    """

    span: Span
    from_array: bool = False
    may_wrap_rows: bool = False
    is_costly_to_read = True

    @property
    def size(self) -> int:
        return len(self.span)

    def read(self) -> Batch:
        batch = self._read_rows()
        if (
            self.may_wrap_rows
            and batch.length == 1
            and any(map(_is_nested, batch.columns.values()))
        ):
            return batch.warn(0, _ONE_EXAMPLE)
        return batch

    def _read_rows(self) -> Batch:
        data = self.span.read()
        starts, stops, lines = find_rows(data, self.from_array)
        lines += self.span.first_line
        check_row_sizes(self.span, lambda: stops - starts)
        table = parse_objects(data, starts, stops, self.span.file)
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
        for row, text in enumerate(texts):
            line = int(lines[row])
            try:
                objects[row] = _parse_object(text.decode().removeprefix("\ufeff"), keys)
            except ValueError as error:
                problems.append(Problem(self.span.file, str(error), line=line))
            if len(keys) > MAX_COLUMNS:
                raise too_many_columns(self.span.file, line)

        good_lines = lines[list(objects)]
        if problems:  # The bad rows may be all that stopped Arrow.
            good_text = b"\n".join(texts[row] for row in objects)
            table = parse_with_arrow(read_only(np.frombuffer(good_text, np.uint8)), self.span.file)
            if table is not None:
                return self._batch(columns_of(table, Notation.DECIMAL), good_lines, problems)
        return self._batch(_columns_of_json_text(objects.values()), good_lines, problems)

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


def _is_nested(column: Column) -> bool:
    """Tells whether the first value of a column is a list or an object."""
    if column.notation is Notation.JSON:
        return column.values[0].as_py().startswith(("[", "{"))
    return pa.types.is_nested(column.values.type)


def _columns_of_json_text(objects: Collection[dict[str, Any]]) -> dict[str, Column]:
    """Makes a column for each key, with the values as JSON text, so that their types may differ."""
    names = dict.fromkeys(name for fields in objects for name in fields)
    columns = {}
    for name in names:
        texts = [json.dumps(fields.get(name)) for fields in objects]
        columns[name] = Column(pa.array(texts, TEXT), Notation.JSON)
    return columns


def _parse_object(text: str, keys: set[str]) -> dict[str, Any]:
    """Parses one row, and adds its keys at any depth to `keys`.

    Raises:
        ValueError: If the text is no sound row. The message is meant for the user.
    """
    try:
        value = json.loads(text, object_pairs_hook=dict_without_repeats)
        json.dumps(value, ensure_ascii=False).encode()  # This fails on half a surrogate pair.
        depth = _measure_depth(value, keys)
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
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    if not isinstance(value, dict):
        reason = f'{short_repr(text)} is not an object. Write each row as {{"name": value}}.'
        raise ValueError(reason)
    return value


def dict_without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Makes a dict of an object's fields, and refuses a key that is given twice."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the key {max(names, key=names.count)!r} is given twice. Keep one.")
    return fields


def _measure_depth(value: object, keys: set[str]) -> int:
    """Returns how deep lists and objects nest in a value, and adds the objects' keys to `keys`."""
    if isinstance(value, dict):
        keys.update(value)
        value = list(value.values())
    if not isinstance(value, list):
        return 0
    depths = (_measure_depth(item, keys) for item in value if isinstance(item, list | dict))
    return 1 + max(depths, default=0)
