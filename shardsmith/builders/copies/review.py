"""Words what `check` has to say of copies: identical ones, near ones, and conflicting labels."""

from pathlib import Path

import numpy as np

from shardsmith.builders.copies.leak_search import (
    DigestRecorder,
    StoredDigests,
    keep_digests,
    warn_of_leaks,
)
from shardsmith.builders.copies.leaks import count_leaks, describe_leaks, first_in_earliest_split
from shardsmith.builders.copies.naming import ExampleNames
from shardsmith.builders.copies.piles import splits_at
from shardsmith.builders.copies.search import CopySearch
from shardsmith.builders.copies.settling import describe_conflicts
from shardsmith.builders.plan import Plan
from shardsmith.core.tasks import Workspace
from shardsmith.shards.manifest import Manifest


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
        splits, advice = list(plan.counts), plan.comparison.leak_advice
        if workspace.earlier:
            _warn_as_an_append(workspace.earlier.folder, plan, workspace)
        else:
            identical = count_leaks(exact, addresses)
            warnings += describe_leaks(identical, splits, names, "identical to", advice)
        warnings += describe_leaks(near, splits, names, "nearly the same as", advice)
    for sentence in warnings + describe_conflicts(copies, names, "Correct the labels."):
        workspace.findings.warn(sentence)

    firsts = copies.with_same_inputs()
    if len(spare := np.flatnonzero(firsts != np.arange(len(firsts)))):
        pair = names.pair(addresses[spare[0]], addresses[firsts[spare[0]]], len(spare))
        workspace.findings.note(f"Found {names.counted(len(spare))} with an earlier copy{pair}")


def _warn_as_an_append(folder: Path, plan: Plan, workspace: Workspace) -> None:
    """Compares the new examples with each other, and with those of the dataset in `folder`."""
    if recorder := DigestRecorder.of(plan, workspace):
        added = keep_digests(recorder.record_all(plan, workspace), workspace.scratch, 0, workspace)
        stored = StoredDigests.of(folder, Manifest.read(folder))
        warn_of_leaks(workspace.scratch, added, stored, plan, workspace)
