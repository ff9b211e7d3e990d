"""Batches examples of any shapes as ragged tensors, and pads those."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.errors import DataError, list_some, short_repr
from shardsmith.loading.padding_rules import Choice, Leaf, Padding, Rule, Sizes, round_up
from shardsmith.loading.structure import Place, leaves, name_of, places_named, rebuilt
from shardsmith.loading.tf.mapping import mapped


def padded_batch(
    dataset: tf.data.Dataset,
    batch_size: int,
    *,
    shapes: Mapping[Any, Sizes] | None = None,
    multiples: int | Mapping[Any, Sizes] | None = None,
    values: Any = None,
    truncate: Choice = False,
    left: Choice = False,
    masks: Choice = False,
    lengths: Choice = False,
    buckets: Sequence[int] | None = None,
    bucket_by: str | int | None = None,
    drop_remainder: bool = False,
) -> tf.data.Dataset:
    """Dense batches of examples whose features differ in shape, ragged ones included.

    Features go by name, as in "tokens" or "objects/bbox", or by position in a tuple. `truncate`,
    `left`, `masks` and `lengths` take True for every padded feature, or a list of features.

    Args:
        dataset: Examples: tensors, or dicts and tuples of them.
        batch_size: Examples in a batch.
        shapes: For some features, a size for each axis: a number, or None for the batch's longest.
        multiples: Rounds sizes up: a number for every free axis, or sizes for some features.
        values: What to pad with: one value, or one for some features. By default, 0 or "".
        truncate: Cuts what is longer than its shape, on the side that is padded.
        left: Pads at the start.
        masks: Adds `<name>_mask`, which is true where there is data.
        lengths: Adds `<name>_length`, and `<name>_length_1` and so on for inner axes.
        buckets: Rising lengths. A batch has only examples from between two of them.
        bucket_by: The feature whose length picks the bucket, if several vary.
        drop_remainder: Leaves out batches that are not full.

    Raises:
        DataError: If an option does not fit a feature.
    """
    padding = Padding(
        shapes=shapes,
        multiples=multiples,
        values=values,
        truncate=truncate,
        left=left,
        masks=masks,
        lengths=lengths,
    )
    batches = ragged_batch(dataset, batch_size, drop_remainder, buckets, bucket_by)
    return mapped(batches, partial(pad, padding=padding))


def ragged_batch(
    dataset: tf.data.Dataset,
    batch_size: int,
    drop_remainder: bool,
    buckets: Sequence[int] | None,
    bucket_by: str | int | None,
) -> tf.data.Dataset:
    check_batch_size(batch_size)
    specs = leaves(dataset.element_spec)
    for place, spec in specs.items():
        if isinstance(spec, tf.SparseTensorSpec) or (
            isinstance(spec, tf.TensorSpec) and spec.shape.rank is None
        ):
            raise DataError(
                f"Feature {name_of(place)!r} is sparse, or of unknown rank. "
                "Make it dense, and use tf.ensure_shape."
            )
    if buckets is None and bucket_by is None:
        return dataset.ragged_batch(batch_size, drop_remainder)
    place = bucketing_place(specs, buckets, bucket_by)

    def bucket(*parts: Any) -> tf.Tensor:
        feature = leaves(parts if type(dataset.element_spec) is tuple else parts[0])[place]
        length = feature.nrows() if isinstance(feature, tf.RaggedTensor) else tf.shape(feature)[0]
        return bucket_of(length, buckets)

    return dataset.group_by_window(
        bucket, lambda _, window: window.ragged_batch(batch_size, drop_remainder), batch_size
    )


def check_batch_size(batch_size: Any) -> None:
    if not isinstance(batch_size, int | np.integer) or batch_size < 1:
        raise DataError(f"batch_size must be a whole number above 0, not {short_repr(batch_size)}.")


def bucketing_place(specs: Mapping[Place, Any], buckets: Any, bucket_by: str | int | None) -> Place:
    if np.ndim(buckets) != 1 or not len(buckets) or (np.diff(buckets) <= 0).any():
        raise DataError(
            f"buckets must be rising lengths, as in [16, 64], not {short_repr(buckets)}."
        )
    named = specs if bucket_by is None else places_named(bucket_by, specs, "bucket_by")
    varying = [place for place in named if specs[place].shape[:1].as_list() == [None]]
    if not varying or (len(varying) > 1 and bucket_by is None):
        choices = [name_of(at) for at, spec in specs.items() if spec.shape[:1].as_list() == [None]]
        raise DataError(
            f"Set bucket_by to a feature whose length varies: {list_some(choices) or 'none does'}."
        )
    return varying[0]


def bucket_of(lengths: tf.Tensor, buckets: Any) -> tf.Tensor:
    """A length that equals a bound is in the bucket below it."""
    is_past = tf.cast(lengths, tf.int64)[..., None] > np.asarray(buckets, np.int64)
    return tf.math.count_nonzero(is_past, axis=-1)


def pad(batch: Any, padding: Padding) -> Any:
    found = {
        place: Leaf(
            tuple(each.shape[1:]),
            np.dtype(each.dtype.as_numpy_dtype),
            getattr(each, "ragged_rank", 0),
        )
        for place, each in leaves(batch).items()
        if isinstance(each, tf.Tensor | tf.RaggedTensor)
    }
    rules = padding.rules(found)
    return rebuilt(batch, lambda at, each: _padded(each, rules[at]) if at in rules else {"": each})


def _padded(batch: Any, rule: Rule) -> dict[str, tf.Tensor]:
    rank, count = len(rule.sizes), batch.shape[0]
    batch = _as_ragged(batch, rank)
    if rule.left:  # Mirror it, pad on the right, and mirror it back.
        splits = [each[-1] - each[::-1] for each in batch.nested_row_splits]
        batch = tf.RaggedTensor.from_nested_row_splits(
            batch.flat_values[::-1], splits, validate=False
        )
    if rule.truncate and any(rule.sizes):
        batch = batch[(slice(None), *map(slice, rule.sizes))]
    sizes, checks = [], []
    for axis, (size, multiple) in enumerate(zip(rule.sizes, rule.multiples, strict=True)):
        if size is None and multiple > 1:
            size = round_up(_longest(batch, axis), multiple)
        elif size is not None and not rule.truncate:
            checks.append(tf.Assert(_longest(batch, axis) <= size, [rule.too_long(axis)]))
        sizes.append(-1 if size is None else size)

    def dense(ragged: Any, value: Any, axes: int, inner: Sequence[int | None] = ()) -> tf.Tensor:
        if axes:
            shape = [tf.cast(size, tf.int64) for size in (-1, *sizes[:axes], *[-1] * len(inner))]
            ragged = ragged.to_tensor(tf.constant(value, ragged.dtype), shape=tf.stack(shape))
        result = tf.reverse(ragged, [*range(axes + 1)]) if rule.left else ragged
        result.set_shape([count, *rule.sizes[:axes], *inner])
        return result

    with tf.control_dependencies(checks):
        padded = dense(batch, rule.value, rank, rule.leaf.shape[rank:])
    mask = None
    if rule.mask:
        ones = tf.ones(tf.shape(batch.flat_values)[:1], tf.bool)
        mask = dense(batch.with_flat_values(ones), False, rank)
    lengths = [dense(batch.row_lengths(axis + 1), 0, axis) for axis in range(rank * rule.length)]
    return rule.outputs(padded, mask, lengths)


def _as_ragged(batch: Any, rank: int) -> tf.RaggedTensor:
    if not isinstance(batch, tf.RaggedTensor):
        return tf.RaggedTensor.from_tensor(batch, ragged_rank=rank)
    if more := rank - batch.ragged_rank:
        batch = batch.with_flat_values(
            tf.RaggedTensor.from_tensor(
                batch.flat_values, ragged_rank=more, row_splits_dtype=batch.row_splits.dtype
            )
        )
    return batch.with_row_splits_dtype(tf.int64)


def _longest(batch: tf.RaggedTensor, axis: int) -> tf.Tensor:
    splits = batch.nested_row_splits[axis]
    return tf.maximum(tf.reduce_max(splits[1:] - splits[:-1]), 0)
