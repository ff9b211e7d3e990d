"""Warns of the groups of files that two splits share."""

import collections
from collections.abc import Hashable, Iterable, Sequence

from shardsmith.core.findings import Findings
from shardsmith.errors import counted, list_some
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT, in_usual_order


def warn_of_shared_groups(
    groups: Iterable[Hashable], splits: Iterable[str | None], findings: Findings
) -> None:
    """Warns of ids from `id_pattern` whose files lie in more than one split."""
    shared = _straddling(groups, [split or DEFAULT_SPLIT for split in splits])
    if shared:
        names = in_usual_order(sorted({split for places in shared.values() for split in places}))
        findings.warn(
            f"The splits {list_some(names)} share {counted(len(shared), 'id')} of id_pattern: "
            f"{list_some(shared, 4)}. Move the files of each id into one split."
        )


def _straddling(keys: Iterable[Hashable], splits: Sequence[str]) -> dict[Hashable, dict[str, int]]:
    """Returns the keys that are in several splits, with a position in each of those."""
    positions: dict[str, dict[Hashable, int]] = collections.defaultdict(dict)
    for position, (key, split) in enumerate(zip(keys, splits, strict=True)):
        positions[split].setdefault(key, position)
    counts = collections.Counter(key for in_split in positions.values() for key in in_split)
    return {
        key: {split: positions[split][key] for split in positions if key in positions[split]}
        for key, count in counts.items()
        if count > 1
    }
