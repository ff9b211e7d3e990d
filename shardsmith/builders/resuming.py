"""Decides whether a build goes on from what an interrupted one left, or starts afresh."""

import dataclasses
import importlib.metadata
import json
import logging
import uuid
from pathlib import Path
from typing import NamedTuple

import xxhash

from shardsmith.builders.referenced_files import may_have_referenced
from shardsmith.builders.request import BuildRequest, recorded_options, recorded_source
from shardsmith.core.earlier import Earlier
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Runner, Workspace
from shardsmith.shards import manifest
from shardsmith.shards.runners.journal import Journal
from shardsmith.shards.shuffle import runs
from shardsmith.storage import paths

SPILL_FOLDER = "spilled"  # In scratch. It has the rows that this very build took from Python.

_log = logging.getLogger("shardsmith")


class Attempt(NamedTuple):
    """Says where one try at a build does its work."""

    draft: Path  # The folder that becomes the dataset.
    workspace: Workspace


def start_or_resume(
    request: BuildRequest,
    sources: list[Fingerprint],
    work: Path,
    scratch_root: Path,
    run: Runner,
    earlier: Earlier | None = None,
) -> Attempt:
    """Keeps the files of an interrupted build of this very request, and clears any others.

    Args:
        request: What to build.
        sources: The fingerprints of the request's files and tables.
        work: The dataset's work folder, which has the draft.
        scratch_root: The dataset's scratch folder, which may be the same.
        run: The runner. That of the workspace wraps it, to skip the tasks that are done.
        earlier: The dataset that the build appends to, if it does.
    """
    has_unknown_inputs = request.has_hook or may_have_referenced(request.options)
    can_resume = not has_unknown_inputs and not request.layout.frames
    folders = list(dict.fromkeys([work, scratch_root]))
    key = _request_key(request, sources, folders, earlier) if can_resume else uuid.uuid4().hex
    scratch = scratch_root / key
    draft = work / key / "draft"
    journal = Journal(run, scratch)

    # A store may have no empty folders, so only the scratch shows that there was an attempt.
    was_begun = paths.exists(scratch) and (paths.is_remote(draft) or paths.exists(draft))
    if was_begun and journal.is_intact(draft):
        _log.info("Resuming an interrupted build.")
        paths.remove_files([draft / manifest.FILE_NAME])  # It must not list itself.
    else:
        if was_begun:
            _log.info("Starting over: an interrupted build left damaged files.")
        for folder in folders:
            _clear(folder, keeps_spill=bool(request.layout.frames))

    paths.make_folder(draft)
    paths.make_folder(scratch)
    sizes = {source.name: source.size for source in sources}
    # The fingerprint of a file that has a version does not tell its content.
    digests = {each.name: each.digest for each in sources if not paths.has_versions(each.name)}
    runner = journal if can_resume else run
    inherited = request.inherited
    if earlier:
        inherited = dataclasses.replace(inherited, mask_colours=dict(earlier.mask_colours))
    workspace = Workspace(
        runner, scratch, sizes=sizes, digests=digests, inherited=inherited, earlier=earlier
    )
    return Attempt(draft, workspace)


def _clear(folder: Path, keeps_spill: bool) -> None:
    if not keeps_spill or not paths.exists(folder / SPILL_FOLDER):
        paths.remove_folder(folder)
        return
    for entry in paths.entries(folder):
        if entry.is_folder and entry.name != SPILL_FOLDER:
            paths.remove_folder(folder / entry.name)


def _request_key(
    request: BuildRequest, sources: list[Fingerprint], folders: list[Path], earlier: Earlier | None
) -> str:
    """Returns a digest of everything that the scratch files and the tasks' results depend on."""
    dependencies = [
        importlib.metadata.version("shardsmith"),
        runs.FORMAT,
        list(map(str, folders)),
        request.layout.files,
        recorded_source(request.source),
        recorded_options(request.options),
        request.take_definitions(),
        vars(request.inherited),
        earlier and [str(earlier.folder), earlier.checksum],
        # The tasks may have read an edit that has since been undone. Only the stamp shows that.
        [(source.digest, source.stamp) for source in sources],
    ]
    return xxhash.xxh3_64_hexdigest(json.dumps(dependencies).encode())
