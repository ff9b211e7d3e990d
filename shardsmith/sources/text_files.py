"""Text files as plain UTF-8 that can be read from any offset, and spans of them."""

import codecs
import dataclasses
import gzip
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator

import numpy as np

from shardsmith.core.arrays import new_bytes, read_only
from shardsmith.core.kernels import kernel
from shardsmith.errors import DataError, Problem
from shardsmith.sources.archives import check_expansion, shown_name
from shardsmith.storage import paths

MAX_ROW_BYTES = 256 << 20
MAX_COLUMNS = 20_000
MAX_DEPTH = 32  # Of lists and records within each other.
LINE_END = re.compile(rb"\r?\n|\r(?=[^\n])")
LF, CR = b"\n\r"
_BLOCK_BYTES = 1 << 20
_PEEK_BYTES = 1 << 14
_BYTES_SEARCHED_PER_STEP = 300  # By `bytes.count`, for all three kinds of line end.
_COUNTED_BLOCK_BYTES = 224  # The largest multiple of 32 whose count fits in a byte.


@dataclasses.dataclass(frozen=True)
class Span:
    """A range of bytes in a plain UTF-8 file."""

    file: str  # The user's file, for messages.
    path: paths.Location  # That file, or its unpacked copy.
    start: int
    stop: int
    first_line: int = 1

    def __len__(self) -> int:
        return self.stop - self.start

    def read(self, most: int | None = None) -> np.ndarray:
        data = new_bytes(len(self) if most is None else min(most, len(self)))
        with paths.reading(self.path) as stream:
            stream.seek(self.start)
            if stream.readinto(data.data) != len(data):
                raise DataError(Problem(self.file, "the file changed while it was being read."))
        return read_only(data)

    def after(self, size: int, lines: int = 0) -> "Span":
        return dataclasses.replace(
            self, start=self.start + size, first_line=self.first_line + lines
        )

    def decode(self, data: np.ndarray) -> str:
        """The text of `data`, which is the start of this span."""
        try:
            return str(data.data, "utf-8")
        except UnicodeDecodeError as error:
            line = self.first_line + count_lines(data[: error.start])
            raise _undecodable(self.file, line, error) from None

    def trimmed(self) -> "Span":
        """Without a byte-order mark, and without line ends before and after the text."""
        span = self
        if span.read(3).tobytes() == codecs.BOM_UTF8:
            span = span.after(3)
        head = span.read(_BLOCK_BYTES)
        blank = len(head) - len(head.tobytes().lstrip(b"\r\n"))
        span = span.after(blank, count_lines(head[:blank]))
        while tail := span.after(max(0, len(span) - _PEEK_BYTES)).read().tobytes():
            text = tail.rstrip(b"\r\n")
            span = dataclasses.replace(span, stop=span.stop - len(tail) + len(text))
            if text:
                break
        return span

    def cut(self, size: int, separator: re.Pattern[bytes] = LINE_END) -> list["Span"]:
        """Spans of about `size` bytes, each ending on a separator. Lines are not numbered yet."""
        bounds = [self.start]
        while bounds[-1] < self.stop:
            bounds.append(self._past(separator, bounds[-1] + size - 1))
        pairs = itertools.pairwise(bounds)
        return [dataclasses.replace(self, start=start, stop=stop) for start, stop in pairs]

    def _past(self, separator: re.Pattern[bytes], offset: int) -> int:
        for start in range(offset, self.stop, _PEEK_BYTES):
            if start - offset > MAX_ROW_BYTES:
                raise row_too_long(self.file, None)
            # One byte more, to see what follows a carriage return.
            peek = dataclasses.replace(self, start=start).read(_PEEK_BYTES + 1)
            if found := separator.search(peek.tobytes()):
                return start + found.end()
        return self.stop


def row_too_long(file: str, line: int | None) -> DataError:
    reason = f"a row is longer than the limit of {MAX_ROW_BYTES >> 20} MB. Is a quote left open?"
    return DataError(Problem(file, reason, line=line))


def too_many_columns(file: str, line: int | None) -> DataError:
    reason = (
        f"there are more than the limit of {MAX_COLUMNS:,} columns or keys. "
        "Put the values in a list, or read the file as a grid with pairs."
    )
    return DataError(Problem(file, reason, line=line))


def open_text(location: str, encoding: str, copy: paths.Location) -> Span:
    """The whole of a file. One that is compressed, or not UTF-8, is unpacked to `copy`."""
    if _is_plain(location, encoding):
        return Span(shown_name(location), location, 0, paths.size(location)).trimmed()
    return write_copy(shown_name(location), copy, _as_utf8(location, encoding)).trimmed()


def whole_text(location: str, encoding: str) -> bytes:
    """A small file, as UTF-8."""
    data = paths.read_bytes(location) if _is_plain(location, encoding) else None
    return data if data and data.isascii() else b"".join(_as_utf8(location, encoding))


def write_copy(file: str, copy: paths.Location, blocks: Iterable[bytes]) -> Span:
    with paths.writing(copy) as stream:
        size = sum(map(stream.write, blocks))
    return Span(file, copy, 0, size)


def _is_plain(location: str, encoding: str) -> bool:
    return not location.lower().endswith(".gz") and encoding in ("utf-8", "utf-8-sig")


def _as_utf8(location: str, encoding: str) -> Iterator[bytes]:
    line = 1
    try:
        for text in codecs.iterdecode(_blocks(location), encoding):
            line += text.count("\n")
            yield text.encode()
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(encoding, "ignore").count("\n")
        raise _undecodable(shown_name(location), line, error, encoding) from None
    except UnicodeError as error:
        reason = f"this is not {encoding} ({error}). Set encoding to what it was saved in."
        raise DataError(Problem(shown_name(location), reason)) from None


def _blocks(location: str) -> Iterator[bytes]:
    with paths.reading(location) as packed:
        stream = gzip.GzipFile(fileobj=packed) if location.lower().endswith(".gz") else packed
        try:
            while block := stream.read(_BLOCK_BYTES):
                check_expansion(shown_name(location), packed.tell(), stream.tell())
                yield block
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            reason = f"the gzip data is damaged or cut short ({error}). Fetch the file again."
            raise DataError(Problem(shown_name(location), reason)) from None


def _undecodable(
    file: str, line: int, error: UnicodeDecodeError, encoding: str = "utf-8"
) -> DataError:
    reason = (
        f"byte 0x{error.object[error.start]:02x} is not {encoding}. "
        "Set encoding to what the file was saved in, such as cp1252 or utf-16."
    )
    return DataError(Problem(file, reason, line=line))


def count_lines(data: np.ndarray) -> int:
    """Returns how many line ends there are: LF, CR, or the two together."""
    if _count_line_ends.pays_to_compile(len(data) // _BYTES_SEARCHED_PER_STEP):
        return _count_line_ends.compiled(data)
    text = data.tobytes()
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


@kernel(steps=lambda data: len(data) * 3 // 2)
def _count_line_ends(data: np.ndarray) -> int:
    """Counts line ends in one pass, several times as fast as `bytes.count` or NumPy."""
    count = int(len(data) > 0 and data[-1] in (LF, CR))
    for start in range(0, len(data) - 1, _COUNTED_BLOCK_BYTES):
        block = data[start : start + _COUNTED_BLOCK_BYTES]
        following = data[start + 1 : start + 1 + _COUNTED_BLOCK_BYTES]
        in_block = np.uint8(0)  # A narrow sum lets the compiler take 32 bytes at a time.
        for index in range(len(following)):
            is_end = (block[index] == LF) | ((block[index] == CR) & (following[index] != LF))
            in_block = np.uint8(in_block + is_end)
        count += int(in_block)
    return count
