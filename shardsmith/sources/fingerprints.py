"""Takes digests of sources: from their content, or from their versions where a store has those."""

import itertools
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import xxhash

from shardsmith.core.arrays import memoryviews_of, offsets_of
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Runner, Task, group_by_size
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_files
from shardsmith.storage.interface import Stamp
from shardsmith.storage.receipts import Tally

# Part of the manifest format: a file's digest is the digest of its blocks' digests.
BLOCK_BYTES = 64 << 20
_DIGEST_BYTES = 16
_TABLE_BATCH_ROWS = 1 << 16

_MAX_BLOCKS_PER_TASK = 4096
_READ_BYTES = 1 << 19  # Of a large file, at a time.
_SMALL_FILES_BYTES = 2 << 20  # Of small files, at a time.


def fingerprint_files(locations: Sequence[str], run: Runner) -> list[Fingerprint]:
    """Returns a fingerprint for each distinct file, under its absolute name."""
    stamps = {name: paths.stamp(name) for name in dict.fromkeys(map(paths.absolute, locations))}
    sizes = {name: stamp.size for name, stamp in stamps.items() if not paths.has_versions(name)}
    digests = digest_files(sizes, run)
    if len(digests) < len(stamps):
        _outwait(max(stamp.time for name, stamp in stamps.items() if name not in digests))
    return [
        Fingerprint(
            name, stamp.size, digests.get(name) or _version(name, stamp), stamp.time, stamp.access
        )
        for name, stamp in stamps.items()
    ]


def refresh_fingerprints(
    locations: Sequence[str], known: Sequence[Fingerprint], run: Runner
) -> list[Fingerprint]:
    """Returns each file's fingerprint. A known one is kept if its size and time still match."""
    recorded = {file.name: file for file in known}
    names = list(dict.fromkeys(map(paths.absolute, locations)))
    to_read = [name for name in names if name not in recorded or _is_touched(recorded[name])]
    recorded |= {file.name: file for file in fingerprint_files(to_read, run)}
    return [recorded[name] for name in names]


def _is_touched(file: Fingerprint) -> bool:
    stamp = paths.stamp(file.name)
    return (stamp.size, stamp.time) != (file.size, file.stamp)


def digest_files(file_sizes: Mapping[str, int], run: Runner) -> dict[str, str]:
    """Returns the digest of each file's content, given its size by its name."""
    names = list(file_sizes)
    sizes = np.fromiter(file_sizes.values(), np.int64, len(names))
    first_blocks = offsets_of((sizes + BLOCK_BYTES - 1) // BLOCK_BYTES)

    block_digests = b"".join(run("Fingerprinting", _digest_tasks(names, sizes, first_blocks)))
    bounds = itertools.pairwise((first_blocks * _DIGEST_BYTES).tolist())
    digests = [xxhash.xxh3_128_hexdigest(block_digests[start:stop]) for start, stop in bounds]
    return dict(zip(names, digests, strict=True))


def digest_content(content: bytes) -> str:
    """Returns the digest that a file with this content would have."""
    return digest_chunks([content], len(content))


def digest_chunks(chunks: Iterable[bytes], size: int) -> str:
    """Returns the digest that a file with the first `size` bytes of some chunks would have."""
    blocks, done = [], 0
    for chunk in chunks:
        rest = memoryview(chunk)[: size - done]
        while rest:
            if done % BLOCK_BYTES == 0:
                blocks.append(xxhash.xxh3_128())
            piece = rest[: BLOCK_BYTES - done % BLOCK_BYTES]
            blocks[-1].update(piece)
            rest, done = rest[len(piece) :], done + len(piece)
    return xxhash.xxh3_128_hexdigest(b"".join(block.digest() for block in blocks))


def _version(name: str, stamp: Stamp) -> str:
    return xxhash.xxh3_128_hexdigest(f"{name} {stamp.size} {stamp.time}".encode())


def _outwait(newest_version: int) -> None:
    """Waits until a version's second is over. A write within it would not make a new version."""
    time.sleep(min(1.0, max(0.0, newest_version / 1e9 + 1 - time.time())))


def fingerprint_present(names: Sequence[str], run: Runner) -> list[Fingerprint]:
    """Returns a fingerprint for each name that leads to a file, under the name as it is given."""
    present = [name for name in names if paths.exists(name) and not paths.is_folder(name)]
    by_path = {fingerprint.name: fingerprint for fingerprint in fingerprint_files(present, run)}
    return [by_path[paths.absolute(name)]._replace(name=name) for name in present]


def fingerprint_table(name: str, table: pa.Table) -> Fingerprint:
    """Returns the fingerprint of a table in memory, from its types, metadata and values."""
    with Path(os.devnull).open("wb") as nowhere:
        tally = Tally(nowhere)
        # Unlike a serialised batch, a stream has the dictionaries, which hold the categories.
        with pa.ipc.new_stream(tally, table.schema) as writer:
            writer.write_table(table, max_chunksize=_TABLE_BATCH_ROWS)
    return Fingerprint(name, table.nbytes, tally.receipt().checksum)


def _digest_tasks(
    names: list[str], file_sizes: np.ndarray, first_blocks: np.ndarray
) -> list[Task[bytes]]:
    """Returns tasks that digest all the blocks of all the files, in order.

    Args:
        first_blocks: The number of each file's first block, and then the count of all blocks.
    """
    file_of_block = np.repeat(np.arange(len(names)), np.diff(first_blocks))
    offsets = (np.arange(len(file_of_block)) - first_blocks[file_of_block]) * BLOCK_BYTES
    locations = np.array(names, object)[file_of_block].tolist()
    starts = offsets.tolist()
    sizes = np.minimum(BLOCK_BYTES, file_sizes[file_of_block] - offsets).tolist()
    tasks = []
    for group, total_size in group_by_size(sizes, BLOCK_BYTES, _MAX_BLOCKS_PER_TASK):
        call = partial(_digest_blocks, locations[group], starts[group], sizes[group])
        tasks.append(Task(call, total_size, is_io_bound=True))
    return tasks


def _digest_blocks(locations: list[str], starts: list[int], sizes: list[int]) -> bytes:
    """Returns the blocks' digests, end to end. Small files are read many at a time."""
    if any(starts) or max(sizes) > _READ_BYTES:
        return b"".join(map(_digest_block, locations, starts, sizes))
    digests: list[bytes] = []
    for group, _ in group_by_size(sizes, _SMALL_FILES_BYTES, len(sizes)):
        contents = memoryviews_of(read_files(locations[group], sizes[group]))
        digests += map(xxhash.xxh3_128_digest, contents)
    return b"".join(digests)


def _digest_block(location: str, start: int, size: int) -> bytes:
    digest = xxhash.xxh3_128()
    with paths.reading(location) as stream:
        stream.seek(start)
        for _ in range(0, size, _READ_BYTES):
            digest.update(stream.read(_READ_BYTES))
    return digest.digest()
