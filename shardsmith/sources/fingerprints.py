"""Digests of sources, taken from their content and never from their dates."""

import dataclasses
import itertools
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import xxhash

from shardsmith.arrays import new_bytes
from shardsmith.tasks import Runner, Task

# Part of the manifest format: a file's digest is the digest of its blocks' digests.
_BLOCK_BYTES = 64 << 20


@dataclasses.dataclass(frozen=True)
class Fingerprint:
    name: str
    size: int
    digest: str


def fingerprint_files(paths: Sequence[Path], run: Runner) -> list[Fingerprint]:
    sizes = [path.stat().st_size for path in paths]
    starts = [range(0, size, _BLOCK_BYTES) for size in sizes]
    tasks = [
        Task(partial(_digest_block, path, start), min(_BLOCK_BYTES, size - start))
        for path, size, offsets in zip(paths, sizes, starts, strict=True)
        for start in offsets
    ]
    digests = iter(list(run("Fingerprinting", tasks)))
    return [
        Fingerprint(
            str(path.absolute()),
            size,
            xxhash.xxh3_128_hexdigest(b"".join(itertools.islice(digests, len(offsets)))),
        )
        for path, size, offsets in zip(paths, sizes, starts, strict=True)
    ]


def fingerprint_table(name: str, table: pa.Table) -> Fingerprint:
    digest = xxhash.xxh3_128(str(table.schema.remove_metadata()).encode())
    for rows in table.to_batches(max_chunksize=1 << 16):
        digest.update(rows.serialize())
    return Fingerprint(name, table.nbytes, digest.hexdigest())


def _digest_block(path: Path, start: int) -> bytes:
    digest, buffer = xxhash.xxh3_128(), new_bytes(1 << 19).data
    with path.open("rb") as stream:
        stream.seek(start)
        for _ in range(_BLOCK_BYTES // len(buffer)):
            if not (size := stream.readinto(buffer)):
                break
            digest.update(buffer[:size])
    return digest.digest()
