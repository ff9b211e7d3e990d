"""Runs one build from start to end. `_try_build` has its stages, in order."""

import contextlib
import dataclasses
import errno
import tempfile
import threading
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tensorflow_datasets as tfds

from shardsmith.builders import (
    appending,
    definitions,
    external_sort,
    in_memory_sort,
    inheriting,
    replacing,
    resuming,
    segments,
    staleness,
    trials,
)
from shardsmith.builders.copies.digesting import PLACES_IN_FILES
from shardsmith.builders.copies.leaks import LeakSearch
from shardsmith.builders.dataset_info import fill_info
from shardsmith.builders.memory_faults import explaining_lack_of_memory
from shardsmith.builders.plan import Plan, make_plan
from shardsmith.builders.referenced_files import cut_by_referenced, fingerprint_referenced
from shardsmith.builders.request import BuildRequest, recorded_options, recorded_source
from shardsmith.builders.scratch import scratch_folder
from shardsmith.builders.segments import Base
from shardsmith.builders.split_moves import warn_of_split_moves
from shardsmith.builders.writing import OrderedSplits, write_shards
from shardsmith.core.findings import Findings, log_stored_warnings
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.retrying import retry
from shardsmith.core.tasks import Runner, Workspace
from shardsmith.errors import DataError, by_kind
from shardsmith.layouts.layout import Layout
from shardsmith.layouts.media_columns import PARSED_FOLDER
from shardsmith.options import Options
from shardsmith.shards.manifest import Manifest, Shard
from shardsmith.shards.ownership import check_replaceable
from shardsmith.shards.publish import work_folder
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.sources.fingerprints import fingerprint_table, refresh_fingerprints
from shardsmith.sources.tables.python.row_stream import RowStream, raising_source_faults
from shardsmith.storage import paths
from shardsmith.storage.checksums import checksum
from shardsmith.storage.ledger_file import write_ledger
from shardsmith.storage.locks import READ_ONLY_ERRORS
from shardsmith.storage.lookup_file import write_lookups

_NO_ROOM_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def run_build(
    request: BuildRequest, info: tfds.core.DatasetInfo, target: Path, only_if_changed: bool
) -> bool:
    """Builds a dataset beside `target`, and swaps it into place.

    Args:
        request: What to build.
        info: The dataset's metadata, which the build fills in.
        target: The folder of the dataset's version.
        only_if_changed: Whether to leave a dataset alone that is up to date.

    Returns:
        Whether `target` holds another dataset than it did.
    """
    own_scratch = scratch_folder(target, request.options)
    was_outdated = threading.Event()  # A try may publish, and meet a fault only after that.
    with (
        raising_source_faults(),
        explaining_lack_of_memory(),
        explaining_write_faults(target, own_scratch),
    ):
        # Runners retry their tasks. After a fault between tasks, the build resumes by itself.
        retry(
            partial(_try_build, request, info, target, own_scratch, only_if_changed, was_outdated)
        )
    return was_outdated.is_set()


def _try_build(
    request: BuildRequest,
    info: tfds.core.DatasetInfo,
    target: Path,
    own_scratch: Path | None,
    only_if_changed: bool,
    was_outdated: threading.Event,
) -> None:
    """Goes through the stages of a build once, and sets `was_outdated` if there is work to do."""
    with work_folder(target, own_scratch) as work:
        check_replaceable(target, request.layout.files)
        scratch = own_scratch or work
        run = _choose_runner(request.options, scratch)
        base = appending.find_base(target, request.options) if only_if_changed else None
        sources = fingerprint_sources(request.layout, base, run, scratch / resuming.SPILL_FOLDER)
        earlier = appending.compare(base, request, sources, run) if base else None
        if base:
            is_current = appending.is_complete(base, target, sources, run)
        else:
            is_current = only_if_changed and staleness.is_up_to_date(target, request, sources, run)
        if not is_current:
            was_outdated.set()
        is_restored = (
            only_if_changed
            and not (is_current or base)
            and trials.restore_full(target, work, request, sources, run)
        )
        if is_current or is_restored:
            info.read_from_directory(str(target))
            manifest = Manifest.read(target)
        else:
            draft, workspace = resuming.start_or_resume(
                request, sources, work, scratch, run, earlier
            )
            watched = appending.sources_to_read(base, request, sources) if base else sources
            with staleness.refusing_changed_sources(watched), _explaining_lost_scratch(scratch):
                manifest = _write_draft(request, sources, info, target, draft, base, workspace)
            manifest.write(draft)
            trials.publish_keeping_full(draft, target, work, request.trial_size)
    log_stored_warnings(info.name, manifest.warnings)


def _write_draft(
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
        splits = _encode_and_sort(plan, options.shuffle, workspace) if plan.counts else {}
        added = write_shards(
            splits, info, options, draft, workspace, base.manifest.splits if base else None
        )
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
        _make_manifest(request, sources, shards, findings, draft),
        referenced=referenced,
        definitions=definitions.record(digests_before, request.take_definitions()),
    )
    if base:  # An append moves no example, and settles the ids of all its classes.
        settled = inheriting.classes_of(info.features, findings.mask_colours)
        manifest = dataclasses.replace(manifest, inherited=settled)
        return segments.with_history(manifest, base.manifest, added)
    if earlier := replacing.dataset_before(target, request, sources):
        local_run = ThreadRunner(options.workers)
        warn_of_split_moves(earlier, draft, manifest, plan, local_run, findings)
    return dataclasses.replace(manifest, notes=findings.notes, warnings=findings.warnings)


def _choose_runner(options: Options, work: Path) -> Runner:
    if options.beam_options is None:
        return ThreadRunner(options.workers)
    from shardsmith.shards.runners.beam import BeamRunner  # Beam takes seconds to import.

    return BeamRunner.of(options.beam_options, options.workers, work)


def fingerprint_sources(
    layout: Layout, base: Base | None, run: Runner, spill: Path
) -> list[Fingerprint]:
    """Digests the sources. Those that can be read only once are kept in `spill` meanwhile."""
    files = refresh_fingerprints(layout.files, base.manifest.sources if base else [], run)
    frames = [
        frame.rows.spill(spill / str(number)).fingerprint
        if isinstance(frame.rows, RowStream)
        else fingerprint_table(frame.location, frame.rows)
        for number, frame in enumerate(layout.frames)
    ]
    return files + frames


def _warn_of_skipped(findings: Findings) -> None:
    """Adds a warning that counts the rows and files that were left out."""
    if not findings.problems:
        return
    counts = [kind.counted(len(group)) for kind, group in by_kind(findings.problems).items()]
    if unlisted := findings.problem_count - len(findings.problems):
        counts.append(f"{unlisted:,} more")
    findings.warn(f"{segments.SKIPPED}{', '.join(counts)}. manifest.json lists them.")


def _encode_and_sort(plan: Plan, shuffle: bool, workspace: Workspace) -> OrderedSplits:
    """Encodes the source's rows, and returns each split's examples in final order."""
    # A shard that read its images from an object store would wait for each in turn.
    sorts_references = plan.loads_whole_local_files and not paths.is_remote(workspace.scratch)
    leaks = LeakSearch.of(plan, workspace)
    is_cut = plan.comparison.has_files and plan.schema.table.fields.keys() & PLACES_IN_FILES
    if leaks and (sorts_references or is_cut):  # Encoding will not see the files whole.
        leaks.warn(leaks.record_all(plan, workspace), plan, workspace)
        leaks = None
    if sorts_references:
        return in_memory_sort.sort_references(plan, shuffle, workspace)
    splits = external_sort.sort_through_runs(plan, shuffle, leaks, workspace)
    # The parsed text grids are spent. They go before the shards come, to keep peak disk use down.
    paths.remove_folder(workspace.scratch / PARSED_FOLDER)
    return splits


def _write_metadata(info: tfds.core.DatasetInfo, plan: Plan, draft: Path) -> None:
    info.write_to_directory(str(draft))
    if plan.lookups:
        write_lookups(draft, plan.lookups)


def _make_manifest(
    request: BuildRequest,
    sources: list[Fingerprint],
    shards: dict[str, list[Shard]],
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
        skipped_count=findings.problem_count,
        skipped=findings.problems,
        notes=findings.notes,
        warnings=findings.warnings,
        mask_colours=findings.mask_colours,
        memos=findings.memos,
        inherited=request.inherited,
    )


def metadata_checksums(draft: Path, shards: dict[str, list[Shard]]) -> dict[str, str]:
    """Returns the checksum of each file in a draft that is neither a shard nor an index."""
    names = {entry.name for entry in paths.entries(draft) if not entry.is_folder}
    names = {name for name in names if not name.endswith(paths.UNFINISHED)}
    written = {file.name for split in shards.values() for shard in split for file in shard.files}
    return {name: checksum(draft / name) for name in sorted(names - written)}


@contextlib.contextmanager
def _explaining_lost_scratch(work: Path) -> Iterator[None]:
    """Turns a file that is missing from the work folder into advice."""
    try:
        yield
    except FileNotFoundError as error:
        if not str(error.filename).startswith(f"{work}/"):
            raise
        raise DataError(f"The scratch file {error.filename} is gone. Build again.") from None


@contextlib.contextmanager
def explaining_write_faults(target: Path, scratch: Path | None) -> Iterator[None]:
    """Turns a write that found no room, or was not allowed, into advice."""
    try:
        yield
    except OSError as error:
        if scratch is not None and (advice := _scratch_advice(error, target, scratch)):
            raise DataError(advice) from None
        if error.errno in READ_ONLY_ERRORS and _is_for_writing(error.filename, target):
            raise DataError(
                f"Cannot write to {target.parent}: {error.strerror}. "
                "Set data_dir to a folder that you may write to."
            ) from None
        if error.errno not in _NO_ROOM_ERRORS:
            raise
        raise DataError(
            f"Cannot write to {target.parent}: {error.strerror}. A build needs room for twice "
            "the dataset, beside any earlier one. Free some, or set data_dir."
        ) from None


def _scratch_advice(error: OSError, target: Path, scratch: Path) -> str | None:
    """Returns the message for a fault that a scratch folder away from the dataset may have."""
    if error.errno in _NO_ROOM_ERRORS:
        other = tempfile.gettempdir() if paths.is_remote(target) else target.parent
        return (
            f"Cannot write to {scratch.parent} or {other}: {error.strerror}. Free some room, or "
            "set scratch_dir to a larger disk."
        )
    is_within = f"{error.filename}/".startswith(f"{scratch}/")
    if is_within or str(error.filename) in map(str, scratch.parents):
        return (
            f"Cannot write to {scratch.parent}: {error.strerror}. "
            "Set scratch_dir to a folder that you may write to."
        )
    return None


def _is_for_writing(path: object, target: Path) -> bool:
    """Tells whether a path is one that a build makes or moves, and not one of a source."""
    folders = [str(folder) for folder in (target, *target.parents)]
    return str(path) in folders or str(path).startswith(f"{target.parent}/.{target.name}.")
