"""Lets an append go on from a source that was moved or copied to another folder."""

import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shardsmith.builders.request import BuildRequest, recorded_options, recorded_source
from shardsmith.builders.segments import Base
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.sources.growth import memo_key
from shardsmith.storage import paths


def follow_move(base: Base, request: BuildRequest) -> Base:
    """Renames a dataset's sources to where they lie. Their content is compared as always."""
    manifest = base.manifest
    move = _find_move(manifest.source, recorded_source(request.source))
    if move is None:
        return base
    present = set(map(paths.absolute, request.layout.files))
    places = {
        file.name: _with_moved_paths(file.name, *move)
        for file in manifest.sources + manifest.referenced
        if file.name not in present
    }
    referenced = {file.name for file in manifest.referenced}
    taken = {file.name for file in manifest.sources}
    renamed = {
        old: new
        for old, new in places.items()
        if new not in taken and (new in present or (old in referenced and paths.exists(new)))
    }
    keys = {memo_key(old): memo_key(new) for old, new in renamed.items()}

    def rename(files: list[Fingerprint]) -> list[Fingerprint]:
        return [file._replace(name=renamed.get(file.name, file.name)) for file in files]

    given = recorded_options(request.options)
    moved_options = {
        name: given[name]
        for name, value in manifest.options.items()
        if name in given and repr(_with_moved_paths(value, *move)) == repr(given[name])
    }
    moved = dataclasses.replace(
        manifest,
        options=manifest.options | moved_options,
        sources=rename(manifest.sources),
        referenced=rename(manifest.referenced),
        memos={keys.get(key, key): memo for key, memo in manifest.memos.items()},
    )
    return base._replace(manifest=moved, former_names={new: old for old, new in renamed.items()})


def _find_move(old_source: Any, new_source: Any) -> tuple[str, str] | None:
    """Returns the starts in which the paths of two sources differ, if both are on disks."""
    old_paths, new_paths = list(_local_paths(old_source)), list(_local_paths(new_source))
    if not old_paths or not new_paths:
        return None
    old, new = Path(os.path.commonpath(old_paths)), Path(os.path.commonpath(new_paths))
    if old == new:
        return None
    while old.name == new.name:
        old, new = old.parent, new.parent
    return str(old).rstrip(os.sep) + os.sep, str(new).rstrip(os.sep) + os.sep


def _with_moved_paths(value: Any, old_folder: str, new_folder: str) -> Any:
    """Returns a path, or an option that may hold some, as it is after the move."""
    if isinstance(value, dict):
        return {key: _with_moved_paths(value[key], old_folder, new_folder) for key in value}
    if isinstance(value, str) and value.startswith(old_folder):
        return new_folder + value.removeprefix(old_folder)
    return value


def _local_paths(source: Any) -> Iterator[str]:
    if isinstance(source, dict | list):
        for part in source.values() if isinstance(source, dict) else source:
            yield from _local_paths(part)
    elif isinstance(source, str) and source.startswith(os.sep):
        yield source
