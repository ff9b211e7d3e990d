"""Works out the offsets of a column from counts, row lengths or shapes, and checks that they fit.

Offsets here begin at 0. The `bounds` of a list say where each record's values begin.
"""

import math
from collections.abc import Sequence

import numpy as np

from shardsmith.core.arrays import offsets_of
from shardsmith.errors import counted
from shardsmith.loading.columns import FlatColumn, largest_sizes, offsets_of_shapes, varying_axes
from shardsmith.loading.decoding.faults import bad_feature, row_of
from shardsmith.schema.types import Shape


def fits(shape: tuple[int, ...], declared: Shape) -> bool:
    """Tells whether an array's shape is one that the declared shape allows."""
    sizes = zip(shape, declared, strict=False)
    return len(shape) == len(declared) and all(wanted in (None, size) for size, wanted in sizes)


def known_size(shape: Shape) -> int:
    """Returns the product of the sizes that do not vary."""
    return math.prod(size for size in shape if size is not None)


def offsets_of_counts(
    name: str, counts: np.ndarray, shape: Shape, bounds: np.ndarray | None = None
) -> list[np.ndarray]:
    """Returns the offsets of tensors that have one unknown size at most, from their values' count.

    Args:
        name: The feature's name.
        counts: How many values each tensor has.
        shape: The declared shape of a tensor.
        bounds: Where each record's tensors begin, unless each has one.

    Raises:
        BadRecord: If a count does not fit the shape.
    """
    step = known_size(shape)
    is_wrong = counts % step != 0 if None in shape and step else counts != step
    if is_wrong.any():
        item = int(is_wrong.argmax())
        found = f"has {counted(int(counts[item]), 'value')}" if counts[item] else "is missing"
        row = item if bounds is None else row_of(item, bounds)
        raise bad_feature(name, f"{found}, but its shape is {shape}", row)
    if None not in shape:
        return []
    unknown = counts // step if step > 1 else counts
    if shape[0] is None:
        return [offsets_of(unknown)]
    leading = [np.full(len(counts), size) for size in shape[: shape.index(None)]]
    return offsets_of_shapes(np.column_stack([*leading, unknown]))


def offsets_of_rows(
    name: str,
    lengths: Shape,
    row_lengths: Sequence[tuple[np.ndarray, np.ndarray]],
    item_bounds: np.ndarray,
) -> list[np.ndarray]:
    """Returns the offsets of nested sequences.

    Args:
        name: The feature's name.
        lengths: The declared length of each sequence, from the outside in.
        row_lengths: The stored lengths of each sequence but the outermost, and their bounds.
        item_bounds: Where each record's innermost items begin.

    Raises:
        BadRecord: If the lengths do not add up, or are not those declared.
    """
    bounds_by_level = [*(bounds for _, bounds in row_lengths), item_bounds]
    offsets_of_counts(name, np.diff(bounds_by_level[0]), lengths[:1])
    offsets = [bounds_by_level[0]]
    levels = zip(row_lengths, lengths[1:], bounds_by_level[1:], strict=True)
    for (sizes, bounds), length, inner_bounds in levels:
        # With an upper limit, no sum can overflow and so come right by chance.
        is_wrong = (sizes < 0) | (sizes > inner_bounds[-1]) if length is None else sizes != length
        if is_wrong.any():
            item = is_wrong.argmax()
            fault = f"has a row length of {sizes[item]}, which does not fit it"
            raise bad_feature(name, fault, row_of(item, bounds))
        offsets.append(offsets_of(sizes))
        is_wrong = offsets[-1][bounds] != inner_bounds
        if is_wrong.any():
            fault = "has row lengths that do not add up to its values"
            raise bad_feature(name, fault, int(is_wrong.argmax()) - 1)
    return offsets


def to_column(
    values: np.ndarray, offsets: Sequence[np.ndarray], shape: Shape, rows: int
) -> FlatColumn:
    """Returns flat values as a column. Offsets beyond the last axis that varies are dropped."""
    axes = varying_axes(shape)
    count = offsets[axes - 1][-1] if axes else rows
    return FlatColumn(values.reshape(count, *shape[axes:]), tuple(offsets[:axes]))


def example_sizes(offsets: Sequence[np.ndarray], shape: Shape) -> np.ndarray:
    """Returns each example's largest size on each axis, for a shape that varies."""
    bounds = np.arange(len(offsets[0]))
    sizes = np.tile(np.array([size or 0 for size in shape], np.int64), (len(bounds) - 1, 1))
    axes = varying_axes(shape)
    sizes[:, :axes] = np.maximum(sizes[:, :axes], largest_sizes(offsets[:axes], bounds))
    return sizes
