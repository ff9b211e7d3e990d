"""Sorts examples into groups, in four bytes an example where `np.argsort` takes sixteen."""

from typing import NamedTuple

import numpy as np

from shardsmith.core.arrays import offsets_of
from shardsmith.core.kernels import kernel
from shardsmith.core.tuning import tuning


class GroupMembers(NamedTuple):
    """Lists the members of some groups.

    Attributes:
        members: The rising numbers of the first group's members, then the second's, and so on.
        offsets: Group `i` has the members from `offsets[i]` up to `offsets[i + 1]`.
    """

    members: np.ndarray
    offsets: np.ndarray

    @property
    def group_count(self) -> int:
        return len(self.offsets) - 1


def count_members(ids: np.ndarray, group_count: int) -> np.ndarray:
    """Returns how often each group's id occurs. A negative id is in no group."""
    sizes = np.zeros(group_count, np.int64)
    for start in range(0, len(ids), tuning.scan_examples):  # `bincount` would widen them all.
        part = ids[start : start + tuning.scan_examples]
        sizes += np.bincount(part[part >= 0], minlength=group_count)
    return sizes


def group_by_id(ids: np.ndarray, group_count: int) -> GroupMembers:
    """Returns the places at which each group's id occurs. A negative id is in no group."""
    offsets = offsets_of(count_members(ids, group_count))
    members = np.empty(offsets[-1], np.uint32 if len(ids) <= 2**32 else np.int64)
    _deal(ids, offsets[:-1].copy(), members)
    return GroupMembers(members, offsets)


def id_dtype(group_count: int) -> np.dtype:
    """Returns the smallest type that holds -1 and the ids of this many groups."""
    return np.min_scalar_type(-max(group_count, 1))


@kernel(steps=lambda ids, *_: len(ids))
def _deal(ids: np.ndarray, next_slots: np.ndarray, members: np.ndarray) -> None:
    for number in range(len(ids)):
        group = ids[number]
        if group >= 0:
            members[next_slots[group]] = number
            next_slots[group] += 1
