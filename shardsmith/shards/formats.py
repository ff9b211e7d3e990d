"""Writes records as a shard in each of TFDS's file formats."""

import contextlib
from collections.abc import Callable, Iterable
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


def _write_tfrecord(local: str, blocks: Iterable[Records]) -> str:
    digest = xxhash.xxh3_128()
    with Path(local).open("wb") as stream:
        for records in blocks:
            framed = tfrecord.frame(records).data
            digest.update(framed)
            stream.write(framed)
    return digest.hexdigest()


def _write_array_record(local: str, blocks: Iterable[Records]) -> str:
    from array_record.python.array_record_module import ArrayRecordWriter

    with contextlib.closing(ArrayRecordWriter(local, "group_size:1")) as writer:
        for records in blocks:
            for record in _as_array(records).to_pylist():  # The writer takes no batches.
                writer.write(record)
    return checksum(local)


def _write_parquet(local: str, blocks: Iterable[Records]) -> str:
    schema = pa.schema({"data": pa.binary()})
    with pq.ParquetWriter(local, schema, use_dictionary=False, write_statistics=False) as writer:
        for records in blocks:
            writer.write_table(pa.table([_as_array(records).cast(pa.binary())], schema=schema))
    return checksum(local)


def _as_array(records: Records) -> pa.Array:
    offsets = arrays.offsets_of(records.sizes)
    out = arrays.new_bytes(offsets[-1])
    _gather(out, offsets, records.data, records.starts)
    return arrays.binary_array(offsets, out)


@kernel(steps=lambda out, offsets, data, starts: len(starts) + len(out) // 8000)
def _gather(out: np.ndarray, offsets: np.ndarray, data: np.ndarray, starts: np.ndarray) -> None:
    for row, start in enumerate(starts):
        copy_bytes(out, offsets[row], data, start, offsets[row + 1] - offsets[row])


# Each writes a local file, and returns its checksum.
WRITERS: dict[str, Callable[[str, Iterable[Records]], str]] = {
    "tfrecord": _write_tfrecord,
    "array_record": _write_array_record,
    "parquet": _write_parquet,
}
