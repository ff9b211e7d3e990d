"""The storage of s3:// URLs, on AWS or any server that speaks S3, through `pyarrow.fs`."""

import concurrent.futures
import contextlib
import errno
import io
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from shardsmith.storage import remembered
from shardsmith.storage.interface import Entry, Stamp
from shardsmith.storage.local import side_by_side
from shardsmith.storage.object_store import ObjectStore
from shardsmith.storage.s3_client import SCHEME, bucket_of, check_bucket, explaining_faults, request
from shardsmith.storage.urls import Url

if TYPE_CHECKING:
    import numpy as np

LARGEST_COPY_BYTES = 5 << 30  # S3 copies no more in one request.
_READ_BUFFER_BYTES = 1 << 14
_READ_AHEAD_BYTES = 16 << 20
_UPLOAD_BYTES = 32 << 20  # What an upload holds in memory.
_REQUESTS_AT_A_TIME = 8


class S3Storage(ObjectStore):
    """Holds the files of s3:// URLs. A file's version is its size and the second it was written."""

    has_versions = True
    poll_seconds = 0.25

    def claims(self, path: str) -> bool:
        return path.startswith(SCHEME)

    def as_path(self, path: str) -> Path:
        bucket_of(path)  # This checks the URL.
        return cast(Path, Url(path.rstrip("/")))

    def exists(self, path: str) -> bool:
        return self._info(path) is not None

    def is_folder(self, path: str) -> bool:
        info = self._info(path)
        return info is not None and not info.is_file

    def entries(self, folder: str) -> list[Entry]:
        infos = self._list(folder, recursive=False)
        return [Entry(info.base_name, not info.is_file, is_link=False) for info in infos]

    def list_files(self, folder: str, recursive: bool) -> dict[str, Stamp]:
        start = len(folder.rstrip("/")) - len(SCHEME) + 1
        infos = self._list(folder, recursive)
        return {info.path[start:]: _stamp_of(info) for info in infos if info.is_file}

    def stamp(self, path: str) -> Stamp:
        info = self._info(path)
        if info is None or not info.is_file:
            raise FileNotFoundError(errno.ENOENT, "No such file", path)
        return _stamp_of(info)

    def version(self, path: str) -> str:
        with request(path, "read") as (client, key), client.open_input_file(key) as file:
            return repr(file.metadata().get("ETag") or self.stamp(path))

    def open(self, path: str) -> io.BufferedReader:
        content = remembered.content_of(path)
        stream: Any = _S3Stream(path) if content is None else io.BytesIO(content)
        return io.BufferedReader(stream, _READ_BUFFER_BYTES)

    def range_reader(self, path: str) -> Callable[[int, int], bytes]:
        with request(path, "read") as (client, key):
            file = client.open_input_file(key)  # It holds no connection, so needs no closing.

        def read(start: int, size: int) -> bytes:
            with explaining_faults(path, "read"):
                return file.read_at(size, start)

        return read

    def read_ranges(
        self, paths: Sequence[str], starts: "np.ndarray", offsets: "np.ndarray", out: "np.ndarray"
    ) -> None:
        read = super().read_ranges

        def read_one(i: int) -> None:
            read(paths[i : i + 1], starts[i : i + 1], offsets[i : i + 2], out)

        side_by_side(read_one, range(len(paths)), _REQUESTS_AT_A_TIME)

    def read_files(self, paths: Sequence[str], offsets: "np.ndarray", out: "np.ndarray") -> bool:
        with remembered.holding(paths, self.read_bytes):  # This fetches them side by side.
            return super().read_files(paths, offsets, out)

    def upload(self, local_path: str, path: str) -> None:
        def send() -> None:
            with (
                open(local_path, "rb") as local,
                request(path, "write") as (client, key),
                client.open_output_stream(key, compression=None) as remote,
            ):
                while block := local.read(_UPLOAD_BYTES):
                    remote.flush()  # This waits for the parts that are on their way.
                    remote.write(block)

        # Arrow drops an upload of which a part has failed, but commits one that Ctrl-C cuts short.
        # Ctrl-C reaches only the main thread.
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            pool.submit(send).result()

    def copy(self, source: str, target: str) -> None:
        if self.stamp(source).size > LARGEST_COPY_BYTES:
            with self.stage(target) as unfinished:
                self.download(source, unfinished)
            return
        with request(target, "write") as (client, key):
            client.copy_file(source.removeprefix(SCHEME), key)

    def make_folder(self, folder: str) -> None:
        with request(folder, "write") as (client, key):
            client.create_dir(key)

    def remove_file(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError), request(path, "delete") as (client, key):
            client.delete_file(key)

    def remove_folder(self, folder: str) -> None:
        if self.is_folder(folder):
            with contextlib.suppress(FileNotFoundError), request(folder, "delete") as (client, key):
                client.delete_dir(key)

    def _info(self, path: str) -> Any:
        """Returns Arrow's description of a file or folder, or None if there is none."""
        from pyarrow import fs

        with request(path, "read") as (client, key):
            info = client.get_file_info(key)
        if info.type != fs.FileType.NotFound:
            return info
        check_bucket(path)
        return None

    def _list(self, folder: str, recursive: bool) -> list[Any]:
        from pyarrow import fs

        with request(folder, "list") as (client, key):
            return client.get_file_info(fs.FileSelector(key, recursive=recursive))


def _stamp_of(info: Any) -> Stamp:
    time = info.mtime_ns - info.mtime_ns % 10**9  # Only a listing tells fractions of a second.
    return Stamp(info.size, time, time)


class _S3Stream(io.RawIOBase):
    """Reads a file by ranges. The longer it has been read in order, the more it reads ahead."""

    def __init__(self, path: str) -> None:
        self.name = path
        with request(path, "read") as (client, key):
            self._file = client.open_input_file(key)
        self._position = 0
        self._last_seek = 0
        self._ahead = memoryview(b"")  # What has been fetched from the position on.

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer).cast("B")
        if not self._ahead and self._position < self._file.size():
            read_ahead = min((self._position - self._last_seek) // 4, _READ_AHEAD_BYTES)
            with explaining_faults(self.name, "read"):
                fetched = self._file.read_at(max(len(target), read_ahead), self._position)
            self._ahead = memoryview(fetched)
        size = min(len(target), len(self._ahead))
        target[:size] = self._ahead[:size]
        self._ahead = self._ahead[size:]
        self._position += size
        return size

    def readall(self) -> bytes:
        parts = iter(lambda: self.read(max(0, self._file.size() - self._position)), b"")
        return b"".join(parts)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._file.size())[whence]
        if position < 0:
            raise OSError(errno.EINVAL, "Invalid argument", self.name)
        if position != self._position:
            self._position = self._last_seek = position
            self._ahead = memoryview(b"")
        return position
