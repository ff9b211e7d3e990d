"""Types values that come as JSON text: lists in CSV cells, and columns that Arrow gave up on."""

import json
from typing import Any

import pyarrow as pa

from shardsmith.core.arrays import TEXT
from shardsmith.errors import short_repr
from shardsmith.schema import types
from shardsmith.schema.json_text import as_json
from shardsmith.schema.leaf_features import leaf_features
from shardsmith.schema.literals import NoLiteral, parse_literal, parse_typed_literal
from shardsmith.schema.misfits import Converted
from shardsmith.schema.precision import exact_integer_type, fits_float64
from shardsmith.schema.types import Feature

# What messages call each type of JSON value. Types that share a noun may share a column.
_NOUNS = {
    bool: "true or false",
    int: "a number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a record",
}


def parse_as_declared(texts: pa.Array, feature: Feature) -> Converted:
    """Parses texts into the lists and records of a feature. Each scalar stays text, as written."""
    cell_type = _cell_type(feature)
    has_json = any(types.is_json(leaf) for _, leaf, _ in leaf_features(feature))
    parse = parse_typed_literal if has_json else parse_literal
    values = []
    misfits = {}
    for row, text in enumerate(texts.to_pylist()):
        try:
            value = parse(text or "null")
            if isinstance(value, str) and types.is_nested(feature):
                value = parse(value)  # Among JSON's own lists, a string may hold one.
                if isinstance(value, str):
                    raise NoLiteral
            values.append(
                _fit_to_type(_with_json(value, feature) if has_json else value, cell_type)
            )
        except (ValueError, RecursionError) as error:
            values.append(None)
            reason = _notation_advice(feature) if isinstance(error, NoLiteral) else error
            misfits[row] = f"{short_repr(text)} does not fit {types.describe(feature)}: {reason}."
    return Converted(pa.array(values, cell_type), misfits)


def parse_undeclared(texts: pa.Array) -> Converted:
    """Parses JSON into the type that all values share, or names the first that does not fit."""
    values = [json.loads(text) for text in texts.to_pylist()]
    shared_type = _SharedType()
    for row, value in enumerate(values):
        try:
            shared_type.admit(value)
        except ValueError as error:
            return Converted(pa.nulls(len(values)), {row: str(error)})
    return Converted(pa.array(values, shared_type.arrow_type()), {})


def _notation_advice(feature: Feature) -> str:
    if types.is_flat_list(feature):
        return "it is not written as a list. To cut such cells into items, set list_separator"
    return "it is not written as JSON, Python or NumPy would write it"


def _cell_type(feature: Feature) -> pa.DataType:
    """Returns the Arrow type that is nested as a feature is, with text for every scalar."""
    if types.is_sequence(feature):
        return pa.large_list(_cell_type(feature.feature))
    if types.is_record(feature):
        return pa.struct({name: _cell_type(field) for name, field in feature.items()})
    cell_type = TEXT
    if types.is_tensor(feature):
        for _ in feature.shape:
            cell_type = pa.large_list(cell_type)
    return cell_type


def _with_json(value: Any, feature: Feature) -> Any:
    """Returns a value with JSON text for its free-form parts, and for its numbers."""
    if isinstance(value, list) and types.is_sequence(feature):
        return [_with_json(item, feature.feature) for item in value]
    if isinstance(value, dict) and types.is_record(feature):
        fields = dict(feature.items())
        return {name: _with_json(field, fields.get(name)) for name, field in value.items()}
    if types.is_json(feature) or type(value) in (int, float):
        text = as_json(value)
        return text and text.decode()
    return [_with_json(item, None) for item in value] if isinstance(value, list) else value


def _fit_to_type(value: Any, cell_type: pa.DataType) -> Any:
    """Returns a JSON value as Arrow takes it for a type, or raises `ValueError`."""
    if value is None:
        return None
    if cell_type == TEXT and not isinstance(value, list | dict):
        # Encoding refuses half a surrogate pair, which an escape can spell.
        return json.dumps(value) if isinstance(value, bool) else value.encode()
    if pa.types.is_large_list(cell_type) and isinstance(value, list):
        return [_fit_to_type(item, cell_type.value_type) for item in value]
    if pa.types.is_struct(cell_type) and isinstance(value, dict):
        undeclared = value.keys() - set(cell_type.names)
        if undeclared:
            raise ValueError(f"the field {min(undeclared)!r} is not declared")
        return {field.name: _fit_to_type(value.get(field.name), field.type) for field in cell_type}
    raise ValueError("it is nested differently")


class _SharedType:
    """Works out the type that some JSON values share, from one value at a time."""

    def __init__(self) -> None:
        self._python_types: set[type] = set()
        self._lowest = 0  # Of the integers.
        self._highest = 0
        self._items: _SharedType | None = None
        self._fields: dict[str, _SharedType] = {}

    def admit(self, value: Any) -> None:
        """Widens the type to hold a value, or raises `ValueError` if no type would."""
        if value is None:
            return
        noun = _NOUNS[type(value)]
        for earlier_type in self._python_types:
            earlier = _NOUNS[earlier_type]
            if earlier != noun:
                raise ValueError(
                    f"{short_repr(value)} is {noun}, where earlier values are {earlier}."
                )
        self._python_types.add(type(value))
        if isinstance(value, list):
            if self._items is None:
                self._items = _SharedType()
            for item in value:
                self._items.admit(item)
        elif isinstance(value, dict):
            for name, field in value.items():
                self._fields.setdefault(name, _SharedType()).admit(field)
        elif type(value) in (int, float):
            self._admit_number(value)

    def arrow_type(self) -> pa.DataType:
        """Returns the type that holds all the values so far."""
        if self._items is not None:
            return pa.large_list(self._items.arrow_type())
        if dict in self._python_types:
            return pa.struct({name: field.arrow_type() for name, field in self._fields.items()})
        if float in self._python_types:
            return pa.float64()
        if int in self._python_types:
            return pa.from_numpy_dtype(exact_integer_type(self._lowest, self._highest))
        if str in self._python_types:
            return TEXT
        if bool in self._python_types:
            return pa.bool_()
        return pa.null()

    def _admit_number(self, number: int | float) -> None:
        if isinstance(number, int):
            self._lowest = min(self._lowest, number)
            self._highest = max(self._highest, number)
        if float in self._python_types:
            is_exact = fits_float64(self._lowest, self._highest)
        else:
            is_exact = exact_integer_type(self._lowest, self._highest) is not None
        if not is_exact:
            raise ValueError(f"no number type holds {short_repr(number)} and the others exactly.")
