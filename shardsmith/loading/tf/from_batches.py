"""Wraps batches of NumPy arrays as a `tf.data.Dataset`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.core.structure import Place, nested, rebuilt
from shardsmith.loading.batching.batch_maker import BatchMaker
from shardsmith.loading.padding.rules import EXAMPLE_MASK, by_suffix


def to_dataset(
    next_pass: Callable[[], Iterator[Any]], maker: BatchMaker, rows: int | None, length: int | None
) -> tf.data.Dataset:
    """Returns a dataset that knows its shapes and its length.

    Args:
        next_pass: Starts a pass over the batches.
        maker: What makes the batches.
        rows: The number of rows, if every batch has the same.
        length: The number of batches in a pass, or None if it has no end.
    """
    dataset = tf.data.Dataset.from_generator(next_pass, output_signature=_specs(maker, rows))
    cardinality = tf.data.INFINITE_CARDINALITY if length is None else length
    dataset = dataset.apply(tf.data.experimental.assert_cardinality(cardinality))
    if maker.host.hosts == 1:
        return dataset
    options = tf.data.Options()  # tf.distribute would otherwise divide this host's share again.
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.OFF
    return dataset.with_options(options)


def _specs(maker: BatchMaker, rows: int | None) -> Any:
    padder = maker.padder

    def spec(shape: tuple[int | None, ...], dtype: Any) -> tf.TensorSpec:
        return tf.TensorSpec((rows, *shape), tf.as_dtype(np.dtype(dtype)))

    def feature_specs(place: Place, _: Any) -> dict[str, tf.TensorSpec]:
        leaf, rule = padder.leaves[place], padder.rules.get(place)
        if rule is None:
            return {"": spec(leaf.shape, leaf.dtype)}
        padded = spec(rule.sizes + leaf.shape[rule.rank :], leaf.dtype)
        mask = spec(rule.sizes, bool) if rule.adds_mask else None
        lengths = [spec(rule.sizes[:axis], np.int64) for axis in range(rule.rank)]
        return by_suffix(padded, mask, lengths if rule.adds_lengths else [])

    specs = rebuilt(nested(dict.fromkeys(padder.leaves)), feature_specs)
    if maker.host.filled_size is not None:
        specs[EXAMPLE_MASK] = spec((), bool)
    return maker.selection.arrange(specs)
