"""Digests of sources, taken from their content and never from their dates."""

import itertools
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import xxhash

from shardsmith import paths
from shardsmith.bulk_reads import read_files
from shardsmith.tasks import Runner, Task, in_groups

# Part of the manifest format: a file's digest is the digest of its blocks' digests.
_BLOCK_BYTES = 64 << 20
_READ_BYTES = 1 << 19


class Fingerprint(NamedTuple):
    name: str
    size: int
    digest: str
    stamp: int | None = None  # Of a file: see `paths.stamp`.


def fingerprint_files(locations: Sequence[str], run: Runner) -> list[Fingerprint]:
    stamps = {paths.absolute(location): paths.stamp(location) for location in locations}
    blocks = [
        (location, start, min(_BLOCK_BYTES, size - start))
        for location, (size, _) in stamps.items()
        for start in range(0, size, _BLOCK_BYTES)
    ]
    tasks = [
        Task(partial(_digest_blocks, blocks[group]), size, is_light=True)
        for group, size in in_groups([size for _, _, size in blocks], _BLOCK_BYTES, 4096)
    ]
    digests = itertools.chain(*run("Fingerprinting", tasks))

    def next_digest(size: int) -> str:
        count = -(-size // _BLOCK_BYTES)
        return xxhash.xxh3_128_hexdigest(b"".join(itertools.islice(digests, count)))

    return [
        Fingerprint(location, size, next_digest(size), stamp)
        for location, (size, stamp) in stamps.items()
    ]


def fingerprint_table(name: str, table: pa.Table) -> Fingerprint:
    digest = xxhash.xxh3_128(str(table.schema.remove_metadata()).encode())
    for rows in table.to_batches(max_chunksize=1 << 16):
        digest.update(rows.serialize())
    return Fingerprint(name, table.nbytes, digest.hexdigest())


def _digest_blocks(blocks: Sequence[tuple[str, int, int]]) -> list[bytes]:
    locations, starts, sizes = zip(*blocks, strict=True)
    if any(starts) or max(sizes) > _READ_BYTES:
        return [_digest_block(*block) for block in blocks]
    return [
        digest
        for group, _ in in_groups(sizes, _READ_BYTES, len(sizes))
        for digest in map(
            xxhash.xxh3_128_digest, read_files(locations[group], sizes[group]).to_pylist()
        )
    ]


def _digest_block(location: str, start: int, size: int) -> bytes:
    digest = xxhash.xxh3_128()
    with paths.reading(location) as stream:
        stream.seek(start)
        for _ in range(0, size, _READ_BYTES):
            digest.update(stream.read(_READ_BYTES))
    return digest.digest()
