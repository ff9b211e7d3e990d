"""Gives a dataset's labels the class ids of an earlier dataset, with new classes at the end."""

import dataclasses
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TypeAlias

from shardsmith.builders import trials
from shardsmith.builders.definitions import declared_connectors
from shardsmith.builders.staleness import has_damaged_metadata
from shardsmith.builders.versions import versions_before
from shardsmith.core.findings import Findings
from shardsmith.core.inherited import InheritedClasses, earlier_first
from shardsmith.core.names import fold_name
from shardsmith.errors import DataError, list_some
from shardsmith.options import Options
from shardsmith.schema import types
from shardsmith.schema.inference import InferredFeature
from shardsmith.schema.labels import multi_hot
from shardsmith.schema.leaf_features import leaf_features
from shardsmith.schema.schema import Schema
from shardsmith.schema.types import Feature, features
from shardsmith.shards.manifest import FILE_NAME, Manifest, read_manifest
from shardsmith.shards.ownership import is_ours
from shardsmith.shards.publish import is_published
from shardsmith.storage import paths
from shardsmith.storage.data_dir import read_info
from shardsmith.storage.lookup_file import Lookups
from shardsmith.upstream import sequence_length

Classes: TypeAlias = dict[str, list[str]]  # Those of each label, in order, by its path.


def classes_to_keep(target: Path) -> InheritedClasses:
    """Returns the classes whose ids a build of the version in `target` has to keep.

    Its first full build settles them, so nothing that happens to another version outdates it.
    An append settles all that the version has, and a trial none.
    """
    manifest = read_manifest(target)
    if manifest and (manifest.trial_size is None or trials.full_dataset(target)):
        return manifest.inherited
    lower = [folder for folder in versions_before(target) if is_published(folder)]
    full = (trials.full_dataset(folder) if read_manifest(folder) else folder for folder in lower)
    if earlier := next(filter(None, full), None):
        return _read_classes(earlier)
    return manifest.inherited if manifest else InheritedClasses()


def _read_classes(folder: Path) -> InheritedClasses:
    """Reads the classes of the dataset in a folder, whoever built it."""
    has_manifest = paths.exists(folder / FILE_NAME) and is_ours(folder)
    manifest = Manifest.read(folder) if has_manifest else None
    # TFDS would take a label that has lost its list of names for one that has none.
    if manifest and has_damaged_metadata(folder):
        raise DataError(
            f"The metadata in {folder} is damaged, so its class ids cannot be kept. Restore it, "
            f"or build version {folder.name} again from its sources, or remove that folder."
        )
    return classes_of(read_info(str(folder)).features, manifest.mask_colours if manifest else {})


def classes_of(record: Feature, colours: Classes) -> InheritedClasses:
    """Returns what a dataset with these features and mask colours hands on to later builds."""
    masks = [name for name, each in record.items() if types.describe(each).startswith("mask")]
    return InheritedClasses(classes_in(record), {name: [] for name in masks} | colours)


def classes_in(record: Feature) -> Classes:
    """Returns the classes of every label and multi-hot vector among some features."""
    classes = {}
    for place, leaf, _ in leaf_features(record):
        is_label = types.is_label(leaf) and leaf.num_classes
        if names := leaf.names if is_label else multi_hot.stored_classes(leaf):
            classes["/".join(map(str, place))] = names
    return classes


def keep_class_ids(
    schema: Schema, lookups: Lookups, earlier: Classes, options: Options, findings: Findings
) -> tuple[Schema, Lookups]:
    """Renumbers the labels whose classes the user did not list, in the schema and its lookups."""
    if not earlier:
        return schema, lookups
    found = classes_in(schema.table.feature)
    listed = _listed_by_user(found, options)
    kept = found | {
        path: _merge(path, earlier[path], names, findings)
        for path, names in found.items()
        if path in earlier and path not in listed
    }
    changed = {path: names for path, names in kept.items() if names != found[path]}
    return (
        dataclasses.replace(schema, table=_with_classes(schema.table, changed)),
        {key: _renumber_lookup(table, found, kept) for key, table in lookups.items()},
    )


def note_new_classes(earlier: Feature, grown: Feature, findings: Findings) -> None:
    """Says which classes an append has put after those of its dataset."""
    before = classes_in(earlier)
    for path, names in classes_in(grown).items():
        _merge(path, before.get(path, names), names, findings)


def renumber_lookups(lookups: Lookups, declared: Feature, schema: Schema) -> Lookups:
    """Changes the lookups' class ids from those that a source declares to those of a schema."""
    found, frozen = classes_in(declared), classes_in(schema.table.feature)
    kept = {path: earlier_first(frozen.get(path, ()), names) for path, names in found.items()}
    return {key: _renumber_lookup(table, found, kept) for key, table in lookups.items()}


def _merge(path: str, earlier: list[str], found: list[str], findings: Findings) -> list[str]:
    """Returns the classes of one label, and says how they differ from the earlier ones."""
    known = set(earlier)
    added = [name for name in found if name not in known]
    if len(added) == len(found) and (_are_ids(earlier) or _are_ids(found)):
        names = found if _are_ids(earlier) else earlier
        if not all(name.isdigit() for name in names):  # Nothing tells which id is which name.
            findings.warn(
                f"{path!r} had the classes {list_some(earlier)} and has {list_some(found)}, so "
                "its earlier ids could not be kept. Set class_names to the name of each id."
            )
            return found
    if added:
        findings.note(
            f"{path!r} keeps its earlier class ids, and adds {len(added):,} from id "
            f"{len(earlier):,}: {list_some(added)}."
        )
    if vanished := sorted(known.difference(found)):
        findings.note(f"{path!r} keeps the ids of classes that are gone: {list_some(vanished)}.")
    return earlier_first(earlier, found)


def _are_ids(names: list[str]) -> bool:
    return all(name == str(class_id) for class_id, name in enumerate(names))


def _listed_by_user(found: Classes, options: Options) -> set[str]:
    """Returns the paths of the labels whose classes the options give."""
    keys = list(options.class_names or {})
    for settings in (options.lookups or {}).values():
        if isinstance(settings, Mapping):
            keys += settings.get("class_names") or {}
    listed = {path for key in keys for path in _paths_meant_by(key, found)}
    labels = filter(types.is_label, declared_connectors(options))
    lists = [label.names for label in labels if label.num_classes]
    return listed | {path for path, names in found.items() if names in lists}


def _paths_meant_by(column: str, paths: Collection[str]) -> list[str]:
    """Returns a column's own path, or else those that it leads into or was grouped under."""
    name = fold_name(column)
    exact = [path for path in paths if fold_name(path) == name]
    return exact or [path for path in paths if f"/{name}/" in f"/{fold_name(path)}/"]


def _with_classes(node: InferredFeature, classes: Classes, path: str = "") -> InferredFeature:
    """Returns a feature in which the labels at some paths have other classes."""
    if node.items is not None:
        items = _with_classes(node.items, classes, path)
        length = sequence_length(node.feature)
        feature = features.Sequence(items.feature, length, doc=node.feature.doc)
        return dataclasses.replace(node, feature=feature, items=items)
    if node.fields:
        prefix = f"{path}/" if path else ""
        fields = {
            name: _with_classes(field, classes, prefix + name)
            for name, field in node.fields.items()
        }
        feature = features.FeaturesDict({name: field.feature for name, field in fields.items()})
        return dataclasses.replace(node, feature=feature, fields=fields)
    if path not in classes:
        return node
    if _are_ids(classes[path]):
        label = features.ClassLabel(num_classes=len(classes[path]), doc=node.feature.doc)
    else:
        label = features.ClassLabel(names=classes[path], doc=node.feature.doc)
    return dataclasses.replace(node, feature=label)


def _renumber_lookup(table: dict[str, list], found: Classes, kept: Classes) -> dict[str, list]:
    """Changes the class ids in a lookup as those of the dataset's labels were changed."""
    renumbered = dict(table)
    for column, values in table.items():
        for path in _paths_meant_by(column, found)[:1]:
            id_of = {name: class_id for class_id, name in enumerate(kept[path])}
            new_ids = {old_id: id_of[name] for old_id, name in enumerate(found[path])}
            renumbered[column] = [new_ids.get(value, value) for value in values]
    return renumbered
