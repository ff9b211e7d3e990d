"""Matches names as people type them: in any letter case or Unicode form, with stray spaces."""

import collections
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

Value = TypeVar("Value")


def fold_name(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def resolve_name(name: str, known: Collection[str]) -> str:
    """The one known name that `name` stands for, or else `name` itself."""
    if name in known:
        return name
    matches = [each for each in known if fold_name(each) == fold_name(name)]
    return matches[0] if len(matches) == 1 else name


def with_resolved_keys(given: Mapping[str, Value], known: Collection[str]) -> dict[str, Value]:
    return {resolve_name(name, known): value for name, value in given.items()}


def lookalikes(names: Iterable[str]) -> list[list[str]]:
    groups = collections.defaultdict(list)
    for name in names:
        groups[fold_name(name)].append(name)
    return [group for group in groups.values() if len(group) > 1]
