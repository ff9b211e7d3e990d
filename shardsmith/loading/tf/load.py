"""`shardsmith.load`: from a dataset's name to batches that are ready for a model."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.errors import DataError, list_some, suggestion
from shardsmith.loading.padding_rules import Padding
from shardsmith.loading.structure import leaves
from shardsmith.loading.tf.mapping import mapped
from shardsmith.loading.tf.padding import (
    bucket_of,
    bucketing_place,
    check_batch_size,
    pad,
    ragged_batch,
)
from shardsmith.loading.tf.parsing import batch_parser
from shardsmith.loading.tf.records import read_records, split_info
from shardsmith.storage import paths
from shardsmith.storage.data_dir import open_builder

if TYPE_CHECKING:
    from shardsmith.augment import Compose

_RECORDS_MEASURED = 256  # At a time, for bucketing.


def load(
    name: Any,
    split: Any = "train",
    *,
    batch_size: int | None = None,
    data_dir: paths.Location | None = None,
    columns: Sequence[str] | None = None,
    as_supervised: bool | Sequence[Any] = False,
    shuffle: bool = False,
    seed: int | None = None,
    shuffle_buffer: int | None = None,
    drop_remainder: bool = False,
    input_context: Any = None,
    augment: "Compose | None" = None,
    ragged: bool = False,
    buckets: Sequence[int] | None = None,
    bucket_by: str | None = None,
    **padding: Any,
) -> tf.data.Dataset:
    """Reads any TFDS dataset that is stored as TFRecord. Unshuffled, its order is `tfds.load`'s.

    Args:
        name: As for `tfds.load`, or a builder.
        split: In TFDS's syntax, such as "train[:90%]+test".
        batch_size: Examples in a batch. Without it, they come one by one, at TFDS's speed.
        data_dir: Where TFDS keeps datasets.
        columns: The features to read. By default, all.
        as_supervised: True for the keys set at build time, or keys such as ("text", "label").
            A list in place of a key gives a dict of those features.
        shuffle: Gives a new order each epoch.
        seed: Makes shuffling and augmentation the same in every run.
        shuffle_buffer: Examples to shuffle among. By default 20,000, or as many as fit 256 MB.
        drop_remainder: Leaves out batches that are not full.
        input_context: A `tf.distribute.InputContext`. Each host reads its own share.
        augment: A `shardsmith.augment.Compose` to apply before padding.
        ragged: Gives ragged tensors in place of padded ones.
        buckets: As for `padded_batch`.
        bucket_by: As for `padded_batch`.
        **padding: `shapes`, `multiples`, `values`, `truncate`, `left`, `masks` and `lengths`, as
            for `padded_batch`.

    Raises:
        DataError: If the dataset is not there, or an option does not fit it.
    """
    info = open_builder(name, data_dir).info
    _check(info, batch_size, ragged, padding, buckets or bucket_by)
    if augment is not None and not hasattr(augment, "targets"):
        raise DataError("augment takes an augment.Compose, which has the steps and their targets.")
    keys = _supervised_keys(info, as_supervised)
    if keys is not None and augment is None and bucket_by is None:
        columns = columns or tf.nest.flatten(keys)
    features = _chosen(info.features, columns)
    _chosen(features, keys and tf.nest.flatten(keys))
    part = split_info(info, split, input_context, evenly=drop_remainder)
    records = read_records(info, part, shuffle, seed, shuffle_buffer)
    if seed is not None and input_context is not None:
        seed = hash((seed, input_context.input_pipeline_id))

    def finish(batch: Any) -> Any:
        padded = batch if ragged or batch_size is None else pad(batch, Padding(**padding))
        return padded if keys is None else tuple(_picked(key, padded, batch) for key in keys)

    if batch_size is None:
        examples = mapped(records, features.deserialize_example)
        result = mapped(
            examples if augment is None else augment.apply(examples, seed, batched=False), finish
        )
    else:
        batching = _Batching(batch_size, drop_remainder, buckets, bucket_by)
        result = batching.batches(records, features, augment, seed, finish)
    if buckets is None:
        count, rest = divmod(part.num_examples, batch_size or 1)
        count += bool(rest and not drop_remainder)
        result = result.apply(tf.data.experimental.assert_cardinality(count))
    return result.prefetch(tf.data.AUTOTUNE)


@dataclasses.dataclass(frozen=True)
class _Batching:
    size: int
    drop_remainder: bool
    buckets: Sequence[int] | None
    bucket_by: str | None

    def batches(
        self,
        records: tf.data.Dataset,
        features: Any,
        augment: "Compose | None",
        seed: int | None,
        finish: Callable[[Any], Any],
    ) -> tf.data.Dataset:
        parse = batch_parser(features)
        if parse is not None and augment is None:
            return mapped(
                self._of_records(records, features, parse), lambda batch: finish(parse(batch))
            )
        is_dense = all(
            None not in each.shape for each in leaves(features.get_tensor_info()).values()
        )
        if parse is not None and is_dense:
            batches = mapped(self._of_records(records, features, parse), parse)
        else:
            examples = mapped(records, features.deserialize_example)
            if augment is not None:
                early, augment = augment.around_batching()
                examples = early.apply(examples, seed, batched=False)
            batches = ragged_batch(
                examples, self.size, self.drop_remainder, self.buckets, self.bucket_by
            )
        return mapped(
            batches if augment is None else augment.apply(batches, seed, batched=True), finish
        )

    def _of_records(self, records: tf.data.Dataset, features: Any, parse: Any) -> tf.data.Dataset:
        batch = partial(
            tf.data.Dataset.batch, batch_size=self.size, drop_remainder=self.drop_remainder
        )
        if self.buckets is None and self.bucket_by is None:
            return batch(records)
        place = bucketing_place(leaves(features.get_tensor_spec()), self.buckets, self.bucket_by)

        def with_buckets(some: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return some, bucket_of(leaves(parse(some))[place].row_lengths(), self.buckets)

        measured = mapped(records.batch(_RECORDS_MEASURED), with_buckets).unbatch()
        grouped = measured.group_by_window(
            lambda _, bucket: bucket, lambda _, some: batch(some), self.size
        )
        return grouped.map(lambda some, _: some)


def _check(
    info: Any, batch_size: int | None, ragged: bool, padding: dict[str, Any], bucketing: Any
) -> None:
    known = [field.name for field in dataclasses.fields(Padding)]
    for name in padding.keys() - set(known):
        options = [*known, *load.__annotations__]
        raise DataError(f"load has no option {name!r}. {suggestion(name, options)}")
    if batch_size is not None:
        check_batch_size(batch_size)
    needs_batches = padding or bucketing is not None
    if (needs_batches and batch_size is None) or (padding and ragged):
        raise DataError(
            "Padding and buckets need a batch_size, and padding does not go with ragged."
        )
    if info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
        raise DataError(
            f"{info.name} is stored as {info.file_format.value}, and load reads tfrecord. "
            "Use tfds.data_source with shardsmith.collate, or build it as tfrecord."
        )


def _supervised_keys(info: Any, as_supervised: bool | Sequence[Any]) -> Sequence[Any] | None:
    if as_supervised is True and not info.supervised_keys:
        raise DataError(
            f"{info.name} has no supervised keys. Give them here, as in "
            f"as_supervised=(INPUT, TARGET), from {list_some(info.features.keys())}."
        )
    if isinstance(as_supervised, str):
        raise DataError(f"as_supervised takes a pair of keys, as in ({as_supervised!r}, 'label').")
    return info.supervised_keys if as_supervised is True else as_supervised or None


def _chosen(features: Any, columns: Sequence[str] | None) -> Any:
    if columns is None:
        return features
    columns, known = [columns] if isinstance(columns, str) else columns, [*features.keys()]
    for name in columns:
        if name not in known:
            raise DataError(f"There is no feature {name!r}. {suggestion(name, known)}")
    return tfds.features.FeaturesDict({name: features[name] for name in columns})


def _picked(key: Any, padded: dict[str, Any], unpadded: dict[str, Any]) -> Any:
    """A feature that padding gave a mask or lengths comes in a dict with them."""
    if not isinstance(key, str | list):
        return tf.nest.map_structure(padded.__getitem__, key)
    names = [key] if isinstance(key, str) else key
    prefixes = tuple(f"{name}_{end}" for name in names for end in ("mask", "length"))
    added = [name for name in padded if name not in unpadded and name.startswith(prefixes)]
    if isinstance(key, str) and not added:
        return padded[key]
    return {name: padded[name] for name in names + added}
