"""Hints that let the disk work while a large build computes. No result depends on them."""

import contextlib
import io
import os

from shardsmith.storage import paths


def write_behind(location: paths.Location) -> None:
    """Starts writing a file to disk, and frees the memory of what is there already."""
    _advise(location, 0, 0, "POSIX_FADV_DONTNEED")


def read_ahead(location: paths.Location, start: int, stop: int) -> None:
    """Starts reading a range of a file. Linux heeds this for the first 128 KB to 4 MB or so."""
    if start < stop:  # A size of 0 would mean the rest of the file.
        _advise(location, start, stop - start, "POSIX_FADV_WILLNEED")


def _advise(location: paths.Location, start: int, size: int, advice: str) -> None:
    if hasattr(os, advice) and not paths.is_remote(location):
        with contextlib.suppress(OSError), io.FileIO(location) as stream:
            os.posix_fadvise(stream.fileno(), start, size, getattr(os, advice))
