"""Tells how a request differs from the one that a dataset was built for."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from shardsmith.errors import counted, list_some, short_repr
from shardsmith.options import FIELDS, Options
from shardsmith.schema import types
from shardsmith.shards.manifest import Manifest
from shardsmith.shards.runners.threads import ThreadRunner
from shardsmith.sources.fingerprints import Fingerprint, fingerprint_files
from shardsmith.sources.listing import Listing
from shardsmith.storage import paths
from shardsmith.upstream import sequence_length


def recorded_options(options: Options) -> dict[str, Any]:
    """Those that shape the result, as JSON."""
    return {
        name: _as_json(value)
        for name, value in options.given().items()
        if FIELDS[name].metadata["group"] != "running"
        and not (name == "file_format" and value == "tfrecord")
    }


def recorded_source(source: Any) -> Any:
    if isinstance(source, str | os.PathLike):
        return paths.absolute(paths.as_path(source))
    if isinstance(source, Listing):
        return [file.name for file in source.files]
    if isinstance(source, Mapping):
        return {split: recorded_source(part) for split, part in source.items()}
    return [*map(recorded_source, source)] if isinstance(source, list | tuple) else _as_json(source)


def changed_options(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    def spelled(options: Mapping[str, Any], name: str) -> str:
        return short_repr(options[name], 200) if name in options else "the default"

    # Compared as text, since the order within a mapping can matter.
    names = [name for name in {**old, **new} if repr(old.get(name)) != repr(new.get(name))]
    return [f"{name} was {spelled(old, name)} and is {spelled(new, name)}." for name in names]


def changed_sources(old: list[Fingerprint], new: list[Fingerprint]) -> list[str]:
    before, after = ({each.name: each.digest for each in side} for side in (old, new))
    found = {
        "changed": [name for name in after if before.get(name, after[name]) != after[name]],
        "added": [name for name in after if name not in before],
        "removed": [name for name in before if name not in after],
    }
    return [
        f"{counted(len(names), 'source')} {what}: {list_some(map(os.path.basename, names))}."
        for what, names in found.items()
        if names
    ]


def staleness(manifest: Manifest, options: Options, files: list[str] | None) -> list[str]:
    """Why a dataset may not be what is wanted. `files` are its source's, if that is at hand."""
    found = _quickly_changed(manifest, files)
    asked = recorded_options(options) if files is not None else {}
    found += changed_options({k: v for k, v in manifest.options.items() if k in asked}, asked)
    trial = manifest.options.get("max_examples_per_split")
    if trial not in (None, options.max_examples_per_split):
        found.append(f"It is a trial of at most {counted(trial or 0, 'example')} a split.")
    return found


def _quickly_changed(manifest: Manifest, locations: list[str] | None) -> list[str]:
    """Reads only files that have been written to. Says nothing if no source is on this machine."""
    old = [each for each in manifest.sources if each.stamp is not None]
    known = {each.name: each for each in old}
    names = [*map(paths.absolute, locations)] if locations else filter(paths.exists, known)
    stamps = {name: paths.stamp(name) for name in names}
    same = {
        name
        for name in stamps
        if name in known and stamps[name] == (known[name].size, known[name].stamp)
    }
    others = fingerprint_files([name for name in stamps if name not in same], ThreadRunner())
    return changed_sources(old, [*map(known.__getitem__, same), *others]) if stamps else []


def _as_json(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping) or types.is_record(value):
        return {str(name): _as_json(part) for name, part in value.items()}
    if isinstance(value, list | tuple | range | np.ndarray | pd.Series | pd.Index):
        return [*map(_as_json, value)]
    if types.is_label(value):
        return {"label": value.names}
    if types.is_sequence(value):
        return {"list": _as_json(value.feature), "length": sequence_length(value)}
    # A table's content is among the fingerprints.
    return "a table" if hasattr(value, "columns") else str(value)
