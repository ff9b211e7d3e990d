"""Converts between columns and lists of single examples."""

import itertools
import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from shardsmith.core.arrays import offsets_of
from shardsmith.core.filling import is_text_type
from shardsmith.core.structure import Place, name_of, nested, unzipped
from shardsmith.core.structure import leaves as leaves_of
from shardsmith.errors import DataError, list_some
from shardsmith.loading.columns import (
    Columns,
    FlatColumn,
    largest_sizes,
    offsets_of_shapes,
    varying_axes,
)
from shardsmith.loading.features.leaves import Leaf, column_dtype


def to_examples(columns: Columns, leaves: Mapping[Place, Leaf]) -> list[dict[str, Any]]:
    """Returns examples of NumPy values, nested as TFDS nests them. Ragged lists stay lists."""
    return unzipped(nested({place: to_values(columns[place], leaves[place]) for place in leaves}))


def to_values(column: FlatColumn, leaf: Leaf) -> list[Any]:
    """Returns each example's value. Arrays are views of the column."""
    values, offsets = column.values, column.offsets
    if not offsets:
        return list(values)
    spans = list(itertools.pairwise(offsets[0].tolist()))
    if len(offsets) == 1:
        return [values[start:stop] for start, stop in spans]

    items = FlatColumn(values, offsets[1:])
    item_leaf = Leaf(leaf.shape[1:], leaf.dtype, leaf.ragged_axes - 1)
    if leaf.ragged_axes > 1:
        first = offsets[0][0]
        item_values = to_values(items.rows(first, offsets[0][-1]), item_leaf)
        return [item_values[start - first : stop - first] for start, stop in spans]

    edges = np.arange(len(column) + 1)
    shapes = largest_sizes(offsets, edges).tolist()
    for axis_offsets in offsets:
        edges = axis_offsets[edges]
    arrays: list[Any] = []
    for row, shape in enumerate(shapes):
        cells = values[edges[row] : edges[row + 1]]
        if len(cells) == math.prod(shape):
            shape = [size or fixed or 0 for size, fixed in zip(shape, leaf.shape, strict=False)]
            arrays.append(cells.reshape(*shape, *values.shape[1:]))
        else:  # Its items differ in size, as the images of a list may.
            arrays.append(to_values(items.rows(*spans[row]), item_leaf))
    return arrays


def to_columns(examples: Sequence[Any], leaves: Mapping[Place, Leaf] | None = None) -> Columns:
    """Returns examples as columns. Without `leaves`, it goes by `describe_examples`.

    Raises:
        DataError: If an example has other features, or a value has another shape or kind.
    """
    if leaves is None:
        leaves = describe_examples(examples)
    columns = {}
    for place, values in _values_by_place(examples, leaves).items():
        name, leaf = name_of(place), leaves[place]
        _check_type(values, name, leaf.dtype)
        column = to_column(values, name, leaf, varying_axes(leaf.shape))
        for axis, (size, offsets) in enumerate(zip(leaf.shape, column.offsets, strict=False)):
            if size is not None and (np.diff(offsets) != size).any():
                raise DataError(
                    f"Feature {name!r} has the shape {leaf.shape}, and a value differs from it on "
                    f"axis {axis}."
                )
        columns[place] = column
    return columns


def _values_by_place(examples: Sequence[Any], places: Collection[Place]) -> dict[Place, list[Any]]:
    flat_examples = [leaves_of(example) for example in examples]
    expected = set(places)
    for example in flat_examples:
        if example.keys() != expected:
            names = sorted(map(name_of, example.keys() ^ expected))
            raise DataError(f"Only some examples have {list_some(names)}. All need the same keys.")
    return {place: [example[place] for example in flat_examples] for place in places}


def _check_type(values: list[Any], name: str, dtype: np.dtype) -> None:
    """Refuses values that would change as they became a feature's type, as floats to integers."""
    while any(isinstance(value, list) for value in values):
        values = [
            item for value in values for item in (value if isinstance(value, list) else [value])
        ]
    arrays = map(np.asarray, values)
    for own_type in {array.dtype for array in arrays if array.size}:
        if is_text_type(own_type) != is_text_type(dtype) or not (
            is_text_type(dtype)
            or np.can_cast(own_type, dtype, "same_kind" if dtype.kind == "f" else "safe")
        ):
            raise DataError(
                f"Feature {name!r} holds {dtype}, and a value of {own_type} does not fit."
            )


def to_column(
    values: Sequence[Any], name: str, leaf: Leaf, axis_count: int, *, broadcasts: bool = False
) -> FlatColumn:
    """Returns one feature's values as a column that has offsets for `axis_count` axes.

    With `broadcasts`, a later axis of size 1 is repeated to fit, as a grey image's channel is.

    Raises:
        DataError: If a value differs from the feature's shape on another axis.
    """
    inner_shape: Any = leaf.shape[axis_count:]
    offsets: list[np.ndarray] = []
    while len(offsets) < axis_count - 1 and (
        len(offsets) < leaf.ragged_axes - 1 or any(isinstance(value, list) for value in values)
    ):
        offsets.append(offsets_of(np.array([len(value) for value in values], np.int64)))
        values = list(itertools.chain.from_iterable(values))

    # What is left of each value is a dense array.
    dense_axes = axis_count - len(offsets)
    arrays = [np.asarray(value, leaf.dtype) for value in values]
    if broadcasts and inner_shape:
        arrays = [_broadcast(array, dense_axes, inner_shape) for array in arrays]
    for shape in {array.shape for array in arrays}:
        fits = len(shape) >= dense_axes and shape[dense_axes:] == inner_shape
        if not fits and 0 not in shape[:dense_axes]:
            raise DataError(
                f"Feature {name!r} has the shape {leaf.shape}, and a value of {shape} does not fit."
            )
    sizes = [(array.shape + (0,) * dense_axes)[:dense_axes] for array in arrays]
    shapes = np.array(sizes, np.int64).reshape(len(arrays), dense_axes)
    offsets += offsets_of_shapes(shapes)
    counts = zip(arrays, shapes.prod(axis=1).tolist(), strict=True)
    parts = [array.reshape(count, *inner_shape) for array, count in counts]
    flat = np.concatenate(parts) if parts else np.empty((0, *inner_shape), leaf.dtype)
    return FlatColumn(flat, tuple(offsets))


def _broadcast(array: np.ndarray, dense_axes: int, inner_shape: tuple[int, ...]) -> np.ndarray:
    """Repeats inner axes of size 1 to fit a shape. An array that cannot fit stays as it is."""
    own_shape = array.shape[dense_axes:]
    if own_shape == inner_shape or len(own_shape) != len(inner_shape):
        return array
    if any(own not in (1, size) for own, size in zip(own_shape, inner_shape, strict=True)):
        return array
    return np.broadcast_to(array, array.shape[:dense_axes] + inner_shape)


def describe_examples(examples: Sequence[Any]) -> dict[Place, Leaf]:
    """Returns the leaves that some examples have. An axis is free if they differ on it."""
    by_place = _values_by_place(examples, leaves_of(examples[0]))
    return {place: _describe_values(values) for place, values in by_place.items()}


def _describe_values(values: list[Any]) -> Leaf:
    if any(isinstance(value, list) for value in values):
        item = _describe_values(list(itertools.chain.from_iterable(values)))
        is_nested = None in item.shape
        return Leaf(
            (None, *item.shape), item.dtype, max(item.ragged_axes, 1) + 1 if is_nested else 0
        )
    arrays = [np.asarray(value) for value in values] or [np.zeros((), np.int64)]
    axes = zip(*{array.shape for array in arrays}, strict=False)
    shape = tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in axes)
    dtype = np.result_type(*{array.dtype for array in arrays})
    return Leaf(shape, column_dtype(dtype))
