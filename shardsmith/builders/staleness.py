"""Tells whether a dataset is up to date, and why not.

There are two checks. Before a build, `is_up_to_date` reads every source and every shard. When TFDS
reuses a dataset, `warn_if_stale` reads only the sources that have been written to.
"""

import collections
import contextlib
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from shardsmith.builders import definitions
from shardsmith.builders.request import BuildRequest, recorded_options, recorded_source
from shardsmith.core.findings import log_warning
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Runner
from shardsmith.errors import DataError, counted, list_some, short_repr
from shardsmith.options import Options
from shardsmith.shards import ownership
from shardsmith.shards.manifest import FILE_NAME, LaterFormat, Manifest, read_manifest
from shardsmith.shards.publish import is_published
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.storage import paths, remembered

_log = logging.getLogger("shardsmith")
_VALUE_WIDTH = 200  # The most characters of a path or an option's value in a message.


# Before a build.


def is_up_to_date(
    target: Path, request: BuildRequest, sources: list[Fingerprint], run: Runner
) -> bool:
    """Tells whether `target` holds, undamaged, what the request would build. Logs why not."""
    if not is_published(target) or request.has_hook:
        return False
    reasons = reasons_to_rebuild(target, request, sources, run)
    if reasons:
        _log.info("Rebuilding: %s", " ".join(reasons))
    return not reasons


def reasons_to_rebuild(
    folder: Path, request: BuildRequest, sources: list[Fingerprint], run: Runner
) -> list[str]:
    """Returns a sentence for each way in which one of our datasets differs from the request."""
    manifest = read_manifest(folder)
    if manifest is None:
        return [f"{FILE_NAME} is missing or damaged."]

    reasons = option_changes(manifest.options, recorded_options(request.options))
    source_change = option_changes(
        {"source": manifest.source}, {"source": recorded_source(request.source)}
    )
    if source_change:
        return reasons + source_change
    reasons += _file_changes(manifest.sources, sources)
    if len(manifest.segments) > 1 and not request.options.append:
        reasons.append(f"Its {len(manifest.segments):,} segments become one.")
    if reasons:
        return reasons
    current = request.take_definitions()
    for name in ("transform", "features"):
        if definitions.has_changed(name, manifest.definitions, current) is not False:
            return [f"{definitions.SUBJECTS[name]} may have changed."]
    referenced = _fingerprint_present([file.name for file in manifest.referenced], run)
    reasons = _file_changes(manifest.referenced, referenced)
    return reasons or manifest.damage(folder, run)  # Last, since it reads every shard.


# During a build.


class SourcesTouched(DataError):
    """Says that sources were touched, and show no difference.

    A `chmod` that changed nothing leaves them so, and so does an edit that was wholly undone.
    """


@contextlib.contextmanager
def refusing_changed_sources(sources: list[Fingerprint]) -> Iterator[None]:
    """Fails if a source file may have been written to by the end of the block."""
    try:
        yield
    except Exception:  # A file that changes under a reader can look like any other fault.
        _refuse_changes(sources)
        raise
    _refuse_changes(sources)


def _refuse_changes(sources: list[Fingerprint]) -> None:
    if sources:
        remembered.list_again()
    touched = [source for source in sources if _is_touched(source)]
    if written := _written_since(touched):
        raise DataError(_changed_during_build(written)) from None
    unexplained = [file.name for file in touched if paths.stamp(file.name).access == file.access]
    if unexplained:
        raise SourcesTouched(_changed_during_build(unexplained)) from None


def _changed_during_build(names: list[str]) -> str:
    return (
        f"Sources changed during the build: {list_some(names, width=_VALUE_WIDTH)}. "
        "Build again when nothing is writing to them."
    )


def _is_touched(source: Fingerprint) -> bool:
    """Tells, without reading it, whether a file may have been written to or removed."""
    if source.stamp is None:  # A table in memory.
        return False
    try:
        stamp = paths.stamp(source.name)
    except FileNotFoundError:
        return True
    return (stamp.size, stamp.time) != (source.size, source.stamp)


def _written_since(touched: list[Fingerprint]) -> list[str]:
    """Names the touched files that were plainly written to.

    The digest shows a write that hides its date, and the date shows one that has been undone.
    """
    undated = [source.name for source in touched if _has_no_new_date(source)]
    digests = {file.name: file.digest for file in _fingerprint_present(undated, ThreadRunner())}
    return [source.name for source in touched if digests.get(source.name) != source.digest]


def _has_no_new_date(source: Fingerprint) -> bool:
    if source.stamp is None or not paths.exists(source.name):
        return False
    stamp = paths.stamp(source.name)
    return not source.stamp < stamp.date <= stamp.time


# When TFDS reuses a dataset.


def has_damaged_metadata(target: Path) -> bool:
    """Tells whether a dataset is ours, and a file of it that is no shard is not as written."""
    manifest = read_manifest(target)
    if manifest is None:
        return ownership.is_ours(target)
    return not all(manifest.is_as_written(target, name) for name in manifest.metadata)


def lost_files(target: Path) -> list[str]:
    """Lists the files of one of our datasets that are plainly missing, emptied or cut."""
    try:
        return Manifest.read(target).lost_files(target)
    except LaterFormat:
        return []
    except DataError:  # The reference path writes no manifest, so only a spoiled one counts.
        return [FILE_NAME] if paths.exists(target / FILE_NAME) and ownership.is_ours(target) else []


def is_unwanted_trial(target: Path, options: Options) -> bool:
    """Tells whether a dataset is a trial, of another size than the options ask for."""
    manifest = read_manifest(target)
    return manifest is not None and bool(_trial_change(manifest, options))


def warn_if_stale(
    name: str,
    manifest: Manifest,
    options: Options,
    files: list[str] | None,
    digests: dict[str, str],
) -> None:
    """Logs a warning if a dataset that is being reused may not be what is wanted.

    Args:
        name: The dataset's name.
        manifest: Its manifest.
        options: The options of the builder that reuses it. Only those that are set are compared.
        files: The files of that builder's source, or None if it has none at hand.
        digests: The digests of that builder's definitions.
    """
    reasons = _quick_file_changes(manifest.sources, files)
    present = [file for file in manifest.referenced if paths.exists(file.name)]
    reasons += _quick_file_changes(present, None)
    changes = []
    if files is not None:
        requested = recorded_options(options)
        built = {key: value for key, value in manifest.options.items() if key in requested}
        changes = option_changes(built, requested)
    reasons += changes
    compared = {"transform"}
    if not changes:  # They say more exactly what the other digests would.
        # One that only the manifest or only the builder has may be a keyword, or another class's.
        compared |= digests.keys() & (manifest.definitions or {}).keys()
    reasons += [
        f"{subject} changed."
        for key, subject in definitions.SUBJECTS.items()
        if key in compared and definitions.has_changed(key, manifest.definitions, digests)
    ]
    reasons += _trial_change(manifest, options)
    _warn_of_reuse(name, reasons)


def warn_if_generators_changed(builder: tfds.core.GeneratorBasedBuilder) -> None:
    """Logs a warning if a generator's dataset is a trial, or was built by other code."""
    manifest = read_manifest(paths.as_path(builder.data_dir))
    if manifest is None:
        return
    digests = definitions.digest_generators(builder)
    reasons = [
        f"The method {name} changed."
        for name in digests
        if definitions.has_changed(name, manifest.definitions, digests)
    ]
    _warn_of_reuse(builder.name, reasons + _trial_change(manifest, Options()))


def warn_of_lost_files(name: str, lost: list[str]) -> None:
    """Logs a warning if a dataset that is being reused has lost any files."""
    _warn_of_reuse(name, [f"It has lost all or part of {list_some(lost)}."] if lost else [])


def _warn_of_reuse(name: str, reasons: list[str]) -> None:
    if reasons:
        log_warning(
            f"{name} is reused as it was built. {' '.join(reasons)} To bring it up to date, use "
            "tfds build --overwrite, or GenerateMode.REUSE_CACHE_IF_EXISTS."
        )


def _quick_file_changes(sources: list[Fingerprint], files: list[str] | None) -> list[str]:
    """Compares files with their fingerprints, reading only those that were written to."""
    recorded = {source.name: source for source in sources if source.stamp is not None}
    if files:
        names = list(dict.fromkeys(map(paths.absolute, files)))
    else:  # With no folder to list, S3 would take a request for each file.
        recorded = {name: each for name, each in recorded.items() if not paths.has_versions(name)}
        names = [name for name in recorded if paths.exists(name)]
    if not names:  # The dataset was built on another machine, or its source was cleared away.
        return []

    current = []
    touched = []
    for name in names:
        if name in recorded and not _is_touched(recorded[name]):
            current.append(recorded[name])
        else:
            touched.append(name)
    current += _fingerprint_present(touched, ThreadRunner())
    return _file_changes(list(recorded.values()), current)


def _fingerprint_present(names: Sequence[str], run: Runner) -> list[Fingerprint]:
    if not names:
        return []
    # This loads Numba, which a program that only reads a dataset should seldom wait for.
    from shardsmith.sources.fingerprints import fingerprint_present

    return fingerprint_present(names, run)


# The comparisons. Each returns a sentence for each difference.


def option_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Describes each option whose recorded value differs."""

    def spell(options: Mapping[str, Any], name: str) -> str:
        return short_repr(options[name], _VALUE_WIDTH) if name in options else "the default"

    # Compared as text, since the order within a mapping can matter.
    names = [name for name in {**old, **new} if repr(old.get(name)) != repr(new.get(name))]
    return [f"{name} was {spell(old, name)} and is {spell(new, name)}." for name in names]


def _file_changes(old: list[Fingerprint], new: list[Fingerprint]) -> list[str]:
    before, after = _digests_by_name(old), _digests_by_name(new)
    names_by_change = {
        "changed": [name for name in after if name in before and before[name] != after[name]],
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
    }
    return [
        f"{counted(len(names), 'source')} {change}: {list_some(map(os.path.basename, names))}."
        for change, names in names_by_change.items()
        if names
    ]


def _digests_by_name(sources: list[Fingerprint]) -> dict[str, str]:
    """Joins the digests of each name, since several tables in memory may have the same."""
    digests: dict[str, str] = collections.defaultdict(str)
    for source in sources:
        digests[source.name] += source.digest
    return digests


def _trial_change(manifest: Manifest, options: Options) -> list[str]:
    limit = manifest.trial_size
    if limit is None or limit == options.max_examples_per_split:
        return []
    return [f"It is a trial of at most {counted(limit, 'example')} a split."]
