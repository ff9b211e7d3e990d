"""Walks the dicts and tuples that examples are made of."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from shardsmith.errors import DataError, suggestion

Place: TypeAlias = tuple[str | int, ...]  # Keys and positions, from the outside in.


def leaves(structure: Any, place: Place = ()) -> dict[Place, Any]:
    if not isinstance(structure, Mapping | tuple):
        return {place: structure}
    parts = structure.items() if isinstance(structure, Mapping) else enumerate(structure)
    return {at: leaf for key, part in parts for at, leaf in leaves(part, (*place, key)).items()}


def rebuilt(structure: Any, outputs: Callable[[Place, Any], dict[str, Any]], at: Place = ()) -> Any:
    """`outputs` gives what stands for a leaf, by the suffix of its name: "" for the leaf itself.

    A leaf of a tuple has no name, so with companions it becomes a dict in which it is "value".
    """
    if isinstance(structure, tuple):
        parts = [rebuilt(part, outputs, (*at, index)) for index, part in enumerate(structure)]
        return getattr(type(structure), "_make", tuple)(parts)
    if not isinstance(structure, Mapping):
        found = outputs(at, structure)
        return found[""] if len(found) == 1 else {f"value{end}": found[end] for end in found}
    result = {}
    for key, part in structure.items():
        is_leaf = not isinstance(part, Mapping | tuple)
        found = outputs((*at, key), part) if is_leaf else {"": rebuilt(part, outputs, (*at, key))}
        for end, value in found.items():
            if end and f"{key}{end}" in structure:
                raise DataError(f"The feature {key}{end} exists already. Leave {key!r} out of it.")
            result[f"{key}{end}" if end else key] = value
    return result


def name_of(place: Place) -> str:
    return "/".join(map(str, place)) or "value"


def places_named(name: str | int, places: Mapping[Place, Any], option: str) -> list[Place]:
    """A feature, or all those in a record. The position in an outer tuple may be left out."""

    def names(place: Place) -> list[str]:
        inner = place[1:] if place and isinstance(place[0], int) else ()
        starts = [whole[:stop] for whole in (place, inner) for stop in range(1, len(whole) + 1)]
        return [*map(name_of, starts)] or [name_of(place)]

    if found := [place for place in places if str(name) in names(place)]:
        return found
    known = dict.fromkeys(each for place in places for each in names(place))
    raise DataError(f"{option}: there is no feature {name!r}. {suggestion(str(name), known)}")
