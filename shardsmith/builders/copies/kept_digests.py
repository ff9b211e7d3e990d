"""Writes and reads the files that keep a digest of each example, for appends to compare with.

There is one for each split and segment. After its header come the digests, in source order.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shardsmith.core.tasks import group_by_size
from shardsmith.core.tuning import tuning
from shardsmith.shards.manifest import DIGESTS_MAGIC, IndexFile
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_ranges
from shardsmith.storage.checksums import checksum

FORMAT_VERSION = 1  # It covers how an example is digested, too.
DIGEST_BYTES = 8

_HEADER = DIGESTS_MAGIC + FORMAT_VERSION.to_bytes(8, "little")


class DigestFile(NamedTuple):
    """Names a file of digests, with the number of its split and how many examples it covers."""

    path: Path
    split: int
    examples: int


def read_blocks(files: Sequence[DigestFile]) -> Iterator[tuple[int, int, np.ndarray]]:
    """Yields some digests at a time, after their split and the place of the first in its file."""
    most = max(1, tuning.file_read_bytes // DIGEST_BYTES)
    for path, split, count in files:
        for first in range(0, count, most):
            bounds = len(_HEADER) + DIGEST_BYTES * np.array([first, min(first + most, count)])
            yield split, first, read_ranges([str(path)], bounds[:1], bounds[1:]).view(np.uint64)


def count_digests(file: IndexFile) -> int:
    """Returns how many examples a file of digests covers."""
    return (file.size - len(_HEADER)) // DIGEST_BYTES


def join_digests(path: Path, counts: Mapping[str, int]) -> IndexFile:
    """Writes a file of digests, given scratch files and how many bare digests each has."""
    files, sizes = list(counts), DIGEST_BYTES * np.array(list(counts.values()))
    with paths.writing(path) as stream:
        stream.write(_HEADER)
        for group, _ in group_by_size(sizes.tolist(), tuning.file_read_bytes, len(files)):
            stream.write(read_ranges(files[group], np.zeros_like(sizes[group]), sizes[group]).data)
        receipt = stream.receipt()
    return IndexFile(path.name, receipt.size, receipt.checksum)


def usable_digests(folder: Path, files: Sequence[IndexFile]) -> list[IndexFile]:
    """Leaves out the files that are missing, damaged or of another format."""
    return [file for file in files if _is_usable(folder / file.name, file.checksum)]


def _is_usable(path: Path, expected: str) -> bool:
    if not paths.exists(path) or checksum(path) != expected:
        return False
    header = read_ranges([str(path)], np.array([0]), np.array([len(_HEADER)]))
    return header.tobytes() == _HEADER
