"""Reads the serialised records of a split, in the order that TFDS does."""

import os
from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.core.findings import log_warning
from shardsmith.core.tuning import KB, MB
from shardsmith.loading.records.stored_files import Witness
from shardsmith.storage import paths

# TFDS's order comes of reading 16 shards at once, 16 records from each in turn.
_CYCLE_LENGTH = 16
_BLOCK_LENGTH = 16

_READ_BUFFER_BYTES = 1 * MB
_LARGE_RECORD_BYTES = 64 * KB
_READ_AHEAD_BYTES = 4 * MB  # For each open shard of large records.

# The default shuffle buffer is within both limits.
_SHUFFLE_EXAMPLES = 20_000
_SHUFFLE_BYTES = 256 * MB


def read_records(
    info: tfds.core.DatasetInfo,
    split: tfds.core.SplitInfo,
    shuffle: bool = False,
    seed: int | None = None,
    buffer: int | None = None,
    witnesses: Sequence[Witness] = (),
    counts: bool = True,
) -> tf.data.Dataset:
    """Returns a dataset of a split's records, each a serialised tf.Example.

    Args:
        info: The dataset's description.
        split: What `split_info` returned.
        shuffle: Whether to shuffle the shards and the records, anew in each epoch.
        seed: Makes the shuffle the same in every run.
        buffer: How many records to shuffle among. By default, it depends on their size.
        witnesses: What to check as each shard is opened, to see that it has not been replaced.
        counts: Whether a shard with too few or too many records is an error. TensorFlow itself
            reads one that was cut short as if it were whole.
    """
    record_sizes = _mean_record_sizes(info, split)
    shards = split.file_instructions
    record_bytes = int(np.average(record_sizes, weights=[shard.take for shard in shards]))
    read_shard = _shard_reader(split, record_bytes, counts)

    @tf.autograph.experimental.do_not_convert
    def check_and_read(file: tf.Tensor, skip: tf.Tensor, take: tf.Tensor) -> tf.data.Dataset:
        return read_shard(_checked(info.name, file, witnesses), skip, take)

    if len(shards) == 1 and not witnesses:  # Every step before a batch is paid for each record.
        records = read_shard(os.fspath(shards[0].filename), shards[0].skip, shards[0].take)
    else:
        files = _list_shards(split)
        if shuffle:
            files = files.shuffle(len(shards), seed)
        keeps_source_order = info.disable_shuffling and not shuffle
        cycle_length = 1 if keeps_source_order else _CYCLE_LENGTH
        records = files.interleave(check_and_read, cycle_length, _BLOCK_LENGTH)

    if not shuffle:
        return records
    # In a sum of splits, the largest records may come together and fill the buffer.
    buffer = buffer or max(2, min(_SHUFFLE_EXAMPLES, _SHUFFLE_BYTES // max(record_sizes)))
    if info.disable_shuffling and buffer < split.num_examples:
        log_warning(
            f"{info.name} is stored in its source's order, and shuffle mixes only {buffer:,} "
            "examples at a time. If the source is sorted, so are the batches. Build it with "
            f"shuffle=True, or set shuffle_buffer={split.num_examples}."
        )
    return records.shuffle(buffer, seed)


def checked_each_epoch(
    dataset: tf.data.Dataset, dataset_name: str, shard: str, witnesses: Sequence[Witness]
) -> tf.data.Dataset:
    """Returns a dataset that checks the witnesses beside its only shard as each epoch starts."""

    @tf.autograph.experimental.do_not_convert
    def check_once(file: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensors(_checked(dataset_name, file, witnesses)).repeat()

    checks = tf.data.Dataset.from_tensors(shard).flat_map(check_once)
    return tf.data.Dataset.zip(checks, dataset).map(lambda _, element: element)


def with_length(dataset: tf.data.Dataset, length: int | tf.Tensor) -> tf.data.Dataset:
    """Returns a dataset that knows its length, and fails an epoch that has another."""
    return dataset.apply(tf.data.experimental.assert_cardinality(length))


def _checked(dataset_name: str, shard: tf.Tensor, witnesses: Sequence[Witness]) -> tf.Tensor:
    """Returns a shard's path, or fails if a file beside it has lost its witness's passage."""
    message = f"{dataset_name} was built again while it was being read. Call load again."
    # A path that comes from the shard's is no constant, so TensorFlow cannot read it only once.
    folder = tf.strings.regex_replace(shard, r"[^/]+$", "")
    checks = []
    for witness in witnesses:
        content = tf.io.read_file(folder + witness.name)
        parts = tf.strings.split([content], witness.passage, maxsplit=1).values
        checks.append(tf.Assert(tf.size(parts) == 2, [message]))
    with tf.control_dependencies(checks):
        return tf.identity(shard)


def _mean_record_sizes(info: tfds.core.DatasetInfo, split: tfds.core.SplitInfo) -> list[int]:
    """Returns, for each shard that is read, the mean size of a record in the split that has it."""
    sizes = {
        shard.filename: max(1, whole.num_bytes // whole.num_examples)
        for whole in info.splits.values()
        if whole.num_examples
        for shard in whole.file_instructions
    }
    return [sizes[shard.filename] for shard in split.file_instructions]


def _list_shards(split: tfds.core.SplitInfo) -> tf.data.Dataset:
    """Returns a dataset of each shard's path, and the numbers of records to skip and to take."""
    shards = split.file_instructions
    files = [os.fspath(shard.filename) for shard in shards]
    skips = tf.constant([shard.skip for shard in shards], tf.int64)
    takes = tf.constant([shard.take for shard in shards], tf.int64)
    return tf.data.Dataset.from_tensor_slices((files, skips, takes))


def _shard_reader(
    split: tfds.core.SplitInfo, record_bytes: int, counts: bool
) -> Callable[..., tf.data.Dataset]:
    """Returns a function that reads part of one shard, in the way that suits its records' size."""
    shards = split.file_instructions
    takes_whole_shards = all(shard.takes_all and not shard.skip for shard in shards)
    has_large_records = _LARGE_RECORD_BYTES <= record_bytes <= _READ_AHEAD_BYTES
    buffer_bytes = _READ_BUFFER_BYTES
    if has_large_records and not paths.is_remote(shards[0].filename):
        buffer_bytes = 0  # On a local disk, a buffer would only be one more copy of each record.

    def read_shard(file: tf.Tensor, skip: tf.Tensor, take: tf.Tensor) -> tf.data.Dataset:
        # `tf.data.TFRecordDataset` wraps this op in one more step. Without it, counting is free.
        reader = tf.raw_ops.TFRecordDataset(
            filenames=file, compression_type="", buffer_size=buffer_bytes
        )
        records = tf.data.experimental.from_variant(reader, tf.TensorSpec((), tf.string))
        if not takes_whole_shards:
            records = records.skip(skip).take(take)
        if counts:
            records = with_length(records, take)
        if has_large_records:
            # Checksumming large records is most of the work, so each open shard gets a thread.
            # A parallel interleave would do that too, but holds 1,500 records.
            records = records.prefetch(min(_BLOCK_LENGTH, _READ_AHEAD_BYTES // record_bytes))
        return records

    return read_shard
