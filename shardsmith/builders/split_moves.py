"""Warns if a rebuild or a later version puts examples in other splits than they were in.

The manifests often prove that none moved. Otherwise small datasets are compared in full, and large
ones only if their counts, their files or a sample of their examples give cause.
"""

from __future__ import annotations

import collections
import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from shardsmith.builders.plan import Plan
from shardsmith.core.findings import Findings
from shardsmith.core.tasks import Runner
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, StoreError, counted
from shardsmith.layouts.splits.from_rows import Divider, Fractions, SplitColumn
from shardsmith.options import FIELDS
from shardsmith.shards.manifest import Manifest

if TYPE_CHECKING:
    from shardsmith.comparing.matching import Matcher

_ROUTES_SHOWN = 6
_ID_OPTIONS = ("id_column", "id_pattern", "group_by")
# With these, an example's split depends on the other examples.
_RELATIVE_OPTIONS = ("stratify", "split_order", "duplicates", "group_by", "window", "tile")


def warn_of_split_moves(
    earlier: tuple[Path, Manifest],
    draft: Path,
    new: Manifest,
    plan: Plan,
    run: Runner,
    findings: Findings,
) -> None:
    """Compares a draft with an earlier dataset, and adds a warning of any moves."""
    folder, old = earlier
    if new.trial_size is not None or _proves_no_moves(old, new, plan):
        return
    # Most builds never get here, and need not wait for the readers of records.
    from shardsmith.comparing.matching import Matcher
    from shardsmith.comparing.stored_dataset import StoredDataset

    try:
        with (
            contextlib.closing(StoredDataset(folder, old)) as before,
            contextlib.closing(StoredDataset(draft, new)) as after,
        ):
            matcher = Matcher(before, after)
            if _is_divided_by_id(matcher, old, new, plan):
                return
            moves = _count_moves(matcher, old, new, run)
    except StoreError:
        raise
    except (DataError, OSError) as error:  # A build must be able to replace a damaged dataset.
        findings.note(f"The splits were not compared with the earlier ones. {error}")
        return
    if moves:
        findings.warn(f"{_describe(moves)} {_advice(old, new, plan)}")


def _proves_no_moves(old: Manifest, new: Manifest, plan: Plan) -> bool:
    """Tells whether at most one split changed, or sources were only added to a fixed rule."""
    before, after = _checksums(old), _checksums(new)
    if sum(before.get(split) != after.get(split) for split in before | after) < 2:
        return True
    return (
        (old.options, old.definitions) == (new.options, new.definitions)
        and "transform" not in (new.definitions or {})
        and before.keys() == after.keys()
        and _files(old) <= _files(new)
        and not new.options.keys() & _RELATIVE_OPTIONS
        and all(part.divider is None or _key_of(part.divider, plan) for part in plan.parts)
    )


def _is_divided_by_id(matcher: Matcher, old: Manifest, new: Manifest, plan: Plan) -> bool:
    """Tells whether both datasets chose every split by the same hash of the same id."""
    return (
        {_key_of(part.divider, plan) for part in plan.parts} == set(matcher.id_names)
        and old.splits.keys() == new.splits.keys()
        and not _changed_options(old, new)
        and not new.options.keys() & _RELATIVE_OPTIONS
        and not _has_renamed_file(old, new)
    )


def _count_moves(
    matcher: Matcher, old: Manifest, new: Manifest, run: Runner
) -> collections.Counter[tuple[str, str]]:
    if not (matcher.id_names or matcher.old.content_names):  # Labels alone identify nothing.
        return collections.Counter()
    size = max(sum(shard.size for shard in each.shards) for each in (old, new))
    share = max(tuning.sampled_share, tuning.compared_bytes / max(1, size))
    is_sampled = share < 1 and not _has_renamed_file(old, new) and not _counts_suggest(old, new)
    if is_sampled and not matcher.count_moves(run, share):
        return collections.Counter()
    return matcher.count_moves(run)  # A sample may take two copies of an example for a move.


def _key_of(divider: Divider | None, plan: Plan) -> str | None:
    """Returns the column whose value alone decides a row's split, if there is one."""
    if type(divider) is SplitColumn:
        return divider.key
    if type(divider) is Fractions and divider.aliases is None:
        return divider.key_among(plan.row_schema.features())
    return None


def _checksums(manifest: Manifest) -> dict[str, list[str]]:
    return {split: [each.checksum for each in shards] for split, shards in manifest.splits.items()}


def _files(manifest: Manifest) -> set[tuple[str, str]]:
    return {(source.name, source.digest) for source in manifest.sources}


def _has_renamed_file(old: Manifest, new: Manifest) -> bool:
    """Tells whether a file went and another of its size came. In S3 their digests would differ."""
    before, after = ({source.name: source.size for source in each.sources} for each in (old, new))
    gone = {size for name, size in before.items() if name not in after}
    return any(size in gone for name, size in after.items() if name not in before)


def _counts_suggest(old: Manifest, new: Manifest) -> bool:
    """Tells whether one split shrank while another grew."""
    growth: collections.Counter[str] = collections.Counter()
    for manifest, sign in ((old, -1), (new, 1)):
        for split, shards in manifest.splits.items():
            growth[split] += sign * sum(shard.examples for shard in shards)
    return min(growth.values()) < 0 < max(growth.values())


def _changed_options(old: Manifest, new: Manifest) -> list[str]:
    """Lists the options that decide splits, and that differ."""
    deciding = {name for name, field in FIELDS.items() if field.metadata["group"] == "splits"}
    deciding.update(_ID_OPTIONS, _RELATIVE_OPTIONS)
    return sorted(name for name in deciding if old.options.get(name) != new.options.get(name))


def _describe(moves: collections.Counter[tuple[str, str]]) -> str:
    routes = [f"{count:,} from {old} to {new}" for (old, new), count in sorted(moves.items())]
    shown = routes if len(routes) <= _ROUTES_SHOWN else [*routes[:_ROUTES_SHOWN], "..."]
    return (
        f"This build moved {counted(moves.total(), 'example')} between splits: {', '.join(shown)}. "
        "A model that was trained on the earlier splits may have seen what is held out here."
    )


def _advice(old: Manifest, new: Manifest, plan: Plan) -> str:
    if changed := _changed_options(old, new):
        return f"Train it again, or undo the change to {' and '.join(changed)}."
    if relative := [name for name in _RELATIVE_OPTIONS if name in new.options]:
        return f"Train it again. With {relative[0]}, an example's split can depend on the others."
    dividers = [part.divider for part in plan.parts if type(part.divider) is Fractions]
    if dividers and dividers[0].key_among(plan.row_schema.features()) is None:
        return (
            "Train it again. Rows with no id are divided by position, so to keep them in place "
            "from here on, set split_by to a column that identifies them, or only append."
        )
    return "Train it again, or undo the change to the source."
