"""Runs one build from start to end. `_try_build` has its stages, in order."""

import threading
from functools import partial
from pathlib import Path

import tensorflow_datasets as tfds

from shardsmith.builders import (
    appending,
    resuming,
    staleness,
    trials,
)
from shardsmith.builders.draft import write_draft
from shardsmith.builders.memory_faults import explaining_lack_of_memory
from shardsmith.builders.request import BuildRequest
from shardsmith.builders.scratch import scratch_folder
from shardsmith.builders.segments import Base
from shardsmith.builders.write_faults import explaining_lost_scratch, explaining_write_faults
from shardsmith.core.findings import log_stored_warnings
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.retrying import retry
from shardsmith.core.tasks import Runner
from shardsmith.layouts.layout import Layout
from shardsmith.options import Options
from shardsmith.shards.manifest import Manifest
from shardsmith.shards.ownership import check_replaceable
from shardsmith.shards.publish import work_folder
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.sources.fingerprints import fingerprint_table, refresh_fingerprints
from shardsmith.sources.tables.python.row_stream import RowStream, raising_source_faults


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
        base = appending.find_base(target, request) if only_if_changed else None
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
            with staleness.refusing_changed_sources(watched), explaining_lost_scratch(scratch):
                manifest = write_draft(request, sources, info, target, draft, base, workspace)
            manifest.write(draft)
            trials.publish_keeping_full(draft, target, work, request.trial_size)
    log_stored_warnings(info.name, manifest.warnings)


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
