"""Decides whether a build goes on from what an interrupted one left, or starts afresh."""

import importlib.metadata
import json
import logging
import uuid
from pathlib import Path
from typing import NamedTuple

import xxhash

from shardsmith.builders.referenced_files import may_have_referenced
from shardsmith.builders.request import BuildRequest, recorded_options, recorded_source
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Runner, Workspace
from shardsmith.shards import manifest
from shardsmith.shards.runners.journal import Journal
from shardsmith.shards.shuffle import runs
from shardsmith.storage import paths

_log = logging.getLogger("shardsmith")


class Attempt(NamedTuple):
    """Says where one try at a build does its work."""

    draft: Path  # The folder that becomes the dataset.
    workspace: Workspace


def start_or_resume(
    request: BuildRequest, sources: list[Fingerprint], work: Path, run: Runner
) -> Attempt:
    """Keeps the files of an interrupted build of this very request, and clears any others.

    Args:
        request: What to build.
        sources: The fingerprints of the request's files and tables.
        work: The dataset's work folder.
        run: The runner. That of the workspace wraps it, to skip the tasks that are done.
    """
    has_unknown_inputs = request.has_hook or may_have_referenced(request.options)
    can_resume = not has_unknown_inputs and not request.layout.frames
    scratch = work / (_request_key(request, sources, work) if can_resume else uuid.uuid4().hex)
    draft = scratch / "draft"
    journal = Journal(run, scratch)

    is_unfinished = paths.exists(draft) and not paths.exists(draft / manifest.FILE_NAME)
    if not is_unfinished:
        paths.remove_folder(work)
    elif journal.is_intact(draft):
        _log.info("Resuming an interrupted build.")
    else:
        _log.info("Starting over: an interrupted build left damaged files.")
        paths.remove_folder(work)

    paths.make_folder(draft)
    sizes = {source.name: source.size for source in sources}
    digests = {source.name: source.digest for source in sources}
    runner = journal if can_resume else run
    return Attempt(draft, Workspace(runner, scratch, sizes=sizes, digests=digests))


def _request_key(request: BuildRequest, sources: list[Fingerprint], work: Path) -> str:
    """Returns a digest of everything that the scratch files and the tasks' results depend on."""
    dependencies = [
        importlib.metadata.version("shardsmith"),
        runs.FORMAT,
        str(work),
        request.layout.files,
        recorded_source(request.source),
        recorded_options(request.options),
        request.take_definitions(),
        # The tasks may have read an edit that has since been undone. Only the stamp shows that.
        [(source.digest, source.stamp) for source in sources],
    ]
    return xxhash.xxh3_64_hexdigest(json.dumps(dependencies).encode())
