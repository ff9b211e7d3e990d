"""Tells which files in a dataset's folder shardsmith wrote. A build may delete only those."""

import json
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from shardsmith.errors import DataError, list_some
from shardsmith.shards.manifest import DIGESTS_MAGIC, FILE_NAME, INDEX_MAGIC, LaterFormat, Manifest
from shardsmith.storage import ledger_file, lookup_file, paths
from shardsmith.storage.tfds_files import FEATURES_FILE, INFO_FILE, LABELS_SUFFIX

_ALWAYS_WRITTEN = frozenset({INFO_FILE, FEATURES_FILE, FILE_NAME})
_SOMETIMES_WRITTEN = frozenset({lookup_file.FILE_NAME, ledger_file.FILE_NAME})
_SHARD = re.compile(r"(?P<dataset>\w+)-[\w-]+\.(tfrecord|array_record|parquet)-\d{5,}-of-\d{5,}")
_INDEX = re.compile(r"[\w-]+-\d{5,}\.(index|digests)")
_MANIFEST_OPENING = b'{"format_version": '
_MANIFEST_KEY = b'"skipped_count": '


def check_replaceable(target: Path, sources: Iterable[str]) -> None:
    """Refuses a build into a folder that holds another program's dataset, or one of the sources.

    Args:
        target: The folder of the dataset's version.
        sources: The files that the build reads.

    Raises:
        DataError: If the build must not go ahead.
    """
    if not paths.exists(target):
        return
    if not paths.is_folder(target):
        raise DataError(f"{target} is a file, and the dataset would go there. Set another name.")
    if inside := _sources_inside(target, sources):
        raise DataError(
            f"The dataset would go to {target}, which holds its own source: {list_some(inside)}. "
            "Set another name or data_dir, or move the source."
        )
    foreign = foreign_names(target)
    has_dataset = INFO_FILE in foreign or any(_is_shard_of(target, name) for name in foreign)
    if has_dataset and not is_ours(target):
        raise DataError(
            f"{target} holds a dataset that another program built, or that has lost its "
            f"{FILE_NAME}. Set another name, or remove that folder."
        )


def is_ours(folder: Path) -> bool:
    """Tells whether shardsmith built the dataset in a folder, however damaged it may be."""
    module = _building_module(folder)
    if module is not None and module.startswith("shardsmith."):
        return True
    if not paths.exists(folder / FILE_NAME):
        return False
    if module is None and paths.exists(folder / INFO_FILE):
        return True  # Damage that spoiled TFDS's file may have spoiled the manifest too.
    # Other programs have manifests too. A power cut leaves ours empty, cut short or zeroed.
    content = paths.read_bytes(folder / FILE_NAME).rstrip(b"\0")
    opening = content[: len(_MANIFEST_OPENING)]
    return _MANIFEST_KEY in content or _MANIFEST_OPENING.startswith(opening)


def foreign_names(folder: Path, draft_names: Collection[str] = ()) -> list[str]:
    """Lists the files and folders, directly in a dataset's folder, that shardsmith did not write.

    Args:
        folder: The dataset's folder.
        draft_names: The files of a new build of it, which stand in for a manifest that is lost.

    Raises:
        LaterFormat: A later release built the dataset, and only that knows its files.
    """
    if not paths.exists(folder):
        return []
    entries = paths.entries(folder)
    files = [entry.name for entry in entries if not entry.is_folder]
    own = _own_names(folder, files, draft_names).intersection(files)
    return sorted(entry.name for entry in entries if entry.name not in own)


def _own_names(folder: Path, files: list[str], draft_names: Collection[str]) -> set[str]:
    """Returns the names that shardsmith wrote: by the manifest, or the usual ones if it is lost."""
    shards = {name for name in files if _is_shard_of(folder, name)}
    try:
        manifest = Manifest.read(folder)
    except LaterFormat:
        raise
    except DataError:
        usual = {*_ALWAYS_WRITTEN, *_SOMETIMES_WRITTEN, *draft_names, *shards}
        return usual | _indexes(folder, files) if is_ours(folder) else set()
    own = {*_ALWAYS_WRITTEN, *manifest.metadata, *(file.name for file in manifest.record_files)}
    if paths.is_remote(folder):
        # A build that is killed while it publishes there leaves shards that no manifest lists.
        # Those in another format are the work of `tfds convert_format`.
        file_format = manifest.options.get("file_format", "tfrecord")
        own.update(name for name in shards if f".{file_format}-" in name)
        own.update(_indexes(folder, set(files) - own))
    return own


def _indexes(folder: Path, files: Iterable[str]) -> set[str]:
    """Returns the files that are named as indexes or digests, and start as they do."""
    names = set()
    for name in filter(_INDEX.fullmatch, files):
        with paths.reading(folder / name) as stream:
            if stream.read(len(INDEX_MAGIC)) in (INDEX_MAGIC, DIGESTS_MAGIC):
                names.add(name)
    return names


def _is_shard_of(folder: Path, name: str) -> bool:
    """Tells whether a file is named as a shard of the dataset, which may have a config."""
    match = _SHARD.fullmatch(name)
    return match is not None and match["dataset"] in folder.parts[-3:-1]


def _building_module(folder: Path) -> str | None:
    """Returns the module of the class that built a dataset, or None if that cannot be read."""
    try:
        return str(json.loads(paths.read_bytes(folder / INFO_FILE)).get("moduleName", ""))
    except (FileNotFoundError, ValueError, AttributeError):
        return None


def _sources_inside(target: Path, sources: Iterable[str]) -> list[str]:
    """Returns the names of the sources that lie in a folder, by whatever links they are reached.

    The dataset's own lists of classes do not count: as `class_names`, they keep its ids in place.
    """
    inside = f"{_real_path(os.fspath(target))}/"
    folder_is_inside: dict[str, bool] = {}
    names = []
    for source in sources:
        folder, _, name = paths.absolute(source).rpartition("/")
        if folder not in folder_is_inside:
            folder_is_inside[folder] = f"{_real_path(folder or '/')}/".startswith(inside)
        if folder_is_inside[folder] and not name.endswith(LABELS_SUFFIX):
            names.append(name)
    return names


def _real_path(folder: str) -> str:
    return folder if paths.is_remote(folder) else os.path.realpath(folder)
