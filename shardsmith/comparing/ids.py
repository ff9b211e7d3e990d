"""Chooses the features that tell which example of one dataset is which of another."""

from collections.abc import Sequence

from shardsmith.comparing.stored_dataset import StoredDataset
from shardsmith.comparing.stored_features import SharedFeatures
from shardsmith.core.names import PLACES_IN_FILES, resolve_name
from shardsmith.errors import DataError, suggestion
from shardsmith.schema.types import features

FILE_NAMES = ("file_name", "image/filename")  # Ours, and that of TFDS's own datasets.


def find_id(old: StoredDataset, new: StoredDataset, shared: SharedFeatures) -> list[str]:
    """Returns the features that make up an example's id, which are none if it has no id."""
    usable = _usable(shared)
    candidates = [[name] for name in (new.options.get("id_column"), old.options.get("id_column"))]
    candidates += [[name] for name in ("id", *FILE_NAMES)]
    if groups := new.options.get("group_by"):
        candidates.insert(0, [groups] if isinstance(groups, str) else groups)
    for names in candidates:
        found = [resolve_name(name or "", usable) for name in names]
        if all(name in usable for name in found):
            return found + [name for name in PLACES_IN_FILES if name in usable]
    return []


def check_id(names: Sequence[str], shared: SharedFeatures) -> list[str]:
    """Returns the features that the user named as the id, as the datasets spell them."""
    usable = _usable(shared)
    found = [resolve_name(name, usable) for name in names]
    for name in found:
        if name not in usable:
            hint = suggestion(name, usable) if usable else "Leave --id out."
            raise DataError(
                f"--id: {name!r} is no text, label or integer that both datasets have. {hint}"
            )
    return found


def may_be_renamed(dataset: StoredDataset, id_names: Sequence[str]) -> bool:
    """Tells whether ids are names of files, which change when a file goes to another folder."""
    has_files = any(
        isinstance(feature, features.Image | features.Audio)
        for _, feature, _ in dataset.leaves.values()
    )
    return bool(id_names) and (has_files or id_names[0] in FILE_NAMES)


def _usable(shared: SharedFeatures) -> list[str]:
    return [name for name, feature in shared.old.items() if feature.is_spelled]
