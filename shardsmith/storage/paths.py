"""Reads and writes files anywhere. Each function calls the storage that holds the path."""

import contextlib
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from shardsmith.core.tuning import tuning
from shardsmith.storage import receipts, remembered
from shardsmith.storage.gfile import GFileStorage
from shardsmith.storage.interface import UNFINISHED as UNFINISHED
from shardsmith.storage.interface import Entry, Stamp, Storage
from shardsmith.storage.interface import Location as Location
from shardsmith.storage.local import LocalStorage, side_by_side
from shardsmith.storage.s3 import S3Storage

# The first that claims a path holds it. The last claims every URL, so a new one goes before it.
STORAGES: tuple[Storage, ...] = (LocalStorage(), S3Storage(), GFileStorage())


def storage_for(location: Location) -> Storage:
    """Returns the storage that holds a path."""
    path = os.fspath(location)
    for storage in STORAGES:
        if storage.claims(path):
            return storage
    raise ValueError(f"No storage claims {path}.")


def is_remote(location: Location) -> bool:
    """Tells whether a path is in a storage where each request waits for a network."""
    return storage_for(location).is_remote


def has_versions(location: Location) -> bool:
    """Tells whether a file's stamp stands for its content, so that a build need not hash it."""
    return storage_for(location).has_versions


def as_path(location: Location) -> Path:
    """Returns an object for joining and splitting names. Read and write it through this module."""
    return storage_for(location).as_path(os.fspath(location))


def absolute(location: Location) -> str:
    """Returns a path in a form that does not depend on the working directory."""
    return storage_for(location).absolute(os.fspath(location))


def exists(location: Location) -> bool:
    return storage_for(location).exists(os.fspath(location))


def is_folder(location: Location) -> bool:
    return storage_for(location).is_folder(os.fspath(location))


def entries(folder: Location) -> list[Entry]:
    """Lists what lies directly in a folder, in any order."""
    return storage_for(folder).entries(os.fspath(folder))


def stamp(location: Location) -> Stamp:
    """Returns a file's size, and a time that every write to it moves."""
    storage, path = storage_for(location), os.fspath(location)
    return (storage.has_versions and remembered.stamp_of(path)) or storage.stamp(path)


def size(location: Location) -> int:
    return stamp(location).size


def reading(location: Location) -> io.BufferedReader:
    """Opens a file for reading and seeking."""
    return storage_for(location).open(os.fspath(location))


def read_bytes(location: Location) -> bytes:
    return storage_for(location).read_bytes(os.fspath(location))


def holding(sizes: Mapping[str, int]) -> AbstractContextManager[dict[str, bytes]]:
    """Fetches those small files that have versions, so that the block may read them many times.

    Args:
        sizes: The size of each file, by its path.
    """
    files = sizes.items()
    held = [path for path, size in files if size <= tuning.held_file_bytes and has_versions(path)]
    return remembered.holding(held, read_bytes) if held else contextlib.nullcontext({})


@contextlib.contextmanager
def writing(location: Location) -> Iterator[receipts.Tally]:
    """Opens a file for writing, and hands in a receipt for it at the end.

    The file appears when it is complete, so a task may be killed, or run twice at once.
    """
    with storage_for(location).create(os.fspath(location)) as stream:
        tally = receipts.Tally(stream)
        yield tally
    receipts.hand_in(location, tally.receipt())


def write_bytes(location: Location, data: bytes | memoryview) -> None:
    with writing(location) as stream:
        stream.write(data)


def staging(location: Location) -> AbstractContextManager[str]:
    """Gives a local path for a library to write to. That file then goes to `location`."""
    return storage_for(location).stage(os.fspath(location))


def link_files(sources: Mapping[Path, Path]) -> None:
    """Makes each path a hard link to its source, or else a copy that its storage makes."""

    def link(path: Path) -> None:
        storage_for(path).link(os.fspath(sources[path]), os.fspath(path))

    side_by_side(link, sources)


def make_folder(folder: Location) -> None:
    """Makes a folder and its parents. They may exist."""
    storage_for(folder).make_folder(os.fspath(folder))


def remove_folder(folder: Location) -> None:
    """Removes a folder with all that is in it. It may be gone."""
    storage_for(folder).remove_folder(os.fspath(folder))


def remove_files(locations: Iterable[Location]) -> None:
    """Removes files, several at a time. They may be gone."""
    side_by_side(_remove_file, [os.fspath(location) for location in locations])


def _remove_file(path: str) -> None:
    storage_for(path).remove_file(path)
