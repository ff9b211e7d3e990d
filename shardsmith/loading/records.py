"""Finds a built dataset, and reads the serialised records of a split."""

import os
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith import paths
from shardsmith.errors import DataError, sample

_CYCLE = _BLOCK = 16  # TFDS's, which give its order.
_READ_BYTES = 1 << 20
_SHUFFLE_EXAMPLES, _SHUFFLE_BYTES = 20_000, 256 << 20


def built_dataset(name: Any, data_dir: paths.Location | None) -> Any:
    """The TFDS builder of a dataset that is on disk."""
    root = data_dir and os.fspath(paths.as_path(data_dir))
    try:
        builder = tfds.builder(name, data_dir=root) if isinstance(name, str) else name
    except (tfds.core.DatasetNotFoundError, ValueError):
        builder = None
    if builder is None or not builder.is_prepared():
        raise DataError(
            f"No dataset {getattr(name, 'name', name)!r} is built in "
            f"{root or tfds.core.utils.file_utils.get_default_data_dir()}. "
            "Build it with `shardsmith build`, or set data_dir."
        )
    return builder


def split_info(info: Any, split: Any, context: Any = None, evenly: bool = False) -> Any:
    """A split, or one host's share of it."""
    try:
        if context is not None and (hosts := context.num_input_pipelines) > 1:
            split = tfds.even_splits(split, hosts, drop_remainder=evenly)[context.input_pipeline_id]
        found = info.splits[split]
        if not found.file_instructions:
            raise ValueError("It has no examples.")
    except (KeyError, ValueError, AssertionError) as error:
        raise DataError(
            f"Split {split!r} cannot be read: {str(error).strip()} "
            f"{info.name} has {sample(info.splits)}, which can be sliced, as in 'train[:10%]'."
        ) from None
    return found


def read_records(
    info: Any, split: Any, shuffle: bool, seed: int | None, buffer: int | None
) -> tf.data.Dataset:
    """`split` comes from `split_info`."""
    parts = split.file_instructions
    are_whole = all(part.takes_all for part in parts)

    def read(file: Any, skip: Any, take: Any) -> tf.data.Dataset:
        records = tf.data.TFRecordDataset(file, buffer_size=_READ_BYTES)
        return records if are_whole else records.skip(skip).take(take)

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
    size = max(1, int(info.dataset_size) // info.splits.total_num_examples)
    return records.shuffle(buffer or max(2, min(_SHUFFLE_EXAMPLES, _SHUFFLE_BYTES // size)), seed)
