"""The one way to files: the operating system for local paths, TensorFlow for URLs."""

import concurrent.futures
import contextlib
import dataclasses
import io
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

from shardsmith.errors import DataError
from shardsmith.storage import receipts

Location: TypeAlias = str | os.PathLike[str]
UNFINISHED = ".unfinished"
_REMOVALS_AT_A_TIME = 4


def is_remote(location: Location) -> bool:
    return "://" in os.fspath(location)


def as_path(location: Location) -> Path:
    """An object for joining and splitting names. Reading and writing go through this module."""
    if not is_remote(location):
        return Path(location).expanduser()
    scheme, _, rest = os.fspath(location).partition("://")
    if scheme == "file":
        return Path(rest)
    with _storage() as storage:
        schemes = sorted(filter(None, storage.get_registered_schemes()))
    if scheme not in schemes:
        raise DataError(
            f"{location} cannot be used: TensorFlow has no file system for {scheme}://, "
            f"only for {', '.join(schemes)}. Mount the storage, or copy the files."
        )
    return _Url(os.fspath(location))  # type: ignore[return-value]


def absolute(location: Location) -> str:
    text = os.fspath(location)
    return (
        text if "://" in text or (text[:1] == "/" and "/." not in text) else os.path.abspath(text)
    )


def reading(location: Location) -> io.BufferedReader:
    if is_remote(location):
        return io.BufferedReader(_RemoteFile(location, "rb"), 1 << 16)
    return open(location, "rb")


@contextlib.contextmanager
def writing(location: Location) -> Iterator[receipts.Tally]:
    """The file appears when it is complete, so a task may be killed, or run twice at once."""
    if is_remote(location):  # Object stores see to that themselves.
        with io.BufferedWriter(_RemoteFile(location, "wb"), 1 << 20) as remote:
            yield (tally := receipts.Tally(remote))
    else:
        with staging(location) as unfinished, open(unfinished, "wb") as stream:
            yield (tally := receipts.Tally(stream))
    receipts.hand_in(location, tally.receipt())


@contextlib.contextmanager
def staging(location: Location) -> Iterator[str]:
    """A local name to write to, for a file that then goes to `location`."""
    folder = tempfile.gettempdir() if is_remote(location) else os.path.dirname(location)
    unfinished = os.path.join(folder, uuid.uuid4().hex + UNFINISHED)
    try:
        yield unfinished
        if is_remote(location):
            with open(unfinished, "rb") as local, writing(location) as remote:
                shutil.copyfileobj(local, remote)
        else:
            os.replace(unfinished, location)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(unfinished)


def read_bytes(location: Location) -> bytes:
    with reading(location) if is_remote(location) else io.FileIO(location) as stream:
        return stream.read()


def write_bytes(location: Location, data: bytes | memoryview) -> None:
    with writing(location) as stream:
        stream.write(data)


def stamp(location: Location) -> tuple[int, int]:
    """A file's size, and a time that every write moves, even one that restores the file's date."""
    if not is_remote(location):
        found = os.stat(location)
        return found.st_size, found.st_ctime_ns
    with _storage() as storage:
        remote = storage.stat(os.fspath(location))
    return remote.length, remote.mtime_nsec


def size(location: Location) -> int:
    return stamp(location)[0]


def exists(location: Location) -> bool:
    if not is_remote(location):
        return os.path.exists(location)
    with _storage() as storage:
        return storage.exists(os.fspath(location))


def is_folder(location: Location) -> bool:
    if not is_remote(location):
        return os.path.isdir(location)
    with _storage() as storage:
        return storage.isdir(os.fspath(location))


def entries(folder: Location) -> list[tuple[str, bool, bool]]:
    """Each name in a folder, whether it is a folder, and whether it is a link."""
    if not is_remote(folder):
        with os.scandir(folder) as found:
            return [(entry.name, entry.is_dir(), entry.is_symlink()) for entry in found]
    with _storage() as storage:
        names = sorted({name.split("/")[0] for name in storage.listdir(os.fspath(folder))} - {""})
    return [(name, is_folder(f"{folder}/{name}"), False) for name in names]


def make_folder(folder: Location) -> None:
    if not is_remote(folder):
        return os.makedirs(folder, exist_ok=True)
    with _storage() as storage:
        return storage.makedirs(os.fspath(folder))


def remove_folder(folder: Location) -> None:
    if not is_remote(folder):
        within = () if os.path.islink(folder) else os.walk(folder)
        with contextlib.suppress(OSError):
            remove_files(f"{above}/{name}" for above, _, names in within for name in names)
        shutil.rmtree(folder, ignore_errors=True)
    elif exists(folder):
        with _storage() as storage:
            storage.rmtree(os.fspath(folder))


def remove_files(locations: Iterable[Location]) -> None:
    """Side by side, since freeing a large file takes the kernel a while. They may be gone."""
    with concurrent.futures.ThreadPoolExecutor(_REMOVALS_AT_A_TIME) as pool:
        list(pool.map(_remove_file, locations))


def _remove_file(location: Location) -> None:
    with contextlib.suppress(FileNotFoundError):
        if not is_remote(location):
            return os.remove(location)
        with _storage() as storage:
            return storage.remove(os.fspath(location))


def move(source: Location, target: Location) -> None:
    if not is_remote(source):
        os.replace(source, target)
    elif is_folder(source):  # Object stores have no folders to rename.
        make_folder(target)
        for name, _, _ in entries(source):
            move(f"{source}/{name}", f"{target}/{name}")
        remove_folder(source)
    else:
        with _storage() as storage:
            storage.rename(os.fspath(source), os.fspath(target), overwrite=True)


@contextlib.contextmanager
def _storage() -> Iterator[Any]:
    import tensorflow as tf

    try:
        yield tf.io.gfile
    except tf.errors.NotFoundError as error:
        raise FileNotFoundError(error.message) from None
    except tf.errors.OpError as error:
        raise OSError(error.message) from None


class _RemoteFile(io.RawIOBase):
    """TensorFlow's file, with the interface that Python's and Arrow's readers expect."""

    def __init__(self, location: Location, mode: str) -> None:
        self.name, self.mode = os.fspath(location), mode
        with _storage() as storage:
            self._file = storage.GFile(self.name, mode)
        if self.writable():
            self.write(b"")  # The file is made by its first write.

    def readable(self) -> bool:
        return self.mode == "rb"

    def writable(self) -> bool:
        return self.mode == "wb"

    def seekable(self) -> bool:
        return self.readable()

    def readinto(self, buffer: Any) -> int:
        with _storage():
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def write(self, data: Any) -> int:
        with _storage():
            self._file.write(data := bytes(data))
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _storage():
            self._file.seek(offset, whence)
        return self.tell()

    def tell(self) -> int:
        with _storage():
            return self._file.tell()

    def close(self) -> None:
        with _storage():
            self._file.close()
        super().close()


@dataclasses.dataclass(frozen=True)
class _Url:
    """As much of a `Path` as builds use. `Path` itself would fold the two slashes into one."""

    text: str

    def __fspath__(self) -> str:
        return self.text

    __str__ = __fspath__

    def __truediv__(self, name: str) -> "_Url":
        return _Url(f"{self.text.removesuffix('/')}/{name}")

    @property
    def parts(self) -> list[str]:
        return self.text.rstrip("/").split("/")

    @property
    def name(self) -> str:
        return self.parts[-1]

    @property
    def parents(self) -> list["_Url"]:
        return [_Url("/".join(self.parts[:stop])) for stop in range(len(self.parts) - 1, 2, -1)]

    @property
    def parent(self) -> "_Url":
        return _Url("/".join(self.parts[:-1]))
