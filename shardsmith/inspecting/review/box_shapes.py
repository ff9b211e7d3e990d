"""Sums up the sizes, the shapes and the places of boxes."""

import numpy as np

from shardsmith.inspecting.accumulators import Histogram
from shardsmith.inspecting.review.labels import ObjectSet
from shardsmith.inspecting.review.suspects import View

_CELLS = 20  # Along each side of a density map.
_RATIOS = 2 ** np.linspace(-3, 3, 25)  # Of width to height. The outer bins take the rest too.
_COCO_SIZES = (32, 96)  # COCO's evaluation parts small, medium and large objects here.
_MOST_EMPTY_KEPT = 10


class BoxShapes:
    """Gathers figures on one set of objects, example by example.

    Attributes:
        sizes: The side of a square of each box's area, in pixels.
        by_coco_size: How many boxes are small, medium and large.
        by_sides: How many have each height and width, as shares of the image's.
        by_centre: How many have their centre in each cell of the image.
        empty_count: How many images have no objects.
        empty_views: The first of those.
    """

    def __init__(self) -> None:
        self.sizes = Histogram()
        self.by_coco_size = np.zeros(len(_COCO_SIZES) + 1, int)
        self.by_sides = np.zeros((_CELLS, _CELLS), int)
        self.by_centre = np.zeros((_CELLS, _CELLS), int)
        self.empty_count = 0
        self.empty_views: list[View] = []
        self._by_ratio = np.zeros(len(_RATIOS), int)

    def add(self, view: View, objects: ObjectSet, image_size: tuple[int, ...]) -> None:
        """Adds the objects of one example."""
        if not len(objects.corners):
            self.empty_count += 1
            self.empty_views = [*self.empty_views, view][:_MOST_EMPTY_KEPT]
            return
        heights, widths = objects.sides(image_size).clip(1e-3).T
        sizes = np.sqrt(heights * widths).round(2)
        self.sizes.add(sizes.astype(np.int64))
        np.add.at(self.by_coco_size, np.digitize(sizes, _COCO_SIZES), 1)
        np.add.at(self._by_ratio, np.digitize((widths / heights).round(3), _RATIOS[1:]), 1)
        starts, ends = objects.corners[:, :2], objects.corners[:, 2:]
        np.add.at(self.by_sides, _cells(ends - starts), 1)
        np.add.at(self.by_centre, _cells((starts + ends) / 2), 1)

    def ratios(self) -> dict[float, int]:
        """Returns how many boxes have each ratio of width to height, by the start of its bin."""
        return dict(zip(_RATIOS.tolist(), self._by_ratio.tolist(), strict=True))


def _cells(shares: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple((shares * _CELLS).clip(0, _CELLS - 1).astype(int).T)
