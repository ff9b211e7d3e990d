"""Words what `check` has to say of copies: identical ones, near ones, and conflicting labels."""

import numpy as np

from shardsmith.builders.copies.leaks import count_leaks, describe_leaks, first_in_earliest_split
from shardsmith.builders.copies.naming import ExampleNames
from shardsmith.builders.copies.piles import splits_at
from shardsmith.builders.copies.search import CopySearch
from shardsmith.builders.copies.settling import describe_conflicts
from shardsmith.builders.plan import Plan
from shardsmith.core.tasks import Workspace


def review_copies(plan: Plan, workspace: Workspace) -> None:
    """Warns of copies in several splits or with other labels, and notes how many there are."""
    if not plan.parts:
        return
    copies = CopySearch(plan.comparison, list(plan.counts)).run(plan.parts, workspace)
    addresses, exact = copies.details["address"], copies.details["exact"]
    names = ExampleNames(plan.parts, plan.comparison.has_files)

    warnings = []
    if plan.comparison.may_leak:
        is_only_near = splits_at(first_in_earliest_split(exact, addresses)) == splits_at(addresses)
        near = count_leaks(copies.groups, addresses, among=is_only_near)
        warnings += describe_leaks([count_leaks(exact, addresses)], plan, "identical to")
        warnings += describe_leaks([near], plan, "nearly the same as")
    for sentence in warnings + describe_conflicts(copies, names, "Correct the labels."):
        workspace.findings.warn(sentence)

    firsts = copies.with_same_inputs()
    if len(spare := np.flatnonzero(firsts != np.arange(len(firsts)))):
        pair = names.pair(addresses[spare[0]], addresses[firsts[spare[0]]], len(spare))
        workspace.findings.note(f"Found {names.counted(len(spare))} with an earlier copy{pair}")
