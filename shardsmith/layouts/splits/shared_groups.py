"""Warns of the groups of files that two splits share."""

import collections
from collections.abc import Hashable, Iterable

from shardsmith.core.findings import Findings
from shardsmith.errors import counted, list_some
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT, in_usual_order


def warn_of_shared_groups(
    groups: Iterable[Hashable], splits: Iterable[str | None], findings: Findings
) -> None:
    """Warns of ids from `id_pattern` whose files lie in more than one split."""
    groups_by_split: dict[str, dict[Hashable, None]] = collections.defaultdict(dict)
    for group, split in zip(groups, splits, strict=True):
        groups_by_split[split or DEFAULT_SPLIT][group] = None
    counts = collections.Counter(group for own in groups_by_split.values() for group in own)
    if shared := [group for group, count in counts.items() if count > 1]:
        names = in_usual_order(
            sorted(split for split, own in groups_by_split.items() if own.keys() & shared)
        )
        findings.warn(
            f"The splits {list_some(names)} share {counted(len(shared), 'id')} of id_pattern: "
            f"{list_some(shared, 4)}. Move the files of each id into one split."
        )
