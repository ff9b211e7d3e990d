"""Measures one pass over a built dataset from a Python loop, with caching off."""

import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.building import DATASET, build_with_shardsmith
from benchmarks.harness import Contender, Work, compare, fill_page_cache
from benchmarks.inputs import SMALL_FILES, SMALL_ROWS, Inputs, write_once

if TYPE_CHECKING:
    import tensorflow as tf

_MOST_TFDS_BATCHES = 800  # `tfds.load` is slow, so it is timed on a slice.
SHUFFLE_BUFFER = 20_000  # The default of `shardsmith.load`.


def build_beside(source: Path) -> Path:
    """Builds a source in a data dir next to it, unless that is there, and returns the data dir."""
    data_dir = write_once(source.with_suffix(".data"), partial(build_with_shardsmith, source))
    fill_page_cache(data_dir)
    return data_dir


def time_pass(batches: Iterable[Any], batch_size: int) -> Work:
    """Times a second pass, so that tracing and compiling are left out on every side."""
    next(iter(batches))
    started = time.perf_counter()
    iterator = iter(batches)  # Held past the clock: tf.data may sleep for seconds in freeing it.
    batch_count = sum(1 for _ in iterator)
    return Work(batch_count * batch_size, time.perf_counter() - started)


def load_with_shardsmith(data_dir: Path, _: Path, batch_size: int, **options: Any) -> Work:
    """Times `shardsmith.load`."""
    import shardsmith

    batches = shardsmith.load(
        DATASET, data_dir=data_dir, batch_size=batch_size, drop_remainder=True, **options
    )
    return time_pass(batches, batch_size)


def read_batches(data_dir: Path, _: Path, batch_size: int, **options: Any) -> Work:
    """Times `shardsmith.batches`, fully shuffled."""
    import shardsmith

    batches = shardsmith.batches(
        DATASET, data_dir=data_dir, batch_size=batch_size, shuffle=True, last="drop", **options
    )
    return time_pass(batches, batch_size)


def load_with_tfds(data_dir: Path, _: Path, batch_size: int, **options: Any) -> Work:
    """Times `tfds.load`."""
    import tensorflow as tf

    batches = tfds_batches(data_dir, batch_size, **options)
    return time_pass(batches.prefetch(tf.data.AUTOTUNE), batch_size)


def tfds_batches(
    data_dir: Path, batch_size: int, shuffle: bool, shuffle_buffer: int = SHUFFLE_BUFFER
) -> "tf.data.Dataset":
    """Returns padded batches from `tfds.load`."""
    import tensorflow as tf
    import tensorflow_datasets as tfds

    def pad(values: Any) -> tf.Tensor:
        return values.to_tensor() if isinstance(values, tf.RaggedTensor) else values

    config = tfds.ReadConfig(try_autocache=False)
    rows = tfds.load(
        DATASET, split="train", data_dir=data_dir, read_config=config, shuffle_files=shuffle
    )
    # The slice comes before the shuffle, so that every row that is read is also counted.
    rows = rows.take(_MOST_TFDS_BATCHES * batch_size)
    if shuffle:
        rows = rows.shuffle(shuffle_buffer)
    if not any(isinstance(spec, tf.RaggedTensorSpec) for spec in rows.element_spec.values()):
        return rows.batch(batch_size, drop_remainder=True)
    # `padded_batch` takes no ragged tensors.
    batches = rows.ragged_batch(batch_size, drop_remainder=True)
    return batches.map(partial(tf.nest.map_structure, pad), tf.data.AUTOTUNE)


def read_bare_records(data_dir: Path, _: Path, batch_size: int) -> Work:
    """Times reading without parsing, which is the limit for any user of `TFRecordDataset`."""
    import tensorflow as tf

    shards = sorted(map(str, data_dir.glob(f"{DATASET}/*/*.tfrecord-*")))
    records = tf.data.TFRecordDataset(shards, buffer_size=1 << 20)
    return time_pass(records.batch(batch_size, drop_remainder=True).prefetch(2), batch_size)


def text(inputs: Inputs) -> None:
    """Compares loading text, in order and shuffled."""
    whole = build_beside(inputs.text(3_000_000))
    small = build_beside(inputs.text(SMALL_ROWS))
    for shuffle in (False, True):
        _compare_loaders("text", whole, small, batch_size=256, shuffle=shuffle)


def ragged(inputs: Inputs) -> None:
    """Compares loading padded sequences, in order and shuffled."""
    whole = build_beside(inputs.ragged(400_000))
    small = build_beside(inputs.ragged(SMALL_ROWS))
    for shuffle in (False, True):
        _compare_loaders("padded ragged sequences", whole, small, batch_size=64, shuffle=shuffle)


def images(inputs: Inputs) -> None:
    """Compares loading JPEG files."""
    whole = build_beside(inputs.images(10_000))
    small = build_beside(inputs.images(SMALL_FILES))
    _compare_loaders("224x224 JPEG", whole, small, batch_size=32, shuffle=False)


def _compare_loaders(
    subject: str, whole: Path, small: Path, batch_size: int, shuffle: bool
) -> None:
    title = f"Load: {subject}, batch {batch_size}"
    jobs = {
        "tfds.load": partial(load_with_tfds, batch_size=batch_size, shuffle=shuffle),
        "shardsmith.load": partial(load_with_shardsmith, batch_size=batch_size, shuffle=shuffle),
    }
    if shuffle:
        title += ", shuffled"
    else:
        jobs["Bare records, unparsed"] = partial(read_bare_records, batch_size=batch_size)
    compare(title, "Rows", *(Contender(name, job, whole, small) for name, job in jobs.items()))
