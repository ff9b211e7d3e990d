"""The storage that the operating system reaches: local disks, and whatever is mounted."""

import concurrent.futures
import contextlib
import ctypes
import io
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from shardsmith.storage import locks, syncing
from shardsmith.storage.interface import UNFINISHED, Entry, Handover, Stamp, Storage

if TYPE_CHECKING:
    import numpy as np

Result = TypeVar("Result")

_FILES_AT_A_TIME = 4
_NEW_PARENTS = 4  # A first build may make the folders of a config, a name and the data dir.

# The names, in the work folder, of a dataset on its way in and of one on its way out.
_INCOMING = "new"
_OUTGOING = "old"
_SPARED = "spared"  # The user's own files wait here while the datasets change places.

# From Linux's headers.
_AT_FDCWD = -100
_RENAME_EXCHANGE = 2


class LocalStorage(Storage):
    """Holds the files whose paths have no scheme."""

    is_remote = False
    poll_seconds = 0.02

    def claims(self, path: str) -> bool:
        return "://" not in path

    def as_path(self, path: str) -> Path:
        return Path(path).expanduser()

    def absolute(self, path: str) -> str:
        if path.startswith("/") and "/." not in path:  # `abspath` is slow for a million files.
            return path
        return os.path.abspath(path)

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def is_folder(self, path: str) -> bool:
        return os.path.isdir(path)

    def entries(self, folder: str) -> list[Entry]:
        with os.scandir(folder) as scan:
            return [Entry(entry.name, entry.is_dir(), entry.is_symlink()) for entry in scan]

    def stamp(self, path: str) -> Stamp:
        status = os.stat(path)
        access = hash((status.st_mode, status.st_uid, status.st_gid, status.st_nlink))
        return Stamp(status.st_size, status.st_ctime_ns, status.st_mtime_ns, access)

    def open(self, path: str) -> io.BufferedReader:
        return open(path, "rb")

    def read_bytes(self, path: str) -> bytes:
        with io.FileIO(path) as stream:
            return stream.read()

    def read_ranges(
        self, paths: Sequence[str], starts: "np.ndarray", offsets: "np.ndarray", out: "np.ndarray"
    ) -> None:
        from shardsmith.storage import local_reads  # It loads Numba.

        if not local_reads.read_ranges(paths, starts, offsets, out):
            super().read_ranges(paths, starts, offsets, out)  # This puts the fault into words.

    def read_files(self, paths: Sequence[str], offsets: "np.ndarray", out: "np.ndarray") -> bool:
        from shardsmith.storage import local_reads  # It loads Numba.

        return local_reads.read_files(paths, offsets, out)

    @contextlib.contextmanager
    def stage(self, path: str) -> Iterator[str]:
        with unfinished_file(os.path.dirname(path)) as unfinished:
            yield unfinished
            os.replace(unfinished, path)

    def link(self, source: str, path: str) -> None:
        with self.stage(path) as unfinished:
            try:
                os.link(source, unfinished)
            except OSError:  # Another disk, or a file system that has no hard links.
                shutil.copyfile(source, unfinished)

    def make_folder(self, folder: str) -> None:
        os.makedirs(folder, exist_ok=True)

    def remove_file(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)

    def remove_folder(self, folder: str) -> None:
        if os.path.islink(folder):  # What it leads to is not ours.
            return
        with contextlib.suppress(OSError):
            side_by_side(self.remove_file, _files_under(folder))
        shutil.rmtree(folder, ignore_errors=True)

    def lock(self, path: str) -> AbstractContextManager[None]:
        return locks.holding(Path(path))

    def publish(self, draft: str, target: str, work: str, handover: Handover) -> None:
        side_by_side(syncing.sync, [*_files_under(draft), draft])
        if os.path.lexists(target):
            earlier = self._swap(draft, target, work, handover.spared)
            if handover.earlier_to is not None:
                self.remove_folder(handover.earlier_to)
                os.replace(earlier, handover.earlier_to)
        else:
            os.replace(draft, target)
        for folder in [Path(target), *Path(target).absolute().parents[:_NEW_PARENTS]]:
            syncing.sync(os.fspath(folder))

    def recover(self, target: str, work: str) -> None:
        outgoing = os.path.join(work, _OUTGOING)
        if self.exists(outgoing) and not self.exists(target):  # Stopped between the two renames.
            os.replace(outgoing, target)
        spared = os.path.join(work, _SPARED)
        if self.exists(spared):
            _move_entries(os.listdir(spared), spared, target)

    def _swap(self, draft: str, target: str, work: str, spared: Sequence[str]) -> str:
        """Puts a draft in the place of a folder, and returns where that folder now lies."""
        # The old dataset must not end up where a resumed build would take it for its draft.
        incoming = os.path.join(work, _INCOMING)
        outgoing = os.path.join(work, _OUTGOING)
        self.remove_folder(incoming)
        self.remove_folder(outgoing)
        os.replace(draft, incoming)
        try:
            _move_entries(spared, target, os.path.join(work, _SPARED))
            if _exchange(incoming, target):
                return incoming
            os.replace(target, outgoing)
            os.replace(incoming, target)
            return outgoing
        finally:
            self.recover(target, work)


@contextlib.contextmanager
def unfinished_file(folder: str) -> Iterator[str]:
    """Gives a new path in a local folder, and removes any file that is left there at the end."""
    path = os.path.join(folder, uuid.uuid4().hex + UNFINISHED)
    try:
        yield path
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(path)


def side_by_side(
    action: Callable[[Any], Result], files: Iterable[Any], threads: int = _FILES_AT_A_TIME
) -> list[Result]:
    """Acts on files on a few threads, since each keeps a disk or a network busy for a while."""
    with concurrent.futures.ThreadPoolExecutor(threads) as pool:
        return list(pool.map(action, files))


def _move_entries(names: Iterable[str], folder: str, other_folder: str) -> None:
    """Moves files and folders to another folder, and replaces nothing that is there."""
    for name in names:
        os.makedirs(other_folder, exist_ok=True)
        destination = os.path.join(other_folder, name)
        while os.path.lexists(destination):
            destination += ".recovered"
        os.replace(os.path.join(folder, name), destination)


def _files_under(folder: str) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        for name in names:
            yield os.path.join(parent, name)


def _exchange(first: str, second: str) -> bool:
    """Swaps two folders in one step, and returns whether the system could."""
    try:
        rename = ctypes.CDLL(None).renameat2
    except AttributeError:  # Only Linux has it.
        return False
    status = rename(_AT_FDCWD, os.fsencode(first), _AT_FDCWD, os.fsencode(second), _RENAME_EXCHANGE)
    return status == 0
