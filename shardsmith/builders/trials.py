"""Keeps a full dataset aside while a trial takes its place, and brings it back afterwards."""

import logging
from pathlib import Path

from shardsmith.builders import staleness
from shardsmith.builders.request import BuildRequest
from shardsmith.core.findings import Findings
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Runner
from shardsmith.shards.manifest import read_manifest
from shardsmith.shards.publish import beside, is_published, link_destination, publish
from shardsmith.storage import paths

_log = logging.getLogger("shardsmith")


def full_dataset(target: Path) -> Path | None:
    """Returns the folder of the last full dataset that was built for `target`, if there is one."""
    manifest = read_manifest(target)
    if manifest is None or not is_published(target):
        return None
    if manifest.trial_size is None:
        return target
    return _aside(target) if is_published(_aside(target)) else None


def restore_full(
    target: Path, work: Path, request: BuildRequest, sources: list[Fingerprint], run: Runner
) -> bool:
    """Puts the full dataset back if it is just what is requested, and tells whether it was."""
    aside = _aside(target)
    if request.trial_size is not None or not paths.exists(aside) or full_dataset(target) != aside:
        return False
    if staleness.reasons_to_rebuild(aside, request, sources, run):
        return False
    _log.info("Bringing back the full dataset, which a trial had set aside.")
    paths.make_folder(work)
    publish(aside, target, work)
    paths.remove_folder(aside)
    return True


def warn_of_hidden_dataset(target: Path, trial_size: int | None, findings: Findings) -> None:
    """Adds a warning if a trial takes the place of a full dataset."""
    if trial_size is not None and full_dataset(target) and not link_destination(target):
        findings.warn(
            f"This trial loads in place of the full dataset, which is kept in {_aside(target)}. "
            "To bring that back, build without max_examples_per_split."
        )


def publish_keeping_full(draft: Path, target: Path, work: Path, trial_size: int | None) -> None:
    """Publishes a draft. A trial sets a full dataset aside, and only a full one deletes that."""
    if trial_size is None:
        publish(draft, target, work)
        paths.remove_folder(_aside(target))
    elif full_dataset(target) == target and not link_destination(target):
        publish(draft, target, work, earlier_to=_aside(target))
    else:
        publish(draft, target, work)


def _aside(target: Path) -> Path:
    return beside(target, "full")
