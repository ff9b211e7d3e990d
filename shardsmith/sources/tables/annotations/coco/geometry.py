"""Turns the boxes, outlines and keypoints of COCO's annotations into their neutral form."""

from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core.arrays import fields_of, nest, offsets_of, struct_array, to_numpy, unnest
from shardsmith.schema.keypoints import KeypointLayout
from shardsmith.sources.tables.annotations.coco.categories import Category, places_in
from shardsmith.sources.tables.annotations.model import SHAPE

Items: TypeAlias = Mapping[str, pa.Array]  # Some annotations, as a column for each key.


def lengths(lists: pa.Array) -> np.ndarray:
    """Returns the length of each list, which is 0 for a null."""
    return to_numpy(pc.list_value_length(lists).fill_null(0))


def corners(items: Items) -> np.ndarray:
    """Returns each box's left, top, right and bottom, or NaN if nothing says where it is.

    An annotation with no `bbox` gets the box around its polygons, or else around its keypoints.
    """
    sizes = lengths(items["bbox"])
    boxes = np.full((len(sizes), 4), np.nan)
    stated = to_numpy(items["bbox"].filter(sizes == 4).flatten()).reshape(-1, 4)
    boxes[sizes == 4] = np.hstack([stated[:, :2], stated[:, :2] + stated[:, 2:]])
    unstated = np.flatnonzero(sizes == 0)
    if len(unstated):
        around_polygons = _around(*_polygon_points(items["segmentation"], unstated), len(sizes))
        around_keypoints = _around(*_labelled_points(items["keypoints"], unstated), len(sizes))
        around = np.where(np.isnan(around_polygons), around_keypoints, around_polygons)
        boxes[unstated] = around[unstated]
    return boxes


def _polygon_points(outlines: pa.Array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the x and y of each corner of these rows' polygons, and its row."""
    chosen = outlines.take(rows)
    return _points(chosen.flatten(), np.repeat(rows, lengths(chosen)), 2)


def _labelled_points(keypoints: pa.Array, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points, owners = _points(keypoints.take(rows), rows, 3)
    is_labelled = points[:, 2] > 0
    return points[is_labelled, :2], owners[is_labelled]


def _points(lists: pa.Array, rows: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    sizes = lengths(lists)
    is_whole = sizes % width == 0
    points = to_numpy(lists.filter(is_whole).flatten()).reshape(-1, width)
    return points, np.repeat(rows[is_whole], sizes[is_whole] // width)


def _around(points: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    boxes = np.full((4, count), np.nan)
    for axis in (0, 1):
        np.fmin.at(boxes[axis], rows, points[:, axis])
        np.fmax.at(boxes[axis + 2], rows, points[:, axis])
    return boxes.T


def shapes(items: Items) -> pa.Array:
    """Returns each annotation's outline as a `SHAPE`, or null if it has none."""
    polygons = items["segmentation"]
    runs = fields_of(items["run_lengths"])
    offsets, each_polygon = unnest(polygons)
    # Exporters write both [] and [[]] for an object that has only a box.
    has_polygons = np.diff(offsets_of(lengths(each_polygon))[offsets]) > 0
    has_runs = to_numpy(runs["counts"].is_valid()) | to_numpy(runs["packed"].is_valid())
    fields = {
        "polygons": nest(offsets, each_polygon, pa.array(~has_polygons)),
        "run_lengths": runs["counts"],
        "packed_run_lengths": runs["packed"],
    }
    return struct_array(fields, pa.array(~has_polygons & ~has_runs)).cast(SHAPE)


def keypoints(
    items: Items, categories: Mapping[int, Category], layout: KeypointLayout
) -> tuple[pa.Array, np.ndarray]:
    """Puts each annotation's keypoints in their places in a layout, where the rest are unlabelled.

    Returns:
        The lists of x, y and visibility, and which annotations have the wrong number of them.
    """
    sizes = lengths(items["keypoints"])
    labels = to_numpy(items["category_id"].fill_null(-1))
    is_placed = np.zeros(len(sizes), bool)
    placed = np.zeros((len(sizes), len(layout.names), 3))
    for label in np.unique(labels[sizes > 0]).tolist():
        places = list(range(len(layout.names)))
        if label in categories and categories[label].keypoints:
            places = places_in(layout.names, categories[label])
        fits = (labels == label) & (sizes == 3 * len(places))
        values = to_numpy(items["keypoints"].filter(fits).flatten())
        placed[np.flatnonzero(fits)[:, None], places] = values.reshape(-1, len(places), 3)
        is_placed |= fits
    offsets = offsets_of(is_placed * placed.shape[1] * 3)
    numbers = pa.array(placed[is_placed].ravel()).cast(pa.float32())  # As they will be stored.
    return nest(offsets, numbers, pa.array(~is_placed)), (sizes > 0) & ~is_placed


def box_faults(items: Items, boxes: np.ndarray) -> Iterator[tuple[np.ndarray, str]]:
    """Yields each way in which a box may be unreadable, and which annotations it holds for."""
    sizes = lengths(items["bbox"])
    yield (sizes != 4) & (sizes != 0), "its bbox is not four numbers: x, y, width and height."
    yield (sizes == 0) & np.isnan(boxes[:, 0]), "it has no bbox. Give it x, y, width and height."
    rotations = to_numpy(fields_of(items["attributes"])["rotation"].fill_null(0))
    yield rotations % 180 != 0, "its box has a rotation, which cannot be stored. Make it upright."


def has_other_size(items: Items, image_sizes: np.ndarray) -> np.ndarray:
    """Tells for each annotation whether its run lengths state another size than its image does."""
    stated = fields_of(items["run_lengths"])["size"]
    is_stated = lengths(stated) == 2
    sizes = np.zeros_like(image_sizes)
    sizes[is_stated] = to_numpy(stated.filter(is_stated).flatten()).reshape(-1, 2)
    return is_stated & ((sizes != image_sizes) & (image_sizes > 0)).any(axis=1)
