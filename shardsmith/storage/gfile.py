"""The storage that TensorFlow reaches through `tf.io.gfile`, such as gs:// and ram://."""

import contextlib
import io
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, Any, Literal, cast

from shardsmith.errors import DataError
from shardsmith.storage.interface import Entry, Handover, Stamp, Storage
from shardsmith.storage.local import side_by_side, unfinished_file
from shardsmith.storage.urls import Url

_READ_BUFFER_BYTES = 1 << 16
_WRITE_BUFFER_BYTES = 1 << 20


class GFileStorage(Storage):
    """Holds the files of any URL. It expects an object store: no locks, no renaming of folders."""

    is_remote = True
    poll_seconds = 1.0

    def claims(self, path: str) -> bool:
        return "://" in path

    def as_path(self, path: str) -> Path:
        scheme, _, rest = path.partition("://")
        if scheme == "file":
            return Path(rest)
        with _gfile() as gfile:
            schemes = sorted(name for name in gfile.get_registered_schemes() if name)
        if scheme not in schemes:
            raise DataError(
                f"{path} cannot be used: TensorFlow has no file system for {scheme}://, "
                f"only for {', '.join(schemes)}. Mount the storage, or copy the files."
            )
        return cast(Path, Url(path))

    def absolute(self, path: str) -> str:
        return path

    def exists(self, path: str) -> bool:
        with _gfile() as gfile:
            return gfile.exists(path)

    def is_folder(self, path: str) -> bool:
        with _gfile() as gfile:
            return gfile.isdir(path)

    def entries(self, folder: str) -> list[Entry]:
        with _gfile() as gfile:
            # Some file systems list whole paths below the folder, or end a name with a slash.
            names = {path.partition("/")[0] for path in gfile.listdir(folder)}
        return [
            Entry(name, self.is_folder(f"{folder}/{name}"), is_link=False)
            for name in sorted(names)
            if name
        ]

    def stamp(self, path: str) -> Stamp:
        with _gfile() as gfile:
            status = gfile.stat(path)
        return Stamp(status.length, status.mtime_nsec, status.mtime_nsec)

    def open(self, path: str) -> io.BufferedReader:
        return io.BufferedReader(_GFileStream(path, "rb"), _READ_BUFFER_BYTES)

    def create(self, path: str) -> AbstractContextManager[IO[bytes]]:
        # An object store itself shows a file only once it is closed.
        return io.BufferedWriter(_GFileStream(path, "wb"), _WRITE_BUFFER_BYTES)

    @contextlib.contextmanager
    def stage(self, path: str) -> Iterator[str]:
        with unfinished_file(tempfile.gettempdir()) as unfinished:
            yield unfinished
            with open(unfinished, "rb") as local, self.create(path) as remote:
                shutil.copyfileobj(local, remote)

    def make_folder(self, folder: str) -> None:
        with _gfile() as gfile:
            gfile.makedirs(folder)

    def remove_file(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError), _gfile() as gfile:
            gfile.remove(path)

    def remove_folder(self, folder: str) -> None:
        if self.exists(folder):
            with _gfile() as gfile:
                gfile.rmtree(folder)

    def lock(self, path: str) -> AbstractContextManager[None]:
        return contextlib.nullcontext()

    def publish(self, draft: str, target: str, work: str, handover: Handover) -> None:
        def place_in_order(name: str) -> tuple[bool, bool]:
            return name != handover.first_name, name == handover.last_name

        names = sorted((entry.name for entry in self.entries(draft)), key=place_in_order)
        self.make_folder(target)
        present = {entry.name for entry in self.entries(target) if not entry.is_folder}
        earlier = present.difference(handover.spared)
        if handover.earlier_to is not None:
            self.remove_folder(handover.earlier_to)
            self.make_folder(handover.earlier_to)
            for name in sorted(earlier, key=place_in_order, reverse=True):
                self._move(f"{target}/{name}", f"{handover.earlier_to}/{name}")
        for name in names:
            self._move(f"{draft}/{name}", f"{target}/{name}")
        side_by_side(self.remove_file, [f"{target}/{name}" for name in earlier.difference(names)])

    def recover(self, target: str, work: str) -> None:
        """Does nothing, since `publish` moves nothing to the work folder."""

    def _move(self, source: str, target: str) -> None:
        """Moves a file, or a folder one file at a time."""
        if not self.is_folder(source):
            with _gfile() as gfile:
                gfile.rename(source, target, overwrite=True)
            return
        self.make_folder(target)
        for entry in self.entries(source):
            self._move(f"{source}/{entry.name}", f"{target}/{entry.name}")
        self.remove_folder(source)


@contextlib.contextmanager
def _gfile() -> Iterator[Any]:
    """Gives `tf.io.gfile`, and turns the errors that it raises into Python's own."""
    import tensorflow as tf

    try:
        yield tf.io.gfile
    except tf.errors.NotFoundError as error:
        raise FileNotFoundError(error.message) from None
    except tf.errors.OpError as error:
        raise OSError(error.message) from None


class _GFileStream(io.RawIOBase):
    """Gives TensorFlow's file the interface that Python's and Arrow's readers expect."""

    def __init__(self, path: str, mode: Literal["rb", "wb"]) -> None:
        self.name = path
        self.mode = mode
        with _gfile() as gfile:
            self._file = gfile.GFile(path, mode)
        if self.writable():
            self.write(b"")  # The file is made by its first write.

    def readable(self) -> bool:
        return self.mode == "rb"

    def writable(self) -> bool:
        return self.mode == "wb"

    def seekable(self) -> bool:
        return self.readable()

    def readinto(self, buffer: Any) -> int:
        with _gfile():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def write(self, buffer: Any) -> int:
        data = bytes(buffer)
        with _gfile():
            self._file.write(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _gfile():
            self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        with _gfile():
            return self._file.tell()

    def close(self) -> None:
        with _gfile():
            self._file.close()
        super().close()
