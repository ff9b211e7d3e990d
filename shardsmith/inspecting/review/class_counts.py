"""Counts each class in each split, and finds the suspects among the classes themselves."""

import collections
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from shardsmith.errors import list_some
from shardsmith.inspecting.review.database import LabelDatabase
from shardsmith.inspecting.review.suspects import Suspect, Suspicion, View


class ClassCounts(NamedTuple):
    """Holds the counts of one feature, with a row for each class and a column for each split."""

    feature: str
    unit: str  # What is counted.
    class_ids: list[int]
    names: list[str]
    splits: list[str]
    counts: np.ndarray


def label_counts(feature: str, by_split: Mapping[str, Mapping[str, int]]) -> ClassCounts:
    """Arranges the counts of a label's classes, which are given by split and by name."""
    names = list(next(iter(by_split.values())))
    counts = np.array([[each.get(name, 0) for name in names] for each in by_split.values()], int)
    return ClassCounts(feature, "labels", list(range(len(names))), names, [*by_split], counts.T)


def mask_counts(
    database: LabelDatabase, feature: str, splits: list[str], strays: set[int]
) -> ClassCounts:
    """Counts the masks that have each class."""
    declared = range(len(database.scheme.names_of(feature)))
    class_ids = sorted({*declared, *database.class_ids(feature)} - strays)
    rows = database.query(
        "SELECT class_id, split, count(*) FROM marks JOIN examples USING (example) "
        "WHERE feature = ? GROUP BY class_id, split",
        feature,
    )
    found = {(class_id, split): count for class_id, split, count in rows}
    counts = [[found.get((class_id, split), 0) for split in splits] for class_id in class_ids]
    names = [database.scheme.class_name(feature, class_id) for class_id in class_ids]
    table = np.array(counts, int).reshape(-1, len(splits))
    return ClassCounts(feature, "masks with each class", class_ids, names, splits, table)


def suspect_classes(table: ClassCounts, database: LabelDatabase) -> Iterator[Suspect]:
    """Yields the classes that some or all splits lack, and those that seem to be one."""
    totals = table.counts.sum(axis=1)
    is_labelled = table.counts.any(axis=0)  # A split with no labels at all is meant to be so.
    is_lacking = (table.counts == 0) & is_labelled
    for row in np.flatnonzero(is_lacking.any(axis=1) & (totals > 0)).tolist():
        splits = " or ".join(np.compress(is_lacking[row], table.splits))
        reason = (
            f"{table.feature} is never {table.names[row]} in {splits}, "
            f"against {totals[row]:,} elsewhere"
        )
        yield Suspect(Suspicion.LACKING_CLASS, reason, _sample(table, row, database), totals[row])

    if is_labelled.any() and not totals.all():
        unused = [table.names[row] for row in np.flatnonzero(totals == 0)]
        reason = f"{table.feature} never has {len(unused):,} of its classes: {list_some(unused)}"
        yield Suspect(Suspicion.UNUSED_CLASS, reason)

    by_spelling = collections.defaultdict(list)
    for row in np.flatnonzero(totals).tolist():
        by_spelling[_plain_spelling(table.names[row])].append(row)
    for rows in by_spelling.values():
        if len(rows) > 1:
            names = " and ".join(f"{table.names[row]!r} ({totals[row]:,})" for row in rows)
            views = [view for row in rows[:2] for view in _sample(table, row, database)]
            yield Suspect(Suspicion.SIMILAR_NAMES, f"{table.feature} has {names}", tuple(views))


def _plain_spelling(name: str) -> str:
    """Evens out case and spacing. The case of a single letter is kept, as in an alphabet."""
    words = re.sub(r"(?<=[^\W\d])[\s_-]+(?=[^\W\d])", " ", name.strip())
    return words.casefold() if len(words) > 1 else words


def _sample(table: ClassCounts, row: int, database: LabelDatabase) -> tuple[View, ...]:
    """Returns a view of one use of a class, if the dataset has images."""
    sets = [
        name for name, fields in database.scheme.objects.items() if fields.label == table.feature
    ]
    return tuple(database.samples(sets[0] if sets else table.feature, table.class_ids[row], 1))
