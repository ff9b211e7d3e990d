"""Counts and describes the copies that two splits share, which make a test score too good."""

import collections
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

import numpy as np

from shardsmith.builders.copies.naming import ExampleNames
from shardsmith.builders.copies.piles import splits_at


class Leak(NamedTuple):
    """Counts the copies that one split has of another's examples, and locates the first."""

    copy: int
    original: int
    examples: int


Leaks: TypeAlias = dict[tuple[int, int], Leak]  # By the numbers of the earlier and later split.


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


def count_stored_leaks(digests: np.ndarray, addresses: np.ndarray, first_stored: int) -> Leaks:
    """Counts the new examples that each stored split has. Those are numbered after the new."""
    splits, leaks = splits_at(addresses), {}
    is_new = splits < first_stored
    for stored in np.unique(splits[~is_new]).tolist():
        copies = addresses[is_new][np.isin(digests[is_new], digests[splits == stored])]
        for split in np.unique(splits_at(copies)).tolist():
            own = copies[splits_at(copies) == split]
            leaks[stored, split] = Leak(int(own.min()), stored, len(own))
    return leaks


def add_up(shares: Iterable[Leaks]) -> Leaks:
    """Joins the leaks that were counted in several piles."""
    by_pair = collections.defaultdict(list)
    for leaks in shares:
        for pair, leak in leaks.items():
            by_pair[pair].append(leak)
    return {
        pair: min(own)._replace(examples=sum(leak.examples for leak in own))
        for pair, own in sorted(by_pair.items())
    }


def describe_leaks(
    leaks: Leaks, splits: list[str], names: ExampleNames, relation: str, advice: str
) -> list[str]:
    """Returns a sentence for each pair of splits."""
    return [
        f"{splits[later]} has {names.counted(count)} {relation} one in "
        f"{splits[earlier]}{names.pair(copy, original, count)} {advice}"
        for (earlier, later), (copy, original, count) in leaks.items()
    ]
