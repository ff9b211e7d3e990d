"""Tells whether a dataset is up to date, and why not.

There are two checks. Before a build, `is_up_to_date` reads every source and every shard. When TFDS
reuses a dataset, `warn_if_stale` reads only the sources that have been written to.
"""

import contextlib
import json
import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from shardsmith.builders.request import BuildRequest, recorded_options, recorded_source
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Runner
from shardsmith.errors import DataError, counted, list_some, short_repr
from shardsmith.options import Options
from shardsmith.shards.manifest import FILE_NAME, LaterFormat, Manifest
from shardsmith.shards.publish import is_published
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.storage import paths

_log = logging.getLogger("shardsmith")
_VALUE_WIDTH = 200  # The most characters of a path or an option's value in a message.


# Before a build.


def is_up_to_date(
    target: Path, request: BuildRequest, sources: list[Fingerprint], run: Runner
) -> bool:
    """Tells whether `target` holds, undamaged, what the request would build. Logs why not.

    Raises:
        DataError: If a build must not replace what is there.
    """
    if is_missing(target) or request.has_hook:
        return False
    reasons = _reasons_to_rebuild(target, request, sources, run)
    if reasons:
        _log.info("Rebuilding: %s", " ".join(reasons))
    return not reasons


def _reasons_to_rebuild(
    target: Path, request: BuildRequest, sources: list[Fingerprint], run: Runner
) -> list[str]:
    """Returns a sentence for each way in which a published dataset differs from the request."""
    try:
        manifest = Manifest.read(target)
    except LaterFormat:
        raise
    except DataError:
        if _is_built_by_shardsmith(target):
            return [f"{FILE_NAME} is missing or damaged."]
        raise DataError(
            f"{target} holds a dataset that another program built. "
            "Set another name, or remove that folder."
        ) from None

    reasons = _option_changes(manifest.options, recorded_options(request.options))
    source_change = _option_changes(
        {"source": manifest.source}, {"source": recorded_source(request.source)}
    )
    if source_change:
        return reasons + source_change
    reasons += _file_changes(manifest.sources, sources)
    if reasons:
        return reasons
    return manifest.damage(target, run)  # Last, since it reads every shard.


def _is_built_by_shardsmith(target: Path) -> bool:
    """Tells whose dataset this is, without reading its manifest."""
    if paths.exists(target / FILE_NAME):
        return True
    try:
        info = json.loads(paths.read_bytes(target / "dataset_info.json"))
    except ValueError:
        return False
    return info.get("moduleName", "").startswith("shardsmith.")


# During a build.


@contextlib.contextmanager
def refusing_changed_sources(sources: list[Fingerprint]) -> Iterator[None]:
    """Fails if a source file has been written to by the end of the block."""
    try:
        yield
    finally:  # A file that changes under a reader can look like any other fault.
        changed = [source.name for source in sources if _is_touched(source)]
        if changed:
            raise DataError(
                f"Sources changed during the build: {list_some(changed, width=_VALUE_WIDTH)}. "
                "Build again when nothing is writing to them."
            ) from None


def _is_touched(source: Fingerprint) -> bool:
    """Tells, without reading it, whether a file has been written to or removed."""
    if source.stamp is None:  # A table in memory.
        return False
    try:
        return paths.stamp(source.name) != (source.size, source.stamp)
    except FileNotFoundError:
        return True


# When TFDS reuses a dataset.


def is_missing(target: Path) -> bool:
    """Tells whether no dataset has been published in `target`."""
    return not is_published(target)


def read_manifest(target: Path) -> Manifest | None:
    """Returns a dataset's manifest, or None if there is none that can be read."""
    try:
        return Manifest.read(target)
    except (DataError, OSError):
        return None


def is_damaged(target: Path) -> bool:
    """Tells whether a dataset has a manifest, and files that do not match it."""
    manifest = read_manifest(target)
    return manifest is not None and bool(manifest.damage(target, ThreadRunner()))


def is_unwanted_trial(target: Path, options: Options) -> bool:
    """Tells whether a dataset is a trial, of another size than the options ask for."""
    manifest = read_manifest(target)
    return manifest is not None and bool(_trial_change(manifest, options))


def warn_if_stale(name: str, manifest: Manifest, options: Options, files: list[str] | None) -> None:
    """Logs a warning if a dataset that is being reused may not be what is wanted.

    Args:
        name: The dataset's name.
        manifest: Its manifest.
        options: The options of the builder that reuses it. Only those that are set are compared.
        files: The files of that builder's source, or None if it has none at hand.
    """
    reasons = _quick_file_changes(manifest, files)
    if files is not None:
        requested = recorded_options(options)
        built = {key: value for key, value in manifest.options.items() if key in requested}
        reasons += _option_changes(built, requested)
    reasons += _trial_change(manifest, options)
    if reasons:
        _log.warning(
            "%s is reused as it was built. %s To bring it up to date, use tfds build "
            "--overwrite, or GenerateMode.REUSE_CACHE_IF_EXISTS.",
            name,
            " ".join(reasons),
        )


def _quick_file_changes(manifest: Manifest, files: list[str] | None) -> list[str]:
    """Compares the source files with the manifest, reading only those that were written to."""
    recorded = {source.name: source for source in manifest.sources if source.stamp is not None}
    if files:
        names = [paths.absolute(file) for file in files]
    else:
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
    if touched:
        # This loads Numba, which a program that only reads a dataset should seldom wait for.
        from shardsmith.sources.fingerprints import fingerprint_files

        current += fingerprint_files(touched, ThreadRunner())
    return _file_changes(list(recorded.values()), current)


# The comparisons. Each returns a sentence for each difference.


def _option_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    def spell(options: Mapping[str, Any], name: str) -> str:
        return short_repr(options[name], _VALUE_WIDTH) if name in options else "the default"

    # Compared as text, since the order within a mapping can matter.
    names = [name for name in {**old, **new} if repr(old.get(name)) != repr(new.get(name))]
    return [f"{name} was {spell(old, name)} and is {spell(new, name)}." for name in names]


def _file_changes(old: list[Fingerprint], new: list[Fingerprint]) -> list[str]:
    before = {source.name: source.digest for source in old}
    after = {source.name: source.digest for source in new}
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


def _trial_change(manifest: Manifest, options: Options) -> list[str]:
    limit = manifest.options.get("max_examples_per_split")
    if limit is None or limit == options.max_examples_per_split:
        return []
    return [f"It is a trial of at most {counted(limit, 'example')} a split."]
