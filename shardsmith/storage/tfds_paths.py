"""Lets TFDS read and write a dataset's metadata in S3, which TensorFlow cannot reach."""

import contextlib
import fnmatch
import glob
import io
from collections.abc import Iterator
from typing import IO, Any

from shardsmith import upstream
from shardsmith.errors import DataError
from shardsmith.storage import paths
from shardsmith.storage.s3 import S3Storage

_S3 = S3Storage()


def teach_tfds(location: paths.Location) -> None:
    """Makes TFDS's path library able to use the storage that holds a path."""
    if not tensorflow_reads(location):
        upstream.serve_s3(_Backend)
    elif paths.is_remote(location):
        upstream.teach_scheme(str(location))


def tensorflow_reads(location: paths.Location) -> bool:
    """Tells whether TensorFlow's own readers can open a path."""
    return not _S3.claims(str(location))


def check_loadable(folder: str) -> None:
    """Raises a `DataError` if a dataset lies where TensorFlow cannot read its shards."""
    if not tensorflow_reads(folder):
        raise DataError(
            f"TensorFlow cannot read S3, so {folder} cannot be loaded from there. Copy the data "
            "dir to a disk, as with `aws s3 sync --exact-timestamps`, or mount the bucket, and "
            "set data_dir to that. Or read it from S3 with shardsmith.batches."
        )


class _Backend:
    """Has as much of `etils.epath.backend.Backend` as TFDS uses for metadata."""

    exists = staticmethod(paths.exists)
    isdir = staticmethod(paths.is_folder)
    remove = staticmethod(_S3.remove_file)

    @staticmethod
    @contextlib.contextmanager
    def open(path: str, mode: str) -> Iterator[IO[Any]]:
        with _S3.create(path) if "w" in mode else _S3.open(path) as stream:
            if "b" in mode:
                yield stream
            else:
                with io.TextIOWrapper(stream, "utf-8", newline="") as text:
                    yield text

    @staticmethod
    def listdir(path: str) -> list[str]:
        return [entry.name for entry in paths.entries(path)]

    @classmethod
    def glob(cls, pattern: str) -> list[str]:
        if not glob.has_magic(pattern):
            return [pattern] if paths.exists(pattern) else []
        parent, _, last = pattern.rpartition("/")
        folders = filter(paths.is_folder, cls.glob(parent) if glob.has_magic(parent) else [parent])
        return [f"{f}/{name}" for f in folders for name in fnmatch.filter(cls.listdir(f), last)]

    @staticmethod
    def makedirs(path: str, **_: Any) -> None:
        paths.make_folder(path)

    mkdir = makedirs

    @staticmethod
    def replace(path: str, target: str) -> None:
        _S3.copy(path, target)
        _S3.remove_file(path)
