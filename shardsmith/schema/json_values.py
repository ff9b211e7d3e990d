"""Types values that come as JSON text: lists in CSV cells, and columns that Arrow gave up on."""

import json
from typing import Any

import pyarrow as pa

from shardsmith.core.arrays import TEXT
from shardsmith.errors import short_repr
from shardsmith.schema import types
from shardsmith.schema.misfits import Misfits
from shardsmith.schema.types import Feature

_NOUNS = {bool: "true or false", int: "a number", float: "a number", str: "text"}
_NOUNS |= {list: "a list", dict: "a record"}


def as_cells(texts: pa.Array, feature: Feature) -> tuple[pa.Array, Misfits]:
    """The lists and records that `feature` asks for, with each scalar in them as written."""
    type_, values, misfits = _cell_type(feature), [], {}
    for row, text in enumerate(texts.to_pylist()):
        try:
            value = json.loads(text or "null", parse_int=str, parse_float=str, parse_constant=str)
            values.append(_fitted(value, type_))
        except (ValueError, RecursionError) as error:
            values.append(None)
            why = "it is not JSON" if isinstance(error, json.JSONDecodeError) else error
            misfits[row] = f"{short_repr(text)} does not fit {types.describe(feature)}: {why}."
    return pa.array(values, type_), misfits


def as_found(texts: pa.Array) -> tuple[pa.Array | None, Misfits]:
    """The values in the type they share, or else the first row that stands in the way."""
    values, shape = [json.loads(text) for text in texts.to_pylist()], _Shape()
    for row, value in enumerate(values):
        try:
            shape.admit(value)
        except ValueError as error:
            return None, {row: str(error)}
    return pa.array(values, shape.arrow_type()), {}


def _cell_type(feature: Feature) -> pa.DataType:
    if types.is_sequence(feature):
        return pa.large_list(_cell_type(feature.feature))
    if types.is_record(feature):
        return pa.struct({name: _cell_type(field) for name, field in feature.items()})
    type_ = TEXT
    for _ in feature.shape if types.is_tensor(feature) else ():
        type_ = pa.large_list(type_)
    return type_


def _fitted(value: Any, type_: pa.DataType) -> Any:
    if value is None:
        return None
    if type_ == TEXT and not isinstance(value, list | dict):
        return json.dumps(value) if isinstance(value, bool) else value
    if pa.types.is_large_list(type_) and isinstance(value, list):
        return [_fitted(item, type_.value_type) for item in value]
    if pa.types.is_struct(type_) and isinstance(value, dict):
        for name in value.keys() - set(type_.names):
            raise ValueError(f"the field {name!r} is not declared")
        return {field.name: _fitted(value.get(field.name), field.type) for field in type_}
    raise ValueError("it is nested differently")


class _Shape:
    """The type that some JSON values share."""

    def __init__(self) -> None:
        self.kinds: set[type] = set()
        self.low = self.high = 0
        self.items: _Shape | None = None
        self.fields: dict[str, _Shape] = {}

    def admit(self, value: Any) -> None:
        if value is None:
            return
        noun = _NOUNS[type(value)]
        for other in {_NOUNS[kind] for kind in self.kinds} - {noun}:
            raise ValueError(f"{short_repr(value)} is {noun}, where earlier values are {other}.")
        self.kinds.add(type(value))
        if isinstance(value, list):
            self.items = self.items or _Shape()
            for item in value:
                self.items.admit(item)
        elif isinstance(value, dict):
            for name, field in value.items():
                self.fields.setdefault(name, _Shape()).admit(field)
        elif noun == "a number":
            if isinstance(value, int):
                self.low, self.high = min(self.low, value), max(self.high, value)
            if self._number_type() is None:
                raise ValueError(
                    f"no number type holds {short_repr(value)} and the others exactly."
                )

    def arrow_type(self) -> pa.DataType:
        if self.items is not None:
            return pa.large_list(self.items.arrow_type())
        if dict in self.kinds:
            return pa.struct({name: field.arrow_type() for name, field in self.fields.items()})
        if self.kinds & {int, float}:
            return self._number_type()
        return TEXT if str in self.kinds else pa.bool_() if self.kinds else pa.null()

    def _number_type(self) -> pa.DataType | None:
        if float in self.kinds:
            return pa.float64() if max(-self.low, self.high) <= 2**53 else None
        if self.low >= -(2**63) and self.high < 2**63:
            return pa.int64()
        return pa.uint64() if self.low == 0 and self.high < 2**64 else None
