"""Takes the checksums by which a build knows its own files to be whole."""

import xxhash

from shardsmith.storage import paths

_READ_BYTES = 1 << 20


def checksum(path: paths.Location) -> str:
    """Returns the XXH3-128 of a file, as `xxh128sum` prints it."""
    digest = xxhash.xxh3_128()
    with paths.reading(path) as stream:
        while block := stream.read(_READ_BYTES):
            digest.update(block)
    return digest.hexdigest()
