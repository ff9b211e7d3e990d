"""Checks the keypoints of objects, and gives them the stored form: y, x and visibility."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.layouts.box_checks import Canvases
from shardsmith.options import Options

_VISIBILITIES = (0, 1, 2)
_POINT_BYTES = 24


class CheckedKeypoints(NamedTuple):
    """Holds keypoints as they are stored, and what was found, with a row for each object.

    Attributes:
        values: The points. Those that are unlabelled, or outside the image, are all zero.
        has_other_count: Whether an object has too few or too many.
        is_malformed: Whether it has an unknown visibility, or a labelled point with no place.
        outside_counts: How many of its labelled points lie outside the image.
    """

    values: np.ndarray
    has_other_count: np.ndarray
    is_malformed: np.ndarray
    outside_counts: np.ndarray

    def faults(self, options: Options) -> Iterator[tuple[np.ndarray, str]]:
        """Yields the objects that have each fault, and its reason."""
        yield self.has_other_count, f"it does not have {self.values.shape[1]} keypoints. Mend it."
        yield self.is_malformed, "a keypoint needs x, y and a visibility of 0, 1 or 2. Mend it."
        if options.outside_boxes == "error":
            reason = "a keypoint is outside the image. Mend it, or set outside_boxes to clip."
            yield self.outside_counts > 0, reason


def check_keypoints(
    lists: pa.Array, count: int, in_pixels: bool, canvases: Canvases
) -> CheckedKeypoints:
    """Checks lists of x, y and visibility, each of which should have `count` points or none."""
    parts = [
        _check_stripe(lists[rows], count, in_pixels, canvases.take(rows))
        for rows in canvases.stripes(count * _POINT_BYTES)
    ]
    return CheckedKeypoints(*map(np.concatenate, zip(*parts, strict=True)))


def _check_stripe(
    lists: pa.Array, count: int, in_pixels: bool, canvases: Canvases
) -> CheckedKeypoints:
    lengths = arrays.to_numpy(pc.list_value_length(lists).fill_null(0))
    is_whole = lengths == 3 * count
    stated = np.zeros((len(lists), count, 3))
    stated[is_whole] = arrays.to_numpy(lists.filter(is_whole).flatten()).reshape(-1, count, 3)

    visibility = stated[..., 2]
    points = canvases.fractions(stated[..., :2], in_pixels)
    is_labelled = visibility != 0
    has_no_place = is_labelled & np.isnan(points).any(axis=2)
    is_outside = is_labelled & ((points < 0) | (points > 1)).any(axis=2)

    values = np.dstack([canvases.upright(points), visibility]).astype(np.float32)
    values[~is_labelled | is_outside] = 0
    return CheckedKeypoints(
        values,
        has_other_count=~is_whole & (lengths > 0),
        is_malformed=(has_no_place | ~np.isin(visibility, _VISIBILITIES)).any(axis=1),
        outside_counts=is_outside.sum(axis=1),
    )
