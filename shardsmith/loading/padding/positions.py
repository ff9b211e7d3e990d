"""Moves a batch's boxes or keypoints with its padded images, and converts them, in NumPy.

`tf/positions.py` does the same in a graph.
"""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from shardsmith.errors import DataError
from shardsmith.loading.columns import FlatColumn
from shardsmith.loading.padding.anchors import LARGEST_FRACTION, WIDTHS, Anchor
from shardsmith.loading.padding.box_format import Conversion
from shardsmith.loading.padding.rules import Rule


def move_positions(
    column: FlatColumn, anchor: Anchor, bounds: np.ndarray, shares: np.ndarray, image_rule: Rule
) -> FlatColumn:
    """Returns boxes or keypoints as positions on the padded images.

    Args:
        column: The positions.
        anchor: Says which kind they are.
        bounds: The first example of each batch, and the end of the last.
        shares: For each example of those batches, its image's height and width, divided by those
            of the padded images.
        image_rule: How the images are padded.

    Raises:
        DataError: If the values are not positions from 0 to 1.
    """
    move = _move_boxes if anchor.kind == "boxes" else _move_keypoints

    def moved(positions: np.ndarray, scale: np.ndarray) -> np.ndarray:
        shift = 1 - scale if image_rule.pads_left else np.zeros_like(scale)
        return move(positions, scale, shift, image_rule.may_cut)

    return _changed(column, anchor, bounds, shares, moved)


def convert_positions(
    column: FlatColumn, conversion: Conversion, bounds: np.ndarray, sizes: np.ndarray
) -> FlatColumn:
    """Returns boxes or keypoints in another format, given the size that 1 is in each example."""
    convert = functools.partial(conversion.apply, concatenate=np.concatenate)
    return _changed(column, conversion.anchor, bounds, sizes, convert)


def _changed(
    column: FlatColumn,
    anchor: Anchor,
    bounds: np.ndarray,
    scales: np.ndarray,
    change: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> FlatColumn:
    """Checks positions, and calls a function with a row for each, and its example's scale."""
    values = column.values.copy()
    edges = np.arange(bounds[0], bounds[-1] + 1)
    for offsets in column.offsets:
        last_axis_offsets = offsets[edges[0] : edges[-1] + 1]
        edges = offsets[edges]
    if edges[0] == edges[-1]:
        return column

    widths = {values.shape[-1]} if values.ndim > 1 else set(np.diff(last_axis_offsets)) - {0}
    width = widths.pop()
    if widths or width not in WIDTHS[anchor.kind]:
        raise DataError(anchor.wrong_form_message())
    positions = values[edges[0] : edges[-1]].reshape(-1, width)
    edges = (edges - edges[0]) * math.prod(values.shape[1:]) // width
    for start, stop in itertools.pairwise(edges[bounds - bounds[0]]):
        if _are_pixels(positions[start:stop], anchor.kind):
            raise DataError(anchor.wrong_form_message())

    scale = np.repeat(scales.astype(values.dtype), np.diff(edges), axis=0)
    positions[:] = change(positions, scale)
    return FlatColumn(values, column.offsets)


def _move_boxes(
    boxes: np.ndarray, scale: np.ndarray, shift: np.ndarray, may_cut: bool
) -> np.ndarray:
    moved = boxes * np.tile(scale, 2) + np.tile(shift, 2)
    is_empty = (boxes == 0).all(axis=-1)  # A box of zeros stands for no box.
    if may_cut:
        is_empty |= ((moved[..., :2] >= 1) | (moved[..., 2:] <= 0)).any(axis=-1)
        moved = moved.clip(0, 1)
    return np.where(is_empty[..., None], 0, moved)


def _move_keypoints(
    keypoints: np.ndarray, scale: np.ndarray, shift: np.ndarray, may_cut: bool
) -> np.ndarray:
    points = keypoints[..., :2] * scale + shift
    visibility = keypoints[..., 2:]
    if may_cut:
        is_cut_off = ((points < 0) | (points > 1)).any(axis=-1, keepdims=True)
        visibility = np.where(is_cut_off, 0, visibility)
    return np.concatenate([points, visibility], axis=-1)


def _are_pixels(positions: np.ndarray, kind: str) -> bool:
    if kind == "boxes":
        return bool((positions > LARGEST_FRACTION).any())
    # A crop may have left some points far outside, so it takes a batch with none in view.
    points, visibility = positions[:, :2], positions[:, 2:]
    is_far = (points > LARGEST_FRACTION).all(axis=1) & (visibility > 0).all(axis=1)
    is_in_view = ((points > 0) & (points < 1)).all(axis=1)
    return bool(is_far.any() and not is_in_view.any())
