"""Reads annotations that come as one small file for each image."""

import codecs
import gzip
import itertools
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from shardsmith.core import arrays
from shardsmith.core.tasks import Task, Workspace, group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.errors import bad_file
from shardsmith.sources.listing import SourceFile
from shardsmith.sources.text_files import is_gzipped, read_blocks, whole_text
from shardsmith.storage import bulk_reads, paths

Parsed = TypeVar("Parsed")

MAX_FILE_BYTES = 64 << 20
_HEAD_BYTES = 4096
_FILES_SAMPLED = 5
_BYTE_ORDER_MARKS = codecs.BOM_UTF8 + codecs.BOM_UTF16


def head_of(file: SourceFile, size: int = _HEAD_BYTES) -> bytes:
    """Returns the start of a file, in which ASCII can be sought whatever the encoding."""
    with paths.reading(file.location) as packed:
        stream = gzip.GzipFile(fileobj=packed) if is_gzipped(file.location) else packed
        try:
            head = stream.read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error):
            return b""  # Whatever reads the file in full says what is wrong.
    return head.replace(b"\0", b"").lstrip(_BYTE_ORDER_MARKS).strip()


def sample_heads(files: Iterable[SourceFile]) -> list[bytes]:
    """Returns the starts of the first few files that are not blank."""
    return list(itertools.islice(filter(None, map(head_of, files)), _FILES_SAMPLED))


def text_of(file: SourceFile, encoding: str) -> str:
    """Returns the whole of a file that goes with the annotations, such as a list of classes."""
    return whole_text(file.location, encoding).decode("utf-8-sig")


def parse_in_tasks(
    parse: Callable[[Sequence[SourceFile], list[bytes], int], Parsed],
    files: Sequence[SourceFile],
    workspace: Workspace,
) -> list[Parsed]:
    """Parses many files to a task.

    Args:
        parse: Takes some files, their bytes, and the number of the first among all the files.
        files: The files.
        workspace: Runs the tasks.
    """
    sizes = [workspace.sizes.get(file.location) or paths.size(file.location) for file in files]
    for file, size in zip(files, sizes, strict=True):
        if size > MAX_FILE_BYTES:
            reason = f"one image's annotations may take at most {MAX_FILE_BYTES >> 20} MB."
            raise bad_file(file.name, reason)
    tasks = [
        Task(partial(_read_and_parse, parse, files[items], sizes[items], items.start), size)
        for items, size in group_by_size(sizes, tuning.piece_bytes, tuning.small_files_per_task)
    ]
    return list(workspace.run("Opening", tasks))


def _read_and_parse(
    parse: Callable[[Sequence[SourceFile], list[bytes], int], Parsed],
    files: Sequence[SourceFile],
    sizes: Sequence[int],
    first: int,
) -> Parsed:
    contents = bulk_reads.read_files([file.location for file in files], sizes)
    unpacked = [
        b"".join(read_blocks(file.location)) if is_gzipped(file.location) else bytes(content)
        for file, content in zip(files, arrays.memoryviews_of(contents), strict=True)
    ]
    return parse(files, unpacked, first)
