"""Declares that a tensor holds keypoints, and what they are.

TFDS has no feature for keypoints, so the declaration travels in the tensor's `doc`. That puts it in
features.json, and plain TFDS keeps it.
"""

import dataclasses
import json
import re
from collections.abc import Sequence

import numpy as np

from shardsmith.errors import DataError
from shardsmith.schema.types import Feature, features

_MARK = "y and x from 0 to 1, and visibility"  # As the `value_range` of a doc, this marks it.
_VERSION = 1

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_A-Za-z]+")
_OTHER_SIDE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_JOINED_SIDE = re.compile(r"^(left|right)(?=.)")  # As in "lefteye".


@dataclasses.dataclass(frozen=True)
class KeypointLayout:
    """Describes the keypoints that each object has.

    Attributes:
        names: The name of each keypoint. A source that has none gives their numbers.
        flipped: For each keypoint, the one that it becomes in a mirror, as in YOLO's `flip_idx`.
            If it is not given, it comes from names that pair left and right, or stays None.
        skeleton: The pairs of keypoints that a drawing joins, counted from 0.
    """

    names: Sequence[str]
    flipped: Sequence[int] | None = None
    skeleton: Sequence[Sequence[int]] = ()

    def __post_init__(self) -> None:
        flipped = _flipped_by_names(self.names) if self.flipped is None else tuple(self.flipped)
        if flipped is not None and not _swaps_pairs(flipped, len(self.names)):
            raise DataError(
                f"{list(flipped)} does not say how {len(self.names)} keypoints swap in a mirror. "
                "For each keypoint, give the number of its partner, or its own, counting from 0."
            )
        # As tuples, layouts compare equal whether they were parsed or stored.
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "flipped", flipped)
        object.__setattr__(self, "skeleton", tuple(map(tuple, self.skeleton)))


def keypoints_feature(layout: KeypointLayout) -> Feature:
    """Returns the feature that stores one object's keypoints, as rows of y, x and visibility."""
    text = json.dumps({"version": _VERSION, **dataclasses.asdict(layout)}, ensure_ascii=False)
    doc = features.Documentation(desc=text, value_range=_MARK)
    return features.Tensor(shape=(len(layout.names), 3), dtype=np.float32, doc=doc)


def declared_keypoints(feature: Feature) -> KeypointLayout | None:
    """Returns the layout of a feature that `keypoints_feature` made, and None for any other."""
    if feature.doc.value_range != _MARK:
        return None
    declared = json.loads(feature.doc.desc)
    if declared.pop("version") != _VERSION:
        raise DataError("A later shardsmith wrote this dataset's keypoints. Upgrade shardsmith.")
    return KeypointLayout(**declared)


def _swaps_pairs(flipped: Sequence[int], count: int) -> bool:
    """Tells whether each keypoint has a partner, whose partner it is in turn."""
    numbers = list(range(count))
    if not all(isinstance(each, int) for each in flipped) or sorted(flipped) != numbers:
        return False
    return [flipped[partner] for partner in flipped] == numbers


def _flipped_by_names(names: Sequence[str]) -> tuple[int, ...] | None:
    """Pairs names such as "left_eye" and "right_eye", or returns None if some lack a pair."""
    numbers = {_words(name): number for number, name in enumerate(names)}
    mirrored = [tuple(_OTHER_SIDE.get(word, word) for word in words) for words in numbers]
    if len(numbers) < len(names) or set(mirrored) != set(numbers) or mirrored == list(numbers):
        return None
    return tuple(numbers[words] for words in mirrored)


def _words(name: str) -> tuple[str, ...]:
    spaced = (_JOINED_SIDE.sub(r"\1 ", word.lower()) for word in _WORD.findall(name))
    return tuple(" ".join(spaced).split())
