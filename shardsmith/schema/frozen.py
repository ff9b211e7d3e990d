"""Gives the rows of an append the features of their dataset. Only its classes may grow."""

import dataclasses

import numpy as np

from shardsmith.core.earlier import Earlier
from shardsmith.core.field_paths import fields_named
from shardsmith.errors import list_some
from shardsmith.schema import presence, types
from shardsmith.schema.inference import InferredFeature
from shardsmith.schema.labels import multi_hot
from shardsmith.schema.labels.from_columns import with_new_classes
from shardsmith.schema.profile import Profile
from shardsmith.schema.scan import Scan
from shardsmith.schema.schema import Loader, Schema
from shardsmith.schema.types import Feature, features
from shardsmith.upstream import sequence_length


def frozen_schema(stored: Feature, scanned: Scan, loaders: dict[str, Loader]) -> Schema:
    """Returns the schema that stores new rows as a dataset's own are stored.

    Args:
        stored: The dataset's features, with their presence flags.
        scanned: What the new rows hold.
        loaders: What loads the files that they refer to.

    Raises:
        DataError: If the rows have further columns, or columns of other types.
    """
    columns = scanned.profile.fields
    if added := [name for name in columns if name not in stored]:
        file = next(file for file, own in scanned.columns_of_file.items() if added[0] in own)
        raise Earlier.refusal(
            f"{file} has columns that the dataset lacks: {list_some(added)}. Remove them."
        )
    declared = fields_named(scanned.declared, columns) | scanned.declared
    return Schema(_Freezer(declared, loaders).node(stored, scanned.profile, "", None), loaders)


def columns_of_numbers(stored: Feature, declared: dict[str, Feature]) -> list[str]:
    """Lists the undeclared columns of a dataset in which a cell of text is a bad row."""
    return [
        name
        for name, feature in stored.items()
        if types.is_number(feature) and name not in declared
    ]


@dataclasses.dataclass(frozen=True)
class _Freezer:
    """Takes stored features apart, into those of the values and the places of their gaps."""

    declared: dict[str, Feature]
    loaders: dict[str, Loader]

    def node(
        self, stored: Feature, profile: Profile, path: str, declared: Feature
    ) -> InferredFeature:
        """Returns the feature that the new values at a path get, given the stored one."""
        if path in self.loaders:
            return InferredFeature(_same_as(stored, self.loaders[path].feature, path))
        if classes := multi_hot.stored_classes(stored):  # The length of its vectors is frozen too.
            marked = multi_hot.marked_list(classes)
            return InferredFeature(marked, items=InferredFeature(marked.feature))
        if types.is_record(stored):
            return self._record(stored, profile, path, declared)
        if types.is_sequence(stored):
            declared_items = declared.feature if types.is_sequence(declared) else None
            items = self.node(stored.feature, profile.items or Profile(), path, declared_items)
            sequence = features.Sequence(items.feature, sequence_length(stored))
            return InferredFeature(sequence, items=items)
        if types.is_label(stored):
            return InferredFeature(with_new_classes(stored, profile.classes, declared))
        if types.is_tensor(stored):
            return InferredFeature(stored)
        # The user's own connector may have settings that the dataset's metadata leaves out.
        return InferredFeature(stored if declared is None else _same_as(stored, declared, path))

    def _record(
        self, stored: Feature, profile: Profile, path: str, declared: Feature
    ) -> InferredFeature:
        declared_fields = dict(declared.items()) if types.is_record(declared) else {}
        flags = set(stored.keys()) - profile.fields.keys()  # Unless they are columns so named.
        used_flags: set[str] = set()
        fields = {}
        for name, feature in stored.items():
            inner = f"{path}/{name}" if path else name
            own = declared_fields.get(name, self.declared.get(inner))
            field = self.node(feature, profile.fields.get(name, Profile()), inner, own)
            fields[name] = _with_gaps(field, name, 0, flags, used_flags)
        fields = {name: field for name, field in fields.items() if name not in used_flags}
        record = features.FeaturesDict({name: field.feature for name, field in fields.items()})
        return InferredFeature(record, fields=fields)


def _with_gaps(
    node: InferredFeature, name: str, depth: int, flags: set[str], used: set[str]
) -> InferredFeature:
    """Marks the depths of a field that have one of `flags`, and adds those flags to `used`."""
    flag = presence.flag_name(name, depth)
    if flag in flags:
        used.add(flag)
    items = node.items and _with_gaps(node.items, name, depth + 1, flags, used)
    return dataclasses.replace(node, has_gaps=flag in flags, items=items)


def _same_as(stored: Feature, feature: Feature, path: str) -> Feature:
    """Returns a feature, unless it would store its values in another way than `stored` does."""
    before, after = _spell(stored), _spell(feature)
    if before != after:
        raise Earlier.refusal(f"{path!r} is {before} in the dataset, and {after} in what is new.")
    return feature


def _spell(feature: Feature) -> str:
    if type(feature) is features.Image:
        return f"{types.describe(feature)} of {np.dtype(feature.np_dtype).name}"
    return types.describe(feature)
