"""Counts the records of an epoch, since TensorFlow reads a shard that was cut short as if whole.

Every step of a pipeline is paid for each element, so records are counted once they are batched.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from shardsmith.errors import DataError
from shardsmith.loading.tf.batching import Batching

_unconverted = tf.autograph.experimental.do_not_convert


@dataclasses.dataclass(frozen=True)
class Epoch:
    """Says what one pass over a split must give, and fails a pass that gives anything else.

    Attributes:
        dataset_name: What errors call the dataset.
        record_count: How many records there should be.
        batching: How they are batched.
        is_one_of_several_hosts: Whether other hosts read equal shares beside this one.
    """

    dataset_name: str
    record_count: int
    batching: Batching
    is_one_of_several_hosts: bool

    def batch_count(self) -> int | None:
        """Returns the number of batches, or None if that depends on the examples' lengths.

        Raises:
            DataError: If hosts must take equally many steps, and none is certain.
        """
        size, buckets = self.batching.size, self.batching.buckets
        if buckets is None:
            spare = 0 if self.batching.drop_remainder else size - 1
            return (self.record_count + spare) // size
        if not (self.batching.drop_remainder and self.is_one_of_several_hosts):
            return None
        # No host knows the lengths that the others read. So each stops at the number of batches
        # that is certain, even if every bucket is left with one that is nearly full.
        count = (self.record_count - len(buckets) * (size - 1)) // size
        if count < 1:
            raise DataError(
                f"The {self.record_count:,} examples of a host may fill no batch of {size} in any "
                "bucket. Give a smaller batch_size, or fewer buckets."
            )
        return count

    def batch_records(
        self, records: tf.data.Dataset, specs: Any, parse: Callable[[tf.Tensor], Any]
    ) -> tf.data.Dataset:
        """Batches serialised records as `Batching` does, and counts them."""
        return self._checked(self._keeping_remainders.batch_records(records, specs, parse))

    def batch_examples(self, examples: tf.data.Dataset) -> tf.data.Dataset:
        """Batches decoded examples as `Batching` does, and counts them."""
        if not _has_tensors(examples):  # Nothing tells the size of a batch of nested datasets.
            return self.batching.batch_examples(examples)
        return self._checked(self._keeping_remainders.batch_examples(examples))

    @property
    def _keeping_remainders(self) -> Batching:
        return dataclasses.replace(self.batching, drop_remainder=False)

    def _checked(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        """Counts the records in batches that hold them all, and only then drops any remainder."""
        if self.batching.buckets is None:
            return self._checked_in_order(batches)
        batches = self._checked_in_total(batches)
        if not self.batching.drop_remainder:
            return batches
        full_batches = batches.filter(_unconverted(lambda batch: self._is_kept(batch)))
        count = self.batch_count() or tf.int64.max
        # Unlike `take`, a filter reads on to the end, where the total is checked.
        numbered = full_batches.enumerate().filter(_unconverted(lambda index, _: index < count))
        return numbered.map(self._without_index)

    def _checked_in_order(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        """Checks batches that are all full but the last, so that an index gives each one's size."""
        size = self.batching.size

        @_unconverted
        def check(index: tf.Tensor, batch: Any) -> tf.Tensor:
            expected = tf.minimum(self.record_count - index * size, size)
            with tf.control_dependencies([self._require(_size_of(batch) == expected)]):
                return self._is_kept(batch)

        numbered = with_length(batches, (self.record_count + size - 1) // size).enumerate()
        return numbered.filter(check).map(self._without_index)

    def _checked_in_total(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        """Adds up batches of any size. An empty Optional after the last one marks the end."""
        optional = tf.experimental.Optional

        @_unconverted
        def add(total: tf.Tensor, item: Any) -> tuple[tf.Tensor, Any]:
            is_batch = item.has_value()
            total = tf.cond(is_batch, lambda: total + _size_of(item.get_value()), lambda: total)
            with tf.control_dependencies([self._require(is_batch | (total == self.record_count))]):
                return tf.identity(total), item

        items = batches.map(_unconverted(lambda batch: optional.from_value(batch)))
        end = tf.data.Dataset.from_tensors(optional.empty(batches.element_spec))
        items = items.concatenate(end).scan(tf.constant(0, tf.int64), add)
        items = items.filter(_unconverted(lambda item: item.has_value()))
        return items.map(_unconverted(lambda item: item.get_value()))

    def _is_kept(self, batch: Any) -> tf.Tensor:
        return _size_of(batch) >= (self.batching.size if self.batching.drop_remainder else 0)

    @_unconverted
    def _without_index(self, _: tf.Tensor, batch: Any) -> Any:
        """Returns a batch, with a static size if only full ones are kept."""
        if self.batching.drop_remainder:
            for tensor in _tensors_in(batch):
                if isinstance(tensor, tf.RaggedTensor):
                    tensor.row_splits.set_shape([self.batching.size + 1])
                else:
                    tensor.set_shape([self.batching.size, *tensor.shape[1:]])
        return batch

    def _require(self, condition: tf.Tensor) -> tf.Operation:
        message = (
            f"The shards of {self.dataset_name} do not hold the {self.record_count:,} records that "
            "were to be read, so one is damaged. Copy or build the dataset again."
        )
        return tf.raw_ops.Assert(condition=condition, data=[message])  # `tf.Assert` adds a branch.


def with_length(dataset: tf.data.Dataset, length: int) -> tf.data.Dataset:
    """Returns a dataset that knows its length, and fails an epoch that has another."""
    return dataset.apply(tf.data.experimental.assert_cardinality(length))


def _has_tensors(dataset: tf.data.Dataset) -> bool:
    specs = tf.nest.flatten(dataset.element_spec)
    return any(isinstance(spec, tf.TensorSpec | tf.RaggedTensorSpec) for spec in specs)


def _tensors_in(batch: Any) -> list[tf.Tensor | tf.RaggedTensor]:
    parts = tf.nest.flatten(batch)
    return [part for part in parts if isinstance(part, tf.Tensor | tf.RaggedTensor)]


def _size_of(batch: Any) -> tf.Tensor:
    first = _tensors_in(batch)[0]
    if isinstance(first, tf.RaggedTensor):
        return first.nrows(tf.int64)
    return tf.shape(first, tf.int64)[0]
