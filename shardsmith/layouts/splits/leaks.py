"""Warns of files and groups that two splits share, as far as a layout can see them."""

import collections
from collections.abc import Hashable, Iterable, Sequence

from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Workspace
from shardsmith.errors import counted, list_some
from shardsmith.layouts.splits.from_names import DEFAULT_SPLIT, in_usual_order
from shardsmith.sources.archives import shown_name
from shardsmith.sources.fingerprints import digest_files
from shardsmith.storage import paths


def warn_of_shared_files(files: Sequence[str], splits: Sequence[str], workspace: Workspace) -> None:
    """Warns of files that have the same bytes as one in another split."""
    if len(set(splits)) < 2 or workspace.is_dry_run:  # A check compares the examples themselves.
        return
    locations = list(map(paths.absolute, files))
    digests = dict(workspace.digests)
    if unknown := {name: paths.size(name) for name in locations if name not in digests}:
        digests |= digest_files(unknown, workspace.run)
    shared = _straddling([digests[location] for location in locations], splits)
    if shared:
        places = next(iter(shared.values()))
        example = " and ".join(f"{shown_name(files[places[split]])} in {split}" for split in places)
        workspace.findings.warn(
            f"Splits share {counted(len(shared), 'file')} with the same bytes, such as {example}. "
            "Remove the copies from one split."
        )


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
