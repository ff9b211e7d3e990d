"""Applies the options that name fields within a column by their paths, as `messages/role`."""

import dataclasses
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch, Column, Notation, WrappedPiece
from shardsmith.core.field_paths import by_field
from shardsmith.errors import DataError, short_repr
from shardsmith.options import Options
from shardsmith.schema import json_values, types
from shardsmith.schema.conform import advise_on_mixed_types, to_declared
from shardsmith.schema.declared import check_loadable
from shardsmith.schema.json_text import to_json_texts
from shardsmith.schema.leaf_features import fields_within
from shardsmith.schema.list_cells import cut_cells
from shardsmith.schema.misfits import Misfits, misfits_of_lists, reject_misfits
from shardsmith.schema.missing import blank_column
from shardsmith.schema.types import Feature

_MAX_FIELDS = 2_000  # Each takes memory in every record, whether or not that has it.


@dataclasses.dataclass(frozen=True)
class FieldRules:
    """Says what becomes of a value, and of the fields within it by their paths.

    Attributes:
        declared: The features of fields.
        markers: What means missing in them.
        kept: The fields to keep, as keys. If there are none, all are kept.
        separator: What cuts text into the items of a list.
        feature: The feature of the value itself.
        own_markers: What means missing anywhere in it.
    """

    declared: Mapping[str, Feature]
    markers: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    kept: Mapping[str, None] = dataclasses.field(default_factory=dict)
    separator: str | None = None
    feature: Feature = None
    own_markers: Sequence[str] = ()

    @classmethod
    def of(cls, declared: Mapping[str, Feature], options: Options) -> Self:
        """Returns the rules for whole rows."""
        markers = options.na_values if isinstance(options.na_values, Mapping) else {}
        return cls(declared, markers, dict.fromkeys(options.columns or ()), options.list_separator)

    @property
    def has_paths(self) -> bool:
        return any("/" in path for path in (*self.declared, *self.markers, *self.kept))

    @property
    def names_fields(self) -> bool:
        return bool(self.declared or self.markers or self.kept)

    def by_field(self, names: Collection[str]) -> dict[str, "FieldRules"]:
        """Returns the rules of each field that is kept."""
        features, declared = by_field(self.declared, names)
        features = fields_within(self.feature) | features
        own_markers, markers = by_field(self.markers, names)
        whole, kept = by_field(self.kept, names)
        return {
            name: FieldRules(
                declared.get(name, {}),
                markers.get(name, {}),
                {} if name in whole else kept.get(name, {}),
                self.separator,
                features.get(name),
                own_markers.get(name, ()),
            )
            for name in names
            if not self.kept or name in whole or name in kept
        }


class _Changed(NamedTuple):
    """Holds values that follow their rules, and what there is to say of some, by position.

    Attributes:
        values: The values.
        misfits: Those that do not fit a declared type.
        mixed: Those that do not fit the others, where no type is declared.
        losses: Those that a declared type changes.
        left_out: The paths of the fields that were not kept.
    """

    values: pa.Array
    misfits: Misfits = {}
    mixed: Misfits = {}
    losses: Misfits = {}
    left_out: tuple[str, ...] = ()


@dataclasses.dataclass(frozen=True)
class FieldsPiece(WrappedPiece):
    """A piece whose nested fields are chosen, blanked and typed as their paths say."""

    rules: FieldRules

    def read(self) -> Batch:
        batch = self.piece.read()
        columns, misfits = dict(batch.columns), {}
        for name, rules in self.rules.by_field(columns).items():
            if not rules.names_fields:
                continue
            column, unparsed = _with_cells_as_json(columns[name])
            changed = _change_within(column, rules, name, is_in_list=False)
            if changed.mixed:
                raise batch.origin.error(*min(changed.mixed.items()), name)
            if changed.losses:
                batch = batch.warn(*min(changed.losses.items()), name)
            batch = dataclasses.replace(batch, left_out=batch.left_out + changed.left_out)
            is_json = column.notation is Notation.JSON
            columns[name] = Column(changed.values, Notation.DECIMAL if is_json else column.notation)
            misfits[name] = changed.misfits | unparsed
        return reject_misfits(dataclasses.replace(batch, columns=columns), misfits)


def _with_cells_as_json(column: Column) -> tuple[Column, Misfits]:
    """Takes text for JSON, since only then can it have fields."""
    if column.notation is Notation.JSON or not arrays.is_text(column.values.type):
        return column, {}
    texts, misfits = to_json_texts(column.values)
    return Column(texts.fill_null("null"), Notation.JSON), misfits


def _change(column: Column, rules: FieldRules, path: str, is_in_list: bool) -> _Changed:
    """Applies its rules to one field."""
    if rules.own_markers:
        column = blank_column(column, rules.own_markers)
    if rules.names_fields:
        return _change_within(column, rules, path, is_in_list)
    if rules.feature is not None:
        return _to_feature(column, rules, path, is_in_list)
    if column.notation is not Notation.JSON:
        return _Changed(column.values)
    values, mixed = json_values.parse_undeclared(column.values)
    advice = advise_on_mixed_types(path)
    return _Changed(values, mixed={row: f"{reason} {advice}" for row, reason in mixed.items()})


def _to_feature(column: Column, rules: FieldRules, path: str, is_in_list: bool) -> _Changed:
    try:
        check_loadable(rules.feature, is_in_list)
    except ValueError as error:
        raise DataError(f"The type of {path!r}: {error}") from None
    uncut: Misfits = {}
    is_flat = not pa.types.is_nested(column.values.type)
    if rules.separator and is_flat and types.is_flat_list(rules.feature):
        lists, uncut = cut_cells(column, rules.feature, rules.separator)
        column = Column(lists)
    (values, misfits), loss = to_declared(column, rules.feature, finds_losses=True)
    named = {row: f"field {path!r}: {reason}" for row, reason in (misfits | uncut).items()}
    return _Changed(values, named, losses={loss[0]: f"field {path!r}: {loss[1]}"} if loss else {})


def _change_within(column: Column, rules: FieldRules, path: str, is_in_list: bool) -> _Changed:
    """Applies the rules for fields to records, within any lists."""
    values = column.values
    strays: Misfits = {}
    if column.notation is Notation.JSON:
        values, strays = _open_one_level(values, path)
    if arrays.is_list(values.type):
        offsets, items = arrays.unnest(values)
        inner = _change_within(Column(items, column.notation), rules, path, is_in_list=True)
        return _Changed(
            arrays.nest(offsets, inner.values, arrays.null_mask(values)),
            misfits_of_lists(inner.misfits, offsets) | strays,
            misfits_of_lists(inner.mixed, offsets),
            misfits_of_lists(inner.losses, offsets),
            inner.left_out,
        )
    if not pa.types.is_struct(values.type):
        return _Changed(values, strays)

    source = arrays.fields_of(values)
    if column.notation is Notation.JSON:
        source = {name: texts.fill_null("null") for name, texts in source.items()}
    fields = {
        name: _change(Column(source[name], column.notation), own, f"{path}/{name}", is_in_list)
        for name, own in rules.by_field(source).items()
    }
    changes = fields.values()
    return _Changed(
        _records({name: field.values for name, field in fields.items()}, values),
        {row: reason for each in changes for row, reason in each.misfits.items()} | strays,
        {row: reason for each in changes for row, reason in each.mixed.items()},
        {row: reason for each in changes for row, reason in each.losses.items()},
        (
            *(f"{path}/{name}" for name in source if name not in fields),
            *(inner for each in changes for inner in each.left_out),
        ),
    )


def _records(fields: dict[str, pa.Array], like: pa.Array) -> pa.Array:
    """Joins fields, which may be none, into records that are missing where those of `like` are."""
    if fields:
        return arrays.struct_array(fields, arrays.null_mask(like))
    firsts = pa.array(np.zeros(len(like), np.int64), mask=arrays.to_numpy(like.is_null()))
    return pa.array([{}], pa.struct([])).take(firsts)


def _open_one_level(texts: pa.Array, path: str) -> tuple[pa.Array, Misfits]:
    """Parses JSON into lists or records whose parts are still JSON. Other values are misfits."""
    values = [json.loads(text) for text in texts.to_pylist()]
    kind = next((type(value) for value in values if isinstance(value, list | dict)), dict)
    noun = "a list" if kind is list else "a record"
    strays = {
        row: f"{short_repr(value)} is not {noun}, and the options name a field within {path!r}."
        for row, value in enumerate(values)
        if value is not None and not isinstance(value, kind)
    }
    opened: list[Any] = [
        _with_parts_as_json(value) if isinstance(value, kind) else None for value in values
    ]
    if not any(value is not None for value in opened):
        return pa.nulls(len(values)), strays
    if kind is list:
        return pa.array(opened, pa.large_list(arrays.TEXT)), strays
    names = dict.fromkeys(name for fields in opened for name in fields or ())
    if len(names) > _MAX_FIELDS:
        raise DataError(
            f"The records of {path!r} have more than the limit of {_MAX_FIELDS:,} keys. "
            f"Write {path}=json in features, and name no field within it."
        )
    return pa.array(opened, pa.struct(dict.fromkeys(names, arrays.TEXT))), strays


def _with_parts_as_json(value: list[Any] | dict[str, Any]) -> list[str] | dict[str, str]:
    if isinstance(value, list):
        return list(map(json.dumps, value))
    return {name: json.dumps(field) for name, field in value.items()}
