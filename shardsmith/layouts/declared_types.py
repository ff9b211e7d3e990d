"""Makes features of what typed tables declare: classes, decimals and the shapes of tensors.

The options have the last word, and a declaration counts only if every table with the column agrees.
"""

import dataclasses
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Piece
from shardsmith.core.findings import Findings
from shardsmith.core.names import resolve_name, with_resolved_keys
from shardsmith.layouts import declared_classes
from shardsmith.layouts.declared_classes import NamedClassesPiece
from shardsmith.layouts.layout import OpenedSource
from shardsmith.layouts.splits.shares import shares_of
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.declared_fields import with_declared_fields
from shardsmith.schema.labels.from_columns import LABEL_COLUMNS
from shardsmith.schema.types import Feature, features
from shardsmith.sources.tables.arrow_types import FieldPath
from shardsmith.sources.tables.declarations import Declarations, holds_images, shared_shape
from shardsmith.upstream import sequence_length


class TableRows(NamedTuple):
    """The pieces of one table, with its split and whatever it declares."""

    split: str
    pieces: Sequence[Piece]
    declarations: Declarations | None


def _pieces_by_split(tables: Sequence[TableRows]) -> dict[str, list[Piece]]:
    """Returns the pieces of each split, in source order."""
    pieces: dict[str, list[Piece]] = {}
    for table in tables:
        pieces.setdefault(table.split, []).extend(table.pieces)
    return pieces


def with_declared_types(
    tables: Sequence[TableRows], given: dict[str, Feature], options: Options, findings: Findings
) -> OpenedSource:
    """Returns tables as a source whose features are the `given` ones, and else their own."""
    every = [table.declarations for table in tables if table.pieces]
    columns = {name for each in every if each for name in each.types}
    given = with_resolved_keys(given, columns)
    gathered = itertools.chain(*(options.label_columns or {}).values())
    indicators = {resolve_name(name, columns) for name in gathered}  # These make no features.
    class_paths = declared_classes.paths_of_classes(every)
    labels = {
        path: _feature_at(given[path[0]], path[1:]) for path in class_paths if path[0] in given
    }
    by_path = with_resolved_keys(given, ["/".join(path) for path in class_paths])
    for path in class_paths:
        if "/".join(path) in by_path:
            labels[path] = _feature_at(by_path["/".join(path)], ())
    classes = declared_classes.agreed_classes(every, labels, findings)
    classes = {path: names for path, names in classes.items() if path[0] not in indicators}
    unlisted: dict[FieldPath, list[str]] = {
        path: [] for each in filter(None, every) for path in sorted(each.labels)
    }
    own = agreed_features(every, unlisted | classes)
    for name, *_ in unlisted:  # Classes that are given for a list of tags are those of its items.
        if name in given and types.is_label(given[name]) and types.is_sequence(own.get(name)):
            given[name] = features.Sequence(given[name])
    undeclared = indicators | _decimal_split_keys(every, given, options, findings)
    declared = {name: own[name] for name in own if name not in undeclared} | given
    declared = with_declared_fields(declared, options)
    for path, names in classes.items():
        if path[0] in declared:
            declared[path[0]] = _with_classes(declared[path[0]], path[1:], names)
    _note_decimals_as_text(every, own, {*given, *indicators}, findings)
    _warn_of_lists_of_files(every, given, options, findings)
    named = [_with_names_for_ids(table, classes) for table in tables]
    return OpenedSource(_pieces_by_split(named), declared, options.columns)


def _warn_of_lists_of_files(
    tables: Sequence[Declarations | None],
    given: dict[str, Feature],
    options: Options,
    findings: Findings,
) -> None:
    """Warns of Hugging Face's lists of images or audio, which no feature decodes."""
    names = dict.fromkeys(
        name
        for table in filter(None, tables)
        for name, type_ in table.types.items()
        if arrays.is_list(type_) and holds_images(table.type_at((name,)))
    )
    for name in names:
        if name not in given and name in (options.columns or names):
            findings.warn(
                f"{name!r} holds lists of files, which load as bytes and paths, not as images or "
                "audio. A file that is only named is not stored. Give each a row or a column."
            )


def _decimal_split_keys(
    tables: Sequence[Declarations | None],
    given: dict[str, Feature],
    options: Options,
    findings: Findings,
) -> set[str]:
    """Returns the key that picks splits, if it must stay text: 1.50 and 1.5 hash differently."""
    if not shares_of(options):
        return set()
    key = options.split_by or options.id_column or "id"
    keys = set()
    for table in filter(None, tables):
        name = resolve_name(key, table.types)
        if name not in given and table.decimals.get((name,)) == pa.float64():
            findings.note(f"{name!r} is text, since its digits pick each row's split.")
            keys.add(name)
    return keys


def agreed_features(
    tables: Sequence[Declarations | None], classes: Mapping[FieldPath, list[str]]
) -> dict[str, Feature]:
    """Returns the features of the columns that hold decimals, tensors or these classes."""
    typed = [table for table in tables if table is not None]
    if len(typed) < len(tables):
        return {}
    known = Declarations("", {})
    for table in typed:
        for path, shape in table.shapes.items():
            earlier = known.shapes.get(path, shape)
            known.shapes[path] = shape if shape == earlier else shared_shape([earlier, shape])
        for path, type_ in table.decimals.items():
            if path[-1].lower() not in LABEL_COLUMNS:  # There, the digits name classes.
                agrees = known.decimals.get(path, type_) == type_
                known.decimals[path] = type_ if agrees else arrays.TEXT
    for path in known.decimals:
        if any(_has_other_text(table, path) for table in typed):
            known.decimals[path] = arrays.TEXT

    agreed = {}
    for name in dict.fromkeys(path[0] for path in [*classes, *known.shapes, *known.decimals]):
        column_types = dict.fromkeys(table.types.get(name, pa.null()) for table in typed)
        found = [
            _feature_of(type_, (name,), known, classes)
            for type_ in column_types
            if not pa.types.is_null(type_)
        ]
        if len({repr(feature) for feature in found}) == 1:
            agreed[name] = found[0]
    return agreed


def _has_other_text(table: Declarations, path: FieldPath) -> bool:
    """Tells whether a table has text where other tables have decimals."""
    type_ = table.type_at(path)
    return type_ is not None and arrays.is_text(type_) and path not in table.decimals


def _feature_of(
    type_: pa.DataType, path: FieldPath, known: Declarations, classes: Mapping[FieldPath, list[str]]
) -> Feature:
    """Returns the feature for values of a plain type. Its labels get their classes later."""
    if tensor := _tensor_of(type_, known.shapes.get(path, ())):
        return tensor
    if arrays.is_list(type_):
        # TFDS cannot load a list of tensors whose size varies, so those become lists too.
        fixed = {place: shape for place, shape in known.shapes.items() if None not in shape}
        known = dataclasses.replace(known, shapes=fixed)
        length = getattr(type_, "list_size", None)
        return features.Sequence(_feature_of(type_.value_type, path, known, classes), length)
    if pa.types.is_struct(type_):
        return features.FeaturesDict(
            {
                field.name: _feature_of(field.type, (*path, field.name), known, classes)
                for field in type_
            }
        )
    if path in classes:
        return features.ClassLabel()
    if arrays.is_text(type_):
        type_ = known.decimals.get(path, type_)
    if arrays.is_text(type_) or pa.types.is_null(type_):
        return features.Text()
    if arrays.is_bytes(type_):
        return types.bytes_feature()
    return types.number_feature(type_.to_pandas_dtype())


def _tensor_of(type_: pa.DataType, shape: types.Shape) -> Feature | None:
    """Returns a tensor of this shape, if the type is numbers within a list for each axis."""
    for _ in shape:
        if not arrays.is_list(type_):
            return None
        type_ = type_.value_type
    if not shape or 0 in shape or not pa.types.is_primitive(type_):
        return None
    return types.number_feature(type_.to_pandas_dtype(), shape)


def _feature_at(feature: Feature, fields: FieldPath) -> Feature:
    """Returns the part of a feature that some fields lead to, or as near to it as there is."""
    if types.is_sequence(feature):
        return _feature_at(feature.feature, fields)
    if types.is_record(feature) and fields and fields[0] in feature:
        return _feature_at(feature[fields[0]], fields[1:])
    return feature


def _with_classes(feature: Feature, fields: FieldPath, names: list[str]) -> Feature:
    """Gives classes to the label that some fields lead to, unless it has some."""
    if types.is_sequence(feature):
        items = _with_classes(feature.feature, fields, names)
        return features.Sequence(items, sequence_length(feature), doc=feature.doc)
    if types.is_record(feature) and fields and fields[0] in feature:
        field = _with_classes(feature[fields[0]], fields[1:], names)
        return features.FeaturesDict(dict(feature.items()) | {fields[0]: field})
    if types.is_label(feature) and feature.num_classes is None:
        return features.ClassLabel(names=names, doc=feature.doc)
    return feature


def _with_names_for_ids(table: TableRows, classes: Mapping[FieldPath, list[str]]) -> TableRows:
    own = table.declarations.class_names if table.declarations else {}
    names = {path: pa.array(own[path], arrays.TEXT) for path in own if path in classes}
    if not names:
        return table
    return table._replace(pieces=[NamedClassesPiece(piece, names) for piece in table.pieces])


def _note_decimals_as_text(
    tables: Sequence[Declarations | None],
    agreed: Mapping[str, Feature],
    chosen: Collection[str],
    findings: Findings,
) -> None:
    """Says why decimals are no numbers, except in the columns whose type the user has `chosen`."""
    for table in filter(None, tables):
        for path in table.decimals:
            if path[0] in chosen or path[-1].lower() in LABEL_COLUMNS:
                continue
            if table.decimals[path] == arrays.TEXT:
                why = "no number type holds all of its values exactly."
            elif path[0] not in agreed or _is_text_at(agreed[path[0]], path[1:]):
                why = "the tables differ in its type. Give it a type of numbers in features."
            else:
                continue
            findings.note(f"{'/'.join(path)!r} is text, since {why}")


def _is_text_at(feature: Feature, fields: FieldPath) -> bool:
    return isinstance(_feature_at(feature, fields), features.Text)
