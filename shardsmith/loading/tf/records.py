"""Reads the serialised records of a split."""

import os
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.errors import DataError, list_some
from shardsmith.storage import paths

_CYCLE = _BLOCK = 16  # TFDS's, which give its order.
_READ_BYTES = 1 << 20
_LARGE_RECORD_BYTES, _AHEAD_BYTES = 64 << 10, 4 << 20
_SHUFFLE_EXAMPLES, _SHUFFLE_BYTES = 20_000, 256 << 20


def split_info(info: Any, split: Any, context: Any = None, evenly: bool = False) -> Any:
    """A split, or one host's share of it."""
    if isinstance(split, list | tuple | dict):
        raise DataError("load reads one split. Call it for each, or add them: 'train+test'.")
    try:
        if context is not None and (hosts := context.num_input_pipelines) > 1:
            split = tfds.even_splits(split, hosts, drop_remainder=evenly)[context.input_pipeline_id]
        found = info.splits[split]
        if not found.file_instructions:
            raise ValueError("It has no examples.")
    except (KeyError, ValueError, AssertionError) as error:
        raise DataError(
            f"Split {split!r} cannot be read: {str(error).strip()} "
            f"{info.name} has {list_some(info.splits)}, which can be sliced, as in 'train[:10%]'."
        ) from None
    return found


def read_records(
    info: Any, split: Any, shuffle: bool, seed: int | None, buffer: int | None
) -> tf.data.Dataset:
    """`split` comes from `split_info`."""
    parts = split.file_instructions
    are_whole = all(part.takes_all and not part.skip for part in parts)
    size = max(1, int(info.dataset_size) // info.splits.total_num_examples)

    are_large = _LARGE_RECORD_BYTES <= size <= _AHEAD_BYTES
    # On a local disk, a buffer would only be one more copy of a large record.
    read_bytes = 0 if are_large and not paths.is_remote(parts[0].filename) else _READ_BYTES

    def read(file: Any, skip: Any, take: Any) -> tf.data.Dataset:
        records = tf.data.TFRecordDataset(file, buffer_size=read_bytes)
        records = records if are_whole else records.skip(skip).take(take)
        # Checksumming large records is most of the work, so each open shard gets a thread.
        # A parallel interleave would do that too, but holds 1,500 of them.
        return records.prefetch(min(_BLOCK, _AHEAD_BYTES // size)) if are_large else records

    columns = zip(
        *((os.fspath(part.filename), part.skip, part.take) for part in parts), strict=True
    )
    names, skips, takes = map(list, columns)
    if len(parts) == 1:  # Every step between a file and its batch is paid for each record.
        records = read(names[0], skips[0], takes[0])
    else:
        counts = (tf.constant(each, tf.int64) for each in (skips, takes))
        files = tf.data.Dataset.from_tensor_slices((names, *counts))
        files = files.shuffle(len(parts), seed) if shuffle else files
        in_turn = info.disable_shuffling and not shuffle
        records = files.interleave(read, cycle_length=1 if in_turn else _CYCLE, block_length=_BLOCK)
    if not shuffle:
        return records
    return records.shuffle(buffer or max(2, min(_SHUFFLE_EXAMPLES, _SHUFFLE_BYTES // size)), seed)
