"""Carries out the option `duplicates`: it moves copies into one split, or leaves them out."""

import collections
import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np

from shardsmith.builders.copies.comparison import Comparison, obstacle_to_moving
from shardsmith.builders.copies.naming import ExampleNames
from shardsmith.builders.copies.piles import rows_at, splits_at
from shardsmith.builders.copies.search import Copies, CopySearch, first_equal
from shardsmith.builders.part import Part
from shardsmith.core.batch import Batch
from shardsmith.core.findings import Findings
from shardsmith.core.linking import link
from shardsmith.core.tasks import Task, Workspace
from shardsmith.errors import DataError
from shardsmith.layouts.layout import OpenedSource
from shardsmith.layouts.splits.from_names import in_usual_order
from shardsmith.layouts.splits.from_rows import Divider, Fractions, RowsBySplit
from shardsmith.options import Options

_DROPPED = -1  # In place of a split's number.


@dataclasses.dataclass(frozen=True)
class Amended(Divider):
    """Divides one piece as its part did, but for some rows.

    Attributes:
        part: The part as it was.
        splits: The names of the splits.
        rows: The rows that go elsewhere.
        targets: The number of the split that each goes to.
    """

    part: Part
    splits: list[str]
    rows: np.ndarray
    targets: np.ndarray

    def by_key(self, batch: Batch) -> RowsBySplit:
        numbers = _split_numbers(self.part, batch, self.splits)
        numbers[self.rows] = self.targets
        return {split: np.flatnonzero(numbers == n) for n, split in enumerate(self.splits)}

    def by_position(self, first: int, count: int) -> RowsBySplit:
        return {}  # `by_key` always answers.


def settle_copies(
    parts: list[Part],
    comparison: Comparison,
    fractions: Fractions | None,
    options: Options,
    workspace: Workspace,
) -> tuple[list[Part], dict[str, int]]:
    """Returns the parts, and the count of each split, once copies are together or dropped.

    Args:
        parts: All the rows, with one part for each piece.
        comparison: What makes two examples the same.
        fractions: What drew the splits, if anything did. Its groups stay whole.
        options: The build's options.
        workspace: What runs the tasks.
    """
    splits = in_usual_order(dict.fromkeys(split for part in parts for split in part.positions))
    search = CopySearch(comparison, splits, fractions)
    copies = search.run(parts, workspace)
    names = ExampleNames(parts, comparison.has_files)
    if options.duplicates == "drop":
        moves = _drop(copies, names, workspace.findings)
    else:
        moves = _gather(copies, names, workspace.findings)

    tasks = []
    for number, part in enumerate(parts):
        own = moves.of_part(number, has_keys=part.divider is not None)
        size = part.size if len(own.addresses) or len(own.keys) else 0
        tasks.append(Task(partial(_amend, part, own, search), size))
    amended = list(workspace.run("Dividing", tasks))
    _refuse_emptied_splits(amended, splits, options)
    return _renumber(amended, splits, options.max_examples_per_split)


def refuse_inseparable(source: OpenedSource, options: Options) -> None:
    """Refuses `together` where to move an example would make a leak of another kind."""
    if options.duplicates == "together" and (other := obstacle_to_moving(source, options)):
        raise DataError(
            f"duplicates='together' would move examples out of the splits that {other} gives "
            "them. Set duplicates to drop."
        )


def describe_conflicts(copies: Copies, names: ExampleNames, advice: str) -> list[str]:
    """Returns a warning if some copies have other labels than their originals."""
    conflicts, addresses = copies.conflicts(), copies.details["address"]
    if len(conflicts) == 0:
        return []
    original = copies.with_same_inputs()[conflicts[0]]
    pair = names.pair(addresses[conflicts[0]], addresses[original], len(conflicts))
    examples = names.counted(len(conflicts))
    return [f"Labels conflict between {examples} and an earlier copy{pair} {advice}"]


@dataclasses.dataclass(frozen=True)
class _Moves:
    """Holds where some examples go, and where some whole groups go. Both are sorted."""

    addresses: np.ndarray
    targets: np.ndarray
    keys: np.ndarray
    key_targets: np.ndarray
    part_numbers: np.ndarray

    @classmethod
    def of(cls, details: np.ndarray, targets: np.ndarray, moves_groups: bool) -> "_Moves":
        order = np.argsort(details["address"])
        addresses = details["address"][order]
        keyed = np.flatnonzero((details["key"] != 0) & moves_groups)
        keys, firsts = np.unique(details["key"][keyed], return_index=True)
        return cls(addresses, targets[order], keys, targets[keyed[firsts]], rows_at(addresses)[0])

    def of_part(self, number: int, has_keys: bool) -> "_Moves":
        own = slice(*np.searchsorted(self.part_numbers, [number, number + 1]))
        keys = slice(None if has_keys else 0)
        return _Moves(
            self.addresses[own],
            self.targets[own],
            self.keys[keys],
            self.key_targets[keys],
            self.part_numbers[own],
        )


def _drop(copies: Copies, names: ExampleNames, findings: Findings) -> _Moves:
    """Drops the spare copies. Those that differ in context stay, and may still be a leak."""
    firsts, addresses = copies.with_same_inputs(), copies.details["address"]
    spare = np.flatnonzero(firsts != np.arange(len(firsts)))
    if len(spare):
        pair = names.pair(addresses[spare[0]], addresses[firsts[spare[0]]], len(spare))
        findings.warn(
            f"Dropped {names.counted(len(spare))} with an earlier copy{pair} "
            "To keep copies, set duplicates to keep."
        )
    for sentence in describe_conflicts(copies, names, "The earlier was kept, so check its label."):
        findings.warn(sentence)
    return _Moves.of(copies.details[spare], np.full(len(spare), _DROPPED), moves_groups=False)


def _gather(copies: Copies, names: ExampleNames, findings: Findings) -> _Moves:
    """Sends all that copies and keys tie together to the split of the first of them."""
    details, addresses = copies.details, copies.details["address"]
    keyed = np.flatnonzero(details["key"])
    firsts = link(copies.groups, keyed, keyed[first_equal(details["key"][keyed])])
    targets = splits_at(addresses[firsts])
    moved = np.flatnonzero(targets != splits_at(addresses))
    if len(moved):
        findings.note(f"Moved {names.counted(len(moved))} to keep copies in one split.")
    for sentence in describe_conflicts(copies, names, "Correct the labels."):
        findings.warn(sentence)
    return _Moves.of(details[moved], targets[moved], moves_groups=True)


def _amend(part: Part, moves: _Moves, search: CopySearch) -> Part:
    """Returns a part with its rows moved. Its positions only count them."""
    if len(moves.addresses) == 0 and len(moves.keys) == 0:
        return part
    batch = part.piece.read()
    before = _split_numbers(part, batch, search.splits)
    after = before.copy()
    keys = search.fractions.key_points(batch) if search.fractions and len(moves.keys) else None
    if keys is not None:
        nearest = np.searchsorted(moves.keys, keys).clip(max=len(moves.keys) - 1)
        after = np.where(moves.keys[nearest] == keys, moves.key_targets[nearest], after)
    after[rows_at(moves.addresses)[1]] = moves.targets
    rows = np.flatnonzero(after != before)
    positions = {split: range(np.sum(after == n)) for n, split in enumerate(search.splits)}
    divider = Amended(part, search.splits, rows, after[rows])
    return dataclasses.replace(part, positions=positions, divider=divider)


def _split_numbers(part: Part, batch: Batch, splits: list[str]) -> np.ndarray:
    numbers = np.empty(batch.length, np.int64)
    for split, rows in part.divide(batch).items():
        numbers[rows] = splits.index(split)
    return numbers


def _refuse_emptied_splits(parts: Sequence[Part], splits: list[str], options: Options) -> None:
    for split in splits:
        if not any(part.positions.get(split) for part in parts):
            mend = "Give it a larger fraction"
            if split not in (options.splits or ()) and not options.folds:
                mend = "To divide all the examples again, set resplit and splits"
            elif options.duplicates == "together":
                mend = "Set duplicates to drop, or give the split a larger fraction"
            raise DataError(
                f"Split {split!r} would have no examples, since all of them have copies in other "
                f"splits, or share a group with one that has. {mend}."
            )


def _renumber(
    parts: Sequence[Part], splits: list[str], limit: int | None
) -> tuple[list[Part], dict[str, int]]:
    """Gives the examples their positions, up to `limit` a split."""
    counts = collections.Counter(dict.fromkeys(splits, 0))
    numbered = []
    for part in parts:
        positions = {}
        for split, own in part.positions.items():
            stop = counts[split] + len(own)
            positions[split] = range(counts[split], min(stop, limit or stop))
            counts[split] = positions[split].stop
        if any(positions.values()):
            numbered.append(dataclasses.replace(part, positions=positions))
    return numbered, dict(counts)
