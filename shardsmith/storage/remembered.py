"""Caches listings, parsed files and small files, for one thread and within a `with` block."""

import contextlib
import contextvars
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from shardsmith.storage.interface import Stamp, Storage
from shardsmith.storage.local import side_by_side

Parsed = TypeVar("Parsed")

_FETCHES_AT_A_TIME = 8


@dataclasses.dataclass(frozen=True)
class _Listing:
    """A folder that was listed, and the stamps of the sources in it, by their paths."""

    storage: Storage
    folder: str
    recursive: bool
    stamps: dict[str, Stamp]


_LISTINGS = contextvars.ContextVar[list[_Listing] | None]("listings", default=None)
_PARSINGS = contextvars.ContextVar[list[tuple[bytes, object, Any]] | None]("parsings", default=None)
_CONTENTS = contextvars.ContextVar[dict[str, bytes] | None]("contents", default=None)


# The stamps that came with a listing.


@contextlib.contextmanager
def listings() -> Iterator[None]:
    """Within the block, a source that has been listed takes no request to tell its stamp."""
    token = _LISTINGS.set([])
    try:
        yield
    finally:
        _LISTINGS.reset(token)


def add_listing(storage: Storage, folder: str, recursive: bool, stamps: dict[str, Stamp]) -> None:
    """Remembers the stamps of the sources in a folder, if this thread is keeping listings."""
    if (kept := _LISTINGS.get()) is not None:
        kept.append(_Listing(storage, folder, recursive, stamps))


def stamp_of(path: str) -> Stamp | None:
    """Returns the stamp that a file was first listed with, if it has been listed."""
    return next((each.stamps[path] for each in _LISTINGS.get() or () if path in each.stamps), None)


def list_again() -> None:
    """Brings the remembered stamps up to date, and forgets those of files that are gone."""
    for listing in _LISTINGS.get() or ():
        files = listing.storage.list_files(listing.folder, listing.recursive) or {}
        current = {f"{listing.folder}/{name}": stamp for name, stamp in files.items()}
        current = {path: current[path] for path in listing.stamps if path in current}
        listing.stamps.clear()
        listing.stamps.update(current)


# What files have been parsed into.


@contextlib.contextmanager
def parsings() -> Iterator[None]:
    """Within the block, `parsed` parses each content once. Its result must not be changed."""
    token = _PARSINGS.set([])
    try:
        yield
    finally:
        _PARSINGS.reset(token)


def parsed(content: bytes, parse: Callable[[bytes], Parsed]) -> Parsed:
    """Returns `parse(content)`. A build asks many times for a manifest, which may be large."""
    if (kept := _PARSINGS.get()) is None:
        return parse(content)
    for known_content, known_parse, result in kept:
        if known_parse == parse and known_content == content:
            return result
    kept.append((content, parse, result := parse(content)))
    return result


# The content of small files.


@contextlib.contextmanager
def holding(paths: Iterable[str], fetch: Callable[[str], bytes]) -> Iterator[dict[str, bytes]]:
    """Fetches files side by side, and gives them by path. Within the block, reading one is free."""
    contents = dict(_CONTENTS.get() or {})
    absent = [path for path in dict.fromkeys(paths) if path not in contents]
    contents.update(zip(absent, side_by_side(fetch, absent, _FETCHES_AT_A_TIME), strict=True))
    token = _CONTENTS.set(contents)
    try:
        yield contents
    finally:
        _CONTENTS.reset(token)


def content_of(path: str) -> bytes | None:
    """Returns a file's content, if this thread is holding it."""
    return (_CONTENTS.get() or {}).get(path)
