"""Makes a dataset appear whole or not at all, one build at a time."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

from shardsmith.core.retrying import is_resumable, retry
from shardsmith.errors import DataError, list_some
from shardsmith.shards import ownership
from shardsmith.shards.manifest import FILE_NAME, Manifest, read_manifest
from shardsmith.storage import paths
from shardsmith.storage.checksums import checksum
from shardsmith.storage.interface import Handover
from shardsmith.storage.tfds_files import INFO_FILE, OPTIONAL_FILES


def is_published(target: Path) -> bool:
    """Tells whether a folder holds a finished dataset."""
    return paths.exists(target / INFO_FILE)


def link_destination(target: Path) -> str | None:
    """Returns where `target` leads if it is a link. Publishing replaces the link, and no more."""
    return os.path.realpath(target) if isinstance(target, Path) and target.is_symlink() else None


def beside(target: Path, purpose: str) -> Path:
    """Returns a hidden path that is one rename from `target`. TFDS takes it for no version."""
    return target.parent / f".{target.name}.{purpose}"


@contextlib.contextmanager
def work_folder(target: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Locks a dataset against other builds, and gives the path of a folder to build it in.

    A build that is interrupted, or whose storage or cluster fails, leaves that folder and `scratch`
    for the next to resume from. Any other removes them.
    """
    storage = paths.storage_for(target)
    work = beside(target, "work")

    def clear() -> None:
        if not _holds_lock(target):  # The folders are another build's.
            return
        storage.recover(str(target), str(work))  # A swap may have failed halfway.
        paths.remove_folder(work)
        if scratch is not None:
            paths.remove_folder(scratch)

    with storage.lock(str(beside(target, "lock"))):
        storage.recover(str(target), str(work))
        try:
            yield work
        except Exception as error:
            if not is_resumable(error):
                clear()
            raise
        retry(clear)


def _holds_lock(target: Path) -> bool:
    return paths.storage_for(target).holds_lock(str(beside(target, "lock")))


def publish(draft: Path, target: Path, work: Path, earlier_to: Path | None = None) -> None:
    """Puts a finished draft at `target`. What shardsmith did not write there stays.

    Args:
        draft: The folder of the new dataset.
        target: The folder of the dataset's version.
        work: The work folder.
        earlier_to: Where to keep the dataset that is at `target`. By default, it is deleted.

    Raises:
        DataError: The draft has a file by the name of one that shardsmith did not write.
    """
    names = {entry.name for entry in paths.entries(draft)}
    paths.remove_files(draft / name for name in names if name.endswith(paths.UNFINISHED))
    foreign = [] if link_destination(target) else ownership.foreign_names(target, names)
    clashing = [name for name in foreign if name in names]
    if in_the_way := [name for name in clashing if not _is_same(draft / name, target / name)]:
        raise DataError(
            f"The dataset needs the names of files in {target} that shardsmith did not write: "
            f"{list_some(in_the_way)}. Move them, or set another name."
        )
    handover = Handover(
        first_name=FILE_NAME,
        last_name=INFO_FILE,
        spared=[name for name in foreign if name not in names],
        earlier_to=None if earlier_to is None else str(earlier_to),
    )
    if not _holds_lock(target):
        raise DataError(
            f"Another build took over {target} while this one was stalled. Let that one finish, "
            "and build again."
        )
    paths.storage_for(target).publish(str(draft), str(target), str(work), handover)


@contextlib.contextmanager
def recording_metadata(target: Path) -> Iterator[None]:
    """Lets TFDS rewrite a published dataset's metadata, and keeps the manifest true to it.

    A file that was damaged beforehand keeps its checksum, so that the damage still shows.
    """
    manifest = read_manifest(target)
    if manifest is None:
        yield
        return
    sound = [name for name in manifest.metadata if manifest.is_as_written(target, name)]
    absent = [name for name in OPTIONAL_FILES if not paths.exists(target / name)]
    try:
        yield
    finally:
        present = [name for name in sound + absent if paths.exists(target / name)]
        _update_checksums(manifest, target, present)


def _update_checksums(manifest: Manifest, folder: Path, names: list[str]) -> None:
    metadata = manifest.metadata | {name: checksum(folder / name) for name in names}
    if metadata != manifest.metadata:
        dataclasses.replace(manifest, metadata=metadata).write(folder)


def _is_same(file: Path, other: Path) -> bool:
    return not paths.is_folder(other) and paths.exists(other) and checksum(file) == checksum(other)
