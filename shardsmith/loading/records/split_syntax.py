"""Finds the shards of a split that is given in TFDS's syntax."""

from typing import TYPE_CHECKING, Any

import tensorflow_datasets as tfds

from shardsmith.errors import DataError, list_some

if TYPE_CHECKING:
    import tensorflow as tf


def split_info(
    info: tfds.core.DatasetInfo,
    split: Any,
    context: "tf.distribute.InputContext | None" = None,
    evenly: bool = False,
) -> tfds.core.SplitInfo:
    """Returns the shards and the size of a split, or of one host's share of it.

    Args:
        info: The dataset's description.
        split: The split in TFDS's syntax, such as "train[:10%]".
        context: Says how many hosts there are, and which one this is.
        evenly: Whether to leave out the last few examples, so that all shares are equal.

    Raises:
        DataError: If the dataset has no such split, or the split has no examples.
    """
    if isinstance(split, list | tuple | dict):
        raise DataError("A call reads one split. Call it for each, or add them: 'train+test'.")
    if not info.splits:
        raise DataError(f"{info.name} has no examples. Build it without max_examples_per_split.")
    try:
        if context is not None and context.num_input_pipelines > 1:
            shares = tfds.even_splits(split, context.num_input_pipelines, drop_remainder=evenly)
            split = shares[context.input_pipeline_id]
        selection = info.splits[split]
        if not selection.file_instructions:
            raise ValueError("It has no examples.")
        # TFDS takes such a slice for a negative count, or for the rest of a shard.
        parts = tfds.core.splits.AbstractSplit.from_spec(split).to_absolute(info.splits)
        if any(part.to is not None and part.to < (part.from_ or 0) for part in parts):
            raise ValueError("A slice ends before it starts.")
    except (KeyError, ValueError, AssertionError) as error:
        raise DataError(
            f"Split {split!r} cannot be read: {str(error).strip()} "
            f"{info.name} has {list_some(info.splits)}, which can be sliced, as in 'train[:10%]'."
        ) from None
    return selection
