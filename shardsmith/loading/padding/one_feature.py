"""Pads one feature of several batches at once, with no Python loop over rows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from shardsmith.core.arrays import offsets_of, positions_in_runs, read_only
from shardsmith.core.filling import round_up
from shardsmith.core.intrinsics import copy_bytes
from shardsmith.core.kernels import kernel
from shardsmith.errors import DataError
from shardsmith.loading.columns import FlatColumn, with_offsets
from shardsmith.loading.padding.rules import Rule, by_suffix


class PaddedColumn(NamedTuple):
    """Holds one feature of several batches.

    Attributes:
        arrays: An array for each batch, of the feature and of its mask and lengths, by suffix.
        sizes: For each batch, the size of each padded axis.
    """

    arrays: dict[str, list[np.ndarray]]
    sizes: np.ndarray


def pad_column(
    column: FlatColumn,
    rule: Rule,
    bounds: np.ndarray,
    rows: np.ndarray,
    at_least: np.ndarray | None,
) -> PaddedColumn:
    """Cuts a column into batches, and pads each.

    The batches lie one after another in one flat array. It works from the outer axis to the inner,
    and finds each list's slot: where it lies in its batch, if the axes so far were flattened.

    Args:
        column: The feature's values.
        rule: How to pad them. It has at least one axis.
        bounds: Batch `i` has the examples from `bounds[i]` up to `bounds[i + 1]`.
        rows: The number of rows of each batch, which may be more than its examples.
        at_least: For each batch, the least size of each axis that the rule leaves free.

    Raises:
        DataError: If a list is longer than its shape, and may not be cut.
    """
    column = with_offsets(column, rule.rank)
    shapes = np.zeros((len(rows), 1 + rule.rank), np.int64)
    shapes[:, 0] = rows
    lists = np.arange(bounds[0], bounds[-1])
    batches = np.repeat(np.arange(len(rows)), bounds[1:] - bounds[:-1])
    slots = lists - bounds[batches]
    lengths_by_axis = []

    for axis, offsets in enumerate(column.offsets):
        starts, lengths = _cut(offsets[lists], offsets[lists + 1], rule, axis)
        if rule.adds_lengths:
            lengths_by_axis.append(_scatter(lengths, shapes[:, : axis + 1], batches, slots))

        sizes = shapes[:, axis + 1]
        if rule.sizes[axis] is None:
            sizes[:] = 0 if at_least is None else at_least[:, axis]
            np.maximum.at(sizes, batches, lengths)
        sizes[:] = rule.sizes[axis] or round_up(sizes, rule.multiples[axis])
        # From here on, a slot is that of the list's first item.
        slots = (slots + 1) * sizes[batches] - lengths if rule.pads_left else slots * sizes[batches]

        if axis < rule.rank - 1:
            within = positions_in_runs(lengths)
            lists = np.repeat(starts, lengths) + within
            slots = np.repeat(slots, lengths) + within
            batches = np.repeat(batches, lengths)

    edges = offsets_of(shapes.prod(axis=1))
    targets = edges[batches] + slots
    padded = filled((edges[-1], *column.values.shape[1:]), rule.value, column.values.dtype)
    copy_runs(padded, targets, column.values, starts, lengths)
    masks = None
    if rule.adds_mask:
        mask = np.zeros(edges[-1], bool)
        copy_runs(mask, targets, np.ones(sizes.max(), bool), np.zeros_like(starts), lengths)
        masks = _split(mask, shapes, edges)
    arrays = by_suffix(_split(padded, shapes, edges), masks, lengths_by_axis)
    return PaddedColumn(arrays, shapes[:, 1:])


def filled(shape: Sequence[int], value: Any, dtype: np.dtype) -> np.ndarray:
    """Returns an array of one value. Zeros cost nothing, since fresh memory holds them."""
    if dtype.hasobject or value:
        return np.full(shape, np.array(value, dtype))
    return np.zeros(shape, dtype)


def copy_runs(
    out: np.ndarray,
    targets: np.ndarray,
    values: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Copies `lengths[i]` items from `values[starts[i]:]` to `out[targets[i]:]`, for each `i`."""
    if values.dtype.hasobject:
        within = positions_in_runs(lengths)
        out[np.repeat(targets, lengths) + within] = values[np.repeat(starts, lengths) + within]
        return
    item_bytes = values.itemsize * math.prod(values.shape[1:])
    data = read_only(values.ravel().view(np.uint8))
    _copy_runs(out.ravel().view(np.uint8), targets, data, starts, lengths, item_bytes)


@kernel(steps=lambda out, targets, *_: 2 * len(targets))
def _copy_runs(
    out: np.ndarray,
    targets: np.ndarray,
    data: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    item_bytes: int,
) -> None:
    for run in range(len(targets)):
        size = lengths[run] * item_bytes
        copy_bytes(out, targets[run] * item_bytes, data, starts[run] * item_bytes, size)


def _cut(
    starts: np.ndarray, stops: np.ndarray, rule: Rule, axis: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the start and the length of the part of each list that fits an axis."""
    lengths, size = stops - starts, rule.sizes[axis]
    if size is None or lengths.max(initial=0) <= size:
        return starts, lengths
    if not rule.truncates:
        raise DataError(rule.too_long_message(axis))
    lengths = np.minimum(lengths, size)
    return (stops - lengths if rule.pads_left else starts), lengths


def _scatter(
    lengths: np.ndarray, shapes: np.ndarray, batches: np.ndarray, slots: np.ndarray
) -> list[np.ndarray]:
    """Returns an array for each batch, with each list's length in its slot and 0 elsewhere."""
    edges = offsets_of(shapes.prod(axis=1))
    flat = np.zeros(edges[-1], np.int64)
    flat[edges[batches] + slots] = lengths
    return _split(flat, shapes, edges)


def _split(flat: np.ndarray, shapes: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
    """Cuts a flat array into batches of these shapes."""
    inner_shape = list(flat.shape[1:])
    parts = zip(edges.tolist(), edges[1:].tolist(), shapes.tolist(), strict=False)
    return [flat[start:stop].reshape(shape + inner_shape) for start, stop, shape in parts]
