"""Defines `shardsmith.load`, which goes from a dataset's name to batches for a model."""

import dataclasses
import os
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf
import tensorflow_datasets as tfds

from shardsmith.augment import Compose
from shardsmith.core.findings import log_warning
from shardsmith.core.structure import leaves
from shardsmith.core.tf_mapping import mapped
from shardsmith.errors import DataError
from shardsmith.loading import augment_targets
from shardsmith.loading.features.leaves import describe_features
from shardsmith.loading.features.roles import declared_roles
from shardsmith.loading.features.selection import select
from shardsmith.loading.option_checks import parse_padding
from shardsmith.loading.padding.anchors import declared_anchors, given_anchors
from shardsmith.loading.padding.plan import plan_unpadded
from shardsmith.loading.records.split_syntax import split_info
from shardsmith.loading.records.stored_files import check_files
from shardsmith.loading.tf.batching import Batching
from shardsmith.loading.tf.padding import pad
from shardsmith.loading.tf.parsing import batch_parser
from shardsmith.loading.tf.positions import convert_unpadded
from shardsmith.loading.tf.records import checked_each_epoch, read_records, with_length
from shardsmith.storage import paths
from shardsmith.storage.data_dir import open_builder
from shardsmith.storage.tfds_paths import check_loadable


def load(
    name: str | tfds.core.DatasetBuilder,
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
    input_context: "tf.distribute.InputContext | None" = None,
    augment: Compose | None = None,
    ragged: bool = False,
    buckets: Sequence[int] | None = None,
    bucket_by: str | None = None,
    box_format: str | None = None,
    **padding: Any,
) -> tf.data.Dataset:
    """Reads any TFDS dataset that is stored as TFRecord. Unshuffled, its order is `tfds.load`'s.

    Args:
        name: The dataset's name, as for `tfds.load`, or its builder.
        split: The split to read, in TFDS's syntax, such as "train[:90%]+test".
        batch_size: The number of examples in a batch. Without it, they come one by one, at
            TFDS's speed.
        data_dir: The folder where TFDS keeps datasets.
        columns: The features to read, by name or by a path such as "objects/bbox". By
            default, all are read.
        as_supervised: Gives tuples in place of dicts. It is True for the keys set at build time,
            or keys such as ("text", "label"). A list in place of a key gives a dict of those
            features.
        shuffle: Gives a new order each epoch.
        seed: Makes shuffling and augmentation the same in every run.
        shuffle_buffer: The number of examples to shuffle among. By default it is 20,000, or as
            many as fit 256 MB.
        drop_remainder: Leaves out batches that are not full.
        input_context: Makes each host of a distributed job read its own share.
        augment: The augmentation to apply before padding.
        ragged: Gives ragged tensors in place of padded ones.
        buckets: Rising lengths. A batch has only examples from between two of them.
        bucket_by: The feature whose length picks the bucket, if several vary.
        box_format: The form to give boxes and keypoints, such as "xyxy" for corners in pixels or
            "rel_cxcywh" for centres and sizes from 0 to 1. `padded_batch` lists them all.
        **padding: `shapes`, `multiples`, `values`, `truncate`, `left`, `masks`, `lengths`,
            `boxes`, `keypoints` and `object_masks`, as for `padded_batch`.

    Returns:
        A dataset of batches, or of examples. It knows its length, unless there are buckets.

    Raises:
        DataError: If the dataset is not there or is damaged, or an option does not fit it.
    """
    builder = open_builder(name, data_dir)
    check_loadable(builder.data_dir)
    info = builder.info
    padding_options = parse_padding(padding | {"box_format": box_format}, load)
    batching = None
    if batch_size is not None:
        batching = Batching(batch_size, drop_remainder, buckets, bucket_by)
    pads = bool(padding.keys() - {"boxes", "keypoints"})  # These also speak to augmentation.
    needs_batches = pads or buckets is not None or bucket_by is not None
    if (needs_batches and batching is None) or (pads and ragged):
        raise DataError(
            "Padding and buckets need a batch_size, and padding does not go with ragged."
        )
    _check_is_tfrecord(info)
    if augment is not None and not isinstance(augment, Compose):
        raise DataError("augment takes an augment.Compose, which has the steps and their targets.")

    # Augmenting and bucketing may need other features than those that are returned.
    reads_all = augment is not None or bucket_by is not None
    selection = select(info, columns, as_supervised, reads_all=reads_all)
    features = selection.features

    roles = declared_roles(selection.returned)
    anchors = declared_anchors(info.features)
    if augment is not None:
        read = describe_features(features)
        augment = augment_targets.fitted(augment, features, read, roles, padding_options)
        anchors |= augment_targets.target_anchors(augment, read)
        given = given_anchors(padding_options, read)
        augment_targets.warn_of_features_left_behind(augment, read, roles, given)

    share = split_info(info, split, input_context, evenly=drop_remainder)
    shards = [os.fspath(part.filename) for part in share.file_instructions]
    witnesses = check_files(builder, shards)
    # A check as a lone shard is opened would add a step for each record, so its batches have it.
    is_checked_later = batching is not None and len(shards) == 1
    records = read_records(
        info,
        share,
        shuffle,
        seed,
        shuffle_buffer,
        witnesses=() if is_checked_later else witnesses,
        counts=batching is not None,  # Single examples are counted below.
    )
    has_several_hosts = input_context is not None and input_context.num_input_pipelines > 1
    if shuffle and info.disable_shuffling and has_several_hosts:
        log_warning(
            f"{info.name} is stored in its source's order, and each host shuffles only its own "
            "stretch of it. If the source is sorted, build it with shuffle=True."
        )
    if seed is not None and input_context is not None:
        seed = hash((seed, input_context.input_pipeline_id))  # Hosts must not augment alike.

    def finish(element: Any) -> Any:
        if batching is None or ragged:
            plan = plan_unpadded(padding_options, describe_features(features), roles, anchors)
            return selection.arrange(convert_unpadded(element, plan, batching is not None))
        even = []
        if augment is not None and not (padding_options.shapes or padding_options.multiples):
            even = augment_targets.rasters_of_one_size(augment, read, leaves(element))
        uneven_roles = {place: role for place, role in roles.items() if place not in even}
        return selection.arrange(pad(element, padding_options, uneven_roles, anchors))

    decoder = _Decoder(features, augment, seed, finish)
    if batching is None:
        return with_length(decoder.examples(records), share.num_examples).prefetch(tf.data.AUTOTUNE)
    dataset = decoder.batches(records, batching)
    if is_checked_later:
        dataset = checked_each_epoch(dataset, info.name, shards[0], witnesses)
    length = batching.count_batches(share.num_examples, has_several_hosts)
    if length is not None:
        dataset = with_length(dataset if buckets is None else dataset.take(length), length)
    return dataset.prefetch(tf.data.AUTOTUNE)


@dataclasses.dataclass(frozen=True)
class _Decoder:
    """Decodes and augments records, a batch at a time wherever the features allow it.

    Attributes:
        features: The features to decode.
        augment: The augmentation, if there is any.
        seed: The seed of the augmentation.
        finish: The last step for each example or batch, which pads it and picks its keys.
    """

    features: tfds.features.FeaturesDict
    augment: Compose | None
    seed: int | None
    finish: Callable[[Any], Any]

    def examples(self, records: tf.data.Dataset) -> tf.data.Dataset:
        """Returns a dataset of single examples."""
        examples = mapped(records, self.features.deserialize_example)
        if self.augment is not None:
            examples = self.augment.apply(examples, self.seed, batched=False)
        return mapped(examples, self.finish)

    def batches(self, records: tf.data.Dataset, batching: Batching) -> tf.data.Dataset:
        """Returns a dataset of batches."""
        parse = batch_parser(self.features)
        # A batch can be augmented as a whole only if its examples have one shape.
        if parse is None or (self.augment is not None and not self._has_fixed_shapes()):
            return self._decode_then_batch(records, batching)

        record_batches = batching.batch_records(records, self.features.get_tensor_spec(), parse)
        if self.augment is None:
            return mapped(record_batches, lambda batch: self.finish(parse(batch)))
        batches = self.augment.apply(mapped(record_batches, parse), self.seed, batched=True)
        return mapped(batches, self.finish)

    def _decode_then_batch(self, records: tf.data.Dataset, batching: Batching) -> tf.data.Dataset:
        examples = mapped(records, self.features.deserialize_example)
        batch_steps = None
        if self.augment is not None:
            example_steps, batch_steps = self.augment.around_batching()
            examples = example_steps.apply(examples, self.seed, batched=False)
        batches = batching.batch_examples(examples)
        if batch_steps is not None:
            batches = batch_steps.apply(batches, self.seed, batched=True)
        return mapped(batches, self.finish)

    def _has_fixed_shapes(self) -> bool:
        tensor_infos = leaves(self.features.get_tensor_info()).values()
        return all(None not in info.shape for info in tensor_infos)


def _check_is_tfrecord(info: tfds.core.DatasetInfo) -> None:
    if info.file_format not in (None, tfds.core.FileFormat.TFRECORD):
        raise DataError(
            f"{info.name} is stored as {info.file_format.value}, and load reads tfrecord. "
            "Use tfds.data_source with shardsmith.collate, or build it as tfrecord."
        )
