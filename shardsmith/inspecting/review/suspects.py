"""Holds what looks like a label error, and keeps the worst of each kind."""

import collections
import enum
from typing import NamedTuple

_MOST_KEPT = 500  # Of each kind.


class Suspicion(enum.Enum):
    """Lists the kinds of suspect, each with its heading. The surest come first."""

    TWO_LABELS = "Copies with different labels"
    TWO_CLASSES = "One box with two classes"
    DOUBLED_BOX = "Doubled boxes"
    TINY_BOX = "Tiny boxes"
    OUTSIDE_BOX = "Boxes outside their image"
    STRAY_VALUE = "Stray mask values"
    MASK_OFF_BOX = "Masks that do not fit their box"
    KEYPOINT_OFF_BOX = "Keypoints far from their box"
    SIMILAR_NAMES = "Classes with nearly the same name"
    LACKING_CLASS = "Classes that a split lacks"
    ODD_SIZE = "Boxes of an odd size for their class"
    TWO_SPLITS = "Identical examples in two splits"
    NEAR_TWO_SPLITS = "Near copies in two splits"
    UNUSED_CLASS = "Classes with no examples"


class View(NamedTuple):
    """Says what a picture is to show.

    Attributes:
        example: The example's number, counted through all the splits that are read.
        feature: The label, the mask or the set of objects that matters.
        focus: The rows of the objects, or the values of the mask, that are to stand out.
    """

    example: int
    feature: str = ""
    focus: tuple[int, ...] = ()


class Suspect(NamedTuple):
    """Describes one likely error. Of two of a kind, the one of more weight is shown first."""

    kind: Suspicion
    reason: str
    views: tuple[View, ...] = ()
    weight: float = 0


class SuspectList:
    """Counts all suspects, and keeps a bounded number of them."""

    def __init__(self) -> None:
        self.counts: collections.Counter[Suspicion] = collections.Counter()
        self._kept: dict[Suspicion, list[Suspect]] = collections.defaultdict(list)

    def add(self, suspect: Suspect) -> None:
        """Counts a suspect, and keeps it until enough worse ones come."""
        self.counts[suspect.kind] += 1
        self._kept[suspect.kind].append(suspect)
        if len(self._kept[suspect.kind]) > 2 * _MOST_KEPT:
            self._kept[suspect.kind] = self.worst(suspect.kind)

    def worst(self, kind: Suspicion) -> list[Suspect]:
        """Returns the suspects of a kind that were kept, from the worst down."""
        return sorted(self._kept[kind], key=lambda suspect: -suspect.weight)[:_MOST_KEPT]
