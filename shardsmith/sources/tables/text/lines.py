"""Cuts text into lines, and into the blocks that blank lines set apart, with Arrow's kernels.

Text stays bytes until its examples are cut, so that a bad byte spoils only the one that has it.
"""

import codecs
import dataclasses
import re
from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardsmith.core import arrays
from shardsmith.core.tasks import Task, Workspace, run_bundled
from shardsmith.core.tuning import tuning
from shardsmith.errors import DataError, Problem
from shardsmith.sources import text_files
from shardsmith.sources.text_files import CR, Span

BLANK_LINE = re.compile(rb"(\r\n|\n|\r(?!\n))[ \t]*(\r?\n|\r(?=[^\n]))")
_NO_BYTES = pa.scalar(b"", arrays.BYTES)


@dataclasses.dataclass(frozen=True)
class Lines:
    """Holds the lines of some texts, without their line ends.

    Attributes:
        values: The bytes of each line.
        owners: The position of each line's text.
        numbers: How many lines come before each one in its text.
    """

    values: pa.Array
    owners: np.ndarray
    numbers: np.ndarray

    @classmethod
    def of(cls, texts: pa.Array) -> Self:
        """Cuts texts at LF, CR and CRLF. As in Python, a last line end begins no further line."""
        offsets, values = arrays.unnest(pc.split_pattern(with_plain_line_ends(texts), b"\n"))
        counts = np.diff(offsets)
        owners = np.repeat(np.arange(len(texts)), counts)
        is_line = np.ones(len(values), bool)
        last = offsets[1:] - 1
        is_line[last] = arrays.to_numpy(pc.binary_length(values))[last] > 0
        return cls(values, owners, arrays.positions_in_runs(counts)).where(is_line)

    def where(self, is_kept: np.ndarray) -> Self:
        """Returns some of the lines, which keep their numbers."""
        return type(self)(self.values.filter(is_kept), self.owners[is_kept], self.numbers[is_kept])

    def without_blanks(self) -> Self:
        """Returns the lines that have more than white space."""
        is_space = pc.ascii_is_space(self.values.view(arrays.TEXT))
        is_empty = pc.equal(self.values, _NO_BYTES)
        return self.where(~arrays.to_numpy(pc.or_(is_space, is_empty)))

    def block_offsets(self) -> np.ndarray:
        """Returns where each run of consecutive lines starts, and where the last ends."""
        follows = np.diff(self.numbers, prepend=-2) == 1
        follows &= np.diff(self.owners, prepend=-1) == 0
        return np.append(np.flatnonzero(~follows), len(follows))


def with_plain_line_ends(texts: pa.Array) -> pa.Array:
    """Turns CRLF and CR into LF."""
    if not (arrays.string_buffers(texts)[1] == CR).any():
        return texts
    return pc.replace_substring(pc.replace_substring(texts, b"\r\n", b"\n"), b"\r", b"\n")


def without_byte_order_marks(texts: pa.Array) -> pa.Array:
    """Removes the mark that some editors put at the start of a file."""
    is_marked = pc.starts_with(texts, codecs.BOM_UTF8)
    if not is_marked.true_count:
        return texts
    return pc.if_else(is_marked, pc.binary_replace_slice(texts, 0, 3, b""), texts)


def text_of_span(span: Span) -> pa.Array:
    """Returns a span's bytes as an array of one text."""
    return arrays.binary_array(np.array([0, len(span)], np.int64), span.read())


def find_undecodable(values: pa.Array) -> dict[int, tuple[int, str]]:
    """Finds the values that are no UTF-8 text.

    Returns:
        By each one's position, how many of its lines come before the fault, and the reason.
    """
    try:
        values.cast(arrays.TEXT)
        if arrays.string_buffers(values)[1].all():
            return {}
    except pa.ArrowInvalid:
        pass
    faults = {}
    for index, value in enumerate(values.to_pylist()):
        try:
            value.decode()
        except UnicodeDecodeError as error:
            reason = f"byte 0x{value[error.start]:02x} is not utf-8. {text_files.ENCODING_MEND}"
            faults[index] = (value.count(b"\n", 0, error.start), reason)
        else:
            if 4 * value.count(0) > len(value):  # Valid UTF-8, but how UTF-16 spells ASCII.
                faults[index] = (0, f"the text is full of zero bytes. {text_files.ENCODING_MEND}")
    return faults


def cut_between(span: Span, separator: re.Pattern[bytes], noun: str) -> list[Span]:
    """Cuts a text into parts for tasks. A separator ends each `noun`, such as a paragraph."""
    try:
        return span.cut(tuning.piece_bytes, separator)
    except text_files.RowTooLong:
        raise too_long(span.file, noun) from None


def too_long(file: str, noun: str) -> DataError:
    """Returns the error for a line, paragraph, sentence or file that no example can hold."""
    mend = "Break it into lines." if noun == "line" else "Set text_unit to line."
    limit = text_files.MAX_ROW_BYTES >> 20
    return DataError(Problem(file, f"a {noun} is longer than the limit of {limit} MB. {mend}"))


def with_line_numbers(texts: Sequence[Sequence[Span]], workspace: Workspace) -> list[list[Span]]:
    """Gives the parts of each text the number of their first line."""
    tasks = [
        Task(partial(_count_lines, part), len(part), is_io_bound=True)
        for parts in texts
        for part in parts[:-1]
    ]
    counts = iter(run_bundled(workspace.run, "Counting lines", tasks) if tasks else ())
    numbered = []
    for parts in texts:
        own = list(parts[:1])
        for part in parts[1:]:
            own.append(dataclasses.replace(part, first_line=own[-1].first_line + next(counts)))
        numbered.append(own)
    return numbered


def _count_lines(span: Span) -> int:
    return text_files.count_lines(span.read())
