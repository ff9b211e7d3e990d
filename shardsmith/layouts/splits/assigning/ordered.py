"""Divides rows in the order of a column, so that the later splits have the later values."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.errors import DataError, counted
from shardsmith.layouts.sorting import orders
from shardsmith.layouts.sorting.blocks import Block, join_tables, read_blocks
from shardsmith.layouts.sorting.orders import Order
from shardsmith.layouts.sorting.range_sort import sort_rows, sorted_order
from shardsmith.layouts.splits.assigning.units import UNIT, WEIGHT, Pile, Units, column, run_starts
from shardsmith.schema import types
from shardsmith.schema.schema import Schema


@dataclasses.dataclass(frozen=True)
class Timeline:
    """Reads the values that `split_order` names.

    Attributes:
        name: The column that holds the values.
        schema: The schema of that column alone.
        order: How the values are compared.
    """

    name: str
    schema: Schema
    order: Order

    @classmethod
    def of(cls, schema: Schema, first: Batch) -> Self:
        """Returns the timeline of a source that begins with this batch."""
        ((name, field),) = schema.table.fields.items()
        is_single = types.is_tensor(field.feature) and not field.feature.shape
        if not is_single and not types.is_label(field.feature):
            raise DataError(
                f"split_order needs one date, number or text for each example, and {name!r} is "
                f"{types.describe(field.feature)}. Name another column."
            )
        values = schema.cast_columns(first)[name]
        return cls(name, schema, orders.choose_order(name, field.feature, values, first.origin))

    def describe(self, batch: Batch, units: np.ndarray) -> pa.Table:
        """Returns the last value of each unit, and how many rows it has."""
        values = self.schema.cast_columns(batch)[self.name]
        is_missing = arrays.to_numpy(values.is_null(nan_is_null=True))
        if arrays.is_text(values.type):
            is_missing = is_missing | (np.diff(arrays.string_buffers(values)[0]) == 0)
        if is_missing.any():
            reason = (
                "the value is missing, so split_order has no place for the example. Fill it in, "
                "or remove the row."
            )
            raise batch.origin.error(int(is_missing.argmax()), reason, self.name)
        feature = self.schema.table.fields[self.name].feature
        parts = orders.sortable(self.name, feature, values, batch.origin, self.order)
        columns = {str(number): part for number, part in enumerate(parts)}
        weights = np.ones(len(units), np.int64)
        return _last_of_each_unit(pa.table({UNIT: units, WEIGHT: weights} | columns))


@dataclasses.dataclass(frozen=True)
class _PileOfUnits:
    """Reads a pile with one row for each unit, to be sorted."""

    pile: Pile
    units_are_examples: bool

    @property
    def rows(self) -> int:
        return sum(block.rows for block in self.pile)

    @property
    def size(self) -> int:
        return sum(block.size for block in self.pile)

    def read(self) -> pa.Table:
        table = _last_of_each_unit(read_blocks(self.pile))
        if self.units_are_examples:  # A long series counts for no more than a short one.
            return _with_weights(table, np.ones(len(table), np.int64))
        return table


class _Cut(NamedTuple):
    """A value at which a split can begin, as a table of one row, and the weight before it."""

    weight_before: int
    value: pa.Table


def cut_in_order(
    units: Units,
    name: str,
    shares: Mapping[str, float],
    units_are_examples: bool,
    mend_for_ties: str,
) -> Iterator[np.ndarray]:
    """Yields, for each pile, the number of the split of each of its entries."""
    piles = [_PileOfUnits(pile, units_are_examples) for pile in units.piles]
    values = _values_of(units.piles[0][0].read()).column_names
    blocks, weights = zip(
        *sort_rows(piles, [*values, UNIT], _weight_of, units.workspace), strict=True
    )
    targets = np.cumsum(list(shares.values()))[:-1] * sum(weights)
    cuts = list(_cuts_near(targets, blocks))
    if len(cuts) < len(targets):
        raise DataError(
            f"split_order cannot make {len(shares)} splits, since examples that tie stay together "
            f"and {name!r} puts them in only {counted(len(cuts) + 1, 'place')}. {mend_for_ties}"
        )
    bounds = join_tables([cut.value for cut in _choose_cuts(targets, cuts)])
    for pile in units.piles:
        entries = read_blocks(pile)
        of_units = _count_bounds_reached(_values_of(_last_of_each_unit(entries)), bounds)
        yield of_units[np.unique(column(entries, UNIT), return_inverse=True)[1]]


def _values_of(table: pa.Table) -> pa.Table:
    return table.drop_columns([UNIT, WEIGHT])


def _weight_of(table: pa.Table) -> int:
    return int(column(table, WEIGHT).sum())


def _with_weights(table: pa.Table, weights: np.ndarray) -> pa.Table:
    return table.set_column(table.column_names.index(WEIGHT), WEIGHT, pa.array(weights))


def _last_of_each_unit(entries: pa.Table) -> pa.Table:
    """Returns one entry for each unit, in their order, with its last value and all its weight."""
    entries = entries.take(sorted_order(entries.drop_columns([WEIGHT])))
    starts = run_starts(column(entries, UNIT))
    lasts = entries.take(np.append(starts[1:], len(entries)) - 1)
    return _with_weights(lasts, np.add.reduceat(column(entries, WEIGHT), starts))


def _cuts_near(targets: np.ndarray, blocks: Sequence[Block]) -> Iterator[_Cut]:
    """Yields, in order, the places in each block where the value changes close to a target."""
    weight_before = 0
    previous: list[pa.Table] = []  # The row before the block, if there is one.
    reach = np.arange(-len(targets), len(targets))  # Targets may compete for the same places.
    for block in blocks:
        table = block.read()
        values = _values_of(join_tables([*previous, table]))
        starts = run_starts(*(column(values, name) for name in values.column_names))[1:]
        weights = weight_before + arrays.offsets_of(column(table, WEIGHT))
        at_starts = weights[starts - len(previous)]
        near = np.unique(np.searchsorted(at_starts, targets)[:, None] + reach)
        for index in near[(near >= 0) & (near < len(starts))]:
            yield _Cut(int(at_starts[index]), values.take([starts[index]]))
        weight_before, previous = weights[-1], [table[-1:]]


def _choose_cuts(targets: np.ndarray, cuts: Sequence[_Cut]) -> Iterator[_Cut]:
    """Yields the cut nearest to each target, of those that leave no split empty."""
    weights = np.array([cut.weight_before for cut in cuts])
    start = 0
    for number, target in enumerate(targets):
        stop = len(cuts) - (len(targets) - 1 - number)
        start += int(np.abs(weights[start:stop] - target).argmin()) + 1
        yield cuts[start - 1]


def _count_bounds_reached(values: pa.Table, bounds: pa.Table) -> np.ndarray:
    """Returns how many of the bounds each value equals or exceeds."""
    order = sorted_order(join_tables([bounds, values]))  # It is stable, so bounds win ties.
    counts = np.empty(len(order), np.int64)
    counts[order] = np.cumsum(order < len(bounds))
    return counts[len(bounds) :]
