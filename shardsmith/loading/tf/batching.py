"""Groups examples into batches, in their order or in buckets of similar length."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from shardsmith.core.structure import Place, leaves, name_of
from shardsmith.core.tf_mapping import mapped, whole_element
from shardsmith.errors import DataError
from shardsmith.loading.option_checks import bucketed_place, check_batch_size, check_buckets

_RECORDS_MEASURED_AT_ONCE = 256


@dataclasses.dataclass(frozen=True)
class Batching:
    """Says which examples share a batch.

    Attributes:
        size: The number of examples in a batch.
        drop_remainder: Whether batches that are not full are left out.
        buckets: Rising lengths. A batch has only examples from between two of them.
        bucket_by: The feature whose length picks the bucket, if several vary.
    """

    size: int
    drop_remainder: bool
    buckets: Sequence[int] | None
    bucket_by: str | int | None

    def __post_init__(self) -> None:
        check_batch_size(self.size)
        if self._has_buckets:
            check_buckets(self.buckets)

    def count_batches(self, example_count: int, is_one_of_several_hosts: bool) -> int | None:
        """Returns the number of batches to take, or None if that depends on the examples' lengths.

        Raises:
            DataError: If hosts must take equally many batches, and none is certain.
        """
        if self.buckets is None:
            spare = 0 if self.drop_remainder else self.size - 1
            return (example_count + spare) // self.size
        if not (self.drop_remainder and is_one_of_several_hosts):
            return None
        # No host knows the lengths that the others read. So each stops at the number of batches
        # that is certain, even if every bucket is left with one that is nearly full.
        count = (example_count - len(self.buckets) * (self.size - 1)) // self.size
        if count < 1:
            raise DataError(
                f"The {example_count:,} examples of a host may fill no batch of {self.size} in any "
                "bucket. Give a smaller batch_size, or fewer buckets."
            )
        return count

    def batch_examples(self, examples: tf.data.Dataset) -> tf.data.Dataset:
        """Batches decoded examples. Features that vary in shape become ragged tensors."""
        specs = leaves(examples.element_spec)
        _check_batchable(specs)
        if not self._has_buckets:
            return examples.ragged_batch(self.size, self.drop_remainder)
        place = self._measured_place(specs)

        def find_bucket(*arguments: Any) -> tf.Tensor:
            feature = leaves(whole_element(examples, arguments))[place]
            if isinstance(feature, tf.RaggedTensor):
                return self._bucket_of(feature.nrows())
            return self._bucket_of(tf.shape(feature)[0])

        return examples.group_by_window(
            key_func=find_bucket,
            reduce_func=lambda _, window: window.ragged_batch(self.size, self.drop_remainder),
            window_size=self.size,
        )

    def batch_records(
        self, records: tf.data.Dataset, specs: Any, parse: Callable[[tf.Tensor], Any]
    ) -> tf.data.Dataset:
        """Batches records, and leaves them serialised.

        Args:
            records: Serialised examples.
            specs: The tensor specs of one example.
            parse: Parses a batch of records. It is used to measure them for their buckets.
        """
        if not self._has_buckets:
            return records.batch(self.size, self.drop_remainder)
        place = self._measured_place(leaves(specs))

        def add_buckets(chunk: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            lengths = leaves(parse(chunk))[place].row_lengths()
            return chunk, self._bucket_of(lengths)

        with_buckets = mapped(records.batch(_RECORDS_MEASURED_AT_ONCE), add_buckets).unbatch()
        batches = with_buckets.group_by_window(
            key_func=lambda _, bucket: bucket,
            reduce_func=lambda _, window: window.batch(self.size, self.drop_remainder),
            window_size=self.size,
        )
        return batches.map(lambda batch, _: batch)

    @property
    def _has_buckets(self) -> bool:
        return self.buckets is not None or self.bucket_by is not None

    def _measured_place(self, specs: Mapping[Place, Any]) -> Place:
        """Returns the feature whose length picks the bucket."""
        varying = [place for place, spec in specs.items() if spec.shape[:1].as_list() == [None]]
        return bucketed_place(self.bucket_by, specs, varying)

    def _bucket_of(self, lengths: tf.Tensor) -> tf.Tensor:
        """Returns each length's bucket. A length that equals a bound is in the bucket below it."""
        is_past_bound = tf.cast(lengths, tf.int64)[..., None] > np.asarray(self.buckets, np.int64)
        return tf.math.count_nonzero(is_past_bound, axis=-1)


def _check_batchable(specs: Mapping[Place, Any]) -> None:
    for place, spec in specs.items():
        has_unknown_rank = isinstance(spec, tf.TensorSpec) and spec.shape.rank is None
        if has_unknown_rank or isinstance(spec, tf.SparseTensorSpec):
            raise DataError(
                f"Feature {name_of(place)!r} is sparse, or of unknown rank. "
                "Make it dense, and use tf.ensure_shape."
            )
