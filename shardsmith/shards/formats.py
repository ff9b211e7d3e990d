"""Writes records as a shard in each of TFDS's file formats."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from shardsmith.core import arrays
from shardsmith.core.intrinsics import copy_bytes
from shardsmith.core.kernels import kernel
from shardsmith.shards import tfrecord
from shardsmith.shards.records import Records
from shardsmith.storage.checksums import checksum

_ARRAY_RECORD_OPTIONS = "group_size:1"  # Each record can then be read without its neighbours.


def _write_tfrecord(local_path: str, blocks: Iterable[Records]) -> str:
    """Takes the checksum as it writes, which saves reading the shard again."""
    digest = xxhash.xxh3_128()
    with Path(local_path).open("wb") as stream:
        for records in blocks:
            framed = tfrecord.frame(records).data
            digest.update(framed)
            stream.write(framed)
    return digest.hexdigest()


def _write_array_record(local_path: str, blocks: Iterable[Records]) -> str:
    from array_record.python.array_record_module import ArrayRecordWriter

    with (
        _raising_os_errors(local_path),
        contextlib.closing(ArrayRecordWriter(local_path, _ARRAY_RECORD_OPTIONS)) as writer,
    ):
        for records in blocks:
            for record in _to_arrow(records).to_pylist():  # The writer takes no batches.
                writer.write(record)
    return checksum(local_path)


@contextlib.contextmanager
def _raising_os_errors(local_path: str) -> Iterator[None]:
    """Restores a fault of the system, which ArrayRecord passes on only as its words."""
    try:
        yield
    except RuntimeError as error:
        for code in errno.errorcode:
            if f"failed: {os.strerror(code)};" in str(error):
                raise OSError(code, os.strerror(code), local_path) from error
        raise


def _write_parquet(local_path: str, blocks: Iterable[Records]) -> str:
    schema = pa.schema({"data": pa.binary()})
    with pq.ParquetWriter(
        local_path, schema, use_dictionary=False, write_statistics=False
    ) as writer:
        for records in blocks:
            writer.write_table(pa.table([_to_arrow(records).cast(pa.binary())], schema=schema))
    return checksum(local_path)


def _to_arrow(records: Records) -> pa.Array:
    """Copies records, in their order, into a binary array."""
    offsets = arrays.offsets_of(records.sizes)
    out = arrays.new_bytes(offsets[-1])
    _gather(out, offsets, records.data, records.starts)
    return arrays.binary_array(offsets, out)


@kernel(steps=lambda out, offsets, data, starts: len(starts) + len(out) // 8000)
def _gather(out: np.ndarray, offsets: np.ndarray, data: np.ndarray, starts: np.ndarray) -> None:
    for row, start in enumerate(starts):
        copy_bytes(out, offsets[row], data, start, offsets[row + 1] - offsets[row])


# By TFDS's name for the format. Each writes blocks of records to a local file, and returns the
# checksum of that file.
WRITERS: dict[str, Callable[[str, Iterable[Records]], str]] = {
    "tfrecord": _write_tfrecord,
    "array_record": _write_array_record,
    "parquet": _write_parquet,
}
