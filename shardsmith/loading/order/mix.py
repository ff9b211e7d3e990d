"""Interleaves several datasets in fixed proportions."""

import math
import numbers
from collections.abc import Collection, Sequence
from fractions import Fraction

import numpy as np
import tensorflow_datasets as tfds

from shardsmith.core.structure import Place, name_of
from shardsmith.errors import DataError, short_repr
from shardsmith.loading.features.leaves import Leaf, describe_features
from shardsmith.loading.order.streams import Source, Stream
from shardsmith.schema.leaf_features import leaf_features

_LARGEST_DENOMINATOR = 1 << 30  # The product of two such numbers fits an int64.


class Mix:
    """Deals positions to two halves of some streams by their weights, and so on within each half.

    After any number of positions, each half has had its share of them to the nearest example.
    An epoch is as long as those of all the streams together.
    """

    def __init__(self, streams: Sequence[Stream], weights: Sequence[float]) -> None:
        self.epoch_size = sum(stream.epoch_size for stream in streams)
        self._middle = middle = len(streams) // 2
        self._left = mix(streams[:middle], weights[:middle])
        self._right = mix(streams[middle:], weights[middle:])
        exact = [Fraction(float(weight)) for weight in weights]
        # This also makes 7/10 of the float nearest to 0.7.
        share = Fraction(sum(exact[:middle]), sum(exact))
        self._left_share = share.limit_denominator(_LARGEST_DENOMINATOR)

    def at(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lefts_before = self._count_lefts(positions)
        is_left = self._count_lefts(positions + 1) > lefts_before
        is_right = ~is_left
        sources, numbers = np.empty((2, len(positions)), np.int64)
        sources[is_left], numbers[is_left] = self._left.at(lefts_before[is_left])
        sources[is_right], numbers[is_right] = self._right.at((positions - lefts_before)[is_right])
        sources[is_right] += self._middle
        return sources, numbers

    def _count_lefts(self, positions: np.ndarray) -> np.ndarray:
        """Returns how many of the positions before each of these go to the left half."""
        lefts, period = self._left_share.as_integer_ratio()
        periods, rest = np.divmod(positions, period)
        return periods * lefts + (rest * lefts + period // 2) // period


def mix(streams: Sequence[Stream], weights: Sequence[float]) -> Stream:
    """Returns a stream that draws from each of these, in proportion to its weight."""
    return streams[0] if len(streams) == 1 else Mix(streams, weights)


def check_weights(sources: Sequence[Source]) -> None:
    """Raises a DataError unless there are sources, and each has a weight above 0."""
    if not sources:
        raise DataError("A mix needs datasets and their weights, as in {'a': 0.7, 'b': 0.3}.")
    for name, _, _, weight in sources:
        is_number = isinstance(weight, numbers.Real) and not isinstance(weight, bool)
        if not (is_number and 0 < weight < math.inf):
            raise DataError(
                f"The weight of {name} must be a number above 0, not {short_repr(weight)}. "
                "To take nothing from a dataset, leave it out of the mix."
            )


def check_features_agree(sources: Sequence[Source], places: Collection[Place] | None) -> None:
    """Raises a DataError if the sources differ in one of these features, or for None in any."""
    first, *others = sources
    for other in others:
        ours, theirs = describe_features(first.features), describe_features(other.features)
        our_classes, their_classes = _class_names(first), _class_names(other)
        for place in ours | theirs if places is None else places:
            mend = "Build them alike, or give columns that leave it out."
            if ours.get(place) != theirs.get(place):
                difference = _describe_leaf(ours.get(place)), _describe_leaf(theirs.get(place))
            elif our_classes.get(place) != their_classes.get(place):
                difference = _describe_classes(our_classes.get(place), their_classes.get(place))
                mend = "Build them with the same class_names, or give columns that leave it out."
            else:
                continue
            raise DataError(
                f"{first.name} and {other.name} cannot be mixed: feature {name_of(place)!r} "
                f"{difference[0]} in the first, and {difference[1]} in the second. {mend}"
            )


def _class_names(source: Source) -> dict[Place, list[str]]:
    return {
        place: feature.names if feature.num_classes else []
        for place, feature, _ in leaf_features(source.features)
        if isinstance(feature, tfds.features.ClassLabel)
    }


def _describe_leaf(leaf: Leaf | None) -> str:
    if leaf is None:
        return "is absent"
    kind = "text" if leaf.dtype == object else leaf.dtype.name
    nesting = " in nested lists" if leaf.ragged_axes else ""
    return f"is {kind} of shape {leaf.shape}{nesting}"


def _describe_classes(ours: list[str] | None, theirs: list[str] | None) -> tuple[str, str]:
    if ours is None or theirs is None:
        return ("is no label", "is a label") if ours is None else ("is a label", "is no label")
    for number, (our_name, their_name) in enumerate(zip(ours, theirs, strict=False)):
        if our_name != their_name:
            return f"has {our_name!r} as class {number}", f"has {their_name!r}"
    return f"has {len(ours):,} classes", f"has {len(theirs):,}"
