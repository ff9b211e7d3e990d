"""Opens text files as plain UTF-8 that can be read from any offset, and cuts them into spans."""

import codecs
import contextlib
import dataclasses
import gzip
import itertools
import re
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator

import numpy as np

from shardsmith.core.arrays import new_bytes, read_only
from shardsmith.core.kernels import kernel
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem
from shardsmith.sources.archives import check_expansion, shown_name
from shardsmith.storage import paths
from shardsmith.storage.s3 import LARGEST_COPY_BYTES, S3Storage

MAX_ROW_BYTES = 256 << 20
MAX_COLUMNS = 20_000
MAX_DEPTH = 32  # Of lists and records within each other.
MAX_SPARSE_CELLS = 20_000_000  # Of a table that has a value in under one cell in a hundred.
LINE_END = re.compile(rb"\r?\n|\r(?=[^\n])")
LF, CR = b"\n\r"
ENCODING_MEND = "Set encoding to what the file was saved in, such as cp1252 or utf-16."
_BLOCK_BYTES = 1 << 20
_PEEK_BYTES = 1 << 14
_BYTES_SEARCHED_PER_STEP = 300  # By `bytes.count`, for all three kinds of line end.
_COUNTED_BLOCK_BYTES = 224  # The largest multiple of 32 whose count fits in a byte.


@dataclasses.dataclass(frozen=True)
class Span:
    """A range of bytes in a plain UTF-8 file.

    Attributes:
        file: The name of the user's file, for messages.
        path: That file, or its unpacked copy.
        start: The offset of the first byte.
        stop: The offset after the last byte.
        first_line: The number of the line that the span starts on.
    """

    file: str
    path: paths.Location
    start: int
    stop: int
    first_line: int = 1

    def __len__(self) -> int:
        return self.stop - self.start

    def read(self, most: int | None = None) -> np.ndarray:
        """Returns the span's bytes, or only the first `most` of them."""
        data = new_bytes(len(self) if most is None else min(most, len(self)))
        with paths.reading(self.path) as stream:
            stream.seek(self.start)
            if stream.readinto(data.data) != len(data):
                raise DataError(Problem(self.file, "the file changed while it was being read."))
        return read_only(data)

    def after(self, size: int, lines: int = 0) -> "Span":
        """Returns the span without its first `size` bytes, which hold `lines` line ends."""
        return dataclasses.replace(
            self, start=self.start + size, first_line=self.first_line + lines
        )

    def decode(self, data: np.ndarray) -> str:
        """Returns the text of `data`, which is the start of this span."""
        try:
            return str(data.data, "utf-8")
        except UnicodeDecodeError as error:
            line = self.first_line + count_lines(data[: error.start])
            raise _undecodable(self.file, line, error) from None

    def trimmed(self) -> "Span":
        """Returns the span without a byte-order mark, and without line ends at either end."""
        head = self.read(_BLOCK_BYTES)
        text = head.tobytes().removeprefix(codecs.BOM_UTF8).lstrip(b"\r\n")
        skipped = len(head) - len(text)
        span = self.after(skipped, count_lines(head[:skipped])) if skipped else self
        if len(head) == len(self):  # A small file need not be opened again.
            return dataclasses.replace(span, stop=span.start + len(text.rstrip(b"\r\n")))
        return span.without_final_line_ends()

    def without_mark(self) -> "Span":
        """Returns the span without a byte-order mark, if it is at the start of its file."""
        mark = codecs.BOM_UTF8
        is_marked = self.start == 0 and self.read(len(mark)).tobytes() == mark
        return self.after(len(mark)) if is_marked else self

    def without_final_line_ends(self) -> "Span":
        """Returns the span up to the end of its last line that is not empty."""
        stop = self.stop
        while stop > self.start:
            start = max(self.start, stop - _PEEK_BYTES)
            tail = dataclasses.replace(self, start=start, stop=stop).read().tobytes()
            stop = start + len(tail.rstrip(b"\r\n"))
            if stop > start:
                break
        return dataclasses.replace(self, stop=stop)

    def cut(self, size: int, separator: re.Pattern[bytes] = LINE_END) -> list["Span"]:
        """Cuts the span into parts of about `size` bytes, each ending on a separator.

        Every part keeps this span's `first_line`, since no lines have been counted yet.
        """
        bounds = [self.start]
        while bounds[-1] < self.stop:
            bounds.append(self._end_of_next(separator, bounds[-1] + size - 1))
        pairs = itertools.pairwise(bounds)
        return [dataclasses.replace(self, start=start, stop=stop) for start, stop in pairs]

    def cut_off(self, size: int) -> "Span":
        """Returns the span's first whole lines, which have about `size` bytes."""
        return dataclasses.replace(self, stop=self._end_of_next(LINE_END, self.start + size - 1))

    def _end_of_next(self, separator: re.Pattern[bytes], offset: int) -> int:
        """Returns where the first separator from `offset` on ends, or else where the span does."""
        for start in range(offset, self.stop, _PEEK_BYTES):
            if start - offset > MAX_ROW_BYTES:
                raise row_too_long(self.file, None)
            # One byte more, to see what follows a carriage return.
            peek = dataclasses.replace(self, start=start).read(_PEEK_BYTES + 1)
            if match := separator.search(peek.tobytes()):
                return start + match.end()
        return self.stop


class RowTooLong(DataError):
    """A row of a text has more than `MAX_ROW_BYTES`."""


def row_too_long(file: str, line: int | None) -> DataError:
    """Returns the error for a row of more than `MAX_ROW_BYTES`."""
    reason = f"a row is longer than the limit of {MAX_ROW_BYTES >> 20} MB. Is a quote left open?"
    return RowTooLong(Problem(file, reason, line=line))


def check_row_sizes(span: Span, measure_rows: Callable[[], np.ndarray]) -> None:
    """Refuses a row of more than `MAX_ROW_BYTES`. It measures only a span that could hold one."""
    if len(span) > MAX_ROW_BYTES and (measure_rows() > MAX_ROW_BYTES).any():
        raise row_too_long(span.file, None)


def too_many_columns(file: str, line: int | None) -> DataError:
    """Returns the error for a table of more than `MAX_COLUMNS`."""
    reason = (
        f"there are more than the limit of {MAX_COLUMNS:,} columns or keys. "
        "Put the values in a list, or read the file as a grid with pairs. If the keys lie within "
        "one column, make it json in features."
    )
    return DataError(Problem(file, reason, line=line))


def is_too_sparse(cells: int, values: int) -> bool:
    """Tells whether a table would be large, and yet hold hardly anything but missing values."""
    return cells > max(MAX_SPARSE_CELLS, 100 * values)


def too_sparse(file: str) -> DataError:
    """Returns the error for a table that `is_too_sparse`."""
    reason = (
        "the rows have under 1% of all the keys or columns, and every example would store all of "
        f"them. The limit for such a table is {MAX_SPARSE_CELLS:,} cells. Write the keys as "
        'values, as in {"keys": ["a", "b"], "values": [1, 2]}. If they lie within one column, '
        "make it json in features."
    )
    return DataError(Problem(file, reason))


def open_text(location: str, encoding: str, copy: paths.Location) -> Span:
    """Returns a file's text without a byte-order mark, and without line ends at either end."""
    return open_as_utf8(location, encoding, copy).trimmed()


def open_as_utf8(location: str, encoding: str, copy: paths.Location) -> Span:
    """Returns the span of a whole file. One that is not plain UTF-8 is unpacked to `copy`."""
    if not is_plain(location, encoding):
        return write_copy(shown_name(location), copy, _as_utf8(location, encoding))
    span = Span(shown_name(location), location, 0, paths.size(location))
    is_users_own = span.file == location
    return _read_once(span, copy) if is_users_own else span


def _read_once(span: Span, copy: paths.Location) -> Span:
    """Copies a source in S3 to scratch, since text is passed over several times."""
    if not paths.has_versions(span.path):
        return span
    if not paths.has_versions(copy):
        return write_copy(span.file, copy, read_blocks(span.file))
    # A smaller file is in memory while it opens. A larger one would keep one task busy for long.
    if tuning.piece_bytes < len(span) <= LARGEST_COPY_BYTES:
        S3Storage().copy(span.file, str(copy))
        return dataclasses.replace(span, path=copy)
    return span


def whole_text(location: str, encoding: str) -> bytes:
    """Returns the whole of a small file, as UTF-8."""
    if is_plain(location, encoding):
        data = paths.read_bytes(location)
        if data.isascii():  # Anything else has to be decoded, to be sure that it is UTF-8.
            return data
    return b"".join(_as_utf8(location, encoding))


def first_lines(location: str, encoding: str) -> str:
    """Returns some lines from the start of a file, with LF between them, to guess its kind from."""
    with contextlib.closing(read_blocks(location)) as blocks:
        data = next(blocks, b"")
    text = data[:_PEEK_BYTES].decode(encoding, "replace").removeprefix("\ufeff")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return (text.rpartition("\n")[0] or text) if len(data) > _PEEK_BYTES else text


def write_copy(file: str, copy: paths.Location, blocks: Iterable[bytes]) -> Span:
    """Writes blocks of text to `copy`, and returns a span that stands for the user's `file`."""
    with paths.writing(copy) as stream:
        size = sum(map(stream.write, blocks))
    return Span(file, copy, 0, size)


def is_plain(location: str, encoding: str) -> bool:
    """Tells whether a file's bytes are its text as UTF-8."""
    return not is_gzipped(location) and encoding in ("utf-8", "utf-8-sig")


def is_gzipped(location: str) -> bool:
    """Tells whether a file's name ends in `.gz`."""
    return location.lower().endswith(".gz")


def _as_utf8(location: str, encoding: str) -> Iterator[bytes]:
    """Yields a file's text as UTF-8, a block at a time."""
    line = 1
    try:
        for text in codecs.iterdecode(read_blocks(location), encoding):
            line += text.count("\n")
            yield text.encode()
    except UnicodeDecodeError as error:
        line += error.object[: error.start].decode(encoding, "ignore").count("\n")
        raise _undecodable(shown_name(location), line, error, encoding) from None
    except UnicodeError as error:
        reason = f"this is not {encoding} ({error}). Set encoding to what it was saved in."
        raise DataError(Problem(shown_name(location), reason)) from None


def read_blocks(location: str) -> Generator[bytes, None, None]:
    """Yields a file's bytes, unpacked if it is gzipped."""
    with paths.reading(location) as packed:
        stream = gzip.GzipFile(fileobj=packed) if is_gzipped(location) else packed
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
    reason = f"byte 0x{error.object[error.start]:02x} is not {encoding}. {ENCODING_MEND}"
    return DataError(Problem(file, reason, line=line))


def count_lines(data: np.ndarray) -> int:
    """Returns how many line ends there are: LF, CR, or the two together."""
    if _count_line_ends.add_work(len(data) // _BYTES_SEARCHED_PER_STEP):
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
