"""Holds the class ids that a build takes over from an earlier dataset."""

import dataclasses
from collections.abc import Iterable
from typing import TypeVar

Class = TypeVar("Class")


@dataclasses.dataclass(frozen=True)
class InheritedClasses:
    """Lists the classes whose ids are taken, each in the order of those ids.

    Attributes:
        labels: The classes of each label, by its path, such as `objects/label`.
        mask_colours: The colours of each mask, as in `#ff0000`. One whose files held ids has none.
    """

    labels: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    mask_colours: dict[str, list[str]] = dataclasses.field(default_factory=dict)


def earlier_first(earlier: Iterable[Class], current: Iterable[Class]) -> list[Class]:
    """Returns all the earlier classes in their places, and then those that are new."""
    return list(dict.fromkeys([*earlier, *current]))
