"""Parses the items of COCO's lists into columns: with Arrow, or in Python if they are unusual."""

import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.json

from shardsmith.core.arrays import is_list, single_array
from shardsmith.errors import short_repr
from shardsmith.sources.tables.json.outline import ITEMS, ListPart

Fields: TypeAlias = Mapping[str, pa.DataType]

FAULT = "fault"  # The column that says why an item could not be read. It is null for most.

_NUMBERS = pa.list_(pa.float64())
_INTEGERS = pa.list_(pa.int64())
_POLYGONS = pa.list_(_NUMBERS)
_RUNS = pa.struct({"size": _INTEGERS, "counts": _INTEGERS, "packed": pa.string()})
IMAGE_FIELDS: Fields = {
    "id": pa.int64(),
    "file_name": pa.string(),
    "coco_url": pa.string(),
    "width": pa.int64(),
    "height": pa.int64(),
}
ANNOTATION_FIELDS: Fields = {
    "id": pa.int64(),
    "image_id": pa.int64(),
    "category_id": pa.int64(),
    "bbox": _NUMBERS,
    "area": pa.float64(),
    "score": pa.float64(),
    "iscrowd": pa.int64(),
    "ignore": pa.int64(),
    "caption": pa.string(),
    "keypoints": _NUMBERS,
    "segmentation": _POLYGONS,
    "run_lengths": _RUNS,
    "attributes": pa.struct({"rotation": pa.float64()}),
}
ID_KEYS = ("id", "image_id")  # Their values may also be text.

# Arrow needs one type for a key, so the second form of each of these gets a key of its own.
_SECOND_FORMS = {
    re.compile(rb'"segmentation"(?=\s*:\s*\{)'): b'"run_lengths"',
    re.compile(rb'"counts"(?=\s*:\s*")'): b'"packed"',
}
_EXPECTED = {
    pa.int64(): "a whole number",
    pa.float64(): "a number",
    pa.string(): "text",
    _NUMBERS: "a list of numbers",
    _POLYGONS: "a list of polygons",
    _RUNS: "a size with counts",
}


def read_items(part: ListPart, fields: Fields) -> pa.Table:
    """Returns a row for each item, with a column for each of these fields and for `FAULT`."""
    table = _read_with_arrow(part.read(), fields)
    if table is None:
        return _read_in_python(part.parse(), fields)
    return table.append_column(FAULT, pa.nulls(len(table), pa.string()))


def _read_with_arrow(text: bytes, fields: Fields) -> pa.Table | None:
    """Returns the items, unless one is not as COCO's own are."""
    if "run_lengths" in fields and b'"counts"' in text:
        for pattern, key in _SECOND_FORMS.items():
            text = pattern.sub(key, text)
    text_ids = [key for key in ID_KEYS if key in fields and _is_text_at_first(text, key)]
    item_type = pa.struct({**fields, **dict.fromkeys(text_ids, pa.string())})
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(text),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1),
            pyarrow.json.ParseOptions(
                explicit_schema=pa.schema({ITEMS: pa.list_(item_type)}),
                unexpected_field_behavior="ignore",
            ),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    lists = single_array(table[ITEMS])
    return None if _has_null_item(lists) else pa.Table.from_struct_array(lists.flatten())


def _is_text_at_first(text: bytes, key: str) -> bool:
    first = re.search(rf'"{key}"\s*:\s*(\S)'.encode(), text)
    return first is not None and first[1] == b'"'


def _has_null_item(array: pa.Array) -> bool:
    """Tells whether any list, at any depth, has a null among its items."""
    if pa.types.is_struct(array.type):
        return any(map(_has_null_item, array.flatten()))
    return is_list(array.type) and (array.values.null_count > 0 or _has_null_item(array.values))


def _read_in_python(items: list[Any], fields: Fields) -> pa.Table:
    rows = [_read_item(item, fields) for item in items]
    types = {**fields, FAULT: pa.string()}
    for key in ID_KEYS:
        if any(isinstance(row.get(key), str) for row in rows):
            types[key] = pa.string()
            rows = [row | {key: str(row[key])} if key in row else row for row in rows]
    return pa.Table.from_pylist(rows, pa.schema(types))


def _read_item(item: object, fields: Fields) -> dict[str, Any]:
    """Returns those values of an item that can be read, and a fault if another cannot."""
    if not isinstance(item, dict):
        return {FAULT: f"it is {short_repr(item)}, which is not an object."}
    row = {}
    for key, value in item.items():
        name, value = _in_usual_form(key, value)
        if name not in fields or value is None or (value == "" and name != "caption"):
            continue
        type_ = pa.string() if name in ID_KEYS and isinstance(value, str) else fields[name]
        try:
            row[name] = _converted(value, type_)
        except (TypeError, ValueError, OverflowError):
            expected = _EXPECTED.get(type_, "as CVAT writes it")
            row[FAULT] = f"its {key} is {short_repr(item[key])}, which is not {expected}."
    return row


def _in_usual_form(key: str, value: Any) -> tuple[str, Any]:
    """Returns the field that a value belongs in, and the value as COCO's own files have it."""
    if key == "segmentation" and isinstance(value, list) and value:
        if len(value) == 1 and isinstance(value[0], dict):
            value = value[0]
        elif not isinstance(value[0], list):
            value = [value]
    if key == "segmentation" and isinstance(value, dict):
        if isinstance(value.get("counts"), str):
            value = value | {"packed": value["counts"], "counts": None}
        return "run_lengths", value
    if key == "keypoints" and isinstance(value, list):
        is_nested = all(isinstance(point, list) and len(point) == 3 for point in value)
        return key, [number for point in value for number in point] if is_nested else value
    if key == "attributes" and not isinstance(value, dict):
        return key, None
    return key, value


def _converted(value: Any, type_: pa.DataType) -> Any:
    """Returns a value as one of this type. Numbers may be spelled as text."""
    if isinstance(type_, pa.StructType):
        given = [field for field in type_ if dict(value).get(field.name) is not None]
        return {field.name: _converted(value[field.name], field.type) for field in given}
    if isinstance(type_, pa.ListType) and isinstance(value, list):
        item_type = type_.value_type
        if item_type == pa.float64():
            return list(map(float, value))
        return [_converted(item, item_type) for item in value]
    if type_ == pa.string() and isinstance(value, str):
        return value.encode().decode()  # This fails on half of a surrogate pair.
    if type_ == pa.float64():
        return float(value)
    if type_ == pa.int64():
        return whole_number(value)
    raise TypeError(value)


def whole_number(value: Any) -> int:
    """Returns 3 for 3, 3.0 or "3". For anything that is no int64, it raises as `int` does."""
    number = float(value) if isinstance(value, str) and "." in value else value
    whole = int(number)
    if (isinstance(number, float) and number != whole) or abs(whole) >= 2**63:
        raise ValueError(value)
    return whole
