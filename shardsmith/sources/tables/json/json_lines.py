"""JSON objects, one to a row. Arrow parses them; Python takes over where Arrow cannot be exact."""

import dataclasses
import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from shardsmith.core.arrays import TEXT, is_list, read_only, single_array
from shardsmith.core.batch import Batch, Column, Notation, Origin, columns_of
from shardsmith.errors import DataError, Problem, ProblemKind, short_repr
from shardsmith.sources.tables.json.scanning import find_rows, may_be_deep
from shardsmith.sources.text_files import MAX_COLUMNS, MAX_DEPTH, Span, too_many_columns

_LONG_INTEGER = re.compile(rb"[:\[,\s]-?\d{16,}[,\]}\s]")
_INDENTED_OBJECT = re.compile(rb'\s*\{ *[\r\n]\s*"')
_OPEN, _CLOSE, _SPACE = b"{} "
_PROBE_BYTES = 1 << 14
_KEYS_IN_A_PROBE = 256  # With more, ids may be keys, and Arrow would make a column of each.


@dataclasses.dataclass(frozen=True)
class JsonPiece:
    span: Span
    from_array: bool = False
    is_costly_to_read = True

    @property
    def size(self) -> int:
        return len(self.span)

    def read(self) -> Batch:
        data = self.span.read()
        starts, stops, lines = find_rows(data, self.from_array)
        lines += self.span.first_line
        # Arrow takes a bare `null` for a row, or crashes on it.
        are_objects = (data[starts] == _OPEN).all() and (data[stops - 1] == _CLOSE).all()
        table = _parse_with_arrow(data) if are_objects and not may_be_deep(data) else None
        if table is not None and table.num_rows == len(lines):
            return self._batch(columns_of(table, Notation.DECIMAL), lines)
        self.span.decode(data)
        texts = [data[start:stop].tobytes() for start, stop in zip(starts, stops, strict=True)]
        return self._read_carefully(texts, lines)

    def _read_carefully(self, texts: list[bytes], lines: np.ndarray) -> Batch:
        rows, problems = {}, []
        keys: set[str] = set()
        for index, text in enumerate(texts):
            try:
                rows[index] = _parse_object(text.decode().removeprefix("\ufeff"), keys)
            except ValueError as error:
                problems.append(Problem(self.span.file, str(error), line=int(lines[index])))
            if len(keys) > MAX_COLUMNS:
                raise too_many_columns(self.span.file, int(lines[index]))
        good_text = read_only(np.frombuffer(b"\n".join(texts[index] for index in rows), np.uint8))
        if problems and (table := _parse_with_arrow(good_text)) is not None:
            columns = columns_of(table, Notation.DECIMAL)
        else:
            names = dict.fromkeys(name for row in rows.values() for name in row)
            columns = {name: _json_column(rows.values(), name) for name in names}
        return self._batch(columns, lines[list(rows)], *problems)

    def _batch(self, columns: dict[str, Column], lines: np.ndarray, *problems: Problem) -> Batch:
        return Batch(columns, len(lines), Origin(self.span.file, "line", lambda: lines), problems)


def refuse_indented_object(span: Span) -> None:
    """Every line of it would be a bad row, or worse, one might pass for the only good one."""
    if _INDENTED_OBJECT.match(span.read(_PROBE_BYTES).tobytes()):
        reason = (
            "an object is spread over several lines. Write one object a line, or one array of "
            "objects. If the rows lie under a key, save that list alone."
        )
        raise DataError(Problem(span.file, reason, line=span.first_line, kind=ProblemKind.BAD_FILE))


def _json_column(rows: Iterable[dict[str, Any]], name: str) -> Column:
    return Column(pa.array([json.dumps(row.get(name)) for row in rows], TEXT), Notation.JSON)


def _depth(value: Any, keys: set[str]) -> int:
    """Also gathers the keys of its records."""
    if isinstance(value, dict):
        keys.update(value)
        value = [*value.values()]
    if not isinstance(value, list):
        return 0
    return 1 + max(
        (_depth(item, keys) for item in value if isinstance(item, list | dict)), default=0
    )


def _parse_object(text: str, keys: set[str]) -> dict[str, Any]:
    try:
        row = json.loads(text, object_pairs_hook=_without_repeats)
        json.dumps(row, ensure_ascii=False).encode()
        if _depth(row, keys) > MAX_DEPTH:
            raise RecursionError
    except json.JSONDecodeError as error:
        raise ValueError(
            f"not JSON at character {error.pos + 1} ({error.msg}): {short_repr(text)}. "
            "Write one object a line, or one array of objects."
        ) from None
    except UnicodeEncodeError:
        raise ValueError(
            f"a \\u escape is half of a pair in {short_repr(text)}. Remove it."
        ) from None
    except RecursionError:
        raise ValueError(
            f"the row is nested deeper than the limit of {MAX_DEPTH}. Flatten it."
        ) from None
    if not isinstance(row, dict):
        raise ValueError(
            f'{short_repr(text)} is not an object. Write each row as {{"name": value}}.'
        )
    return row


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        names = [name for name, _ in pairs]
        raise ValueError(f"the key {max(names, key=names.count)!r} is given twice. Keep one.")
    return fields


def _parse_with_arrow(data: np.ndarray) -> pa.Table | None:
    """The rows, unless Arrow fails on them or would change a value."""
    try:
        # Arrow turns text that looks like a time into one. The first rows usually show where.
        head = data[:_PROBE_BYTES].tobytes()
        head = head[: head.rfind(b"}\n") + 1] or head[: head.rfind(b"}\r\n") + 1]
        probe = _read(head).schema if head and len(data) > _PROBE_BYTES else pa.schema([])
        if _key_count(pa.struct(probe)) > _KEYS_IN_A_PROBE and _has_too_many_keys(data):
            return None
        schema = _times_as_text(probe)
    except pa.ArrowException:
        schema = None
    try:
        table = _read(data, schema)
        if needed := _times_as_text(table.schema):
            table = _read(data, needed)
        table.validate(full=True)  # Arrow miscounts the nulls that begin a list, as in [null, 1].
    except (pa.ArrowException, UnicodeDecodeError):
        return None
    if _key_count(pa.struct(table.schema)) > 2 * MAX_COLUMNS or table.num_columns > MAX_COLUMNS:
        return None
    columns = [single_array(column) for column in table.columns]
    if any(map(_has_huge_float, columns)) and _LONG_INTEGER.search(data.tobytes()):
        return None
    return table


def _key_count(type_: pa.DataType) -> int:
    return sum(1 + _key_count(type_.field(at).type) for at in range(type_.num_fields))


def _has_too_many_keys(data: np.ndarray) -> bool:
    return len(set(re.findall(rb'"([^"]*)"\s*:', data.tobytes()))) > MAX_COLUMNS


def _read(data: np.ndarray | bytes, schema: pa.Schema | None = None) -> pa.Table:
    return pyarrow.json.read_json(
        pa.BufferReader(pa.py_buffer(data)),
        pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        pyarrow.json.ParseOptions(explicit_schema=schema),
    )


def _times_as_text(schema: pa.Schema) -> pa.Schema | None:
    def replaced(type_: pa.DataType) -> pa.DataType:
        if is_list(type_):
            return pa.list_(replaced(type_.value_type))
        if pa.types.is_struct(type_):
            return pa.struct([field.with_type(replaced(field.type)) for field in type_])
        return pa.string() if pa.types.is_timestamp(type_) else type_

    changed = pa.schema(replaced(pa.struct(schema)))
    return None if changed == schema else changed


def _has_huge_float(array: pa.Array) -> bool:
    """Whether a float is so large that it may be an integer which Arrow rounded."""
    if is_list(array.type):
        return _has_huge_float(array.flatten())
    if pa.types.is_struct(array.type):
        return any(map(_has_huge_float, array.flatten()))
    return pa.types.is_floating(array.type) and (pc.max(pc.abs(array)).as_py() or 0) >= 2**53
