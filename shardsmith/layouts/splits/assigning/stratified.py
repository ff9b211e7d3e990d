"""Divides rows so that each split has its share of every class."""

import dataclasses
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from shardsmith.core import arrays
from shardsmith.core.batch import Batch
from shardsmith.core.field_paths import split_path
from shardsmith.core.findings import Findings
from shardsmith.errors import DataError, suggestion
from shardsmith.layouts.sorting.blocks import read_blocks
from shardsmith.layouts.splits import draws
from shardsmith.layouts.splits.assigning.apportioning import Allotment, apportion
from shardsmith.layouts.splits.assigning.units import UNIT, WEIGHT, Pile, Units, column, run_starts
from shardsmith.schema import types
from shardsmith.schema.leaf_features import leaf_features
from shardsmith.schema.schema import Schema

_MOST_CLASSES = 100_000

_CLASS = "class"
_EVERY_ROW = np.uint64(0)  # With lists of labels, this class keeps the splits' sizes in proportion.


@dataclasses.dataclass(frozen=True)
class Strata:
    """Reads the classes that `stratify` names.

    Attributes:
        schema: The schema of the one column that holds the classes.
        place: The names that lead to them, from that column on.
        is_label: Whether they are those of a label, and not plain texts or numbers.
    """

    schema: Schema
    place: tuple[str, ...]
    is_label: bool

    @classmethod
    def of(cls, path: str, schema: Schema) -> Self:
        """Finds the classes in a column. A record with one label in it stands for that label."""
        ((name, field),) = schema.table.fields.items()
        leaves = {
            "/".join(map(str, place)): (place, leaf)
            for place, leaf, _ in leaf_features(field.feature, (name,))
        }
        labels = [each for each, (_, leaf) in leaves.items() if types.is_label(leaf)]
        chosen, rest = split_path(path, leaves)
        if chosen not in leaves and len(labels) == 1 and split_path(path, [name])[1] is None:
            chosen = labels[0]
        if chosen not in leaves or rest is not None:
            hint = suggestion(path, leaves)
            raise DataError(f"stratify needs one label, and {path!r} is none. {hint}")
        place, leaf = leaves[chosen]
        is_single = types.is_tensor(leaf) and not leaf.shape
        if not types.is_label(leaf) and (not is_single or np.dtype(leaf.np_dtype).kind == "f"):
            raise DataError(
                f"stratify needs classes, and {chosen!r} is {types.describe(leaf)}. Name a label, "
                "a text or a whole number. A transform can add one, as with pandas.qcut."
            )
        return cls(schema, tuple(map(str, place)), types.is_label(leaf))

    def describe(self, batch: Batch, units: np.ndarray) -> pa.Table:
        """Returns how often each unit has each class. A missing label counts as a class."""
        values = self.schema.cast_columns(batch)[self.place[0]]
        fields = iter(self.place[1:])
        owners, is_in_list = units, False
        while pa.types.is_nested(values.type):
            if arrays.is_list(values.type):
                offsets, values = arrays.unnest(values)
                owners, is_in_list = np.repeat(owners, np.diff(offsets)), True
            else:
                values = arrays.fields_of(values)[next(fields)]
        names = values if arrays.is_bytes(values.type) else values.cast(arrays.TEXT)
        classes = draws.points_of_keys(names.fill_null(""))
        if is_in_list:
            owners = np.concatenate([owners, units])
            classes = np.concatenate([classes, np.full(len(units), _EVERY_ROW)])
        summed = _sum_entries(owners, classes, np.ones(len(owners), np.int64))
        return pa.table(dict(zip((UNIT, _CLASS, WEIGHT), summed, strict=True)))


class _Entries(NamedTuple):
    """Says how much each unit has of each of its classes. It is sorted by unit and class."""

    units: np.ndarray
    classes: np.ndarray
    weights: np.ndarray


class _ClassTotals(NamedTuple):
    """Holds classes in order, with the weight of each, and how many units have it."""

    classes: np.ndarray
    weights: np.ndarray
    unit_counts: np.ndarray


def stratify(
    units: Units, name: str, shares: Mapping[str, float], units_are_examples: bool, is_label: bool
) -> Iterator[np.ndarray]:
    """Yields, for each pile, the number of the split of each of its entries."""
    of_piles = units.map_piles(partial(_count_classes, name, units_are_examples))
    totals = _total(name, *map(np.concatenate, zip(*of_piles, strict=True)))
    allotment = Allotment.blank(np.array(list(shares.values()), float), *totals[1:])
    rarity = np.argsort(np.argsort(totals.unit_counts, kind="stable"))
    for pile in units.piles:
        table = read_blocks(pile)
        entries = _entries_of(table, units_are_examples)
        classes = np.searchsorted(totals.classes, entries.classes)
        starts = run_starts(entries.units)
        # Rare classes and large groups are the hardest to place, so they go first. Groups of
        # about one size keep their random order, so that another seed gives another draw.
        _, magnitudes = np.frexp(np.add.reduceat(entries.weights, starts))
        order = np.lexsort((-magnitudes, np.minimum.reduceat(rarity[classes], starts)))
        offsets = np.append(starts, len(classes))
        splits = apportion(order, offsets, classes, entries.weights, *allotment)
        splits = _steadied(splits, entries, starts)
        yield splits[np.unique(column(table, UNIT), return_inverse=True)[1]]
    if not is_label:  # The classes of a label are checked, by name, whatever made the splits.
        is_missing = totals.classes == draws.points_of_keys(pa.array([""], arrays.TEXT))
        held = allotment.held[~is_missing & (totals.classes != _EVERY_ROW)]
        _warn_of_lacking_values(name, list(shares), held, units.workspace.findings)


def _steadied(splits: np.ndarray, entries: _Entries, starts: np.ndarray) -> np.ndarray:
    """Has units with the same classes swap splits, so that each split has one run of them.

    Units are handed out in turn, so one more would shift all that follow. Of runs, only the ends
    shift, and most examples keep their split when the data grows.
    """
    contents = draws.scatter(entries.classes + entries.weights.astype(np.uint64), 0)
    kinds = np.add.reduceat(contents, starts)
    steadied = np.empty_like(splits)
    steadied[np.argsort(kinds, kind="stable")] = splits[np.lexsort((splits, kinds))]
    return steadied


def _warn_of_lacking_values(
    name: str, splits: list[str], held: np.ndarray, findings: Findings
) -> None:
    gaps = [
        f"{split} lacks {count:,} of {len(held):,} values"
        for split, count in zip(splits, (held == 0).sum(axis=0), strict=True)
        if count
    ]
    if gaps:
        findings.warn(
            f"In {name!r}, {'; '.join(gaps)}. To be in every split, a value needs an example or "
            "a group for each. Add examples, or merge rare values."
        )


def _sum_entries(units: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> _Entries:
    order = np.lexsort((classes, units))
    units, classes = units[order], classes[order]
    starts = run_starts(units, classes)
    return _Entries(units[starts], classes[starts], np.add.reduceat(weights[order], starts))


def _entries_of(table: pa.Table, units_are_examples: bool) -> _Entries:
    entries = _sum_entries(*(column(table, name) for name in (UNIT, _CLASS, WEIGHT)))
    if units_are_examples:  # A long series counts for no more than a short one.
        entries.weights[:] = 1
    return entries


def _count_classes(name: str, units_are_examples: bool, pile: Pile) -> _ClassTotals:
    entries = _entries_of(read_blocks(pile), units_are_examples)
    return _total(name, entries.classes, entries.weights, np.ones_like(entries.weights))


def _total(name: str, classes: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> _ClassTotals:
    distinct, numbers = np.unique(classes, return_inverse=True)
    if len(distinct) > _MOST_CLASSES:
        raise DataError(
            f"stratify takes at most {_MOST_CLASSES:,} classes, and {name!r} has more. Name a "
            "label. To keep the rows that share a value together, set split_by."
        )
    return _ClassTotals(distinct, np.bincount(numbers, weights), np.bincount(numbers, counts))
