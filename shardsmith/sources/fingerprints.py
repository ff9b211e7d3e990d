"""Digests of sources, taken from their content and never from their dates."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import xxhash

from shardsmith.core.arrays import memoryviews_of, offsets_of
from shardsmith.core.fingerprint import Fingerprint
from shardsmith.core.tasks import Runner, Task, group_by_size
from shardsmith.storage import paths
from shardsmith.storage.bulk_reads import read_files

# Part of the manifest format: a file's digest is the digest of its blocks' digests.
_BLOCK_BYTES = 64 << 20
_DIGEST_BYTES = 16
_READ_BYTES = 1 << 19
_SMALL_FILES_BYTES = 2 << 20  # At a time.


def fingerprint_files(locations: Sequence[str], run: Runner) -> list[Fingerprint]:
    names = list(dict.fromkeys(map(paths.absolute, locations)))
    sizes, stamps = np.array([*map(paths.stamp, names)], np.int64).reshape(-1, 2).T
    counts = -(-sizes // _BLOCK_BYTES)
    firsts = offsets_of(counts)
    owners = np.repeat(np.arange(len(names)), counts)
    starts = (np.arange(len(owners)) - firsts[owners]) * _BLOCK_BYTES
    blocks = (
        np.array(names, object)[owners],
        starts,
        np.minimum(_BLOCK_BYTES, sizes[owners] - starts),
    )
    tasks = [
        Task(
            partial(_digest_blocks, *(each[group].tolist() for each in blocks)),
            size,
            is_io_bound=True,
        )
        for group, size in group_by_size(blocks[2].tolist(), _BLOCK_BYTES, 4096)
    ]
    found = b"".join(run("Fingerprinting", tasks))
    bounds = itertools.pairwise((firsts * _DIGEST_BYTES).tolist())
    digests = [xxhash.xxh3_128_hexdigest(found[start:stop]) for start, stop in bounds]
    return [*map(Fingerprint, names, sizes.tolist(), digests, stamps.tolist())]


def fingerprint_table(name: str, table: pa.Table) -> Fingerprint:
    digest = xxhash.xxh3_128(str(table.schema.remove_metadata()).encode())
    for rows in table.to_batches(max_chunksize=1 << 16):
        digest.update(rows.serialize())
    return Fingerprint(name, table.nbytes, digest.hexdigest())


def _digest_blocks(locations: list[str], starts: list[int], sizes: list[int]) -> bytes:
    if any(starts) or max(sizes) > _READ_BYTES:
        return b"".join(map(_digest_block, locations, starts, sizes))
    return b"".join(
        xxhash.xxh3_128_digest(content)
        for group, _ in group_by_size(sizes, _SMALL_FILES_BYTES, len(sizes))
        for content in memoryviews_of(read_files(locations[group], sizes[group]))
    )


def _digest_block(location: str, start: int, size: int) -> bytes:
    digest = xxhash.xxh3_128()
    with paths.reading(location) as stream:
        stream.seek(start)
        for _ in range(0, size, _READ_BYTES):
            digest.update(stream.read(_READ_BYTES))
    return digest.digest()
