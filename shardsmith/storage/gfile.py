"""The storage that TensorFlow reaches through `tf.io.gfile`, such as gs:// and ram://."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from shardsmith.errors import DataError
from shardsmith.storage.interface import Entry, Stamp
from shardsmith.storage.object_store import ObjectStore
from shardsmith.storage.urls import Url

_READ_BUFFER_BYTES = 1 << 16


class GFileStorage(ObjectStore):
    """Holds the files of any URL that no other storage claims."""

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
                f"{path} cannot be used: there is no file system for {scheme}://, "
                f"only for {', '.join(schemes)} and s3. Mount the storage, or copy the files."
            )
        return cast(Path, Url(path))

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
        return io.BufferedReader(_GFileStream(path), _READ_BUFFER_BYTES)

    def upload(self, local_path: str, path: str) -> None:
        self.copy(local_path, path)

    def copy(self, source: str, target: str) -> None:
        with _gfile() as gfile:
            gfile.copy(source, target, overwrite=True)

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

    def __init__(self, path: str) -> None:
        self.name = path
        with _gfile() as gfile:
            self._file = gfile.GFile(path, "rb")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _gfile():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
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
