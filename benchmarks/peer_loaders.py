"""Reads shuffled batches with the loaders of PyTorch and JAX users, as an expert would.

Whether workers help depends on the data and the machine, so each job tries with and without them,
and counts the faster.
"""

import os
import pickle
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from benchmarks.building import DATASET
from benchmarks.harness import Work
from benchmarks.peer_rows import Batch, batch_columns, batch_rows
from benchmarks.peer_stores import ARRAY_RECORD_FILE

if TYPE_CHECKING:
    import pyarrow as pa

_CORES = os.cpu_count() or 1
_MOST_SECONDS = 2  # These loaders are timed on as much of an epoch as they read in this time.
_LARGE_VALUE_BYTES = 1_000


def data_source(data_dir: Path, _: Path, batch_size: int) -> Work:
    """Times `shardsmith.data_source` in a `DataLoader`."""
    from torch.utils.data import DataLoader

    import shardsmith

    source = shardsmith.data_source(DATASET, split="train", data_dir=data_dir)
    loader = partial(DataLoader, source, batch_size, shuffle=True)
    return _time_data_loader(loader, shardsmith.collate(source))


def hugging_face(folder: Path, _: Path, batch_size: int) -> Work:
    """Times Hugging Face `datasets`, which is asked for a batch at a time, as Arrow."""
    import datasets
    from torch.utils.data import DataLoader

    rows = datasets.load_from_disk(folder).with_format("arrow")
    order = np.random.default_rng(0).permutation(len(rows))
    sampler = np.split(order, range(batch_size, len(rows), batch_size))
    return _time_data_loader(partial(DataLoader, rows, None, sampler=sampler), _batch_table)


def _batch_table(table: "pa.Table") -> Batch:
    def values(column: "pa.ChunkedArray") -> Any:
        if column.chunk(0).nbytes > _LARGE_VALUE_BYTES * len(column.chunk(0)):
            return [value.as_buffer() for value in column]  # These are not copied.
        return column.combine_chunks().to_numpy(zero_copy_only=False, writable=True)

    return batch_columns({name: values(table[name]) for name in table.column_names})


def litdata(folder: Path, _: Path, batch_size: int) -> Work:
    """Times litdata. It shuffles the chunks, and the rows within each, which is less work."""
    from litdata import StreamingDataLoader, StreamingDataset

    def loader(**options: Any) -> Iterable[Batch]:
        rows = StreamingDataset(str(folder), shuffle=True)
        return StreamingDataLoader(rows, batch_size=batch_size, **options)

    return _time_data_loader(loader, batch_rows)


def grain(folder: Path, _: Path, batch_size: int) -> Work:
    """Times Grain alone, with threads and with workers."""
    import grain

    source = grain.sources.ArrayRecordDataSource(str(folder / ARRAY_RECORD_FILE))
    # ArrayRecord's `__getitems__` is slower than these single reads.
    records = grain.MapDataset.source(source).shuffle(seed=0)
    batches = records.batch(batch_size, batch_fn=_batch_records)
    alone = batches.to_iter_dataset(grain.ReadOptions(num_threads=0, prefetch_buffer_size=0))
    in_threads = batches.to_iter_dataset(grain.ReadOptions(_CORES, prefetch_buffer_size=2 * _CORES))
    in_workers = alone.mp_prefetch(grain.MultiprocessingOptions(_CORES, per_worker_buffer_size=2))
    return _time_fastest(alone, in_threads, in_workers)


def _batch_records(records: list[bytes]) -> Batch:
    return batch_rows([pickle.loads(record) for record in records])


def _time_data_loader(loader: Callable[..., Iterable[Any]], collate: Callable[..., Batch]) -> Work:
    """Times a kind of `DataLoader` with no workers, and with one for each core."""
    from torch.utils.data import default_convert

    def collate_as_tensors(rows: Any) -> dict[str, Any]:
        """Workers hand tensors over in shared memory, which for large arrays beats a pipe."""
        return {
            name: default_convert(array)
            if array.nbytes > _LARGE_VALUE_BYTES * len(array)
            else array
            for name, array in collate(rows).items()
        }

    return _time_fastest(
        loader(collate_fn=collate),
        loader(collate_fn=collate_as_tensors, num_workers=_CORES, multiprocessing_context="fork"),
    )


def _time_fastest(*loaders: Iterable[Batch]) -> Work:
    return max(map(_time_slice, loaders), key=lambda work: work.items / work.seconds)


def _time_slice(loader: Iterable[Batch]) -> Work:
    """Times a loader from its first batch on, which leaves out starting its workers."""
    batches = iter(loader)
    name = next(iter(next(batches)))
    rows = 0
    started = time.perf_counter()
    for batch in batches:
        rows += len(batch[name])
        seconds = time.perf_counter() - started  # Stopping the workers is left out too.
        if seconds > _MOST_SECONDS:
            break
    return Work(rows, seconds)
