"""Load speed: one pass over a built dataset from a Python loop, with caching off."""

import time
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.harness import Contender, compare

_STOCK_BATCHES = 800  # At most: `tfds.load` is timed on a slice.


def built(source: Path, **options: Any) -> Path:
    import shardsmith

    shardsmith.build(source, name="bench", data_dir=source.with_suffix(".data"), **options)
    return source.with_suffix(".data")


def timed_pass(batches: Any, batch_size: int) -> tuple[int, float]:
    """A second pass, so that tracing and compiling are left out on every side."""
    next(iter(batches))
    started = time.perf_counter()
    iterator = iter(batches)  # Held past the clock: tf.data may sleep for seconds in freeing it.
    return sum(1 for _ in iterator) * batch_size, time.perf_counter() - started


def ours(data_dir: Path, _: Path, batch_size: int, shuffle: bool) -> tuple[int, float]:
    import shardsmith

    batches = shardsmith.load(
        "bench", data_dir=data_dir, batch_size=batch_size, shuffle=shuffle, drop_remainder=True
    )
    return timed_pass(batches, batch_size)


def stock(data_dir: Path, _: Path, batch_size: int, shuffle: bool) -> tuple[int, float]:
    import tensorflow as tf
    import tensorflow_datasets as tfds

    config = tfds.ReadConfig(try_autocache=False)
    rows = tfds.load(
        "bench", split="train", data_dir=data_dir, read_config=config, shuffle_files=shuffle
    )
    rows = (rows.shuffle(20_000) if shuffle else rows).take(_STOCK_BATCHES * batch_size)
    if any(isinstance(spec, tf.RaggedTensorSpec) for spec in rows.element_spec.values()):
        # `padded_batch` takes no ragged tensors.
        batches = rows.ragged_batch(batch_size, drop_remainder=True).map(
            lambda batch: {
                name: values.to_tensor() if isinstance(values, tf.RaggedTensor) else values
                for name, values in batch.items()
            },
            tf.data.AUTOTUNE,
        )
    else:
        batches = rows.batch(batch_size, drop_remainder=True)
    return timed_pass(batches.prefetch(tf.data.AUTOTUNE), batch_size)


def bare_records(data_dir: Path, _: Path, batch_size: int) -> tuple[int, float]:
    import tensorflow as tf

    files = sorted(map(str, data_dir.glob("bench/*/*.tfrecord-*")))
    records = tf.data.TFRecordDataset(files, buffer_size=1 << 20)
    return timed_pass(records.batch(batch_size, drop_remainder=True).prefetch(2), batch_size)


def _compare(title: str, whole: Path, small: Path, batch_size: int, shuffles: list[bool]) -> None:
    for shuffle in shuffles:
        jobs = {
            "tfds.load": partial(stock, shuffle=shuffle),
            "shardsmith.load": partial(ours, shuffle=shuffle),
            **({} if shuffle else {"Bare records, unparsed": bare_records}),
        }
        contenders = [
            Contender(name, partial(job, batch_size=batch_size), whole, small)
            for name, job in jobs.items()
        ]
        compare(f"Load: {title}, batch {batch_size}{', shuffled' * shuffle}", "Rows", *contenders)


def text(folder: Path) -> None:
    whole, small = (built(inputs.text_csv(folder / f"{n}.csv", n)) for n in (3_000_000, 1_000))
    _compare("text", whole, small, 256, [False, True])


def ragged(folder: Path) -> None:
    whole, small = (built(inputs.ragged_jsonl(folder / f"{n}.jsonl", n)) for n in (400_000, 1_000))
    _compare("padded ragged sequences", whole, small, 64, [False, True])


def images(folder: Path) -> None:
    whole, small = (built(inputs.images(folder / str(n), n, ".jpg")) for n in (10_000, 100))
    _compare("224x224 JPEG", whole, small, 32, [False])
