"""Finds a text in a copy that was saved with other line ends, or another byte-order mark."""

import bisect
import codecs
import dataclasses
import itertools

from shardsmith.sources.fingerprints import digest_chunks
from shardsmith.sources.text_files import Span

_CHUNK_BYTES = 1 << 20


@dataclasses.dataclass(frozen=True)
class TextStyle:
    """Describes how a text was saved: its mark, and its line end, which is None to keep each."""

    mark: bytes
    line_end: bytes | None

    def place_in(self, text: Span, size: int) -> int:
        """Returns where, in a text, the first `size` bytes that it has in this style end."""
        left = size - len(self.mark)
        for part in _parts(text):
            data = part.read().tobytes()
            length = len(self._restyle(data))
            if length >= left:
                return part.start + self._place_in_part(data, left)
            left -= length
        return text.stop

    def digest(self, text: Span, size: int) -> str:
        """Returns the digest of the first `size` bytes that a text has in this style."""
        body = (self._restyle(part.read().tobytes()) for part in _parts(text))
        last_line_end = self.line_end or b""  # An editor may have dropped it.
        return digest_chunks(itertools.chain([self.mark], body, [last_line_end]), size)

    def _place_in_part(self, data: bytes, size: int) -> int:
        place = bisect.bisect_left(
            range(len(data)), size, key=lambda n: len(self._restyle(data[:n]))
        )
        return place + (data[place - 1 : place + 1] == b"\r\n")

    def _restyle(self, data: bytes) -> bytes:
        if self.line_end is None:
            return data
        return data.replace(b"\r\n", b"\n").replace(b"\n", self.line_end)


def earlier_style(text: Span, size: int, digest: str) -> TextStyle | None:
    """Returns the style in which a text begins with bytes of this size and digest, if any does."""
    for mark, line_end in itertools.product((b"", codecs.BOM_UTF8), (b"\n", b"\r\n", None)):
        style = TextStyle(mark, line_end)
        if style.digest(text, size) == digest:
            return style
    return None


def _parts(text: Span) -> list[Span]:
    return text.without_mark().cut(_CHUNK_BYTES)
