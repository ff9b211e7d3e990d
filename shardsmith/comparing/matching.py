"""Pairs the examples of two datasets, and tells what became of each."""

import collections
import dataclasses
import enum
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from shardsmith.comparing import hashing, ids
from shardsmith.comparing.digests import Digester, DigestFiles
from shardsmith.comparing.stored_dataset import StoredDataset
from shardsmith.comparing.stored_features import share_features
from shardsmith.core.tasks import Runner, Task


class Change(enum.IntFlag):
    """What happened to an example. Several of these may have."""

    ADDED = enum.auto()
    REMOVED = enum.auto()
    MOVED = enum.auto()
    RELABELLED = enum.auto()
    CHANGED = enum.auto()
    RENAMED = enum.auto()


# An example's number in each dataset, or -1 if it is not there, and its `Change`.
OUTCOME = np.dtype([("old", "i8"), ("new", "i8"), ("change", "u1")])

# Examples that share a key are paired if they agree in these. The closest likeness comes first.
_LIKENESSES = (("labels", "split"), ("labels",), ("split",))


@dataclasses.dataclass
class ChangeCounts:
    """Counts outcomes: in all by `Change`, and moves by the names of their two splits."""

    unchanged: int = 0
    changes: dict[Change, int] = dataclasses.field(default_factory=lambda: dict.fromkeys(Change, 0))
    moves: collections.Counter[tuple[str, str]] = dataclasses.field(
        default_factory=collections.Counter
    )


class Matcher:
    """Matches the examples of two datasets by their ids, or by their content if they have none.

    Attributes:
        id_names: The features that make up the id.
        incomparable: The features whose types differ too much for their values to be compared.
    """

    def __init__(self, old: StoredDataset, new: StoredDataset, id_names: Sequence[str] = ()):
        shared = share_features(old, new)
        self.id_names = ids.check_id(id_names, shared) or ids.find_id(old, new, shared)
        self.incomparable = shared.incomparable
        labels = [
            name for name in shared.old if shared.old[name].is_label or shared.new[name].is_label
        ]
        self.old = Digester(old, shared.old, self.id_names, labels)
        self.new = Digester(new, shared.new, self.id_names, labels)
        self._splits = list(dict.fromkeys([*old.counts, *new.counts]))

    @property
    def can_match(self) -> bool:
        """Whether the datasets have any feature in common."""
        return bool(self.old.features)

    def outcomes(self, run: Runner, share: float = 1) -> Iterator[np.ndarray]:
        """Yields an outcome for every example, or for those in a sample, a pile at a time."""
        most = int(max(len(self.old.dataset), len(self.new.dataset)) * min(share, 1))
        follows_files = self.old.content_names and ids.may_be_renamed(
            self.new.dataset, self.id_names
        )
        with tempfile.TemporaryDirectory(prefix="shardsmith-") as folder:
            old, new, lost, found = (
                DigestFiles(Path(folder, name), most) for name in ("old", "new", "lost", "found")
            )
            for digester, piles in ((self.old, old), (self.new, new)):
                for digests in digester.digests(run, share):
                    piles.add(digests)
            for paired, removed, added in self._match_piles(old, new, run):
                yield paired
                if follows_files:
                    lost.add(_keyed_by_content(removed))
                    found.add(_keyed_by_content(added))
                else:
                    yield _unpaired(removed, added)
            if follows_files:
                for paired, removed, added in self._match_piles(lost, found, run):
                    paired["change"] |= Change.RENAMED.value
                    yield paired
                    yield _unpaired(removed, added)

    def count(self, outcomes: np.ndarray, counts: ChangeCounts) -> None:
        """Adds some outcomes to the counts."""
        counts.unchanged += int(np.count_nonzero(outcomes["change"] == 0))
        for change in Change:
            counts.changes[change] += int(np.count_nonzero(outcomes["change"] & change.value))
        moved = having(outcomes, Change.MOVED)
        routes = self._split_codes(self.old, moved["old"]) * len(self._splits)
        routes += self._split_codes(self.new, moved["new"])
        for route, count in zip(*np.unique(routes, return_counts=True), strict=True):
            source, target = divmod(route, len(self._splits))
            counts.moves[self._splits[source], self._splits[target]] += int(count)

    def count_moves(self, run: Runner, share: float = 1) -> collections.Counter[tuple[str, str]]:
        """Returns how many examples went from each split to each other."""
        counts = ChangeCounts()
        for outcomes in self.outcomes(run, share):
            self.count(outcomes, counts)
        return counts.moves

    def _match_piles(
        self, old: DigestFiles, new: DigestFiles, run: Runner
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        tasks = [Task(partial(self._match_pile, old, new, pile), 1) for pile in range(len(old))]
        return run("Matching", tasks)

    def _match_pile(
        self, old_piles: DigestFiles, new_piles: DigestFiles, pile: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the outcomes of the pairs, and the digests that are left on each side."""
        old, new = old_piles[pile], new_piles[pile]
        before, after = self._fields(self.old, old), self._fields(self.new, new)
        partners = _find_partners(before, after)
        old_rows = np.flatnonzero(partners >= 0)
        new_rows = partners[old_rows]

        paired = np.zeros(len(old_rows), OUTCOME)
        paired["old"], paired["new"] = old["number"][old_rows], new["number"][new_rows]
        changes = {"split": Change.MOVED, "labels": Change.RELABELLED, "content": Change.CHANGED}
        for field, change in changes.items():
            paired["change"][before[field][old_rows] != after[field][new_rows]] |= change.value
        return paired, old[partners < 0], np.delete(new, new_rows)

    def _fields(self, side: Digester, digests: np.ndarray) -> dict[str, np.ndarray]:
        fields = {
            name: np.ascontiguousarray(digests[name]) for name in ("key", "labels", "content")
        }
        return fields | {"split": self._split_codes(side, digests["number"])}

    def _split_codes(self, side: Digester, numbers: np.ndarray) -> np.ndarray:
        """Returns each example's split, as a number that means the same in both datasets."""
        codes = np.array([self._splits.index(split) for split in side.dataset.counts], np.int64)
        return codes[side.dataset.split_numbers(numbers)]


def having(outcomes: np.ndarray, change: Change) -> np.ndarray:
    """Returns the outcomes that include a change."""
    return outcomes[outcomes["change"] & change.value != 0]


def _find_partners(old: dict[str, np.ndarray], new: dict[str, np.ndarray]) -> np.ndarray:
    """Returns for each old row the new row that it became, or -1."""
    codes, keys = pd.factorize(np.concatenate([old["key"], new["key"]]))
    old_codes, new_codes = np.split(codes, [len(old["key"])])
    is_repeated = np.bincount(old_codes, minlength=len(keys)) > 1
    is_repeated |= np.bincount(new_codes, minlength=len(keys)) > 1
    row_of_code = np.full(len(keys), -1)
    row_of_code[new_codes] = np.arange(len(new_codes))
    partners = np.where(is_repeated[old_codes], -1, row_of_code[old_codes])

    # A key that is repeated does not tell which example is which, so the content must agree too.
    old_rows, new_rows = (np.flatnonzero(is_repeated[each]) for each in (old_codes, new_codes))
    for fields in _LIKENESSES:
        old_hashes, new_hashes = (
            hashing.combine([side[name][rows] for name in ("key", "content", *fields)], len(rows))
            for side, rows in ((old, old_rows), (new, new_rows))
        )
        left, right = _pair_equals(old_hashes, new_hashes)
        partners[old_rows[left]] = new_rows[right]
        old_rows, new_rows = np.delete(old_rows, left), np.delete(new_rows, right)
    return partners


def _pair_equals(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs the first occurrence of a value on each side, then the second, and so on."""
    left_order, right_order = np.argsort(left, kind="stable"), np.argsort(right, kind="stable")
    left, right = left[left_order], right[right_order]
    occurrences = np.arange(len(left)) - np.searchsorted(left, left)
    places = np.searchsorted(right, left) + occurrences
    is_paired = places < np.searchsorted(right, left, side="right")
    return left_order[is_paired], right_order[places[is_paired]]


def _keyed_by_content(digests: np.ndarray) -> np.ndarray:
    digests["key"] = digests["content"]
    return digests


def _unpaired(removed: np.ndarray, added: np.ndarray) -> np.ndarray:
    outcomes = np.empty(len(removed) + len(added), OUTCOME)
    outcomes[: len(removed)] = (-1, -1, Change.REMOVED)
    outcomes[len(removed) :] = (-1, -1, Change.ADDED)
    outcomes["old"][: len(removed)] = removed["number"]
    outcomes["new"][len(removed) :] = added["number"]
    return outcomes
