"""Warns of identical examples that two splits share, which make a model's test score too good."""

import collections
import dataclasses
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self, TypeAlias

import numpy as np
import pyarrow as pa

from shardsmith.builders.copies.digesting import (
    FileDigests,
    digest_batch,
    digest_examples,
    digest_files_of,
)
from shardsmith.builders.copies.naming import ExampleNames
from shardsmith.builders.copies.piles import DigestPiles, addresses_of, splits_at
from shardsmith.builders.part import Part
from shardsmith.builders.plan import Plan
from shardsmith.core.tasks import Task, Workspace
from shardsmith.core.tuning import tuning
from shardsmith.schema.schema import Schema
from shardsmith.shards.shuffle.runs import RankedRecords, Run


class Leak(NamedTuple):
    """Counts the copies that one split has of another's examples, and locates the first."""

    copy: int
    original: int
    examples: int


Leaks: TypeAlias = dict[tuple[int, int], Leak]  # By the numbers of the earlier and later split.


@dataclasses.dataclass(frozen=True)
class LeakSearch:
    """Collects digests while a build encodes its examples, so that they are not read again."""

    content: Schema
    splits: list[str]
    piles: DigestPiles

    @classmethod
    def of(cls, plan: Plan, workspace: Workspace) -> Self | None:
        """Returns the search, or None if there is nothing to find."""
        if len(plan.counts) < 2 or not plan.comparison.may_leak or not tuning.warns_of_leaks:
            return None
        piles = DigestPiles.of(plan.parts, workspace)
        return cls(plan.comparison.content, list(plan.counts), piles)

    def record(
        self, part: int, split: str, rows: np.ndarray, examples: pa.StructArray, path: Path
    ) -> Run:
        """Keeps the digests of the examples that some rows of a part gave."""
        addresses = addresses_of(part, rows, self.splits.index(split))
        return self.piles.deal(path, digest_examples(examples, self.content), addresses, None)

    def record_all(self, plan: Plan, workspace: Workspace) -> list[Run]:
        """Keeps the digests of every example, in a pass of its own that loads no files."""
        names = list(self.content.table.fields)
        files = digest_files_of(plan.parts, plan.comparison, names, workspace)
        tasks = [
            Task(
                partial(self._record_part, number, part, own, workspace.new_path("digests")),
                part.rows if own else part.size,
            )
            for number, (part, own) in enumerate(zip(plan.parts, files, strict=True))
        ]
        return list(workspace.run("Comparing", tasks))

    def warn(self, runs: list[Run], plan: Plan, workspace: Workspace) -> None:
        """Adds a warning for each pair of splits that share examples."""
        by_pile = self.piles.with_repeats(runs, _count_in_pile, workspace)
        for sentence in describe_leaks(by_pile, plan, "identical to"):
            workspace.findings.warn(sentence)

    def _record_part(self, number: int, part: Part, files: FileDigests, path: Path) -> Run:
        digests, addresses = [], []
        for split, rows, batch in part.batches():
            digests.append(digest_batch(batch, rows, self.content, files))
            addresses.append(addresses_of(number, rows, self.splits.index(split)))
        return self.piles.deal(path, np.concatenate(digests), np.concatenate(addresses), None)


def count_leaks(
    groups: np.ndarray, addresses: np.ndarray, among: np.ndarray | bool = True
) -> Leaks:
    """Counts the examples, `among` some, whose group has a member in an earlier split."""
    originals = first_in_earliest_split(groups, addresses)
    is_leak = (splits_at(originals) != splits_at(addresses)) & among
    copies, originals = addresses[is_leak], originals[is_leak]
    leaks = {}
    for earlier in np.unique(splits_at(originals)).tolist():
        is_from_there = splits_at(originals) == earlier
        for later in np.unique(splits_at(copies[is_from_there])).tolist():
            rows = np.flatnonzero(is_from_there & (splits_at(copies) == later))
            first = rows[np.argmin(copies[rows])]
            leaks[earlier, later] = Leak(int(copies[first]), int(originals[first]), len(rows))
    return leaks


def first_in_earliest_split(groups: np.ndarray, addresses: np.ndarray) -> np.ndarray:
    """Returns, for each example, the address of the member of its group that comes first."""
    order = np.lexsort((addresses, splits_at(addresses)))
    distinct, firsts = np.unique(groups[order], return_index=True)
    return addresses[order[firsts]][np.searchsorted(distinct, groups)]


def describe_leaks(shares: Iterable[Leaks], plan: Plan, relation: str) -> list[str]:
    """Adds up leaks, and returns a sentence for each pair of splits."""
    by_pair = collections.defaultdict(list)
    for leaks in shares:
        for pair, leak in leaks.items():
            by_pair[pair].append(leak)
    splits, names = list(plan.counts), ExampleNames(plan.parts, plan.comparison.has_files)
    sentences = []
    for (earlier, later), own in sorted(by_pair.items()):
        count, first = sum(leak.examples for leak in own), min(own)
        places = names.pair(first.copy, first.original, count)
        sentences.append(
            f"{splits[later]} has {names.counted(count)} {relation} one in "
            f"{splits[earlier]}{places} {plan.comparison.leak_advice}"
        )
    return sentences


def _count_in_pile(repeats: RankedRecords) -> Leaks:
    return count_leaks(repeats.ranks, repeats.positions)
