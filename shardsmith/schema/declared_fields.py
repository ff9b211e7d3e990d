"""Applies paths to the columns whose whole type is declared, by the user or by their table."""

from collections.abc import Mapping

from shardsmith.core.field_paths import by_field, split_path
from shardsmith.errors import DataError, suggestion
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.leaf_features import fields_within
from shardsmith.schema.types import Feature, features
from shardsmith.upstream import sequence_length


def with_declared_fields(declared: Mapping[str, Feature], options: Options) -> dict[str, Feature]:
    """Moves each field's feature into that of its column, and drops the fields left out."""
    columns = [name for name in declared if fields_within(declared[name])]
    _, changed = by_field(declared, columns)
    whole, kept = by_field(dict.fromkeys(options.columns or ()), columns)
    merged = {}
    for name, feature in declared.items():
        if name in columns:
            wanted = {} if name in whole else kept.get(name, {})
            merged[name] = _with_fields(feature, changed.get(name, {}), wanted, name)
        elif split_path(name, columns)[1] is None:
            merged[name] = feature
    return merged


def _with_fields(
    feature: Feature, changed: Mapping[str, Feature], kept: Mapping[str, None], path: str
) -> Feature:
    """Returns a feature with some fields changed. If `kept` has any paths, only those remain."""
    if not changed and not kept:
        return feature
    if types.is_sequence(feature):
        items = _with_fields(feature.feature, changed, kept, path)
        return features.Sequence(items, sequence_length(feature), doc=feature.doc)
    fields = fields_within(feature)
    replaced, changed_within = by_field(changed, fields)
    whole, kept_within = by_field(kept, fields)
    if unknown := (replaced.keys() | whole.keys()) - fields.keys():
        name = min(unknown)
        hint = suggestion(name, fields) if fields else "It holds no records."
        raise DataError(f"The options name {f'{path}/{name}'!r}, which {path!r} lacks. {hint}")
    return features.FeaturesDict(
        {
            name: _with_fields(
                replaced.get(name, field),
                changed_within.get(name, {}),
                {} if name in whole else kept_within.get(name, {}),
                f"{path}/{name}",
            )
            for name, field in fields.items()
            if not kept or name in whole or name in kept_within
        }
    )
