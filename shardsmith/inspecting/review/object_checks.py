"""Finds suspects among the objects of one image."""

from collections.abc import Iterator
from typing import SupportsIndex

import numpy as np

from shardsmith.inspecting.review.labels import LabelScheme, ObjectSet, mask_extent
from shardsmith.inspecting.review.suspects import Suspect, Suspicion, View

TINY_SIDE = 4  # In pixels.
_TINY_SHARE = 0.05  # Of the image's side. In a very small image, a few pixels are a fair box.
_DOUBLED_OVERLAP = 0.9  # As intersection over union.
_LEAST_MASK_OVERLAP = 0.5
SLACK_PIXELS = 2  # Rounding moves an edge by less.
_KEYPOINT_MARGIN = 0.25  # Of the box's longer side.
_ROWS_COMPARED_AT_ONCE = 256


class ObjectChecks:
    """Checks one set of objects of one example."""

    def __init__(
        self, scheme: LabelScheme, view: View, objects: ObjectSet, size: tuple[int, ...]
    ) -> None:
        self._scheme = scheme
        self._view = view
        self._objects = objects
        self._size = np.array(size)
        self._corners = objects.corners * (size * 2)  # In pixels.
        self._sides = objects.sides(size)

    def suspects(self) -> Iterator[Suspect]:
        """Yields the suspects of every kind."""
        if self._scheme.objects[self._view.feature].box:
            yield from self._doubled_boxes()
            yield from self._tiny_boxes()
            yield from self._outside_boxes()
            yield from self._masks_off_their_boxes()
            yield from self._keypoints_off_their_boxes()

    def _doubled_boxes(self) -> Iterator[Suspect]:
        """Yields each box that lies on an earlier one."""
        rows = np.arange(len(self._corners))
        is_crowd, class_ids = self._objects.is_crowd, self._objects.class_ids
        for start in rows[::_ROWS_COMPARED_AT_ONCE]:
            later = rows[start : start + _ROWS_COMPARED_AT_ONCE, None]
            overlaps = _overlap(self._corners[later], self._corners)
            overlaps *= (rows < later) & (is_crowd[later] == is_crowd)
            for offset in np.flatnonzero(overlaps.max(axis=1) >= _DOUBLED_OVERLAP):
                first, second = overlaps[offset].argmax(), start + offset
                overlap = overlaps[offset, first]
                is_one_class = class_ids[first] == class_ids[second]
                kind = Suspicion.DOUBLED_BOX if is_one_class else Suspicion.TWO_CLASSES
                reason = f"and {self._name(second)} overlap by {overlap:.0%}"
                yield self._suspect(kind, reason, overlap, first, second)

    def _tiny_boxes(self) -> Iterator[Suspect]:
        least = np.minimum(TINY_SIDE, _TINY_SHARE * self._size)
        for row in np.flatnonzero((self._sides.round(2) < least).any(axis=1)):
            height, width = self._sides[row].round(1)
            reason = f"is {width:g} by {height:g} pixels"
            yield self._suspect(Suspicion.TINY_BOX, reason, -height * width, row)

    def _outside_boxes(self) -> Iterator[Suspect]:
        excess = np.c_[-self._corners[:, :2], self._corners[:, 2:] - self._size].max(axis=1)
        for row in np.flatnonzero(excess > SLACK_PIXELS):
            reason = f"reaches {excess[row]:,.0f} pixels past the edge"
            yield self._suspect(Suspicion.OUTSIDE_BOX, reason, excess[row], row)

    def _masks_off_their_boxes(self) -> Iterator[Suspect]:
        for row, mask in self._objects.masks.items():
            extent = mask_extent(mask) * np.tile(self._size, 2)
            overlap = float(_overlap(extent, self._corners[row]))
            is_near = np.abs(extent - self._corners[row]).max() <= SLACK_PIXELS
            if not extent.any():
                yield self._suspect(Suspicion.MASK_OFF_BOX, "has an empty mask", -1, row)
            elif overlap < _LEAST_MASK_OVERLAP and not is_near:
                reason = f"has a mask whose bounds overlap its box by {overlap:.0%}"
                yield self._suspect(Suspicion.MASK_OFF_BOX, reason, -overlap, row)

    def _keypoints_off_their_boxes(self) -> Iterator[Suspect]:
        """Looks at visible keypoints only, since a box may leave out what is hidden."""
        keypoints, layout = self._objects.keypoints, self._objects.layout
        if not layout or not keypoints.size:
            return
        points = keypoints[..., :2] * self._size
        beyond = np.maximum(
            self._corners[:, None, :2] - points, points - self._corners[:, None, 2:]
        )
        distances = np.where(keypoints[..., 2] > 1, beyond.max(axis=2), 0)
        margins = _KEYPOINT_MARGIN * self._sides.max(axis=1) + SLACK_PIXELS
        for row in np.flatnonzero(distances.max(axis=1) > margins):
            point = distances[row].argmax()
            distance = distances[row, point]
            reason = f"has {layout.names[point]} {distance:,.0f} pixels outside its box"
            yield self._suspect(Suspicion.KEYPOINT_OFF_BOX, reason, distance / margins[row], row)

    def _suspect(
        self, kind: Suspicion, reason: str, weight: float, *rows: SupportsIndex
    ) -> Suspect:
        """Returns a suspect, whose reason begins with the class of its first object."""
        view = self._view._replace(focus=tuple(map(int, rows)))
        return Suspect(kind, f"{self._name(view.focus[0])} {reason}", (view,), float(weight))

    def _name(self, row: int) -> str:
        return self._scheme.class_name(self._view.feature, self._objects.class_ids[row])


def _overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns the intersection over union of boxes, whose other axes broadcast."""
    shared = np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(
        first[..., :2], second[..., :2]
    )
    intersection = shared.clip(0).prod(axis=-1)
    areas = [(each[..., 2:] - each[..., :2]).prod(axis=-1) for each in (first, second)]
    return intersection / np.maximum(areas[0] + areas[1] - intersection, 1e-9)
