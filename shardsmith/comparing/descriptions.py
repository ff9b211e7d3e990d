"""Compares what two datasets say of themselves, and reads no example."""

import collections
import posixpath
from collections.abc import Mapping
from typing import Any

from shardsmith.comparing.stored_dataset import StoredDataset
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.schema import types
from shardsmith.schema.labels import multi_hot
from shardsmith.shards.manifest import Manifest
from shardsmith.storage import paths
from shardsmith.storage.lookup_file import read_lookups


def compare_descriptions(old: StoredDataset, new: StoredDataset) -> dict[str, Any]:
    """Returns the differences as JSON values. What only manifests can tell may be None."""
    sources = options = None
    if old.manifest and new.manifest:
        sources = _compare_sources(_sources(old.manifest), _sources(new.manifest))
        options = _compare_values(old.options, new.options)
    classes = {
        name: _compare_classes(names, new.classes[name])
        for name, names in old.classes.items()
        if new.classes.get(name, names) != names
    }
    return {
        "sources": sources,
        "options": options,
        "features": _compare_values(_feature_types(old), _feature_types(new)),
        "classes": classes,
        "lookups": list(_compare_values(read_lookups(old.folder), read_lookups(new.folder))),
        "splits": {
            split: {"old": old.counts.get(split), "new": new.counts.get(split)}
            for split in old.counts | new.counts
        },
    }


def has_differences(descriptions: Mapping[str, Any]) -> bool:
    """Tells whether a result of `compare_descriptions` shows any."""
    return (
        any((descriptions["sources"] or {}).values())
        or any(descriptions[part] for part in ("options", "features", "classes", "lookups"))
        or any(counts["old"] != counts["new"] for counts in descriptions["splits"].values())
    )


def _compare_values(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    # Compared as text, since the order within a mapping can matter.
    names = [name for name in {**old, **new} if repr(old.get(name)) != repr(new.get(name))]
    return {name: {"old": old.get(name), "new": new.get(name)} for name in names}


def _compare_classes(old: list[str], new: list[str]) -> dict[str, Any]:
    old_ids, new_ids = ({name: number for number, name in enumerate(each)} for each in (old, new))
    return {
        "added": {name: number for name, number in new_ids.items() if name not in old_ids},
        "removed": {name: number for name, number in old_ids.items() if name not in new_ids},
        "renumbered": {
            name: {"old": number, "new": new_ids[name]}
            for name, number in old_ids.items()
            if new_ids.get(name, number) != number
        },
    }


def _feature_types(dataset: StoredDataset) -> dict[str, str]:
    """Spells each feature's type without its number of classes, which is compared apart."""
    spelled = {}
    for name, (_, feature, lengths) in dataset.leaves.items():
        if multi_hot.stored_classes(feature):
            text = "multi_hot"
        else:
            text = "label" if types.is_label(feature) else types.describe(feature)
        for length in reversed(lengths):
            text = f"list[{text}]" if length is None else f"list[{text}, {length}]"
        spelled[name] = text
    return spelled


def _sources(manifest: Manifest) -> dict[str, list[Fingerprint]]:
    """Returns the sources by their names within their folder, so that a copy of that is equal."""
    sources = [*manifest.sources, *manifest.referenced]
    if isinstance(manifest.source, str):
        is_file = any(source.name == manifest.source for source in sources)
        root = posixpath.dirname(manifest.source) if is_file else manifest.source
    else:
        folders = [source.name.split("/")[:-1] for source in sources if source.stamp is not None]
        root = "/".join(posixpath.commonprefix(folders))
    by_name = collections.defaultdict(list)  # Several tables in memory may have one name.
    for source in sources:
        by_name[source.name.removeprefix(f"{root}/")].append(source)
    return by_name


def _compare_sources(
    old: Mapping[str, list[Fingerprint]], new: Mapping[str, list[Fingerprint]]
) -> dict[str, list[str]]:
    return {
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
        "changed": [name for name in new if name in old and _differ(old[name], new[name])],
    }


def _differ(old: list[Fingerprint], new: list[Fingerprint]) -> bool:
    # In an object store a digest is of a name and a version, so of two places only sizes compare.
    is_copy = old[0].name != new[0].name
    if is_copy and (paths.has_versions(old[0].name) or paths.has_versions(new[0].name)):
        return old[0].size != new[0].size
    return [source.digest for source in old] != [source.digest for source in new]
