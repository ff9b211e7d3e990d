"""Defines `Storage`, the interface of a place that holds files.

To add a kind of storage, write a subclass of `Storage`, and add it to `paths.STORAGES`.
"""

import abc
import contextlib
import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, TYPE_CHECKING, ClassVar, NamedTuple, Protocol, TypeAlias

if TYPE_CHECKING:
    import numpy as np

Location: TypeAlias = str | os.PathLike[str]  # A local path or a URL.

UNFINISHED = ".unfinished"  # The suffix of a local file while it is being written.


class Entry(NamedTuple):
    """A file or folder in a folder."""

    name: str
    is_folder: bool
    is_link: bool


class Stamp(NamedTuple):
    """Shows whether a file has changed, without the file being read.

    Attributes:
        size: Its size in bytes.
        time: A time that every write moves, even one that restores the file's date.
        date: The time of the last write, as the file tells it. A `chmod` does not move it.
        access: A digest of its permissions, owners and number of links, if it has any.
    """

    size: int
    time: int
    date: int
    access: int = 0


class Handover(NamedTuple):
    """Says in what order files are published, and what becomes of those that they replace.

    Attributes:
        first_name: The file that says whose the others are. It must not appear after them.
        last_name: The file by which readers find the others. It must not appear before them.
        spared: The files and folders in the earlier folder that must be in the new one too.
        earlier_to: Where to keep the rest of the earlier folder. By default, it is given up.
    """

    first_name: str
    last_name: str
    spared: Sequence[str] = ()
    earlier_to: str | None = None


class Storage(Protocol):
    """Holds files, each known by a path that is given as text.

    A file that is absent raises `FileNotFoundError`, and any other fault `OSError`. The methods
    that are not abstract work on any storage, and a subclass may have a quicker way.

    Attributes:
        is_remote: Whether each request waits for a network, so that many small ones are slow.
        poll_seconds: How long to wait between two looks for a file that another process writes.
        has_versions: Whether a file's stamp stands for its content, so that it need not be read
            to tell whether it has changed.
    """

    is_remote: ClassVar[bool]
    poll_seconds: ClassVar[float]
    has_versions: ClassVar[bool] = False

    # Names.

    @abc.abstractmethod
    def claims(self, path: str) -> bool:
        """Tells, from its text alone, whether a path is in this storage."""

    @abc.abstractmethod
    def as_path(self, path: str) -> Path:
        """Returns an object for joining and splitting names.

        Raises:
            DataError: The storage cannot be used.
        """

    @abc.abstractmethod
    def absolute(self, path: str) -> str:
        """Returns the path in a form that does not depend on the working directory."""

    # Looking.

    @abc.abstractmethod
    def exists(self, path: str) -> bool:
        """Tells whether there is a file or a folder at a path."""

    @abc.abstractmethod
    def is_folder(self, path: str) -> bool:
        """Tells whether there is a folder at a path."""

    @abc.abstractmethod
    def entries(self, folder: str) -> list[Entry]:
        """Lists what lies directly in a folder, in any order."""

    @abc.abstractmethod
    def stamp(self, path: str) -> Stamp:
        """Returns a file's size and time of change."""

    def version(self, path: str) -> str:
        """Returns a text that changes when a file's content does."""
        return repr(self.stamp(path))

    def list_files(self, folder: str, recursive: bool) -> dict[str, Stamp] | None:
        """Returns the stamps of a folder's files by their paths from it, in one listing.

        It returns None if the storage has no quicker way than `entries` and `stamp`.
        """
        return None

    # Reading.

    @abc.abstractmethod
    def open(self, path: str) -> io.BufferedReader:
        """Opens a file for reading and seeking."""

    def read_bytes(self, path: str) -> bytes:
        """Reads a whole file."""
        with self.open(path) as stream:
            return stream.read()

    def range_reader(self, path: str) -> Callable[[int, int], bytes]:
        """Returns a function from a start and a size to a file's bytes. Threads may share it."""

        def read(start: int, size: int) -> bytes:
            with self.open(path) as stream:
                stream.seek(start)
                return stream.read(size)

        return read

    def read_ranges(
        self, paths: Sequence[str], starts: "np.ndarray", offsets: "np.ndarray", out: "np.ndarray"
    ) -> None:
        """Fills `out[offsets[i] : offsets[i + 1]]` from `paths[i]`, reading from `starts[i]` on."""
        for index, path in enumerate(paths):
            target = out[offsets[index] : offsets[index + 1]]
            with self.open(path) as stream:
                stream.seek(int(starts[index]))
                if stream.readinto(target.data) != len(target):
                    raise OSError(f"{path} is cut short. Build again.")

    def read_files(self, paths: Sequence[str], offsets: "np.ndarray", out: "np.ndarray") -> bool:
        """Fills `out[offsets[i] : offsets[i + 1]]` with the whole of `paths[i]`.

        `out` must have one more byte after the last file's, which may be overwritten.

        Returns:
            Whether every file was read, and had just the size of its place.
        """
        for index, path in enumerate(paths):
            content = self.read_bytes(path)
            if len(content) != offsets[index + 1] - offsets[index]:
                return False
            out.data[offsets[index] : offsets[index + 1]] = content
        return True

    # Writing.

    @contextlib.contextmanager
    def create(self, path: str) -> Iterator[IO[bytes]]:
        """Opens a file for writing. It appears, or replaces another, when the block ends."""
        with self.stage(path) as unfinished, open(unfinished, "wb") as stream:
            yield stream

    @abc.abstractmethod
    def stage(self, path: str) -> AbstractContextManager[str]:
        """Gives a local path to write to. That file goes to `path` when the block ends."""

    @abc.abstractmethod
    def link(self, source: str, path: str) -> None:
        """Gives a file that will never change a second path, in the cheapest way there is."""

    @abc.abstractmethod
    def make_folder(self, folder: str) -> None:
        """Makes a folder and its parents. They may exist."""

    @abc.abstractmethod
    def remove_file(self, path: str) -> None:
        """Removes a file. It may be gone."""

    @abc.abstractmethod
    def remove_folder(self, folder: str) -> None:
        """Removes a folder with all that is in it. It may be gone."""

    # Publishing.

    @abc.abstractmethod
    def lock(self, path: str) -> AbstractContextManager[None]:
        """Waits until no other process holds the lock of this name, if the storage has locks."""

    def holds_lock(self, path: str) -> bool:
        """Tells, within `lock`, whether this thread has the lock. Some can be lost to another."""
        return True

    @abc.abstractmethod
    def publish(self, draft: str, target: str, work: str, handover: Handover) -> None:
        """Puts a folder of files in the place of another, as nearly in one step as it can.

        The new files are stored for good before they take the place of any others.

        Args:
            draft: The new folder.
            target: Where it goes. There may be an earlier folder.
            work: A folder beside `target` for whatever is on its way in or out.
            handover: The order of the new files, and the fate of the earlier ones.
        """

    @abc.abstractmethod
    def recover(self, target: str, work: str) -> None:
        """Makes `target` whole after a `publish` that was stopped, by undoing or finishing it."""
