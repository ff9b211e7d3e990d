"""Writes a draft: the folder that becomes the dataset once it is published."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tensorflow_datasets as tfds

from shardsmith.builders import (
    appending,
    definitions,
    external_sort,
    in_memory_sort,
    inheriting,
    replacing,
    segments,
    staleness,
)
from shardsmith.builders.copies.leak_search import (
    DigestRecorder,
    DigestsBySplit,
    Recorded,
    StoredDigests,
    keep_digests,
    warn_of_leaks,
)
from shardsmith.builders.dataset_info import fill_info
from shardsmith.builders.plan import Plan, make_plan
from shardsmith.builders.referenced_files import cut_by_referenced, fingerprint_referenced
from shardsmith.builders.request import BuildRequest, recorded_options, recorded_source
from shardsmith.builders.segments import Base
from shardsmith.builders.split_moves import warn_of_split_moves
from shardsmith.builders.writing import OrderedSplits, write_shards
from shardsmith.core.findings import Findings
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Workspace
from shardsmith.errors import by_kind
from shardsmith.layouts.media_columns import PARSED_FOLDER
from shardsmith.shards.manifest import DIGESTS_SUFFIX, Manifest, Shard
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.storage import paths, syncing
from shardsmith.storage.checksums import checksum
from shardsmith.storage.ledger_file import write_ledger
from shardsmith.storage.lookup_file import write_lookups


def write_draft(
    request: BuildRequest,
    sources: list[Fingerprint],
    info: tfds.core.DatasetInfo,
    target: Path,
    draft: Path,
    base: Base | None,
    workspace: Workspace,
) -> Manifest:
    """Writes all the files of a dataset but its manifest, which it returns."""
    options, findings = request.options, workspace.findings
    digests_before = request.take_definitions()
    opened = request.layout.open(workspace)
    if opened.ledger is not None:
        segments.mark_as_whole(findings)
    plan = make_plan(opened, options, workspace)  # This checks every row.
    if base:
        segments.carry_findings(base.manifest, findings)
    _warn_of_skipped(findings)
    fill_info(info, plan, options)
    info.set_file_format(options.file_format, override=options.file_format is not None)

    referenced = fingerprint_referenced(plan, options, workspace)
    plan = cut_by_referenced(plan, referenced)
    with staleness.refusing_changed_sources(referenced):
        splits, recorded = _encode_and_sort(plan, options.shuffle, workspace)
        # Comparing is brief but mostly serial, so this machine does it while shards are written.
        local = dataclasses.replace(workspace, run=ThreadRunner(options.workers))
        with ThreadPoolExecutor(1) as pool:
            comparing = pool.submit(_compare_splits, recorded, plan, draft, base, local)
            added = write_shards(
                splits, info, options, draft, workspace, base.manifest.splits if base else None
            )
        digests = comparing.result()
    shards = segments.link_earlier_shards(base, added, info, draft) if base else added
    if workspace.earlier:
        appending.refuse_replaced_base(workspace.earlier)
    _write_metadata(info, plan, draft)
    if opened.ledger is not None:
        write_ledger(draft, opened.ledger)

    for sentence in request.warnings:
        findings.warn(sentence)
    replacing.warn_of_changes(target, draft, request, sources, findings, appends=bool(base))
    manifest = dataclasses.replace(
        _make_manifest(request, sources, shards, digests, findings, draft),
        referenced=referenced,
        definitions=definitions.record(digests_before, request.take_definitions()),
    )
    if base:  # An append moves no example, and settles the ids of all its classes.
        settled = inheriting.classes_of(info.features, findings.mask_colours)
        manifest = dataclasses.replace(manifest, inherited=settled)
        return segments.with_history(manifest, base.manifest, added)
    if earlier := replacing.dataset_before(target, request, sources):
        warn_of_split_moves(earlier, draft, manifest, plan, local.run, findings)
    return dataclasses.replace(manifest, notes=findings.notes, warnings=findings.warnings)


def _warn_of_skipped(findings: Findings) -> None:
    """Adds a warning that counts the rows and files that were left out."""
    if not findings.problems:
        return
    counts = [kind.counted(len(group)) for kind, group in by_kind(findings.problems).items()]
    if unlisted := findings.problem_count - len(findings.problems):
        counts.append(f"{unlisted:,} more")
    findings.warn(f"{segments.SKIPPED}{', '.join(counts)}. manifest.json lists them.")


def _encode_and_sort(
    plan: Plan, shuffle: bool, workspace: Workspace
) -> tuple[OrderedSplits, list[Recorded]]:
    """Encodes the source's rows. Returns each split's examples in final order, and any digests."""
    if not plan.counts:
        return {}, []
    recorder, recorded = DigestRecorder.of(plan, workspace), []
    if recorder and plan.comparison.has_files:  # Encoding may not see the files as they are.
        recorded = recorder.record_all(plan, workspace)
        recorder = None
    # A shard that read its images from an object store would wait for each in turn.
    if plan.loads_whole_local_files and not paths.is_remote(workspace.scratch):
        return in_memory_sort.sort_references(plan, shuffle, workspace), recorded
    splits, while_encoding = external_sort.sort_through_runs(plan, shuffle, recorder, workspace)
    # The parsed text grids are spent. They go before the shards come, to keep peak disk use down.
    paths.remove_folder(workspace.scratch / PARSED_FOLDER)
    return splits, recorded + while_encoding


def _compare_splits(
    recorded: list[Recorded], plan: Plan, draft: Path, base: Base | None, workspace: Workspace
) -> DigestsBySplit:
    """Warns of examples that two splits share, and puts all the digests into the draft."""
    stored = StoredDigests.of(base.folder, base.manifest) if base else StoredDigests(draft, {})
    added = {}
    if recorded:
        added = keep_digests(recorded, draft, len(base.manifest.segments) if base else 0, workspace)
        warn_of_leaks(draft, added, stored, plan, workspace)
    if not paths.is_remote(draft):  # Publishing then waits for less.
        for [file] in added.values():
            syncing.sync(str(draft / file.name))
    return stored.link(added, draft) if stored.files else added


def _write_metadata(info: tfds.core.DatasetInfo, plan: Plan, draft: Path) -> None:
    info.write_to_directory(str(draft))
    if plan.lookups:
        write_lookups(draft, plan.lookups)


def _make_manifest(
    request: BuildRequest,
    sources: list[Fingerprint],
    shards: dict[str, list[Shard]],
    digests: DigestsBySplit,
    findings: Findings,
    draft: Path,
) -> Manifest:
    """Records what the draft was built from, and the checksum of every file in it."""
    return Manifest(
        source=recorded_source(request.source),
        options=recorded_options(request.options),
        sources=sources,
        splits=shards,
        metadata=metadata_checksums(draft, shards),
        digests=digests,
        skipped_count=findings.problem_count,
        skipped=findings.problems,
        notes=findings.notes,
        warnings=findings.warnings,
        mask_colours=findings.mask_colours,
        memos=findings.memos,
        inherited=request.inherited,
    )


def metadata_checksums(draft: Path, shards: dict[str, list[Shard]]) -> dict[str, str]:
    """Returns the checksum of each file in a draft that is not a shard, an index or digests."""
    names = {entry.name for entry in paths.entries(draft) if not entry.is_folder}
    names = {name for name in names if not name.endswith((paths.UNFINISHED, DIGESTS_SUFFIX))}
    written = {file.name for split in shards.values() for shard in split for file in shard.files}
    return {name: checksum(draft / name) for name in sorted(names - written)}
