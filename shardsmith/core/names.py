"""Matches names as people type them: in any letter case or Unicode form, with stray spaces."""

import collections
import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import TypeVar

Value = TypeVar("Value")

VALID_SUFFIX = "_valid"  # Of the mask that `FillNaN` puts beside a feature.
PLACES_IN_FILES = ("tile_row", "tile_column", "clip_start")  # The features that locate a cut.
SPLIT_WORDS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "dev": "validation",
    "test": "test",
    "testing": "test",
}
_LABEL_NAME = re.compile(r"(?<![a-z])(labels?|class(es)?|tags?|categor(y|ies))(_ids?)?$")
_BOX_NAME = re.compile(r"(?<![a-z])b?box(es)?$")
_KEYPOINT_NAME = re.compile(r"(?<![a-z])(keypoints?|points|landmarks?|joints|corners)$")


def fold_name(name: str) -> str:
    """Returns the form of a name that all its spellings share."""
    lower_case = unicodedata.normalize("NFKC", str(name)).casefold()
    return " ".join(lower_case.split())


def resolve_name(name: str, known: Collection[str]) -> str:
    """Returns the one known name that `name` stands for, or else `name` itself."""
    if name in known:
        return name
    folded = fold_name(name)
    matches = [candidate for candidate in known if fold_name(candidate) == folded]
    return matches[0] if len(matches) == 1 else name


def with_resolved_keys(given: Mapping[str, Value], known: Collection[str]) -> dict[str, Value]:
    """Returns a mapping with each key spelled as the known name that it stands for."""
    return {resolve_name(name, known): value for name, value in given.items()}


def is_chosen(path: str, columns: Collection[str] | None) -> bool:
    """Tells whether `columns` keeps a feature, by its path, its own name or what holds it."""
    return not columns or not {path, *path.split("/")}.isdisjoint(map(fold_name, columns))


def lookalikes(names: Collection[str]) -> list[list[str]]:
    """Returns the groups of names that differ only in letter case, Unicode form or spaces."""
    folded = list(map(fold_name, names))
    if len(set(folded)) == len(folded):  # This spares a million classes a list each.
        return []
    groups = collections.defaultdict(list)
    for name, key in zip(names, folded, strict=True):
        groups[key].append(name)
    return [group for group in groups.values() if len(group) > 1]


def is_named_as_labels(name: str) -> bool:
    """Tells whether a feature has a name such as `labels`, `ner_tags` or `objects/class_id`."""
    return bool(_LABEL_NAME.search(name.lower()))


def positions_named(name: str) -> str | None:
    """Returns "boxes" or "keypoints" for a feature with a name such as `bbox` or `landmarks`."""
    if _BOX_NAME.search(name.lower()):
        return "boxes"
    return "keypoints" if _KEYPOINT_NAME.search(name.lower()) else None
