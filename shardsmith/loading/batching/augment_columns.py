"""Converts between columns and the flat arrays that augmentation works on, and drops objects."""

import numpy as np

from shardsmith.augment.keyed.arrays import Arrays
from shardsmith.augment.object_masks import wrong_size_message
from shardsmith.core.arrays import offsets_of, read_only
from shardsmith.errors import DataError
from shardsmith.loading.columns import FlatColumn, largest_sizes, offsets_of_shapes, varying_axes
from shardsmith.loading.features.leaves import Leaf


def to_arrays(column: FlatColumn, name: str) -> Arrays:
    """Returns a read-only view of a column's values, with the shape of each example.

    Raises:
        DataError: If the lists within an example differ in length.
    """
    count = len(column)
    start, stop = 0, count
    lists = np.ones(count, np.int64)  # How many each example has on the current axis.
    shapes = np.empty((count, len(column.offsets) + column.values.ndim - 1), np.int64)
    shapes[:, len(column.offsets) :] = column.values.shape[1:]
    for axis, offsets in enumerate(column.offsets):
        lengths = np.diff(offsets[start : stop + 1])
        shapes[:, axis] = np.append(lengths, 0)[offsets_of(lists)[:-1]] * (lists > 0)
        if not np.array_equal(np.repeat(shapes[:, axis], lists), lengths):
            raise DataError(
                f"Target {name!r} has an example whose rows differ in length. Leave it out of "
                "targets, or build it with rows of one length."
            )
        lists = lists * shapes[:, axis]
        start, stop = offsets[start], offsets[stop]
    return Arrays(read_only(column.values[start:stop].ravel()), shapes)


def to_column(arrays: Arrays, leaf: Leaf) -> FlatColumn:
    """Undoes `to_arrays`, for examples that fit a leaf."""
    axes = varying_axes(leaf.shape)
    shapes = arrays.shapes[:, :axes]
    values = arrays.values.reshape(shapes.prod(axis=1).sum(), *leaf.shape[axes:])
    return FlatColumn(values, tuple(offsets_of_shapes(shapes)))


def masks_as_channels(name: str, masks: Arrays, picture_name: str, picture: Arrays) -> Arrays:
    """Returns the masks of each example's objects as [height, width, count].

    Raises:
        DataError: If a mask does not have the size of its picture.
    """
    counts, sides = masks.shapes[:, 0], picture.shapes[:, :2]
    fits = (masks.shapes[:, 1:3] == sides).all(axis=1) & (masks.shapes[:, 3:] == 1).all(axis=1)
    if not (fits | (counts == 0)).all():
        raise DataError(wrong_size_message(name, picture_name))
    return Arrays(masks.values, np.column_stack([counts, sides])).transposed([1, 2, 0])


def channels_as_masks(raster: Arrays) -> Arrays:
    """Undoes `masks_as_channels`, and gives [count, height, width, 1]."""
    masks = raster.transposed([2, 0, 1])
    return Arrays(masks.values, np.insert(masks.shapes, 3, 1, axis=1))


def example_sizes(column: FlatColumn) -> np.ndarray:
    """Returns each example's largest size on each axis, as [examples, axes]."""
    outer = largest_sizes(column.offsets, np.arange(len(column) + 1))
    inner = np.tile(np.array(column.values.shape[1:], np.int64), (len(column), 1))
    return np.hstack([outer, inner])


def keep_entries(lists: FlatColumn, is_kept: np.ndarray) -> FlatColumn:
    """Returns a column of lists with only the entries that are marked."""
    first = lists.offsets[0][0]
    entries = FlatColumn(lists.values, lists.offsets[1:]).take(first + np.flatnonzero(is_kept))
    offsets = offsets_of(is_kept)[lists.offsets[0] - first]
    return FlatColumn(entries.values, (offsets, *entries.offsets))
