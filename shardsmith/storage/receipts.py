"""What a task wrote. Files are not synced to disk, so a resumed build must check them."""

import contextlib
import contextvars
import io
import os
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import xxhash


class Receipt(NamedTuple):
    size: int
    checksum: str  # XXH3-128.


_COLLECTED = contextvars.ContextVar[dict[str, Receipt]]("receipts")


@contextlib.contextmanager
def collecting() -> Iterator[dict[str, Receipt]]:
    """The receipts of the files that this thread finishes meanwhile."""
    collected: dict[str, Receipt] = {}
    token = _COLLECTED.set(collected)
    try:
        yield collected
    finally:
        _COLLECTED.reset(token)


def hand_in(location: str | os.PathLike[str], receipt: Receipt) -> None:
    _COLLECTED.get({})[os.fspath(location)] = receipt


class Tally(io.RawIOBase):
    """Passes bytes on to a stream, and can give a receipt for them."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self._size, self._digest = stream, 0, xxhash.xxh3_128()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._digest.update(data)
        self._size += (size := self._stream.write(data))
        return size

    def receipt(self) -> Receipt:
        return Receipt(self._size, self._digest.hexdigest())
