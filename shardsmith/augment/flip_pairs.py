"""Works out which keypoints swap places in a mirror, as a left eye and a right eye do."""

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import tensorflow as tf

from shardsmith.augment.tensors import require
from shardsmith.errors import DataError, short_repr, suggestion
from shardsmith.schema.keypoints import KeypointLayout

Pairs: TypeAlias = Sequence[Sequence[int | str]]
FlipPairs: TypeAlias = Pairs | Mapping[Any, Pairs]


def flipped_keypoints(
    flip_pairs: FlipPairs | None, layouts: Mapping[str, KeypointLayout | None]
) -> dict[str, tuple[int, ...]]:
    """Returns what each keypoint becomes in a mirror, for the targets of which that is known.

    Args:
        flip_pairs: What the user gave: pairs for all the targets, or for some by their names.
        layouts: For each target of keypoints, what the dataset declares of it, or None.
    """
    if isinstance(flip_pairs, Mapping):
        given = {str(name): pairs for name, pairs in flip_pairs.items()}
    else:
        given = {} if flip_pairs is None else dict.fromkeys(layouts, flip_pairs)
    if flip_pairs and not layouts:
        raise DataError("flip_pairs needs a target of the kind 'keypoints'. Name it in targets.")
    flipped = {
        name: tuple(layout.flipped) for name, layout in layouts.items() if layout and layout.flipped
    }
    for name, pairs in given.items():
        if name not in layouts:
            hint = suggestion(name, layouts)
            raise DataError(f"flip_pairs: {name!r} is no target of keypoints. {hint}")
        layout = layouts[name]
        flipped[name] = _as_permutation(pairs, layout.names if layout else ())
    return flipped


def check_count(name: str, flipped: Sequence[int], keypoints: tf.Tensor) -> None:
    """Refuses keypoints that lack one which a pair names. A list may be empty."""
    if isinstance(keypoints, tf.RaggedTensor) and keypoints.flat_values.shape.rank == 2:
        counts = keypoints.nested_row_lengths()[-1]
    else:
        counts = keypoints.shape[-2] or tf.shape(keypoints)[-2]
    is_enough = tf.equal(counts, 0) | tf.greater_equal(counts, len(flipped))
    require(tf.reduce_all(is_enough), too_few_message(name, flipped))


def too_few_message(name: str, flipped: Sequence[int]) -> str:
    """Returns the error for a pair that names a keypoint which is not there."""
    return (
        f"flip_pairs names keypoint {len(flipped) - 1}, and {name!r} has too few for that. "
        "Count the keypoints from 0."
    )


def _as_permutation(pairs: Pairs, names: Sequence[str]) -> tuple[int, ...]:
    """Returns the partner of each keypoint, up to the last that has one."""
    if not isinstance(pairs, Iterable) or not all(map(_is_pair, pairs)):
        raise DataError(
            "flip_pairs lists the keypoints that swap, two by two, as in [(1, 2), (3, 4)], not "
            f"{short_repr(pairs)}."
        )
    partners: dict[int, int] = {}
    for pair in pairs:
        one, other = (_number_of(keypoint, names) for keypoint in pair)
        if partners.setdefault(one, other) != other or partners.setdefault(other, one) != one:
            raise DataError(f"flip_pairs: a keypoint of {tuple(pair)} is in another pair too.")
    return tuple(partners.get(number, number) for number in range(max(partners, default=-1) + 1))


def _is_pair(pair: Any) -> bool:
    return isinstance(pair, Iterable) and not isinstance(pair, str) and len(list(pair)) == 2


def _number_of(keypoint: int | str, names: Sequence[str]) -> int:
    if keypoint in names:
        return names.index(keypoint)
    if isinstance(keypoint, numbers.Integral) and keypoint >= 0:
        return int(keypoint)
    hint = suggestion(str(keypoint), names) if names else "Give its number, counting from 0."
    raise DataError(f"flip_pairs: there is no keypoint {keypoint!r}. {hint}")
