"""Runs a `Compose` that has a `Mosaic` on columns, as `augment/tiling.py` does on tensors."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf

from shardsmith.augment import Compose
from shardsmith.augment.keyed.arrays import Arrays
from shardsmith.augment.keyed.runtime import trace
from shardsmith.augment.kinds import COORDINATES, PICTURES
from shardsmith.augment.steps.mosaic import TILES
from shardsmith.augment.targets import Targets
from shardsmith.augment.tiling import joined_kinds, one_size_message
from shardsmith.core.arrays import offsets_of, positions_in_runs
from shardsmith.core.structure import Place, name_of, nested
from shardsmith.errors import DataError
from shardsmith.loading.batching import augment_columns
from shardsmith.loading.batching.augmenter import Augmenter
from shardsmith.loading.batching.filling_augmenter import FillingAugmenter
from shardsmith.loading.columns import Columns, FlatColumn, with_offsets
from shardsmith.loading.features.leaves import Leaf

AnyAugmenter: TypeAlias = "Augmenter | MosaicAugmenter | FillingAugmenter"

_PARTNERS = len(TILES) - 1


class MosaicAugmenter:
    """Augments, joins each example with the three before it, and augments again.

    It has the attributes and the methods of `Augmenter`.

    Args:
        first: Runs the steps before the joining.
        kinds: The kind of each feature to join.
        joined: The features after the joining.
        second: Runs the steps after it.
    """

    def __init__(
        self,
        first: Augmenter,
        kinds: Mapping[Place, str],
        joined: Mapping[Place, Leaf],
        second: AnyAugmenter,
    ) -> None:
        self._first = first
        self._kinds = kinds
        self._joined = joined
        self._second = second
        self.leaves: dict[Place, Leaf] = second.leaves
        self.anchors: Any = second.anchors
        self.partners: int = first.partners + _PARTNERS + second.partners
        self.sizes_of = first.sizes_of

    def __call__(self, columns: Columns, positions: np.ndarray, bounds: np.ndarray) -> Columns:
        columns = self._first(columns, positions, bounds)
        rows, bounds = _after_partners(bounds, self._first.partners)
        positions = positions[rows]
        rows, bounds = _after_partners(bounds, _PARTNERS)
        if len(rows):
            columns = {place: self._join(place, column, rows) for place, column in columns.items()}
        return self._second(columns, positions[rows], bounds)

    def measure(
        self, sizes: Mapping[Place, np.ndarray], positions: np.ndarray, bounds: np.ndarray
    ) -> dict[Place, np.ndarray]:
        """Works out the sizes after the steps, for whole global batches that have these bounds."""
        sizes = self._first.measure(sizes, positions)
        lengths = np.diff(bounds)
        within = positions_in_runs(lengths) - np.arange(len(TILES))[:, None]
        tiles = np.repeat(bounds[:-1], lengths) + within % np.repeat(lengths, lengths)
        for place, kind in self._kinds.items():
            if place not in sizes:  # Its shape is fixed, but objects may yet be dropped.
                sizes[place] = np.tile(np.array(self._first.leaves[place].shape), (bounds[-1], 1))
            four = sizes[place][tiles]
            sizes[place] = four.max(axis=0)
            sizes[place][:, _sides(kind)] *= 2
            if kind not in PICTURES:
                sizes[place][:, 0] = four[..., 0].sum(axis=0)
        return self._second.measure(sizes, positions, bounds)

    def _join(self, place: Place, column: FlatColumn, rows: np.ndarray) -> FlatColumn:
        """Returns a feature of some rows, each joined with the three rows before it."""
        kind = self._kinds.get(place)
        if kind is None:
            return column.take(rows)
        tiles = rows[:, None] - np.arange(len(TILES))
        if kind in PICTURES or kind == "object_masks":
            arrays = augment_columns.to_arrays(column, name_of(place))
            join = _join_pictures if kind in PICTURES else _join_masks
            return augment_columns.to_column(join(arrays, tiles, place), self._joined[place])

        lists = with_offsets(column, 1).take(tiles.ravel())
        values, (offsets, *inner_offsets) = lists.values, lists.offsets
        if kind in COORDINATES:
            corners = np.tile(TILES, (len(rows), 1))
            for each in lists.offsets:
                corners = np.repeat(corners, np.diff(each), axis=0)
            values = _moved(values, kind, corners.astype(values.dtype))
        return FlatColumn(values, (offsets[:: len(TILES)].copy(), *inner_offsets))


def find_kinds(steps: Compose, leaves: Mapping[Place, Leaf]) -> dict[Place, str]:
    """Returns the kinds of the features to join, which a symbolic example shows."""
    kinds: dict[Place, str] = {}

    def find(example: Any) -> None:
        kinds.update(joined_kinds(Targets(example, steps.targets, batched=False), steps.poses))

    trace(find, nested({at: tf.TensorSpec(leaf.shape, leaf.dtype) for at, leaf in leaves.items()}))
    return kinds


def _sides(kind: str) -> list[int]:
    """Returns the axes of an example's feature that are a height and a width."""
    return [0, 1] if kind in PICTURES else [1, 2] if kind == "object_masks" else []


def joined_leaf(leaf: Leaf, kind: str) -> Leaf:
    """Describes a feature of this kind once four examples are joined."""
    shape = [
        size and 2 * size if axis in _sides(kind) else size for axis, size in enumerate(leaf.shape)
    ]
    return leaf._replace(shape=tuple(shape if kind in PICTURES else [None, *shape[1:]]))


def _after_partners(bounds: np.ndarray, partners: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns the rows that come after the first few of each batch, and their own bounds."""
    lengths = np.diff(bounds)
    rows = np.flatnonzero(positions_in_runs(lengths) >= partners)
    return rows, offsets_of(np.maximum(lengths - partners, 0))


def _join_pictures(pictures: Arrays, tiles: np.ndarray, place: Place) -> Arrays:
    """Returns a picture for each row of `tiles`, which numbers the four that it shows."""
    if (pictures.shapes[tiles] != pictures.shapes[tiles[:, :1]]).any():
        raise DataError(one_size_message(place))
    shapes = pictures.shapes[tiles[:, 0]]
    shapes[:, :2] *= 2
    joined = Arrays(np.empty(shapes.prod(axis=1).sum(), pictures.values.dtype), shapes)
    for row, four in enumerate(tiles):
        for source, tile in zip(four, TILES, strict=True):
            _paste(pictures[source][None], joined[row][None], tile)
    return joined


def _join_masks(masks: Arrays, tiles: np.ndarray, place: Place) -> Arrays:
    """Returns the masks of four examples' objects, for each row of `tiles`."""
    shapes = masks.shapes[tiles].max(axis=1)  # An example with no objects does not tell the size.
    shapes[:, 0] = masks.shapes[tiles, 0].sum(axis=1)
    shapes[:, 1:3] *= 2
    joined = Arrays(np.zeros(shapes.prod(axis=1).sum(), masks.values.dtype), shapes)
    for row, four in enumerate(tiles):
        parts = np.split(joined[row], masks.shapes[four[:-1], 0].cumsum())
        for source, part, tile in zip(four, parts, TILES, strict=True):
            if len(part) and (2 * masks.shapes[source, 1:3] != shapes[row, 1:3]).any():
                raise DataError(one_size_message(place))
            _paste(masks[source], part, tile)
    return joined


def _paste(rasters: np.ndarray, joined: np.ndarray, tile: tuple[int, int]) -> None:
    """Copies [count, height, width, ...] into one tile of as many that are twice the size."""
    height, width = rasters.shape[1:3]
    top, left = tile[0] * height, tile[1] * width
    joined[:, top : top + height, left : left + width] = rasters


def _moved(positions: np.ndarray, kind: str, corners: np.ndarray) -> np.ndarray:
    """Moves each entry of boxes or keypoints to its tile. Padding stays, as it does in `load`."""
    if kind == "boxes":
        return (positions.clip(0, 1) + np.tile(corners, 2)) / 2
    corners = np.expand_dims(corners, tuple(range(1, positions.ndim - 1)))
    moved = np.concatenate([(positions[..., :2] + corners) / 2, positions[..., 2:]], axis=-1)
    is_unseen = (positions[..., 2:] <= 0).any(axis=-1, keepdims=True)
    is_one_value = (positions == positions[..., :1]).all(axis=-1, keepdims=True)
    return np.where(is_unseen & is_one_value, positions, moved)
