"""Records which files a task wrote, each with its size and checksum.

Files are not synced until they are published, so a resumed build checks them against these.
"""

import contextlib
import contextvars
import io
import os
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import xxhash

from shardsmith.storage.interface import Location


class Receipt(NamedTuple):
    """Holds the size of a file as it was written, and its XXH3-128."""

    size: int
    checksum: str


_COLLECTED = contextvars.ContextVar[dict[str, Receipt] | None]("receipts", default=None)


@contextlib.contextmanager
def collecting() -> Iterator[dict[str, Receipt]]:
    """Collects, by path, the receipts of the files that this thread finishes within the block."""
    collected: dict[str, Receipt] = {}
    token = _COLLECTED.set(collected)
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)


def hand_in(location: Location, receipt: Receipt) -> None:
    """Adds the receipt of a finished file, if this thread is collecting them."""
    collected = _COLLECTED.get()
    if collected is not None:
        collected[os.fspath(location)] = receipt


class Tally(io.RawIOBase):
    """Passes bytes on to a stream, and can give a receipt for them."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._size = 0
        self._digest = xxhash.xxh3_128()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._digest.update(data)
        size = self._stream.write(data)
        self._size += size
        return size

    def receipt(self) -> Receipt:
        """Returns the receipt for all that has been written."""
        return Receipt(self._size, self._digest.hexdigest())
