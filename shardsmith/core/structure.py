"""Walks the nested dicts and tuples that examples are made of."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from shardsmith.errors import DataError, suggestion

# The path to a part of an example: dict keys and tuple positions, from the outside in.
Place: TypeAlias = tuple[str | int, ...]

# Takes a leaf's place and its value. Returns what stands for it, by the suffix of its name:
# "" for the leaf itself, and others, such as "_mask", for companions to put beside it.
Replacer: TypeAlias = Callable[[Place, Any], dict[str, Any]]

_UNNAMED = "value"  # The name of a leaf that is in no dict.


def leaves(structure: Any, place: Place = ()) -> dict[Place, Any]:
    """Returns everything in a structure that is not a dict or a tuple, by its place."""
    if _is_leaf(structure):
        return {place: structure}
    children = structure.items() if isinstance(structure, Mapping) else enumerate(structure)
    by_place = {}
    for key, child in children:
        by_place.update(leaves(child, (*place, key)))
    return by_place


def rebuilt(structure: Any, replace: Replacer, place: Place = ()) -> Any:
    """Returns a copy of a structure in which each leaf is replaced, and may gain companions.

    In a dict, the companion "_mask" of the leaf "tokens" is added as "tokens_mask". A leaf of a
    tuple has no name, so with companions it becomes a dict of "value", "value_mask" and so on.

    Args:
        structure: A leaf, or dicts and tuples of leaves.
        replace: Gives the replacement and the companions of each leaf.
        place: Where `structure` lies within the whole example.

    Raises:
        DataError: If a companion's name is taken.
    """
    if isinstance(structure, Mapping):
        return _rebuild_dict(structure, replace, place)
    if isinstance(structure, tuple):
        return _rebuild_tuple(structure, replace, place)
    by_suffix = replace(place, structure)
    if len(by_suffix) == 1:
        return by_suffix[""]
    return {f"{_UNNAMED}{suffix}": value for suffix, value in by_suffix.items()}


def with_leaves(structure: Any, by_place: Mapping[Place, Any]) -> Any:
    """Returns dicts and tuples of the same form as `structure`, with other leaves."""
    return rebuilt(structure, lambda place, _: {"": by_place[place]})


def nested(by_place: Mapping[Place, Any]) -> Any:
    """Returns nested dicts that have these leaves at these places."""
    if () in by_place:
        return by_place[()]
    structure: dict[Any, Any] = {}
    for place, leaf in by_place.items():
        record = structure
        for key in place[:-1]:
            record = record.setdefault(key, {})
        record[place[-1]] = leaf
    return structure


def unzipped(structure: Any) -> list[Any]:
    """Turns nested dicts of lists, all of one length, into a list of nested dicts."""
    if not isinstance(structure, dict):
        return structure
    rows = zip(*map(unzipped, structure.values()), strict=True)
    return [dict(zip(structure, row, strict=True)) for row in rows]


def name_of(place: Place) -> str:
    """Returns a place as users write it, such as "objects/bbox"."""
    return "/".join(map(str, place)) or _UNNAMED


def places_named(name: str | int, places: Mapping[Place, Any], option: str) -> list[Place]:
    """Returns the place of the feature that a user named, or those of all features in a record.

    Args:
        name: A path such as "objects/bbox". The position in an outer tuple may be left out.
        places: The leaves of an example.
        option: The option in which the name was given, for the error.

    Raises:
        DataError: If nothing has that name.
    """
    matches = [place for place in places if str(name) in _names_covering(place)]
    if matches:
        return matches
    known_names = dict.fromkeys(known for place in places for known in _names_covering(place))
    raise DataError(f"{option}: there is no feature {name!r}. {suggestion(str(name), known_names)}")


def _is_leaf(structure: Any) -> bool:
    return not isinstance(structure, Mapping | tuple)


def _rebuild_dict(structure: Mapping[Any, Any], replace: Replacer, place: Place) -> dict[Any, Any]:
    result = {}
    for key, child in structure.items():
        if not _is_leaf(child):
            result[key] = rebuilt(child, replace, (*place, key))
            continue
        for suffix, value in replace((*place, key), child).items():
            name = f"{key}{suffix}" if suffix else key
            if suffix and name in structure:
                raise DataError(f"The feature {name} exists already. Leave {key!r} out of it.")
            result[name] = value
    return result


def _rebuild_tuple(structure: tuple[Any, ...], replace: Replacer, place: Place) -> tuple[Any, ...]:
    children = [rebuilt(child, replace, (*place, index)) for index, child in enumerate(structure)]
    # Named tuples share no base class, so only this method tells them from other tuples.
    make_tuple = getattr(type(structure), "_make", tuple)
    return make_tuple(children)


def _names_covering(place: Place) -> list[str]:
    """Returns the names that select a leaf: its own, and those of the records around it."""
    if not place:
        return [_UNNAMED]
    paths = [place]
    if isinstance(place[0], int):
        paths.append(place[1:])
    names = []
    for path in paths:
        names += [name_of(path[:depth]) for depth in range(1, len(path) + 1)]
    return names
