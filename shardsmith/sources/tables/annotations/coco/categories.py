"""Reads COCO's categories: the names of the classes, and the keypoints that each has."""

import collections
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from shardsmith.errors import bad_file, list_some, short_repr
from shardsmith.schema.keypoints import KeypointLayout
from shardsmith.sources.tables.annotations.coco.items import whole_number


class Category(NamedTuple):
    """Describes one class. Its skeleton counts its keypoints from 0."""

    name: str
    keypoints: tuple[str, ...]
    skeleton: tuple[tuple[int, int], ...]


def read_categories(items: Iterable[Any], file: str) -> dict[int, Category]:
    """Returns the categories in the order of their ids."""
    categories: dict[int, Category] = {}
    for item in items:
        try:
            id_, category = whole_number(item["id"]), _category(item)
        except (KeyError, TypeError, ValueError, OverflowError):
            raise bad_file(
                file,
                f"the category {short_repr(item)} cannot be read. Give it a whole number as its "
                "id, a name, and for any keypoints a list of names and pairs of their numbers.",
            ) from None
        if categories.setdefault(id_, category) != category:
            names = list_some([categories[id_].name, category.name])
            raise bad_file(file, f"the categories {names} have the id {id_}. Give each its own.")
    return dict(sorted(categories.items()))


def _category(item: dict[str, Any]) -> Category:
    name, keypoints = item["name"], item.get("keypoints") or []
    if not isinstance(name, str | int) or not isinstance(keypoints, list):
        raise TypeError(item)
    pairs = [(whole_number(a), whole_number(b)) for a, b in item.get("skeleton") or ()]
    first = 0 if any(0 in pair for pair in pairs) else 1  # COCO counts from 1, and some from 0.
    skeleton = [(a - first, b - first) for a, b in pairs]
    # A line to a keypoint that was deleted is only a matter of drawing.
    drawable = [pair for pair in skeleton if min(pair) >= 0 and max(pair) < len(keypoints)]
    return Category(str(name), tuple(map(str, keypoints)), tuple(drawable))


def shared_layout(categories: Sequence[Category]) -> KeypointLayout | None:
    """Returns a layout with the keypoints of all the categories. Those of one name are one."""
    names = list(dict.fromkeys(name for each in categories for name in _keypoint_names(each)))
    skeleton: dict[tuple[int, int], None] = {}
    for category in categories:
        places = places_in(names, category)
        skeleton |= dict.fromkeys((places[a], places[b]) for a, b in category.skeleton)
    return KeypointLayout(names, skeleton=list(skeleton)) if names else None


def places_in(names: Sequence[str], category: Category) -> list[int]:
    """Returns where each keypoint of a category is among the names of a layout."""
    return [names.index(name) for name in _keypoint_names(category)]


def _keypoint_names(category: Category) -> list[str]:
    """Returns a category's keypoints, with a number added to any name that it repeats."""
    counts: collections.Counter[str] = collections.Counter()
    names = []
    for name in category.keypoints:
        counts[name] += 1
        names.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return names
