"""Gives hints that let a local disk work while a large build computes. No result needs them."""

import contextlib
import io
import os

from shardsmith.storage.interface import Location

_TAKES_HINTS = hasattr(os, "posix_fadvise")
_TO_THE_END = 0  # As a size.


def write_behind(location: Location) -> None:
    """Starts writing a file to disk, and frees the memory of what is there already."""
    if _TAKES_HINTS:
        _advise(location, 0, _TO_THE_END, os.POSIX_FADV_DONTNEED)


def read_ahead(location: Location, start: int, stop: int) -> None:
    """Starts reading a range of a file. Linux heeds this for the first 128 KB to 4 MB or so."""
    if _TAKES_HINTS and start < stop:  # A size of 0 would mean the rest of the file.
        _advise(location, start, stop - start, os.POSIX_FADV_WILLNEED)


def _advise(location: Location, start: int, size: int, advice: int) -> None:
    """Passes on a hint, unless the system cannot open the file, as when it is a URL."""
    with contextlib.suppress(OSError), io.FileIO(location) as stream:
        os.posix_fadvise(stream.fileno(), start, size, advice)
