"""Moves a batch's boxes or keypoints with its padded images, in NumPy.

`tf/positions.py` does the same in a graph.
"""

from typing import Any

import numpy as np

from shardsmith.errors import DataError
from shardsmith.loading.anchors import LARGEST_FRACTION, WIDTHS, Anchor
from shardsmith.loading.padding_rules import Leaf, Rule


def move_positions(
    values: list[Any], leaf: Leaf, anchor: Anchor, shares: np.ndarray, image_rule: Rule
) -> list[Any]:
    """Returns boxes or keypoints as positions on the padded images.

    Args:
        values: For each example, an array of positions, or nested lists of them.
        leaf: Their feature.
        anchor: Says which kind they are.
        shares: Each image's height and width, divided by those of the padded images.
        image_rule: How the images are padded.

    Raises:
        DataError: If the values are not positions from 0 to 1.
    """
    move_array = _move_boxes if anchor.kind == "boxes" else _move_keypoints
    originals = []

    def move(part: Any, scale: np.ndarray, ragged_axes: int) -> Any:
        if len(part) == 0:
            return part
        if ragged_axes > 1:
            return [move(item, scale, ragged_axes - 1) for item in part]
        positions = np.asarray(part, leaf.dtype)
        if positions.shape[-1] not in WIDTHS[anchor.kind]:
            raise DataError(anchor.wrong_form_message())
        originals.append(positions.reshape(-1, positions.shape[-1]))
        shift = 1 - scale if image_rule.pads_left else np.zeros_like(scale)
        return move_array(positions, scale, shift, image_rule.may_cut)

    scales = shares.astype(leaf.dtype)
    moved = [move(*each, leaf.ragged_axes) for each in zip(values, scales, strict=True)]
    has_mixed_widths = len({positions.shape[1] for positions in originals}) > 1
    if has_mixed_widths or (originals and _are_pixels(np.concatenate(originals), anchor.kind)):
        raise DataError(anchor.wrong_form_message())
    return moved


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
